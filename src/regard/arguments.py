"""Checks on what callers pass in, each with a message that says what would be right."""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, Literal, TypedDict

from regard.decoding.batch import MAX_BEAM
from regard.errors import InputError, UsageError
from regard.settings import Sampling, Settings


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


def choice(name: str, value: object, choices: Collection[object]) -> object:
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
    if isinstance(given, bytes) or not isinstance(given, Iterable):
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
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        if name not in checks:
            raise UsageError(f"There is no option {name!r}. There are: {', '.join(checks)}.")
        given[name] = checks[name](name, value)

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
