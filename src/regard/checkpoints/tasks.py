"""Which pairs of languages a model translates, and how it is told which one is meant."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from regard.checkpoints import languages
from regard.checkpoints.folder import Json
from regard.checkpoints.tokens.tokenizer import Side
from regard.errors import LanguageError
from regard.settings import Settings

UNDECLARED = ""  # in place of a code, where the checkpoint doesn't say
_RECORDED = ("source_lang", "target_lang")  # in tokenizer_config.json, where OPUS-MT has them


@dataclass(frozen=True)
class Task:
    """What translating one pair takes. In the texts, the name of a special token is only text."""

    source: str | None
    to: str | None
    settings: Settings
    prefix: str
    source_side: Side
    target_side: Side

    def encode(self, texts: Sequence[str], bulk: bool = False) -> list[list[int]]:
        """The encoder's ids, complete with prefix or language token, and end token.

        `bulk` gives the same ids faster, on threads that don't survive a fork.
        """
        return self.source_side.encode([self.prefix + text for text in texts], literal=True, bulk=bulk)

    def encode_target(self, texts: Sequence[str], bulk: bool = False) -> list[list[int]]:
        """The ids that the decoder would write after its start token."""
        return self.target_side.encode(texts, literal=True, bulk=bulk)


@dataclass(frozen=True)
class Cue:
    """What a model needs for one pair, where that differs from the checkpoint's usual way."""

    prefix: str = ""
    source: Side | None = None
    target: Side | None = None
    generation: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Repertoire:
    """The pairs that a model translates, in its own codes. By default, it declares none."""

    targets: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of each source
    cue: Callable[[str, str], Cue] = lambda source, to: Cue()
    usual_source: str = UNDECLARED
    usual_target: str = UNDECLARED

    def with_recorded_pair(self, tokenizer_options: Json) -> "Repertoire":
        """The recorded pair is the usual one or, for a model that declares no others, the only one."""
        named = [named_languages(tokenizer_options.get(key)) for key in _RECORDED]
        source, to = (codes[0] if len(codes) == 1 else UNDECLARED for codes in named)
        if not (source or to):
            return self
        targets = self.targets or {source: [to]}

        def own_code(language: str, codes: Collection[str]) -> str:
            return (language and UNDECLARED not in codes and languages.match(language, codes)) or language

        source, to = own_code(source, targets), own_code(to, {code for codes in targets.values() for code in codes})
        return replace(self, targets=targets, usual_source=source, usual_target=to)

    def choose(self, model: str, source: str | None, to: str | None) -> tuple[str, str]:
        """The model's codes for a pair. A language may be left out where that leaves no doubt."""
        if not self.targets:
            if source or to:
                raise LanguageError(f"{model} doesn't declare any languages. Leave out --from and --to.")
            return UNDECLARED, UNDECLARED

        sources = list(self.targets)
        if source and UNDECLARED not in sources:
            sources = [self._match(model, "from", source, sources)]
        targets = list(dict.fromkeys(target for code in sources for target in self.targets[code]))
        if to and UNDECLARED not in targets:
            targets = [self._match(model, "to", to, targets)]
        elif self.usual_target in targets:
            targets = [self.usual_target]
        if len(targets) == 1:
            sources = [code for code in sources if targets[0] in self.targets[code]]
        if self.usual_source in sources:
            sources = [self.usual_source]

        if open_options := [option for option, codes in [("--from", sources), ("--to", targets)] if len(codes) > 1]:
            raise LanguageError(f"{model} needs {' and '.join(open_options)}. {self._describe()}")
        return sources[0], targets[0]

    def _match(self, model: str, direction: str, language: str, codes: Collection[str]) -> str:
        if code := languages.match(language, codes):
            return code
        raise LanguageError(f"{model} doesn't translate {direction} {language!r}. {self._describe()}")

    def _describe(self) -> str:
        sources_of: dict[tuple[str, ...], list[str]] = {}
        for source, targets in self.targets.items():
            sources_of.setdefault(tuple(targets), []).append(source)

        def listed(codes: Sequence[str]) -> str:
            return ", ".join(sorted(codes)) or "languages that it doesn't name"

        clauses = [
            f"between {listed(sources)}"
            if tuple(sources) == targets
            else f"from {listed(sources)} to {listed(targets)}"
            for targets, sources in sources_of.items()
        ]
        return f"It translates {'; '.join(clauses)}."


def named_languages(recorded: str | None) -> list[str]:
    """The languages in `de` or `da+sv`. Those of a group such as ROMANCE aren't listed anywhere."""
    codes = recorded.split("+") if recorded else []
    return [] if any(map(languages.is_group, codes)) else codes


def recorded_pair(source: str, to: str) -> Json:
    """The entries of tokenizer_config.json that make a pair the usual one."""
    return {key: code for key, code in zip(_RECORDED, (source, to), strict=True) if code}


def base_languages(tokenizer_options: Json) -> Json:
    """The entries that keep the sources and the targets from before any fine-tuning, which may be whole groups."""
    return {f"base_{key}": tokenizer_options.get(f"base_{key}", tokenizer_options.get(key)) for key in _RECORDED}
