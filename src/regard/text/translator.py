"""Translates whole texts, sentence by sentence."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from regard.checkpoints import Checkpoint, Task
from regard.decoding.scheduler import Scheduler
from regard.decoding.state import Hypothesis, Request
from regard.decoding.stream import Pending
from regard.text.limits import generous_limit
from regard.text.sentences import Span, find_sentences, halve, splice

LONGEST_SENTENCE = 128  # tokens; models see few longer ones in training, and drop parts of them
LONGEST_IN_CHARACTERS = 2000  # past this, it isn't worth counting the tokens
LONGEST_PART = 40  # of one that had to be split: in run-on text, they start to skip clauses much sooner


class Translator:
    def __init__(self, checkpoint: Checkpoint, task: Task, scheduler: Scheduler, beam: int | None) -> None:
        self._tokenizer, self._task, self._scheduler = checkpoint.tokenizer, task, scheduler
        self._positions = checkpoint.config.max_positions
        self._framing = len(task.encode([""])[0])  # the prefix, tag or end token
        unknown = () if self._tokenizer.unknown is None else ((self._tokenizer.unknown,),)  # it would leave a gap
        self._settings = replace(task.settings, beam=beam or task.settings.beam, banned=task.settings.banned + unknown)

    def request(self, source: list[int]) -> Request:
        limit = min(generous_limit(source) + self._settings.min_new_tokens, self._positions)
        return Request(source, self._settings, limit, self._settings.forced_start)

    def begin(self, texts: Sequence[str]) -> Pending[list[str]]:
        sentences = [
            list(self._fitted(text, find_sentences(text, self._task.source), LONGEST_SENTENCE)) for text in texts
        ]

        def assemble(answers: list[list[Hypothesis]]) -> list[str]:
            translations = (" ".join(self._tokenizer.decode(found[0].tokens).splitlines()).strip() for found in answers)
            return [
                splice(text, [(span, next(translations)) for span, _ in parts], self._task.to)
                for text, parts in zip(texts, sentences, strict=True)
            ]

        job = self._scheduler.submit([self.request(source) for parts in sentences for _, source in parts])
        return Pending(job, assemble, texts)

    def _fitted(self, text: str, spans: Iterable[Span], longest: int) -> Iterator[tuple[Span, list[int]]]:
        for start, end in spans:
            source = self._task.encode([text[start:end]])[0] if end - start <= LONGEST_IN_CHARACTERS else None
            if source and (len(source) - self._framing <= min(longest, self._positions // 3) or end - start == 1):
                yield (start, end), source
            else:
                yield from self._fitted(text, halve(text, (start, end)), LONGEST_PART)
