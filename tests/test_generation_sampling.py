"""Samples follow the distribution that `transformers` draws from, and their seed."""

import numpy as np
import pytest
import torch
import transformers
from checkpoints_editing import copy, edit_json
from checkpoints_zoo import ENGLISH
from harness import FLOAT_TARGETS, INT8_TARGETS, load_on

import regard

FLOAT, INT8 = FLOAT_TARGETS[0], INT8_TARGETS[0]
PROMPT = ENGLISH[0]


def their_distributions(folder, model, tokens, options):
    """For each of `tokens`, the probabilities that it should have been drawn with. [tokens, vocabulary]"""
    both = model.checkpoint.config.encoder
    theirs = (transformers.AutoModelForSeq2SeqLM if both else transformers.AutoModelForCausalLM).from_pretrained(folder)
    ids, rows = torch.tensor(model.checkpoint.tokenizer.encode([PROMPT])), []
    options = {"top_k": 0, "num_beams": 1} | options
    options["no_repeat_ngram_size"] = options.pop("no_repeat_ngram", None)

    class Follow(transformers.LogitsProcessor):
        def __call__(self, _, scores):
            rows.append(scores[0].double().softmax(0).numpy())
            return torch.nn.functional.one_hot(torch.tensor([tokens[len(rows) - 1]]), scores.shape[1]).log()

    processors = theirs._get_logits_processor  # its own argument would put ours before the warpers
    theirs._get_logits_processor = lambda **given: transformers.LogitsProcessorList([*processors(**given), Follow()])
    theirs.generate(ids, attention_mask=torch.ones_like(ids), do_sample=True, **options)
    return rows


@pytest.mark.parametrize(
    ("name", "backend", "options"),
    [
        ("gpt2", "reference", {"temperature": 1.0}),
        ("gpt2", FLOAT, {"temperature": 1.0}),
        ("gpt2", FLOAT, {"temperature": 0.3}),
        ("gpt2", FLOAT, {"top_k": 1}),
        ("gpt2", FLOAT, {"top_k": 7, "no_repeat_ngram": 1}),
        ("gpt2", FLOAT, {"top_k": 10_000, "top_p": 0.9}),
        ("gpt2", FLOAT, {"top_p": 1e-6}),
        ("gpt2", FLOAT, {"temperature": 0.6, "top_k": 80, "top_p": 0.7, "repetition_penalty": 1.5}),
        ("t5", FLOAT, {"temperature": 2.0, "top_p": 0.95, "min_new_tokens": 20}),
        ("bart", FLOAT, {"temperature": 3.0, "top_k": 60, "min_new_tokens": 20}),
        ("marian_separate", FLOAT, {"temperature": 1.5, "repetition_penalty": 1.3, "min_new_tokens": 20}),
    ],
)
def test_each_token_is_the_one_that_its_chance_picks_from_their_distribution(zoo, name, backend, options):
    model, options = load_on(zoo(name), backend), options | {"max_new_tokens": 30}
    tokens = model.generate(PROMPT, seed=5, **options).token_ids
    chances = np.random.default_rng(np.random.SeedSequence(5).spawn(1)[0]).random(30)
    rows = their_distributions(zoo(name), model, tokens, options)
    assert len(rows) == len(tokens)
    for token, chance, row in zip(tokens, chances, rows, strict=False):
        assert row[token] > 0
        assert row[:token].sum() - 1e-4 <= chance <= row[: token + 1].sum() + 1e-4


@pytest.mark.parametrize(("backend", "options"), [(FLOAT, {"top_p": 0.3}), (INT8, {"temperature": 0.5})])
def test_a_repeated_prompt_gives_independent_samples(zoo, backend, options):
    model, options, draws = load_on(zoo("gpt2"), backend), options | {"max_new_tokens": 1}, 2000
    expected = draws * their_distributions(zoo("gpt2"), model, [1], options)[0]
    tokens = [each.token_ids[0] for each in model.generate([PROMPT] * draws, seed=0, **options)]
    counts = np.bincount(tokens, minlength=len(expected))
    assert not counts[expected == 0].any()
    common = expected >= 5
    chi_squared = (np.square(counts - expected)[common] / expected[common]).sum()
    assert chi_squared < common.sum() + 4 * np.sqrt(2 * common.sum())


