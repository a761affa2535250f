"""A model's two vocabularies, and the special tokens that go around a text on each side."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from regard.checkpoints.tokens.pipeline import Pipeline, Spanned
from regard.checkpoints.tokens.vocabulary import UNKNOWN, Vocabulary
from regard.errors import CheckpointError, InputError

# What `clean_up_tokenization_spaces` closes up, in its order.
_LOOSE = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")
_MAY_BECOME_LOOSE = re.compile(r" [ 'nvr]*\Z")
_BYTE = re.compile("<0x[0-9A-F]{2}>")


@dataclass(frozen=True)
class Side:
    """How text becomes the encoder's ids, or the decoder's."""

    vocabulary: Vocabulary
    before: tuple[int, ...] = ()
    after: tuple[int, ...] = ()
    rows: int | None = None  # of the embedding table

    def framed(self, before: Sequence[str], after: Sequence[str]) -> "Side":
        return replace(self, before=tuple(map(self.id, before)), after=tuple(map(self.id, after)))

    def id(self, piece: str) -> int:
        token = self.vocabulary.id(piece)
        if token is None or (self.rows is not None and token >= self.rows):
            raise CheckpointError(f"The model has no token {piece}. Use the tokenizer files that came with it.")
        return token

    def encode(self, texts: Sequence[str], literal: bool = False, bulk: bool = False) -> list[list[int]]:
        encode = self.vocabulary.encode_literally if literal else self.vocabulary.encode
        bare = self.vocabulary.encode_in_bulk(texts) if literal and bulk else map(encode, texts)
        encoded = [[*self.before, *ids, *self.after] for ids in bare]
        self._check_rows(encoded)
        return encoded

    def encode_with_spans(self, text: str) -> Spanned:
        """The ids of a literal `encode`. The tokens that go around the text have the empty span (0, 0)."""
        if not isinstance(self.vocabulary, Pipeline):
            raise CheckpointError("This tokenizer can't say where its tokens lie. Use a model with a tokenizer.json.")
        ids, spans = self.vocabulary.encode_with_spans(text)
        self._check_rows([ids])
        nowhere = [(0, 0)]
        return Spanned(
            [*self.before, *ids, *self.after], nowhere * len(self.before) + spans + nowhere * len(self.after)
        )

    def _check_rows(self, encoded: list[list[int]]) -> None:
        if self.rows is not None and self.vocabulary.size > self.rows:
            highest = max((max(ids, default=0) for ids in encoded), default=0)
            if highest >= self.rows:
                piece = self.vocabulary.piece(highest)
                raise InputError(f"The model has no embedding for {piece}. Remove it from the text.")

    def fitted(self, model: str, rows: int) -> "Side":
        """Only special tokens may lie past the table, as bart-large-cnn's <mask> does; `encode` refuses them."""
        size, special = self.vocabulary.size, self.vocabulary.special
        if any(id not in special or id in self.before + self.after for id in range(rows, size)):
            raise CheckpointError(
                f"The tokenizer of {model} has {size} tokens, but the model has embeddings for {rows}. "
                "Use the tokenizer files that came with the model."
            )
        return replace(self, rows=rows)


@dataclass(frozen=True)
class Tokenizer:
    """Gives what the tokenizer in `transformers` gives, and never truncates or pads. Threads may share it."""

    source: Side
    target: Side
    tidy_spaces: bool = False
    mask: int | None = None  # the token that stands for a hidden word

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return self.source.encode(texts)

    def encode_target(self, texts: Sequence[str]) -> list[list[int]]:
        return self.target.encode(texts)

    def decode(self, ids: Sequence[int]) -> str:
        """The text of the decoder's ids, without special tokens."""
        return self._tidied(self.target.vocabulary.decode(ids))

    def decode_settled(self, ids: Sequence[int]) -> str:
        """As much of `decode` as no further ids can change."""
        vocabulary, end = self.target.vocabulary, len(ids)
        while end and self._may_be_in_bytes(ids[end - 1]):
            end -= 1
        text = vocabulary.decode(ids[:end]).rstrip("\ufffd")  # which stands for half a character
        return self._tidied(_MAY_BECOME_LOOSE.sub("", text)) if self.tidy_spaces else text

    def _may_be_in_bytes(self, token: int) -> bool:
        """One bad byte spoils a whole run of them, and a token that isn't written doesn't end the run."""
        piece = self.target.vocabulary.piece(token)
        return piece is None or token in self.target.vocabulary.special or bool(_BYTE.fullmatch(piece))

    def _tidied(self, text: str) -> str:
        for loose in _LOOSE if self.tidy_spaces else ():
            text = text.replace(loose, loose.strip())
        return text

    def pieces(self, ids: Sequence[int], target: bool = False) -> list[str]:
        vocabulary = (self.target if target else self.source).vocabulary
        return [vocabulary.piece(token) or UNKNOWN for token in ids]

    @property
    def unknown(self) -> int | None:
        """The id that the decoder writes for what it can't spell."""
        return self.target.vocabulary.unknown
