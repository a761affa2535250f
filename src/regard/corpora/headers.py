"""Finds a table's header, and what it says of the columns."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace

from regard.corpora.columns import DATUM, Label, column_of, is_text
from regard.corpora.naming import Languages, language_in
from regard.corpora.rows import Row

TITLE_ROWS = 10  # at most, above a header

_ROLES = {
    **dict.fromkeys(("source", "src", "original", "input", "quelle", "quelltext", "ausgangstext", "origen"), 0),
    **dict.fromkeys(("originale", "bron", "оригинал", "原文", "원문"), 0),
    **dict.fromkeys(("target", "tgt", "trg", "translation", "translated", "output", "reference"), 1),
    **dict.fromkeys(("ziel", "zieltext", "übersetzung", "cible", "traduction", "destino", "traducción"), 1),
    **dict.fromkeys(("traduzione", "tradução", "doel", "vertaling", "перевод", "译文", "訳文", "번역"), 1),
}
_SOURCE = re.compile("source|original", re.IGNORECASE)
_FILLERS = {"text", "texts", "sentence", "sentences", "segment", "phrase", "phrases", "word", "words", "term"}
_FILLERS |= {"texte", "texto", "testo", "begriff", "terme", "término", "termine"}
_WORDS = {"Am", "An", "As", "Be", "Da", "He", "Hi", "Ja", "My", "Ne", "No", "Or", "Si", "So", "To"}  # and codes
_NUMBERING = {"id", "no", "nr", "sl", "sr"}  # also codes
_SENTENCE = re.compile(r"[.!?…。！？؟।]\W{0,3}$")
_NUMBER = re.compile(r"-?\d[\d.,]*")


def find_header(rows: Sequence[Row], wanted: Languages) -> tuple[int, list[Label]]:
    """How many rows come before the first pair, and the columns that a header among them names."""
    table = [cells for _, cells in rows]
    for place, (line, cells) in enumerate(rows[: TITLE_ROWS + 1]):
        if not (labels := _labels(table[place:], wanted)):
            continue
        names = [cells[label.column] for label in labels]
        beside = (row for row in table[max(place - 1, 0) : place + 2] if len(row) == len(cells) and row != cells)
        if any([row[label.column] for label in labels] == names for row in beside):
            continue  # each row names its languages: "car, Auto, en, de"
        # Further down, a row such as "it, es" or "reference, Quelle" is more likely a pair than a header.
        named = any(label.language for label in labels) or any(map(_SOURCE.search, names))
        under_pairs = any(
            len(above) == len(cells) and is_text([above[label.column] for label in labels]) for above in table[:place]
        )
        if not under_pairs or line > rows[place - 1][0] + 1 or (named and min(map(len, names)) > 3):
            # "source, target" may stand over "en, de".
            roles = {label.column: label.role for label in labels if not label.language}
            below = _labels(table[place + 1 :], wanted) if len(roles) == len(labels) else []
            if below and all(label.language for label in below):
                return place + 2, [replace(label, role=roles.get(label.column)) for label in below]
            return place + 1, labels

    start = next((place for place, cells in enumerate(table) if len(cells) > 1), len(table))
    if _heads_numbers(table[start:]) or _heads_sentences(table[start:]):
        line, cells = rows[start]
        logging.getLogger("regard").info(f"Line {line:,} is taken for a header: {' | '.join(cells)}")
        start += 1
    return start, []


def _labels(rows: Sequence[list[str]], wanted: Languages) -> list[Label]:
    """What the first row says of the columns, if it names two or more."""
    labels = [
        label
        for column, cell in enumerate(rows[0] if rows else [])
        if (label := _label(column, cell, wanted))
        and (cell.strip().lower() not in _NUMBERING or is_text(column_of(rows[1:], column)))
    ]
    return labels if len({label.language or label.role for label in labels}) > 1 else []


def _heads_numbers(rows: Sequence[list[str]]) -> bool:
    """Whether the first row is a header in words that aren't known here: it has a word over a column of numbers."""
    return len(rows) > 2 and any(
        not DATUM.fullmatch(cell[:200]) and all(map(_NUMBER.fullmatch, column_of(rows[1:], column)))
        for column, cell in enumerate(rows[0])
    )


def _heads_sentences(rows: Sequence[list[str]]) -> bool:
    """The same, where it has a word or two in each cell, and nearly every row below has sentences."""
    sentences = [any(_SENTENCE.search(cell[-10:]) for cell in cells) for cells in rows]
    return (
        len(rows) > 4
        and not sentences[0]
        and all(len(cell.split()) <= 2 for cell in rows[0])
        and sum(sentences) >= 0.9 * (len(rows) - 1)
    )


def _label(column: int, cell: str, wanted: Languages) -> Label | None:
    if len(cell) > 50 or cell.strip() in _WORDS or cell.rstrip().endswith((".", "!", "?")):
        return None
    words = re.findall(r"[^\s_.:/#()\[\]-]+", re.sub("(?<=[a-z])(?=[A-Z][a-z])", " ", cell))
    role = next((_ROLES[word.lower()] for word in words if word.lower() in _ROLES), None)
    rest = [word for word in words if word.lower() not in _ROLES and word.lower() not in _FILLERS]
    if not rest:
        return Label(column, None, role or 0) if words else None
    language = language_in("-".join(rest), wanted)
    if language is None and (qualified := re.fullmatch(r"\s*(\w+) ?\([\w ,-]+\)\s*", cell)):  # French (Canada)
        language = language_in(qualified[1], wanted)
    numbering = len(words) > 1 and words[-1].lower() in ("id", "no", "nr")  # sentence no, en_id
    return Label(column, language, role) if language and not numbering else None
