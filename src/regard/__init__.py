"""The Transformer as one Python toolkit. Start with `regard.load`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from regard.errors import CheckpointError, Error, InputError, LanguageError, UsageError

if TYPE_CHECKING:
    from regard.api import Model
    from regard.backends.reference import Attention, attention
    from regard.evaluation import Evaluation, evaluate
    from regard.explorer import Page, lesson
    from regard.loading import load
    from regard.positions import sinusoids
    from regard.text.generator import Generation
    from regard.text.translation import Sentence, Translation
    from regard.tracing import Trace
    from regard.training.api import Training, train
    from regard.vectors.contextual import Candidate, Word
    from regard.vectors.static.loading import load_words
    from regard.vectors.static.space import Neighbour, WordVectors
    from regard.vectors.static.tfidf import tfidf_similarities
    from regard.vectors.static.training import train_words

__version__ = "0.4.0"

__all__ = [
    "Attention",
    "Candidate",
    "CheckpointError",
    "Error",
    "Evaluation",
    "Generation",
    "InputError",
    "LanguageError",
    "Model",
    "Neighbour",
    "Page",
    "Sentence",
    "Trace",
    "Training",
    "Translation",
    "UsageError",
    "Word",
    "WordVectors",
    "attention",
    "evaluate",
    "lesson",
    "load",
    "load_words",
    "sinusoids",
    "tfidf_similarities",
    "train",
    "train_words",
]

_HOMES = {  # imported on first use, so that `import regard` and `regard --help` are instant
    "Attention": "backends.reference",
    "Candidate": "vectors.contextual",
    "Evaluation": "evaluation",
    "Generation": "text.generator",
    "Model": "api",
    "Neighbour": "vectors.static.space",
    "Page": "explorer",
    "Sentence": "text.translation",
    "Trace": "tracing",
    "Training": "training.api",
    "Translation": "text.translation",
    "Word": "vectors.contextual",
    "WordVectors": "vectors.static.space",
    "attention": "backends.reference",
    "evaluate": "evaluation",
    "lesson": "explorer",
    "load": "loading",
    "load_words": "vectors.static.loading",
    "sinusoids": "positions",
    "tfidf_similarities": "vectors.static.tfidf",
    "train": "training.api",
    "train_words": "vectors.static.training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'regard' has no attribute {name!r}")
    return getattr(import_module(f"regard.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
