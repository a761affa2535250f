"""The tokenizers of BERT, GPT-2, BART and their kin.

As in `transformers`, a class overrules parts of tokenizer.json.
The class needn't be the family's own: many a multilingual BERT has XLM-R's.
"""

import re

from regard.checkpoints.folder import CONFIG, TOKENIZER_CONFIG, Folder, Json
from regard.checkpoints.tokens.pipeline import TOKENIZER_JSON, Pipeline
from regard.checkpoints.tokens.plain import from_merges, from_word_pieces
from regard.checkpoints.tokens.tokenizer import Side, Tokenizer
from regard.checkpoints.tokens.vocabulary import END, PAD, UNKNOWN
from regard.errors import CheckpointError

_BERT = {"cls": "[CLS]", "sep": "[SEP]", "unk": "[UNK]", "pad": "[PAD]", "mask": "[MASK]"}
_ROBERTA = {"cls": "<s>", "sep": END, "unk": UNKNOWN, "pad": PAD, "mask": "<mask>"}
_SPECIAL = {
    "Bart": _ROBERTA,
    "Bert": _BERT,
    "DistilBert": _BERT,
    "MPNet": _ROBERTA | {"unk": "[UNK]"},
    "Roberta": _ROBERTA,
    "XLMRoberta": _ROBERTA,
    "GPT2": dict.fromkeys(("bos", "eos", "unk"), "<|endoftext|>"),
}


def read_tokenizer(usual_class: str, folder: Folder) -> Tokenizer:
    options = folder.optional_json(TOKENIZER_CONFIG)
    named = options.get("tokenizer_class") or folder.json(CONFIG).get("tokenizer_class") or usual_class
    kind = re.sub("Tokenizer(Fast)?$", "", named)
    special = _SPECIAL.get(kind, {}) | _special_tokens(options)

    if kind in ("Bert", "DistilBert", "MPNet"):
        pipeline = _word_pieces(folder, options, special)
    elif kind in ("Bart", "Roberta", "GPT2"):
        pipeline = _byte_pairs(folder, options, special)
    elif folder.has(TOKENIZER_JSON):
        pipeline = _unigrams(folder, options) if kind == "XLMRoberta" else Pipeline.load(folder)
    else:
        raise CheckpointError(f"{folder.name} uses a {named}, which regard reads only from a {TOKENIZER_JSON}.")

    if "cls" in _SPECIAL.get(kind, {}):
        side = Side(pipeline).framed([special["cls"]], [special["sep"]])
    elif folder.has(TOKENIZER_JSON):
        side = _framed_as_in_the_file(pipeline)
    else:
        before, after = ([special[role]] if options.get(f"add_{role}_token") else [] for role in ("bos", "eos"))
        side = Side(pipeline).framed(before, after)
    pipeline.backend.post_processor = None  # all that it would still do is shift the spans

    masks = [special.get("mask", ""), _BERT["mask"], _ROBERTA["mask"]]
    mask = next((pipeline.special_ids[name] for name in masks if name in pipeline.special_ids), None)
    return Tokenizer(side, side, mask=mask)


def _special_tokens(options: Json) -> dict[str, str]:
    given = {role: options.get(f"{role}_token") for role in (*_BERT, "bos", "eos")}
    return {role: token["content"] if isinstance(token, dict) else token for role, token in given.items() if token}


def _word_pieces(folder: Folder, options: Json, special: dict[str, str]) -> Pipeline:
    from tokenizers import normalizers, pre_tokenizers

    whole = folder.has(TOKENIZER_JSON)
    pipeline = Pipeline.load(folder) if whole else from_word_pieces(folder, special["unk"], [*special.values()])
    pipeline.backend.normalizer = normalizers.BertNormalizer(
        handle_chinese_chars=options.get("tokenize_chinese_chars", True),
        strip_accents=options.get("strip_accents"),
        lowercase=options.get("do_lower_case", True),
    )
    pipeline.backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return pipeline


def _byte_pairs(folder: Folder, options: Json, special: dict[str, str]) -> Pipeline:
    from tokenizers.pre_tokenizers import ByteLevel

    whole = folder.has(TOKENIZER_JSON)
    pipeline = Pipeline.load(folder) if whole else from_merges(folder, [special["unk"]], [*special.values()])
    pipeline.backend.pre_tokenizer = ByteLevel(add_prefix_space=bool(options.get("add_prefix_space")))
    return pipeline


def _unigrams(folder: Folder, options: Json) -> Pipeline:
    from tokenizers.pre_tokenizers import Metaspace, Sequence, WhitespaceSplit

    pipeline, scheme = Pipeline.load(folder), "always" if options.get("add_prefix_space", True) else "never"
    pipeline.backend.pre_tokenizer = Sequence([WhitespaceSplit(), Metaspace(prepend_scheme=scheme)])
    return pipeline


def _framed_as_in_the_file(pipeline: Pipeline) -> Side:
    probe = pipeline.backend.encode("a")
    text = [place for place, added in enumerate(probe.special_tokens_mask) if not added]
    return Side(pipeline, tuple(probe.ids[: text[0]]), tuple(probe.ids[text[-1] + 1 :]))
