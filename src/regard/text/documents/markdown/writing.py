"""Writes prose as Markdown, with no more escapes than it needs to read back the same."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

from markdown_it.common.utils import unescapeAll
from markdown_it.utils import EnvType

from regard.text.documents.markdown.inline import URL_TAIL, inline_pieces
from regard.text.documents.marking import collapsed, remarked, spellings
from regard.text.documents.pieces import Piece, Role, leaves
from regard.text.prose import Kind, Mark, Prose

_ESCAPE = re.compile(r"\\[!-/:-@\[-`{-~]|&#?\w+;")
_ALWAYS = r"<(?=[A-Za-z/!?%]|\Z)|&(?=#?\w+;)|\$(?=\$)|~(?=~)|(?<=~)~|\\(?![\w ])"
_CERTAIN = re.compile(f"({_ALWAYS})")
_POSSIBLE = re.compile(
    rf"{URL_TAIL}|(?<=[^\W_])_+(?=[^\W_])|({_ALWAYS}|[*_~`$<\[\]]|\A\(|!\Z|\{{(?=[{{%#.:]| [#.])|(?<!\w):(?=[a-z]))"
)
_INLINE = re.compile(r"[*_~`$<\[{:\\&]")
# Each match ends where a backslash keeps the line from beginning a block.
_BLOCK = re.compile(
    r"^(?:\d{1,9}(?=[.)](?: |$))|\[[^\]\n]*\](?=:)"
    r"|(?=(?:#{1,6}|[-+*:])(?: |$)|>|[-|: ]+$|=+ *$|[* ]+$|[_ ]+$|```[^`\n]*$|~~~|:::|(?:!!!|\?\?\?)\+? ))",
    re.MULTILINE,
)
_RAW_START = re.compile(r"^(?=<[!?])", re.MULTILINE)  # a comment there would begin a block of HTML
_HEADING_END = re.compile(r"(?<= )(?=#+\Z)")
_STRANDED_BREAK = re.compile(r"(?<![^\n]) *\\?\n|(?:(?<! ) +|\\)\n *\Z")  # with no word before it, or none after
_SELF_NAMED = re.compile(r"\[([^\[\]]+)\]\[\1\]")
_TAGS = {"*": "em", "_": "em", "**": "strong", "__": "strong", "~": "s", "~~": "s"}


class Place(NamedTuple):
    env: EnvType  # the document's link definitions
    newline: str
    bar: str  # how to write `|`
    begins_line: bool
    alone: bool = True  # in its block. Otherwise a stray `*` might find a partner in another passage


def writer(stretch: Sequence[Piece], place: Place) -> Callable[[Prose], str]:
    spelled = {c: raw for c, raw in spellings(stretch, _ESCAPE, unescapeAll).items() if c != raw and len(c) == 1}
    spelled.pop(".", None)  # only ever escaped after a number that begins a line
    spelled.setdefault("|", place.bar)
    shortcuts = {piece.text[2:-1]: piece.raw for piece in leaves(stretch) if piece.fragile and piece.text != piece.raw}
    return partial(_write, place, spelled, shortcuts)


def _write(place: Place, spelled: dict[str, str], shortcuts: dict[str, str], prose: Prose) -> str:
    def written(prose: Prose, risky: re.Pattern[str]) -> str:
        text = _STRANDED_BREAK.sub("<br>", prose.written(partial(_escaped, risky, spelled)))
        return re.sub(r"\n +", "\n", text.strip(" "))

    def shortened(link: re.Match[str]) -> str:
        return f"[{link[1]}{shortcuts[link[1]]}" if link[1] in shortcuts else link[0]

    text = _SELF_NAMED.sub(shortened, written(prose, _CERTAIN if place.alone else _POSSIBLE))
    if _INLINE.search(text):
        # Tags mean emphasis anywhere. Stars do so within a word, but not between a letter and a quotation mark.
        surest = written(remarked(prose, _with_tags), _POSSIBLE)
        if text != surest:
            choices = chain([text], (written(each, _POSSIBLE) for each in (prose, remarked(prose, _with_stars))))
            meant = _meaning(surest, place.env)
            text = next((choice for choice in choices if _meaning(choice, place.env) == meant), surest)
    text = _BLOCK.sub(lambda found: found[0] + "\\" * (place.begins_line or found.start() > 0), text)
    text = _RAW_START.sub("<wbr>", text)
    if place.bar != "|" and text.endswith("\\\\"):  # even so, it would escape the bar after it
        text = text[:-2] + "&#92;"
    return _HEADING_END.sub(r"\\", text).replace("\n", place.newline)


def _escaped(risky: re.Pattern[str], spelled: dict[str, str], text: str) -> str:
    parts, done, table, text = [], 0, str.maketrans(spelled), collapsed(text)
    for found in risky.finditer(text):
        if found[1]:
            parts += [text[done : found.start()].translate(table), spelled.get(found[1], "\\" + found[1])]
            done = found.end()
    return "".join([*parts, text[done:].translate(table)])


def _with_tags(mark: Mark) -> Mark:
    tag = _TAGS.get(mark.opening) if mark.kind == Kind.PAIR else None
    return replace(mark, opening=f"<{tag}>", closing=f"</{tag}>") if tag else mark


def _with_stars(mark: Mark) -> Mark:
    stars = "*" * len(mark.opening)
    return replace(mark, opening=stars, closing=stars) if mark.opening in ("_", "__") else mark


def _meaning(text: str, env: EnvType) -> str:
    """The same for any two ways to write the same text and markup."""

    def meaning(piece: Piece) -> str:
        if piece.role in (Role.TEXT, Role.BLANK):
            return piece.text
        return f"\0{piece.role.name} {piece.text if piece.name in ('', 'a') else piece.name}\0"

    return "".join(map(meaning, inline_pieces(text, env)))
