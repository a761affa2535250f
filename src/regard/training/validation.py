"""Scores weights on the validation pairs, through the engine that users will translate with."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TypeVar

from regard.api import Model
from regard.backends.cpu import targets
from regard.backends.cpu.backend import CpuBackend
from regard.checkpoints import Checkpoint
from regard.checkpoints.folder import Json
from regard.corpora import Pair
from regard.evaluation import score_translations
from regard.parameters import Weights

Item = TypeVar("Item")

QUICK_PAIRS = 500  # judged during a run
SAMPLES = 5


def judge(checkpoint: Checkpoint, weights: Weights, pairs: Sequence[Pair], threads: int, beam: int | None) -> Json:
    """The fields of `Scores`, and some `samples` of source, translation and reference."""
    backend = CpuBackend(checkpoint.config, lambda: weights, None, "", targets.choose("int8"), threads)
    sources, references = zip(*pairs, strict=True)
    translations = Model(checkpoint, backend, threads).translate(sources, beam=beam)
    samples = spread(list(zip(sources, translations, references, strict=True)), SAMPLES)
    return asdict(score_translations(translations, references, checkpoint.task().to)) | {"samples": samples}


def spread(items: list[Item], most: int) -> list[Item]:
    if len(items) <= most:
        return items
    return [items[(2 * index + 1) * len(items) // (2 * most)] for index in range(most)]
