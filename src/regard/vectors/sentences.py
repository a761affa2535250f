"""One vector for each text: cut into windows, shared out as tasks, encoded, pooled."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from regard.backends.cpu.encoder import GROUP_ROWS
from regard.backends.encoding import runs
from regard.decoding.crew import outcome
from regard.parameters import Floats
from regard.step import Encoder
from regard.vectors.encoders import Encoders, Task
from regard.vectors.feed import Feed
from regard.vectors.reading import Reading, Window
from regard.vectors.recipe import Recipe

LEAST_TASK, LARGEST_TASK = 128, 1024  # in tokens
UNDER_WAY = 3  # batches: the threads work on some while the next is tokenised


class Share(NamedTuple):
    """One caller's part in a pack. Once that is done, `result` doesn't wait."""

    pack: Future[Floats]
    result: Callable[[], Floats]


class Embedder:
    """For one call."""

    def __init__(
        self,
        encoders: Encoders,
        reading: Reading,
        recipe: Recipe,
        layers: int,
        prompt: str | None,
        truncate: bool,
        scale: int,
    ) -> None:
        self._encoders, self._recipe, self._last, self._scale = encoders, recipe, [layers], scale
        prompt = reading.prompt(prompt)
        self._cut = reading.cutter(prompt, truncate)
        self._skipped = len(reading.tokens_of(prompt)) if prompt and not recipe.pooling.include_prompt else 0

    def blocks(self, feed: Feed) -> Generator[Floats, None, None]:
        """Yields each batch's vectors. [texts, width]"""
        under_way: deque[tuple[list[list[Window]], list[Future[Floats]]]] = deque()
        try:
            while (batch := feed.take(wait=not under_way)) or under_way:
                if batch:
                    texts = list(map(self._cut, batch))
                    tasks = self._tasks(list(chain.from_iterable(texts)))
                    if len(tasks) == 1 and not under_way:
                        pooled = self._encoders.run_if_idle(tasks[0])
                        yield self._packed(texts).result() if pooled is None else self._finish(texts, pooled)
                        continue
                    under_way.append((texts, self._encoders.submit(tasks)))
                if not batch or len(under_way) == UNDER_WAY:
                    texts, futures = under_way[0]
                    outcome(futures[-1])  # first, so as to be woken only once
                    yield self._finish(texts, np.concatenate([outcome(future) for future in futures]))
                    under_way.popleft()
        finally:
            for future in chain.from_iterable(futures for _, futures in under_way):
                future.cancel()

    def begin(self, texts: list[str]) -> Share:
        """For a few short texts, whose caller can't wait."""
        return self._packed(list(map(self._cut, texts)))

    def _packed(self, texts: list[list[Window]]) -> Share:
        windows = list(chain.from_iterable(texts))
        # A larger pack would be no faster, and its callers would all come back at once.
        pack, rows = self._encoders.pack(windows, self._last, GROUP_ROWS * self._scale)
        return Share(pack, lambda: self._finish(texts, self._pooled(windows, outcome(pack)[rows])))

    def _tasks(self, windows: list[Window]) -> list[Task[Floats]]:
        """Large ones cost the least Python, but a small call needs several, or threads would only assist."""
        lengths = list(map(len, windows))
        even = sum(lengths) // self._encoders.threads + max(lengths) // 2
        most = min(max(even, LEAST_TASK), LARGEST_TASK * self._scale)
        return [partial(self._pool, windows[place]) for place, _ in runs(lengths, most)]

    def _pool(self, group: list[Window], encoder: Encoder) -> Floats:
        return self._pooled(group, encoder.encode(group, self._last))

    def _pooled(self, group: list[Window], states: Floats) -> Floats:
        return self._recipe.pooling.pool(states, list(map(len, group)), self._skipped)

    def _finish(self, texts: list[list[Window]], pooled: Floats) -> Floats:
        if len(pooled) > len(texts):
            parts = np.split(pooled, np.cumsum([len(windows) for windows in texts[:-1]], dtype=int))
            join = partial(self._recipe.pooling.join, prompt_length=self._skipped)
            joined = [
                join(part, list(map(len, windows))) if len(windows) > 1 else part[0]
                for windows, part in zip(texts, parts, strict=True)
            ]
            pooled = np.array(joined, np.float32)
        vectors = pooled.reshape(len(texts), -1)
        for stage in self._recipe.stages:
            vectors = stage(vectors)
        return vectors
