"""What a model mustn't translate: addresses, paths, placeholders, code, emoji, and words that it can't spell."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache


class Sort(Enum):
    TERM = auto()  # from a glossary
    WORD = auto()
    CODE = auto()
    SYMBOL = auto()  # no part of a sentence if it stands at either end


@dataclass(frozen=True, slots=True)
class Fixed:
    """A stretch of text whose translation is settled beforehand."""

    start: int
    end: int
    written: str
    sort: Sort
    ordered: bool = False  # those that are must stay in their order, as `%s` and `%d` must


UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\ud7af\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff"
"""Scripts whose letters may touch a foreign word."""

_LETTER = rf"[^\W{UNSPACED}]"
_START, _END = rf"(?<!{_LETTER})", rf"(?!{_LETTER})"
_NAME = rf"{_LETTER}++(?:[-.+@~]{_LETTER}++){{0,30}}"

_IN_URL = rf"(?:[^\s\0<>\"“”«»()\[\]{UNSPACED}]|\([^\s()]{{0,200}}\)|\[\w*+\]|(?<=[/=#_])\w++)"
_URL = rf"{_START}(?i:[a-z][a-z0-9+.-]{{1,20}}://|www\.|mailto:|data:[a-z]+/){_IN_URL}+(?<![.,;:!?'’*…])"
_ADDRESS = (
    rf"{_START}{_LETTER}(?:{_LETTER}|[-+.%']){{0,63}}@{_LETTER}{_NAME}|{_START}[@#](?=\w*[^\W\d])\w++(?:@{_NAME})?"
)
_NUMBER = r"(?:0|[1-9]\d{0,2})"
_DOTTED = (  # hosts, file names and attributes, with any path; IP addresses; versions
    rf"(?<![-./\\]){_START}(?:{_LETTER}++[-./\\]){{0,30}}{_LETTER}++\.(?:[a-z][a-z\d]+|(?<=\w{{4}}\.)[a-z]){_END}"
    rf"(?::\d+)?(?:/(?:{_IN_URL}*(?<![.,;:!?'’*…]))?|\(\))?"
    rf"|{_START}(?:{_NUMBER}(?:\.{_NUMBER}){{3}}(?::\d+)?|v\d+(?:\.\d+)+){_END}"
)
_PATH = (
    rf"(?<![\w/.<])(?:~|\.\.?)?(?:/\.?{_NAME})++/?|(?<![\w.])\.[a-z]{{3,}}{_END}"
    rf"|(?:{_START}[A-Za-z]:|\\\\{_NAME}|%\w+%)(?:\\[\w.()-]++(?: [\w.()-]++){{0,3}}(?=\\))*+\\(?:{_NAME})?"
)
_POSITIONAL = r"%[-+#0]*\d*(?:\.\d+)?(?:hh?|ll?|z)?[sdiufFxXeEgGcr@]|\{(?:[:!][^{}\0\n]{0,20})?\}"
_TAG = r"</?[A-Za-z\d][^<>\0\n]{0,300}(?<! )>"
_IN_BRACES = r"[^{}\0\n]"
_PLACEHOLDER = (
    r"%\w{2,40}%|%(?:\(\w+\)|\d+\$)[-+#0]*\d*(?:\.\d+)?l*[a-zA-Z@]|%\d(?!\d)|%%"
    rf"|[$%#]?\{{(?:{_IN_BRACES}|\{{(?:{_IN_BRACES}|\{{{_IN_BRACES}*+\}})*+\}})*+\}}"
    r"|\$(?![A-Z]{1,3}\d)[A-Za-z_]\w*|\[\[[^\[\]\0\n]+\]\]|\[[A-Z_\d]+\]|&#?\w{2,8};|\\[nrt]"
    r"|(?<![\w:]):[a-z_]\w*+(?::(?!\w))?"
)
_CODE = (
    r"(?P<ticks>`{1,3})[^`\0\n]{1,500}(?P=ticks)(?!\w)|(?<![\w-])--[a-z][\w-]*(?:=\S*\w)?"
    rf"|{_START}(?:{_LETTER}++\(\)|(?=_*+[^\W_]++_++[^\W_]|__\w+__){_LETTER}++)"
)
_PICTURE = "[\u2190-\u21ff\u2300-\u23ff\u2460-\u27bf\u2900-\u297f\u2b00-\u2bff\ue000-\uf8ff\U0001f000-\U0001faff]"
_EMOJI = rf"(?:{_PICTURE}|.(?=[\ufe0f\u20e3]))[\ufe0e\ufe0f\u200d\u20e3\U000e0020-\U000e007f]*+"
_RAISED = "[™℠²³¹\u2070-\u209f¼-¾\u2150-\u215f]"  # tokenizers would flatten these into other characters

# Most text has none of these, and is spared the long pattern.
_TELLTALE = re.compile(r"[@/\\{%$<`_\[&#²³¹¼-¾\u2070-\u2bff\ue000-\ufe0f\U0001f000-\U0001faff]|[.:]\w|--|\(\)")


@cache
def _pattern() -> re.Pattern[str]:
    return re.compile(
        rf"(?P<symbol>(?:{_EMOJI}|{_RAISED})++)|{_URL}|{_ADDRESS}|{_PATH}|{_DOTTED}"
        rf"|(?P<ordered>(?!%\w{{2,40}}%(?![a-z]))(?:{_POSITIONAL})|{_TAG})|{_PLACEHOLDER}|{_CODE}"
    )


def kept(text: str, start: int, end: int) -> Iterator[Fixed]:
    """Found by their looks. None includes a NUL, which may hide what isn't to be searched."""
    if _TELLTALE.search(text, start, end):
        for found in _pattern().finditer(text, start, end):
            sort = Sort.SYMBOL if found["symbol"] else Sort.CODE
            yield Fixed(*found.span(), found[0], sort, ordered=bool(found["ordered"]))


def apart(candidates: Iterable[Fixed]) -> list[Fixed]:
    """In order. Of two that overlap, the one that starts first stays, or else the longer, or else the first given."""
    chosen: list[Fixed] = []
    for fixed in sorted(candidates, key=lambda fixed: (fixed.start, -fixed.end)):
        if not chosen or chosen[-1].end <= fixed.start:
            chosen.append(fixed)
    return chosen
