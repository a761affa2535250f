"""The lesson, which has toy numbers in place of a model."""

import numpy as np

from regard.backends.reference import attention
from regard.explorer.page import Page, Table

DANCE = {
    "words": ["José", "aime", "danser", "la", "cumbia"],
    "queries": [[0.8, 0.2, 0.5], [0.6, 0.7, 0.8], [0.5, 0.9, 0.4], [0.3, 0.2, 0.1], [0.7, 0.3, 0.9]],
    "keys": [[0.9, 0.1, 0.3], [0.7, 0.6, 0.9], [0.4, 0.8, 0.6], [0.2, 0.3, 0.2], [0.8, 0.4, 0.7]],
}
CAT = {
    "words": ["Le", "chat", "dort"],
    "embeddings": [[0.2, 0.8, -0.5, 0.3], [0.9, 0.1, -0.7, 0.4], [0.6, -0.2, 0.3, 0.7]],
    "positions": [[0.01, 0.99, -0.02, 0.03], [0.02, 0.98, -0.04, 0.06], [0.03, 0.97, -0.06, 0.09]],
}


def lesson() -> Page:
    """A page that teaches attention on small numbers, which the reader can edit."""
    words, queries, keys = map(np.array, DANCE.values())
    table = Table("What each word reads", words.tolist(), words.tolist(), attention(queries, keys, keys).weights)
    return Page("Attention, by hand", "lesson.js", {"dance": DANCE, "cat": CAT}, {}, [table])
