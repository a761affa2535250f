"""Text to ids and back, for one side of a model, in either of the two libraries that checkpoints use.

Except for training, both are called for one text at a time: their batch calls start thread pools, which
would compete with the engine's threads and don't survive a fork. Neither is changed after loading.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from regard.checkpoints.folder import ADDED_TOKENS, TOKENIZER_CONFIG, Folder, Json

UNKNOWN = "<unk>"
END = "</s>"
PAD = "<pad>"


class Vocabulary(Protocol):
    size: int  # one more than the highest id
    special: frozenset[int]
    unknown: int | None

    def encode(self, text: str) -> list[int]:
        """The names of special tokens become those tokens. Nothing is put around the text."""

    def encode_literally(self, text: str) -> list[int]:
        """The names of special tokens are text like any other."""

    def encode_in_bulk(self, texts: Sequence[str]) -> list[list[int]]:
        """`encode_literally` for each text, on the library's own threads."""

    def decode(self, ids: Sequence[int]) -> str:
        """Leaves out special tokens, and the spare ids with which tables are padded."""

    def piece(self, token: int) -> str | None: ...

    def id(self, piece: str) -> int | None: ...


def load_ids(folder: Folder, file: str, required: Sequence[str] = (UNKNOWN, END)) -> dict[str, int]:
    """A vocab.json."""
    ids = folder.json(file)
    with folder.reading(file):
        if not all(isinstance(id, int) and id >= 0 for id in ids.values()) or not set(required) <= ids.keys():
            raise ValueError(f"it isn't a table of ids with {' and '.join(required)}")
    return ids


def added_tokens(folder: Folder) -> list[Json]:
    """The tokens that were added to a vocabulary without a tokenizer.json, in the order of their ids."""
    tokens = {id: {"content": content} for content, id in folder.optional_json(ADDED_TOKENS).items()}
    described = folder.optional_json(TOKENIZER_CONFIG).get("added_tokens_decoder", {})
    tokens |= {int(id): token for id, token in described.items()}
    return [token | {"id": id} for id, token in sorted(tokens.items())]


class WholeWords:
    """Tokens that are picked out of a text before the rest of it is cut up."""

    def __init__(self, ids: Mapping[str, int]) -> None:
        self._ids = ids
        longest_first = sorted(ids, key=len, reverse=True)
        self._pattern = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")

    def occur_in(self, text: str) -> bool:
        return bool(self._ids and self._pattern.search(text))

    def split(self, text: str) -> Iterator[tuple[str, int | None]]:
        """Each part of the text, with its id if it is one of the words."""
        for index, part in enumerate(self._pattern.split(text)):  # the matches are at the odd places
            yield part, self._ids[part] if index % 2 else None

    def encode(self, text: str, encode_rest: Callable[[str], Iterable[int]]) -> list[int]:
        return [token for part, id in self.split(text) for token in (encode_rest(part) if id is None else [id])]
