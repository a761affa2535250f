"""Checks on what callers pass in, each with a message that says what would be right."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

from regard.decoding.batch import ROWS
from regard.errors import InputError, UsageError
from regard.settings import Settings


def choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise UsageError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")


def count(name: str, value: Any, most: int, least: int = 1) -> Any:
    """None passes: it stands for the default."""
    if value is not None and not (isinstance(value, Integral) and least <= int(value) <= most):
        raise UsageError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return value


def number(name: str, value: Any, above: float, below: float) -> None:
    if not (isinstance(value, Real) and above < float(value) < below):
        raise UsageError(f"{name} must be a number between {above} and {below}, not {value!r}.")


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


def settings(defaults: Settings, options: dict[str, Any], positions: int) -> Settings:
    checks = {
        "beam": lambda name, value: count(name, value, most=ROWS),
        "max_new_tokens": lambda name, value: count(name, value, most=positions),
        "min_new_tokens": lambda name, value: count(name, value, most=positions, least=0),
        "no_repeat_ngram": lambda name, value: count(name, value, most=positions, least=0),
        "length_penalty": lambda name, value: number(name, value, -20, 20),
        "repetition_penalty": lambda name, value: number(name, value, 0, math.inf),
        "early_stopping": lambda name, value: choice(name, value, [True, False, "never"]),
    }
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        if name not in checks:
            raise UsageError(f"There is no option {name!r}. There are: {', '.join(checks)} and n_best.")
        checks[name](name, value)  # type: ignore[no-untyped-call]
    return replace(defaults, **given)
