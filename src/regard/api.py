"""What users call on a loaded model."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, get_args, overload

import numpy as np
from numpy.typing import NDArray

from regard import arguments, tracing
from regard.arguments import How, InDetail, Options
from regard.checkpoints import Checkpoint, Task
from regard.decoding.batch import MAX_BEAM, compiled_search
from regard.decoding.scheduler import Scheduler
from regard.decoding.stream import Pending, begun, in_order
from regard.errors import UsageError
from regard.step import ROWS, Backend
from regard.text.documents import Format
from regard.text.generator import Generation, Generator, Pieces
from regard.text.limits import encode_checked
from regard.text.scorer import Scorer
from regard.text.translation import Texts, Translation
from regard.text.translator import Translator
from regard.vectors.contextual import Candidate, Vectors, Word

if TYPE_CHECKING:
    from regard.explorer import Page

Result = TypeVar("Result")

GROUP = 128  # texts prepared at a time, while the threads work on earlier ones
WINDOW = 1 << 15  # characters under way for each thread: some hundreds of sentences


class Model:
    """A loaded model. Any number of threads may call it at once."""

    pickled: tuple[Callable[..., "Model"], tuple[Any, ...]]  # a reference to its checkpoint

    def __init__(
        self, checkpoint: Checkpoint, backend: Backend, threads: int, source: str | None = None, to: str | None = None
    ) -> None:
        threads = min(threads, backend.leaders)
        self.checkpoint, self.backend, self.threads = checkpoint, backend, threads
        self._source, self._to, self._window = source, to, WINDOW * (threads + 1) * backend.rows // ROWS
        self._scheduler = Scheduler(backend, threads)
        self.vectors = Vectors(checkpoint, backend, threads)
        self._translators = lru_cache(256)(
            lambda source, to, *how: Translator(checkpoint, checkpoint.task(source, to), *how)
        )
        compiled_search()

    def __repr__(self) -> str:
        return f"<regard.Model {self.checkpoint.name}>"

    def __reduce__(self) -> tuple[Callable[..., "Model"], tuple[Any, ...]]:
        return self.pickled

    @overload
    def translate(self, text: str, to: str | None = None, **options: Unpack[How]) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, text: Iterable[str], to: str | None = None, **options: Unpack[How]) -> list[str]: ...
    def translate(self, text: str | Iterable[str], to: str | None = None, **options: Unpack[How]) -> str | list[str]:
        """Translates a text or document of any length, or each of several. Only its prose changes."""
        translations = [document.text() for document in self._texts(to, options).all(arguments.texts(text))]
        return translations[0] if isinstance(text, str) else translations

    def translate_stream(self, texts: Iterable[str], to: str | None = None, **options: Unpack[How]) -> Iterator[str]:
        """Yields each text's translation, reading only a little ahead. An open file will do for `texts`."""
        return (document.text() for document in self._texts(to, options).stream(arguments.singly(texts)))

    @overload
    def translate_in_detail(self, text: str, to: str | None = None, **options: Unpack[InDetail]) -> Translation: ...  # type: ignore[overload-overlap]
    @overload
    def translate_in_detail(
        self, text: Iterable[str], to: str | None = None, **options: Unpack[InDetail]
    ) -> list[Translation]: ...
    def translate_in_detail(
        self, text: str | Iterable[str], to: str | None = None, **options: Unpack[InDetail]
    ) -> Translation | list[Translation]:
        """As `translate`, with each sentence's confidence, word alignment and any alternatives."""
        found = [document.in_detail() for document in self._texts(to, options, detail=True).all(arguments.texts(text))]
        return found[0] if isinstance(text, str) else found

    def translate_in_detail_stream(
        self, texts: Iterable[str], to: str | None = None, **options: Unpack[InDetail]
    ) -> Iterator[Translation]:
        documents = self._texts(to, options, detail=True).stream(arguments.singly(texts))
        return (document.in_detail() for document in documents)

    @overload
    def generate(self, prompts: str, **options: Unpack[Options]) -> Generation: ...  # type: ignore[overload-overlap]
    @overload
    def generate(self, prompts: Iterable[str], **options: Unpack[Options]) -> list[Generation]: ...
    def generate(self, prompts: str | Iterable[str], **options: Unpack[Options]) -> Generation | list[Generation]:
        """One `Generation` for each prompt, which goes to the model as it is."""
        generations = self._run(self._generator(options).begin, arguments.texts(prompts))
        return generations[0] if isinstance(prompts, str) else generations

    def generate_stream(self, prompts: Iterable[str], **options: Unpack[Options]) -> Iterator[Generation]:
        """Yields each prompt's `Generation`, reading only a little ahead."""
        return self._stream(self._generator(options).begin, arguments.singly(prompts))

    @overload
    def stream_text(self, prompts: str, **options: Unpack[Options]) -> Pieces: ...  # type: ignore[overload-overlap]
    @overload
    def stream_text(self, prompts: Iterable[str], **options: Unpack[Options]) -> Iterator[Pieces]: ...
    def stream_text(self, prompts: str | Iterable[str], **options: Unpack[Options]) -> Pieces | Iterator[Pieces]:
        """Yields the `.text` that `generate` would give, in pieces, as it is made. Closing it stops the work.

        Several prompts give one such iterator each. A beam's text is known only at its end, so it is one piece.
        """
        generator = self._generator(options)
        begin = partial(generator.begin, live=True)
        if isinstance(prompts, str):
            return generator.pieces(begin(arguments.texts(prompts)))
        work = begun(begin, arguments.singly(prompts), self._window)

        def each() -> Iterator[Pieces]:
            with closing(work):
                yield from map(generator.pieces, work)

        return each()

    def score(
        self,
        sources: str | Iterable[str],
        targets: str | Iterable[str],
        to: str | None = None,
        *,
        source: str | None = None,
    ) -> float | list[float]:
        """The log-probability of each target, end token included, given its source.

        With a language, sources get the prefix or tag that `translate` would give them.
        For a decoder alone, a target is the source's continuation, and no end token is added to it.
        """
        source_texts, target_texts = arguments.texts(sources), arguments.texts(targets)
        if len(source_texts) != len(target_texts):
            raise UsageError(f"Each source needs one target, but {len(source_texts)} have {len(target_texts)}.")
        scorer = Scorer(self.checkpoint, self._task_if_any(source, to) or self.checkpoint.tokenizer, self._scheduler)
        scores = self._run(scorer.begin, list(zip(source_texts, target_texts, strict=True)))
        return scores[0] if isinstance(sources, str) else scores

    def embed(
        self, sentences: str | Iterable[str], prompt: str | None = None, *, truncate: bool = False
    ) -> NDArray[np.float32]:
        """One row for each sentence, pooled as the model prescribes. All of a long text counts, unless `truncate`."""
        rows = self.vectors.embed(arguments.texts(sentences), prompt, truncate)
        return rows[0] if isinstance(sentences, str) else rows

    def embed_stream(
        self, sentences: Iterable[str], prompt: str | None = None, *, truncate: bool = False
    ) -> Iterator[NDArray[np.float32]]:
        """Yields each sentence's vector, reading only a little ahead."""
        return self.vectors.embed_stream(sentences, prompt, truncate)

    def embed_words(self, sentence: str, *, layers: Sequence[int] | None = None) -> list[Word]:
        """Each word, with its place in the sentence and its vector in that context."""
        return self.vectors.embed_words(arguments.texts([sentence])[0], layers)

    def fill(self, text: str, *, top: int = 5) -> list[list[Candidate]]:
        """For each mask in the text, the likeliest words."""
        return self.vectors.fill(arguments.texts([text])[0], top)

    def trace(
        self,
        text: str,
        to: str | None = None,
        target: str | None = None,
        *,
        source: str | None = None,
        **changes: Unpack[tracing.Changes],
    ) -> tracing.Trace:
        """Every intermediate of one run, in float32. Without a `target`, the decoder reads the model's own output.

        A model with only an encoder or only a decoder reads the text alone.
        """
        source_ids, target_ids, _ = self._sides(text, to, target, source, tracing.MAX_TOKENS)
        return tracing.trace(self.checkpoint, source_ids, target_ids, **changes)

    def explain(
        self,
        text: str,
        to: str | None = None,
        target: str | None = None,
        *,
        source: str | None = None,
        **changes: Unpack[tracing.Changes],
    ) -> "Page":
        """The run that `trace` makes, as a page to save or to show in a notebook."""
        from regard import explorer  # here, since other calls would start later for it

        sides = self._sides(text, to, target, source, explorer.MAX_TOKENS)
        return explorer.walk(self.checkpoint, text, *sides, given=target is not None, **changes)

    def explain_word(self, word: str, first: str, second: str) -> "Page":
        """A page on how one word's vector parts, layer by layer, in two sentences."""
        from regard import explorer

        return explorer.meanings(self.checkpoint, *arguments.texts([word, first, second]))

    def _sides(
        self, text: str, to: str | None, target: str | None, source: str | None, most: int
    ) -> tuple[list[int], list[int], list[int]]:
        """The ids that the encoder reads, that the decoder reads, and that follow each of the decoder's."""
        task = self._task_if_any(source, to)
        coder = task or self.checkpoint.tokenizer
        source_ids = encode_checked(self.checkpoint, coder.encode, arguments.texts([text]), most)[0]
        if target is not None:
            self.checkpoint.with_both_stacks("read a target beside the text")
        if not self.checkpoint.config.decoder:
            return source_ids, [], []
        start = self.checkpoint.settings.start
        if not self.checkpoint.config.encoder:
            return [], source_ids or [start], source_ids[1:]
        if target is None:
            search: Options = {"beam": self.checkpoint.settings.beam}  # and never a sample
            request = (self._translator(source, to) if task else self._generator(search)).request(source_ids)
            job = self._scheduler.submit([replace(request, limit=min(request.limit, most))])
            output = Pending(job, lambda answers: answers[0][0].tokens).result()
        else:
            output = encode_checked(self.checkpoint, coder.encode_target, arguments.texts([target]), most)[0]
        return source_ids, [start, *output[:-1]], output

    def _task_if_any(self, source: str | None, to: str | None) -> Task | None:
        source, to = arguments.languages(source or self._source, to or self._to)
        return self.checkpoint.task(source, to) if source or to else None

    def _texts(self, to: str | None, options: Mapping[str, Any], detail: bool = False) -> Texts:
        given = arguments.known(options, InDetail if detail else How)
        translator = self._translator(
            given.get("source"),
            to,
            arguments.count("beam", given.get("beam"), most=MAX_BEAM),
            arguments.count("alternatives", given.get("alternatives"), most=MAX_BEAM - 1, least=0) or 0,
            bool(given.get("align", detail)),
        )
        format = arguments.choice("format", given.get("format", "text"), get_args(Format))
        glossary = arguments.glossary(given.get("glossary"), translator.task)
        return Texts(translator, self._scheduler, format, glossary, self._window)

    def _translator(
        self, source: str | None, to: str | None, beam: int | None = None, alternatives: int = 0, align: bool = False
    ) -> Translator:
        return self._translators(
            *arguments.languages(source or self._source, to or self._to), beam, alternatives, align
        )

    def _generator(self, options: Options) -> Generator:
        settings = arguments.settings(self.checkpoint.settings, options, self.checkpoint.config.max_positions)
        limit_was_asked = options.get("max_new_tokens") is not None
        n_best, seed = options.get("n_best") or 1, options.get("seed")
        return Generator(self.checkpoint, self._scheduler, settings, n_best, limit_was_asked, seed)

    def _run(self, begin: Callable[[Sequence[Any]], Pending[list[Result]]], items: Sequence[Any]) -> list[Result]:
        if 0 < len(items) <= GROUP:
            return begin(items).result()
        return list(self._stream(begin, (items[start : start + GROUP] for start in range(0, len(items), GROUP))))

    def _stream(
        self, begin: Callable[[Sequence[Any]], Pending[list[Result]]], groups: Iterable[Sequence[Any]]
    ) -> Iterator[Result]:
        for results in in_order(begin, groups, self._window):
            yield from results
