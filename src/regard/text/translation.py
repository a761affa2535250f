"""Takes texts and documents apart into sentences, and puts the translations where those stood."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from regard.decoding.rounds import started, together
from regard.decoding.scheduler import Scheduler
from regard.decoding.stream import Pending, in_order
from regard.text.documents import Change, Format, changed, passages, rewritten
from regard.text.glossary import Glossary
from regard.text.markup import carried
from regard.text.prose import Passage, Prose, Span, edited
from regard.text.sentences import Stretch, find_sentences
from regard.text.translator import Translated, Translator

Choice = TypeVar("Choice")

PORTION = 256  # sentences prepared at a time, while the threads work on earlier ones
BRIEF = 1 << 14  # characters that aren't worth a thread to prepare them

_UNSPACED = {"ja", "yue", "zh"}  # languages with no space between sentences


@dataclass(frozen=True)
class Sentence:
    source: str
    translation: str
    confidence: float  # the geometric mean of its tokens' probabilities
    alignment: tuple[tuple[Span, Span], ...]  # words that stand for each other, in `source` and in `translation`
    alternatives: tuple[str, ...]


@dataclass(frozen=True)
class Translation:
    source: str
    text: str
    sentences: tuple[Sentence, ...]
    alternatives: tuple[str, ...]  # the whole text with each sentence's second best, and so on


class Document:
    """A text's translation, which grows by a passage at a time. Of each it keeps only what is written."""

    def __init__(self, source: str, to: str | None) -> None:
        self.source, self._spaced = source, to not in _UNSPACED
        self._changes: list[list[Change]] = []  # of each passage, best first
        self._sentences: list[Sentence] = []

    def add(self, passage: Passage, parts: Sequence[Translated]) -> None:
        ranks = range(max((len(part.renderings) for part in parts), default=1))
        self._changes.append([changed(self.source, passage, self._prose(passage.prose, parts, rank)) for rank in ranks])
        self._sentences += (
            Sentence(stretch.text, best.text, best.confidence, best.links, tuple(each.text for each in others))
            for stretch, (best, *others) in parts
        )

    def text(self, rank: int = 0) -> str:
        return rewritten(self.source, [_at(rank, changes) for changes in self._changes])

    def in_detail(self) -> Translation:
        text, *others = dict.fromkeys(map(self.text, range(max(map(len, self._changes), default=1))))
        return Translation(self.source, text, tuple(self._sentences), tuple(others))

    def _prose(self, prose: Prose, parts: Sequence[Translated], rank: int) -> Prose:
        old = [(stretch.start, stretch.end) for stretch, _ in parts]
        chosen = [_at(rank, renderings) for _, renderings in parts]
        ends = {end for _, end in old} if self._spaced else set()
        spaced = [
            f" {each.text}" if stretch.start in ends and each.text != stretch.text else each.text
            for (stretch, _), each in zip(parts, chosen, strict=True)
        ]
        text, new = edited(prose.text, zip(old, spaced, strict=True))
        if not prose.marks:
            return Prose(text)
        new = [(end - len(each.text), end) for (_, end), each in zip(new, chosen, strict=True)]
        return Prose(text, carried(prose.marks, old, new, [each.places for each in chosen]))


def _at(rank: int, choices: Sequence[Choice]) -> Choice:
    return choices[rank if rank < len(choices) else 0]


@dataclass(frozen=True)
class Portion:
    """Some sentences, each with the list that its parts go in, and the passages and documents that they complete."""

    sentences: list[tuple[Stretch, list[Translated]]] = field(default_factory=list)
    passages: list[tuple[Document, Passage, list[Translated]]] = field(default_factory=list)
    documents: list[Document] = field(default_factory=list)


@dataclass(frozen=True)
class Texts:
    """Serves one call."""

    translator: Translator
    scheduler: Scheduler
    format: Format
    glossary: Glossary | None
    window: int

    def all(self, texts: Sequence[str]) -> Iterable[Document]:
        if sum(map(len, texts)) > BRIEF:
            return self.stream([texts])
        return [document for portion in self._portions([texts]) for document in self._begin(portion).result()]

    def stream(self, groups: Iterable[Sequence[str]]) -> Iterator[Document]:
        """No group waits for the next."""
        for documents in in_order(self._begin, self._portions(groups), 2 * self.window):  # each text weighs twice
            yield from documents

    def _portions(self, groups: Iterable[Sequence[str]]) -> Iterator[Portion]:
        task = self.translator.task
        for texts in groups:
            portion = Portion()
            for text in texts:
                document = Document(text, task.to)
                for passage in passages(text, self.format):
                    parts: list[Translated] = []
                    for sentence in find_sentences(passage.prose, task.source, self.glossary):
                        if len(portion.sentences) == PORTION:
                            yield portion
                            portion = Portion()
                        portion.sentences.append((sentence, parts))
                    portion.passages.append((document, passage, parts))
                portion.documents.append(document)
            yield portion

    def _begin(self, portion: Portion) -> Pending[list[Document]]:
        def deliver(found: list[list[Translated]]) -> list[Document]:
            for (_, parts), translated in zip(portion.sentences, found, strict=True):
                parts += translated
            for document, passage, parts in portion.passages:
                document.add(passage, parts)
            return portion.documents

        work = together(self.translator.translate(sentence) for sentence, _ in portion.sentences)
        held = [*(sentence.text for sentence, _ in portion.sentences), *(each.source for each in portion.documents)]
        return started(self.scheduler, work, deliver, held)
