"""An encoder alone, on every backend: its numbers, and that nothing around a sentence changes them."""

import multiprocessing
import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from unittest.mock import Mock

import numpy as np
import pytest
from checkpoints_zoo import ENGLISH, GERMAN
from harness import FLOAT_TARGETS, INT8_TARGETS, load_on, one_stack_outputs, relative_error

import regard
from regard.backends.cpu.encoder import CpuEncoder
from regard.backends.reference_backend import ReferenceEncoder

FAMILIES = ["bert", "distilbert", "roberta", "xlm_roberta", "mpnet"]
TARGETS = [*INT8_TARGETS, *FLOAT_TARGETS]
TEXTS = [*ENGLISH, "", *GERMAN, " ".join(ENGLISH + GERMAN)]


def tolerance(target):
    return 0.1 if "int8" in target else 1e-4


@pytest.mark.parametrize("name", [*FAMILIES, "t5", "flan", "bart"])
@pytest.mark.parametrize("target", TARGETS)
def test_every_layer_at_lengths_around_the_tiles(zoo, name, target):
    model, rng = load_on(zoo(name), target), np.random.default_rng(0)
    config = model.checkpoint.config
    ours, reference = model.backend.encoder(), ReferenceEncoder(config, model.checkpoint.weights())
    sentences = [rng.integers(5, 100, length).tolist() for length in (1, 8, 9, 16, 17, 33, 190, 3)]
    for layers in ([0], [config.first.layers], [1, 2]):
        assert relative_error(ours.encode(sentences, layers), reference.encode(sentences, layers)) < tolerance(target)


@pytest.mark.parametrize("name", FAMILIES)
def test_vectors_and_masks_are_those_of_transformers(zoo, name):
    checkpoint = load_on(zoo(name), "reference").checkpoint
    (mask,) = checkpoint.tokenizer.pieces([checkpoint.tokenizer.mask])
    (ids,) = checkpoint.tokenizer.encode([text := f"The {mask} sleeps on the {mask}."])
    theirs = one_stack_outputs(zoo(name), checkpoint.config, ids)
    powers = np.exp(theirs["encoder.logits"][np.equal(ids, checkpoint.tokenizer.mask)])
    best = -np.sort(-powers / powers.sum(1, keepdims=True))[:, :3]
    for target in ["reference", INT8_TARGETS[0], FLOAT_TARGETS[0]]:
        model = load_on(zoo(name), target)
        assert relative_error(model.embed(text), theirs["encoder.output"].mean(0)) < tolerance(target)
        filled = model.fill("The [MASK] sleeps on the <mask>.", top=3)
        assert relative_error(np.array([[each.probability for each in row] for row in filled]), best) < tolerance(
            target
        )
        if "int8" not in target:
            token = int(powers[0].argmax())
            written = checkpoint.tokenizer.source.vocabulary.decode([token]).strip()
            assert filled[0][0].text == (written or checkpoint.tokenizer.pieces([token])[0])


@pytest.mark.parametrize("target", TARGETS)
def test_neighbours_and_threads_change_no_bit(zoo, target):
    alone = np.stack([load_on(zoo("mpnet"), target, 1).embed(text) for text in TEXTS])
    model = load_on(zoo("mpnet"), target, 3)
    np.testing.assert_array_equal(model.embed(TEXTS * 30), np.tile(alone, (30, 1)))
    np.testing.assert_array_equal(list(model.embed_stream(reversed(TEXTS))), alone[::-1])
    with ThreadPoolExecutor(6) as callers:
        np.testing.assert_array_equal(list(callers.map(model.embed, TEXTS * 3)), np.tile(alone, (3, 1)))


def test_callers_who_find_the_model_busy_share_a_pass_and_a_bad_text_fails_alone(zoo, monkeypatch):
    model, encode = load_on(zoo("bert"), INT8_TARGETS[0], 1), CpuEncoder.encode
    texts, passes, busy, go = ["a", "the cat", "", "sleeps"], [], threading.Event(), threading.Event()
    expected = model.embed(texts)

    def held(encoder, windows, layers):
        busy.set()
        assert go.wait(60)
        passes.append(len(windows))
        return encode(encoder, windows, layers)

    monkeypatch.setattr(CpuEncoder, "encode", held)
    shares = [model.vectors.begin(texts[:1])]
    assert busy.wait(60)
    shares.append(model.vectors.begin(texts[1:3]))
    with pytest.raises(regard.InputError):
        model.vectors.begin(["\ud800"])
    shares.append(model.vectors.begin(texts[3:]))
    go.set()
    np.testing.assert_array_equal(np.concatenate([share.result() for share in shares]), expected)
    assert passes == [1, 3]


@pytest.mark.parametrize("method", ["__init__", "encode"])
def test_a_failure_reaches_every_caller_and_the_model_recovers(zoo, method, monkeypatch):
    model = regard.load(zoo("bert"), threads=2)
    with monkeypatch.context() as patch, ThreadPoolExecutor(6) as callers:
        patch.setattr(CpuEncoder, method, Mock(side_effect=MemoryError))
        calls = [callers.submit(model.embed, texts) for texts in [*TEXTS, TEXTS * 30] * 3]
        assert all(isinstance(call.exception(60), MemoryError) for call in calls)
    np.testing.assert_array_equal(model.embed(TEXTS), regard.load(zoo("bert")).embed(TEXTS))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_and_pickled(zoo):
    model, context = regard.load(zoo("bert"), threads=2), multiprocessing.get_context("fork")
    expected = model.embed(TEXTS)
    child = context.Process(target=lambda: np.testing.assert_array_equal(model.embed(TEXTS), expected), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).embed(TEXTS), expected)


def test_a_stream_reads_little_ahead_and_never_waits_for_more(zoo):
    model, numbers, answered = load_on(zoo("bert"), INT8_TARGETS[0]), count(), threading.Event()
    assert len(list(islice(model.embed_stream(map(str, numbers)), 10))) == 10
    assert next(numbers) < 10_000

    def slow():
        yield "one"
        assert answered.wait(60)
        yield from ["two", 3]

    stream = model.embed_stream(slow())
    np.testing.assert_array_equal(next(stream), model.embed("one"))
    answered.set()
    np.testing.assert_array_equal(next(stream), model.embed("two"))
    with pytest.raises(regard.UsageError, match="must be a str"):
        next(stream)


def test_wrong_calls(zoo):
    bert, bare, gpt2 = (load_on(zoo(name), "reference") for name in ("bert", "bert_bare", "gpt2"))
    assert bert.embed([]).shape == (0, 36)
    for call, message in [
        (lambda: gpt2.embed("a"), "only a decoder"),
        (lambda: gpt2.embed_words("a"), "only a decoder"),
        (lambda: gpt2.fill("[MASK]"), "no head"),
        (lambda: bare.fill("[MASK]"), "no head"),
        (lambda: bert.fill("No gap."), "no mask"),
        (lambda: bert.fill("[MASK]" + " a" * 200), "at most 200 fit"),
        (lambda: bert.fill("[MASK]", top=0), "top must be"),
        (lambda: bert.embed("a", prompt=1), "must be a str"),
        (lambda: bert.embed("a", prompt="a " * 200), "fills the model's window"),
        (lambda: bert.embed_words("a", layers=[3]), "from -3 to 2"),
        (lambda: bert.embed_words("a", layers=[]), "from -3 to 2"),
    ]:
        with pytest.raises(regard.Error, match=message):
            call()
