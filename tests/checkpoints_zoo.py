"""Small checkpoints of every family, saved by `transformers` with real tokenizer files.

No size is a multiple of 16, the two stacks differ, and no bias or norm is left at its neutral
value, so that a mix-up shows. The weights start random, and those of BUILDERS, which have both
stacks, get a moment of training.
"""

import io
import json
import math
import tempfile
from functools import partial
from pathlib import Path

import sentencepiece
import tokenizers
import torch
import transformers
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES

ENGLISH = [
    "The cat sleeps on the warm windowsill.",
    "Our train leaves at 9:45, so please hurry!",
    "Why does the baker open his shop before dawn?",
    "Seven quick foxes jumped over a lazy dog.",
    "She wrote a long letter, but never sent it.",
    "Rain is expected in the north on Friday.",
    "Type <b>yes</b> or no (in English) to finish.",
    "We translate English to German and French: 1, 2, 3.",
    "Good morning.",
    "The museum's new wing holds maps, clocks and a very old piano that nobody may play.",
]
GERMAN = [
    "Die Katze schläft auf der warmen Fensterbank.",
    "Unser Zug fährt um 9:45 Uhr, also beeil dich bitte!",
    "Warum öffnet der Bäcker seinen Laden vor Tagesanbruch?",
    "Sieben flinke Füchse sprangen über einen faulen Hund.",
    "Sie schrieb einen langen Brief, schickte ihn aber nie ab.",
    "Am Freitag wird im Norden Regen erwartet.",
    "Tippe <b>ja</b> oder nein (auf Englisch), um aufzuhören.",
    "Wir übersetzen Englisch ins Deutsche und Französische: 1, 2, 3.",
    "Guten Morgen.",
    "Der neue Flügel des Museums zeigt Karten, Uhren und ein sehr altes Klavier, das niemand spielen darf.",
]
NLLB_LANGUAGES = ["arb_Arab", "deu_Latn", "eng_Latn", "fra_Latn", "nob_Latn", "zho_Hans", "zho_Hant"]

