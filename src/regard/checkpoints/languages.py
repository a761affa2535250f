"""Matches the many ways to name a language (de, DE, de-DE, deu, deu_Latn, German) to a model's own codes.

`langcodes` is imported only for what a plain two-letter code can't settle.
"""

import re
from collections.abc import Collection
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from regard.errors import LanguageError

if TYPE_CHECKING:
    from langcodes import Language

_NONSTANDARD = {"jap": "ja", "ns": "nso"}  # in OPUS-MT and M2M100
# Distinct in the standards, but a model has only one or the other.
_SAME = {"nb": "no", "fil": "tl", "pbt": "ps", "fuv": "ff"}


def plain(language: str) -> str:
    """The shortest code of a language, without script or region."""
    if re.fullmatch("[a-z]{2}", language) and language not in _NONSTANDARD:
        return language
    return known(language)


def known(language: str) -> str:
    """As `plain`, but two letters are looked up too."""
    parsed = _parse(language)
    if parsed is None:
        raise LanguageError(f"{language!r} isn't a language that regard knows. Give a code such as de, or a name.")
    return _code(parsed)


def english_name(language: str) -> str:
    parsed = _parse(language)
    return parsed.language_name("en") if parsed else language


def match(language: str, codes: Collection[str]) -> str | None:
    """The code for the same language; of several, the one nearest in script and region."""
    if language in codes:
        return language
    wanted = _parse(language)
    if wanted is None:
        return None
    script = wanted.maximize().script  # the likely one, if none is given: zh-TW is written in Hant
    ranked = []
    for code in codes:
        if (offered := _parse(code)) and _code(offered) == _code(wanted):
            differences = (
                offered.maximize().script != script,
                offered.territory != wanted.territory,
                offered.language != wanted.language,
            )
            ranked.append((differences, len(code), code))
    return min(ranked)[-1] if ranked else None


def is_group(code: str) -> bool:
    """Whether a code stands for many languages, as mul, ROMANCE and gem (Germanic) do."""
    if re.fullmatch("[a-z]{2}", code):
        return False
    return not re.match("[a-z]{2,3}([_-]|$)", code) or code == "mul" or code in _collections()


@cache
def _collections() -> frozenset[str]:
    from langcodes.registry_parser import parse_registry

    entries = parse_registry()  # type: ignore[no-untyped-call]
    return frozenset(entry["Subtag"] for entry in entries if entry.get("Scope") == "collection")


@lru_cache(maxsize=2048)
def _parse(language: str) -> "Language | None":
    import langcodes

    language = _NONSTANDARD.get(language, language.strip())
    try:
        parsed = langcodes.get(language) if langcodes.tag_is_valid(language) else langcodes.find(language)
    except (LookupError, ValueError):
        return None
    return parsed if parsed.language else None


def _code(language: "Language") -> str:
    code = str(language.prefer_macrolanguage().language)  # NLLB's arb, Standard Arabic, is what people mean by ar
    return _SAME.get(code, code)
