"""Two files in which line i of one translates line i of the other."""

from collections.abc import Iterator
from itertools import islice

from regard.corpora.corpus import Corpus, Pair
from regard.corpora.reading import File
from regard.errors import InputError


def open_aligned(first: File, second: File) -> Corpus:
    (first_lines, first_used), (second_lines, second_used) = _count(first), _count(second)
    count = max(first_used, second_used)
    if count > min(first_lines, second_lines):
        raise InputError(
            f"{first} has {first_used:,} line{'s' * (first_used != 1)} and {second} has {second_used:,}. "
            "Each line of one must translate the same line of the other."
        )

    def pairs() -> Iterator[Pair]:
        return islice(zip(first.lines(), second.lines(), strict=False), count)

    return Corpus(f"{first} and {second}", None, None, pairs)


def _count(file: File) -> tuple[int, int]:
    """The number of lines, with and without the final blank ones."""
    number = used = 0
    for number, line in enumerate(file.lines(), 1):
        if line.strip():
            used = number
    return number, used
