"""A vector for each word, in its context."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from regard.config import Config
from regard.decoding.crew import outcome
from regard.errors import UsageError
from regard.parameters import Floats
from regard.step import Encoder
from regard.text.words import word_spans
from regard.vectors.encoders import Encoders
from regard.vectors.reading import Reading


@dataclass(frozen=True, eq=False)
class Word:
    """`sentence[start:end] == text`."""

    text: str
    start: int
    end: int
    vector: Floats = field(repr=False)


def chosen_layers(config: Config, asked: Any) -> list[int]:
    """Counted as `hidden_states` is in transformers: 0 is the embeddings, and -1 the output."""
    last = config.first.layers
    if asked is None:  # with pre-norm, only the output is normalised, and the others would swamp it
        return [last] if config.pre_norm else list(range(max(last - 3, 1), last + 1))
    given = list(asked) if isinstance(asked, Sequence | np.ndarray) else []
    if not given or not all(isinstance(layer, Integral) and -last - 1 <= int(layer) <= last for layer in given):
        raise UsageError(f"layers must be a list of whole numbers from {-last - 1} to {last}, not {asked!r}.")
    return sorted({int(layer) % (last + 1) for layer in given})


def words_in_context(encoders: Encoders, reading: Reading, text: str, layers: list[int]) -> list[Word]:
    ids, spans = reading.side.encode_with_spans(reading.cased(text))
    if not (places := word_spans(text)):
        return []
    states = _states(encoders, reading, ids, layers)
    rows = [row for row, (start, end) in enumerate(spans) if start < end] or [0]
    starts, ends = ([spans[row][side] for row in rows] for side in (0, 1))
    words = []
    for start, end in places:
        first = min(bisect_right(ends, start), len(rows) - 1)
        stop = max(bisect_left(starts, end), first + 1)  # a word that the tokenizer drops gets its neighbour's
        words.append(Word(text[start:end], start, end, states[rows[first:stop]].mean(0)))
    return words


def _states(encoders: Encoders, reading: Reading, ids: list[int], layers: list[int]) -> Floats:
    """[tokens, d_model], however many tokens there are."""
    before, after = reading.side.before, reading.side.after

    def encode(start: int, stop: int, kept: slice, encoder: Encoder) -> Floats:
        return encoder.encode([[*before, *inner[start:stop], *after]], layers)[kept]

    inner = ids[len(before) : len(ids) - len(after)]
    if len(ids) <= reading.window:
        return encoders.run(partial(encode, 0, len(inner), slice(None)))
    windows = _overlapping(len(inner), reading.window - len(before) - len(after), len(before))
    futures = encoders.submit(partial(encode, *window) for window in windows)
    try:
        return np.concatenate([outcome(future) for future in futures])
    finally:
        for future in futures:
            future.cancel()


def _overlapping(length: int, room: int, offset: int) -> Iterator[tuple[int, int, slice]]:
    """Each window's start and stop, and which of its states count: those with context on both sides."""
    margin = room // 8
    for first in range(0, length, room - 2 * margin):
        start, stop = max(min(first - margin, length - room), 0), min(first + room - 2 * margin, length)
        yield start, start + room, slice(first - start + offset if first else 0, stop - start + offset)
