"""From a stretch of pieces to prose with marks, and what writing it back needs to know of the original."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from io import StringIO
from itertools import groupby

from regard.text.documents.pieces import BLANK, Piece, Role, has_letters, leaves
from regard.text.keeping import is_letter
from regard.text.prose import Kind, Mark, Prose

_BLANKS = re.compile(f"[{BLANK}]+")
_WORDS = (Role.TEXT, Role.VERBATIM, Role.PAIR)
_SPACES = (Role.BLANK, Role.LINE, Role.GAP)
# No sentence may cross a line, or be as long as an inlined image. The rest of such markup rides in `closing`.
_HEAD = re.compile(r"(?:[\S ]{0,199}\S)?")


def collapsed(text: str) -> str:
    return _BLANKS.sub(" ", text)


def prose_of(stretch: Sequence[Piece]) -> Prose:
    text = StringIO(newline="")

    def marks(pieces: Sequence[Piece]) -> Iterator[Mark]:
        for are_words, group in groupby(pieces, lambda piece: piece.role in _WORDS):
            if are_words:
                yield from filter(None, (word(piece, touches=place > 0) for place, piece in enumerate(group)))
                continue
            start, between = text.tell(), list(group)
            text.write(" " * any(piece.role in _SPACES for piece in between))
            if any(piece.role is not Role.BLANK for piece in between):
                yield Mark(Kind.BREAK, start, text.tell(), "".join(piece.text for piece in between))

    def word(piece: Piece, touches: bool) -> Mark | None:
        start = text.tell()
        if piece.role is Role.TEXT:
            text.write(collapsed(piece.text))
            return None
        if piece.role is Role.PAIR and _encloses_words(piece) and not (touches and _is_index(piece)):
            inner = tuple(marks(piece.inner[1:-1]))
            return Mark(Kind.PAIR, start, text.tell(), piece.inner[0].text, piece.inner[-1].text, inner)
        head = _HEAD.findall(piece.raw[:200])[0]
        text.write(head)
        return Mark(Kind.VERBATIM, start, text.tell(), closing=piece.raw[len(head) :])

    found = tuple(marks(stretch))
    return Prose(text.getvalue(), found)


def _encloses_words(pair: Piece) -> bool:
    """Icons, linked images and the numbers of footnotes move whole."""
    roles = {leaf.role for leaf in leaves(pair.inner[1:-1])}
    if Role.GAP in roles:
        return True
    if pair.name in ("sup", "sub"):
        return has_letters(pair)
    return Role.TEXT in roles or roles == {Role.BLANK}


def _is_index(pair: Piece) -> bool:
    """As in `v<sub>max</sub>` or `H~2~O`. Were it read as part of its word, all of that would be lowered."""
    if pair.name not in ("sup", "sub") and pair.inner[0].raw != "~":
        return False
    text = "".join(leaf.text for leaf in leaves([pair]) if leaf.role in (Role.TEXT, Role.BLANK))
    return all(is_letter(text, place) for place in range(len(text)))


def spellings(stretch: Sequence[Piece], escapes: re.Pattern[str], decode: Callable[[str], str]) -> dict[str, str]:
    """How the author wrote each character: as itself if ever, else as `&nbsp;`, `\\$` or the like."""
    raw = " ".join(piece.raw for piece in leaves(stretch) if piece.role is Role.TEXT)
    escaped = {decode(escape): escape for escape in escapes.findall(raw)}
    return escaped | {character: character for character in {" ", *escapes.sub("", raw)}}


def remarked(prose: Prose, change: Callable[[Mark], Mark]) -> Prose:
    """Changes every mark, in the order of the text."""

    def changed(marks: Sequence[Mark]) -> tuple[Mark, ...]:
        return tuple(replace(change(mark), inner=changed(mark.inner)) for mark in marks)

    return Prose(prose.text, changed(prose.marks))
