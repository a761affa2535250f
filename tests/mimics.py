"""Stand-ins for a model's search, around a real tokenizer that loses nothing."""

import random

import numpy as np

import regard
from regard.decoding.scheduler import Job
from regard.decoding.state import Hypothesis


class Mimic:
    """`rewrite` takes a sentence's words, and gives each new word with the place of the one that it stands for."""

    def __init__(self, checkpoint, rewrite):
        self.tokenizer, self.rewrite, self.requests = checkpoint.tokenizer, rewrite, []

    def submit(self, requests):
        self.requests += requests
        job = Job(len(requests))
        job.set_result([[self.answer(request)] for request in requests])
        return job

    def answer(self, request):
        side, words = self.tokenizer.target, self.tokenizer.decode(request.source).split(" ")

        def encoded(words):
            return [side.vocabulary.encode_literally(" " * bool(place) + word) for place, word in enumerate(words)]

        written = self.rewrite(words)
        keys = np.repeat([-1, *range(len(words)), -1], [len(side.before), *map(len, encoded(words)), len(side.after)])
        parts = [side.before, *encoded([word for word, _ in written]), side.after]
        looks_at = np.repeat([-1, *(place for _, place in written), -1], list(map(len, parts)))
        late = (looks_at[:, None] == np.resize(keys, len(request.source))).astype(np.float32)
        tokens = [token for part in parts for token in part]
        return Hypothesis(tokens, -1.0, -1.0, np.stack([late, late], axis=1) if request.watched else None)


def mimic(folder, rewrite):
    model = regard.load(folder, threads=1)
    model._scheduler = Mimic(model.checkpoint, rewrite)
    return model


def copying(words):
    return [(word, place) for place, word in enumerate(words)]


def shouting(words):
    return [(word.upper(), place) for place, word in enumerate(words)]


def backward(words):
    return shouting(words)[::-1]


def careless(words):
    """Drops, doubles, garbles and shuffles words, looks at the wrong ones, loops, or says nothing."""
    chance = random.Random(" ".join(words))
    written = [
        (chance.choice([word, word, word.lower(), f"{word}en", "und"]), place if chance.random() < 0.8 else 0)
        for place, word in enumerate(words)
        for _ in range(chance.choice([0, 1, 1, 1, 2]))
    ]
    if chance.random() < 0.5:
        chance.shuffle(written)
    return chance.choice([written] * 6 + [[], written[:1], written[:2] * 30])
