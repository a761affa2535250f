"""A glossary's file: a table with a term and its translation in each row."""

import os
from pathlib import Path

from regard.corpora.naming import Languages
from regard.corpora.reading import File
from regard.corpora.tables import open_table
from regard.errors import InputError
from regard.files import EncodingError


def read_terms(path: str | os.PathLike[str], languages: Languages) -> dict[str, str]:
    """A row with no translation is left out."""
    terms: dict[str, str] = {}
    try:
        pairs = list(open_table(File(Path(path), "utf-8"), languages).pairs())
    except EncodingError as error:  # its remedy, --encoding, is for the text to translate
        raise InputError(f"The glossary {path} isn't UTF-8 text. Save it as CSV UTF-8.") from error
    for pair in pairs:
        term, written = (" ".join(cell.split()) for cell in pair)
        if term and written and terms.setdefault(term, written) != written:
            raise InputError(f"{path} translates {term!r} as both {terms[term]!r} and {written!r}. Keep one.")
    if not terms:
        raise InputError(f"No row of the glossary {path} has both a term and its translation. Fill in both columns.")
    return terms
