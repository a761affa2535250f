"""Finds languages in file names and headings, where most short words that could be codes aren't."""

import re
from collections.abc import Sequence
from itertools import pairwise

from regard.checkpoints import languages
from regard.corpora.reading import File
from regard.errors import LanguageError

Languages = tuple[str | None, str | None]  # of the source and the target, with any script or region

_TAG = re.compile(r"([a-z]{2,3})([-_][a-z]{4})?([-_](?:[a-z]{2}|\d{3}))?", re.IGNORECASE)
_NOT_LANGUAGES = {"src", "tgt", "trg", "in", "to", "ori", "run", "part", "test", "data", "label"}


def language_in(word: str, wanted: Languages = (None, None)) -> str | None:
    """The language that a word names. Most three letters are some language's code, so a rare one must be wanted."""
    if tag := _TAG.fullmatch(word):
        code = code_of(word)
        likely = code and (len(code) == 2 or tag[2]) and tag[1].lower() not in _NOT_LANGUAGES
        return word.replace("_", "-") if likely or (code and code in map(code_of, filter(None, wanted))) else None
    if not word.isalpha() or word.lower() in _NOT_LANGUAGES or not (code := code_of(word)):
        return None
    return code if len(code) == 2 or _english_name(code) == word.lower() else None


def code_of(language: str) -> str | None:
    try:
        return languages.known(language)
    except LanguageError:
        return None


def of_two_files(first: File, second: File, wanted: Languages) -> Languages:
    """From the parts in which the names differ, as in corpus.de-en.en, or else the folders do."""
    a, b = (first.name, second.name) if first.name != second.name else (first.path.parent.name, second.path.parent.name)
    return _in_difference(a, b, wanted), _in_difference(b, a, wanted)


def of_one_file(file: File, wanted: Languages) -> Languages:
    """From a name such as en-fr.tsv, news.en-US_pt-BR.csv or english_to_french.txt."""
    stem = file.name[: len(file.name) - len(file.suffix)]
    words = re.findall(r"[a-z]{2,3}[-_](?:[A-Z]{2}|[A-Z][a-z]{3})(?![A-Za-z])|[^\W\d_]+", stem)
    found = [language_in(word, wanted) for word in words if word.lower() != "to"]
    return next(((a, b) for a, b in reversed(list(pairwise(found))) if a and b), (None, None))


def _in_difference(name: str, other: str, wanted: Languages) -> str | None:
    def own(words: Sequence[str], others: Sequence[str]) -> list[str]:
        return [word for word in reversed(words) if words.count(word) > others.count(word)]

    for pattern in (r"[^.]+", r"[^\W\d_]+"):
        for word in own(re.findall(pattern, name), re.findall(pattern, other)):
            # In my-en.txt and my-de.txt, what looks like a region is the language.
            shared = re.split("[-_]", word)[0] in re.split("[-_.]", other) and word.islower() and not word.isalpha()
            if not shared and (language := language_in(word, wanted)):
                return language
    return None


def _english_name(code: str) -> str:
    import langcodes

    return langcodes.get(code).language_name().lower()
