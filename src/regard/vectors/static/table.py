"""A Transformer's input table as word vectors. No layer is run."""

from functools import partial

from regard.checkpoints import Checkpoint
from regard.checkpoints.vocabularies import Vocabulary
from regard.parameters import Floats
from regard.text.words import words_of
from regard.vectors.static.space import WordVectors
from regard.vectors.static.spelling import plain


def input_table(checkpoint: Checkpoint) -> WordVectors:
    table = checkpoint.weights()[f"{'encoder' if checkpoint.config.encoder else 'decoder'}.embedding.weight"]
    vocabulary = checkpoint.tokenizer.source.vocabulary
    whole = _whole_words(vocabulary, min(len(table), vocabulary.size))
    compose = partial(_mean_of_pieces, vocabulary, table)
    return WordVectors(checkpoint.name, list(whole), table[list(whole.values())], compose)


def _whole_words(vocabulary: Vocabulary, size: int) -> dict[str, int]:
    """Asking what a word after a space is cut into works however a vocabulary marks its pieces: ##, ▁ or Ġ."""
    texts = ((vocabulary.decode([token]).strip(), token) for token in range(size))
    return {text: token for text, token in texts if words_of(text) == [text] and _cut(vocabulary, text) == [token]}


def _mean_of_pieces(vocabulary: Vocabulary, table: Floats, word: str) -> Floats | None:
    tokens = _cut(vocabulary, plain(word))
    if any(token in vocabulary.special or token == vocabulary.unknown or token >= len(table) for token in tokens):
        return None
    tokens = [token for token in tokens if vocabulary.decode([token]).strip()]  # a lone space says nothing
    return table[tokens].mean(axis=0) if tokens else None


def _cut(vocabulary: Vocabulary, word: str) -> list[int]:
    return vocabulary.encode_literally(f" {word}")
