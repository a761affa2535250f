"""What the formats with inline markup share: from a parser's flat pieces to the stretches that read as one text."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from regard.errors import InputError
from regard.text.prose import DEEPEST

BLANK = " \t\n\r\f"  # not the no-break space, which is text
LETTER = re.compile(r"[^\W\d_]")
_MENU_ITEMS = {"a", "button", "label"}


class Role(Enum):
    TEXT = auto()
    BLANK = auto()
    OPEN = auto()
    CLOSE = auto()
    PAIR = auto()  # an OPEN with its CLOSE
    VERBATIM = auto()
    LOOSE = auto()  # markup that shows nothing, such as a comment. An OPEN or CLOSE without a partner acts as one
    LINE = auto()  # a line break, which ends the text unless a small letter follows
    GAP = auto()  # markup that parts two words, but never ends the text
    BOUNDARY = auto()


@dataclass(slots=True)
class Piece:
    role: Role
    start: int
    raw: str
    text: str  # text as it reads, or markup as it is to be written
    name: str = ""
    fragile: bool = False  # it is markup only beside its partner, as `*` is, so the two stay in one passage
    inner: Sequence["Piece"] = ()  # of a PAIR, from its OPEN to its CLOSE
    height: int = 0

    @property
    def end(self) -> int:
        return self.start + len(self.raw)


def markup(role: Role, start: int, raw: str, name: str = "") -> Piece:
    return Piece(role, start, raw, raw, name)


def text_pieces(start: int, raw: str, decode: Callable[[str], str] = str) -> Iterator[Piece]:
    """White space at either end is a piece of its own."""
    before, _, after = raw.partition(words) if (words := raw.strip(BLANK + "\ufeff")) else (raw, "", "")
    if before:
        yield markup(Role.BLANK, start, before)
    if words:
        yield Piece(Role.TEXT, start + len(before), words, decode(words))
    if after:
        yield markup(Role.BLANK, start + len(raw) - len(after), after)


def leaves(pieces: Iterable[Piece]) -> Iterator[Piece]:
    for piece in pieces:
        if piece.inner:
            yield from leaves(piece.inner)
        else:
            yield piece


def has_letters(piece: Piece) -> bool:
    return bool(LETTER.search(piece.text)) if piece.role is Role.TEXT else any(map(has_letters, piece.inner))


def too_deep() -> InputError:
    return InputError(f"The document's markup is nested more than {DEEPEST} levels deep. Flatten it.")


def stretches(pieces: Iterable[Piece]) -> Iterator[Sequence[Piece]]:
    """Each has letters, and is to be translated as one text."""
    for run in _runs(pieces):
        if any(map(has_letters, run)):
            yield from _texts(_paired(run))


def _runs(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    run: list[Piece] = []
    line = depth = 0  # where a line began that has no word yet; how many fragile pairs are open
    for piece in pieces:
        role = piece.role
        if piece.fragile:
            depth += 1 if role is Role.OPEN else -1
        elif role is Role.BOUNDARY and not depth:
            yield run
            run, line = [], 0
            continue
        elif role is Role.LINE and not depth:
            line = len(run)
        elif role in (Role.TEXT, Role.VERBATIM):
            if not depth and _abuts(run, piece):
                line = len(run) - 1
            if line and not piece.text[:1].islower():
                yield run[:line]
                run = run[line:]
            line = 0
        run.append(piece)
    yield run


def _abuts(run: Sequence[Piece], piece: Piece) -> bool:
    """As in `<span>Name</span><span>Price</span>`, which only a style sheet holds apart."""
    roles = [before.role for before in run[-3:]]
    return roles == [Role.TEXT, Role.CLOSE, Role.OPEN] and run[-3].text[-1:].islower() and piece.text[:1].isupper()


def _paired(run: Iterable[Piece]) -> list[Piece]:
    """A tag finds its partner only within the same fragile pair."""
    done: list[Piece] = []
    opened: list[tuple[tuple[int, str], int]] = []
    waiting: Counter[tuple[int, str]] = Counter()
    depth = 0
    for piece in run:
        done.append(piece)
        if piece.role is Role.OPEN:
            depth += piece.fragile
            key = depth, "*" * piece.fragile + piece.name
            opened.append((key, len(done) - 1))
            waiting[key] += 1
        elif piece.role is Role.CLOSE and waiting[wanted := (depth, "*" * piece.fragile + piece.name)]:
            depth -= piece.fragile
            while True:
                key, first = opened.pop()
                waiting[key] -= 1
                if key == wanted:
                    break
            done[first:] = [_pair(done[first:])]
    return done


def _pair(inner: Sequence[Piece]) -> Piece:
    first, height = inner[0], 1 + max(piece.height for piece in inner)
    if height > DEEPEST:
        raise too_deep()
    return Piece(Role.PAIR, first.start, "".join(p.raw for p in inner), "", first.name, first.fragile, inner, height)


def _texts(pieces: Sequence[Piece]) -> Iterator[Sequence[Piece]]:
    """Leaves out the markup around a text, and parts the items of a menu."""
    worded = list(filter(has_letters, pieces))
    if len(worded) > 1 and all(map(_is_menu_item, worded)):
        for piece in worded:
            yield from _texts([piece])
    elif worded:
        shown = [place for place, piece in enumerate(pieces) if _shows(piece)]
        if len(shown) == 1 and worded[0].inner and not worded[0].fragile:
            yield from _texts(worded[0].inner[1:-1])
        else:
            yield pieces[shown[0] : shown[-1] + 1]


def _is_menu_item(piece: Piece) -> bool:
    worded = filter(has_letters, piece.inner)
    return piece.role is Role.PAIR and (piece.name in _MENU_ITEMS or all(map(_is_menu_item, worded)))


def _shows(piece: Piece) -> bool:
    """An icon or an anchor beside a text is no part of it."""
    if piece.role is Role.PAIR and not piece.fragile:
        return any(
            leaf.role is Role.VERBATIM or (leaf.role is Role.TEXT and leaf.text not in "¶#§")
            for leaf in leaves([piece])
        )
    return piece.role in (Role.TEXT, Role.VERBATIM, Role.PAIR)
