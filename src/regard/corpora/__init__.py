"""Parallel text as users have it: read, cleaned and split, without being held in memory."""

from regard.corpora.corpus import Corpus, Pair
from regard.corpora.keys import source_keys
from regard.corpora.opening import open_corpus
from regard.corpora.selection import Selection, select

__all__ = ["Corpus", "Pair", "Selection", "open_corpus", "select", "source_keys"]
