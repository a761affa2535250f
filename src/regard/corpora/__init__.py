"""Parallel or plain text as users have it: read, cleaned and split, without being held in memory."""

from regard.corpora.corpus import Corpus, Pair
from regard.corpora.keys import source_keys
from regard.corpora.opening import Files, open_corpus, open_texts
from regard.corpora.selection import Selection, select

__all__ = ["Corpus", "Files", "Pair", "Selection", "open_corpus", "open_texts", "select", "source_keys"]
