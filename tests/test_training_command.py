"""`regard train` as a command: its arguments, what it prints, and its processes."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from training_toys import arguments, command, contents, log, pairs, posix, train, write_corpus
from typer.testing import CliRunner

import regard
from regard.cli import app
from regard.training.team import Team

pytestmark = posix
linux = pytest.mark.skipif(sys.platform != "linux", reason="finds processes in /proc")

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nnodes=1", "--nproc-per-node=2"]
LOOPBACK = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
SHARED = {"steps": 12, "batch": 512, "dropout": 0, "precision": "float32"}


@pytest.fixture
def toy(tmp_path):
    return write_corpus(tmp_path, pairs(50))


@pytest.mark.parametrize(
    ("words", "files", "valid"),
    [
        ("a.en a.de --valid v.en v.de -o m", "a.en a.de", "v.en v.de"),
        ("--valid v.en v.de a.en a.de -o m", "a.en a.de", "v.en v.de"),
        ("-o m --valid=v.en v.de a.tsv", "a.tsv", "v.en v.de"),
        ("--valid v.en --valid v.de a.en a.de -o m", "a.en a.de", "v.en v.de"),
        ("--valid v.TSV.gz a.en a.de -o m", "a.en a.de", "v.TSV.gz"),
        ("a.en --valid v.tmx a.de -o m", "a.en a.de", "v.tmx"),
        ("--valid v.txt a.txt -o m", "a.txt", "v.txt"),
        ("a.en a.de -o m --valid v.txt", "a.en a.de", "v.txt"),
        ("--valid v.txt a.en a.de -o m", "a.en a.de", "v.txt"),
        ("a.en a.de -o m", "a.en a.de", ""),
    ],
)
def test_valid_takes_one_file_or_two_anywhere(monkeypatch, words, files, valid):
    calls = []

    def note(files, output, valid, **_):
        calls.append([" ".join(map(str, each or [])) for each in (files, valid)])
        return regard.Training(output, 1, 1, None, None)

    monkeypatch.setattr("regard.train", note)
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr(sys.modules["regard.cli.train"], "show_notices", lambda quiet: None)
    assert CliRunner().invoke(app, ["train", *words.split()]).exit_code == 0
    assert calls == [[files, valid]]


def test_results_go_to_stdout_and_the_rest_to_stderr(toy, tmp_path):
    valid = write_corpus(tmp_path, pairs(53)[50:], ("valid.en", "valid.de"))
    words = [*arguments(toy, tmp_path / "model", steps=3), "--valid", *valid]
    status, stdout, stderr = command(words, tmp_path)
    assert (status, re.sub(r"\d+", "0", stdout)) == (0, "Validation: BLEU 0.0, chrF 0.0\n")
    assert re.search(r"50 pairs to train on and 3 to validate, en to de.*Trained for 3 steps", stderr, re.DOTALL)
    assert "\x1b" not in stderr

    status, stdout, stderr = command([*words, "--json", "--quiet"], tmp_path)
    result = json.loads(stdout)
    assert (status, stderr, result["output"], result["steps"]) == (0, "", str(tmp_path / "model"), 3)
    assert (result["before"], "bleu" in result["after"]) == (None, True)


@pytest.mark.parametrize(
    ("wrong", "status", "message"),
    [
        (["--minutes", 1], 2, "not both"),
        (["--size", "huge"], 2, "huge"),
        (["third.txt"], 2, "two aligned files"),
        (["--valid"], 2, "requires an argument"),
        (["--valid", "missing.tsv"], 1, "missing.tsv"),
    ],
)
def test_a_wrong_call(toy, tmp_path, wrong, status, message):
    ending = command([*arguments(toy, tmp_path / "model"), *wrong], tmp_path)
    assert (ending.status, ending.stdout, message in ending.stderr.splitlines()[-1]) == (status, "", True)
    assert "Traceback" not in ending.stderr
    assert not (tmp_path / "model").exists()


@contextmanager
def on_terminal(name):
    os.dup2(os.open(name, os.O_WRONLY | os.O_NOCTTY), 2)
    os.environ.update(TERM="xterm", COLUMNS="80")
    yield


@pytest.mark.parametrize("quiet", [False, True])
def test_a_terminal_gets_a_live_line(toy, tmp_path, quiet):
    ours, theirs = os.openpty()
    words = [*arguments(toy, tmp_path / "model", steps=3), *["--quiet"] * quiet]
    assert command(words, tmp_path, partial(on_terminal, os.ttyname(theirs))).status == 0
    os.write(theirs, b"end")
    shown = ""
    while not shown.endswith("end"):
        shown += os.read(ours, 1 << 16).decode(errors="replace")
    if quiet:
        assert shown == "end"
    else:
        assert re.search(r"100%.* step 3  loss [\d.]+  [\d,]+ tokens/s  0:\d\d left", shown)
        assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")  # the cursor is back


@contextmanager
def torchrun(words):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    with subprocess.Popen([*TORCHRUN, *LOOPBACK, "-m", "regard", *words], env=environment, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def children(process):
    lists = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(child) for each in lists for child in each.read_text().split()]


def is_running(process_id):
    with suppress(OSError):
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def assert_its_children_die_with(process, seconds):
    orphans = children(process)
    assert orphans
    process.kill()
    try:
        wait_until(lambda: not any(map(is_running, orphans)), seconds)
    finally:
        for orphan in filter(is_running, orphans):
            os.kill(orphan, signal.SIGKILL)


@linux
def test_two_processes_die_with_torchrun_resume_and_match_one(toy, tmp_path):
    options = SHARED | {"steps": 36}
    alone, output = train(toy, tmp_path / "alone", **options, threads=2).output, tmp_path / "together"
    words = [*arguments(toy, output, **options), "--json"]
    with torchrun(words) as process:
        wait_until(lambda: (output / "training/checkpoint.pt").exists() or process.poll() is not None)
        assert_its_children_die_with(process, 10)
    with torchrun(words) as process:
        stdout, stderr = process.communicate(timeout=120)
    assert (process.returncode, json.loads(stdout)["steps"]) == (0, 36)
    assert [stderr.count(text) for text in ("in 2 processes", "Resuming", "Trained for")] == [1, 1, 1]

    ours, theirs = (safetensors.numpy.load_file(folder / "model.safetensors") for folder in (output, alone))
    assert max(np.abs(ours[name] - theirs[name]).max() for name in theirs) < 1e-5
    assert [each["loss"] for each in log(output)] == pytest.approx([each["loss"] for each in log(alone)], abs=1e-5)


def test_processes_share_out_any_number_of_shards():
    """A run may resume with more processes than it was planned for."""
    for count, size in [(1, 2), (4, 3), (8, 4)]:
        teams = [Team(torch.device("cpu"), torch.float32, 1, rank, size) for rank in range(size)]
        assert [shard for team in teams for shard in team.share(count)] == list(range(count))


def test_a_refusal_ends_all_processes_with_one_message(toy, tmp_path):
    before = contents(tmp_path)
    with torchrun(arguments(toy, tmp_path)) as process:
        _, stderr = process.communicate(timeout=120)
    (line,) = re.findall("^regard: .*", stderr, re.MULTILINE)
    assert ("holds something else" in line, process.returncode, contents(tmp_path)) == (True, 1, before)


@linux
def test_the_compiler_dies_with_its_parent(tmp_path):
    (tmp_path / "endless.py").write_text("import pathlib, time; pathlib.Path('begun').touch(); time.sleep(600)")
    script = "from regard.native.library import Build; Build('endless', '').compile()"
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as process:
        wait_until(lambda: (tmp_path / "begun").exists() or process.poll() is not None)
        assert_its_children_die_with(process, 10)
