"""From a hypothesis to a finished sentence: its text, its confidence, and where its words and markup went."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import exp
from typing import NamedTuple

import numpy as np

from regard.checkpoints import Task
from regard.decoding.state import Hypothesis
from regard.text.alignment import Alignment, moved, spans_of, token_spans
from regard.text.markup import Placer, Places
from regard.text.prose import Span, edited
from regard.text.sentences import Stretch
from regard.text.spelling import in_capitals
from regard.text.standins import Edit, StandIns
from regard.text.words import words_and_symbols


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


class Renderer(NamedTuple):
    """Finishes one sentence. Aligning is most of that work, so it is done only for what needs it."""

    task: Task
    stretch: Stretch
    links_words: bool
    places_marks: bool

    @property
    def aligns(self) -> bool:
        return self.links_words or self.places_marks

    def render(self, draft: Draft) -> Rendering:
        standins = draft.standins
        text = in_capitals(draft.text) if standins.in_capitals else draft.text
        text, old, new = standins.applied(text, draft.edits, standins.written)
        rendering = Rendering(text, draft.confidence, len(draft.hypothesis.tokens))
        if not self.aligns:
            return rendering
        tokens = draft.alignment(self.task)
        edits = zip(draft.edits, new, strict=True)
        known = {standins.spans[edit.item]: span for edit, span in edits if edit.item is not None}
        return self._aligned(rendering, tokens._replace(target=moved(tokens.target, old, new)), known)

    def untranslated(self, standins: StandIns, confidence: float) -> Rendering:
        """The source itself, with its terms."""
        text, spans = edited(standins.text, zip(standins.spans, standins.written, strict=True))
        rendering = Rendering(text, confidence, len(spans))
        if not self.aligns:
            return rendering
        words = spans_of(words_and_symbols(standins.text, standins.spans))
        same = Alignment(words, moved(words, standins.spans, spans), np.eye(len(words), dtype=np.float32))
        return self._aligned(rendering, same, dict(zip(standins.spans, spans, strict=True)))

    def _aligned(self, rendering: Rendering, tokens: Alignment, known: Mapping[Span, Span]) -> Rendering:
        stretch = self.stretch
        source, target = words_and_symbols(stretch.text, known), words_and_symbols(rendering.text, known.values())
        words = tokens.of_words(source, target, known)
        if self.links_words:
            rendering = rendering._replace(links=tuple((source[old], target[new]) for old, new in words.links()))
        if self.places_marks and rendering.text != stretch.text:
            placer = Placer(words, (stretch.start, stretch.end), known, len(rendering.text))
            rendering = rendering._replace(places=placer.places(stretch.marks))
        return rendering
