"""A TSV or CSV file with a pair in each row."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from regard.corpora.columns import by_content, by_labels
from regard.corpora.corpus import Corpus, Pair
from regard.corpora.headers import find_header
from regard.corpora.naming import Languages
from regard.corpora.reading import File
from regard.corpora.rows import SAMPLE, Row, Rows
from regard.errors import InputError


def open_table(file: File, wanted: Languages) -> Corpus:
    rows = Rows(file)
    sample = list(islice(rows, SAMPLE))
    start, labels = find_header(sample, wanted)
    header, body = sample[start - 1][1] if labels else [], sample[start:]
    if 2 * sum(len(cells) > 1 for _, cells in body) < max(len(body), 1):
        raise InputError(f"{file} has too few rows with two columns. Put a text and its translation in each row.")
    width = _width(body, header, ends_in_text=bool(labels) and labels[-1].column == len(header) - 1)

    def filled(row: Row) -> list[str]:
        line, cells = row
        # A stray comma shifts the cells after it, even empty ones. Tabs are seldom stray, and often trimmed.
        if any(map(str.strip, cells[width:])) if rows.separator == "\t" else len(cells) not in (1, width):
            raise InputError(
                f"{file} has {len(cells)} columns in line {line:,}, but {width} elsewhere, so its pair is unclear. "
                f"If a cell holds a {rows.separator!r}, remove that or put the cell in quotes."
            )
        return (cells + [""] * width)[:width]

    table = list(map(filled, body))
    source, to = by_labels(str(file), labels, wanted) if labels else by_content(str(file), table, wanted)

    def pairs() -> Iterator[Pair]:
        for row in islice(rows, start, None):
            if row[1] != header:  # joined files repeat it
                cells = row[1] if len(row[1]) == width else filled(row)
                yield cells[source.column], cells[to.column]

    return Corpus(str(file), source.language, to.language, pairs)


def _width(body: list[Row], header: list[str], ends_in_text: bool) -> int:
    counts = Counter(len(cells) for _, cells in body if len(cells) > 1)
    usual = max(sorted(counts), key=counts.__getitem__, default=2)
    if not header:
        return usual
    # Some programs end each row but the header with a separator. After a column of notes, that looks just the
    # same as an empty note and a stray comma.
    padded = ends_in_text and usual > len(header) and not any(any(cells[len(header) :]) for _, cells in body)
    return usual if padded and len(counts) == 1 else len(header)
