"""The prose of SubRip and WebVTT files. A sentence that spans cues is one text, with a break for each line's end."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from html import unescape

from regard.errors import InputError
from regard.text.documents.marking import collapsed, prose_of, remarked
from regard.text.documents.pieces import LETTER, Piece, Role, markup, stretches, text_pieces
from regard.text.prose import Kind, Mark, Passage, Prose

_MOST_CUES = 5  # in one text
_LONGEST_PAUSE = 3  # seconds, within a sentence

_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_TIME = r"(?:(\d{1,4}):)?(\d\d?):(\d\d?)(?:[.,:](\d{1,3}))?\d*"
_TIMING = re.compile(rf"{_TIME}\s*-+ ?>\s*{_TIME}")
_TAGS = r"</?[A-Za-z][^<>]*>|<[\d:.]+>|\{(?:\\|[A-Za-z]:)[^{}]*\}"
_TAG = re.compile(rf"{_TAGS}|\\[Nnh]")
_OVERRIDE = re.compile(r"\{(?=\\|[A-Za-z]:)")
_TAG_NAME = re.compile(r"</?([A-Za-z]+)")
_SPEAKER = re.compile(rf"(?:{_TAGS}|\s)*?(?:[-‐–—](?!\d)|[♪♫]|>>|&gt;&gt;|<v[ .][^<>]*>)(?:\s*[-♪♫])*\s*")
_ASIDE = re.compile(r"\[.*\]|\(.*\)|（.*）")  # a sound, described
_NAMED = re.compile(r"[A-Z][A-Z ]+:")
_ENDED = re.compile(r"[.!?…。！？؟।♪♫][\"'”’»«“)\]」』\s]*\Z")
_WORD = re.compile(rf"(?:{_TAGS}|[^ ])+")


@dataclass(frozen=True, slots=True)
class _Line:
    cue: int
    times: tuple[float, float]
    new_speaker: bool
    words: str
    pieces: list[Piece]  # without what frames the whole line, such as a dash or italics


def srt_passages(document: str) -> Iterator[Passage]:
    return _passages(document, list(_lines(document, vtt=False)), _srt_escaped)


def vtt_passages(document: str) -> Iterator[Passage]:
    return _passages(document, list(_lines(document, vtt=True)), _vtt_escaped)


def _srt_escaped(text: str) -> str:
    """SubRip has no escapes, so a look-alike stands in for what would be markup."""
    text = re.sub(r"<(?=/?[A-Za-z]|[\d:.]+>)", "‹", collapsed(text)).replace("-->", "→")
    return _OVERRIDE.sub("｛", text)


def _vtt_escaped(text: str) -> str:
    text = collapsed(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _OVERRIDE.sub("&#123;", text.replace("\xa0", "&nbsp;"))


def _lines(document: str, vtt: bool) -> Iterator[_Line]:
    """Those with letters. Only in WebVTT does a blank line end a cue: in SubRip, nothing but a number may follow."""
    cue, times, said = 0, None, False
    for line in _LINE.finditer(document):
        text = line[1].strip().lstrip("\ufeff")
        if timing := _TIMING.match(text):
            cue, times, said = cue + 1, (_seconds(*timing.groups("0")[:4]), _seconds(*timing.groups("0")[4:])), False
        elif vtt and not text and (said or not line[1]):
            times = None
        elif times and text:
            said = True
            speaker = _SPEAKER.match(document, *line.span(1))
            pieces = _unframed(document, speaker.end() if speaker else line.start(), line.end(1), vtt)
            words = " ".join(piece.text for piece in pieces if piece.role is Role.TEXT)
            if LETTER.search(words):
                yield _Line(cue, times, bool(speaker or _NAMED.match(words)), words, pieces)
    if not cue and document.strip("\ufeff \t\r\n") and not (vtt and document.lstrip("\ufeff").startswith("WEBVTT")):
        raise InputError(
            f"This isn't {'a WebVTT' if vtt else 'an SRT'} file: no line gives a cue's times, "
            f"as in 00:00:01{'.' if vtt else ','}000 --> 00:00:02{'.' if vtt else ','}500. Name its --format."
        )


def _seconds(hours: str, minutes: str, seconds: str, fraction: str) -> float:
    return 3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}")


def _unframed(document: str, start: int, end: int, vtt: bool) -> list[Piece]:
    pieces: list[Piece] = []
    decode: Callable[[str], str] = unescape if vtt else str
    for tag in _TAG.finditer(document, start, end):
        pieces += text_pieces(start, document[start : tag.start()], decode)
        if name := _TAG_NAME.match(tag[0]):
            pieces.append(markup(Role.CLOSE if tag[0][1] == "/" else Role.OPEN, tag.start(), tag[0], name[1].lower()))
        else:
            pieces.append(markup(Role.GAP if tag[0][0] == "\\" else Role.LOOSE, tag.start(), tag[0]))
        start = tag.end()
    pieces += text_pieces(start, document[start:end], decode)
    texts = [place for place, piece in enumerate(pieces) if piece.role is Role.TEXT]
    return pieces[texts[0] : texts[0] + 1] if len(texts) == 1 else pieces


def _passages(document: str, lines: Sequence[_Line], escape: Callable[[str], str]) -> Iterator[Passage]:
    punctuated = 20 * sum(line.words.endswith((".", "。", "।")) for line in lines) >= len(lines)

    def pieces() -> Iterator[Piece]:
        first = 0  # of the cues in this text
        for before, line in zip([None, *lines], lines, strict=False):
            start = line.pieces[0].start
            if before and line.cue - first < _MOST_CUES and _continues(before, line, punctuated):
                yield markup(Role.GAP, before.pieces[-1].end, document[before.pieces[-1].end : start])
            else:
                first = line.cue
                yield markup(Role.BOUNDARY, start, "")
            yield from line.pieces

    for stretch in stretches(pieces()):
        yield Passage(stretch[0].start, stretch[-1].end, prose_of(stretch), partial(_write, escape))


def _continues(before: _Line, line: _Line, punctuated: bool) -> bool:
    if line.new_speaker or _ASIDE.fullmatch(before.words) or _ASIDE.fullmatch(line.words):
        return False
    if line.cue == before.cue:
        return True
    if line.words == before.words:  # rolling captions show a line again
        return False
    small = line.words.lstrip(".… ")[:1].islower()
    if abs(line.times[0] - before.times[1]) > _LONGEST_PAUSE:
        return False
    if before.words.endswith(("...", "…")):
        return small
    return not _ENDED.search(before.words[-8:]) and (punctuated or small)


def _write(escape: Callable[[str], str], prose: Prose) -> str:
    gaps: list[str] = []

    def hidden(mark: Mark) -> Mark:
        if mark.kind != Kind.BREAK or not re.search(r"[\r\n]", mark.opening):
            return mark
        gaps.append(mark.opening)
        return replace(mark, opening="\n")

    lines = [line.strip(" ") for line in remarked(prose, hidden).written(escape).split("\n")]
    if not all(map(_says_something, lines)):
        _spread(lines, gaps)
    return "".join(line + gap for line, gap in zip(lines, [*gaps, ""], strict=True))


def _says_something(line: str) -> bool:
    return bool(_TAG.sub("", line).strip())


def _spread(lines: list[str], gaps: list[str]) -> None:
    """Deals the words out evenly. If they are too few, a cue makes do with one line, or else with an ellipsis."""
    words, count = _WORD.findall(" ".join(lines)), len(lines)
    cuts = [-(-len(words) * place // count) for place in range(count + 1)]
    lines[:] = (" ".join(words[cuts[place] : cuts[place + 1]]) for place in range(count))
    for place, line in enumerate(lines):
        if not _says_something(line):
            near = [n for n in (place - 1, place) if 0 <= n < len(gaps) and len(gaps[n].splitlines(True)) <= 2]
            if within := [n for n in near if re.search(r"[\r\n]", gaps[n])]:
                gaps[within[0]] = re.sub(r"[\r\n]", "", gaps[within[0]])
            else:
                lines[place] += "…"
