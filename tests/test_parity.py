"""Every family, on every backend, against `transformers`."""

from functools import cache

import numpy as np
import pytest
from checkpoints_zoo import BUILDERS, ENGLISH
from harness import FLOAT_TARGETS, INT8_TARGETS, TORCH, TORCH_BFLOAT16, force, load_on, oracle, relative_error
from sentences import sentences

REAL = ["google-t5/t5-small", "google/flan-t5-small"]
EXACT = ["reference", TORCH, *FLOAT_TARGETS]


@pytest.fixture(params=[*BUILDERS, *REAL])
def model(request, zoo):
    return request.param if request.param in REAL else zoo(request.param)


def prompts(model):
    if model in REAL:
        return [f"translate English to German: {sentence}" for sentence in sentences(2)]
    return [*ENGLISH[:4], *sentences(2)]


@cache
def expected_pass(model):
    checkpoint = load_on(model, "reference").checkpoint
    source = checkpoint.tokenizer.encode(prompts(model)[:1])[0]
    target = [checkpoint.settings.start, *checkpoint.tokenizer.encode_target([ENGLISH[9]])[0]]
    output = oracle(model).forward(source, target)
    attention = np.stack([layer[0].numpy() for layer in output.cross_attentions]).transpose(2, 0, 1, 3)
    return source, target, output.logits[0].numpy(), attention


@cache
def expected_tokens(model, beam):
    return [oracle(model).generate(prompt, num_beams=beam, max_new_tokens=24)[0][0] for prompt in prompts(model)]


@pytest.mark.parametrize("backend", EXACT)
def test_float32_logits_and_cross_attention(model, backend):
    source, target, logits, attention = expected_pass(model)
    actual_logits, actual_attention = force(load_on(model, backend).backend, source, target)
    assert relative_error(actual_logits, logits) < 1e-4
    assert relative_error(actual_attention, attention) < 1e-4


@pytest.mark.parametrize("backend", [*INT8_TARGETS, TORCH_BFLOAT16])
def test_low_precision_stays_near(model, backend):
    source, target, logits, _ = expected_pass(model)
    actual = force(load_on(model, backend).backend, source, target)[0]
    assert np.std(actual - logits) < (0.03 if model in REAL else 0.1) * np.std(logits)  # narrow models are touchy


@pytest.mark.parametrize("beam", [1, 4])
@pytest.mark.parametrize("backend", EXACT)
def test_tokens(model, backend, beam):
    generations = load_on(model, backend).generate(prompts(model), beam=beam, max_new_tokens=24)
    assert [generation.token_ids for generation in generations] == expected_tokens(model, beam)


def test_the_checkpoints_own_settings(zoo):
    for name in BUILDERS.keys() - {"t5", "flan"}:  # those two set no length, and so get 20 from transformers
        generations = load_on(zoo(name), FLOAT_TARGETS[0]).generate(ENGLISH)
        assert [each.token_ids for each in generations] == [oracle(zoo(name)).generate(text)[0][0] for text in ENGLISH]


def test_score(model):
    loaded, (_, target, logits, _) = load_on(model, FLOAT_TARGETS[0]), expected_pass(model)
    log_probabilities = logits - np.logaddexp.reduce(logits.astype(float), axis=1, keepdims=True)
    expected = log_probabilities[np.arange(len(target) - 1), target[1:]].sum()
    assert loaded.score(prompts(model)[:1], [ENGLISH[9]]) == pytest.approx([expected], rel=1e-4)
    assert load_on(model, INT8_TARGETS[0]).score(prompts(model)[0], ENGLISH[9]) == pytest.approx(expected, rel=0.02)


def test_trace(model):
    loaded = load_on(model, "reference")
    trace = loaded.trace(prompts(model)[0], target=ENGLISH[9])
    output = oracle(model).forward(trace.source_ids, trace.target_ids)
    expected = {"decoder.logits": output.logits, "encoder.output": output.encoder_last_hidden_state}
    for name, layers in [
        ("encoder.{}.self_attention.weights", output.encoder_attentions),
        ("decoder.{}.self_attention.weights", output.decoder_attentions),
        ("decoder.{}.cross_attention.weights", output.cross_attentions),
        ("encoder.{}.output", output.encoder_hidden_states[1:-1]),
        ("decoder.{}.output", output.decoder_hidden_states[1:-1]),
    ]:
        expected |= {name.format(index): tensor for index, tensor in enumerate(layers)}
    for name, tensor in expected.items():
        assert trace[name].shape == tensor[0].shape, name
        assert relative_error(trace[name], tensor[0].numpy()) < 1e-4, name
    assert {array.dtype for array in trace.values()} == {np.dtype(np.float32)}
