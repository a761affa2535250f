"""Translates one sentence, and goes on until nothing is lost from it."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import exp
from typing import NamedTuple

import numpy as np

from regard.checkpoints import Checkpoint, Task
from regard.decoding.rounds import Work, together
from regard.decoding.state import Hypothesis, Request
from regard.text import guard
from regard.text.alignment import Alignment, moved, spans_of, token_spans, words_and_symbols
from regard.text.keeping import apart
from regard.text.limits import generous_limit
from regard.text.markup import Placer, Places, needs_alignment
from regard.text.prose import Span
from regard.text.sentences import Stretch
from regard.text.spelling import Spelling
from regard.text.standins import Edit, StandIns, edited

LONGEST_SENTENCE = 128  # tokens; models see few longer ones in training, and drop parts of them
LONGEST_PART = 40  # of one that had to be split: in run-on text, they start to skip clauses much sooner

_LAYOUT = re.compile(r"\s*[\n\r\t\v\f\x1c-\x1e\x85\u2028\u2029]\s*")


@dataclass(frozen=True, slots=True)
class Rendering:
    text: str
    confidence: float
    tokens: int
    links: tuple[tuple[Span, Span], ...] = ()
    places: Places = field(default_factory=dict)


class Piece(NamedTuple):
    """A sentence, or part of one that had to be split."""

    stretch: Stretch
    renderings: list[Rendering]  # best first


class Draft(NamedTuple):
    hypothesis: Hypothesis
    text: str
    edits: list[Edit]


class Translator:
    def __init__(
        self, checkpoint: Checkpoint, task: Task, beam: int | None, alternatives: int = 0, align: bool = False
    ) -> None:
        self.task, self._tokenizer, self._spelling = task, checkpoint.tokenizer, Spelling(task)
        self._renderings, self._align, self._positions = alternatives + 1, align, checkpoint.config.max_positions
        self._framing = len(task.encode([""])[0])  # the prefix, tag or end token
        unknown = () if self._tokenizer.unknown is None else ((self._tokenizer.unknown,),)  # it would leave a gap
        beam = max(beam or task.settings.beam, self._renderings)
        self._settings = replace(task.settings, beam=beam, banned=task.settings.banned + unknown)

    def request(self, source: list[int], watched: bool = False) -> Request:
        limit = min(generous_limit(source) + self._settings.min_new_tokens, self._positions)
        return Request(source, self._settings, limit, self._settings.forced_start, watched=watched)

    def translate(self, stretch: Stretch, longest: int = LONGEST_SENTENCE, guarded: bool = True) -> Work[list[Piece]]:
        standins, source = self._read(stretch)
        length = len(source) - self._framing
        if length > min(longest, self._positions // 3) and (halves := stretch.halves()):
            return (yield from self._each(halves, LONGEST_PART, guarded))
        if not standins.has_words:
            return [Piece(stretch, [self._copied(stretch, standins)])]

        marked = needs_alignment(stretch.marks, stretch.start, stretch.end)
        request = self.request(source, watched=bool(standins.fixed) or marked or self._align)
        drafts = yield from self._drafts(request, standins)
        if not drafts:
            wary = replace(self._settings, no_repeat_ngram=guard.RUN - 1, min_new_tokens=max(length // 2, 1))
            drafts = yield from self._drafts(replace(request, settings=wary), standins, lenient=True)
        if not drafts:
            return [Piece(stretch, [replace(self._copied(stretch, standins), confidence=0.0)])]

        written = len(drafts[0].hypothesis.tokens)
        if guarded and guard.is_short(length, written) and (halves := stretch.halves()):
            pieces = yield from self._each(halves, longest, guarded=False)
            if sum(piece.renderings[0].tokens - 1 for piece in pieces) > 1.5 * written:
                return pieces

        if standins.fixed:
            drafts = yield from self._with_all_fixed(request, standins, drafts)
            if overtaker := standins.out_of_order(drafts[0].edits):
                return (yield from self._each(stretch.cut(stretch.start + overtaker.start), longest, guarded))
        return [Piece(stretch, [self._rendering(stretch, standins, source, each, marked) for each in drafts])]

    def _each(self, stretches: Iterable[Stretch], longest: int, guarded: bool) -> Work[list[Piece]]:
        parts = yield from together(self.translate(stretch, longest, guarded) for stretch in stretches)
        return [piece for pieces in parts for piece in pieces]

    def _read(self, stretch: Stretch) -> tuple[StandIns, list[int]]:
        text, fixed = stretch.text, stretch.fixed
        standins = StandIns(text, fixed, self._spelling)
        source = self.task.encode([standins.shown])[0]
        if not self._spelling.is_whole(source):
            standins = StandIns(text, apart([*fixed, *self._spelling.unspellable(text, fixed)]), self._spelling)
            source = self.task.encode([self._spelling.readable(standins.shown)])[0]
        return standins, source

    def _drafts(self, request: Request, standins: StandIns, lenient: bool = False) -> Work[list[Draft]]:
        """The best hypotheses that say something and, unless `lenient`, don't loop."""
        (hypotheses,) = yield [request]
        drafts = []
        for hypothesis in hypotheses:
            if lenient or not (
                len(hypothesis.tokens) == request.limit or guard.loops(request.source, hypothesis.tokens)
            ):
                text = _LAYOUT.sub(" ", self._tokenizer.decode(hypothesis.tokens)).strip()
                if any(map(str.isalnum, text)):
                    drafts.append(Draft(hypothesis, text, standins.found_in(text) if standins.fixed else []))
            if len(drafts) == self._renderings and not standins.fixed:
                break
        return drafts

    def _with_all_fixed(self, request: Request, standins: StandIns, drafts: list[Draft]) -> Work[list[Draft]]:
        """If no draft has each stand-in once, the best is mended where its attention says, and finished anew."""

        def flawless(drafts: Sequence[Draft]) -> list[Draft]:
            good = [each for each in drafts if standins.are_all_once(each.edits)]
            return [each for each in good if not standins.out_of_order(each.edits)][: self._renderings]

        if good := flawless(drafts if not os.environ.get("TOP") else drafts[:1]):
            return good
        STATS["mended"] += 1
        best = drafts[0]
        edits = standins.completed(best.text, best.edits, self._tokens_aligned(standins, request.source, best))
        if mended := [
            place for place, edit in enumerate(edits) if edit not in best.edits and not os.environ.get("NOFORCE")
        ]:
            text, _, spans = standins.applied(best.text, edits, standins.expected.__getitem__)
            opening = self.task.encode_target([text[: spans[mended[-1]][1]]])[0]
            forced = opening[: len(opening) - len(self.task.target_side.after)]
            if len(forced) < request.limit and self._tokenizer.unknown not in forced:
                again = yield from self._drafts(replace(request, forced=forced), standins)
                if good := flawless(again):
                    STATS["forced"] += 1
                    return good
        return [best._replace(edits=edits)]

    def _tokens_aligned(self, standins: StandIns, source: list[int], draft: Draft) -> Alignment:
        prefix, (hypothesis, text, _) = self.task.prefix, draft
        assert hypothesis.attention is not None
        shown = token_spans(self.task.source_side.vocabulary.decode, source, prefix + standins.shown) - len(prefix)
        original = moved(np.maximum(shown, 0), standins.shown_spans, standins.spans)
        return Alignment.of_tokens(
            original, token_spans(self._tokenizer.decode, hypothesis.tokens, text), hypothesis.attention
        )

    def _rendering(
        self, stretch: Stretch, standins: StandIns, source: list[int], draft: Draft, marked: bool
    ) -> Rendering:
        tokens = len(draft.hypothesis.tokens)
        confidence = min(exp(draft.hypothesis.log_probability / tokens), 1.0)
        text, old, new = standins.applied(draft.text, draft.edits, lambda item: standins.fixed[item].written)
        rendering = Rendering(text, confidence, tokens)
        if not (marked or self._align):
            return rendering
        alignment = self._tokens_aligned(standins, source, draft)
        spans = {edit.item: span for edit, span in zip(draft.edits, new, strict=True) if edit.item is not None}
        return self._aligned(
            rendering, stretch, standins, replace(alignment, target=moved(alignment.target, old, new)), spans
        )

    def _copied(self, stretch: Stretch, standins: StandIns) -> Rendering:
        text, spans = edited(stretch.text, zip(standins.spans, (each.written for each in standins.fixed), strict=True))
        words = spans_of(words_and_symbols(stretch.text, standins.spans))
        alignment = Alignment(words, moved(words, standins.spans, spans), np.eye(len(words), dtype=np.float32))
        return self._aligned(Rendering(text, 1.0, len(words)), stretch, standins, alignment, dict(enumerate(spans)))

    def _aligned(
        self, rendering: Rendering, stretch: Stretch, standins: StandIns, tokens: Alignment, spans: dict[int, Span]
    ) -> Rendering:
        source, target = (
            words_and_symbols(stretch.text, standins.spans),
            words_and_symbols(rendering.text, list(spans.values())),
        )
        alignment = tokens.of_words(source, target, [(standins.spans[item], span) for item, span in spans.items()])
        fixed = {standins.spans[item][0]: span for item, span in spans.items()}
        places = Placer(alignment, (stretch.start, stretch.end), fixed, len(rendering.text)).places(stretch.marks)
        links = tuple((source[original], target[translation]) for original, translation in alignment.links())
        return replace(rendering, links=links, places=places)


import collections

STATS = collections.Counter()
