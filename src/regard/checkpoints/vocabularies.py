"""Text to ids and back, for one side of a model, in either of the two libraries that checkpoints use.

Except for training, both are called for one text at a time: their batch calls start thread pools, which
would compete with the engine's threads and don't survive a fork. Neither is changed after loading.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from regard.checkpoints.folder import ADDED_TOKENS, TOKENIZER_CONFIG, Folder, Json

TOKENIZER_JSON = "tokenizer.json"
UNKNOWN = "<unk>"
END = "</s>"
PAD = "<pad>"


class Spanned(NamedTuple):
    ids: list[int]
    spans: list[tuple[int, int]]  # where each token starts and ends in the text, in characters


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


def added_tokens(folder: Folder) -> list[Json]:
    """The tokens that were added to a vocabulary without a tokenizer.json, in the order of their ids."""
    tokens = {id: {"content": content} for content, id in folder.optional_json(ADDED_TOKENS).items()}
    described = folder.optional_json(TOKENIZER_CONFIG).get("added_tokens_decoder", {})
    tokens |= {int(id): token for id, token in described.items()}
    return [token | {"id": id} for id, token in sorted(tokens.items())]


class _WholeWords:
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
        self._unknown_name: str = getattr(backend.model, "unk_token", None) or UNKNOWN
        self.unknown = self.id(self._unknown_name)
        self._markers = self.special - {self.unknown}
        self._words = _WholeWords({token.content: id for id, token in added.items() if not token.special})

    @classmethod
    def load(cls, folder: Folder) -> "Pipeline":
        import tokenizers

        with folder.reading(TOKENIZER_JSON) as path:
            backend = tokenizers.Tokenizer.from_file(str(path))
            backend.encode_special_tokens = bool(folder.optional_json(TOKENIZER_CONFIG).get("split_special_tokens"))
            backend.encode("𓀀")  # without its unknown token, it would fail only on some later text
            return cls(backend)

    def encode(self, text: str) -> list[int]:
        if len(text) > 100_000:  # only the call for batches lets other threads run meanwhile
            return list(self.backend.encode_batch_fast([text], add_special_tokens=False)[0].ids)
        ids: list[int] = self.backend.encode(text, add_special_tokens=False).ids
        return ids

    def encode_literally(self, text: str) -> list[int]:
        return self._made_literal(text, self.encode(text))

    def encode_in_bulk(self, texts: Sequence[str]) -> list[list[int]]:
        encodings = self.backend.encode_batch_fast(list(texts), add_special_tokens=False)
        return [self._made_literal(text, encoding.ids) for text, encoding in zip(texts, encodings, strict=True)]

    def encode_with_spans(self, text: str) -> Spanned:
        """`encode_literally`, with spans that leave out white space."""
        encoding = self.backend.encode(text, add_special_tokens=False)
        ids, spans = encoding.ids, encoding.offsets
        if self._names_special(text, ids):
            ids, spans = self._encode_by_stages(text)
        return Spanned(ids, [_trimmed(text, *span) for span in spans])

    def _made_literal(self, text: str, ids: list[int]) -> list[int]:
        return self._encode_by_stages(text).ids if self._names_special(text, ids) else ids

    def _names_special(self, text: str, ids: list[int]) -> bool:
        return self._unknown_name in text or not self._markers.isdisjoint(ids)

    def _encode_by_stages(self, text: str) -> Spanned:
        """Skips the stage that finds special tokens. The library's own switch for that is shared by all threads."""
        found, done = Spanned([], []), 0
        for part, id in self._words.split(text):
            ids, spans = self._cut(part) if id is None else ([id], [(0, len(part))])
            found.ids.extend(ids)
            found.spans.extend((done + start, done + end) for start, end in spans)
            done += len(part)
        return found

    def _cut(self, text: str) -> Spanned:
        from tokenizers import PreTokenizedString

        words = PreTokenizedString(text)
        if self.backend.normalizer:
            words.normalize(self.backend.normalizer.normalize)
        if self.backend.pre_tokenizer:
            self.backend.pre_tokenizer.pre_tokenize(words)
        words.tokenize(lambda word: list(self._spell(word)))
        encoding = words.to_encoding()
        return Spanned(encoding.ids, encoding.offsets)

    def _spell(self, word: str, at: int = 0) -> Iterator[Any]:
        """T5 has special tokens among its ordinary pieces too. Those are broken after their first letter."""
        from tokenizers import Token

        data = word.encode()
        for token in self.backend.model.tokenize(word):
            start, end = token.offsets  # in bytes
            written = data[start:end].decode(errors="ignore")
            if len(written) > 1 and written in self.special_ids:
                yield from self._spell(written[0], at + start)
                yield from self._spell(written[1:], at + start + len(written[0].encode()))
            else:
                yield Token(token.id, token.value, (at + start, at + end))

    def decode(self, ids: Sequence[int]) -> str:
        text: str = self.backend.decode(list(ids), skip_special_tokens=True)
        return text

    def piece(self, token: int) -> str | None:
        piece: str | None = self.backend.id_to_token(token)
        return piece

    def id(self, piece: str) -> int | None:
        token: int | None = self.backend.token_to_id(piece)
        return token


