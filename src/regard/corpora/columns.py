"""Picks the two columns of a table that hold its sentences."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from regard.checkpoints import languages
from regard.corpora.choosing import choose
from regard.corpora.identifying import identify
from regard.corpora.naming import Languages, code_of
from regard.errors import InputError, LanguageError

DATUM = re.compile(r"[\W\d_]*|(?=\S*(?:[\d_/@]|\w\.\w))[!-~]+|true|false", re.IGNORECASE)


@dataclass(frozen=True)
class Label:
    column: int
    language: str | None
    role: int | None  # 0 for the source, 1 for the target


def by_labels(name: str, labels: Sequence[Label], wanted: Languages) -> tuple[Label, Label]:
    """The source's column and the target's."""
    named = [label for label in labels if label.language]
    if len(named) < 2:
        if len(labels) > 2:
            raise _ambiguous(name, [label.column for label in labels])
        first, second = labels
        return (second, first) if _is_reversed(name, first, second, wanted) else (first, second)

    offered = [str(label.language) for label in named]
    usual = next((label.language for label in named if label.role == 0), None)
    source, to = ([label for label in named if label.language == tag] for tag in choose(name, offered, wanted, usual))
    if len(source) > 1 or len(to) > 1:
        raise _ambiguous(name, sorted(label.column for label in source + to))
    return source[0], to[0]


def by_content(name: str, rows: Sequence[list[str]], wanted: Languages) -> tuple[Label, Label]:
    """The same, for a table without a header."""
    cells = {column: column_of(rows, column) for column in range(max(map(len, rows)))}
    columns = list(cells)
    if len(columns) > 2 and sum(map(is_text, cells.values())) == 1:
        raise InputError(f"Only one column of {name} seems to hold text. If two do, head them source and target.")
    for test in (any, is_text, _is_varied):
        if len(passed := [column for column in columns if test(cells[column])]) >= 2:
            columns = passed
    if len(columns) == 2:
        return Label(columns[0], None, None), Label(columns[1], None, None)
    if all(wanted):
        found = [Label(column, identify(cells[column]), None) for column in columns]
        source, to = ([label for label in found if label.language == code_of(str(tag))] for tag in wanted)
        if len(source) == len(to) == 1 and source != to:
            return source[0], to[0]
    raise _ambiguous(name, columns)


def column_of(rows: Sequence[list[str]], column: int) -> list[str]:
    return [row[column].strip() if column < len(row) else "" for row in rows]


def is_text(cells: Sequence[str]) -> bool:
    """Not mostly blanks, numbers, dates, keys or addresses."""
    return 2 * sum(not DATUM.fullmatch(cell[:200]) for cell in cells) > len(cells)


def _is_reversed(name: str, first: Label, second: Label, wanted: Languages) -> bool:
    """Of two columns with at most one language between them, which then outranks their roles."""
    if (language := first.language or second.language) and all(wanted):
        is_source, is_target = (bool(languages.match(str(tag), [language])) for tag in wanted)
        if not (is_source or is_target):
            raise LanguageError(
                f"The header of {name} says {language}, but the pair is {wanted[0]} to {wanted[1]}. "
                "Check the file and the languages."
            )
        if is_source != is_target:
            return is_target if first.language else is_source
    return first.role == 1 or second.role == 0


def _is_varied(cells: Sequence[str]) -> bool:
    """Not a few categories, or a formula such as an attribution."""
    filled = list(filter(None, cells))
    formula = len(filled) > 1 and len({cell[:12] for cell in filled}) == 1
    return not formula and len(set(filled)) > min(len(filled) // 4, 50)


def _ambiguous(name: str, columns: Sequence[int]) -> InputError:
    return InputError(
        f"Columns {', '.join(str(column + 1) for column in columns)} of {name} could each hold the texts. "
        "Name just two of them source and target, or by their languages, in a header row."
    )
