"""A checkpoint's tensors under our names, held strictly to the shapes that the model asks for."""

from collections.abc import Collection
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial

import numpy as np

from regard.checkpoints.family import Family
from regard.checkpoints.folder import Folder, Json
from regard.checkpoints.weights.files import stored_tensors
from regard.checkpoints.weights.tensors import FLOATS, StoredTensor
from regard.config import Config, Sinusoidal
from regard.errors import CheckpointError
from regard.parameters import Floats, shapes
from regard.positions import position_vectors

LOGIT_BIAS = "decoder.logits.bias"  # stored as one row, and often left out when it is zero


class StoredWeights:
    """Implements `regard.parameters.Weights`."""

    def __init__(self, folder: Folder, family: Family, options: Json, config: Config) -> None:
        self._folder, self._shapes = folder, shapes(config)
        stored, stored_name = stored_tensors(folder), partial(family.stored_name, config)
        if not any(name.startswith(family.body) for name in stored):
            stored = {family.body + name: tensor for name, tensor in stored.items()}
        stored = family.standardise(stored)

        # Each tensor is taken out of `stored` as it finds its place, which leaves the unexpected ones.
        self._tensors = {name: stored.pop(key) for name in self._shapes if (key := stored_name(name)) in stored}
        tied = [name for name in family.tied(options) if name in self._shapes]
        shared = stored.pop(family.shared, None) or next((self._tensors[n] for n in tied if n in self._tensors), None)
        if shared:
            self._tensors = dict.fromkeys(tied, shared) | self._tensors
        if isinstance(config.positions, Sinusoidal):
            for name in ("encoder.positions", "decoder.positions"):
                if table := stored.pop(stored_name(f"{name}.weight"), None):
                    self._check_sinusoids(config, name, table)

        missing = self._shapes.keys() - self._tensors.keys() - {LOGIT_BIAS}
        self._refuse("lacks", [stored_name(name) for name in missing])
        self._refuse("has unexpected", [key for key in stored if not any(fnmatchcase(key, p) for p in family.ignored)])
        for name, tensor in self._tensors.items():
            skipped = family.unused_positions(options) if name.endswith(".positions.weight") else 0
            self._tensors[name] = self._fit(name, stored_name(name), tensor, skipped)

        self._origins = {name: next(other for other in tied if self._same(name, other)) for name in tied}

    def __getitem__(self, name: str, /) -> Floats:
        if name not in self._tensors:
            return np.zeros(self._shapes[name], np.float32)
        return self._read(self._tensors[name])

    def origin(self, name: str, /) -> str:
        return self._origins.get(name, name)

    def _read(self, tensor: StoredTensor) -> Floats:
        with self._folder.reading(tensor.path.name):
            return tensor.read()

    def _same(self, name: str, other: str) -> bool:
        """Some files repeat a tied tensor. Others call two tensors tied that differ, and those stay apart."""
        return self._tensors[name] == self._tensors[other] or np.array_equal(self[name], self[other])

    def _fit(self, name: str, key: str, tensor: StoredTensor, skipped_rows: int) -> StoredTensor:
        """The part of a stored tensor that is our parameter."""
        if tensor.dtype not in FLOATS:
            raise CheckpointError(
                f"{self._folder.name} stores {key} as {tensor.dtype}. Use the model from before it was quantised."
            )
        shape = self._shapes[name]
        expected = (1, *shape) if name == LOGIT_BIAS else (shape[0] + skipped_rows, *shape[1:])
        if tensor.shape != expected:
            self._refuse("has misshapen", [f"{key} is {list(tensor.shape)}, not {list(expected)}"])
        if name == LOGIT_BIAS:
            return replace(tensor, shape=shape, strides=tensor.strides[1:])
        return tensor.rows(skipped_rows, expected[0])

    def _check_sinusoids(self, config: Config, name: str, table: StoredTensor) -> None:
        """We compute the positions, so a stored table must be those very waves, to within bfloat16's rounding."""
        waves = position_vectors(config, self, name, config.max_positions)
        if table.shape != waves.shape or not np.allclose(self._read(table), waves, atol=0.01):
            self._refuse("has unexpected", [f"the {name} aren't sinusoids"])

    def _refuse(self, verb: str, weights: Collection[str]) -> None:
        if weights:
            more = f" and {len(weights) - 3} more" if len(weights) > 3 else ""
            raise CheckpointError(
                f"{self._folder.name} {verb} weights: {', '.join(sorted(weights)[:3])}{more}. "
                "Give a model whose config.json and weights were saved together."
            )