def _trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    start = end - len(text[start:end].lstrip())
    return start, start + len(text[start:end].rstrip())


def load_sentencepiece(folder: Folder, file: str) -> Any:
    import sentencepiece

    with folder.reading(file) as path:
        model = sentencepiece.SentencePieceProcessor()
        try:
            model.LoadFromSerializedProto(path.read_bytes())
        except RuntimeError as error:  # which quotes the library's source
            raise ValueError("it isn't a whole SentencePiece model") from error
        return model


def load_ids(folder: Folder, file: str, required: Sequence[str] = (UNKNOWN, END)) -> dict[str, int]:
    """A vocab.json."""
    ids = folder.json(file)
    with folder.reading(file):
        if not all(isinstance(id, int) and id >= 0 for id in ids.values()) or not set(required) <= ids.keys():
            raise ValueError(f"it isn't a table of ids with {' and '.join(required)}")
    return ids


class Pieces:
    """A SentencePiece model that cuts the text, and a table that numbers the pieces."""

    def __init__(self, model: Any, ids: Mapping[str, int], special: Sequence[str], added: Sequence[Json]) -> None:
        self.model = model
        self.ids: dict[str, int] = {token["content"]: token["id"] for token in added} | dict(ids)
        self._pieces = {id: piece for piece, id in self.ids.items()}
        special = [*special, *(token["content"] for token in added if token.get("special"))]
        special_ids = {name: self.ids[name] for name in special if name in self.ids}
        self.special = frozenset(special_ids.values())
        self.size = max(self._pieces) + 1
        self.unknown: int | None = self.ids[UNKNOWN]

        words = {token["content"]: token["id"] for token in added if token["content"] not in special_ids}
        self._words, self._words_and_special = _WholeWords(words), _WholeWords(words | special_ids)

    def encode(self, text: str) -> list[int]:
        return self._words_and_special.encode(text, self.encode_between_special)

    def encode_literally(self, text: str) -> list[int]:
        return self._words.encode(text, self._cut)

    def encode_in_bulk(self, texts: Sequence[str]) -> list[list[int]]:
        return [
            self.encode_literally(text) if self._words.occur_in(text) else self._number(pieces)
            for text, pieces in zip(texts, self.model.encode(list(texts), out_type=str), strict=True)
        ]

    def encode_between_special(self, text: str) -> list[int]:
        """For a family to override, if it has markup of its own."""
        return self._cut(text)

    def _cut(self, text: str) -> list[int]:
        return self._number(self.model.encode(text, out_type=str))

    def _number(self, pieces: list[str]) -> list[int]:
        unknown = self.ids[UNKNOWN]
        return [self.ids.get(piece, unknown) for piece in pieces]

    def decode(self, ids: Sequence[int]) -> str:
        return self.join([self._pieces[id] for id in ids if id in self._pieces and id not in self.special])

    def join(self, pieces: list[str]) -> str:
        text: str = self.model.decode_pieces(pieces) if pieces else ""
        return text.replace("▁", " ").strip()  # a piece that the model lacks comes back as it went in

    def piece(self, token: int) -> str | None:
        return self._pieces.get(token)

    def id(self, piece: str) -> int | None:
        return self.ids.get(piece)
