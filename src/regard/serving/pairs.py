"""Which model takes which pair of languages, under the codes that LibreTranslate's clients know."""

import logging
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import langcodes

from regard.api import Model
from regard.checkpoints import languages
from regard.checkpoints.tasks import UNDECLARED
from regard.corpora.identifying import likelihoods
from regard.errors import LanguageError

AUTO = "auto"
UNNAMED = "und"  # ISO 639's code for an undetermined language
ALIASES = {"zt": "zh-Hant", "pb": "pt-BR"}  # LibreTranslate's older codes

# A word or two look like many languages. So a text that could be translated counts as already in the target language
# only if that is ten times as likely, and as in a language that no model reads if that is a hundred times as likely.
TARGET_ODDS, OTHER_ODDS = 0.1, 0.01

logger = logging.getLogger(__name__)


class Route(NamedTuple):
    model: Model
    source: str | None  # in the model's own codes
    to: str | None


class Guess(NamedTuple):
    language: str
    confidence: float  # from 0 to 100


class Pairs:
    """Of several models for a pair, the first has it. `source` and `to` name what a model leaves undeclared."""

    def __init__(self, models: Sequence[Model], source: str | None, to: str | None) -> None:
        self.routes: dict[str, dict[str, Route]] = {}
        for model in models:
            repertoire = model.checkpoint.repertoire
            for own_source, own_targets in (repertoire.targets or {UNDECLARED: [UNDECLARED]}).items():
                targets = self.routes.setdefault(_public(own_source or source or repertoire.usual_source), {})
                for own_target in own_targets:
                    route = Route(model, own_source or None, own_target or None)
                    targets.setdefault(_public(own_target or to or repertoire.usual_target), route)
        self._targets = tuple(dict.fromkeys(code for targets in self.routes.values() for code in targets))
        self.codes = tuple(dict.fromkeys([*self.routes, *self._targets]))
        if UNNAMED in self._targets:
            logger.warning("A model doesn't say what it translates into. Ask for 'und', or start with --from and --to.")

    def route(self, source: str, to: str) -> Route | None:
        """None if the text is in that language already."""
        known_source, known_target = _find(source, self.codes), _find(to, self.codes)
        if known_source == known_target and known_source not in (None, UNNAMED):
            return None
        for code in (known_source, _find(source, tuple(self.routes)), UNNAMED):
            targets = self.routes.get(code or "", {})
            if target := _find(to, tuple(targets)):
                return targets[target]
        raise LanguageError(f"{source!r} to {to!r} is not supported. {self._remedy()}")

    def route_detected(self, text: str, to: str) -> tuple[Route | None, Guess]:
        target = _find(to, self.codes)
        if target is None:
            raise LanguageError(f"{to!r} is not supported. {self._remedy()}")
        sources = [code for code, targets in self.routes.items() if _find(target, tuple(targets))]
        odds = dict.fromkeys(sources, 1.0) | {target: TARGET_ODDS}
        guess = self._guesses(text, odds, 1 if UNNAMED in sources else OTHER_ODDS)[0]
        try:
            return self.route(guess.language, target), guess
        except LanguageError:
            raise LanguageError(
                f"The text seems to be {name_of(guess.language)}, which no model here translates to {to!r}. "
                "If it isn't, name its language as source."
            ) from None

    def detect(self, text: str) -> list[Guess]:
        """The likeliest languages, with the benefit of the doubt for those of the models."""
        best, *others = self._guesses(text, dict.fromkeys(self.codes, 1.0), OTHER_ODDS)
        return [best, *(guess for guess in others if guess.confidence >= 10)]

    def _guesses(self, text: str, odds: dict[str, float], other_odds: float) -> list[Guess]:
        own = {languages.plain(code): code for code in sorted(odds, reverse=True) if code != UNNAMED}
        chances = {own.get(language, language): chance for language, chance in likelihoods(text).items()}
        weights = {code: chance * odds.get(code, other_odds) for code, chance in chances.items()}
        total = sum(weights.values()) or 1
        likeliest = sorted(weights, key=weights.__getitem__, reverse=True)[:3]
        return [Guess(_public(code), round(100 * weights[code] / total, 1)) for code in likeliest]

    def _remedy(self) -> str:
        if UNNAMED in self._targets:
            return "A model doesn't name its languages: ask for 'und', or start the server with --from and --to."
        return "GET /languages lists the pairs." if self.routes else "Start the server with a model that translates."


@cache
def name_of(code: str) -> str:
    return langcodes.get(code).display_name()


@cache
def _public(own: str) -> str:
    """deu_Latn is de, pt_BR is pt-BR, and zh is zh-Hans. A model's tag that is no language's code stays as it is."""
    if not own:
        return UNNAMED
    try:
        code = languages.known(own)
    except LanguageError:
        return own
    script, region = (re.search(rf"[-_]({form})(?![^-_])", own) for form in ("[A-Z][a-z]{3}", "[A-Z]{2}"))
    usual_script = langcodes.get(code).maximize().script
    written = script[1] if script else usual_script
    shown = written if written != usual_script or code == "zh" else None
    return "-".join(filter(None, [code, shown, region[1] if region else None]))


@lru_cache(maxsize=1024)
def _find(asked: str, codes: tuple[str, ...]) -> str | None:
    exact = {code.lower(): code for code in codes}.get(asked.lower())
    return exact or languages.match(ALIASES.get(asked.lower(), asked), codes)
