"""A decoder alone: search and scoring against `transformers`, and the limits on a prompt."""

import random
from functools import cache

import pytest
import torch
import transformers
from checkpoints_editing import copy, edit_json
from checkpoints_zoo import ENGLISH, GERMAN
from harness import FLOAT_TARGETS, INT8_TARGETS, load_on

import regard

FLOAT, INT8 = FLOAT_TARGETS[0], INT8_TARGETS[0]
EXACT = ["reference", FLOAT]
PROMPTS = ["", "T", "The cat, the cat, the", *ENGLISH[:3], " ".join(ENGLISH[:4])]
THEIR_NAMES = {"beam": "num_beams", "n_best": "num_return_sequences", "no_repeat_ngram": "no_repeat_ngram_size"}


@cache
def causal(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder).requires_grad_(False)


def ids_of(model, prompt):
    return model.checkpoint.tokenizer.encode([prompt])[0] or [model.checkpoint.settings.start]


def assert_as_in_transformers(folder, backend, prompt, **options):
    model = load_on(folder, backend)
    ids, best = torch.tensor([ids_of(model, prompt)]), model.generate(prompt, **options)
    output = causal(folder).generate(
        ids,
        attention_mask=torch.ones_like(ids),
        return_dict_in_generate=True,
        output_scores=True,
        **{THEIR_NAMES.get(name, name): value for name, value in options.items()},
    )
    found, expected = [best, *best.alternatives], output.sequences[:, ids.shape[1] :].tolist()
    if hasattr(output, "sequences_scores"):
        lengths = (output.beam_indices >= 0).sum(1).tolist()
        expected = [tokens[:length] for tokens, length in zip(expected, lengths, strict=True)]
        assert [each.score for each in found] == pytest.approx(output.sequences_scores.tolist(), rel=1e-4)
    assert [each.token_ids for each in found] == expected
    assert best.text == model.checkpoint.tokenizer.decode(expected[0])


@pytest.fixture(scope="module")
def ending(zoo, tmp_path_factory):
    """Untaught, the model never ends a text. This copy takes some of its favourite tokens for ends."""
    folder = copy(zoo("gpt2"), tmp_path_factory.mktemp("ending"))
    favourites = load_on(zoo("gpt2"), FLOAT).generate(ENGLISH[0], no_repeat_ngram=1, max_new_tokens=8).token_ids
    edit_json(folder / "generation_config.json", eos_token_id=favourites[3::2])
    return folder


@pytest.mark.parametrize("seed", range(40))
def test_random_settings(ending, seed):
    pick = random.Random(seed).choice
    beam = pick([1, 2, 4])
    options = {
        "max_new_tokens": pick([1, 9, 16]),
        "no_repeat_ngram": pick([0, 1, 2, 3]),
        "repetition_penalty": pick([1.0, 1.4, 3.0, 0.8]),
    }
    options["min_new_tokens"] = pick([0, options["max_new_tokens"] // 2])
    if beam > 1:
        options |= {"length_penalty": pick([1.0, 0.0, 2.0]), "early_stopping": pick([False, True, "never"])}
    assert_as_in_transformers(
        ending, FLOAT if seed % 4 else "reference", pick(PROMPTS), beam=beam, n_best=beam, **options
    )


@pytest.mark.parametrize("prompt", PROMPTS[:4])
def test_the_checkpoints_settings_count_the_prompt(ending, tmp_path, prompt):
    folder, model = copy(ending, tmp_path), load_on(ending, FLOAT)
    banned = [*ids_of(model, prompt), model.generate(prompt, max_new_tokens=1).token_ids[0]]
    lengths = {"max_length": 40, "min_length": 30, "forced_bos_token_id": 7, "forced_eos_token_id": 9}
    edit_json(folder / "generation_config.json", **lengths, no_repeat_ngram_size=1, bad_words_ids=[banned])
    assert_as_in_transformers(folder, FLOAT, prompt)
    assert_as_in_transformers(folder, FLOAT, prompt, max_new_tokens=50, min_new_tokens=2)
    with pytest.raises(regard.InputError, match="max_length, which counts them, is 40"):
        load_on(folder, FLOAT).generate(PROMPTS[-1])


@pytest.mark.parametrize("backend", [FLOAT, INT8])
@pytest.mark.parametrize("options", [{}, {"beam": 3}])
def test_results_depend_on_neither_neighbours_nor_threads(ending, backend, options):
    """More prompts than lanes, and more tokens than one pass takes, so slots are swept and used again."""
    rng = random.Random(0)
    prompts = [" ".join(rng.sample(ENGLISH, rng.randrange(4))) for _ in range(100)]
    options = options | {"max_new_tokens": 20, "no_repeat_ngram": 2}
    alone = [load_on(ending, backend, 1).generate(prompt, **options) for prompt in prompts]
    for threads in (1, 3):
        assert load_on(ending, backend, threads).generate(prompts, **options) == alone


def test_a_prompt_takes_one_pass(zoo, monkeypatch):
    model, replays = load_on(zoo("gpt2"), FLOAT), []
    replay = model.backend.replay
    monkeypatch.setattr(model.backend, "replay", lambda program, rows: (replays.append(rows), replay(program, rows)))
    model.generate(ENGLISH[9], beam=4, max_new_tokens=3)
    assert replays == [len(ids_of(model, ENGLISH[9])) - 1, 1, 4, 4]


def test_the_positions_hold_the_prompt_and_its_output(zoo, caplog):
    model, prompt = load_on(zoo("gpt2"), FLOAT), "~" * 190
    assert len(model.generate(prompt).token_ids) == 10
    assert "no more positions" in caplog.text
    assert_as_in_transformers(zoo("gpt2"), FLOAT, prompt, max_new_tokens=10, no_repeat_ngram=1)
    for call in (
        lambda: model.generate(prompt, max_new_tokens=11),
        lambda: model.generate("~" * 200),
        lambda: model.score(prompt, "~" * 11),
    ):
        with pytest.raises(regard.InputError, match="of the model's 200 positions"):
            call()


@pytest.mark.parametrize("backend", [*EXACT, INT8])
def test_score(zoo, backend):
    model, expected = load_on(zoo("gpt2"), backend), []
    pairs = [(ENGLISH[9], GERMAN[0]), (ENGLISH[0], ""), ("", "One<|endoftext|> two")]
    for prompt, continuation in pairs:
        before, after = ids_of(model, prompt), model.checkpoint.tokenizer.encode([continuation])[0]
        logits = causal(zoo("gpt2"))(torch.tensor([before + after])).logits[0, len(before) - 1 :]
        expected.append(logits.log_softmax(1)[range(len(after)), after].sum().item())
    assert model.score(*zip(*pairs, strict=True)) == pytest.approx(expected, rel=0.01 if backend == INT8 else 1e-4)


def test_an_encoder_alone_writes_and_scores_nothing(zoo):
    model = load_on(zoo("bert"), "reference")
    for call in (lambda: model.generate("a"), lambda: model.stream_text("a"), lambda: model.score("a", "b")):
        with pytest.raises(regard.UsageError, match="only an encoder"):
            call()
