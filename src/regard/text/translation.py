"""Takes texts and documents apart into sentences, and puts the translations where those stood."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from regard.decoding.rounds import started, together
from regard.decoding.scheduler import Scheduler
from regard.decoding.stream import Pending, in_order
from regard.text.documents import Format, passages, rewritten
from regard.text.glossary import Glossary
from regard.text.markup import carried
from regard.text.prose import Passage, Prose, Span, edited
from regard.text.sentences import Stretch, find_sentences
from regard.text.translator import Piece, Translator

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


@dataclass(frozen=True)
class Document:
    """A text, and the translated pieces of each passage."""

    source: str
    to: str | None
    parts: list[tuple[Passage, list[Piece]]] = field(default_factory=list)

    def text(self, rank: int = 0) -> str:
        return rewritten(self.source, [(each, self._prose(each.prose, pieces, rank)) for each, pieces in self.parts])

    def in_detail(self) -> Translation:
        sentences = tuple(
            Sentence(stretch.text, best.text, best.confidence, best.links, tuple(each.text for each in others))
            for _, pieces in self.parts
            for stretch, (best, *others) in pieces
        )
        ranks = range(1 + max((len(sentence.alternatives) for sentence in sentences), default=0))
        text, *others = dict.fromkeys(map(self.text, ranks))
        return Translation(self.source, text, sentences, tuple(others))

    def _prose(self, prose: Prose, pieces: Sequence[Piece], rank: int) -> Prose:
        old = [(stretch.start, stretch.end) for stretch, _ in pieces]
        chosen = [renderings[rank if rank < len(renderings) else 0] for _, renderings in pieces]
        ends = set() if self.to in _UNSPACED else {end for _, end in old}
        spaced = [
            f" {each.text}" if stretch.start in ends and each.text != stretch.text else each.text
            for (stretch, _), each in zip(pieces, chosen, strict=True)
        ]
        text, new = edited(prose.text, zip(old, spaced, strict=True))
        if not prose.marks:
            return Prose(text)
        new = [(end - len(each.text), end) for (_, end), each in zip(new, chosen, strict=True)]
        return Prose(text, carried(prose.marks, old, new, [each.places for each in chosen]))


@dataclass(frozen=True)
class Portion:
    sentences: list[tuple[Stretch, list[Piece]]] = field(default_factory=list)  # each with where its pieces go
    completed: list[Document] = field(default_factory=list)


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
                    pieces: list[Piece] = []
                    document.parts.append((passage, pieces))
                    for sentence in find_sentences(passage.prose, task.source, self.glossary):
                        if len(portion.sentences) == PORTION:
                            yield portion
                            portion = Portion()
                        portion.sentences.append((sentence, pieces))
                portion.completed.append(document)
            yield portion

    def _begin(self, portion: Portion) -> Pending[list[Document]]:
        def deliver(found: list[list[Piece]]) -> list[Document]:
            for (_, pieces), translated in zip(portion.sentences, found, strict=True):
                pieces += translated
            return portion.completed

        work = together(self.translator.translate(sentence) for sentence, _ in portion.sentences)
        held = [*(sentence.text for sentence, _ in portion.sentences), *(each.source for each in portion.completed)]
        return started(self.scheduler, work, deliver, held)
