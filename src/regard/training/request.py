"""What the user asked for, checked."""

from dataclasses import dataclass
from typing import Literal, get_args

from regard import arguments
from regard.errors import UsageError

Size = Literal["tiny", "small", "base", "big"]
Method = Literal["fast", "paper"]

LEAST_BATCH = 256


@dataclass(frozen=True)
class Request:
    """The choices that shape a run, each named for its option. The same ones, on the same corpus, resume it."""

    model: str | None = None
    minutes: float | None = None
    steps: int | None = None
    size: Size | None = None
    recipe: Method = "fast"
    seed: int = 0
    batch: int | None = None
    dropout: float | None = None

    def __post_init__(self) -> None:
        if self.minutes is not None:
            arguments.number("minutes", self.minutes, above=0, below=1e6)
        if self.dropout != 0 and self.dropout is not None:
            arguments.number("dropout", self.dropout, above=0, below=1)
        arguments.count("steps", self.steps, most=10**9)
        arguments.count("seed", self.seed, most=2**63 - 1, least=0)
        arguments.count("batch", self.batch, most=1 << 22, least=LEAST_BATCH)
        arguments.choice("size", self.size or "tiny", get_args(Size))
        arguments.choice("recipe", self.recipe, get_args(Method))
        if self.minutes and self.steps:
            raise UsageError("Give --minutes or --steps, not both.")
        if self.model and (self.size or self.recipe != "fast"):
            raise UsageError(
                "A model that is fine-tuned keeps its size and design. Leave out --size and --recipe, or -m."
            )
