"""Plain text as lists of words. It is split once, into a scratch file that each epoch reads again."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO

from regard.corpora.reading import File
from regard.text.words import words_of
from regard.vectors.static.spelling import folded, plain

LONGEST_SENTENCE = 10_000  # words: gensim drops any more
LONGEST_PASSAGE = 100_000  # characters: a longer line comes in pieces


class Sentences:
    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch
        self.words = 0
        self.on_read: Callable[[int], None] = lambda words: None

    def add(self, file: File, keep_case: bool) -> None:
        for passage in file.lines(LONGEST_PASSAGE):
            words = words_of(passage)
            self.words += len(words)
            for start in range(0, len(words), LONGEST_SENTENCE):
                sentence = " ".join(words[start : start + LONGEST_SENTENCE])
                self._scratch.write(f"{plain(sentence) if keep_case else folded(sentence)}\n".encode())

    def __iter__(self) -> Iterator[list[str]]:
        with suppress(ValueError):  # after Ctrl-C, gensim's thread finds the file closed
            self._scratch.seek(0)
            for line in self._scratch:
                words = line.decode().split()
                self.on_read(len(words))
                yield words
