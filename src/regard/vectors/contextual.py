"""What a model's encoder gives: vectors for sentences and for words, and words for masks."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import cached_property

import numpy as np

from regard import arguments
from regard.checkpoints import Checkpoint
from regard.errors import UsageError
from regard.parameters import Floats
from regard.step import ROWS, Backend
from regard.vectors.encoders import Encoders
from regard.vectors.feed import Listed, ReadAhead
from regard.vectors.masks import Candidate, fill_masks
from regard.vectors.reading import Reading
from regard.vectors.recipe import Recipe, read_recipe
from regard.vectors.sentences import Embedder, Share
from regard.vectors.words import Word, chosen_layers, words_in_context

__all__ = ["Candidate", "Vectors", "Word"]

BATCH = 1 << 13  # characters that are tokenised at a time, for each thread


class Vectors:
    """It reads and allocates nothing until it is used."""

    def __init__(self, checkpoint: Checkpoint, backend: Backend, threads: int) -> None:
        self._scale = backend.rows // ROWS  # a backend that wants larger steps wants larger tasks too
        self._checkpoint, self._batch = checkpoint, BATCH * threads * self._scale
        self._encoders = Encoders(backend.encoder, threads, backend.seats)

    def embed(self, texts: list[str], prompt: str | None, truncate: bool) -> Floats:
        embedder, done = self._embedder(prompt, truncate), 0
        vectors = np.empty((len(texts), self._recipe.width), np.float32)
        with closing(embedder.blocks(Listed(texts, self._batch))) as blocks:
            for block in blocks:
                vectors[done : done + len(block)] = block
                done += len(block)
        return vectors

    def begin(self, texts: list[str]) -> Share:
        return self._embedder(None, False).begin(arguments.texts(texts))

    def count_tokens(self, texts: list[str]) -> int:
        return sum(len(self._reading.encode(text)) for text in texts)

    def embed_stream(self, texts: Iterable[str], prompt: str | None, truncate: bool) -> Iterator[Floats]:
        embedder, texts = self._embedder(prompt, truncate), arguments.stream(texts)  # a wrong call fails at once

        def rows() -> Iterator[Floats]:
            with closing(ReadAhead(texts, self._batch)) as feed, closing(embedder.blocks(feed)) as blocks:
                for block in blocks:
                    yield from map(np.copy, block)  # or a row that is kept would keep its whole block

        return rows()

    def embed_words(self, text: str, layers: Sequence[int] | None) -> list[Word]:
        return words_in_context(self._encoders, self._reading, text, chosen_layers(self._checkpoint.config, layers))

    def fill(self, text: str, top: int) -> list[list[Candidate]]:
        return fill_masks(self._encoders, self._checkpoint, text, top)

    def _embedder(self, prompt: str | None, truncate: bool) -> Embedder:
        layers = self._checkpoint.config.first.layers
        return Embedder(self._encoders, self._reading, self._recipe, layers, prompt, truncate, self._scale)

    @cached_property
    def _reading(self) -> Reading:
        if not self._checkpoint.config.encoder:
            raise UsageError(
                f"{self._checkpoint.name} has only a decoder, so it gives no vectors. "
                "Use a model with an encoder, such as sentence-transformers/all-MiniLM-L6-v2."
            )
        return Reading(self._checkpoint)

    @cached_property
    def _recipe(self) -> Recipe:
        return read_recipe(self._checkpoint)
