"""Which words of a translation stand for which of its source, read from cross-attention."""

from collections.abc import Callable, Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from regard.decoding.trail import early_and_late
from regard.parameters import Floats
from regard.text.prose import Span

Spans = NDArray[np.float64]  # [count, 2]; an offset within a stretch that was rewritten needn't be whole


def token_alignment(weights: Floats) -> Floats:
    """For the token that each step writes, a distribution over the source's. [layers, heads, steps, keys] in."""
    return _blended(early_and_late(weights.transpose(2, 0, 1, 3)))


def _blended(attention: Floats) -> Floats:
    """Late layers look at what they are about to translate. In some models, such as T5 and BART, the first layer
    looks back at the token just written, and more sharply. It counts if it agrees with them.
    """
    early, late = map(_balanced, attention.swapaxes(0, 1))
    shifted = np.concatenate([early[1:], late[-1:]])
    return _shares(2 * shifted + late) if (shifted * late).sum() > (early * late).sum() else late


def _balanced(weights: Floats) -> Floats:
    """Damps the tokens on which idle heads rest."""
    weights = _shares(weights) + 1e-6
    return _shares(weights / weights.sum(0))


def _shares(weights: Floats) -> Floats:
    shares: Floats = weights / np.maximum(weights.sum(1, keepdims=True), 1e-30)
    return shares


class Alignment(NamedTuple):
    """Each side is cut into tokens or into words."""

    source: Spans
    target: Spans
    weights: Floats  # [target, source]; a row sums to 1, or to 0 if nothing is known of it

    @classmethod
    def of_tokens(cls, source: Spans, target: Spans, attention: Floats) -> Self:
        text = source[:, 0] < source[:, 1]  # not a prefix, a tag or an end token
        text |= not text.any()
        return cls(source[text], target, _blended(attention[:, :, text]))

    def of_words(self, source: Sequence[Span], target: Sequence[Span], known: Mapping[Span, Span]) -> Self:
        """`known` holds pairs of these words that are certain to stand for each other."""
        columns, rows = spans_of(source), spans_of(target)
        weights = _shares(_touching(rows, self.target)) @ self.weights @ _shares(_touching(self.source, columns))
        for original, translation in known.items():
            row, column = target.index(translation), source.index(original)
            weights[row], weights[:, column] = 0, 0
            weights[row, column] = 1
        return type(self)(columns, rows, _shares(weights))

    def share_of(self, start: float, end: float) -> Floats:
        """For each target word, how much of it stands for this stretch of the source."""
        starts, ends = self.source.T
        inside = np.maximum(np.minimum(ends, end) - np.maximum(starts, start), 0) / (ends - starts)
        shares: Floats = self.weights @ inside.astype(np.float32)
        return shares

    def links(self) -> list[tuple[int, int]]:
        """Pairs of a source word and a target word, of which one is the other's best and a fair match."""
        weights = self.weights
        best = (weights == weights.max(0)) | (weights == weights.max(1, keepdims=True))
        return [(int(source), int(target)) for source, target in np.argwhere((best & (weights > 0.25)).T)]


def run_around(shares: Floats, first: int, stop: int, free: Sequence[bool]) -> tuple[int, int]:
    """Widens a run of words over `free` ones, as far as they belong to it on balance."""

    def reach(places: range) -> int:
        gains = [0.0]
        for place in places:
            if not free[place]:
                break
            gains.append(gains[-1] + shares[place] - 0.5)
        return gains.index(max(gains))

    return first - reach(range(first - 1, -1, -1)), stop + reach(range(stop, len(shares)))


def cut_scores(before: Floats) -> Floats:
    """For each place between words, both ends included, how well it parts those that come `before` from the rest."""
    return np.concatenate([np.zeros(1, np.float32), np.cumsum(before - 0.5)])


def token_spans(decode: Callable[[Sequence[int]], str], tokens: Sequence[int], text: str) -> Spans:
    """Where in `text` each token lies, with any space before it. Any kind of vocabulary can tell this much."""
    decoded = decode(tokens)
    ends = np.array([*(len(decode(tokens[:count])) for count in range(len(tokens))), len(decoded)], np.float64)
    ends = np.minimum.accumulate(ends[::-1])[::-1]  # half a character can be longer than a whole one
    if decoded != text:  # it was normalised
        same = SequenceMatcher(None, decoded, text, autojunk=False).get_matching_blocks()
        ends = moved(ends, [(a, a + size) for a, _, size in same], [(b, b + size) for _, b, size in same])
    return np.stack([ends[:-1], ends[1:]], axis=1)


def moved(offsets: Spans, old: Sequence[Span], new: Sequence[Span]) -> Spans:
    """The offsets in a text whose `old` stretches, which are in order, have become the `new` ones."""
    if not old:
        return offsets
    before, after = (np.array([0, *np.ravel(spans)], np.float64) for spans in (old, new))
    found: Spans = np.interp(offsets, before, after) + np.maximum(offsets - before[-1], 0)
    return found


def spans_of(spans: Sequence[Span]) -> Spans:
    return np.array(spans, np.float64).reshape(-1, 2)


def _touching(these: Spans, those: Spans) -> Floats:
    overlap = np.minimum(these[:, None, 1], those[:, 1]) - np.maximum(these[:, None, 0], those[:, 0])
    return (overlap > 0).astype(np.float32)
