"""Chooses a recipe from the corpus, the hardware and the time. docs/training.md gives the evidence."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from regard.checkpoints import Checkpoint
from regard.checkpoints.family import Shape
from regard.corpora import Selection
from regard.parameters import shapes
from regard.training.recipe import Budget, Design, Noise, Recipe, Schedule, Updates
from regard.training.request import Request
from regard.training.team import Team

SIZES = {
    "micro": Shape(d_model=64, d_ff=128, heads=2, encoder_layers=2, decoder_layers=2),
    "tiny": Shape(128, 256, 4, 4, 2),
    "small": Shape(256, 768, 4, 6, 2),
    "base": Shape(512, 2048, 8, 6, 6),  # table 3 of the paper
    "big": Shape(1024, 4096, 16, 6, 6),
}
CHARACTERS_PER_TOKEN = 4
SHARD_TOKENS = 256, 2048  # fewer would wait on Python, and more would leave the cache
LONGEST_DEFAULT = 60  # minutes


@dataclass(frozen=True)
class Means:
    """How many tokens, on each side, a run can get through."""

    request: Request
    corpus: float  # tokens in one pass
    speed: float  # multiply-adds a second

    def tokens(self, weights: int, enough: float) -> float:
        """For a model that multiplies each token by this many weights: once forward, and twice back."""
        if self.request.steps:
            return self.request.steps * (self.request.batch or 4096)
        affordable = 60 * (self.request.minutes or LONGEST_DEFAULT) * self.speed / (3 * weights)
        return affordable if self.request.minutes else min(affordable, enough)

    def budget(self, tokens: float, enough: float, batch: int) -> Budget:
        if self.request.minutes or self.request.steps:
            return Budget(self.request.minutes, self.request.steps)
        return Budget(LONGEST_DEFAULT) if tokens < enough else Budget(steps=_round(tokens / batch))


def plan(request: Request, selection: Selection, base: Checkpoint | None, team: Team) -> Recipe:
    efficiency = 0.55 if team.dtype == torch.bfloat16 else 0.8  # the share of a step that goes to products
    means = Means(
        request, selection.characters / (2 * CHARACTERS_PER_TOKEN) + selection.count, efficiency * team.speed()
    )
    recipe = _fine_tuning(means, base) if base else _paper(means) if request.recipe == "paper" else _fast(means)
    if request.dropout is not None:
        recipe = replace(recipe, noise=replace(recipe.noise, dropout=request.dropout))
    return replace(recipe, shards=_shards(recipe.batch, team))


def _fast(means: Means) -> Recipe:
    design, tokens, enough = _design(means)
    batch = means.request.batch or _batch(tokens)
    noise = Noise(dropout=0.15, smoothing=0.1)
    updates = Updates({"matrices": 0.02, "tables": 0.07, "vectors": 0.006}, {"matrices": 0.0012}, muon=True)
    schedule = Schedule(warmup=_within(tokens / batch / 10, 1, 100))
    return Recipe(design, means.budget(tokens, enough, batch), batch, 1, noise, updates, schedule)


def _paper(means: Means) -> Recipe:
    """Section 5. A short run has smaller batches and a shorter warm-up, which ends at the same rate."""
    design, tokens, enough = _design(means)
    batch = means.request.batch or _batch(tokens)
    noise = Noise(dropout=0.3 if design.shape == SIZES["big"] else 0.1, smoothing=0.1)
    updates = Updates(
        dict.fromkeys(["matrices", "tables", "vectors"], (design.shape.d_model * 4000) ** -0.5), relative=False
    )
    schedule = Schedule(warmup=_within(tokens / batch / 5, 1, 4000), paper=True)
    return Recipe(
        replace(design, family="marian"), means.budget(tokens, enough, batch), batch, 1, noise, updates, schedule
    )


def _fine_tuning(means: Means, base: Checkpoint) -> Recipe:
    weights = sum(math.prod(shape) for name, shape in shapes(base.config).items() if "embedding" not in name)
    enough = max(4 * means.corpus, 30_000)
    tokens = means.tokens(weights, enough)
    batch = means.request.batch or _within(_power_of_two(tokens / 500), 512, 8192)
    updates = Updates({"matrices": 0.003, "tables": 0.001, "vectors": 0.001})
    schedule = Schedule(warmup=_within(tokens / batch / 20, 1, 500))
    return Recipe(None, means.budget(tokens, enough, batch), batch, 1, Noise(0.1, 0.1), updates, schedule)


def _design(means: Means) -> tuple[Design, float, float]:
    """The largest model that the corpus can fill and the budget can train, the tokens it gets, and those it needs."""
    vocabulary = _within(_round(7 * math.sqrt(means.corpus)), 500, 37_000)
    enough = max(60 * means.corpus, 150_000)
    shape = SIZES[means.request.size or "micro"]
    for larger in [] if means.request.size else SIZES.values():
        layers = _layer_weights(larger)
        if layers < 200 * means.corpus and means.tokens(layers + larger.d_model * vocabulary, enough) > layers:
            shape = larger
    tokens = means.tokens(_layer_weights(shape) + shape.d_model * vocabulary, enough)
    return Design("t5", shape, vocabulary), tokens, enough


def _layer_weights(shape: Shape) -> int:
    attention, feed_forward = 4 * shape.d_model**2, 2 * shape.d_model * shape.d_ff
    return shape.encoder_layers * (attention + feed_forward) + shape.decoder_layers * (2 * attention + feed_forward)


def _batch(tokens: float) -> int:
    return _within(_power_of_two(math.sqrt(tokens)), 512, 32768)


def _shards(batch: int, team: Team) -> int:
    """As many as there are workers, however those are spread over processes, so that the result is the same."""
    least, most = SHARD_TOKENS
    workers = _within(batch / least, 1, max(2, team.workers * team.size))
    each = math.ceil(workers / team.size) * team.size
    return each * math.ceil(batch / (each * most))


def _power_of_two(number: float) -> float:
    return float(2 ** round(math.log2(max(number, 1))))


def _round(number: float) -> int:
    """To two digits."""
    return max(1, int(float(f"{number:.2g}")))


def _within(number: float, least: int, most: int) -> int:
    return int(np.clip(number, least, most))
