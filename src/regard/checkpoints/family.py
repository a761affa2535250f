"""What regard must know of a model family. Each is one module of `families`, named for its `model_type`."""

import pkgutil
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from regard.checkpoints import families
from regard.checkpoints.folder import CONFIG, Folder, Json
from regard.checkpoints.tasks import Repertoire
from regard.checkpoints.tokens.tokenizer import Tokenizer
from regard.checkpoints.weights.tensors import StoredTensor
from regard.config import Activation, Config
from regard.errors import CheckpointError

EMBEDDINGS = ("encoder.embedding.weight", "decoder.embedding.weight")
PROJECTION = "decoder.logits.weight"

_ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "silu": "swish",
    "swish": "swish",
}


def activation(name: str) -> Activation:
    if name not in _ACTIVATIONS:
        raise CheckpointError(f"The activation {name!r} isn't supported. Use a model with {', '.join(_ACTIVATIONS)}.")
    return _ACTIVATIONS[name]


def require(options: Json, **supported: object) -> None:
    """Refuses a config.json that gives one of these settings another value."""
    for option, value in supported.items():
        if options.get(option) not in (None, value):
            raise CheckpointError(
                f"The setting {option} = {options[option]!r} isn't supported. Use a model in which it is {value!r}."
            )


def head_width(d_model: int, heads: int) -> int:
    if d_model % heads:
        raise ValueError(f"the width, {d_model}, isn't a multiple of the {heads} heads")
    return d_model // heads


def tied_tables(options: Json) -> tuple[str, ...]:
    """Section 3.4: one matrix serves both embeddings and, in most models, the projection to the vocabulary."""
    return (*EMBEDDINGS, PROJECTION) if options.get("tie_word_embeddings", True) else EMBEDDINGS


@dataclass(frozen=True)
class Shape:
    """The sizes of a model that is yet to be trained."""

    d_model: int
    d_ff: int
    heads: int
    encoder_layers: int
    decoder_layers: int


@dataclass(frozen=True, kw_only=True)
class Family:
    """`options` is config.json, laid over the family's defaults."""

    defaults: Json
    config: Callable[[Json], Config]

    names: Callable[[Config], Mapping[str, str]]  # of layers or parameters, ours to theirs; * is a layer's number
    shared: str  # the tensor that stands in for tied parameters which the file leaves out
    tied: Callable[[Json], tuple[str, ...]] = tied_tables
    body: str = ""  # how stored names begin, except in a model that was saved without its head
    ignored: tuple[str, ...] = ()  # patterns for stored tensors that have no effect
    unused_positions: Callable[[Json], int] = lambda _: 0  # the rows that come before position 0 in a learned table
    standardise: Callable[[dict[str, StoredTensor]], dict[str, StoredTensor]] = dict  # renames or splits what is stored
    masked_model: str = ""  # for an encoder alone: the class in `transformers` that has the masked-word head

    tokenizer_files: tuple[tuple[str, ...], ...]  # any one of these sets will do; the first is preferred
    tokenizer: Callable[[Folder], Tokenizer]
    repertoire: Callable[[Folder, Json, Tokenizer], Repertoire] = lambda *_: Repertoire()

    describe: Callable[[Shape, float], Json] | None = None  # its part of a new model's config.json, given the dropout
    add_pair: Callable[[Json, Repertoire, str, str], Json] | None = None  # changes to it, to fine-tune on a new pair
    starts_from_zero: bool = False  # other engines assume that the start token's embedding is zero

    def stored_name(self, config: Config, name: str) -> str:
        """What `transformers` calls one of our parameters, for loading and saving alike."""
        names, numbers = self.names(config), re.findall(r"\d+", name)
        pattern = re.sub(r"\d+", "*", name)
        layer, _, kind = pattern.rpartition(".")
        return (names.get(pattern) or f"{names[layer]}.{kind}").replace("*", "{}").format(*numbers)

    def choose_tokenizer_files(self, model: str, has: Callable[[str], bool]) -> tuple[str, ...]:
        for files in self.tokenizer_files:
            if all(map(has, files)):
                return files
        wanted = ", or ".join(" + ".join(files) for files in self.tokenizer_files)
        raise CheckpointError(f"{model} has no tokenizer. Save the tokenizer beside the model: it needs {wanted}.")


def family_of(folder: Folder) -> Family:
    kind = folder.json(CONFIG).get("model_type")
    if not isinstance(kind, str) or kind.replace("-", "_") not in _module_names():
        known = family_names()
        found = f"is a {kind!r} model, which regard doesn't run" if kind else f"has no model_type in its {CONFIG}"
        raise CheckpointError(f"{folder.name} {found}. Give a model of one of these types: {', '.join(known)}.")
    return family_named(kind)


def family_names() -> list[str]:
    """A module whose `model_type` has a hyphen gives it as MODEL_TYPE."""
    return [getattr(_module(name), "MODEL_TYPE", name) for name in _module_names()]


def family_named(kind: str) -> Family:
    family: Family = _module(kind.replace("-", "_")).FAMILY
    return family


def _module_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(families.__path__)]


def _module(name: str) -> ModuleType:
    return import_module(f"{families.__name__}.{name}")
