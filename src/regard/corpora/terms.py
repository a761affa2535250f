"""A glossary's file: a table with a term and its translation in each row."""

import os
from pathlib import Path

from regard.corpora.naming import Languages
from regard.corpora.reading import File
from regard.corpora.tables import open_table
from regard.errors import InputError


def read_terms(path: str | os.PathLike[str], languages: Languages, encoding: str = "utf-8") -> dict[str, str]:
    """A row with no translation is left out."""
    terms: dict[str, str] = {}
    for pair in open_table(File(Path(path), encoding), languages).pairs():
        term, written = (" ".join(cell.split()) for cell in pair)
        if term and written and terms.setdefault(term, written) != written:
            raise InputError(f"{path} translates {term!r} as both {terms[term]!r} and {written!r}. Keep one.")
    return terms
