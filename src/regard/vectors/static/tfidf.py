"""TF-IDF: how alike texts are by their shared words alone. A baseline for sentence vectors."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from regard import arguments
from regard.parameters import Floats
from regard.text.words import words_of
from regard.vectors.static.spelling import folded


def tfidf_similarities(texts: Sequence[str]) -> Floats:  # [texts, texts]
    """The cosine of each pair, ignoring case. A text with no words scores 0, even with itself."""
    texts = arguments.texts(texts)
    counts: defaultdict[str, Counter[int]] = defaultdict(Counter)  # of a word, in each text that has it
    for row, text in enumerate(texts):
        for word in words_of(text):
            counts[folded(word)][row] += 1

    products = np.zeros((len(texts), len(texts)))
    for found in counts.values():
        idf = 1 + math.log((1 + len(texts)) / (1 + len(found)))  # smoothed, or a word that all share would weigh 0
        rows, weights = list(found), idf * np.array(list(found.values()))
        products[np.ix_(rows, rows)] += np.outer(weights, weights)
    lengths = np.sqrt(products.diagonal()).clip(min=1)  # only an empty text's is under 1
    cosines: Floats = (products / np.outer(lengths, lengths)).astype(np.float32)
    return cosines
