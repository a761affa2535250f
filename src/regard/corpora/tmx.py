"""A translation memory, as the pairs of two of its languages."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import islice

from regard.checkpoints import languages
from regard.corpora.choosing import choose
from regard.corpora.corpus import Corpus, Pair
from regard.corpora.naming import Languages, code_of
from regard.corpora.reading import File
from regard.corpora.units import Units
from regard.errors import InputError, LanguageError

SAMPLE = 10_000  # units that show a file's languages


def open_tmx(file: File, wanted: Languages) -> Corpus:
    try:
        source, to = _languages(file, wanted, SAMPLE)
    except LanguageError:  # a language may first come later
        source, to = _languages(file, wanted, None)
    exact = [tag == (asked or "").lower().replace("_", "-") for tag, asked in zip((source, to), wanted, strict=True)]
    alike = code_of(source) == code_of(to)

    @lru_cache(maxsize=1024)
    def sides(tags: tuple[str, ...]) -> tuple[str, str]:
        return _nearest(source, tags, exact[0], alike), _nearest(to, tags, exact[1], alike)

    def pairs() -> Iterator[Pair]:
        for unit in Units(file):
            first, second = sides(tuple(unit))
            yield unit.get(first, ""), unit.get(second, "")

    return Corpus(str(file), source, to, pairs)


def _languages(file: File, wanted: Languages, sample: int | None) -> tuple[str, str]:
    units = Units(file)
    offered = list(dict.fromkeys(tag for unit in islice(units, sample) for tag in unit))
    if not offered:
        raise InputError(f"{file} has no translation units with text.")
    return choose(str(file), offered, wanted, units.source_language)


def _nearest(tag: str, tags: Collection[str], exact: bool, alike: bool) -> str:
    """A unit's tag for one side. Another region's text will do, unless the region was asked for or is the point."""
    if alike:
        return tag
    if exact and "-" in tag:
        tags = [other for other in tags if other == tag or "-" not in other]
    return languages.match(tag, tags) or ""
