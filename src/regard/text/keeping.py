"""What a model mustn't translate: addresses, paths, placeholders, code and emoji. Each is known by its looks."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from unicodedata import category


class Sort(Enum):
    TERM = auto()  # from a glossary
    WORD = auto()  # that the model can't spell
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


# Scripts whose letters may touch a foreign word: Thai to Burmese, Khmer, and Chinese, Japanese and Korean.
_UNSPACED = [("\u0e00", "\u109f"), ("\u1780", "\u17ff"), ("\u2e80", "\ufaff"), ("\uff00", "\U0003ffff")]

# Repeats are bounded or possessive, so that no text takes more than linear time.
_LETTER = "[0-9A-Z_a-zÀ-ÖØ-öø-ӿ]"  # Latin, Greek and Cyrillic: larger classes take long to compile
_START, _END = f"(?<!{_LETTER})", f"(?!{_LETTER})"
_NAME = rf"{_LETTER}++(?:[-.+@~]{_LETTER}++){{0,30}}"
_URL_TAIL = rf"(?:[-!#-'*+,./:;=?@\\^{{|}}~]|{_LETTER}|\([^\s\0()]{{0,200}}\)|\[\w*+\]|(?<=[/=#_])\w++)+(?<![.,;:!?'*])"
_BYTE = r"(?:0|[1-9]\d{0,2})"
_BRACED = r"[^{}\0]"
_PICTURES = "\u2190-\u21ff\u2300-\u23ff\u2460-\u27bf\u2900-\u297f\u2b00-\u2bff\ue000-\uf8ff\U0001f000-\U0001faff"
_RAISED = "™℠²³¹\u2070-\u209f¼-¾\u2150-\u215f"  # tokenizers would flatten these into other characters

_SYMBOLS = (
    rf"(?:(?:[{_PICTURES}{_RAISED}]|[^\0\s](?=[\ufe0f\u20e3]))[\ufe0e\ufe0f\u200d\u20e3\U000e0020-\U000e007f]*+)++"
)
_ADDRESSES = [
    rf"{_START}(?i:[a-z][a-z0-9+.-]{{1,20}}://|www\.|mailto:|data:[a-z]+/){_URL_TAIL}",
    rf"{_START}{_LETTER}(?:{_LETTER}|[-+.%']){{0,63}}@{_NAME}",  # ana@example.org
    rf"{_START}[@#](?=\d*+[^\W\d]){_LETTER}++(?:@{_NAME})?",  # @ana, #news
    rf"(?<![\w/.<])(?:~|\.\.?)?(?:/\.?{_NAME})++/?",  # /etc/hosts, ~/.profile
    # C:\Program Files\a.exe, \\host\share
    rf"(?:{_START}[A-Za-z]:|\\\\{_NAME}|%\w{{1,40}}%)(?:\\[\w.()-]++(?: [\w.()-]++){{0,3}}(?=\\))*+\\(?:{_NAME})?",
    rf"(?<![\w.])\.[a-z]{{3,}}{_END}",  # .gitignore
    # example.org/a, src/main.c, os.path.join()
    rf"(?<![-./\\]){_START}(?:{_LETTER}++[-./\\]){{0,30}}{_LETTER}++\.(?:[a-z][a-z\d]+|(?<=\w{{4}}\.)[a-z]){_END}"
    rf"(?::\d+)?(?:(?=/){_URL_TAIL}|\(\))?",
    rf"{_START}(?:{_BYTE}(?:\.{_BYTE}){{3}}(?::\d+)?|v\d++(?:\.\d++)++){_END}",  # 127.0.0.1:80, v1.2
    r"%\w{3,40}%(?![a-z])",  # %USER%, which looks like %U
]
_ORDERED = [
    r"%[-+#0]{0,3}\d{0,3}(?:\.\d+)?(?:hh?|ll?|z)?[sdiufFxXeEgGcr@]",  # %s, %.2f
    r"\{(?:[:!][^{}\0]{0,20})?\}",  # {}, {:.2f}
    r"</?[A-Za-z\d][^<>\0]{0,300}(?<! )>",  # <b>, </s>
]
_CODE = [
    r"%(?:\(\w+\)|\d+\$)[-+#0]{0,3}\d{0,3}(?:\.\d+)?l?l?[a-zA-Z@]|%\d(?!\d)|%%",  # %(dir)s, %1$s, %1
    rf"[$%#]?\{{(?:{_BRACED}|\{{(?:{_BRACED}|\{{{_BRACED}*+\}})*+\}})*+\}}",  # {name}, ${HOME}, {{ user }}
    r"\\\([^\0]{1,300}?\\\)|\\\[[^\0]{1,300}?\\\]|\$\$[^$\0]{1,300}\$\$",  # formulas for MathJax
    r"\$(?![A-Z]{1,3}\d)[A-Za-z_][0-9A-Z_a-z]*|\$\([\w.]{1,60}\)",  # $HOME, $(name)
    r"<(?P<sign>[%?])[^<\0]{1,300}?(?P=sign)>",  # <%= name %>, <?= $name ?>
    r"\[\[[^\[\]\0]+\]\]|\[[A-Z_\d]+\]|\\[nrt]",  # [[link]], [NAME], \n
    r"&(?!apos;|quot;)#?\w{2,8};",  # &amp;. The other two are a tokenised corpus's punctuation
    r"(?<![\w:]):[a-z_][a-z_\d]*+(?::(?!\w))?",  # :name, :smile:
    r"(?<!`)(?P<ticks>`{1,3}+)[^`\0]{1,500}(?P=ticks)(?![`A-Za-z])",  # `code`, but not ``a'' or ``b''
    r"(?<![\w-])--[a-z][\w-]*(?:=[^\s\0]*\w)?",  # --option
    rf"{_START}(?:{_LETTER}++\(\)|(?=_*+[0-9A-Za-z]++_++[0-9A-Za-z]|__[a-z]++__){_LETTER}++)",  # run(), snake_case
]
# Most text has none of these, and is spared the long pattern.
_TELLTALE = re.compile(rf"[@/\\{{%$<`_\[&#\ufe0f\u20e3{_PICTURES}{_RAISED}]|[.:][a-z\d]|--|\(\)")


@cache
def _pattern() -> re.Pattern[str]:
    ordered = f"(?P<ordered>{'|'.join(_ORDERED)})"
    return re.compile("|".join([f"(?P<symbols>{_SYMBOLS})", *_ADDRESSES, ordered, *_CODE]))


def kept(text: str, start: int, end: int) -> Iterator[Fixed]:
    """In one line. None includes a NUL, which may hide what isn't to be searched."""
    if _TELLTALE.search(text, start, end):
        for found in _pattern().finditer(text, start, end):
            sort = Sort.SYMBOL if found["symbols"] else Sort.CODE
            yield Fixed(*found.span(), found[0], sort, ordered=bool(found["ordered"]))


def apart(candidates: Iterable[Fixed]) -> list[Fixed]:
    """In order. Of two that overlap, the one that starts first stays, or else the longer, or else the first given."""
    chosen: list[Fixed] = []
    for fixed in sorted(candidates, key=lambda fixed: (fixed.start, -fixed.end)):
        if not chosen or chosen[-1].end <= fixed.start:
            chosen.append(fixed)
    return chosen


def is_letter(text: str, place: int) -> bool:
    """Whether there is a letter, an accent or a digit at a place, in a script that puts spaces between words."""
    if not 0 <= place < len(text) or category(text[place])[0] not in "LMN":
        return False
    return not any(first <= text[place] <= last for first, last in _UNSPACED)


def within_word(text: str, place: int) -> bool:
    return is_letter(text, place - 1) and is_letter(text, place)
