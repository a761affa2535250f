"""A checkpoint's weights, quantised and laid out in the order in which the kernels read them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regard.backends.cpu.program import CHUNK, HEAD_UNIT, LOWEST, WIDTH_UNIT
from regard.backends.cpu.targets import Target
from regard.config import Config, Relative, Stack
from regard.parameters import Floats, Weights, shapes
from regard.positions import position_vectors, relative_bias

Named = Iterator[tuple[str, NDArray[Any] | str]]

BLOCK = 1024  # columns packed at a time, so that a large vocabulary needs no large temporaries


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def pad(array: NDArray[Any], *units: int, fill: float = 0) -> NDArray[Any]:
    widths = [(0, -size % unit) for size, unit in zip(array.shape, units, strict=True)]
    return np.pad(array, widths, constant_values=fill) if any(after for _, after in widths) else array


def pack(config: Config, weights: Weights, target: Target) -> Named:
    parameters = shapes(config)
    for name in (name.removesuffix(".weight") for name in parameters if name.endswith(".weight")):
        if name.endswith((".embedding", ".positions")):
            continue
        weight = weights[f"{name}.weight"]
        bias = weights[f"{name}.bias"] if f"{name}.bias" in parameters else np.zeros(len(weight), np.float32)
        if weight.ndim == 1:
            yield f"{name}.gain", pad(weight, WIDTH_UNIT)
            yield f"{name}.bias", pad(bias, WIDTH_UNIT)
        elif name == "decoder.logits":
            yield from pack_linear(name, pad(weight, CHUNK, 1), pad(bias, CHUNK, fill=LOWEST), target)
        else:
            stack = config.encoder if name.startswith("encoder") else config.decoder
            if name.endswith((".query", ".key", ".value")):
                weight, bias = _pad_heads(weight.T, stack).T, _pad_heads(bias, stack)
            elif name.endswith("attention.output"):
                weight = _pad_heads(weight, stack)
            yield from pack_linear(name, weight, bias, target)
    yield from _tables(config, weights, target)


def _pad_heads(array: Floats, stack: Stack) -> Floats:
    """Widens each head, along the last axis, to whole vectors."""
    heads = pad(array.reshape(-1, stack.heads, stack.d_k), 1, 1, HEAD_UNIT)
    return heads.reshape(*array.shape[:-1], -1)


def pack_linear(name: str, weight: Floats, bias: Floats, target: Target) -> Named:
    weight = pad(weight, WIDTH_UNIT, WIDTH_UNIT)  # [outputs, inputs]
    scale, code_sum = np.ones(len(weight), np.float32), np.zeros(len(weight), np.float32)
    blocks = []
    for start in range(0, len(weight), BLOCK):
        columns = slice(start, start + BLOCK)
        words: NDArray[Any] = weight[columns]
        if target.precision == "int8":
            codes, scale[columns] = quantise(words, target)
            code_sum[columns] = codes.sum(1)
            words = (codes + target.instructions.weight_offset).astype(np.uint8, order="C").view(np.int32)
        blocks.append(words.reshape(-1, target.panel, words.shape[1]).swapaxes(1, 2))
    yield f"{name}.scale", scale
    yield f"{name}.code_sum", code_sum
    yield f"{name}.bias", pad(bias, WIDTH_UNIT)
    yield f"{name}.panels", np.concatenate(blocks)


def quantise(weight: Floats, target: Target) -> tuple[NDArray[np.int16], Floats]:
    """Codes from -127 to 127, and a scale for each output."""
    extent = np.abs(weight).max(1) / 127
    if target.instructions.run:
        # AVX2 adds inputs 0, 1, 4, 5 of each eight in one int16, and 2, 3, 6, 7 in another. With
        # activations of up to 255, that is safe if a run's weights of one sign sum to at most 128.
        for part in (np.maximum(weight, 0), np.maximum(-weight, 0)):
            pairs = (part[:, ::2] + part[:, 1::2]).reshape(len(weight), -1, 2, 2)
            extent = np.maximum(extent, (pairs[:, :, 0] + pairs[:, :, 1]).max((1, 2)) / 126)  # rounding may add 2
    scale = np.maximum(extent, np.float32(1e-30))
    return np.rint(weight / scale[:, None]).astype(np.int16), scale


def _tables(config: Config, weights: Weights, target: Target) -> Named:
    names = ["encoder.embedding", "decoder.embedding"] + ["decoder.logits"] * (target.precision == "int8")
    tables: dict[str, str] = {}
    limit = np.finfo(target.stored).max
    for name in names:
        origin = weights.origin(f"{name}.weight")
        if origin in tables:
            yield f"{name}.table", tables[origin]
        else:
            tables[origin] = f"{name}.table"
            yield (
                f"{name}.table",
                pad(weights[f"{name}.weight"].clip(-limit, limit).astype(target.stored), 1, WIDTH_UNIT),
            )

    for stack in (config.encoder, config.decoder):
        name = f"{stack.name}.positions"
        if isinstance(config.positions, Relative):
            offsets = np.arange(-config.max_positions, config.max_positions + HEAD_UNIT)
            yield name, relative_bias(config, weights, name, offsets, causal=stack.name == "decoder")
        else:
            yield name, pad(position_vectors(config, weights, name, config.max_positions), 1, WIDTH_UNIT)
