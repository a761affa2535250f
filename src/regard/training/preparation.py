"""From a corpus to what training reads: a model's folder that lacks only its weights, and shards of token ids."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from regard.checkpoints import Checkpoint, open_checkpoint
from regard.checkpoints.saving import describe_new, describe_tuned
from regard.checkpoints.vocabularies import UNKNOWN, Pipeline
from regard.corpora import Pair, Selection, source_keys
from regard.errors import InputError
from regard.evaluation import TRAINING_SOURCES
from regard.files import replacing
from regard.training.batches import Shard, Shards, Spelling
from regard.training.recipe import Noise, Recipe
from regard.training.request import Job
from regard.training.store import Store
from regard.training.tokens import longest, tokenise
from regard.training.validation import QUICK_PAIRS, spread
from regard.training.vocabulary import halves, learn_vocabulary

VOCABULARY_PAIRS = 200_000  # more would cost time, and hardly change the pieces


@dataclass(frozen=True)
class Material:
    checkpoint: Checkpoint
    count: int  # of the pairs to train on
    shards: Shards
    validation: list[Pair]
    quick_pairs: list[Pair]  # those of `validation` that are judged during the run
    quick_shards: list[Shard]


def prepare(job: Job, recipe: Recipe, selection: Selection, store: Store) -> Material:
    """What an earlier start of this run has finished isn't done again."""
    if not (store.folder / TRAINING_SOURCES).exists():
        _describe(job, recipe, selection, store.folder)
        _note_sources(selection.training(recipe.budget.pairs), store.folder)
    checkpoint = open_checkpoint(store.folder)

    training = tokenise(selection.training(recipe.budget.pairs), checkpoint, store.training_tokens)
    if not len(training):
        raise InputError(f"Every pair is longer than {longest(checkpoint)} tokens. Give one sentence on each line.")
    quick_pairs = spread(selection.validation, QUICK_PAIRS)
    quick_tokens = tokenise(quick_pairs, checkpoint, store.validation_tokens)

    size, spelling = recipe.batch // recipe.shards, _spelling(checkpoint, recipe)
    shards = Shards(training, size, spelling, recipe.noise, job.request.seed)
    quick_shards = list(Shards(quick_tokens, size, spelling, Noise(), 0))
    return Material(checkpoint, len(training), shards, selection.validation, quick_pairs, quick_shards)


def _describe(job: Job, recipe: Recipe, selection: Selection, folder: Path) -> None:
    if job.base:
        describe_tuned(folder, job.base, *job.languages)
        return
    design = recipe.design
    assert design
    tokenizer = learn_vocabulary(chain.from_iterable(selection.training(VOCABULARY_PAIRS)), design.vocabulary)
    describe_new(folder, design.family, design.shape, tokenizer, *job.languages, recipe.noise.dropout)


def _note_sources(pairs: Iterable[Pair], folder: Path) -> None:
    content = io.BytesIO()  # given a real file, NumPy can overlook a full disk
    np.save(content, np.unique(source_keys(text for text, _ in pairs)))
    with replacing(folder / TRAINING_SOURCES) as file:
        file.write(content.getbuffer())


def _spelling(checkpoint: Checkpoint, recipe: Recipe) -> Spelling:
    """Only in a vocabulary of our own can tokens be hidden or split."""
    start, vocabulary = checkpoint.task().settings.start, checkpoint.tokenizer.source.vocabulary
    if recipe.design and isinstance(vocabulary, Pipeline):
        return Spelling(start, vocabulary.special_ids[UNKNOWN], halves(vocabulary.backend))
    return Spelling(start)
