"""Every intermediate of one run of the model, by name."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from regard.backends import reference
from regard.checkpoints import Checkpoint
from regard.errors import UsageError
from regard.parameters import Floats

MAX_TOKENS = 1024  # on either side: attention's arrays grow with the square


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


def trace(checkpoint: Checkpoint, source: list[int], target: list[int]) -> Trace:
    """`target` is what the decoder reads. The side that a model lacks is empty."""
    pieces = checkpoint.tokenizer.pieces
    arrays = reference.trace(checkpoint.config, checkpoint.weights(), source, target)
    return Trace(arrays, source, target, pieces(source), pieces(target, target=True))
