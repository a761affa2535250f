"""When the machine lets a command down, it gives the right result or one clear message, and leaves no litter."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import regard
from regard import cache
from regard.files import DRAFTS, replacing

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs signals, limits and /dev/full")

MODELS = {"translate": "marian", "embed": "bert", "explain": "marian"}
DIE_AT_THE_END_OF_A_WRITE = "import os; os.fsync = lambda file: os.kill(os.getpid(), 9)"


def room_for(size):
    return f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"


class Command:
    """Its cache starts with the compiled code, and no weights."""

    def __init__(self, name, model, folder):
        self.name, self.model, self.folder = name, model, folder
        self.cache, self.output = folder / "cache", folder / "out.jsonl"
        regard.load(model)
        shutil.copytree(cache.folder(), self.cache, ignore=shutil.ignore_patterns("weights-*", DRAFTS))
        assert self.run() == (0, "")
        self.expected = self.output.read_bytes()
        self.output.write_bytes(b"earlier")
        self.weights = next(self.cache.glob("weights-*"))
        self.weights.unlink()

    def start(self, *words, trouble="", **environment):
        program = f"{trouble}\nfrom regard.cli import main; main()"
        usual = [self.name, "Good morning.", "-m", self.model, "--threads", "1", "-o", self.output]
        environment = os.environ | {"REGARD_CACHE": str(self.cache)} | environment
        command = [sys.executable, "-B", "-c", program, *usual, *words]
        return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)

    def run(self, *words, **how):
        return ending(self.start("--quiet", *words, **how))

    def assert_succeeds(self, *words, **how):
        self.output.unlink()
        status, notices = self.run(*words, **how)
        assert (status, self.output.read_bytes(), self.drafts()) == (0, self.expected, [])
        return notices

    def assert_fails(self, message, *words, **how):
        status, notices = self.run(*words, **how)
        assert (status, self.output.read_bytes(), self.drafts()) == (1, b"earlier", [])
        assert notices.splitlines()[-1].startswith(f"regard: {message}")
        return notices

    def drafts(self):
        return list(self.folder.rglob(DRAFTS))


def ending(process):
    notices = process.communicate(timeout=300)[1]
    return process.returncode, notices


def children_of(process):
    with suppress(OSError):  # a thread may end meanwhile
        return "".join(path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/children")).split()


@pytest.fixture(params=MODELS)
def command(request, zoo, tmp_path):
    return Command(request.param, zoo(MODELS[request.param]), tmp_path)


def test_a_full_disk(command):
    command.assert_fails(f"Can't write to {command.cache} or to the temporary folder", trouble=room_for(1000))
    assert command.run() == (0, "")
    command.output.write_bytes(b"earlier")
    command.assert_fails(f"Can't write {command.output}", trouble=room_for(1))
    command.assert_fails("Can't write /dev/full", "-o", "/dev/full")
    full_stdout = "import os; os.dup2(os.open('/dev/full', os.O_WRONLY), 1)"
    command.assert_fails("Can't write", "-o", "-", trouble=full_stdout, PYTHONUNBUFFERED="")


def test_a_cache_and_a_home_that_cannot_be_written(command):
    command.weights.mkdir()  # permissions wouldn't stop root
    notices = command.assert_succeeds(HOME=os.devnull, XDG_CACHE_HOME="")
    assert notices.count("set REGARD_CACHE") == 1


def test_kills_while_packing_and_writing(command):
    def kill_twice():
        for _ in range(2):
            assert command.run(trouble=DIE_AT_THE_END_OF_A_WRITE)[0] == -signal.SIGKILL
        return len(command.drafts())

    assert (kill_twice(), command.output.read_bytes()) == (2, b"earlier")  # of the weights, and of the output
    command.assert_succeeds()
    assert (kill_twice(), command.output.read_bytes()) == (1, command.expected)
    command.assert_succeeds()


def test_a_draft_is_safe_while_its_writer_lives(tmp_path):
    with replacing(tmp_path / "file") as first:
        first.write(b"first")
        with replacing(tmp_path / "file") as second:
            second.write(b"second")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first"]


def test_a_damaged_cache(command):
    command.assert_succeeds()
    whole = command.weights.read_bytes()
    half = len(whole) // 2
    for content in (whole[:half], whole[:half] + bytes(4096) + whole[half + 4096 :], b"foreign" * 1000):
        command.weights.write_bytes(content)
        command.assert_succeeds(trouble="import regard.cache; regard.cache.ALWAYS_CHECKED_BYTES = 0")


def test_first_runs_at_once(command):
    outputs = [command.folder / f"{number}.jsonl" for number in range(3)]
    processes = [command.start("--quiet", "-o", output) for output in outputs]
    assert list(map(ending, processes)) == [(0, "")] * 3
    assert {output.read_bytes() for output in outputs} == {command.expected}
    assert not command.drafts()


@pytest.mark.parametrize("victim", ["command", "compiler"])
def test_a_kill_while_compiling(zoo, tmp_path, victim):
    command = Command("translate", zoo("marian"), tmp_path)
    sound = command.cache.rename(tmp_path / "sound")
    process = command.start("--quiet")
    while not (compilers := children_of(process)):
        assert process.poll() is None
    os.kill(process.pid if victim == "command" else int(compilers[0]), signal.SIGKILL)
    assert ending(process)[1].startswith("regard: The compiler was stopped (Killed)") == (victim == "compiler")

    assert len(list(command.cache.glob("code-*"))) < 2  # of the kernels and the search
    shutil.copytree(sound, command.cache, dirs_exist_ok=True)  # which spares this test the compiling
    assert command.run() == (0, "")
    assert command.output.read_bytes() == command.expected


def test_no_network(command):
    hub = command.folder / "hub"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        offline = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HUB_CACHE": str(hub)}
        notices = command.assert_fails("Can't download some/model", "-m", "some/model", **offline)
        assert len(notices.splitlines()) == 1  # and none of trying again

        shutil.copytree(command.model, hub / "models--some--model/snapshots/abc")
        (hub / "models--some--model/refs").mkdir()
        (hub / "models--some--model/refs/main").write_text("abc")
        assert command.run("-m", "some/model", **offline) == (0, "")
    assert command.output.read_bytes() == command.expected or command.name == "explain"  # whose page names the model
