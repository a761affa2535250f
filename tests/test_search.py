"""The search under random settings, against `transformers`, and the step's contract."""

import random
from dataclasses import replace

import numpy as np
import pytest
from checkpoints_zoo import ENGLISH
from harness import FLOAT_TARGETS, INT8_TARGETS, load_on, oracle

import regard
from regard.decoding.scheduler import Scheduler
from regard.decoding.state import Request
from regard.step import ALL_LOGITS, NO_PARENT, Step


@pytest.mark.parametrize("seed", range(120))
def test_random_settings_give_the_same_hypotheses_and_scores(zoo, seed):
    pick = random.Random(seed).choice
    folder = zoo(pick(["t5", "marian", "nllb"]))
    model, prompt = load_on(folder, FLOAT_TARGETS[0]), pick(ENGLISH)
    likely = model.generate(prompt, max_new_tokens=12).token_ids * 2
    end = model.checkpoint.settings.ends[0]
    usable = [token for token in likely if token != end]
    settings = replace(
        model.checkpoint.settings,
        beam=pick([1, 2, 3, 5]),
        ends=pick([(end,), (end,), (end, usable[-1])]),
        length_penalty=pick([1.0, 0.0, 0.6, 2.0, -0.5]),
        early_stopping=pick([False, True, "never"]),
        min_new_tokens=pick([0, 0, 7]),
        forced_start=pick([(), (usable[0],)]),
        forced_end=pick([None, end]),
        banned=pick([(), ((usable[1],),), (tuple(usable[:2]), tuple(usable[1:4]))]),
        no_repeat_ngram=pick([0, 0, 1, 2, 3]),
        repetition_penalty=pick([1.0, 1.0, 1.4, 0.8]),
        renormalize=pick([False, True]),
    )
    if usable[-1] in (usable[0], usable[1]):  # transformers never bans an end token, and stops at a forced one
        settings = replace(settings, ends=(end,))
    limit = pick([2, 9, 25])
    expected = oracle(folder).generate(
        prompt,
        num_beams=settings.beam,
        num_return_sequences=settings.beam,
        max_new_tokens=limit,
        min_new_tokens=settings.min_new_tokens,
        eos_token_id=list(settings.ends),
        forced_bos_token_id=next(iter(settings.forced_start), None),
        forced_eos_token_id=settings.forced_end,
        bad_words_ids=[list(sequence) for sequence in settings.banned] or None,
        no_repeat_ngram_size=settings.no_repeat_ngram,
        repetition_penalty=settings.repetition_penalty,
        renormalize_logits=settings.renormalize,
        **(
            {"length_penalty": settings.length_penalty, "early_stopping": settings.early_stopping}
            if settings.beam > 1
            else {}
        ),
    )
    expected = [(tokens, score) for tokens, score in expected if score is None or score > -1e6]  # its placeholders

    request = Request(model.checkpoint.tokenizer.encode([prompt])[0], settings, limit, settings.forced_start)
    found = Scheduler(model.backend, 1).submit([request]).result()[0]
    assert [each.tokens for each in found] == [tokens for tokens, _ in expected]
    if settings.beam > 1:
        assert [each.score for each in found] == pytest.approx([score for _, score in expected], rel=1e-4, abs=1e-5)


def answered(backend, source, seed, rows=9):
    rng, vocabulary = np.random.default_rng(seed), backend.config.decoder.vocabulary
    step = Step.allocate(rows, wanted=12, named=30, logits=vocabulary)
    step.parents[:], step.extras[:] = NO_PARENT, ALL_LOGITS
    step.tokens[:], step.wanted[:], step.named_count[:] = (rng.integers(0, top, rows) for top in (vocabulary, 13, 31))
    step.named[:] = [rng.choice(vocabulary, 30, replace=False) for _ in range(rows)]
    runner = backend.runner(rows)
    runner.admit(0, source)
    runner.step(step, rows)
    return step


@pytest.mark.parametrize("backend", ["reference", *FLOAT_TARGETS, *INT8_TARGETS])
@pytest.mark.parametrize("seed", range(3))
def test_a_step_grants_each_rows_wishes(zoo, backend, seed):
    model = load_on(zoo("m2m100"), backend)
    source = model.checkpoint.tokenizer.encode(ENGLISH[:1])[0]
    step = answered(model.backend, source, seed)
    exact = answered(load_on(zoo("m2m100"), "reference").backend, source, seed).logits
    tolerance = 0.3 if "int8" in backend else 1e-4
    for row, logits in enumerate(exact):
        named, best = step.named[row, : step.named_count[row]], step.best[row, : step.wanted[row]]
        others = np.delete(logits, named)
        assert len(set(best) - set(named)) == len(best)
        assert np.all(np.diff(step.best_logits[row, : len(best)]) <= 0)
        np.testing.assert_allclose(logits[best], -np.sort(-others)[: len(best)], atol=tolerance)
        np.testing.assert_allclose(step.best_logits[row, : len(best)], logits[best], atol=tolerance)
        np.testing.assert_allclose(step.named_logits[row, : len(named)], logits[named], atol=tolerance)
        np.testing.assert_allclose(step.rest[row], np.logaddexp.reduce(others), atol=tolerance)


def test_n_best(zoo):
    best = load_on(zoo("bart"), FLOAT_TARGETS[0]).generate(ENGLISH[0], beam=4, n_best=3)
    expected = oracle(zoo("bart")).generate(ENGLISH[0], num_beams=4, num_return_sequences=3)
    assert [(each.token_ids, pytest.approx(each.score, rel=1e-4)) for each in (best, *best.alternatives)] == expected


def test_a_beam_wider_than_the_vocabulary_allows(zoo):
    model = load_on(zoo("marian_separate"), INT8_TARGETS[0])
    banned = tuple((token,) for token in range(10, model.checkpoint.config.decoder.vocabulary))
    request = Request([5, 0], replace(model.checkpoint.settings, beam=64, banned=banned, forced_end=None), limit=1)
    found = Scheduler(model.backend, 1).submit([request]).result()[0]
    assert sorted(each.tokens for each in found) == [[token] for token in range(10)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"beam": 100}, "narrower --beam"), ({"no_repeat_ngram": 1, "min_new_tokens": 190}, "no output")],
)
def test_impossible_settings_in_a_checkpoint_are_an_error(zoo, changes, message):
    model = load_on(zoo("marian_separate"), INT8_TARGETS[0])
    request = Request([5, 0], replace(model.checkpoint.settings, **changes), limit=190)
    with pytest.raises(regard.Error, match=message):
        Scheduler(model.backend, 1).submit([request]).result()
