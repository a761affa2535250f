"""What the user asked for, checked."""

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, get_args

from regard import arguments
from regard.checkpoints import Checkpoint
from regard.checkpoints.folder import Json
from regard.corpora import Corpus, Selection
from regard.errors import UsageError
from regard.parameters import shapes

Size = Literal["tiny", "small", "base", "big"]
Method = Literal["fast", "paper"]

LEAST_BATCH = 256


@dataclass
class Request:
    """The choices that shape a run, each named for its option."""

    model: str | None = None
    minutes: float | None = None
    steps: int | None = None
    size: Size | None = None
    recipe: Method = "fast"
    seed: int = 0
    batch: int | None = None
    dropout: float | None = None
    masked: bool = False

    def __post_init__(self) -> None:
        """The checks also turn NumPy's numbers into Python's, which can be stored as JSON."""
        if self.minutes is not None:
            self.minutes = arguments.number("minutes", self.minutes, above=0, below=1e6)
        if self.dropout is not None:
            self.dropout = 0.0 if self.dropout == 0 else arguments.number("dropout", self.dropout, above=0, below=1)
        self.steps = arguments.count("steps", self.steps, most=10**9)
        self.seed = arguments.count("seed", self.seed, most=2**63 - 1, least=0) or 0
        self.batch = arguments.count("batch", self.batch, most=1 << 22, least=LEAST_BATCH)
        arguments.choice("size", self.size or "tiny", get_args(Size))
        arguments.choice("recipe", self.recipe, get_args(Method))
        self.masked = bool(self.masked)
        if self.masked and self.recipe != "fast":
            raise UsageError("--recipe paper is the paper's translator. Leave it out, or leave out --masked.")
        if self.minutes and self.steps:
            raise UsageError("Give --minutes or --steps, not both.")
        if self.model and (self.size or self.recipe != "fast"):
            raise UsageError(
                "A model that is fine-tuned keeps its size and design. Leave out --size and --recipe, or -m."
            )


@dataclass(frozen=True)
class Job:
    """A request, with its files opened."""

    request: Request
    corpus: Corpus
    validation: Corpus | None
    base: Checkpoint | None  # the model to fine-tune
    output: Path
    started: float  # by `time.monotonic`

    def __post_init__(self) -> None:
        if self.base and self.output.resolve() == self.base.path.resolve():
            raise UsageError("-o is the same folder as -m, whose model would be lost. Name a new one with -o.")

    @property
    def languages(self) -> tuple[str | None, str | None]:
        return self.corpus.source, self.corpus.to

    @property
    def adds_head(self) -> bool:
        """Whether the model to fine-tune lacks the masked-word head that it needs."""
        return bool(self.request.masked and self.base and not self.base.config.word_head)

    def identity(self, selection: Selection) -> Json:
        """What must be the same for a run to resume. It holds no path, since files move and folders get published."""
        contents = {"model": self.base and _signature(self.base), "corpus": selection.fingerprint}
        return asdict(self.request) | contents | {"languages": list(self.languages)}


def _signature(model: Checkpoint) -> str:
    """Norms and biases tell one model from another, and take no time to read."""
    weights = model.weights()
    vectors = sorted(name for name, shape in shapes(model.config).items() if len(shape) == 1)
    return hashlib.sha256(b"".join(weights[name].tobytes() for name in vectors)).hexdigest()
