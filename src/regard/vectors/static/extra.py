"""The bridge to gensim, which only the `words` extra installs."""

from functools import partial
from typing import Any

from regard.extras import missing_extra
from regard.parameters import Floats
from regard.vectors.static.space import WordVectors
from regard.vectors.static.spelling import folded, plain


def gensim_models(purpose: str) -> Any:
    try:
        import gensim.models
    except ImportError as error:
        raise missing_extra(purpose, "words") from error
    return gensim.models


def from_gensim(name: str, keyed: Any) -> WordVectors:
    words = list(keyed.key_to_index)  # `index_to_key` ends in a gap for each word that a file repeats
    compose = None
    if getattr(keyed, "bucket", 0):
        compose = partial(_from_subwords, keyed, all(word == word.lower() for word in words))
    return WordVectors(name, words, keyed.vectors[: len(words)], compose)


def _from_subwords(keyed: Any, lower_case: bool, word: str) -> Floats | None:
    vector: Floats = keyed.get_vector(folded(word) if lower_case else plain(word))
    return vector if vector.any() else None
