"""Compiled: the rules on what may come next, as wishes for a step. They follow `transformers`."""

from regard.decoding.state import NO_TOKEN, SAMPLING_SHORTLIST, Effect, Round, Rules, Search
from regard.native.language import compiled
from regard.native.structs import Ints
from regard.step import ALL_LOGITS


@compiled
def forced_token(search: Search) -> int:
    if search.length + 1 == search.limit and search.rules.forced_end != NO_TOKEN:
        return search.rules.forced_end
    return int(search.forced[search.length]) if search.length < search.forced_count else NO_TOKEN


@compiled
def is_end(rules: Rules, token: int) -> bool:
    found = False
    for index in range(rules.end_count):
        found |= rules.ends[index] == token
    return found


@compiled
def name(round: Round, row: int, token: int, effect: int) -> None:
    """Names an id, unless the row has already. `places` is trusted only if `named` agrees, so it needs no clearing."""
    step, place = round.step, round.places[token]
    count = step.named_count[row]
    if place >= count or step.named[row, place] != token:
        step.named[row, count], round.effects[row, count], round.places[token] = token, effect, count
        step.named_count[row] = count + 1


@compiled
def same(a: Ints, b: Ints, count: int) -> bool:
    place = 0
    while place < count and a[place] == b[place]:
        place += 1
    return place == count


@compiled
def make_wishes(round: Round, search: Search, row: int, history: Ints) -> None:
    rules, step, length = search.rules, round.step, search.opening + search.length  # the opening is history too
    step.named_count[row], step.extras[row] = 0, search.extras
    if forced_token(search) != NO_TOKEN:
        step.wanted[row] = 0
        name(round, row, forced_token(search), Effect.BANNED)
        return
    # If end tokens rank high, a full beam must still be left to go on.
    step.wanted[row] = 1 if rules.beam == 1 else rules.beam + rules.end_count
    if rules.samples:
        step.wanted[row], step.extras[row] = SAMPLING_SHORTLIST, search.extras | ALL_LOGITS

    if search.length < rules.min_new_tokens:
        for index in range(rules.end_count):
            name(round, row, rules.ends[index], Effect.BANNED)
    for index in range(rules.banned_count):
        prefix = rules.banned_lengths[index] - 1
        if prefix <= length and same(rules.banned[index], history[length - prefix :], prefix):
            name(round, row, rules.banned[index, prefix], Effect.BANNED)
    if rules.no_repeat_ngram:
        prefix = rules.no_repeat_ngram - 1
        for start in range(length - prefix):
            if same(history[start:], history[length - prefix :], prefix):
                name(round, row, history[start + prefix], Effect.BANNED)
    if rules.repetition_penalty != 1:
        for place in range(length):
            name(round, row, history[place], Effect.PENALISED)


@compiled
def penalised(rules: Rules, logit: float, normaliser: float) -> float:
    """A repeated token's score. Greedy search penalises the logit, and beam search the log-probability."""
    if rules.beam > 1:
        return (logit - normaliser) * rules.repetition_penalty
    return (logit * rules.repetition_penalty if logit < 0 else logit / rules.repetition_penalty) - normaliser
