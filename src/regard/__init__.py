"""The Transformer as one Python toolkit. Start with `regard.load`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from regard.errors import CheckpointError, Error, InputError, LanguageError, UsageError

if TYPE_CHECKING:
    from regard.api import Model, load
    from regard.backends.reference import Attention, attention
    from regard.evaluation import Evaluation, evaluate
    from regard.positions import sinusoids
    from regard.text.generator import Generation
    from regard.tracing import Trace
    from regard.training.api import Training, train

__version__ = "0.2.0"

__all__ = [
    "Attention",
    "CheckpointError",
    "Error",
    "Evaluation",
    "Generation",
    "InputError",
    "LanguageError",
    "Model",
    "Trace",
    "Training",
    "UsageError",
    "attention",
    "evaluate",
    "load",
    "sinusoids",
    "train",
]

_HOMES = {  # imported on first use, so that `import regard` and `regard --help` are instant
    "Attention": "backends.reference",
    "Evaluation": "evaluation",
    "Generation": "text.generator",
    "Model": "api",
    "Trace": "tracing",
    "Training": "training.api",
    "attention": "backends.reference",
    "evaluate": "evaluation",
    "load": "api",
    "sinusoids": "positions",
    "train": "training.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'regard' has no attribute {name!r}")
    return getattr(import_module(f"regard.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
