"""The wheel, as someone without the checkout or the extras has it."""

import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
WITHOUT_EXTRAS = """
import sys
sys.modules |= dict.fromkeys(["fastapi", "gensim", "sacrebleu", "safetensors", "torch", "uvicorn"])
from regard.cli import main
main()
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, ROOT], check=True)
    shutil.unpack_archive(*folder.glob("*.whl"), folder, "zip")
    return folder


def test_the_wheel_has_every_file(installed):
    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.*") if path.suffix != ".pyc"}

    assert files(installed / "regard") == files(ROOT / "src/regard") > {Path("explorer/static/page.html")}


@pytest.mark.parametrize(
    ("call", "extra", "packages"),
    [
        ("train text.en text.de -o model", "train", EXTRAS["train"]),
        ("evaluate -m model text.en text.de", "train", [each for each in EXTRAS["train"] if "sacrebleu" in each]),
        ("serve -m model", "serve", EXTRAS["serve"]),
        ("words train text.en -o words.vec", "words", EXTRAS["words"]),
    ],
)
def test_a_command_says_how_to_get_its_extra(installed, tmp_path, call, extra, packages):
    (tmp_path / "text.en").write_text("The house is small.\n")
    command = [sys.executable, "-c", WITHOUT_EXTRAS, *call.split()]
    environment = os.environ | {"PYTHONPATH": str(installed)}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    cause, remedy = done.stderr.split(" Run: ")
    assert (done.returncode, cause.partition(" needs ")[2]) == (1, f"the extra `{extra}`.")
    words = shlex.split(remedy)
    assert (words[:4], sorted(words[4:])) == ([sys.executable, "-m", "pip", "install"], sorted(packages))
