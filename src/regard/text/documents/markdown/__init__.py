"""The prose of a Markdown file: CommonMark, with GitHub's extensions and those of common site generators."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.utils import EnvType
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from regard.text.documents.elements import Elements
from regard.text.documents.html import html_passage, html_pieces
from regard.text.documents.markdown.inline import inline_pieces
from regard.text.documents.markdown.writing import Place, writer
from regard.text.documents.marking import prose_of
from regard.text.documents.pieces import LETTER, Role, stretches, too_deep
from regard.text.prose import DEEPEST, Passage

_BLOCKS = (
    MarkdownIt("commonmark", {"maxNesting": DEEPEST + 3})
    .enable("table")
    .disable(["inline", "text_join"])
    .use(footnote_plugin, move_to_end=False)
    .use(dollarmath_plugin, allow_blank_lines=False)
    .use(admon_plugin)
)
_NEWLINE = re.compile(r"\r\n?|\n")
# YAML or TOML. A rule with a blank line below it is only a rule.
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(?![ \t]*\n[^\n:=]*\n)(?:.*\n)*?(?:\1|\.\.\.)[ \t]*$", re.MULTILINE)
# What CommonMark takes for paragraphs: highlighted code in Jekyll and Hugo, and an import in MDX.
_HIGHLIGHT = r"\{(?:%-?|\{<) *highlight\b"
_IMPORT = r"""import (?:\{[^{}]*\}|.*?) from ['"][^\s'"]+['"];? *$\n?"""
_CODE = re.compile(
    rf"^ *{_HIGHLIGHT}(?s:(?!{_HIGHLIGHT}).)*?(?:end|/ *)highlight *(?:-?%|>\}})\}} *$|(?:\A|(?<=\n\n))(?:{_IMPORT})+",
    re.MULTILINE,
)


@dataclass(frozen=True, slots=True)
class _Block:
    """The content of a paragraph, heading, cell or block of HTML, without the prefixes of its lines."""

    text: str
    starts: list[int]  # of its lines, in `text`
    offsets: list[int]  # of its lines, in the document

    def offset(self, position: int) -> int:
        line = bisect_right(self.starts, position) - 1
        return self.offsets[line] + position - self.starts[line]

    def newline(self, document: str) -> str:
        """What leads from one of its lines to the next."""
        return document[self.offset(self.starts[1] - 1) : self.offsets[1]] if len(self.starts) > 1 else " "


def markdown_passages(document: str) -> Iterator[Passage]:
    env: EnvType = {}
    elements = Elements()
    for opening, token, block in _blocks(document, env):
        if token.type == "html_block":
            found = _html_passages(block, elements)
        elif elements.keeping or not LETTER.search(block.text):
            continue
        else:
            found = _inline_passages(block, _place(opening, block.newline(document), env))
        for passage in found:
            yield replace(passage, start=block.offset(passage.start), end=block.offset(passage.end))


def _blocks(document: str, env: EnvType) -> Iterator[tuple[Token, Token, _Block]]:
    """Each token that may hold prose, after the token before it. The parser gives only their lines' numbers."""
    source = _NEWLINE.sub("\n", document.removeprefix("\ufeff"))
    if front := _FRONT_MATTER.match(source):
        source = _blank(front) + source[front.end() :]
    tokens = _BLOCKS.parse(_CODE.sub(_blank, source), env)
    if any(token.level > DEEPEST + 1 for token in tokens):
        raise too_deep()
    document = document.replace("\0", "\ufffd")  # as the parser has it
    bounds = [0, *(newline.end() for newline in _NEWLINE.finditer(document)), len(document)]
    done = 0
    for opening, token in pairwise([Token("", "", 0), *tokens]):
        if token.type not in ("inline", "html_block") or not token.map or opening.type == "admonition_title_open":
            continue
        lines = [line.lstrip(" \t") for line in token.content.removesuffix("\n").split("\n")]
        if opening.type in ("th_open", "td_open"):
            lines = [token.content.replace("|", "\\|")]
            row = bounds[token.map[0]]
            offsets = [document.index(lines[0], max(done, row))]
            opening.meta["after_bar"] = done > row or "|" in document[row : offsets[0]]
            done = offsets[0] + len(lines[0])
        else:
            offsets = [
                document.rindex(line, bounds[number], bounds[number + 1])
                for number, line in enumerate(lines, token.map[0])
            ]
        starts = [0, *accumulate(len(line) + 1 for line in lines[:-1])]
        yield opening, token, _Block("\n".join(lines), starts, offsets)


def _blank(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n")


def _html_passages(block: _Block, elements: Elements) -> Iterator[Passage]:
    """They are written on one line, since a blank one would end the block."""
    pieces = list(html_pieces(block.text.replace("\n", " "), elements))
    if pieces and pieces[0].role is Role.OPEN:  # the tag that makes this a block must stay on a line of its own
        pieces[0].role = Role.BOUNDARY
    return map(html_passage, stretches(pieces))


def _place(opening: Token, newline: str, env: EnvType) -> Place:
    """What would begin a list or a heading is harmless after a `#` or a `|`."""
    if opening.tag in ("th", "td"):
        return Place(env, newline, "\\|", begins_line=not opening.meta["after_bar"])
    underlined = opening.markup == "-"  # with a bar, even an escaped one, it would be a table
    return Place(env, newline, "&#124;" if underlined else "|", begins_line=not opening.markup.startswith("#"))


def _inline_passages(block: _Block, place: Place) -> Iterator[Passage]:
    found = list(stretches(inline_pieces(block.text, place.env)))
    for stretch in found:
        start = stretch[0].start
        begins_line = block.text[start - 1] == "\n" if start else place.begins_line
        write = writer(stretch, place._replace(begins_line=begins_line, alone=len(found) == 1))
        yield Passage(start, stretch[-1].end, prose_of(stretch), write)
