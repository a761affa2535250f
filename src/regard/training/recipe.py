"""All the choices of a run. It is stored with the run, so that resuming never chooses again."""

import math
from dataclasses import dataclass, field
from types import NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from regard.checkpoints.family import Shape
from regard.checkpoints.folder import Json


@dataclass(frozen=True)
class Design:
    """A new model."""

    family: Literal["bert", "marian", "t5"]
    shape: Shape
    vocabulary: int  # at most


@dataclass(frozen=True)
class Budget:
    minutes: float | None = None
    steps: int | None = None
    pairs: int | None = None  # if the time can't reach them all, the most that are worth tokenising


@dataclass(frozen=True)
class Noise:
    """What keeps a model from learning its corpus by heart. `until` is a share of the run."""

    dropout: float = 0
    smoothing: float = 0
    hide_source: float = 0  # the share of tokens that the encoder doesn't see
    hide_target: float = 0  # and the decoder
    split: float = 0  # the share of subwords that fall apart
    both_ways_until: float = 0  # half of the pairs are translated backwards (Ding et al., 2021)


@dataclass(frozen=True)
class Updates:
    """The optimiser's settings, for each kind of parameter: matrices, tables, vectors and the masked-word head."""

    rates: dict[str, float]
    decays: dict[str, float] = field(default_factory=dict)  # the share of each weight lost in a step at the peak rate
    muon: bool = False
    relative: bool = True  # a rate is a share of its weights' first size, which differs widely between families


@dataclass(frozen=True)
class Schedule:
    warmup: int  # steps
    paper: bool = False

    def rate(self, step: int, progress: float) -> float:
        """As a share of the peak. Equation 3 of the paper, or else a plateau and then a straight fall."""
        fall = math.sqrt(self.warmup / step) if self.paper else min(1, max(0.05, (1 - progress) / 0.6))
        return min(step / self.warmup, fall)

    def blend(self, step: int, before: float, progress: float) -> float:
        """The share that the weights after this step get in the average."""
        if not self.paper:
            return min(1, 20 / step)
        # Section 6.1: the mean of the last five checkpoints, which are a fiftieth of the run apart.
        taken, now = (int(each * 50) - 45 for each in (before, progress))
        return 1 if now < 1 else 1 / now if now > taken else 0


@dataclass(frozen=True)
class Recipe:
    design: Design | None  # None when fine-tuning
    budget: Budget
    batch: int  # tokens on each side
    noise: Noise
    updates: Updates
    schedule: Schedule
    shards: int = 1  # the parts of a batch, which workers take

    @classmethod
    def from_json(cls, stored: Json) -> "Recipe":
        design = stored["design"] and Design(**stored["design"] | {"shape": Shape(**stored["design"]["shape"])})
        parts = {"budget": Budget, "noise": Noise, "updates": Updates, "schedule": Schedule}
        recipe = cls(
            design,
            **{name: kind(**stored[name]) for name, kind in parts.items()},
            batch=stored["batch"],
            shards=stored["shards"],
        )
        _check_numbers(recipe)
        return recipe


def _check_numbers(part: Any) -> None:
    """A damaged value would otherwise fail only once the run needs it."""
    for name, hint in get_type_hints(type(part)).items():
        if hasattr(value := getattr(part, name), "__annotations__"):
            _check_numbers(value)
        elif name != "family" and not (value is None and NoneType in get_args(hint)):
            numbers = value.values() if get_origin(hint) is dict else [value]
            if not all(isinstance(number, int | float) for number in numbers):
                raise TypeError(f"{name} is {value!r}")
