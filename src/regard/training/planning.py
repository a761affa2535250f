"""Chooses a recipe from the corpus, the hardware and the time. docs/training.md says on what evidence."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch

from regard.checkpoints import Checkpoint
from regard.checkpoints.family import Shape
from regard.corpora import Selection
from regard.parameters import shapes
from regard.training.masking import CHOSEN
from regard.training.parameters import follows_states
from regard.training.recipe import Budget, Design, Noise, Recipe, Schedule, Updates
from regard.training.request import Request
from regard.training.team import Team


class Size(NamedTuple):
    shape: Shape
    corpus: float  # the fewest tokens that it takes to fill it
    training: float  # and to train it better than the size below


SIZES = {
    "micro": Size(Shape(d_model=64, d_ff=128, heads=2, encoder_layers=2, decoder_layers=2), corpus=0, training=0),
    "tiny": Size(Shape(128, 256, 4, 4, 3), 1e4, 1.5e6),
    "mini": Size(Shape(192, 512, 6, 4, 3), 1e6, 15e6),
    "small": Size(Shape(256, 1024, 4, 6, 3), 3e6, 60e6),
    "base": Size(Shape(512, 2048, 8, 6, 6), 20e6, 500e6),  # table 3 of the paper
    "big": Size(Shape(1024, 4096, 16, 6, 6), 100e6, 2500e6),
}

# The more often a pair is seen, the more noise it takes.
EPOCHS = (1, 4, 12, 30, 100, 300)
NOISE = {
    "dropout": (0, 0.05, 0.13, 0.17, 0.22, 0.25),
    "hide_source": (0, 0, 0.02, 0.05, 0.07, 0.08),
    "hide_target": (0, 0, 0.04, 0.1, 0.13, 0.15),
    "split": (0, 0, 0, 0.04, 0.08, 0.08),
    "both_ways_until": (0, 0, 0, 0.15, 0.4, 0.5),
}
SMOOTHING = 0.1

CHARACTERS_PER_TOKEN = 4.5
SHARD_TOKENS = 256, 2048  # fewer would wait on Python, and more would leave the cache
# Estimates for each GPU: the tokens that keep it busy, that are worth trying at once, and that its host makes a second.
GPU_LEAST, GPU_MOST, GPU_FEED = 4096, 32_768, 1e6
LONGEST_DEFAULT = 60  # minutes
AMPLE_PAIRS, AMPLE_CHARACTERS = 200_000, 25e6


@dataclass(frozen=True)
class Means:
    """What a run has to work with. Tokens are counted on one side."""

    request: Request
    pairs: int
    corpus: float  # tokens in one pass
    enough: float  # tokens after which little more would be learnt
    speed: float  # multiply-adds a second
    always_read: int  # pairs
    gpus: int

    @property
    def labelled(self) -> float:
        """The share of tokens that get logits, and teach the model something."""
        return CHOSEN if self.request.masked else 1

    def tokens(self, weights: float) -> float:
        """How many the run gets through, if each is multiplied by this many weights: once forward, and twice back."""
        if steps := self.request.steps:
            return steps * (self.request.batch or _batch_size(50 * math.sqrt(steps)))
        pace = min(self.speed / (3 * weights), GPU_FEED * self.gpus or math.inf)
        affordable = 60 * (self.request.minutes or LONGEST_DEFAULT) * pace
        return affordable if self.request.minutes else min(affordable, self.enough)

    def batch(self, tokens: float) -> int:
        """Longer runs take larger batches. It agrees with `tokens` where the steps are given."""
        least = GPU_LEAST * self.gpus if self.request.minutes else 0  # smaller steps would take no less time
        return self.request.batch or max(least, _batch_size((50**2 * tokens) ** (1 / 3)))

    def budget(self, tokens: float) -> Budget:
        request = self.request
        if request.steps or (not request.minutes and tokens >= self.enough):
            return Budget(steps=request.steps or _round(tokens / self.batch(tokens)))
        reach = max(_round(2 * self.pairs * tokens / self.corpus), self.always_read)  # twice, as speed is a guess
        return Budget(request.minutes or LONGEST_DEFAULT, pairs=reach if reach < self.pairs else None)


def ample(request: Request, selection: Selection) -> int:
    """So many pairs or texts take only seconds to tokenise, and more would hardly change a vocabulary."""
    return _round(AMPLE_CHARACTERS * selection.count / selection.characters) if request.masked else AMPLE_PAIRS


def plan(request: Request, selection: Selection, base: Checkpoint | None, team: Team) -> Recipe:
    sides = 1 if request.masked else 2
    corpus = selection.characters / (sides * CHARACTERS_PER_TOKEN) + selection.count
    products = 0.25 if team.on_gpu else 0.55 if team.dtype == torch.bfloat16 else 0.8  # their share of a step
    speed, gpus = team.speed() * products, team.size * team.on_gpu
    enough = max(4 * corpus, 30_000) if base else max(60 * corpus, min(300 * corpus, 4e6), 100_000)
    means = Means(request, selection.count, corpus, enough, speed, ample(request, selection), gpus)
    method = _paper if request.recipe == "paper" else _fast
    recipe = _fine_tuning(means, base) if base else method(means)
    if request.dropout is not None:
        recipe = replace(recipe, noise=replace(recipe.noise, dropout=request.dropout))
    return replace(recipe, shards=_shards(recipe.batch, team))


def _fast(means: Means) -> Recipe:
    shape, vocabulary, tokens = _sizes(means)
    batch = means.batch(tokens)
    steps = tokens / batch
    passes = means.labelled * tokens / means.corpus
    epochs = math.log(passes * min(1, steps / 1500))  # in fewer steps, little is learnt by heart
    noise = {name: round(float(np.interp(epochs, np.log(EPOCHS), levels)), 2) for name, levels in NOISE.items()}
    pace = min(1, batch / steps) ** 0.25  # small batches and long runs take lower rates
    rates = {"matrices": 0.02 * pace, "tables": 0.07 * pace, "vectors": 0.006 * pace}
    decay = min(0.0012, 12 / steps)
    updates = Updates(rates, {"matrices": decay, "tables": 0.4 * decay}, muon=True)
    schedule = Schedule(warmup=_within(steps / 10, 1, 100))
    if means.request.masked:
        updates = replace(updates, rates=rates | {"head": 0.003 * pace})
        design = Design("bert", shape, vocabulary)
        return Recipe(design, means.budget(tokens), batch, Noise(dropout=noise["dropout"]), updates, schedule)
    design = Design("t5", shape, vocabulary)
    return Recipe(design, means.budget(tokens), batch, Noise(smoothing=SMOOTHING, **noise), updates, schedule)


def _paper(means: Means) -> Recipe:
    """Section 5. A short run has smaller batches and a shorter warm-up, which ends at the same rate."""
    shape, vocabulary, tokens = _sizes(means)
    batch, peak = means.batch(tokens), 1 / math.sqrt(shape.d_model * 4000)
    noise = Noise(dropout=0.3 if shape == SIZES["big"].shape else 0.1, smoothing=SMOOTHING)
    updates = Updates(dict.fromkeys(["matrices", "tables", "vectors"], peak), relative=False)
    schedule = Schedule(warmup=_within(tokens / batch / 5, 1, 4000), paper=True)
    return Recipe(Design("marian", shape, vocabulary), means.budget(tokens), batch, noise, updates, schedule)


def _fine_tuning(means: Means, base: Checkpoint) -> Recipe:
    config = replace(base.config, word_head=means.request.masked)
    sizes = {name: math.prod(shape) for name, shape in shapes(config).items() if "embed" not in name}
    tokens = means.tokens(sum(size * (means.labelled if follows_states(name) else 1) for name, size in sizes.items()))
    batch = means.batch(tokens)
    rates, noise = {"matrices": 0.003, "tables": 0.001, "vectors": 0.001}, Noise(dropout=0.1, smoothing=SMOOTHING)
    if means.request.masked:  # at a translator's rates, a pretrained encoder gets worse
        rates = {"matrices": 3e-4, "tables": 1e-4, "vectors": 1e-4, "head": 1e-5 if base.config.word_head else 3e-3}
        noise = replace(noise, smoothing=0)
    schedule = Schedule(warmup=_within(tokens / batch / 20, 1, 500))
    return Recipe(None, means.budget(tokens), batch, noise, Updates(rates), schedule)


def _sizes(means: Means) -> tuple[Shape, int, float]:
    """The largest model that the corpus can fill and the budget can train, its vocabulary, and the tokens it gets."""
    for size in [SIZES[means.request.size]] if means.request.size else reversed(SIZES.values()):
        shape = replace(size.shape, decoder_layers=0) if means.request.masked else size.shape
        attention, feed_forward = 4 * shape.d_model**2, 2 * shape.d_model * shape.d_ff
        layers = shape.encoder_layers * (attention + feed_forward)
        layers += shape.decoder_layers * (2 * attention + feed_forward)
        # The logits should cost no more than the layers do.
        each = means.labelled * shape.d_model
        vocabulary = _within(_round(min(12 * math.sqrt(means.corpus), layers / each)), 500, 37_000)
        tokens = means.tokens(layers + each * vocabulary)
        if means.corpus >= size.corpus and tokens >= size.training:
            break
    return shape, vocabulary, tokens


def _shards(batch: int, team: Team) -> int:
    """As many as there are workers, however those are spread over processes, so that the result is the same."""
    if team.on_gpu:
        return team.size * math.ceil(batch / (team.size * GPU_MOST))
    least, most = SHARD_TOKENS
    workers = _within(batch / least, 1, max(2, team.workers * team.size))
    each = math.ceil(workers / team.size) * team.size
    return each * math.ceil(batch / (each * most))


def _batch_size(roughly: float) -> int:
    return _within(2 ** round(math.log2(roughly)), 512, 25_000)  # the most is the paper's


def _round(number: float) -> int:
    """To two digits."""
    return max(1, int(float(f"{number:.2g}")))


def _within(number: float, least: int, most: int) -> int:
    return int(min(max(number, least), most))
