"""Compiled: draws a token at random. As in `transformers`, the rules come first, then temperature, top-k and top-p."""

import math

from regard.decoding.rules import penalised
from regard.decoding.state import NO_TOKEN, Effect, Round, Search
from regard.native.language import compiled
from regard.native.structs import Doubles


@compiled
def apply_rules(round: Round, search: Search) -> None:
    """Fills `round.weights` with the logits that the rules leave."""
    step, row = round.step, search.first_row
    logits = step.logits[row]
    for index in range(step.wanted[row]):  # in int8, the ranked and the named logits are more exact than the rest
        if step.best[row, index] != NO_TOKEN:
            logits[step.best[row, index]] = step.best_logits[row, index]
    for token in range(round.vocabulary):
        round.weights[token] = logits[token]
    for index in range(step.named_count[row]):
        token, banned = step.named[row, index], round.effects[row, index] == Effect.BANNED
        logits[token] = step.named_logits[row, index]
        round.weights[token] = -math.inf if banned else penalised(search.rules, logits[token], 0.0)


@compiled
def cutoff(values: Doubles, count: int, goal: float, weighted: bool) -> float:
    """The value at which, from the largest down, their number (or their sum, if `weighted`) reaches `goal`.

    This is quickselect, which is much faster than sorting a vocabulary. It overwrites `values`.
    """
    pivot = 0.0
    while count:
        pivot, above, equal = values[count // 2], 0.0, 0.0
        for index in range(count):
            size = values[index] if weighted else 1.0
            above += size if values[index] > pivot else 0.0
            equal += size if values[index] == pivot else 0.0
        if above < goal <= above + equal:
            break
        upward, kept = goal <= above, 0
        if not upward:
            goal -= above + equal
        for index in range(count):
            value = values[kept] = values[index]
            kept += value > pivot if upward else value < pivot
        count = kept
    return pivot


@compiled
def keep_best(round: Round, count: int, goal: float, weighted: bool) -> int:
    """Drops the candidates below the `cutoff`, and returns how many are left."""
    for index in range(count):
        round.spare[index] = round.weights[index]
    least, kept = cutoff(round.spare, count, goal, weighted), 0
    for index in range(count):
        weight = round.weights[index]
        round.weights[kept], round.candidates[kept] = weight, round.candidates[index]
        kept += weight >= least
    return kept


@compiled
def total(values: Doubles, count: int) -> float:
    result = 0.0
    for index in range(count):
        result += values[index]
    return result


@compiled
def sample(round: Round, search: Search) -> int:
    """Gives NO_TOKEN if the rules leave none."""
    rules, weights, count, highest = search.rules, round.weights, round.vocabulary, -math.inf
    apply_rules(round, search)
    for token in range(count):
        round.candidates[token], highest = token, max(highest, weights[token])
    if 0 < rules.top_k < count:
        count = keep_best(round, count, rules.top_k, False)
    for index in range(count):
        weights[index] = math.exp((weights[index] - highest) / rules.temperature)
    if rules.top_p < 1:
        count = keep_best(round, count, rules.top_p * total(weights, count), True)

    mark, passed = search.chances[search.length] * total(weights, count), 0.0
    for index in range(count):
        passed += weights[index]
        if passed > mark:
            return int(round.candidates[index])
    return NO_TOKEN