@pytest.mark.parametrize("backend", [FLOAT, INT8])
@pytest.mark.parametrize("name", ["gpt2", "marian"])
def test_a_seed_and_a_place_fix_the_sample(zoo, name, backend):
    one, three = load_on(zoo(name), backend, 1), load_on(zoo(name), backend, 3)
    prompts, options = ENGLISH * 14, {"temperature": 2.0, "top_p": 0.9, "max_new_tokens": 10, "min_new_tokens": 5}
    samples = one.generate(prompts, seed=1, **options)
    assert three.generate(prompts, seed=1, **options) == samples
    assert list(three.generate_stream(prompts, seed=1, **options)) == samples
    assert three.generate(prompts[0], seed=1, **options) == samples[0]
    assert three.generate(["Another.", prompts[1]], seed=1, **options)[1] == samples[1]
    assert one.generate(prompts[:9], seed=2, **options) != samples[:9]
    assert one.generate(prompts[:9], **options) != one.generate(prompts[:9], **options)


def test_samples_and_searches_share_a_batch(zoo):
    model = load_on(zoo("gpt2"), INT8, 1)
    calls = [{"beam": 3}, {"top_k": 9, "seed": 0}, {}]
    streams = [model.stream_text(PROMPT, max_new_tokens=150, **options) for options in calls]
    together = ["".join(stream) for stream in streams]
    assert together == [model.generate(PROMPT, max_new_tokens=150, **options).text for options in calls]


def test_a_samples_score_is_the_models_own(zoo):
    model = load_on(zoo("gpt2"), FLOAT)
    greedy, sample = (model.generate(PROMPT, max_new_tokens=9, repetition_penalty=1.1, top_k=k) for k in (None, 1))
    assert (sample.token_ids, sample.score) == (greedy.token_ids, pytest.approx(greedy.score))


def test_a_checkpoint_that_samples(zoo, tmp_path):
    folder, warps = copy(zoo("t5"), tmp_path), {"temperature": 3.0, "top_k": 20, "top_p": 0.9}
    edit_json(folder / "generation_config.json", do_sample=True, max_new_tokens=9, **warps)
    model, plain = load_on(folder, FLOAT), load_on(zoo("t5"), FLOAT)
    for options in ({}, {"top_k": 0}):
        assert model.generate(ENGLISH, seed=3, **options) == plain.generate(
            ENGLISH, seed=3, max_new_tokens=9, **warps | options
        )
    assert model.generate(ENGLISH, beam=1) == plain.generate(ENGLISH, max_new_tokens=9)
    assert model.translate(ENGLISH, "de", beam=1) == plain.translate(ENGLISH, "de", beam=1)

    edit_json(folder / "generation_config.json", num_beams=2)
    with pytest.raises(regard.UsageError, match="sampling within a beam"):
        load_on(folder, "reference").generate(PROMPT)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"temperature": 1, "beam": 2}, "temperature can't go with a beam"),
        ({"top_p": 0.5, "n_best": 2}, "repeat the prompt"),
        ({"temperature": 0}, "temperature must be"),
        ({"top_p": 0}, "top_p must be"),
        ({"top_p": 1.1}, "top_p must be"),
        ({"top_k": -1}, "top_k must be"),
        ({"seed": 0.5}, "seed must be"),
    ],
)
def test_wrong_options(zoo, options, message):
    with pytest.raises(regard.UsageError, match=message):
        load_on(zoo("gpt2"), "reference").generate(PROMPT, **options)


def test_nothing_left_to_draw_is_an_error(zoo):
    with pytest.raises(regard.Error, match="no output"):
        load_on(zoo("marian_separate"), FLOAT).generate(
            PROMPT, top_k=5, top_p=0.5, no_repeat_ngram=1, min_new_tokens=190, max_new_tokens=190
        )
