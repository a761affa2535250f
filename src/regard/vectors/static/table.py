"""A Transformer's input table as word vectors. No layer is run."""

from collections.abc import Sequence

import numpy as np

from regard.checkpoints import Checkpoint
from regard.parameters import Floats
from regard.text.words import words_of
from regard.vectors.static.space import WordVectors
from regard.vectors.static.spelling import plain


def input_table(checkpoint: Checkpoint) -> WordVectors:
    table = _Table(checkpoint)
    whole = table.whole_words()
    return WordVectors(checkpoint.name, list(whole), table.rows[list(whole.values())], table.compose)


def static_vectors(checkpoint: Checkpoint, words: Sequence[str]) -> list[Floats]:
    """Each word before any attention. What the vocabulary can't spell counts as its unknown token."""
    table = _Table(checkpoint)
    return [table.mean(table.pieces(word)) for word in words]


class _Table:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.rows = checkpoint.weights()[f"{checkpoint.config.first.name}.embedding.weight"]
        self._vocabulary = checkpoint.tokenizer.source.vocabulary
        self._skipped = len(self._vocabulary.encode_literally("a"))

    def whole_words(self) -> dict[str, int]:
        texts = ((self._text(token), token) for token in range(min(len(self.rows), self._vocabulary.size)))
        return {text: token for text, token in texts if words_of(text) == [text] and self._cut(text) == [token]}

    def compose(self, word: str) -> Floats | None:
        tokens = self.pieces(word)
        known = all(token != self._vocabulary.unknown and token < len(self.rows) for token in tokens)
        return self.mean(tokens) if tokens and known else None

    def pieces(self, word: str) -> list[int]:
        """Without a lone space, which says nothing."""
        return [token for token in self._cut(plain(word)) if token == self._vocabulary.unknown or self._text(token)]

    def mean(self, tokens: list[int]) -> Floats:
        return np.asarray(self.rows[tokens].sum(0) / max(len(tokens), 1))

    def _cut(self, word: str) -> list[int]:
        """As after another word. That works however a vocabulary marks its pieces, and whatever it does at a start."""
        return self._vocabulary.encode_literally(f"a {word}")[self._skipped :]

    def _text(self, token: int) -> str:
        return self._vocabulary.decode([token]).strip()
