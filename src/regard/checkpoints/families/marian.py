"""Marian, the format of OPUS-MT. It is the paper's Transformer, with a bias on the logits."""

import re
from dataclasses import replace

from regard.checkpoints import languages
from regard.checkpoints.families import bart
from regard.checkpoints.family import EMBEDDINGS, Family, Shape, tied_tables
from regard.checkpoints.folder import TOKENIZER_CONFIG, Folder, Json
from regard.checkpoints.tasks import UNDECLARED, Cue, Repertoire, base_languages, named_languages
from regard.checkpoints.tokens.pieces import Pieces, load_sentencepiece
from regard.checkpoints.tokens.pipeline import TOKENIZER_JSON, Pipeline
from regard.checkpoints.tokens.tokenizer import Side, Tokenizer
from regard.checkpoints.tokens.vocabulary import END, PAD, UNKNOWN, added_tokens, load_ids
from regard.config import Config

_FILES = ("source.spm", "target.spm", "vocab.json")
_TARGET_VOCABULARY = "target_vocab.json"
_SPECIAL = (END, UNKNOWN, PAD)
_TAG = re.compile(">>(.*?)<<", re.DOTALL)  # at the start of a text, it names the target language


def _config(options: Json) -> Config:
    config = replace(bart.sizes(options), logit_bias=True)
    if options["share_encoder_decoder_embeddings"]:
        return config
    vocabulary = options.get("decoder_vocab_size") or options["vocab_size"]
    return replace(config, decoder=replace(config.last, vocabulary=vocabulary))


def _tied(options: Json) -> tuple[str, ...]:
    apart = () if options["share_encoder_decoder_embeddings"] else EMBEDDINGS[:1]
    return tuple(name for name in tied_tables(options) if name not in apart)


class _TaggedPieces(Pieces):
    def encode_between_special(self, text: str) -> list[int]:
        if tag := _TAG.match(text):
            return [self.ids.get(tag[0], self.ids[UNKNOWN]), *super().encode_between_special(text[tag.end() :])]
        return super().encode_between_special(text)


def _tokenizer(folder: Folder) -> Tokenizer:
    if not all(map(folder.has, _FILES)):  # as regard trains them
        both = Side(Pipeline.load(folder)).framed([], [END])
        return Tokenizer(both, both)
    options = folder.optional_json(TOKENIZER_CONFIG)

    def side(model: str, ids: dict[str, int], added: list[Json]) -> Side:
        return Side(_TaggedPieces(load_sentencepiece(folder, model), ids, _SPECIAL, added)).framed([], [END])

    ids, added = load_ids(folder, "vocab.json"), added_tokens(folder)
    source = side("source.spm", ids, added)
    if options.get("separate_vocabs"):
        ids, added = load_ids(folder, _TARGET_VOCABULARY), []
    return Tokenizer(source, side("target.spm", ids, added), bool(options.get("clean_up_tokenization_spaces")))


def _repertoire(folder: Folder, options: Json, tokenizer: Tokenizer) -> Repertoire:
    vocabulary = tokenizer.source.vocabulary
    if not isinstance(vocabulary, Pieces):
        return Repertoire()
    declared = base_languages(folder.optional_json(TOKENIZER_CONFIG)).values()
    sources, targets = map(named_languages, declared)
    tags = [tag[1] for piece in vocabulary.ids if piece.startswith(">>") and (tag := _TAG.fullmatch(piece)) and tag[1]]
    if not (any(declared) or tags):
        return Repertoire()

    # A model for one language may still want a tag, as en-zh does to choose among scripts and varieties.
    usual = None
    if len(targets) == 1:
        usual = (languages.match(targets[0], tags) if tags else None) or targets[0]
    targets = list(dict.fromkeys([*tags, usual] if usual else tags)) or [UNDECLARED]

    def cue(source: str, to: str) -> Cue:
        return Cue(source=tokenizer.source.framed([f">>{to}<<"], [END])) if to in tags else Cue()

    return Repertoire(dict.fromkeys(sources or [UNDECLARED], targets), cue)


def _describe(shape: Shape, dropout: float) -> Json:
    return {
        "architectures": ["MarianMTModel"],
        "d_model": shape.d_model,
        "encoder_layers": shape.encoder_layers,
        "decoder_layers": shape.decoder_layers,
        "encoder_attention_heads": shape.heads,
        "decoder_attention_heads": shape.heads,
        "encoder_ffn_dim": shape.d_ff,
        "decoder_ffn_dim": shape.d_ff,
        "max_position_embeddings": 1024,
        "activation_function": "relu",
        "scale_embedding": True,
        "dropout": dropout,
    }


FAMILY = Family(
    defaults=bart.DEFAULTS
    | {
        "vocab_size": 58101,
        "share_encoder_decoder_embeddings": True,
        "decoder_start_token_id": 58100,
        "eos_token_id": 0,
    },
    config=_config,
    names=lambda config: bart.NAMES,
    shared="model.shared.weight",
    tied=_tied,
    body="model.",
    tokenizer_files=((*_FILES, _TARGET_VOCABULARY), _FILES, (TOKENIZER_JSON,)),
    tokenizer=_tokenizer,
    repertoire=_repertoire,
    describe=_describe,
    starts_from_zero=True,  # CTranslate2 drops the last row, which is <pad>'s
)
