"""Splits a TSV or CSV file into cells, once its separator and its use of quote marks are known."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from statistics import mode

from regard.corpora.reading import LONGEST_LINE, File
from regard.errors import InputError

Row = tuple[int, list[str]]  # the line on which it starts, and its cells

SAMPLE = 1000  # lines or rows that show a table's layout

_DECLARATION = re.compile(r'"?sep=([^"])"?[,;\t]*', re.IGNORECASE)  # Excel's
_CELL = r'(?:"(?:[^"]++|"")*+"|[^"\t]*+)'
_QUOTED_ROW = re.compile(rf"{_CELL}(?:\t{_CELL})*+")
_QUOTED_CELL = re.compile(r'"((?:[^"]++|"")*+)"')


class NoColumnsError(InputError):
    """The file isn't a table."""


class Rows:
    """The rows that hold any text."""

    def __init__(self, file: File) -> None:
        self.file = file
        sample = list(islice(filter(str.strip, file.lines()), SAMPLE))
        if not sample:
            raise InputError(f"{file} is empty.")
        declared = _DECLARATION.fullmatch(sample[0])
        self._declared = bool(declared)
        self.separator = declared[1] if declared else _separator(file, sample)
        self._quoted = self.separator != "\t" or _is_quoted(file, mode(line.count("\t") for line in sample))

    def __iter__(self) -> Iterator[Row]:
        rows = self._parsed() if self._quoted else enumerate((line.split("\t") for line in self.file.lines()), 1)
        return islice((row for row in rows if any(map(str.strip, row[1]))), self._declared, None)

    def _parsed(self) -> Iterator[Row]:
        # `csv` would end a row at a lone CR. NUL can stand in for it, since no line holds one.
        lines = (line.replace("\r", "\0") + "\n" for line in self.file.lines())
        reader = csv.reader(lines, delimiter=self.separator, strict=True, skipinitialspace=self.separator not in "\t ")
        start = 1
        try:
            for cells in reader:
                yield start, [cell.replace("\0", "\r") for cell in cells]
                start = reader.line_num + 1
        except csv.Error as error:
            fault = "a quote mark that doesn't enclose a whole cell"
            if "limit" in str(error):
                fault = f"a cell of over {csv.field_size_limit():,} characters, or a quote that is never closed,"
            raise InputError(
                f"{self.file} has {fault} in line {start:,}. "
                "Put such a cell in quotes and double the quote marks inside it, or use a TSV file."
            ) from error


def _separator(file: File, sample: list[str]) -> str:
    tabbed = sum("\t" in line.strip() for line in sample)
    if 2 * tabbed > len(sample) or (tabbed and file.suffix in (".tsv", ".tab")):
        return "\t"
    fits = {separator: _fit(sample, separator) for separator in (",;|\t" if file.suffix == ".csv" else "\t")}
    best, *others = sorted(fits, key=fits.__getitem__, reverse=True)
    if not fits[best][0]:
        raise NoColumnsError(
            f"{file} has no commas, semicolons or tabs between texts and translations. Put a pair in each row."
            if others
            else f"{file} has no tabs between texts and translations. If commas or semicolons part them, name it .csv."
        )
    if others and fits[best] == fits[others[0]]:
        raise InputError(
            f"Either {best!r} or {others[0]!r} could separate the columns of {file}. "
            f"Say which in a first line, such as sep={others[0]}"
        )
    return best


def _fit(sample: list[str], separator: str) -> tuple[int, int]:
    """How well a separator gives rows of one width, and that width. One before a space may be punctuation."""
    scores: Counter[int] = Counter()
    with suppress(csv.Error):
        for cells in csv.reader((line.replace("\r", " ") for line in sample), delimiter=separator):
            if len(cells) > 1:
                scores[len(cells)] += 1 if any(cell.startswith(" ") for cell in cells[1:]) else 2
    return max(((score, width) for width, score in scores.items()), default=(0, 0))


def _is_quoted(file: File, tabs: int) -> bool:
    """Whether a spreadsheet wrote this TSV file's quote marks. In most such files, they belong to the sentences."""
    needed = False  # some cell could not have been written bare
    all_text = only_commas = True  # the two habits of quoting without need
    lines = file.lines()
    for line in lines:
        if "\t" not in line and not line.startswith('"'):  # a title, or blank
            continue
        if '"' not in line:
            all_text = all_text and not any(map(str.isalpha, line))
            only_commas = only_commas and "," not in line
            continue
        parts, marks, length = [line], line.count('"'), len(line)
        while marks % 2 and length < LONGEST_LINE and (more := next(lines, None)) is not None:
            parts.append(more)
            marks, length = marks + more.count('"'), length + len(more) + 1
        row = "\n".join(parts)
        rows_of_their_own = len(parts) > 1 and all(part.count("\t") >= max(tabs, 1) for part in (line, parts[-1]))
        if rows_of_their_own or not _QUOTED_ROW.fullmatch(row):
            return False
        cells, bare = _QUOTED_CELL.findall(row), _QUOTED_CELL.sub("", row)
        if len(parts) == 1 and row.count("\t") == tabs > bare.count("\t"):  # the quote spans two columns
            return False
        needed = needed or any(re.search('["\t\r\n]', cell) for cell in cells)
        all_text = all_text and not any(map(str.isalpha, bare))
        only_commas = only_commas and "," not in bare and all("," in cell for cell in cells)
    return needed or all_text or only_commas
