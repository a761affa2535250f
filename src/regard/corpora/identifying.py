"""Tells a language from its text."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from regard.checkpoints.languages import plain
from regard.corpora.naming import code_of

LEAST_BYTES = 100
MOST_CHARACTERS = 5000
CONFIDENCE = 0.95


def identify(sentences: Iterable[str]) -> str | None:
    """The language, if there is enough text to leave no real doubt."""
    text = " ".join(sentence[:200] for sentence in dict.fromkeys(sentences))[:MOST_CHARACTERS]
    if len(text.encode(errors="replace")) < LEAST_BYTES:
        return None
    language, confidence = _identifier().classify(text)
    return code_of(language) if confidence >= CONFIDENCE and language != "zxx" else None  # zxx: not language at all


def likelihoods(text: str) -> dict[str, float]:
    """Of each language, however short the text."""
    ranked = _identifier().rank(text[:MOST_CHARACTERS])
    return {plain(language): chance for language, chance in reversed(ranked) if language != "zxx"}


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # type: ignore[import-untyped, unused-ignore]

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
