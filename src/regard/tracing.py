"""Every intermediate of one run of the model, by name."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from numbers import Integral
from typing import TypedDict, Unpack

import numpy as np

from regard import arguments
from regard.backends import reference
from regard.checkpoints import Checkpoint
from regard.config import Config
from regard.errors import UsageError
from regard.parameters import Floats

MAX_TOKENS = 1024  # on either side: attention's arrays grow with the square


class Changes(TypedDict, total=False):
    """What `trace` and `explain` can take away from a run."""

    mute: str | Iterable[str]  # heads, such as encoder.0.self_attention.3, where * stands for anything
    hide: Iterable[int]  # the places of tokens in the text, counted from 0
    positions: bool  # False leaves out position vectors and relative biases


class UnknownNameError(UsageError, KeyError):
    __str__ = UsageError.__str__  # KeyError's would quote the message


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Mapping[str, Floats]):
    """Float32 arrays, in the order in which they were computed."""

    arrays: dict[str, Floats]
    source_ids: list[int]
    target_ids: list[int]  # what the decoder reads: GPT-2's text, or the start token and all but the target's last
    source_tokens: list[str]
    target_tokens: list[str]
    ablation: reference.Ablation

    def moved(self, other: "Trace", name: str) -> Floats:
        """How far each row of an array lies from the other trace's, as a share of that row's length."""
        if self[name].shape != other[name].shape:
            raise UsageError(f"{name} has another shape in each trace. Compare runs on the same text and target.")
        ours, theirs = (np.nan_to_num(run[name], neginf=0) for run in (self, other))
        shares: Floats = np.linalg.norm(ours - theirs, axis=-1) / np.maximum(np.linalg.norm(theirs, axis=-1), 1e-12)
        return shares

    def __getitem__(self, name: str) -> Floats:
        if name not in self.arrays:
            near = get_close_matches(str(name), self.arrays, cutoff=0)
            raise UnknownNameError(f"The trace has no {name!r}. The nearest names are {', '.join(near)}.")
        return self.arrays[name]

    def __contains__(self, name: object) -> bool:
        return name in self.arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)

    def __repr__(self) -> str:
        return f"<Trace of {len(self)} arrays: {len(self.source_ids)} source and {len(self.target_ids)} target tokens>"


def trace(checkpoint: Checkpoint, source: list[int], target: list[int], **changes: Unpack[Changes]) -> Trace:
    """`target` is what the decoder reads. The side that a model lacks is empty."""
    pieces = checkpoint.tokenizer.pieces
    ablation = _ablation(checkpoint.config, len(source or target), changes)
    arrays = reference.trace(checkpoint.config, checkpoint.weights(), source, target, ablation)
    return Trace(arrays, source, target, pieces(source), pieces(target, target=True), ablation)


def _ablation(config: Config, tokens: int, changes: Changes) -> reference.Ablation:
    arguments.known(changes, Changes)
    heads, muted = _heads(config), set()
    for pattern in arguments.stream(changes.get("mute", ())):
        if not (found := [head for head in heads if fnmatchcase(head, str(pattern))]):
            raise UsageError(f"No head is named {pattern!r}. They go from {heads[0]} to {heads[-1]}; * matches any.")
        muted.update(found)

    hide = changes.get("hide", ())
    places = list(hide) if isinstance(hide, Iterable) else [None]
    if not all(isinstance(place, Integral) and 0 <= int(place) < tokens for place in places):
        raise UsageError(f"hide must be a list of places in the text, from 0 to {tokens - 1}, not {hide!r}.")
    if places and len(set(places)) == tokens:
        raise UsageError("With every token hidden, attention has nothing to read. Leave at least one.")
    positions = arguments.choice("positions", changes.get("positions", True), [True, False])
    return reference.Ablation(frozenset(muted), frozenset(map(int, np.array(places))), bool(positions))


def _heads(config: Config) -> list[str]:
    return [
        f"{stack.name}.{layer}.{kind}.{head}"
        for stack in config.stacks
        for layer in range(stack.layers)
        for kind in (["self_attention"] if stack is config.first else ["self_attention", "cross_attention"])
        for head in range(stack.heads)
    ]
