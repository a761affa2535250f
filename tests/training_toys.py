"""Corpora that a small model learns in moments, and ways to run and disturb `regard train`."""

import json
import multiprocessing
import os
import random
import signal
import sys
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

import pytest

import regard
from regard.cli import main
from regard.training.learner import Learner

ENGLISH = ["cat", "dog", "bird", "fish", "red", "blue", "old", "new", "sees", "eats", "finds", "likes"]
GERMAN = ["Katze", "Hund", "Vogel", "Fisch", "rot", "blau", "alt", "neu", "sieht", "isst", "findet", "mag"]
CHINESE, KOREAN = list("猫狗鸟鱼红蓝旧新看吃找爱"), list("곰개새닭빨파헌큰봐먹찾좋")

BRIEF = {"steps": 24, "batch": 256, "threads": 1}

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, limits or a pseudo-terminal")


def pairs(count, source=ENGLISH, target=GERMAN, seed=0):
    """A code, word for word, in which adjectives follow their nouns and the verb comes last. All pairs differ."""
    numbers = random.Random(seed).sample(range(4**5), count)
    kinds = [4, 0, 8, 4, 0]
    sentences = [[kind + number // 4**place % 4 for place, kind in enumerate(kinds)] for number in numbers]
    return [
        (" ".join(source[word] for word in words), " ".join(target[words[place]] for place in (1, 0, 4, 3, 2)))
        for words in sentences
    ]


def write_corpus(folder, pairs, names=("toy.en", "toy.de")):
    files = [folder / name for name in names]
    for file, lines in zip(files, zip(*pairs, strict=True), strict=True):
        file.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return files


def train(files, output, **options):
    return regard.train(files, output, **BRIEF | options)


def arguments(files, output, **options):
    """The command that does what `train` does."""
    given = {name: value for name, value in (BRIEF | options).items() if value is not None}
    return ["train", *map(str, files), "-o", str(output), *(f"--{name}={value}" for name, value in given.items())]


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


def log(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@contextmanager
def after_each_step(act):
    """Calls `act(learner, step)`."""
    usual = Learner.step

    def step(learner, shards, number, *rest):
        loss = usual(learner, shards, number, *rest)
        act(learner, number)
        return loss

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Learner, "step", step)
        yield


def signal_at(step, number=signal.SIGINT):
    return after_each_step(lambda _, now: now == step and signal.raise_signal(number))


def interrupt(files, output, step, **options):
    """Trains until Ctrl-C is pressed in this step."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs inherit "ignore"
    try:
        with signal_at(step), pytest.raises(KeyboardInterrupt):
            train(files, output, **options)
    finally:
        signal.signal(signal.SIGINT, usual)


class Ending(NamedTuple):
    status: int
    stdout: str
    stderr: str


def command(words, folder, trouble=None):
    """Runs `regard` in a real process, within `trouble()`. It is forked from one that has imported PyTorch."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "sacrebleu", "regard.cli", "regard.training.api", "regard.training.run"])
    streams = [Path(folder, name) for name in ("stdout", "stderr")]
    process = context.Process(target=_main, args=(list(map(str, words)), streams, trouble))
    process.start()
    try:
        process.join(300)
        return Ending(process.exitcode, *(stream.read_text(encoding="utf-8") for stream in streams))
    finally:
        process.kill()


def _main(words, streams, trouble):
    for descriptor, stream in enumerate(streams, 1):
        os.dup2(os.open(stream, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), descriptor)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.argv[1:] = words
    with trouble() if trouble else nullcontext():
        main()
