"""What each HTML element means for the prose around it and within it."""

import re
from collections import Counter
from collections.abc import Mapping

from regard.text.documents.pieces import Role

BLOCKS = frozenset(
    """address article aside base blockquote body caption center col colgroup datalist dd details dialog dir div dl dt
    fieldset figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6 head header hgroup hr html iframe legend li
    link listing main menu meta nav noembed noframes noscript ol optgroup option p pre script search section select
    style summary table tbody td template textarea tfoot th thead title tr ul xmp""".split()  # noqa: SIM905
)
RAW = ("script", "style", "textarea", "xmp", "iframe", "noembed")  # what they hold isn't parsed
_KEPT = {*RAW, "pre", "listing", "code", "kbd", "samp", "var", "tt", "svg", "math", "rt", "rp"}
# Classes of icon fonts, which draw a word as a picture, and of formulas from Pandoc and KaTeX.
_NO_PROSE = re.compile(r"material-(?:icons|symbols)[-\w]*|math|katex")
_EMPTY = {
    **dict.fromkeys(["base", "col", "frame", "hr", "link", "meta"], Role.BOUNDARY),
    **dict.fromkeys(["area", "param", "source", "track", "wbr"], Role.LOOSE),
    **dict.fromkeys(["embed", "img", "input"], Role.VERBATIM),
    "br": Role.LINE,
}
_ROWS = {"tr", "tbody", "tfoot"}
_ENDED_BY = {  # elements whose end tag may be left out
    "p": BLOCKS - {"script", "style", "select", "textarea", "iframe", "noscript", "template", "link", "meta"},
    "li": {"li"},
    "head": {"body"},
    "option": {"option", "optgroup"},
    **dict.fromkeys(["dt", "dd"], frozenset({"dt", "dd"})),
    **dict.fromkeys(["td", "th"], frozenset({"td", "th", *_ROWS})),
    "tr": _ROWS,
}


class Elements:
    """Follows a document's tags just far enough to know when an element that must stay as it is has ended."""

    def __init__(self) -> None:
        self.open: list[str] = []  # of inline elements, only those that decide this
        self.counts: Counter[str] = Counter()
        self.kept_at: int | None = None
        self.exempt: list[tuple[int, int | None]] = []  # where translating resumed in a kept block, and where that is

    @property
    def keeping(self) -> Role | None:
        """The role of everything here, if it is to stay."""
        if self.kept_at is None:
            return None
        return Role.BOUNDARY if self.open[self.kept_at] in BLOCKS else Role.VERBATIM

    def start(self, name: str, attributes: Mapping[str, str | None], closed: bool) -> Role:
        while self.open and name in _ENDED_BY.get(self.open[-1], ()):
            self.close()
        if closed or name in _EMPTY:
            return self.keeping or _EMPTY.get(name, Role.BOUNDARY if name in BLOCKS else Role.VERBATIM)
        if self.kept_at is None and _is_kept(name, attributes):
            self.kept_at = len(self.open)
        elif self.keeping is Role.BOUNDARY and _wish(attributes) == "yes" and name not in _KEPT:
            self.exempt.append((len(self.open), self.kept_at))
            self.kept_at = None
        elif name not in BLOCKS and (self.kept_at is None or name != self.open[self.kept_at]):
            return self.keeping or Role.OPEN
        self.open.append(name)
        self.counts[name] += 1
        return self.keeping or Role.BOUNDARY

    def end(self, name: str) -> Role:
        role = self.keeping
        while self.counts[name] and self.open[-1] != name:
            self.close()
            role = self.keeping
        if self.counts[name]:
            self.close()
        return role or self.keeping or (Role.BOUNDARY if name in BLOCKS else Role.LINE if name == "br" else Role.CLOSE)

    def close(self) -> None:
        self.counts[self.open.pop()] -= 1
        if self.kept_at == len(self.open):
            self.kept_at = None
        if self.exempt and self.exempt[-1][0] == len(self.open):
            self.kept_at = self.exempt.pop()[1]


def _wish(attributes: Mapping[str, str | None]) -> str:
    return (attributes.get("translate") or "").lower()


def _is_kept(name: str, attributes: Mapping[str, str | None]) -> bool:
    if name in ("html", "body"):  # there, the request only turns off a browser's offer to translate
        return False
    classes = (attributes.get("class") or "").split()
    if name in ("span", "i") and any(map(_NO_PROSE.fullmatch, classes)):
        return True
    return name in _KEPT or _wish(attributes) == "no" or "notranslate" in classes
