"""M2M100, and NLLB, which is the same model with another tokenizer."""

import re
from dataclasses import replace

from regard.checkpoints.families import bart
from regard.checkpoints.family import Family
from regard.checkpoints.folder import TOKENIZER_CONFIG, Folder, Json
from regard.checkpoints.tasks import Cue, Repertoire
from regard.checkpoints.tokens.pieces import Pieces, load_sentencepiece
from regard.checkpoints.tokens.pipeline import TOKENIZER_JSON, Pipeline
from regard.checkpoints.tokens.tokenizer import Side, Tokenizer
from regard.checkpoints.tokens.vocabulary import END, UNKNOWN, added_tokens, load_ids
from regard.config import Sinusoidal

# M2M100's files don't number its language tokens: they follow the vocabulary, in this order.
_M2M100 = """
    af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha he hi hr
    ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my ne nl no ns oc or
    pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz vi wo xh yi yo zh zu
"""
LANGUAGES = {"m2m100": _M2M100.split(), "wmt21": ["en", "ha", "is", "ja", "cs", "ru", "zh", "de"]}

_SENTENCEPIECE = "sentencepiece.bpe.model"
_NLLB_CODE = re.compile("[a-z]{3}_[A-Z][a-z]{3}")


def _tokenizer(folder: Folder) -> Tokenizer:
    options = folder.optional_json(TOKENIZER_CONFIG)
    nllb = folder.has(TOKENIZER_JSON)
    side = Side(Pipeline.load(folder) if nllb else _pieces(folder, options))
    tokens = _language_tokens(side, options)
    source = options.get("src_lang") or ("eng_Latn" if nllb else "en")
    target = options.get("tgt_lang") or source
    return Tokenizer(
        _marked(side, tokens.get(source, source), options),
        _marked(side, tokens.get(target, target), options),
        tidy_spaces=not nllb and bool(options.get("clean_up_tokenization_spaces")),
    )


def _pieces(folder: Folder, options: Json) -> Pieces:
    ids, tokens = load_ids(folder, "vocab.json"), _m2m100_tokens(options).values()
    ids |= {token: id for id, token in enumerate(tokens, len(ids))}
    special = ["<s>", "<pad>", END, UNKNOWN, *tokens]
    return Pieces(load_sentencepiece(folder, _SENTENCEPIECE), ids, special, added_tokens(folder))


def _m2m100_tokens(options: Json) -> dict[str, str]:
    return {code: f"__{code}__" for code in LANGUAGES[options.get("language_codes", "m2m100")]}


def _language_tokens(side: Side, options: Json) -> dict[str, str]:
    """The token for each language's code."""
    if isinstance(side.vocabulary, Pipeline):
        return {token: token for token in side.vocabulary.special_ids if _NLLB_CODE.fullmatch(token)}
    return _m2m100_tokens(options)


def _marked(side: Side, token: str, options: Json) -> Side:
    return side.framed([], [END, token]) if options.get("legacy_behaviour") else side.framed([token], [END])


def _repertoire(folder: Folder, options: Json, tokenizer: Tokenizer) -> Repertoire:
    tokenizer_options = folder.optional_json(TOKENIZER_CONFIG)
    tokens = _language_tokens(tokenizer.source, tokenizer_options)

    def cue(source: str, to: str) -> Cue:
        return Cue(
            source=_marked(tokenizer.source, tokens[source], tokenizer_options),
            target=tokenizer.target.framed([tokens[to]], [END]),  # what the decoder writes, legacy or not
            generation={"forced_bos_token_id": tokenizer.target.id(tokens[to])},
        )

    return Repertoire(dict.fromkeys(tokens, tuple(tokens)), cue)


FAMILY = Family(
    defaults=bart.DEFAULTS | {"vocab_size": 128112, "activation_function": "relu", "scale_embedding": True},
    config=lambda options: replace(
        bart.sizes(options),
        positions=Sinusoidal(first=options.get("pad_token_id", 1) + 1, endpoint=True),
        pre_norm=True,
    ),
    names=lambda config: bart.NAMES,
    shared="model.shared.weight",
    body="model.",
    ignored=("model.*coder.embed_positions.weights",),
    tokenizer_files=((TOKENIZER_JSON,), ("vocab.json", _SENTENCEPIECE)),
    tokenizer=_tokenizer,
    repertoire=_repertoire,
)
