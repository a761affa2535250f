"""The prose of an HTML page, fragment or template."""

import re
import sys
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from html import unescape
from html.parser import HTMLParser
from itertools import groupby, pairwise

from regard.text.documents.elements import RAW, Elements
from regard.text.documents.marking import prose_of, spellings
from regard.text.documents.pieces import Piece, Role, markup, stretches, text_pieces
from regard.text.prose import Charset, Passage, Prose

# A template's tag gives up at the next of its kind, so that a failed search costs no more than the text between.
TEMPLATE = re.compile(
    r"\{\{\{?(?:(?!</)[^{}])*+\}\}\}?|\{%(?:(?!\{%|</|%\}).)*+%\}|\{#\s(?:(?!\{#|</|#\}).)*+#\}"
    r"|<%(?:(?!<%|%>).)*+%>|<\?(?:php|=).*?(?:\?>|\Z)",
    re.DOTALL,
)
_VALUE = re.compile(r"\{\{(?![-~\s]*(?:[#/^!<>%]|(?:else|end|if|range|with)\b))|<[%?]=|<\?php\s+echo\b")
# The parser raises an error at the first, skips the second unseen, and takes the third for a comment's start.
_TROUBLE = re.compile(r"<!\[(?!CDATA\[)|</(?=>)|<!--(?=-?>)")
_DECLARATION = "?charset"  # in place of a name, for a tag that may declare one
_CHARSET = re.compile(r"""(?:charset|encoding)\s*=\s*["']?(?!utf-?8)([\w.:-]+)""", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w+;")
_SPECIAL = re.compile(r"&#?\w*;?|\{(?=[{%])|[<>\"']|[^\x00-\x7f]")


class _Parser(HTMLParser):
    """Notes where each piece begins. It is fed a single line, so that a column is an offset."""

    CDATA_CONTENT_ELEMENTS = (*RAW, "title")  # type: ignore[misc]

    def __init__(self, elements: Elements) -> None:
        super().__init__()
        self.elements = elements
        self.starts = array("q")  # a page may have millions of pieces, so they aren't objects yet
        self.roles: list[Role] = []
        self.names: list[str] = []

    def note(self, role: Role, name: str = "") -> None:
        self.starts.append(self.getpos()[1])
        self.roles.append(role)
        self.names.append(sys.intern(name))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]], closed: bool = False) -> None:
        named = dict(attrs)
        declares = tag == "meta" and ("charset" in named or (named.get("http-equiv") or "").lower() == "content-type")
        self.note(self.elements.start(tag, named, closed), _DECLARATION if declares else tag)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs, closed=True)

    def handle_endtag(self, tag: str) -> None:
        self.note(self.elements.end(tag), tag)

    def handle_data(self, data: str) -> None:
        role = self.elements.keeping or Role.TEXT
        if not self.roles or self.roles[-1] is not role or self.names[-1]:  # a stray `<` comes by itself
            self.note(role)

    def handle_comment(self, data: str) -> None:
        self.note(self.elements.keeping or Role.LOOSE)

    def handle_pi(self, data: str) -> None:
        self.note(self.elements.keeping or Role.BOUNDARY, _DECLARATION if data.startswith("xml ") else "")

    def handle_decl(self, decl: str) -> None:
        self.handle_pi(decl)

    unknown_decl = handle_pi


def html_passages(document: str) -> Iterator[Passage]:
    for declares, pieces in groupby(html_pieces(document, Elements()), lambda piece: piece.name == _DECLARATION):
        if declares:
            named = (_CHARSET.search(document, piece.start, piece.end) for piece in pieces)
            yield from (Charset(*each.span(1), Prose(""), Prose.written) for each in named if each)
        else:
            yield from map(html_passage, stretches(pieces))


def html_passage(stretch: Sequence[Piece]) -> Passage:
    write = partial(Prose.written, escape=partial(_escaped, spellings(stretch, _ENTITY, unescape)))
    return Passage(stretch[0].start, stretch[-1].end, prose_of(stretch), write)


def html_pieces(source: str, elements: Elements, offset: int = 0) -> Iterator[Piece]:
    return joined(_pieces(source, elements, offset))


def _pieces(source: str, elements: Elements, offset: int) -> Iterator[Piece]:
    masked = TEMPLATE.sub(lambda tag: "_" * len(tag[0]), source)
    masked = _TROUBLE.sub(lambda found: "<!".ljust(len(found[0]), "_"), masked)
    parser = _Parser(elements)
    # It is never closed: as in a browser, a tag or comment that doesn't end takes the rest, and is scanned only once.
    parser.feed(masked.replace("\n", " ").replace("&", "_") + " ")
    parser.note(Role.BOUNDARY)
    for (start, end), role, name in zip(pairwise(parser.starts), parser.roles, parser.names, strict=False):
        if role is not Role.TEXT:
            yield markup(role, offset + start, source[start:end], name)
            continue
        for tag in TEMPLATE.finditer(source, start, end):
            yield from text_pieces(offset + start, source[start : tag.start()], unescape)
            yield markup(template_role(tag[0]), offset + tag.start(), tag[0])
            start = tag.end()
        yield from text_pieces(offset + start, source[start:end], unescape)


def template_role(tag: str) -> Role:
    """A value moves with the words. No word may cross a condition or a loop."""
    return Role.VERBATIM if _VALUE.match(tag) else Role.BOUNDARY


def joined(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Makes one piece of an element that stays as it is."""
    for verbatim, group in groupby(pieces, lambda piece: piece.role is Role.VERBATIM):
        if verbatim:
            parts = list(group)
            yield markup(Role.VERBATIM, parts[0].start, "".join(part.raw for part in parts))
        else:
            yield from group


def _escaped(spelled: dict[str, str], text: str) -> str:
    """Follows the author's spelling where that is safe."""

    def escape(found: re.Match[str]) -> str:
        first, rest = found[0][0], found[0][1:]
        if first == "<" or unescape(found[0]) != found[0]:
            return f"&{'lt' if first == '<' else 'amp'};{rest}"
        return spelled.get(first, {"&": "&amp;", ">": "&gt;", "{": "&#123;"}.get(first, first)) + rest

    return _SPECIAL.sub(escape, text)
