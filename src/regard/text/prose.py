"""What a document's format and the translator hand each other: plain text, with the markup beside it as offsets."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

Span = tuple[int, int]

LINE_ENDS = "\n\r\t\v\f\x1c\x1d\x1e\x85\u2028\u2029"  # no sentence crosses one
DEEPEST = 100  # levels of markup within markup


class Kind(Enum):
    PAIR = auto()  # `opening` and `closing` enclose words, and will enclose their translation
    VERBATIM = auto()  # the text is itself markup, such as code or an image. It moves like a word
    BREAK = auto()  # `opening` takes the place of some white space, or of none. Breaks keep their order


@dataclass(frozen=True, slots=True)
class Mark:
    kind: Kind
    start: int
    end: int
    opening: str = ""
    closing: str = ""
    inner: tuple["Mark", ...] = ()  # of a pair; like all marks of one level, they are in order and don't overlap


@dataclass(frozen=True, slots=True)
class Prose:
    """Any number of sentences. None crosses a line break or a tab."""

    text: str
    marks: tuple[Mark, ...] = ()

    def written(self, escape: Callable[[str], str] = str) -> str:
        """The text with its markup in place."""

        def pieces(start: int, end: int, marks: Sequence[Mark]) -> Iterator[str]:
            for mark in marks:
                yield escape(self.text[start : mark.start])
                yield mark.opening
                if mark.kind == Kind.PAIR:
                    yield from pieces(mark.start, mark.end, mark.inner)
                elif mark.kind == Kind.VERBATIM:
                    yield self.text[mark.start : mark.end]
                yield mark.closing
                start = mark.end
            yield escape(self.text[start:end])

        return "".join(pieces(0, len(self.text), self.marks))


@dataclass(frozen=True, slots=True)
class Passage:
    """A stretch of a document that holds prose."""

    start: int
    end: int
    prose: Prose
    write: Callable[[Prose], str]  # what takes the stretch's place, given the translation


class Charset(Passage):
    """Where a document names an encoding other than UTF-8, which its translation will be in. It has no prose."""


def every_mark(marks: Sequence[Mark]) -> Iterator[Mark]:
    for mark in marks:
        yield mark
        yield from every_mark(mark.inner)


def edited(text: str, edits: Iterable[tuple[Span, str]]) -> tuple[str, list[Span]]:
    """The text with each stretch replaced, in order, and where the replacements now are."""
    pieces, spans, done, length = [], [], 0, 0
    for (start, end), replacement in edits:
        pieces += [text[done:start], replacement]
        length += start - done + len(replacement)
        spans.append((length - len(replacement), length))
        done = end
    return "".join([*pieces, text[done:]]), spans
