"""The GPU's way to train, on the CPU."""

from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from training_toys import interrupt, log, pairs, train, write_corpus

import regard
from regard.backends import devices
from regard.backends.pytorch import ops
from regard.checkpoints import open_checkpoint
from regard.training import gpu_learner
from regard.training.batches import PairShards, Spelling
from regard.training.gpu_learner import GpuLearner
from regard.training.learner import Learner
from regard.training.masking import MaskedShards
from regard.training.parameters import Parameters
from regard.training.recipe import Budget, Noise, Recipe, Schedule, Updates
from regard.training.team import Team
from regard.training.tokens import Tokens

RATES = dict.fromkeys(["matrices", "tables", "vectors", "head"], 0.01)
RECIPE = Recipe(None, Budget(steps=3), 512, Noise(smoothing=0.1), Updates(RATES, {"matrices": 0.01}), Schedule(1))
CPU = Team(torch.device("cpu"), torch.float32, 1)


class StandIn(Team):
    on_gpu = True


GPU = StandIn(CPU.device, CPU.dtype, 1)


def shards_of(model):
    chance = np.random.default_rng(0)
    lengths = chance.integers(3, 30, (60, len(model.config.stacks)))
    tokens = Tokens(chance.integers(5, 100, lengths.sum()), lengths)
    if model.config.decoder:
        return PairShards(tokens, 200, Spelling(model.settings.start), Noise(), 0)
    return MaskedShards(tokens, 200, model.tokenizer, 0)


def learn(kind, team, model, shards, recipe=RECIPE):
    """Three steps' losses, the loss afterwards, and how the weights have changed."""
    parameters = Parameters(model.config, model.weights(), team.device, team.dtype)
    before = parameters.values.clone()
    with closing(kind(model.config, parameters, recipe, model.frozen_token, team)) as learner:
        losses = [learner.step([partial(shards.make, step, 0)], step, 1 / step) for step in (1, 2, 3)]
        losses.append(learner.measure(shards.first(2), parameters.values))
    changes = parameters.split(parameters.values - before)
    return losses, torch.cat([x.flatten() for name, x in changes.items() if not name.endswith("key.bias")])


def assert_alike(actual, expected):
    np.testing.assert_allclose([loss[:2] for loss in actual[0]], [loss[:2] for loss in expected[0]], rtol=1e-3)
    assert [loss.tokens for loss in actual[0][:3]] == [loss.tokens for loss in expected[0][:3]]
    assert (actual[1] - expected[1]).norm() < 0.02 * expected[1].norm()


@pytest.mark.parametrize("name", ["flan", "marian", "bert"])
@pytest.mark.parametrize("muon", [False, True])
def test_it_learns_what_the_cpu_does(zoo, monkeypatch, name, muon):
    monkeypatch.setattr("regard.training.parameters.BLOCK", 2000)  # so that there are blocks to merge
    model, recipe = open_checkpoint(zoo(name)), replace(RECIPE, updates=replace(RECIPE.updates, muon=muon))
    shards = shards_of(model)
    assert_alike(learn(GpuLearner, GPU, model, shards, recipe), learn(Learner, CPU, model, shards, recipe))


@pytest.mark.parametrize("name", ["flan", "bert"])
def test_a_full_gpu_takes_a_batch_in_parts_to_the_same_effect(zoo, monkeypatch, name):
    model, usual, passes, room = open_checkpoint(zoo(name)), Learner._run, [], 150
    shards = shards_of(model)
    expected = learn(GpuLearner, GPU, model, shards)

    def run(learner, *arguments):
        loss = usual(learner, *arguments)  # its gradients are already in the sums
        passes.append(len(arguments[-1][0].ids))
        if passes[-1] > room:
            raise torch.OutOfMemoryError
        return loss

    monkeypatch.setattr(Learner, "_run", run)
    assert_alike(learn(GpuLearner, GPU, model, shards), expected)
    assert passes[0] > room
    room = 0
    with pytest.raises(regard.Error, match="GPU is out of memory"):
        learn(GpuLearner, GPU, model, shards)


