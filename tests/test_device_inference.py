"""The GPU's backend, on the CPU: its results, that its steps can be captured, and running out of memory."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from checkpoints_zoo import ENCODERS, ENGLISH, GERMAN
from harness import FLOAT_TARGETS, TORCH, TORCH_BFLOAT16, load_on, relative_error
from sentences import sentences
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

import regard
from regard.backends.pytorch import encoder, gpu, ops, runner, slots
from regard.backends.pytorch.backend import TorchBackend
from regard.backends.reference_backend import ReferenceEncoder
from regard.decoding.scheduler import Scheduler
from regard.decoding.state import Request
from regard.step import ALL_LOGITS, CROSS_ATTENTION, NO_PARENT, Step

ENGINE = FLOAT_TARGETS[0]
FULL = torch.OutOfMemoryError("CUDA out of memory."), RuntimeError("MPS backend out of memory")


def fresh(model):
    """With none of the runners that another test has left."""
    return load_on.__wrapped__(model, TORCH)


def assert_same(actual, expected):
    assert [each.token_ids for each in actual] == [each.token_ids for each in expected]
    assert [each.score for each in actual] == pytest.approx([each.score for each in expected], rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("name", ["flan", "bart", "gpt2"])
@pytest.mark.parametrize(
    "options",
    [{"beam": 1}, {"beam": 3, "no_repeat_ngram": 2, "repetition_penalty": 1.3}, {"top_p": 0.9, "seed": 1}],
    ids=str,
)
def test_it_generates_as_the_cpu_engine_does(zoo, name, options):
    prompts, options = ["", "a", *ENGLISH, *sentences(3)], options | {"max_new_tokens": 12}
    assert_same(*(load_on(zoo(name), backend).generate(prompts, **options) for backend in (TORCH, ENGINE)))


def test_scores_and_word_alignment(zoo):
    ours, engine = load_on(zoo("marian"), TORCH), load_on(zoo("marian"), ENGINE)
    assert ours.score(ENGLISH[:5], GERMAN[:5]) == pytest.approx(engine.score(ENGLISH[:5], GERMAN[:5]), rel=1e-4)

    settings = replace(ours.checkpoint.settings, beam=2)
    requests = [Request([5, 6, 7] * count, settings, 6, watched=count != 2) for count in (1, 2, 15)]
    actual, expected = (Scheduler(model.backend, 1).submit(requests).result(60) for model in (ours, engine))
    for index in (0, 2):
        assert relative_error(actual[index][0].attention, expected[index][0].attention) < 1e-4


def test_a_vocabulary_that_runs_out(zoo):
    backend = load_on(zoo("t5"), TORCH).backend
    size = backend.config.last.vocabulary
    step, batch = Step.allocate(1, size + 2, 3), backend.runner(1)
    step.parents[0], step.wanted[0], step.named_count[0], step.named[0] = NO_PARENT, size + 2, 2, [4, 9, 7]
    batch.admit(0, [5, 6])
    batch.step(step, 1)
    assert sorted(step.best[0, :-4]) == sorted(set(range(size)) - {4, 9})
    assert step.best[0, -4:].tolist() == [-1] * 4


@pytest.mark.parametrize("name", [*ENCODERS, "flan"])
def test_every_layer_of_an_encoder(zoo, name):
    model, chance = load_on(zoo(name), TORCH), np.random.default_rng(0)
    reference = ReferenceEncoder(model.checkpoint.config, model.checkpoint.weights())
    ids = [chance.integers(5, 100, length).tolist() for length in (1, 8, 150, 9, 3)]
    for layers in ([0], [1, model.checkpoint.config.first.layers]):
        assert relative_error(model.backend.encoder().encode(ids, layers), reference.encode(ids, layers)) < 1e-4


@pytest.mark.parametrize(("backend", "tolerance"), [(TORCH, 1e-4), (TORCH_BFLOAT16, 0.1)])
def test_vectors_and_masks(zoo, backend, tolerance):
    ours, engine = load_on(zoo("bert"), backend), load_on(zoo("bert"), ENGINE)
    assert relative_error(ours.embed(ENGLISH), engine.embed(ENGLISH)) < tolerance
    actual, expected = ([each.probability for each in model.fill("The [MASK] sleeps.")[0]] for model in (ours, engine))
    assert actual == pytest.approx(expected, rel=tolerance)


class TracedGraphs:
    """Like a CUDA graph, a trace keeps the tensors and the branches that it saw, and refuses to read a value."""

    def __init__(self):
        self.count = 0

    def capture(self, run):
        self.count += 1
        outputs, traced = run(), make_fx(lambda: [each for each in run() if each is not None])()
        kept = [each for each in outputs if each is not None]
        return lambda: [old.copy_(new) for old, new in zip(kept, traced(), strict=True)], outputs


@pytest.mark.parametrize("name", ["t5", "gpt2"])
def test_replays_stay_right_while_lanes_are_reused_and_the_cache_is_swept_and_grows(zoo, name, monkeypatch):
    made = []
    monkeypatch.setattr(gpu, "graphs_for", lambda _: made.append(TracedGraphs()) or made[-1])
    monkeypatch.setattr(slots, "FIRST_SLOTS", 128)
    monkeypatch.setattr(TorchBackend, "rows", 8)
    model, chance = fresh(zoo(name)), random.Random(0)
    requests = [
        Request(
            chance.choices(range(5, 100), k=chance.randint(1, 12)),
            replace(model.checkpoint.settings, beam=chance.choice([1, 3]), min_new_tokens=40),
            limit=chance.randint(1, 40),
        )
        for _ in range(20)
    ]
    actual, expected = (
        Scheduler(each.backend, 1).submit(requests).result(120) for each in (model, load_on(zoo(name), ENGINE))
    )
    assert [found[0].tokens for found in actual] == [found[0].tokens for found in expected]
    assert len(made) > 1
    assert max(graphs.count for graphs in made) <= 2


@pytest.mark.parametrize("name", ["flan", "marian", "gpt2", "mpnet"])
def test_on_a_gpu_nothing_reads_a_value_or_mixes_devices(zoo, name, monkeypatch):
    """Fake tensors have a device and a shape, but no values."""
    checkpoint, answers, device = load_on(zoo(name), TORCH).checkpoint, [], torch.device("meta")
    monkeypatch.setattr(runner, "_report", lambda answer, *_: answers.extend(answer))
    monkeypatch.setattr(ops, "_constants", ops._constants.__wrapped__)
    with FakeTensorMode():
        backend = TorchBackend(checkpoint.config, checkpoint.weights(), device, torch.bfloat16)
        if checkpoint.config.encoder:
            answers.append(encoder.mean_states(backend.ops, ops.Packed.joining([[5], [6, 7]], device), [1]))
        if checkpoint.config.decoder:
            step, batch = Step.allocate(2, 3, 2), backend.runner(2)
            step.parents[:], step.extras[:] = NO_PARENT, ALL_LOGITS | CROSS_ATTENTION
            batch.admit(0, [5, 6, 7])
            batch.step(step, 1)
    assert {tensor.device for tensor in answers if tensor is not None} == {device}


def fail_when(monkeypatch, module, name, too_much, error=FULL[0]):
    usual, failures = getattr(module, name), []

    def limited(*arguments):
        if too_much(*arguments):
            failures.append(error)
            raise error
        return usual(*arguments)

    monkeypatch.setattr(module, name, limited)
    return failures


@pytest.mark.parametrize("error", FULL)
def test_a_full_gpu_shrinks_the_batch_and_loses_nothing(zoo, monkeypatch, error):
    failures = fail_when(monkeypatch, runner, "answer", lambda *arguments: len(arguments[-1][0]) > 16, error)
    prompts, options = sentences(16), {"beam": 4, "max_new_tokens": 6}
    assert_same(fresh(zoo("t5")).generate(prompts, **options), load_on(zoo("t5"), ENGINE).generate(prompts, **options))
    assert len(failures) == 2


def test_a_stream_that_is_begun_again_repeats_nothing(zoo, monkeypatch):
    model, heard, steps = fresh(zoo("gpt2")), [], iter(range(100))
    failures = fail_when(monkeypatch, runner, "answer", lambda *_: next(steps) in (5, 8))
    settings = replace(model.checkpoint.settings, beam=1, min_new_tokens=12, sampling=regard.settings.Sampling())
    others = [Request([5], settings, 12)] * 3
    answers = Scheduler(model.backend, 1).submit([Request([5, 6], settings, 12, listener=heard.append), *others])
    assert (answers.result(60)[0][0].tokens[:-1], len(heard), len(failures)) == (heard, 11, 2)


def test_what_never_fits_fails_alone(zoo, monkeypatch):
    fail_when(monkeypatch, runner, "answer", lambda *arguments: arguments[-1][-1].shape[1] > 32)
    model = fresh(zoo("t5"))
    work, settings = Scheduler(model.backend, 1), model.checkpoint.settings
    long, short = (work.submit([Request([5] * length, settings, 4)]) for length in (40, 4))
    with pytest.raises(regard.Error, match="GPU is out of memory"):
        long.result(60)
    assert short.result(60)[0][0].tokens


def test_a_full_gpu_embeds_fewer_texts_at_a_time(zoo, monkeypatch):
    failures = fail_when(monkeypatch, encoder, "mean_states", lambda _, tokens, __: len(tokens.ids) > 100)
    model = fresh(zoo("bert"))
    assert relative_error(model.embed(ENGLISH * 3), load_on(zoo("bert"), ENGINE).embed(ENGLISH * 3)) < 1e-4
    assert failures
    with pytest.raises(regard.Error, match="GPU is out of memory"):
        model.embed("a " * 150)
