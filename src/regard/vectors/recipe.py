"""The steps that a checkpoint's modules.json prescribes after the encoder: pooling, dense layers, normalising."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import numpy as np

from regard.backends.reference import ACTIVATIONS
from regard.checkpoints import Checkpoint
from regard.checkpoints.folder import CONFIG, Folder, Json
from regard.checkpoints.hub import MODULES, complete_recipe
from regard.checkpoints.weights.files import stored_tensors
from regard.errors import CheckpointError
from regard.parameters import Floats
from regard.vectors.pooling import Pooling
from regard.vectors.reading import MODEL_CONFIG

POOLED = "sentence_embedding"

Stage = Callable[[Floats], Floats]  # on [texts, width], with no row affecting another

_ACTIVATIONS: dict[str, Stage] = {  # by PyTorch's names
    "Identity": lambda x: x,
    "Tanh": np.tanh,
    "Sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "ReLU": ACTIVATIONS["relu"],
    "GELU": ACTIVATIONS["gelu"],
    "SiLU": ACTIVATIONS["swish"],
}


@dataclass
class Recipe:
    pooling: Pooling
    width: int  # of the result
    stages: list[Stage] = field(default_factory=list)


def normalised(x: Floats) -> Floats:
    return np.asarray(x / np.maximum(np.sqrt(np.add.reduce(x * x, -1, keepdims=True)), 1e-12))


def read_recipe(checkpoint: Checkpoint) -> Recipe:
    folder, d_model = checkpoint.folder, checkpoint.config.d_model
    if not checkpoint.config.word_head:  # sentence-transformers saves none, so such a model can do without asking
        complete_recipe(folder)
    if not folder.has(MODULES):
        return Recipe(Pooling(), d_model)
    modules = _modules(folder)
    kinds = [kind for kind, _ in modules]
    if kinds[:2] != ["Transformer", "Pooling"] or not {"Dense", "Normalize", "Dropout"}.issuperset(kinds[2:]):
        raise CheckpointError(
            f"{folder.name} makes its vectors by {', '.join(kinds)}. "
            "Use a model whose modules are a Transformer, a Pooling, and then any of Dense and Normalize."
        )

    with folder.reading(file := f"{modules[1][1]}/{CONFIG}"):
        pooling = Pooling.described(folder.name, folder.json(file))
    recipe = Recipe(pooling, len(pooling.modes) * d_model)
    for kind, path in modules[2:]:
        config = folder.optional_json(file := f"{path}/{CONFIG}")
        if any((config.get(f"module_{end}_name") or POOLED) != POOLED for end in ("input", "output")):
            raise CheckpointError(f"The {kind} of {folder.name} isn't for the sentence's vector. Use another model.")
        if kind == "Normalize":
            recipe.stages.append(normalised)
        elif kind == "Dense":
            with folder.reading(file):
                recipe.stages.append(_dense(Folder(f"{folder.name}/{path}", folder.path / path), config, recipe.width))
                recipe.width = config["out_features"]
    if kept := folder.optional_json(MODEL_CONFIG).get("truncate_dim"):
        with folder.reading(MODEL_CONFIG):
            recipe.width = len(range(recipe.width)[:kept])
        recipe.stages.append(lambda x: x[:, :kept])
    return recipe


def _modules(folder: Folder) -> list[tuple[str, str]]:
    """Each one's kind and folder. The library has moved its classes between versions, but kept their names."""
    with folder.reading(MODULES) as file:
        modules = [(module["type"], module["path"]) for module in json.loads(file.read_bytes())]
        if any(PurePosixPath(path).name != path or path == ".." for _, path in modules):
            raise ValueError("it names a folder that isn't the model's")
        return [
            (kind.rpartition(".")[2] if kind.startswith("sentence_transformers.") else kind, path)
            for kind, path in modules
        ]


def _dense(folder: Folder, config: Json, inputs: int) -> Stage:
    name, outputs = config.get("activation_function", "torch.nn.Tanh"), config["out_features"]
    activation = _ACTIVATIONS.get(name.rpartition(".")[2]) if name.startswith("torch.") else None
    if activation is None:
        raise CheckpointError(f"{folder.name} uses {name}. Use a model with one of {', '.join(_ACTIVATIONS)}.")

    shapes: dict[str, tuple[int, ...]] = {"linear.weight": (outputs, inputs)}
    if config.get("bias", True):
        shapes["linear.bias"] = (outputs,)
    if (residual := config.get("use_residual")) and inputs != outputs:
        shapes["residual.weight"] = (outputs, inputs)
    tensors = stored_tensors(folder)
    if {key: tensor.shape for key, tensor in tensors.items()} != shapes:
        raise CheckpointError(f"The weights of {folder.name} aren't {shapes}. Get the model again.")
    weights = {key: tensor.read() for key, tensor in tensors.items()}

    def times(x: Floats, key: str) -> Floats:
        return np.einsum("ni,oi->no", x, weights[key]) if key in weights else x  # BLAS's sums depend on the batch

    def dense(x: Floats) -> Floats:
        y = activation(times(x, "linear.weight") + weights.get("linear.bias", 0))
        return y + times(x, "residual.weight") if residual else y

    return dense
