"""`regard.evaluate`: translates a test set, scores it, and counts what the model has seen of it."""

import logging
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from regard import arguments
from regard.api import Model
from regard.bleu import Scores, check_scoring, score_translations
from regard.checkpoints import Checkpoint, languages
from regard.corpora import Corpus, Files, Pair, open_corpus, source_keys
from regard.errors import CheckpointError, InputError, LanguageError
from regard.loading import load

TRAINING_SOURCES = Path("training", "sources.npy")  # in a model's folder: the sorted `source_keys` of its corpus

_logger = logging.getLogger("regard")


@dataclass(frozen=True)
class Evaluation(Scores):
    sentences: int
    overlap: int | None  # how many of the sources the model was trained on, if its folder tells


def evaluate(
    model: str | os.PathLike[str] | Model,
    files: Files,
    *,
    source: str | None = None,
    to: str | None = None,
    beam: int | None = None,
    tokenize: str | None = None,
    encoding: str = "utf-8",
) -> Evaluation:
    """Translates and scores a test set: two aligned files, or one TSV, CSV or TMX file."""
    check_scoring(tokenize)
    corpus = open_corpus(files, *arguments.languages(source, to), encoding)
    loaded = model if isinstance(model, Model) else load(model)
    return evaluate_corpus(loaded, corpus, source=source, to=to, beam=beam, tokenize=tokenize)


def evaluate_corpus(
    model: Model,
    corpus: Corpus,
    *,
    source: str | None,
    to: str | None,
    beam: int | None,
    tokenize: str | None,
    advance: Callable[[int], None] = lambda characters: None,
) -> Evaluation:
    """`advance` is told the length of each source that has been translated."""
    sources, references = zip(*_whole_pairs(corpus), strict=True)
    source, to = _choose_pair(model.checkpoint, corpus, source or model._source, to or model._to)
    overlap = _overlap(model.checkpoint, sources)
    if overlap:
        _logger.warning(
            f"The model was trained on {overlap:,} of these {len(sources):,} sentences, which flatters its scores."
        )
    translations = []
    for text, translation in zip(sources, model.translate_stream(sources, to, source=source, beam=beam), strict=True):
        translations.append(translation)
        advance(len(text))
    scores = score_translations(translations, references, corpus.to, tokenize)
    return Evaluation(**asdict(scores), sentences=len(sources), overlap=overlap)


def _whole_pairs(corpus: Corpus) -> list[Pair]:
    """A sentence that nobody has translated yet would count against the model."""
    pairs = [pair for pair in corpus.pairs() if "".join(pair).strip()]
    whole = [pair for pair in pairs if all(map(str.strip, pair))]
    if not whole:
        raise InputError(f"No pair in {corpus.name} has both a text and its translation. Check the files.")
    if len(whole) < len(pairs):
        _logger.warning(f"Pairs with an empty side are left out: {len(pairs) - len(whole):,} of {len(pairs):,}.")
    return whole


def _choose_pair(
    checkpoint: Checkpoint, corpus: Corpus, source: str | None, to: str | None
) -> tuple[str | None, str | None]:
    """The corpus's languages may be guesses, so they count only where the model has them."""
    if not checkpoint.repertoire.targets:
        return None, None
    guessed_source, guessed_to = source or corpus.source, to or corpus.to
    fitting = {}
    for pair in [(source, to), (source, guessed_to), (guessed_source, to), (guessed_source, guessed_to)]:
        with suppress(LanguageError):
            task = checkpoint.task(*pair)
            fitting[pair] = _differ(task.source, corpus.source) + _differ(task.to, corpus.to)
    if not fitting:
        checkpoint.task(guessed_source, guessed_to)  # raises the error that lists the model's languages
    best = min(fitting, key=fitting.__getitem__)  # the first, so that a guess never replaces a script or region
    if fitting[best]:
        task = checkpoint.task(*best)
        _logger.warning(
            f"The test set seems to be {corpus.source or '?'} to {corpus.to or '?'}, but is translated as "
            f"{task.source or '?'} to {task.to or '?'}. Check the files, or give --from and --to."
        )
    return best


def _differ(language: str | None, other: str | None) -> bool:
    return bool(language and other and not languages.match(language, [other]))


def _overlap(checkpoint: Checkpoint, sources: Sequence[str]) -> int | None:
    path = checkpoint.path / TRAINING_SOURCES
    if not path.is_file():
        return None
    try:
        seen = np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise CheckpointError(f"Can't read {path}. Delete it: it serves only to count overlap.") from error
    keys = source_keys(sources)
    return int(np.count_nonzero(seen.searchsorted(keys, "right") > seen.searchsorted(keys)))