BART_SIZES = {
    "d_model": 36,
    "encoder_layers": 2,
    "decoder_layers": 3,
    "encoder_attention_heads": 3,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 50,
    "decoder_ffn_dim": 71,
    "max_position_embeddings": 200,
}
BERT_SIZES = {
    "hidden_size": 36,
    "num_hidden_layers": 2,
    "num_attention_heads": 3,
    "intermediate_size": 50,
    "max_position_embeddings": 200,
}
BERT_SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def train_pieces(path, sentences, size, **options):
    """Writes a SentencePiece model, and returns its pieces."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences),
        model_writer=model,
        vocab_size=size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,
        **options,
    )
    path.write_bytes(model.getvalue())
    return [piece.piece for piece in ModelProto.FromString(model.getvalue()).pieces]


def write_ids(path, pieces):
    ids = {piece: id for id, piece in enumerate(dict.fromkeys(pieces))}
    path.write_text(json.dumps(ids), encoding="utf-8")
    return ids


def save(folder, tokenizer, config, *, untie=False, **generation):
    model = transformers.AutoModelForSeq2SeqLM.from_config(config).eval()
    if untie:
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    random = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, tensor in [*model.named_parameters(), *model.named_buffers()]:
            if "embed_positions" not in name or config.model_type == "bart":
                tensor.copy_(random_values(name, torch.randn(tensor.shape, generator=random), config))
    teach(model, tokenizer)
    model.generation_config.update(**generation)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def random_values(name, noise, config):
    if name.endswith("bias"):
        return noise * 0.1
    if "norm" in name:
        return 1 + noise * 0.2
    if "relative_attention_bias" in name or (getattr(config, "scale_decoder_outputs", False) and "shared" in name):
        return noise
    if name.endswith("Attention.q.weight"):  # T5 doesn't scale its scores
        noise /= math.sqrt(config.d_kv)
    return noise / math.sqrt(noise.shape[1])


def teach(model, tokenizer, steps=40):
    """Random weights alone say one token for ever. Half learnt, the sentences make outputs vary, and end."""
    sources = tokenizer([" ".join(text.split()[:5]) for text in ENGLISH], padding=True, return_tensors="pt")
    targets = tokenizer(text_target=[" ".join(text.split()[:4]) for text in GERMAN], padding=True, return_tensors="pt")
    labels = targets.input_ids.masked_fill(targets.attention_mask == 0, -100)
    optimizer = torch.optim.Adam([tensor for tensor in model.parameters() if tensor.requires_grad], 0.01, fused=True)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # quicker at this size
    for _ in range(steps):
        optimizer.zero_grad()
        model(sources.input_ids, sources.attention_mask, labels=labels, use_cache=False).loss.backward()
        optimizer.step()
    torch.set_num_threads(threads)


def t5(folder, flan=False):
    folder = Path(folder)
    train_pieces(folder / "spiece.model", ENGLISH + GERMAN, 150, pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    tokenizer = transformers.T5Tokenizer.from_pretrained(folder, extra_ids=5)
    presets = {
        f"translation_en_to_{code}": {
            "prefix": f"translate English to {name}: ",
            "num_beams": 4,
            "early_stopping": True,
            "max_length": 40,
        }
        for code, name in [("de", "German"), ("fr", "French")]
    }
    config = transformers.T5Config(
        vocab_size=len(tokenizer) + 3,  # T5 pads its tables
        d_model=42 if flan else 36,
        d_kv=7 if flan else 10,
        d_ff=58,
        num_layers=4 if flan else 3,
        num_decoder_layers=3 if flan else 2,  # the cache in transformers fails on a deeper decoder
        num_heads=5 if flan else 3,
        relative_attention_num_buckets=32 if flan else 12,
        relative_attention_max_distance=128 if flan else 20,
        feed_forward_proj="gated-gelu" if flan else "relu",
        tie_word_embeddings=not flan,
        decoder_start_token_id=0,
        task_specific_params=presets,
    )
    save(folder, tokenizer, config, untie=flan)


def marian(folder, separate=False, tags=(), source="en", target="de"):
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, name) for name in ("source.spm", "target.spm", "vocab.json", "target_vocab.json")]
        english, german = (train_pieces(file, text, 110)[3:] for file, text in zip(files, [ENGLISH, GERMAN]))  # noqa: B905
        tags = [f">>{tag}<<" for tag in tags]
        if separate:
            ids = write_ids(files[2], ["</s>", "<unk>", "<pad>", *tags, *sorted(english)])
            target_ids = write_ids(files[3], ["</s>", "<unk>", "<pad>", *sorted(german), "▁Ende", "▁gut", "▁alles"])
        else:
            ids = target_ids = write_ids(files[2], ["</s>", "<unk>", *tags, *sorted(english + german), "<pad>"])
        tokenizer = transformers.MarianTokenizer(
            *map(str, files[: 4 if separate else 3]), source_lang=source, target_lang=target, separate_vocabs=separate
        )
        config = transformers.MarianConfig(
            **BART_SIZES,
            vocab_size=len(ids),
            decoder_vocab_size=len(target_ids),
            share_encoder_decoder_embeddings=not separate,
            activation_function="relu" if separate else "swish",
            scale_embedding=True,
            pad_token_id=ids["<pad>"],
            decoder_start_token_id=ids["<pad>"],
        )
        generation = {"num_beams": 4, "max_length": 40, "bad_words_ids": [[ids["<pad>"]]]}
        save(folder, tokenizer, config, renormalize_logits=separate, **generation)


def train_merges(folder, special=("<s>", "<pad>", "</s>", "<unk>", "<mask>")):
    trained = tokenizers.ByteLevelBPETokenizer()
    trained.train_from_iterator(ENGLISH + GERMAN, vocab_size=363, special_tokens=list(special), show_progress=False)
    trained.save_model(str(folder))


def bart(folder):
    train_merges(folder)
    tokenizer = transformers.BartTokenizer.from_pretrained(folder)
    config = transformers.BartConfig(**BART_SIZES, vocab_size=len(tokenizer), activation_function="gelu")
    generation = {"num_beams": 3, "max_length": 30, "min_length": 5, "length_penalty": 2.0, "early_stopping": True}
    save(folder, tokenizer, config, forced_bos_token_id=0, no_repeat_ngram_size=3, **generation)


def m2m100(folder):
    with tempfile.TemporaryDirectory() as scratch:
        model, vocabulary = Path(scratch, "sentencepiece.bpe.model"), Path(scratch, "vocab.json")
        pieces = train_pieces(model, ENGLISH + GERMAN, 301, model_type="bpe")[3:]
        ids = write_ids(vocabulary, ["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces)])
        tokens = [f"__{code}__" for code in FAIRSEQ_LANGUAGE_CODES["m2m100"]]
        tokenizer = transformers.M2M100Tokenizer(
            str(vocabulary), str(model), tgt_lang="de", additional_special_tokens=list(tokens)
        )
        config = transformers.M2M100Config(**BART_SIZES, vocab_size=len(ids) + len(tokens))
        save(folder, tokenizer, config, num_beams=5, max_length=40, early_stopping=True)


def nllb(folder):
    with tempfile.TemporaryDirectory() as scratch:
        train_pieces(Path(scratch, "sentencepiece.bpe.model"), ENGLISH + GERMAN, 203, model_type="bpe")
        tokenizer = transformers.NllbTokenizer.from_pretrained(
            scratch, tgt_lang="deu_Latn", extra_special_tokens=list(NLLB_LANGUAGES)
        )
        sizes = BART_SIZES | {"d_model": 30, "encoder_layers": 3, "decoder_layers": 2, "decoder_attention_heads": 5}
        config = transformers.M2M100Config(**sizes, vocab_size=len(tokenizer) + 2, activation_function="gelu_new")
        save(folder, tokenizer, config, max_length=40)


def train_word_pieces(folder, special, lowercase=True):
    trained = tokenizers.BertWordPieceTokenizer(lowercase=lowercase)
    trained.train_from_iterator(ENGLISH + GERMAN, vocab_size=203, special_tokens=special, show_progress=False)
    trained.save_model(str(folder))


def save_untaught(folder, tokenizer, model):
    random = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, tensor in model.named_parameters():
            name = name.lower().replace(".ln_", ".norm_")
            tensor.copy_(random_values(name, torch.randn(tensor.shape, generator=random), model.config))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def bert(folder, architecture="BertForPreTraining", lowercase=True):
    train_word_pieces(folder, BERT_SPECIAL, lowercase)
    tokenizer = transformers.BertTokenizer.from_pretrained(folder, do_lower_case=lowercase)
    config = transformers.BertConfig(**BERT_SIZES, vocab_size=len(tokenizer))
    save_untaught(folder, tokenizer, getattr(transformers, architecture)(config))


def distilbert(folder):
    train_word_pieces(folder, BERT_SPECIAL)
    tokenizer = transformers.DistilBertTokenizer.from_pretrained(folder)
    sizes = {"dim": 42, "n_layers": 3, "n_heads": 2, "hidden_dim": 58, "max_position_embeddings": 200}
    config = transformers.DistilBertConfig(**sizes, vocab_size=len(tokenizer), activation="relu")
    save_untaught(folder, tokenizer, transformers.DistilBertForMaskedLM(config))


def roberta(folder):
    train_merges(folder)
    tokenizer = transformers.RobertaTokenizer.from_pretrained(folder)
    config = transformers.RobertaConfig(**BERT_SIZES, vocab_size=len(tokenizer), type_vocab_size=1)
    save_untaught(folder, tokenizer, transformers.RobertaForMaskedLM(config))


def xlm_roberta(folder):
    with tempfile.TemporaryDirectory() as scratch:
        pieces = train_pieces(Path(scratch, "model"), ENGLISH + GERMAN, 150)[3:]
    special = [(token, 0.0) for token in ("<s>", "<pad>", "</s>", "<unk>")]
    scored = [(piece, -3 - rank / 50) for rank, piece in enumerate(pieces)]
    tokenizer = transformers.XLMRobertaTokenizer([*special, *scored, ("<mask>", 0.0)])
    config = transformers.XLMRobertaConfig(**BERT_SIZES, vocab_size=len(tokenizer), type_vocab_size=1)
    save_untaught(folder, tokenizer, transformers.XLMRobertaForMaskedLM(config))


def mpnet(folder):
    train_word_pieces(folder, ["<s>", "<pad>", "</s>", "[UNK]", "<mask>"])
    tokenizer = transformers.MPNetTokenizer.from_pretrained(folder)
    config = transformers.MPNetConfig(**BERT_SIZES, vocab_size=len(tokenizer))
    save_untaught(folder, tokenizer, transformers.MPNetForMaskedLM(config))


def gpt2(folder):
    train_merges(folder, ["<|endoftext|>"])
    tokenizer = transformers.GPT2Tokenizer.from_pretrained(folder)
    sizes = {"n_embd": 36, "n_layer": 3, "n_head": 3, "n_inner": 50, "n_positions": 200}
    config = transformers.GPT2Config(**sizes, vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=0)
    save_untaught(folder, tokenizer, transformers.GPT2LMHeadModel(config))


ENCODERS = {
    "bert": bert,
    "bert_bare": partial(bert, architecture="BertModel"),
    "bert_tagger": partial(bert, architecture="BertForTokenClassification", lowercase=False),
    "distilbert": distilbert,
    "roberta": roberta,
    "xlm_roberta": xlm_roberta,
    "mpnet": mpnet,
}
HEADLESS = {"bert_bare", "bert_tagger"}
DECODERS = {"gpt2": gpt2}
BUILDERS = {
    "t5": t5,
    "flan": partial(t5, flan=True),
    "marian": marian,
    "marian_separate": partial(marian, separate=True),
    "marian_tagged": partial(marian, tags=["deu", "fra", "pt", "pt_BR"], target="mul"),
    "bart": bart,
    "m2m100": m2m100,
    "nllb": nllb,
}
