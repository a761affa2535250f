"""Text that comes piece by piece, in Python and on a terminal."""

import io
import os
import random
import subprocess
import sys
import threading
from contextlib import suppress

import pytest
import tokenizers
from checkpoints_zoo import ENGLISH
from harness import FLOAT_TARGETS, load_on

import regard
from regard.backends.cpu.runner import CpuRunner
from regard.checkpoints.tokens.pipeline import Pipeline
from regard.checkpoints.tokens.tokenizer import Side, Tokenizer

FLOAT = FLOAT_TARGETS[0]
WILD = {"temperature": 2.0, "seed": 0, "max_new_tokens": 40}


@pytest.mark.parametrize("options", [WILD, {"beam": 1, "max_new_tokens": 9}, {"beam": 3, "max_new_tokens": 9}])
@pytest.mark.parametrize("name", ["gpt2", "t5", "marian"])
def test_the_pieces_join_to_the_text(zoo, name, options):
    model = load_on(zoo(name), FLOAT)
    texts = [each.text for each in model.generate(ENGLISH, **options)]
    assert ["".join(pieces) for pieces in model.stream_text(ENGLISH, **options)] == texts
    assert "".join(model.stream_text(ENGLISH[0], **options)) == texts[0]


def byte_level():
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(dict(zip("aĠÃ©âĤ¬", range(7), strict=True)), []))  # é and €
    backend.decoder = tokenizers.decoders.ByteLevel()
    return backend


def byte_fallback():
    pieces = ["<0xC3>", "<0xA9>", "<0x41>", " ", "n", "'", "t", ".", " 'v", "e"]
    backend = tokenizers.Tokenizer(tokenizers.models.BPE({piece: id for id, piece in enumerate(pieces)}, []))
    backend.decoder = tokenizers.decoders.ByteFallback()
    return backend


@pytest.mark.parametrize("tidy", [False, True])
@pytest.mark.parametrize("make", [byte_level, byte_fallback])
def test_settled_text_is_never_taken_back(make, tidy):
    backend, rng = make(), random.Random(0)
    backend.add_special_tokens(["<s>"])
    side = Side(Pipeline(backend))
    tokenizer = Tokenizer(side, side, tidy)
    for _ in range(300):
        ids = rng.choices(range(side.vocabulary.size + 1), k=20)
        text = tokenizer.decode(ids)
        assert all(text.startswith(tokenizer.decode_settled(ids[:end])) for end in range(21))


def test_text_comes_before_the_end_and_closing_stops_the_work(zoo, monkeypatch):
    model, step, allowed, steps = load_on(zoo("gpt2"), FLOAT, 1), CpuRunner.step, threading.Semaphore(20), []
    monkeypatch.setattr(CpuRunner, "step", lambda *given: steps.append(allowed.acquire(timeout=10) and step(*given)))
    options = WILD | {"min_new_tokens": 150, "max_new_tokens": 150}
    pieces, unstarted = (model.stream_text(ENGLISH[0], **options) for _ in range(2))
    assert next(pieces)
    pieces.close()
    unstarted.close()
    allowed.release(1000)
    model.generate(ENGLISH[0], max_new_tokens=1)
    assert len(steps) <= 22
    assert not any(batch.tickets for batch in model._scheduler._free_seats)


def test_a_wrong_call_fails_at_once(zoo):
    with pytest.raises(regard.InputError, match="positions"):
        load_on(zoo("gpt2"), FLOAT).stream_text("~" * 200)


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_the_command_writes_the_same_lines_to_a_terminal_and_a_pipe(zoo):
    command = [sys.executable, "-m", "regard", "generate", "-m", zoo("gpt2"), "--precision", "float32", "--quiet"]
    command += ["--temperature", "2", "--top-k", "300", "--top-p", "0.99", "--seed", "4"]
    command += ["--min-new-tokens", "200", "One", "", "One"]
    piped = subprocess.run(command, capture_output=True, check=True).stdout.decode()
    first, blank, second = piped.splitlines()
    assert first != second != blank == ""

    ours, theirs = os.openpty()
    shown = b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs), io.FileIO(ours) as terminal, suppress(OSError):
        os.close(theirs)
        while data := terminal.read(4096):
            shown += data
    lines = shown.decode().split("\r\n")
    assert [line for line in lines[:-1] if "An output was stopped" not in line] == piped.splitlines()
    assert lines[1].startswith("An output was stopped")
