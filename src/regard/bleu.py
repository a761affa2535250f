"""BLEU and chrF by sacreBLEU, with the way of splitting words that suits the language."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from regard import arguments
from regard.checkpoints import languages
from regard.errors import Error, UsageError
from regard.extras import missing_extra

if TYPE_CHECKING:
    from sacrebleu.metrics.bleu import BLEU

_TOKENIZERS = ("13a", "intl", "char", "none", "zh", "ja-mecab", "ko-mecab")  # sacreBLEU's others download a model
_TOKENIZER_OF = {"zh": "zh", "yue": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}
_SCRIPTS = {"ko": "[가-힣]", "ja": "[ぁ-ヿ]", "zh": "[一-鿿]"}  # in this order, since all three may use Han


@dataclass(frozen=True)
class Scores:
    """From 0 to 100. Two scores can be compared only if their signatures are equal."""

    bleu: float
    chrf: float
    bleu_signature: str
    chrf_signature: str


def score_translations(
    translations: Sequence[str], references: Sequence[str], to: str | None, tokenize: str | None = None
) -> Scores:
    """BLEU splits words as `tokenize` says, or else as is usual for the language `to` or the references' script."""
    check_scoring(tokenize)
    from sacrebleu.metrics.chrf import CHRF

    if not references or len(translations) != len(references):
        raise UsageError(f"Each translation needs one reference, but {len(translations)} have {len(references)}.")
    bleu = _bleu(tokenize) if tokenize else _usual_bleu(languages.plain(to) if to else _by_script(references))
    chrf = CHRF()
    return Scores(
        bleu=bleu.corpus_score(translations, [references]).score,
        chrf=chrf.corpus_score(translations, [references]).score,
        bleu_signature=str(bleu.get_signature()),
        chrf_signature=str(chrf.get_signature()),
    )


def check_scoring(tokenize: str | None = None) -> None:
    """Raises now what scoring would raise once all is translated."""
    if not find_spec("sacrebleu"):
        raise missing_extra("Scoring", "train", only="sacrebleu")
    if tokenize is not None:
        arguments.choice("tokenize", tokenize, _TOKENIZERS)
        _bleu(tokenize)


@cache
def _bleu(tokenize: str) -> "BLEU":
    from sacrebleu.metrics.bleu import BLEU

    try:
        return BLEU(tokenize=tokenize, force=True)  # force: no lecture on text that is already tokenised
    except RuntimeError:
        raise Error(f"The tokenizer {tokenize} needs MeCab. Run: pip install 'sacrebleu[{tokenize[:2]}]'") from None


@cache
def _usual_bleu(language: str) -> "BLEU":
    try:
        return _bleu(_TOKENIZER_OF.get(language, "13a"))
    except Error as error:  # not worth ending a training run for
        logging.getLogger("regard").warning(f"BLEU will count characters instead of words. {error}")
        return _bleu("char")


def _by_script(references: Sequence[str]) -> str:
    text = "".join(references[:1000])
    letters = sum(map(str.isalpha, text))
    return next((code for code, script in _SCRIPTS.items() if len(re.findall(script, text)) > letters / 5), "")
