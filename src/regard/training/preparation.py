"""From a corpus to what training reads: a model's folder that lacks only its weights, and token ids."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from regard.checkpoints import Checkpoint, open_checkpoint
from regard.checkpoints.saving import describe_new, describe_tuned
from regard.checkpoints.vocabularies import UNKNOWN, Pipeline
from regard.corpora import Selection, source_keys
from regard.errors import InputError
from regard.evaluation import TRAINING_SOURCES
from regard.files import replacing
from regard.training.batches import Spelling
from regard.training.recipe import Recipe
from regard.training.store import Store
from regard.training.tokens import LONGEST, Tokens, tokenise
from regard.training.validation import QUICK_PAIRS, spread
from regard.training.vocabulary import halves, learn_vocabulary

VOCABULARY_PAIRS = 200_000  # more would cost time, and hardly change the pieces


@dataclass(frozen=True)
class Material:
    checkpoint: Checkpoint
    spelling: Spelling
    training: Tokens
    validation: Tokens


def prepare(
    store: Store, recipe: Recipe, selection: Selection, base: Checkpoint | None, source: str | None, to: str | None
) -> Material:
    """What an earlier start of this run has finished isn't done again."""
    done = store.folder / TRAINING_SOURCES
    if not done.exists():
        _describe(store, recipe, selection, base, source, to)
        with replacing(done) as file:
            np.save(file, np.unique(source_keys(text for text, _ in selection.training())))

    checkpoint = open_checkpoint(store.folder)
    task, vocabulary = checkpoint.task(), checkpoint.tokenizer.source.vocabulary
    training = tokenise(selection.training(), checkpoint, task, store.own / "training.ids")
    if not len(training):
        raise InputError(f"Every pair is longer than {LONGEST} tokens. Give one sentence on each line.")
    validation = tokenise(spread(selection.validation, QUICK_PAIRS), checkpoint, task, store.own / "validation.ids")
    spelling = Spelling(task.settings.start)
    if recipe.design and isinstance(vocabulary, Pipeline):
        spelling = Spelling(task.settings.start, vocabulary.special_ids[UNKNOWN], halves(vocabulary.backend))
    return Material(checkpoint, spelling, training, validation)


def _describe(
    store: Store, recipe: Recipe, selection: Selection, base: Checkpoint | None, source: str | None, to: str | None
) -> None:
    if base:
        describe_tuned(store.folder, base, source, to)
        return
    design = recipe.design
    assert design
    tokenizer = learn_vocabulary(chain.from_iterable(selection.sample(VOCABULARY_PAIRS)), design.vocabulary)
    describe_new(store.folder, design.family, design.shape, tokenizer, source, to, recipe.noise.dropout)
