"""Checks on what callers pass in, each with a message that says what would be right."""

import math
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from numbers import Integral, Real
from typing import Any, Literal, TypedDict

from regard.checkpoints import Task
from regard.decoding.batch import MAX_BEAM
from regard.errors import InputError, UsageError
from regard.settings import Sampling, Settings
from regard.text.documents import Format
from regard.text.glossary import Glossary


class Options(TypedDict, total=False):
    """What `generate` takes. Each replaces the checkpoint's own setting, unless it is None."""

    beam: int | None
    n_best: int | None  # how many hypotheses to keep: the best, and its `.alternatives`
    max_new_tokens: int | None
    min_new_tokens: int | None
    no_repeat_ngram: int | None
    length_penalty: float | None
    repetition_penalty: float | None
    early_stopping: bool | Literal["never"] | None
    temperature: float | None  # any of these three turns sampling on
    top_k: int | None
    top_p: float | None
    seed: int | None  # without one, each call samples afresh


class How(TypedDict, total=False):
    """What `translate` takes."""

    source: str | None
    beam: int | None
    glossary: Mapping[str, str] | str | os.PathLike[str] | None  # terms and their translations, or a CSV or TSV file
    format: Format | None


class InDetail(How, total=False):
    alternatives: int | None  # at most this many for each sentence
    align: bool | None  # true unless it is set


def known(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    """Those that aren't None."""
    for name in options.keys() - kind.__annotations__:
        raise UsageError(f"There is no option {name!r}. There are: {', '.join(kind.__annotations__)}.")
    return {name: value for name, value in options.items() if value is not None}


def choice(name: str, value: Any, choices: Collection[object]) -> Any:
    if value not in choices:
        raise UsageError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
    return value


def count(name: str, value: Any, most: int, least: int = 1) -> int | None:
    """None passes: it stands for the default."""
    if value is not None and not (isinstance(value, Integral) and least <= int(value) <= most):
        raise UsageError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return None if value is None else int(value)


def number(name: str, value: Any, above: float, below: float) -> float:
    if not (isinstance(value, Real) and above < float(value) < below):
        raise UsageError(f"{name} must be a number between {above} and {below}, not {value!r}.")
    return float(value)


def share(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) <= 1):
        raise UsageError(f"{name} must be a number above 0 and at most 1, not {value!r}.")
    return float(value)


def languages(source: str | None, to: str | None) -> tuple[str | None, str | None]:
    if not (isinstance(source, str | None) and isinstance(to, str | None)):
        raise UsageError(f"A language is one str, such as 'de' or 'German', but source is {source!r} and to is {to!r}.")
    return source, to


def stream(given: Any) -> Iterable[Any]:
    if isinstance(given, str):
        return [given]
    if isinstance(given, bytes | Mapping) or not isinstance(given, Iterable):
        raise UsageError(f"Give a str or a list of them, not {type(given).__name__}.")
    return given


def texts(given: Any) -> list[str]:
    listed = list(stream(given))
    for text in listed:
        if not isinstance(text, str):
            raise UsageError(f"Each text must be a str, not {type(text).__name__}.")
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InputError(
                f"A text holds {text[error.start]!r}, which isn't a character. Was it decoded with the wrong encoding?"
            ) from None
    return listed


def singly(given: Any) -> Iterator[list[str]]:
    return (texts([text]) for text in stream(given))


def glossary(given: Any, task: Task) -> Glossary | None:
    if isinstance(given, str | os.PathLike):
        from regard.corpora.terms import read_terms  # slow to import

        given = read_terms(given, (task.source, task.to))
    if not isinstance(given, Mapping | None):
        raise UsageError(
            f"A glossary is a dict of terms and their translations, or a file, not {type(given).__name__}."
        )
    return _indexed(tuple(texts(given.keys())), tuple(texts(given.values()))) if given else None


@lru_cache(4)
def _indexed(terms: tuple[str, ...], translations: tuple[str, ...]) -> Glossary:
    return Glossary(dict(zip(terms, translations, strict=True)))


def settings(defaults: Settings, options: Options, positions: int) -> Settings:
    checks: dict[str, Callable[[str, Any], object]] = {
        "beam": partial(count, most=MAX_BEAM),
        "n_best": partial(count, most=MAX_BEAM),
        "max_new_tokens": partial(count, most=positions),
        "min_new_tokens": partial(count, most=positions, least=0),
        "no_repeat_ngram": partial(count, most=positions, least=0),
        "length_penalty": partial(number, above=-20, below=20),
        "repetition_penalty": partial(number, above=0, below=math.inf),
        "early_stopping": partial(choice, choices=[True, False, "never"]),
        "temperature": partial(number, above=0, below=math.inf),
        "top_k": partial(count, most=2**31 - 1, least=0),
        "top_p": share,
        "seed": partial(count, most=2**64 - 1, least=0),
    }
    given: dict[str, Any] = {name: checks[name](name, value) for name, value in known(options, Options).items()}

    given.pop("seed", None)
    n_best = given.pop("n_best", 1)
    if warps := {name: given.pop(name) for name in ("temperature", "top_k", "top_p") if name in given}:
        if max(given.setdefault("beam", 1), n_best) > 1:
            raise UsageError(
                f"Sampling follows one hypothesis, so {' and '.join(warps)} can't go with a beam or n_best. "
                "Leave out one or the other. For several samples, repeat the prompt."
            )
        given["sampling"] = replace(defaults.sampling or Sampling(), **warps)
    elif "beam" in given or n_best > 1:
        given["sampling"] = None
    elif defaults.sampling and defaults.beam > 1:
        raise UsageError(
            "The model asks for sampling within a beam, which regard doesn't do. "
            "Give a beam to search, or a temperature to sample."
        )
    if "max_new_tokens" in given:
        given["max_length"] = None
    if "min_new_tokens" in given:
        given["min_length"] = 0
    if n_best > given.setdefault("beam", max(defaults.beam, n_best)):
        raise UsageError(f"n_best is {n_best}, which is more than a beam of {given['beam']} can find. Widen it.")
    return replace(defaults, **given)
