"""Plain text as lists of words. It is split once, into a scratch file that each epoch reads again."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import IO

from regard.text.words import word_spans, words_of
from regard.vectors.static.spelling import folded, plain

LONGEST_SENTENCE = 10_000  # words: gensim drops any more
LONGEST_PASSAGE = 100_000  # characters that may wait for the end of their line


class Sentences:
    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch
        self.words = 0
        self.on_read: Callable[[int], None] = lambda words: None

    def add(self, blocks: Iterable[str], keep_case: bool) -> None:
        for passage in _passages(blocks):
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


def _passages(blocks: Iterable[str]) -> Iterator[str]:
    """Lines, with the very long ones cut between words."""
    rest = ""
    for block in blocks:
        *lines, rest = (rest + block).replace("\r", "\n").split("\n")
        yield from lines
        if len(rest) > LONGEST_PASSAGE:
            cut = rest.rfind(" ", -1000) + 1 or max((start for start, _ in word_spans(rest)), default=0) or len(rest)
            yield rest[:cut]
            rest = rest[cut:]
    yield rest
