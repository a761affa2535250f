"""Compiled: beam search, with the semantics of `transformers`. Greedy search is a beam of one.

`propose` writes a step's rows and wishes, a backend answers them, and `advance` reads the answers.
Where a search samples, `draw` comes between the last two.
"""

import math

from regard.decoding.rules import forced_token, is_end, make_wishes, penalised
from regard.decoding.sampling import sample
from regard.decoding.state import FINISHED, NO_TOKEN, Effect, Round, Search, Stopping
from regard.native.language import compiled, entry, pointer_to
from regard.native.structs import Ints
from regard.step import ALL_LOGITS, NO_PARENT

as_search = pointer_to(Search)


@entry
def propose(round: Round) -> int:
    """Returns the number of rows."""
    step, row = round.step, 0
    for lane in range(round.lane_count):
        if round.searches[lane]:
            search = as_search(round.searches[lane])
            search.first_row = row
            for beam in range(search.running):
                history = search.tokens[search.length % 2, beam]
                step.tokens[row], step.lanes[row] = history[search.opening + search.length - 1], lane
                step.parents[row] = search.parents[beam] if search.length else NO_PARENT
                make_wishes(round, search, row, history)
                row += 1
    return row


@entry
def draw(round: Round) -> int:
    for lane in range(round.lane_count):
        if round.searches[lane]:
            search = as_search(round.searches[lane])
            if round.step.extras[search.first_row] & ALL_LOGITS:
                search.drawn = sample(round, search)
    return 0


@compiled
def log_add(a: float, b: float) -> float:
    return max(a, b) + math.log(1 + math.exp(-abs(a - b)))


@compiled
def rank(round: Round, search: Search, beam: int, token: int, gain: float, log_probability: float) -> None:
    """Enters a continuation among the search's best. In a tie, the earlier entry stays ahead."""
    now, size = search.length % 2, search.rules.beam * (1 + search.rules.end_count)
    score, place = search.scores[now, beam] + gain, round.ranked
    while place > 0 and score > round.scores[place - 1]:
        round.parents[place], round.tokens[place] = round.parents[place - 1], round.tokens[place - 1]
        round.scores[place], round.log_probabilities[place] = (
            round.scores[place - 1],
            round.log_probabilities[place - 1],
        )
        place -= 1
    round.parents[place], round.tokens[place], round.scores[place] = beam, token, score
    round.log_probabilities[place] = search.log_probabilities[now, beam] + log_probability
    round.ranked = min(round.ranked + 1, size)


@compiled
def rank_continuations(round: Round, search: Search, beam: int) -> None:
    rules, step, row = search.rules, round.step, search.first_row + beam
    named, effects = step.named_logits[row], round.effects[row]
    normaliser = float(step.rest[row])
    for index in range(step.named_count[row]):
        normaliser = log_add(normaliser, named[index])
    if forced_token(search) != NO_TOKEN:
        rank(round, search, beam, forced_token(search), 0.0, named[0] - normaliser)
        return

    allowed = 0.0  # the log of the probability that the rules leave, if that is to be made 1 again
    if rules.renormalize:
        allowed = step.rest[row] - normaliser
        for index in range(step.named_count[row]):
            if effects[index] == Effect.PENALISED:
                allowed = log_add(allowed, penalised(rules, named[index], normaliser))

    if rules.samples:
        if search.drawn != NO_TOKEN:
            logit = step.logits[row, search.drawn]
            gain = logit - normaliser
            for index in range(step.named_count[row]):
                if step.named[row, index] == search.drawn:
                    gain = penalised(rules, logit, normaliser)
            rank(round, search, beam, search.drawn, gain - allowed, logit - normaliser)
        return
    for index in range(step.wanted[row]):
        if step.best[row, index] != NO_TOKEN:
            log_probability = step.best_logits[row, index] - normaliser
            rank(round, search, beam, step.best[row, index], log_probability - allowed, log_probability)
    for index in range(step.named_count[row]):
        if effects[index] == Effect.PENALISED:
            gain = penalised(rules, named[index], normaliser) - allowed
            rank(round, search, beam, step.named[row, index], gain, named[index] - normaliser)


@compiled
def copy(source: Ints, target: Ints, count: int) -> None:
    for place in range(count):
        target[place] = source[place]


@compiled
def adopt(round: Round, search: Search, choice: int, group: int, place: int, score: float) -> None:
    """Writes a ranked continuation into one of the search's sets of hypotheses."""
    tokens, length = search.tokens[group, place], search.opening + search.length
    copy(search.tokens[search.length % 2, round.parents[choice]], tokens, length)
    tokens[length] = round.tokens[choice]
    search.scores[group, place], search.log_probabilities[group, place] = score, round.log_probabilities[choice]


@compiled
def finish(round: Round, search: Search, choice: int) -> None:
    """Keeps the best `beam` finished hypotheses, in order."""
    scores, log_probabilities, lengths = search.scores[FINISHED], search.log_probabilities[FINISHED], search.lengths
    score = round.scores[choice] / math.pow(search.length + 1, search.rules.length_penalty)
    place = search.rules.beam - 1
    if lengths[place] and score <= scores[place]:
        return
    while place > 0 and (not lengths[place - 1] or score > scores[place - 1]):
        copy(search.tokens[FINISHED, place - 1], search.tokens[FINISHED, place], search.opening + lengths[place - 1])
        scores[place], log_probabilities[place] = scores[place - 1], log_probabilities[place - 1]
        lengths[place] = lengths[place - 1]
        place -= 1
    adopt(round, search, choice, FINISHED, place, score)
    lengths[place] = search.length + 1


@compiled
def may_improve(search: Search) -> bool:
    rules, worst = search.rules, search.rules.beam - 1
    if not search.lengths[worst]:
        return True
    if rules.stopping == Stopping.AT_ONCE:
        return False
    patient = rules.stopping == Stopping.WHEN_UNABLE_TO_IMPROVE and rules.length_penalty > 0
    hope = search.scores[search.length % 2, 0] / math.pow(
        search.limit if patient else search.length, rules.length_penalty
    )
    return bool(hope > search.scores[FINISHED, worst])


@compiled
def grow(round: Round, search: Search) -> bool:
    """Takes one search a token further. Tells whether it goes on."""
    round.ranked = 0
    for beam in range(search.running):
        rank_continuations(round, search, beam)

    rules, running = search.rules, 0
    may_end = search.length + 1 >= search.forced_count  # a forced target is scored to its end, whatever it holds
    for choice in range(round.ranked):
        if search.length + 1 == search.limit or (may_end and is_end(rules, round.tokens[choice])):
            if choice < rules.beam:
                finish(round, search, choice)
        elif running < rules.beam:
            adopt(round, search, choice, 1 - search.length % 2, running, round.scores[choice])
            search.parents[running] = search.first_row + round.parents[choice]
            running += 1
    search.running = running
    search.length += 1
    return running > 0 and may_improve(search)


@entry
def advance(round: Round) -> int:
    """Returns the number of searches that have ended."""
    ended = 0
    for lane in range(round.lane_count):
        if round.searches[lane] and not grow(round, as_search(round.searches[lane])):
            round.ended[ended] = lane
            ended += 1
        round.latest[lane] = round.tokens[0]
    return ended
