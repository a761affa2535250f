"""Picks the source and the target among the languages that a file says it holds."""

from collections.abc import Sequence

from regard.checkpoints import languages
from regard.corpora.naming import Languages, code_of
from regard.errors import LanguageError


def choose(name: str, offered: Sequence[str], wanted: Languages, usual_source: str | None = None) -> tuple[str, str]:
    """Two of `offered`. A language may be left out where that leaves no doubt."""
    listed = ", ".join(sorted(offered))

    def find(language: str | None, taken: str | None) -> str | None:
        if language is None:
            return None
        if found := languages.match(language, [tag for tag in offered if tag != taken]):
            return found
        raise LanguageError(f"{name} has no {language!r} text to pair. It holds {listed}: set --from and --to to two.")

    source = find(wanted[0], None)
    to = find(wanted[1], source)
    if source is None and usual_source:
        source = languages.match(usual_source, _others(offered, to))
    rest = _others(offered, source, to)
    missing = [option for option, tag in [("--from", source), ("--to", to)] if tag is None]
    if missing and len(rest) > len(missing):
        raise LanguageError(f"{name} holds {listed}. Choose with {' and '.join(missing)}.")
    if len(rest) < len(missing):
        raise LanguageError(f"{name} holds only {listed}, and a pair needs two languages.")
    return source or rest.pop(0), to or rest.pop(0)


def _others(offered: Sequence[str], *taken: str | None) -> list[str]:
    """The languages that are left. Regional forms count as one, unless they are all that there is."""
    if len(set(map(code_of, offered))) == 1:
        return [tag for tag in offered if tag not in taken]
    firsts: dict[str | None, str] = {}
    for tag in offered:
        firsts.setdefault(code_of(tag), tag)
    return [tag for code, tag in firsts.items() if code not in map(code_of, filter(None, taken))]