def test_each_pass_is_compiled_whole_and_once(zoo, monkeypatch):
    counter, model = CompileCounterWithBackend("eager"), open_checkpoint(zoo("t5"))
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=counter, fullgraph=True))
    shards, recipe = shards_of(model), replace(RECIPE, noise=Noise(dropout=0.1))
    compiled = learn(GpuLearner, GPU, model, shards, replace(recipe, budget=Budget(minutes=60)))
    assert_alike(compiled, learn(GpuLearner, GPU, model, shards, recipe))
    assert counter.frame_count == 4  # encoder, decoder, loss and Adam


def test_it_goes_on_if_compiling_fails(zoo, monkeypatch, caplog):
    def no_triton(*_):
        raise RuntimeError("Cannot find a working triton installation")

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=no_triton))
    model = open_checkpoint(zoo("bert"))
    shards = shards_of(model)
    long = learn(GpuLearner, GPU, model, shards, replace(RECIPE, budget=Budget(steps=gpu_learner.COMPILED_STEPS)))
    assert_alike(long, learn(GpuLearner, GPU, model, shards))
    assert caplog.text.count("without torch.compile") == 1


@pytest.mark.parametrize("name", ["flan", "marian", "bert"])
def test_a_step_reads_only_its_loss_and_mixes_no_devices(zoo, monkeypatch, name):
    """Fake tensors have a device and a shape, but no values."""
    model, team, read = open_checkpoint(zoo(name)), Team(torch.device("meta"), torch.bfloat16, 1), []
    shard = shards_of(model).make(0, 0)
    recipe = replace(RECIPE, noise=Noise(dropout=0.1), updates=replace(RECIPE.updates, muon=name == "flan"))
    monkeypatch.setattr(FakeTensor, "__float__", lambda tensor: read.append(tensor) or 1.0)
    monkeypatch.setattr(ops, "_constants", ops._constants.__wrapped__)
    monkeypatch.setattr(Parameters, "joined", lambda self, _: torch.empty(self._size, device=team.device))
    with FakeTensorMode():
        parameters = Parameters(model.config, model.weights(), team.device, team.dtype)
        with closing(GpuLearner(model.config, parameters, recipe, model.frozen_token, team)) as learner:
            monkeypatch.setattr(learner._pool, "map", map)  # the mode is this thread's
            read.clear()
            learner.step([lambda: shard], 1, 1)
    assert [tensor.device for tensor in read] == [team.device]


@pytest.mark.parametrize("begun_on_gpu", [False, True])
def test_a_run_resumes_on_another_device(tmp_path, monkeypatch, capsys, begun_on_gpu):
    toy, output = write_corpus(tmp_path, pairs(50)), tmp_path / "model"
    monkeypatch.setattr(Team, "speed", lambda _: 1e11)
    monkeypatch.setattr(Team, "on_gpu", begun_on_gpu)
    interrupt(toy, output, 12, precision="float32")
    assert ("on 1 GPU" in capsys.readouterr().err) == begun_on_gpu
    monkeypatch.setattr(Team, "on_gpu", not begun_on_gpu)
    assert train(toy, output, precision="float32").steps == 24
    assert "Resuming after step 12" in capsys.readouterr().err
    losses = [record["loss"] for record in log(output)]
    assert max(losses[12:]) < 0.8 * losses[0]


def test_a_gpu_that_is_missing(tmp_path, monkeypatch, caplog):
    toy = write_corpus(tmp_path, pairs(50))
    monkeypatch.setattr(devices, "may_have_cuda", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(regard.Error, match="Can't use --device cuda"):
        train(toy, tmp_path / "model", device="cuda")
    assert not (tmp_path / "model").exists()
    assert train(toy, tmp_path / "model", steps=1).steps == 1
    assert "Using the CPU" in caplog.text
