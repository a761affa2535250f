"""From a hypothesis to a finished sentence: its text, its confidence, and where its words and markup went."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import exp
from typing import NamedTuple

import numpy as np

from regard.checkpoints import Task
from regard.decoding.state import Hypothesis
from regard.text.alignment import Alignment, moved, spans_of, token_spans, words_and_symbols
from regard.text.markup import Placer, Places
from regard.text.prose import Span, edited
from regard.text.sentences import Stretch
from regard.text.spelling import in_capitals
from regard.text.standins import Edit, StandIns


class Rendering(NamedTuple):
    text: str
    confidence: float
    tokens: int
    links: tuple[tuple[Span, Span], ...] = ()
    places: Places | None = None  # None if no mark has to move within the sentence


@dataclass(slots=True)
class Draft:
    """What the model wrote, and the edits that put what is fixed into it."""

    standins: StandIns
    source: list[int]
    hypothesis: Hypothesis
    text: str
    edits: list[Edit]

    @property
    def confidence(self) -> float:
        return min(exp(self.hypothesis.log_probability / len(self.hypothesis.tokens)), 1.0)

    def alignment(self, task: Task) -> Alignment:
        """Of its tokens, with the original sentence's."""
        standins, hypothesis, prefix = self.standins, self.hypothesis, task.prefix
        assert hypothesis.attention is not None
        shown = token_spans(task.source_side.vocabulary.decode, self.source, prefix + standins.shown) - len(prefix)
        return Alignment.of_tokens(
            moved(np.maximum(shown, 0), standins.shown_spans, standins.spans),
            token_spans(task.target_side.vocabulary.decode, hypothesis.tokens, self.text),
            hypothesis.attention,
        )

    def rendering(self, stretch: Stretch, task: Task, aligned: bool) -> Rendering:
        text = in_capitals(self.text) if self.standins.in_capitals else self.text
        text, old, new = self.standins.applied(text, self.edits, self.standins.written)
        rendering = Rendering(text, self.confidence, len(self.hypothesis.tokens))
        if not aligned:
            return rendering
        alignment = self.alignment(task)
        spans = {edit.item: span for edit, span in zip(self.edits, new, strict=True) if edit.item is not None}
        alignment = replace(alignment, target=moved(alignment.target, old, new))
        return _aligned(rendering, stretch, self.standins, alignment, spans)


def untranslated(stretch: Stretch, standins: StandIns, confidence: float, aligned: bool) -> Rendering:
    """The source itself, with its terms."""
    text, spans = edited(stretch.text, zip(standins.spans, standins.written, strict=True))
    rendering = Rendering(text, confidence, len(spans))
    if not aligned:
        return rendering
    words = spans_of(words_and_symbols(stretch.text, standins.spans))
    alignment = Alignment(words, moved(words, standins.spans, spans), np.eye(len(words), dtype=np.float32))
    return _aligned(rendering, stretch, standins, alignment, dict(enumerate(spans)))


def _aligned(
    rendering: Rendering, stretch: Stretch, standins: StandIns, tokens: Alignment, spans: Mapping[int, Span]
) -> Rendering:
    known = {standins.spans[item]: span for item, span in spans.items()}
    source, target = words_and_symbols(stretch.text, known), words_and_symbols(rendering.text, known.values())
    alignment = tokens.of_words(source, target, known)
    links = tuple((source[original], target[translation]) for original, translation in alignment.links())
    if not stretch.marks or rendering.text == stretch.text:
        return rendering._replace(links=links)
    placer = Placer(alignment, (stretch.start, stretch.end), known, len(rendering.text))
    return rendering._replace(links=links, places=placer.places(stretch.marks))
