"""One word in two sentences: how far apart its vectors are after each layer, and which words parted them."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np

from regard import tracing
from regard.checkpoints import Checkpoint
from regard.checkpoints.tokens.vocabulary import Vocabulary
from regard.explorer.labels import labels, visible
from regard.explorer.page import MAX_TOKENS, WINDOW, Page, Table
from regard.parameters import Floats
from regard.text.limits import encode_checked
from regard.text.words import word_spans
from regard.vectors.comparing import cosines, find_word
from regard.vectors.recipe import normalised
from regard.vectors.words import Word


@dataclass(frozen=True)
class Use:
    """A run on one sentence, and where its words lie among the tokens."""

    trace: tracing.Trace
    rows: slice  # the word's
    ids: list[int]  # likewise
    words: dict[int, str]  # by first token. Punctuation and special tokens stand for themselves

    def vector(self, name: str) -> Floats:
        """The mean over the word's tokens."""
        mean: Floats = self.trace[name][..., self.rows, :].mean(-2)
        return mean


def meanings(checkpoint: Checkpoint, word: str, *sentences: str) -> Page:
    stack, weights = checkpoint.config.first, checkpoint.weights()
    uses = [_use(checkpoint, word, sentence) for sentence in sentences]
    stages = [f"{stack.name}.embedding", *(f"{stack.name}.{layer}.output" for layer in range(stack.layers))]
    vectors = np.array([[use.vector(name) for use in uses] for name in stages])
    alike = np.array([cosines(pair)[0, 1] for pair in vectors])
    arrays, tables = {"vectors": vectors[..., :WINDOW], "cosines": alike}, []
    for side, (use, other) in enumerate([uses, uses[::-1]]):
        names = (f"{stack.name}.{layer}.self_attention" for layer in range(stack.layers))
        by_token = np.stack([pulls(use, other, name, weights[f"{name}.output.weight"]) for name in names])
        arrays[f"pulls.{side}"] = by_word = np.add.reduceat(by_token, list(use.words), axis=1)
        layers = [f"layer {layer}, cosine {cosine:.3f}" for layer, cosine in enumerate(alike[1:])]
        title = f"Each word's pull on “{visible(word)}” in sentence {side + 1}"
        tables.append(Table(title, layers, list(use.words.values()), by_word))
    facts = {
        "model": checkpoint.name,
        "word": word,
        "stack": stack.name,
        "same": uses[0].ids == uses[1].ids,
        "uses": [
            {
                "text": sentence,
                "words": list(use.words.values()),
                "place": sum(first <= use.rows.start for first in use.words) - 1,
                "tokens": labels(checkpoint.tokenizer.source.vocabulary, use.ids),
            }
            for sentence, use in zip(sentences, uses, strict=True)
        ],
    }
    return Page(f"{word}, in two sentences", "meanings.js", facts, arrays, tables)


def pulls(use: Use, other: Use, attention: str, w_o: Floats) -> Floats:
    """How far each token moves the word away from its other use, as a share of the word's length. [tokens]

    A token's part is its weight times its value, less what the other use got from the same head. Projected by W_O
    onto the line between the two uses, the parts add up to all that this attention adds along that line.
    """
    ours, theirs = use.vector(f"{attention}.sum"), other.vector(f"{attention}.sum")
    offered = use.trace[f"{attention}.value"] - other.vector(f"{attention}.heads")[:, None]  # [heads, tokens, d_k]
    away = (normalised(ours - theirs) @ w_o).reshape(len(offered), -1)  # [heads, d_k]
    parts: Floats = np.einsum("ht,htd,hd->t", use.vector(f"{attention}.weights"), offered, away)
    return parts / np.linalg.norm(ours)


def _use(checkpoint: Checkpoint, word: str, sentence: str) -> Use:
    config, side = checkpoint.config, checkpoint.tokenizer.source
    ids = encode_checked(checkpoint, partial(side.encode, literal=True), [sentence], MAX_TOKENS)[0]
    words = [Word(sentence[start:end], start, end, np.empty(0, np.float32)) for start, end in word_spans(sentence)]
    chosen = find_word(word, words, sentence)
    rows = {each: _rows(side.vocabulary, sentence, each, ids, len(side.before)) for each in words}

    named = dict(enumerate(labels(side.vocabulary, ids)))
    claims = Counter(row for tokens in rows.values() for row in range(tokens.start, tokens.stop))
    for each, tokens in rows.items():
        if all(claims[row] == 1 for row in range(tokens.start, tokens.stop)):  # words that share a token stay tokens
            named[tokens.start] = visible(each.text)
            for row in range(tokens.start + 1, tokens.stop):
                del named[row]
    sides = (ids, [checkpoint.settings.start] if config.decoder else []) if config.encoder else ([], ids)
    return Use(tracing.trace(checkpoint, *sides), rows[chosen], ids[rows[chosen]], named)


def _rows(vocabulary: Vocabulary, sentence: str, word: Word, ids: list[int], first: int) -> slice:
    """Not every tokenizer reports offsets, but the text up to a token's edge always gives the tokens up to it.

    `token_spans` won't do: it goes by decoding, which drops unknown tokens, such as T5's for the œ of œuf.
    """

    def reached(text: str) -> tuple[int, bool]:
        own = vocabulary.encode_literally(text)
        shared = next((n for n, pair in enumerate(zip(own, ids[first:], strict=False)) if pair[0] != pair[1]), len(own))
        return first + shared, shared < len(own)

    (start, _), (stop, within) = reached(sentence[: word.start].removesuffix(" ")), reached(sentence[: word.end])
    start = min(start, len(ids) - 1)  # a word that the tokenizer drops gets its neighbour's
    return slice(start, max(stop + within, start + 1))
