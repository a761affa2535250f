"""How each objective's weights are judged on the validation set."""

import math
import zlib
from dataclasses import asdict, dataclass, field
from typing import Protocol, TypeVar

from torch import Tensor

from regard.api import Model
from regard.backends.cpu import targets
from regard.backends.cpu.backend import CpuBackend
from regard.backends.pytorch.ops import IGNORED
from regard.bleu import score_translations
from regard.checkpoints import Checkpoint
from regard.checkpoints.folder import Json
from regard.corpora import Pair
from regard.training.batches import Shard
from regard.training.learner import Learner, Loss

Item = TypeVar("Item")

QUICK_PAIRS = 500  # judged during a run
SAMPLES = 5

# By how much two models of equal worth differ on one item. It shrinks with the root of the items' number.
CHRF_NOISE, LOSS_NOISE = 25, 1


class Judge(Protocol):
    @property
    def noise(self) -> float:
        """A difference in `merit` that means nothing."""

    @property
    def verdict_cost(self) -> float:
        """The time that a `verdict` takes, as a multiple of that of `figures`."""

    def figures(self, learner: Learner) -> Json:
        """Of the averaged weights, for the log."""

    def merit(self, figures: Json) -> float: ...

    def verdict(self, learner: Learner, flat: Tensor) -> Json:
        """Of these weights, for the run's result."""


@dataclass(frozen=True)
class TranslationJudge:
    """Translates with the engine that users will have."""

    checkpoint: Checkpoint
    pairs: list[Pair]
    quick_pairs: list[Pair]
    quick_shards: list[Shard]
    threads: int

    @property
    def noise(self) -> float:
        return CHRF_NOISE / math.sqrt(len(self.quick_pairs))

    @property
    def verdict_cost(self) -> float:
        return max(len(self.pairs) / QUICK_PAIRS, 1)

    def figures(self, learner: Learner) -> Json:
        scores = self._scores(learner, learner.average, self.quick_pairs, 1)
        loss = learner.measure(self.quick_shards, learner.average)
        return {"valid_loss": loss.mean, "bleu": scores["bleu"], "chrf": scores["chrf"]}

    def merit(self, figures: Json) -> float:
        return float(figures["chrf"])

    def verdict(self, learner: Learner, flat: Tensor) -> Json:
        return self._scores(learner, flat, self.pairs, None)

    def _scores(self, learner: Learner, flat: Tensor, pairs: list[Pair], beam: int | None) -> Json:
        """The fields of `Scores`, and some `samples` of source, translation and reference."""
        checkpoint, weights = self.checkpoint, learner.parameters.named(flat)
        backend = CpuBackend(checkpoint.config, lambda: weights, None, "", targets.choose("int8"), self.threads)
        sources, references = zip(*pairs, strict=True)
        translations = Model(checkpoint, backend, self.threads).translate(sources, beam=beam)
        samples = spread(list(zip(sources, translations, references, strict=True)), SAMPLES)
        return asdict(score_translations(translations, references, checkpoint.task().to)) | {"samples": samples}


@dataclass(frozen=True)
class MaskedJudge:
    """Predicts the same chosen tokens every time."""

    shards: list[Shard]
    verdict_cost: float = 0  # the weights that get a verdict have had their figures
    _losses: dict[int, Loss] = field(default_factory=dict)  # by the weights' checksum

    @property
    def noise(self) -> float:
        return LOSS_NOISE / math.sqrt(sum((shard.labels != IGNORED).sum() for shard in self.shards))

    def figures(self, learner: Learner) -> Json:
        verdict = self.verdict(learner, learner.average)
        return {"valid_loss": verdict["loss"], "accuracy": verdict["accuracy"]}

    def merit(self, figures: Json) -> float:
        return -float(figures["valid_loss"])

    def verdict(self, learner: Learner, flat: Tensor) -> Json:
        """The fields of `MaskedScores`."""
        if (key := zlib.crc32(flat.cpu().numpy().data)) not in self._losses:
            self._losses[key] = learner.measure(self.shards, flat)
        loss = self._losses[key]
        return {"loss": loss.mean, "accuracy": 100 * loss.correct / loss.labels}


def spread(items: list[Item], most: int) -> list[Item]:
    if len(items) <= most:
        return items
    return [items[(2 * index + 1) * len(items) // (2 * most)] for index in range(most)]
