"""Picks the reader for the files, and settles the languages and their order."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from regard.checkpoints import languages
from regard.corpora import naming
from regard.corpora.aligned import open_aligned
from regard.corpora.corpus import Corpus
from regard.corpora.identifying import identify
from regard.corpora.naming import Languages, code_of
from regard.corpora.reading import File
from regard.corpora.rows import NoColumnsError
from regard.corpora.tables import open_table
from regard.corpora.tmx import open_tmx
from regard.errors import InputError, UsageError

Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

SAMPLE = 2000  # pairs whose text shows the languages
LONGEST_TEXT = 1000  # characters: about as many tokens as a model is trained on at once

_TABLES = {".csv", ".tmx", ".tsv"}
_FOREIGN = {".json", ".jsonl", ".mqxliff", ".sdlxliff", ".xlf", ".xliff"}


def open_corpus(files: Files, source: str | None = None, to: str | None = None, encoding: str = "utf-8") -> Corpus:
    """Two aligned files, or one TSV, CSV or TMX file, each gzipped or not."""
    wanted = source or None, to or None
    source, to = (languages.known(language) if language else None for language in wanted)
    opened = _open_parallel(files, encoding)
    if len(opened) == 2:
        corpus = open_aligned(*opened)
    else:
        try:
            corpus = (open_tmx if opened[0].suffix in (".tmx", ".xml") else open_table)(opened[0], wanted)
        except NoColumnsError as error:
            raise InputError(
                f"{error} A corpus may also be two aligned files or a .tmx file or, with --masked, plain text."
            ) from error
    _check_for_text(corpus)

    if not (corpus.source and corpus.to):  # or else the reader has put them in order
        first, second = _guess(corpus, opened, wanted)
        corpus = replace(corpus, source=first, to=second)
        if _agreement(wanted, (second, first)) > _agreement(wanted, (first, second)):
            corpus = corpus.swapped()
    first, second = _codes((corpus.source, corpus.to))
    return replace(corpus, source=source or first, to=to or second)


def open_texts(files: Files, encoding: str = "utf-8") -> Corpus:
    """One file, gzipped or not, with a text on each line. A long line becomes several texts."""
    wrong = "--masked takes one file of plain text. Join your files into one, or leave it out to train a translator."
    (file,) = _open(files, encoding, 1, wrong)
    if file.suffix in _FOREIGN | _TABLES:
        raise InputError(f"--masked takes plain text, not {file.suffix} files such as {file}. Save one text a line.")
    corpus = Corpus(str(file), None, None, lambda: ((text, "") for text in file.lines(LONGEST_TEXT)), plain=True)
    _check_for_text(corpus)
    return corpus


def _check_for_text(corpus: Corpus) -> None:
    if not any(a.strip() or b.strip() for a, b in corpus.pairs()):
        raise InputError(f"There is no text in {corpus.name}.")


def _open_parallel(given: Files, encoding: str) -> list[File]:
    files = _open(given, encoding, 2, "A corpus is two aligned files, or one TSV, CSV or TMX file.")
    for file in files:
        if file.suffix in _FOREIGN:
            raise InputError(f"regard doesn't read {file.suffix} files such as {file}. Save it as TSV, CSV or TMX.")
        if file.suffix in _TABLES and len(files) == 2:
            raise UsageError(f"{file} is a corpus by itself. Give it alone, or give two plain files of aligned lines.")
    return files


def _open(given: Files, encoding: str, most: int, wrong_number: str) -> list[File]:
    paths = list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    if not 1 <= len(paths) <= most or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise UsageError(wrong_number)
    return [File(Path(path), encoding) for path in paths]


def _guess(corpus: Corpus, files: Sequence[File], wanted: Languages) -> Languages:
    """The languages of a corpus that doesn't declare both."""
    named = naming.of_two_files(files[0], files[1], wanted) if len(files) == 2 else naming.of_one_file(files[0], wanted)
    if len(files) == 2 and all(named):
        return named
    sample = list(islice(corpus.pairs(), SAMPLE))
    sample = sample[:: max(1, len(sample) // 200)]
    found = identify(a for a, _ in sample), identify(b for _, b in sample)
    # A name such as deu-eng.tsv needn't follow the order of the columns.
    if len(files) == 1 and _agreement(named, (found[1], found[0])) > _agreement(named, found):
        named = found if all(found) else (named[1], named[0])
    return corpus.source or named[0] or found[0], corpus.to or named[1] or found[1]


def _agreement(these: Languages, those: Languages) -> int:
    """How many sides have the same language, counting twice those with the same region too."""
    return sum(
        (code_of(this) == code_of(that)) + (this.lower().replace("_", "-") == that.lower())
        for this, that in zip(these, those, strict=True)
        if this and that
    )


def _codes(tags: Languages) -> Languages:
    return code_of(tags[0]) if tags[0] else None, code_of(tags[1]) if tags[1] else None
