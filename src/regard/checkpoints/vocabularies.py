"""Text to ids and back, for one side of a model, in either of the two libraries that checkpoints use.

Both are called for one text at a time: their batch calls start thread pools, which would compete
with the engine's threads and don't survive a fork. Neither is changed after loading.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

from regard.checkpoints.folder import ADDED_TOKENS, TOKENIZER_CONFIG, Folder

TOKENIZER_JSON = "tokenizer.json"
UNKNOWN = "<unk>"
END = "</s>"


class Vocabulary(Protocol):
    size: int  # one more than the highest id
    special: frozenset[int]
    unknown: int | None

    def encode(self, text: str) -> list[int]:
        """The names of special tokens become those tokens. Nothing is put around the text."""

    def encode_literally(self, text: str) -> list[int]:
        """The names of special tokens are text like any other."""

    def decode(self, ids: Sequence[int]) -> str:
        """Leaves out special tokens, and the spare ids with which tables are padded."""

    def piece(self, token: int) -> str | None: ...

    def id(self, piece: str) -> int | None: ...


def added_tokens(folder: Folder) -> list[dict[str, Any]]:
    """The tokens that were added to a vocabulary without a tokenizer.json, in the order of their ids."""
    with folder.reading(TOKENIZER_CONFIG if folder.has(TOKENIZER_CONFIG) else "config.json"):
        tokens = {id: {"content": content} for content, id in folder.optional_json(ADDED_TOKENS).items()}
        described = folder.optional_json(TOKENIZER_CONFIG).get("added_tokens_decoder", {})
        tokens |= {int(id): token for id, token in described.items()}
        return [{"id": id, "content": token["content"]} | token for id, token in sorted(tokens.items())]


class Pipeline:
    """A vocabulary in the `tokenizers` library."""

    def __init__(self, backend: Any) -> None:
        backend.no_truncation()
        backend.no_padding()
        self.backend = backend
        added = backend.get_added_tokens_decoder()
        self.special_ids: dict[str, int] = {token.content: id for id, token in added.items() if token.special}
        self.special = frozenset(self.special_ids.values())
        self.size: int = max(backend.get_vocab_size(with_added_tokens=False), max(added, default=0) + 1)
        self.unknown = self.id(UNKNOWN)
        self._markers = self.special - {self.unknown}

    @classmethod
    def load(cls, folder: Folder) -> "Pipeline":
        import tokenizers

        with folder.reading(TOKENIZER_JSON) as path:
            return cls(tokenizers.Tokenizer.from_file(str(path)))

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self.backend.encode(text, add_special_tokens=False).ids
        return ids

    def encode_literally(self, text: str) -> list[int]:
        ids = self.encode(text)
        if self._markers.isdisjoint(ids) and UNKNOWN not in text:
            return ids
        # The library's own switch for this is shared by all threads, so go through its stages by hand.
        normalizer, splitter = self.backend.normalizer, self.backend.pre_tokenizer
        text = normalizer.normalize_str(text) if normalizer else text
        words = [word for word, _ in splitter.pre_tokenize_str(text)] if splitter else [text]
        return [token for word in words for token in self._spell(word)]

    def _spell(self, word: str) -> Iterator[int]:
        """T5 has special tokens among its ordinary pieces too. Those are broken after their first letter."""
        data = word.encode()
        for token in self.backend.model.tokenize(word):
            written = data[slice(*token.offsets)].decode(errors="ignore")
            if len(written) > 1 and written in self.special_ids:
                yield from self._spell(written[0])
                yield from self._spell(written[1:])
            else:
                yield token.id

    def decode(self, ids: Sequence[int]) -> str:
        text: str = self.backend.decode(list(ids), skip_special_tokens=True)
        return text

    def piece(self, token: int) -> str | None:
        piece: str | None = self.backend.id_to_token(token)
        return piece

    def id(self, piece: str) -> int | None:
        token: int | None = self.backend.token_to_id(piece)
        return token


def load_sentencepiece(folder: Folder, file: str) -> Any:
    import sentencepiece

    with folder.reading(file) as path:
        model = sentencepiece.SentencePieceProcessor()
        model.LoadFromSerializedProto(path.read_bytes())
        return model


def load_ids(folder: Folder, file: str) -> dict[str, int]:
    """A vocab.json."""
    ids = folder.json(file)
    with folder.reading(file):
        if not all(isinstance(id, int) and id >= 0 for id in ids.values()) or not {UNKNOWN, END} <= ids.keys():
            raise ValueError(f"it isn't a table of ids with {UNKNOWN} and {END}")
    return ids


class Pieces:
    """A SentencePiece model that cuts the text, and a table that numbers the pieces."""

    def __init__(
        self, model: Any, ids: Mapping[str, int], special: Sequence[str], added: Sequence[Mapping[str, Any]] = ()
    ) -> None:
        self.model = model
        self.ids: dict[str, int] = {token["content"]: token["id"] for token in added} | dict(ids)
        self._pieces = {id: piece for piece, id in self.ids.items()}
        names = {*special, *(token["content"] for token in added if token.get("special"))} & self.ids.keys()
        self.special = frozenset(self.ids[name] for name in names)
        self.size = max(self._pieces) + 1
        self.unknown: int | None = self.ids[UNKNOWN]

        words = {token["content"] for token in added} - names
        self._words, self._words_and_special = _any_of(words), _any_of(words | names)

    def encode(self, text: str) -> list[int]:
        return self._encode(text, self._words_and_special)

    def encode_literally(self, text: str) -> list[int]:
        return self._encode(text, self._words)

    def _encode(self, text: str, whole: re.Pattern[str]) -> list[int]:
        pieces = []
        for index, part in enumerate(whole.split(text)):  # the matches are at the odd places
            pieces += [part] if index % 2 else self.cut(part, literal=whole is self._words)
        unknown = self.ids[UNKNOWN]
        return [self.ids.get(piece, unknown) for piece in pieces]

    def cut(self, text: str, literal: bool) -> list[str]:
        pieces: list[str] = self.model.encode(text, out_type=str)
        return pieces

    def decode(self, ids: Sequence[int]) -> str:
        pieces = [self._pieces[id] for id in ids if id in self._pieces and id not in self.special]
        text: str = self.model.decode_pieces(pieces) if pieces else ""
        return text.replace("▁", " ").strip()  # a piece that the model lacks comes back as it went in

    def piece(self, token: int) -> str | None:
        return self._pieces.get(token)

    def id(self, piece: str) -> int | None:
        return self.ids.get(piece)


def _any_of(words: set[str]) -> re.Pattern[str]:
    longest_first = sorted(words, key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")
