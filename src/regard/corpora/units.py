"""Streams a TMX file's translation units. Nothing outside the file is read."""

import codecs
import re
from collections.abc import Iterator
from typing import NoReturn
from xml.parsers import expat

from regard.corpora.reading import LONGEST_LINE, File
from regard.errors import InputError

Unit = dict[str, str]  # the text of each language tag, in lower case

LONGEST_ENTITY = 100  # characters
LONGEST_MARKUP = 10_000_000  # bytes in a tag or comment

_NATIVE_CODE = {"bpt", "ept", "it", "ph", "ut"}
_BREAK = re.compile(r'<(w:)?(br|tab)\b|\\(n|t|line|tab)\b|[\n\t]|<mq:ch val="(\s|&#(9|10);)')  # in native code


class Units:
    """One pass over a file."""

    def __init__(self, file: File) -> None:
        self.file = file
        self.source_language: str | None = None
        self._finished: list[Unit] = []
        self._unit: Unit = {}
        self._language = ""
        self._segment: str | None = None
        self._in_code = 0
        self._after_break = False

        self._parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._root
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text
        parser.EntityDeclHandler = self._entity
        parser.SkippedEntityHandler = lambda name, _: self._refuse(f"an undefined entity, &{name};,")
        parser.ExternalEntityRefHandler = lambda *_: self._refuse("an external entity, which regard never fetches,")

    def __iter__(self) -> Iterator[Unit]:
        # XML declares its own encoding, unless the user knows better.
        declared = codecs.lookup(self.file.encoding).name == "utf-8"
        stalled, position = 0, -1
        try:
            for block in self.file.blocks() if declared else self.file.texts():
                self._parser.Parse(block)
                stalled = stalled + len(block) if position == self._parser.CurrentByteIndex else 0
                position = self._parser.CurrentByteIndex
                if stalled > LONGEST_MARKUP:
                    self._refuse(f"a tag or comment of over {LONGEST_MARKUP:,} bytes", "Shorten it.")
                yield from self._finished
                self._finished.clear()
            self._parser.Parse(b"", True)
            yield from self._finished
        except (expat.ExpatError, ValueError, LookupError) as error:  # the last two: an encoding that expat lacks
            reason = expat.ErrorString(error.code) if isinstance(error, expat.ExpatError) else error
            raise InputError(
                f"{self.file} isn't well-formed XML at line {self._parser.CurrentLineNumber:,}: {reason}. "
                "Correct that line, export it again, or name its --encoding."
            ) from error

    def _root(self, name: str, attributes: dict[str, str]) -> None:
        if name.rpartition(":")[2].lower() != "tmx":
            raise InputError(f"{self.file} isn't a TMX file: it begins with <{name}>. Export it as TMX.")
        self._parser.StartElementHandler = self._start

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        if self._segment is not None:
            self._in_code += name in _NATIVE_CODE
            self._after_break |= attributes.get("type") == "lb"
        elif name == "seg":
            self._segment = ""
        elif name == "tuv":
            language = attributes.get("xml:lang") or attributes.get("lang", "")  # the latter before TMX 1.3
            self._language = language.strip().lower().replace("_", "-")
        elif name in ("header", "tu") and not self.source_language and attributes.get("srclang") != "*all*":
            self.source_language = attributes.get("srclang")

    def _end(self, name: str) -> None:
        name = name.rpartition(":")[2]
        if self._in_code:
            self._in_code -= name in _NATIVE_CODE
        elif name == "seg":
            if self._language and self._segment and not self._segment.isspace():
                self._unit.setdefault(self._language, self._segment)
            self._segment = None
        elif name == "tu":
            self._finished.append(self._unit)
            self._unit = {}

    def _text(self, text: str) -> None:
        if self._in_code:
            self._after_break |= bool(_BREAK.search(text))
        elif self._segment is not None:
            if self._after_break and self._segment[-1:].strip() and text[:1].strip():  # or two words would be one
                self._segment += " "
            self._segment += text
            self._after_break = False
            if len(self._segment) > LONGEST_LINE:
                self._refuse(f"a segment of over {LONGEST_LINE:,} characters", "Split it into sentences.")

    def _entity(self, name: str, is_parameter: bool, value: str | None, *_: str | None) -> None:
        if value and not is_parameter and (len(value) > LONGEST_ENTITY or "&" in value):
            self._refuse(f"an entity, {name}, that holds others or over {LONGEST_ENTITY} characters,")

    def _refuse(self, what: str, remedy: str = "Write the text in its place.") -> NoReturn:
        raise InputError(f"{self.file} has {what} at line {self._parser.CurrentLineNumber:,}. {remedy}")
