"""Translates one sentence, in as many rounds as it takes to lose nothing from it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from regard.checkpoints import Checkpoint, Task
from regard.decoding.rounds import Work, together
from regard.decoding.state import Hypothesis, Request
from regard.text import guard
from regard.text.drafts import Draft, Renderer, Rendering
from regard.text.keeping import apart
from regard.text.limits import generous_limit
from regard.text.markup import needs_alignment
from regard.text.prose import LINE_ENDS
from regard.text.sentences import Stretch
from regard.text.spelling import Spelling
from regard.text.standins import StandIns
from regard.text.stops import ends_in_abbreviation

LONGEST_SENTENCE = 128  # tokens; models see few longer ones in training, and drop parts of them
LONGEST_PART = 40  # of one that had to be split: in run-on text, they start to skip clauses much sooner
WORDS_BEFORE_TERM = 2  # that may have to agree with it, as an article does
CLEARLY_BETTER = 5  # in log-probability. With less, writing on from a term does as much harm as good

_LAYOUT = re.compile(f"[{LINE_ENDS}]+")


class Translated(NamedTuple):
    """A sentence, or part of one that had to be split."""

    stretch: Stretch
    renderings: list[Rendering]  # best first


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

    def translate(
        self, stretch: Stretch, longest: int = LONGEST_SENTENCE, guarded: bool = True
    ) -> Work[list[Translated]]:
        standins, source = self._read(stretch)
        length = len(source) - self._framing
        if length > min(longest, self._positions // 3) and (halves := stretch.halves()):
            return (yield from self._each(halves, LONGEST_PART, guarded))

        renderer = Renderer(self.task, stretch, self._align, needs_alignment(stretch.marks, stretch.start, stretch.end))
        if standins.fixed and not standins.leave_words():
            return [Translated(stretch, [renderer.untranslated(standins, 1.0)])]
        request = self.request(source, watched=renderer.aligns or bool(standins.fixed))
        if not (drafts := (yield from self._drafts(standins, request))):
            return [Translated(stretch, [renderer.untranslated(standins, 0.0)])]
        drafts = yield from self._finished(drafts, request)

        written = len(tokens := drafts[0].hypothesis.tokens)
        if written > length and tokens == source[-written:]:  # a copy, which tokenizing mustn't have changed
            copy = renderer.untranslated(standins, drafts[0].confidence)
            return [Translated(stretch, [copy._replace(tokens=written)])]
        if guarded and guard.is_short(length, written) and (halves := stretch.halves()):
            parts = yield from self._each(halves, longest, guarded=False)
            if guard.says_more(sum(part.renderings[0].tokens - 1 for part in parts), written):
                return parts

        if standins.fixed and not standins.are_right(drafts[0].edits):
            drafts = [(yield from self._mended(drafts[0]))]
            if overtaker := standins.out_of_order(drafts[0].edits):
                return (yield from self._each(stretch.cut(stretch.start + overtaker.start), longest, guarded))
        return [Translated(stretch, list(map(renderer.render, drafts)))]

    def _each(self, stretches: Iterable[Stretch], longest: int, guarded: bool) -> Work[list[Translated]]:
        found = yield from together(self.translate(stretch, longest, guarded) for stretch in stretches)
        return [part for parts in found for part in parts]

    def _read(self, stretch: Stretch) -> tuple[StandIns, list[int]]:
        text, fixed = stretch.text, stretch.fixed
        standins = StandIns(text, fixed, self._spelling)
        source = self._spelling.encode(standins.shown)
        if self._spelling.is_whole(source):
            return standins, source
        standins = StandIns(text, apart([*fixed, *self._spelling.unspellable(text, fixed)]), self._spelling)
        return standins, self._spelling.encode(self._spelling.readable(standins.shown))

    def _drafts(self, standins: StandIns, request: Request) -> Work[list[Draft]]:
        """Searches again if the model loops, says nothing, or only copies."""
        (found,) = yield [request]
        if not (drafts := self._best(standins, request.source, guard.sound(request, found))):
            (found,) = yield [guard.wary(request, len(request.source) - self._framing)]
            return self._best(standins, request.source, found)
        if request.settings.beam == 1 or guard.copied(standins.shown, drafts[0].text) < guard.UNTRANSLATED:
            return drafts
        (more,) = yield [guard.greedy(request)]
        others = (
            each
            for each in guard.sound(request, found + more)
            if guard.copied(standins.shown, self._tokenizer.decode(each.tokens)) <= guard.TRANSLATED
        )
        better = self._best(standins, request.source, others)
        return better if better and better[0].confidence > guard.NEARLY * drafts[0].confidence else drafts

    def _finished(self, drafts: list[Draft], request: Request) -> Work[list[Draft]]:
        """Models learn from corpora that were split after abbreviations, and so may stop at one: "Es dauert ca."."""
        standins, length = drafts[0].standins, len(request.source) - self._framing
        while len(drafts[0].hypothesis.tokens) < length and ends_in_abbreviation(drafts[0].text, self.task.to):
            (found,) = yield [guard.onward(request, drafts[0].hypothesis)]
            longer = self._best(standins, request.source, guard.sound(request, found))
            if not longer or longer[0].confidence < guard.NEARLY * drafts[0].confidence:
                break
            drafts = longer
        return drafts

    def _best(self, standins: StandIns, source: list[int], hypotheses: Iterable[Hypothesis]) -> list[Draft]:
        """Those that have every stand-in right or, if none has, the first that says anything."""

        def drafts() -> Iterator[Draft]:
            for hypothesis in hypotheses:
                text = _LAYOUT.sub(" ", self._tokenizer.decode(hypothesis.tokens)).strip()
                if any(map(str.isalnum, text)):
                    yield Draft(standins, source, hypothesis, text, standins.found_in(text) if standins.fixed else [])

        if not standins.fixed:
            return list(islice(drafts(), self._renderings))
        found = list(drafts())
        return [draft for draft in found if standins.are_right(draft.edits)][: self._renderings] or found[:1]

    def _mended(self, draft: Draft) -> Work[Draft]:
        """Puts what is missing where the model's attention says. The model is then shown the terms' translations,
        is held to the mended text up to there, and writes on. That is taken if it is clearly better.
        """
        standins = draft.standins
        patched = replace(draft, edits=standins.completed(draft.text, draft.edits, draft.alignment(self.task)))
        text, _, spans = standins.applied(draft.text, patched.edits, standins.expected)
        if not (new := [span for span, edit in zip(spans, patched.edits, strict=True) if edit not in draft.edits]):
            return patched

        translated = StandIns(standins.text, standins.fixed, self._spelling, terms_translated=True)
        if translated.shown == standins.shown:
            opening = text[: new[-1][1]]
        else:
            opening = " ".join(text[: new[0][0]].split(" ")[: -1 - WORDS_BEFORE_TERM])
        request = self.request(self._spelling.encode(self._spelling.readable(translated.shown)), watched=True)
        whole, forced = self.task.encode_target([text, opening])
        if max(len(whole), len(request.source)) >= request.limit or self._tokenizer.unknown in whole:
            return patched

        forced = forced[: len(forced) - len(self.task.target_side.after)] if opening else list(request.forced)
        scoring = Request(request.source, replace(self._settings, beam=1), len(whole), whole)
        found, (scored,) = yield [replace(request, forced=forced), scoring]
        for again in self._best(translated, request.source, guard.sound(request, found))[:1]:
            as_likely = scored.log_probability * len(again.hypothesis.tokens) / len(whole)
            if _is_clean(again, text) and again.hypothesis.log_probability > as_likely + CLEARLY_BETTER:
                return again
        return patched


def _is_clean(draft: Draft, patched: str) -> bool:
    """Whether it has every stand-in right, and no term more often than the patched translation has."""
    standins = draft.standins
    return standins.are_right(draft.edits) and all(
        draft.text.count(each) <= patched.count(each) for each in standins.expected
    )
