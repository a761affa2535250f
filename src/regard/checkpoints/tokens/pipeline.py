"""The vocabulary of a tokenizer.json."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from regard.checkpoints.folder import TOKENIZER_CONFIG, Folder
from regard.checkpoints.tokens.vocabulary import UNKNOWN, WholeWords

TOKENIZER_JSON = "tokenizer.json"


class Spanned(NamedTuple):
    ids: list[int]
    spans: list[tuple[int, int]]  # where each token starts and ends in the text, in characters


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
        self._words = WholeWords({token.content: id for id, token in added.items() if not token.special})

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
