"""Plain text whose paragraphs are hard-wrapped. Each is one text, and its translation is wrapped to the same width."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from regard.text.documents.pieces import LETTER
from regard.text.prose import Passage, Prose

_BULLET = r"(?:[-*+•–]|\(?(?:\d{1,3}|[a-z])\)|\d{1,3}\.)"
_LINE = re.compile(
    rf"\ufeff?(?P<indent>[ \t>]*)(?P<bullet>{_BULLET}[ \t]+)?(?P<text>(?:[^\r\n]*[^\s])?)[^\r\n]*(?P<end>\r\n?|\n|\Z)"
)
_COLUMNS = re.compile(r"\t|   |\f")
_WIDE = "\u3000-\u30ff\u3400-\u9fff\uff01-\uff60"  # Chinese and Japanese, whose lines end anywhere
_WIDE_JOINT = re.compile(f"(?<=[{_WIDE}])\n(?=[{_WIDE}])")
_DOUBLE = re.compile(f"[{_WIDE}\uac00-\ud7a3]")
# What could pass for a bullet or a quotation stays with the word before it.
_WORD = re.compile(rf" *(?:[「『（《]*[{_WIDE}]|[^ {_WIDE}]+)[、。，！？：；」』）》]*(?: +(?:{_BULLET}(?= )|>+))*")

_Line = re.Match[str]


def paragraphs_passages(document: str) -> Iterator[Passage]:
    for has_letters, block in groupby(_LINE.finditer(document), lambda line: bool(LETTER.search(line["text"]))):
        if has_letters:
            yield from map(_passage, _paragraphs(list(block)))


def _paragraphs(block: Sequence[_Line]) -> Iterator[list[_Line]]:
    widest, lines = max(len(line["text"]) for line in block), [block[0]]
    for line in block[1:]:
        last = lines[-1]
        # The second line may hang, or the first be indented.
        aligned = line["indent"] == last["indent"] or (
            len(lines) == 1 and line["indent"].count(">") == last["indent"].count(">")
        )
        ended_early = 2 * (len(last["text"]) + len(line["text"].split()[0])) < widest and not line["text"][0].islower()
        if line["bullet"] or not aligned or ended_early or _COLUMNS.search(last["text"] + line["text"]):
            yield lines
            lines = []
        lines.append(line)
    yield lines


def _passage(lines: Sequence[_Line]) -> Passage:
    first, last = lines[0], lines[-1]
    text = _WIDE_JOINT.sub("", "\n".join(line["text"] for line in lines)).replace("\n", " ")
    width = max(_width(line["indent"] + (line["bullet"] or "") + line["text"]) for line in lines)
    wrapped = partial(_wrapped, width, _width(first["indent"] + (first["bullet"] or "")), first["end"], last["indent"])
    return Passage(first.start("text"), last.end("text"), Prose(text), wrapped if len(lines) > 1 else Prose.written)


def _width(text: str) -> int:
    return len(text.expandtabs()) + len(_DOUBLE.findall(text))


def _wrapped(width: int, column: int, newline: str, indent: str, prose: Prose) -> str:
    parts: list[str] = []
    for word in _WORD.findall(prose.text.rstrip(" ")):
        if parts and column + _width(word) > width:
            parts.append(newline + indent)
            word, column = word.lstrip(" "), _width(indent)
        parts.append(word)
        column += _width(word)
    return "".join(parts)
