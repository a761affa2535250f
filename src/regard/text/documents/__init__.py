"""Finds the prose of a document as offsets, and splices translations into the original. No tree is written back."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Literal

from regard.errors import InputError
from regard.text.prose import Charset, Passage, Prose

Format = Literal["text", "paragraphs", "html", "markdown", "srt", "vtt"]

_EXTENSIONS: dict[str, Format] = {
    **dict.fromkeys([".html", ".htm", ".xhtml", ".shtml"], "html"),
    **dict.fromkeys([".md", ".markdown", ".mdown", ".mkd"], "markdown"),
    ".srt": "srt",
    ".vtt": "vtt",
}
_SIGNATURES = {"%PDF-": "a PDF", "{\\rtf": "an RTF", "PK\3\4": "a ZIP or office"}


def format_of(path: Path | None) -> Format:
    return _EXTENSIONS.get(path.suffix.lower(), "text") if path else "text"


def passages(document: str, format: Format) -> Iterable[Passage]:
    """In order, and without overlap."""
    if format == "text":
        return [Passage(0, len(document), Prose(document), Prose.written)]
    for signature, kind in _SIGNATURES.items():
        if document.startswith(signature):
            raise InputError(f"This is {kind} file, not {format}. Export it as text, HTML or Markdown first.")
    reader = import_module(f"{__name__}.{'subtitles' if format in ('srt', 'vtt') else format}")
    found: Iterable[Passage] = getattr(reader, f"{format}_passages")(document)
    return found


def rewritten(document: str, pairs: Iterable[tuple[Passage, Prose]]) -> str:
    """The document with each passage's translation in its place. What is unchanged keeps its very bytes."""
    parts: list[str] = []
    charsets: list[int] = []
    done = 0
    for passage, translation in pairs:
        parts.append(document[done : passage.start])
        if isinstance(passage, Charset):
            charsets.append(len(parts))
        same = translation == passage.prose
        parts.append(document[passage.start : passage.end] if same else passage.write(translation))
        done = passage.end
    parts.append(document[done:])
    if charsets and not all(map(str.isascii, parts)):
        for place in charsets:
            parts[place] = "utf-8"
    return "".join(parts)
