"""The PyTorch backend: its gradients are those of transformers, and the fused kernels' are those of the plain ones."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from checkpoints_zoo import BUILDERS, ENGLISH, GERMAN
from harness import Oracle

from regard.backends.cpu import targets
from regard.backends.pytorch import fused
from regard.backends.pytorch.ops import IGNORED, Packed, Torch
from regard.checkpoints import open_checkpoint
from regard.config import Config, Relative, Stack
from regard.model import Transformer
from regard.parameters import shapes
from regard.training.parameters import is_multiplied

PAPER = Config(Stack("encoder", 53, 1, 3, 16, 40), Stack("decoder", 53, 2, 2, 48, 24), d_model=32)
T5 = replace(
    PAPER, positions=None, relative=Relative(8, 20), norm="rms", pre_norm=True, biases=False, activation="swish"
)
KERNELS = [(each.name, torch.float32) for each in targets.available() if each.name != "avxvnni"]
KERNELS += [(targets.available()[0].name, torch.bfloat16)]


def packed(sentences):
    return Packed.joining(sentences, torch.device("cpu"))


def distance(actual, expected):
    return float((actual.float() - expected).norm() / expected.norm())


@pytest.fixture(params=KERNELS, ids=str)
def dtype(request, monkeypatch):
    """The kernels for one instruction set and type."""
    monkeypatch.setenv("REGARD_INSTRUCTIONS", request.param[0])
    fused.kernels.cache_clear()
    yield request.param[1]
    fused.kernels.cache_clear()


@pytest.mark.parametrize("name", BUILDERS)
def test_loss_and_gradients_are_those_of_transformers(zoo, name):
    checkpoint, theirs = open_checkpoint(zoo(name)), Oracle(zoo(name)).model.requires_grad_()
    sources, labels = checkpoint.tokenizer.encode(ENGLISH[:3]), checkpoint.tokenizer.encode_target(GERMAN[:3])
    read = [[checkpoint.settings.start, *ids[:-1]] for ids in labels]
    expected = sum(
        torch.nn.functional.cross_entropy(
            theirs(torch.tensor([source]), decoder_input_ids=torch.tensor([target])).logits[0],
            torch.tensor(right),
            reduction="sum",
        )
        for source, target, right in zip(sources, read, labels, strict=True)
    )
    expected.backward()

    stored = checkpoint.weights()
    weights = {key: torch.tensor(stored[key], requires_grad=True) for key in shapes(checkpoint.config)}
    ops = Torch(checkpoint.config, weights, torch.float32)
    logits = Transformer(checkpoint.config, ops)(packed(sources), packed(read))
    loss, error = ops.cross_entropy(logits.detach(), packed(labels).ids, smoothing=0)
    logits.backward(error)

    assert float(loss) == pytest.approx(expected.item(), rel=1e-5)
    for key in weights:
        if key.split(".")[1].isdigit() and not key.endswith("key.bias"):  # which has no effect
            gradient = theirs.get_parameter(checkpoint.family.stored_name(checkpoint.config, key)).grad
            assert distance(weights[key].grad, gradient) < 2e-3, key


@pytest.mark.parametrize("config", [replace(PAPER, activation="gelu"), T5], ids=["paper", "t5"])
def test_fused_gradients_are_the_plain_ones(config, dtype):
    chance = np.random.default_rng(0)
    source, target = (
        packed([chance.integers(53, size=length) for length in lengths])
        for lengths in ([1, 16, 17, 70, 5, 33], [9, 1, 48, 15, 65, 32])
    )
    values = {
        name: torch.tensor(chance.standard_normal(shape) * 0.15 + name.endswith("norm.weight"), dtype=torch.float32)
        for name, shape in shapes(config).items()
    }
    error = torch.tensor(chance.standard_normal((len(target.ids), 53)), dtype=torch.float32)

    def run(backend, dtype):
        weights = {name: x.to(dtype if is_multiplied(name) else x.dtype, copy=True) for name, x in values.items()}
        leaves = {name: x.requires_grad_() for name, x in weights.items() if not name.endswith("key.bias")}
        logits = Transformer(config, backend(config, weights, dtype))(source, target)
        gradients = torch.autograd.grad(logits, list(leaves.values()), error.to(dtype))
        return {"logits": logits.detach()} | {name: x.to_dense() for name, x in zip(leaves, gradients, strict=True)}

    assert fused.fits(config)
    actual = run(fused.Fused, dtype)
    for name, expected in run(Torch, torch.float32).items():
        assert distance(actual[name], expected) < (1e-4 if dtype == torch.float32 else 0.06), name


@pytest.mark.parametrize("backend", [Torch, fused.Fused])
@pytest.mark.parametrize("smoothing", [0, 0.1])
@pytest.mark.parametrize("width", [16, 17, 47, 320])
def test_the_loss_has_the_gradient_of_its_formula(backend, smoothing, width, dtype):
    logits = (3 * torch.randn(8, width, generator=torch.Generator().manual_seed(width))).to(dtype)
    labels = torch.tensor([0, 0, width - 1, width - 1, IGNORED, IGNORED, width - 9, width - 9])

    exact = logits.float().clone().requires_grad_()
    entropy = torch.nn.functional.cross_entropy
    options = {"ignore_index": IGNORED, "reduction": "sum"}
    entropy(exact, labels, label_smoothing=smoothing, **options).backward()

    loss, error = backend(PAPER, {}, dtype).cross_entropy(logits.clone(), labels, smoothing)
    assert float(loss) == pytest.approx(float(entropy(exact.detach(), labels, **options)), rel=1e-5)
    assert distance(error, exact.grad) < (1e-5 if dtype == torch.float32 else 5e-3)


@pytest.mark.parametrize("backend", [Torch, fused.Fused])
def test_dropout_is_fair_and_repeatable_and_its_gradient_has_its_mask(backend, dtype):
    x = torch.ones(2000, 64, dtype=dtype, requires_grad=True)
    ops = backend(PAPER, {}, dtype, dropout=0.25, seed=7)
    first, second = ops.dropout(x), ops.dropout(x)
    assert first.equal(backend(PAPER, {}, dtype, dropout=0.25, seed=7).dropout(x))
    assert first.equal(torch.autograd.grad(first.sum(), x)[0])
    assert first.detach().float().unique().tolist() == pytest.approx([0, 4 / 3], rel=0.01)

    dropped, others = (first == 0).float(), (second == 0).float()
    assert (dropped.mean(0) - 0.25).abs().max() < 0.04
    for unrelated in (others, dropped.roll(1, 0), dropped.roll(1, 1)):
        assert float((dropped * unrelated).mean()) == pytest.approx(1 / 16, abs=0.004)
