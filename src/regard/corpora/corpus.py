"""What every format is read into."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

Pair = tuple[str, str]


@dataclass(frozen=True)
class Corpus:
    """Each call of `pairs` reads the files again, in order and uncleaned. A side that is missing is empty."""

    name: str
    source: str | None
    to: str | None
    pairs: Callable[[], Iterator[Pair]]
    plain: bool = False  # text with no translation, so every second side is empty

    def swapped(self) -> "Corpus":
        return Corpus(self.name, self.to, self.source, lambda: ((b, a) for a, b in self.pairs()))
