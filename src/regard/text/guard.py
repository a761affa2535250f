"""Tells when a model has lost its way."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from regard.decoding.state import Hypothesis, Request

RUN = 4  # tokens that seldom recur by chance
SHORTEST_JUDGED = 8  # source tokens; fewer may well become a single word
FEWEST_WORDS = 5  # in small letters, for a copy to be known
UNTRANSLATED, TRANSLATED = 0.6, 0.25  # shares of copied words. Between them lie pairs of close languages
NEARLY = 0.75  # of a copy's confidence. With less, the text may be in the target language already
LEAST_RATIO = 0.4  # of target tokens to source tokens


def sound(request: Request, hypotheses: Iterable[Hypothesis]) -> Iterator[Hypothesis]:
    """Those that came to an end, and don't repeat themselves far more than their source does."""
    for hypothesis in hypotheses:
        tokens = hypothesis.tokens
        allowed = 4 + len(tokens) // 6
        loops = len(tokens) - len(set(tokens)) > allowed and _repeats(tokens) > allowed + 1.5 * _repeats(request.source)
        if len(tokens) < request.limit and not loops:
            yield hypothesis


def wary(request: Request, length: int) -> Request:
    """A search that can neither loop nor end at once, for a source of `length` tokens."""
    least = max(length // 2, 1) + len(request.forced)
    return replace(request, settings=replace(request.settings, no_repeat_ngram=RUN - 1, min_new_tokens=least))


def greedy(request: Request) -> Request:
    """A copy of the source is very likely once begun, so a beam may end on one that greedy search never starts."""
    return replace(request, settings=replace(request.settings, beam=1))


def onward(request: Request, hypothesis: Hypothesis) -> Request:
    """The same words, but for the end token."""
    settings = replace(request.settings, min_new_tokens=len(hypothesis.tokens))
    return replace(request, settings=settings, forced=hypothesis.tokens[:-1])


def copied(source: str, target: str) -> float:
    """The share of the source's ordinary words that are in the target too. Too few tell nothing."""
    words = set(filter(str.islower, source.split()))
    return len(words.intersection(target.split())) / len(words) if len(words) >= FEWEST_WORDS else 0.0


def is_short(source: int, target: int) -> bool:
    return source >= SHORTEST_JUDGED and target < LEAST_RATIO * source


def says_more(tokens: int, before: int) -> bool:
    """If a second try doesn't, the target language may just be terse."""
    return tokens > 1.5 * before


def _repeats(tokens: Sequence[int]) -> int:
    runs = list(zip(*(tokens[skip:] for skip in range(RUN)), strict=False))
    return len(runs) - len(set(runs))
