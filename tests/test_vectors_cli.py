"""`regard embed`, `similar` and `fill`, as real processes."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import regard

LINES = ["The cat sleeps.", "", "  ", "Guten Morgen\u2028und", ""]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, stdin=b"", status=0):
    command = [sys.executable, "-m", "regard", *map(str, arguments)]
    child = subprocess.run(command, input=stdin, capture_output=True, check=False)
    assert child.returncode == status, child.stderr
    assert b"Traceback" not in child.stderr
    return (child.stderr if status else child.stdout).decode()


def test_a_row_for_each_line(zoo):
    expected, text = regard.load(zoo("bert")).embed(LINES), "".join(f"{line}\r\n" for line in LINES).encode()
    Path("in.txt").write_bytes(text * 300)
    run("embed", "-m", zoo("bert"), "-i", "in.txt", "-o", "out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), np.tile(expected, (300, 1)))
    rows = list(map(json.loads, run("embed", "-m", zoo("bert"), stdin=text).splitlines()))
    assert rows == [{"text": line, "embedding": vector.tolist()} for line, vector in zip(LINES, expected, strict=True)]
    run("embed", "-m", zoo("bert"), "-o", "out.npy")
    assert np.load("out.npy").shape == (0, 36)


def test_a_failure_leaves_no_file(zoo):
    assert "isn't utf-8" in run("embed", "-m", zoo("bert"), "-o", "out.npy", stdin=b"a\n" * 9000 + b"\xff", status=1)
    assert "Can't write" in run("embed", "a", "-o", "nowhere/out.npy", status=1)
    assert ".npy or .jsonl" in run("embed", "a", "-o", "out.csv", status=2)
    assert not list(Path().iterdir())


def test_similar():
    texts = ["The bank raised its rates.", "My bank charges a fee.", "We sat on the river bank."]
    money, river, _ = map(json.loads, run("similar", *texts, "--word", "Bank", "--json").splitlines())
    assert money["similarity"] > river["similarity"]
    assert money["static"] == river["static"] == pytest.approx(1, abs=1e-5)

    header, row = run("similar", "The cat sleeps.", "A kitten is napping.", "--baseline", "tfidf").splitlines()
    fields = dict(zip(header.split("\t"), row.split("\t"), strict=True))
    assert float(fields["similarity"]) > 0.5 > float(fields["tfidf"])
    assert "isn't a word of" in run("similar", *texts, "--word", "river", status=2)
    assert "two sentences" in run("similar", "One.", status=2)


def test_fill(zoo):
    masks = regard.load(zoo("bert")).fill(text := "The [MASK] <mask>.", top=2)
    expected = "\n".join("".join(f"{each.text}\t{each.probability:.3f}\n" for each in mask) for mask in masks)
    assert run("fill", "-m", zoo("bert"), text, "--top", 2) == expected
