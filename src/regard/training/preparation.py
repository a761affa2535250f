"""From a corpus to what training reads: a model's folder that lacks only its weights, and shards of token ids."""

import io
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from regard.checkpoints import Checkpoint, open_checkpoint
from regard.checkpoints.saving import describe_new, describe_new_encoder, describe_tuned, describe_tuned_encoder
from regard.checkpoints.tokens.pipeline import Pipeline
from regard.checkpoints.tokens.vocabulary import UNKNOWN
from regard.corpora import Pair, Selection
from regard.errors import InputError
from regard.evaluation import TRAINING_SOURCES
from regard.files import replacing
from regard.training.batches import PairShards, Shards, Spelling
from regard.training.masking import MaskedShards
from regard.training.planning import ample
from regard.training.recipe import Noise, Recipe
from regard.training.request import Job
from regard.training.store import Store
from regard.training.tokens import LONGEST, longest, tokenise
from regard.training.validation import QUICK_PAIRS, Judge, MaskedJudge, TranslationJudge, spread
from regard.training.vocabulary import halves, learn_masking_vocabulary, learn_vocabulary

# Masked validation: its shards are the same whatever the run's batch or seed. A small set is masked in several ways.
JUDGED_SIZE, MOST_JUDGED_SHARDS, MOST_MASKINGS = 1024, 32, 4


@dataclass(frozen=True)
class Material:
    checkpoint: Checkpoint
    count: int  # of the pairs, or pieces of text, to train on
    shards: Shards
    judge: Judge | None  # None if there is nothing to validate on


def prepare(job: Job, recipe: Recipe, selection: Selection, store: Store, threads: int) -> Material:
    """What an earlier start of this run has finished isn't done again."""
    if not (store.folder / TRAINING_SOURCES).exists():
        _describe(job, recipe, selection, store.folder)
        _note_sources(selection.source_keys(recipe.budget.pairs), store.folder)
    checkpoint = open_checkpoint(store.folder)

    training = tokenise(selection.training(recipe.budget.pairs), checkpoint, store.training_tokens)
    size, seed = recipe.batch // recipe.shards, job.request.seed
    if job.request.masked:
        if not len(training):
            raise InputError(f"The tokenizer finds no token in {job.corpus.name}. Give a file of ordinary text.")
        shards = MaskedShards(training, size, checkpoint.tokenizer, seed)
        return Material(checkpoint, len(training), shards, _masked_judge(checkpoint, selection.validation, store))

    if not len(training):
        raise InputError(f"Every pair is longer than {longest(checkpoint)} tokens. Give one sentence on each line.")
    spelling, quick_pairs = _spelling(checkpoint, recipe), spread(selection.validation, QUICK_PAIRS)
    quick = PairShards(tokenise(quick_pairs, checkpoint, store.validation_tokens), size, spelling, Noise(), 0)
    judge = TranslationJudge(checkpoint, selection.validation, quick_pairs, quick.first(quick.per_epoch), threads)
    pairs = PairShards(training, size, spelling, recipe.noise, seed)
    return Material(checkpoint, len(training), pairs, judge if quick_pairs else None)


def _masked_judge(checkpoint: Checkpoint, texts: list[Pair], store: Store) -> Judge | None:
    shards = MaskedShards(tokenise(texts, checkpoint, store.validation_tokens), JUDGED_SIZE, checkpoint.tokenizer, 0)
    judged = shards.first(min(MOST_JUDGED_SHARDS, MOST_MASKINGS * shards.per_epoch))
    return MaskedJudge(judged) if judged else None


def _describe(job: Job, recipe: Recipe, selection: Selection, folder: Path) -> None:
    design, dropout = recipe.design, recipe.noise.dropout
    if not design:
        assert job.base
        if job.request.masked:
            describe_tuned_encoder(folder, job.base)
        else:
            describe_tuned(folder, job.base, *job.languages)
        return
    sample = filter(None, chain.from_iterable(selection.training(ample(job.request, selection))))
    if design.family == "bert":
        tokenizer = learn_masking_vocabulary(sample, design.vocabulary)
        describe_new_encoder(folder, design.shape, tokenizer, LONGEST, dropout)
    else:
        tokenizer = learn_vocabulary(sample, design.vocabulary)
        describe_new(folder, design.family, design.shape, tokenizer, *job.languages, dropout)


def _note_sources(keys: NDArray[np.uint64], folder: Path) -> None:
    content = io.BytesIO()  # given a real file, NumPy can overlook a full disk
    np.save(content, keys)
    with replacing(folder / TRAINING_SOURCES) as file:
        file.write(content.getbuffer())


def _spelling(checkpoint: Checkpoint, recipe: Recipe) -> Spelling:
    """Only in a vocabulary of our own can tokens be hidden or split."""
    start, vocabulary = checkpoint.task().settings.start, checkpoint.tokenizer.source.vocabulary
    if recipe.design and isinstance(vocabulary, Pipeline):
        return Spelling(start, vocabulary.special_ids[UNKNOWN], halves(vocabulary.backend))
    return Spelling(start)
