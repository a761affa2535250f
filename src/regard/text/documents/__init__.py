"""Finds the prose of a document as offsets, and splices translations into the original. No tree is written back."""

from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Literal, NamedTuple

from regard.errors import InputError
from regard.text.prose import Charset, Passage, Prose, Span, edited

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


class Change(NamedTuple):
    """A passage's translation, written out."""

    span: Span
    text: str
    is_charset: bool


def changed(document: str, passage: Passage, translation: Prose) -> Change:
    """What reads as it did keeps its very bytes."""
    text = document[passage.start : passage.end] if translation == passage.prose else passage.write(translation)
    return Change((passage.start, passage.end), text, isinstance(passage, Charset))


def rewritten(document: str, changes: Sequence[Change]) -> str:
    text, spans = edited(document, ((each.span, each.text) for each in changes))
    charsets = [(span, "utf-8") for span, each in zip(spans, changes, strict=True) if each.is_charset]
    return text if text.isascii() else edited(text, charsets)[0]
