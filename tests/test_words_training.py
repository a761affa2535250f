"""Training word vectors, and the commands."""

import gzip
import io
import json
import random

import numpy as np
import pytest
from typer.testing import CliRunner

import regard
from regard.cli.words import words
from regard.corpora.reading import File
from regard.vectors.static.corpus import Sentences
from regard.vectors.static.loading import load_words
from regard.vectors.static.training import train_words

TOPICS = [["cat", "dog", "horse", "sheep", "goat"], ["paris", "lyon", "nantes", "lille", "brest"]]
QUICK = {"dimensions": 8, "epochs": 10, "threads": 1}


@pytest.fixture
def corpus(tmp_path):
    choose = random.Random(0).choices
    path = tmp_path / "corpus.txt"
    path.write_text("".join(f"{', '.join(choose(topic, k=8)).capitalize()}.\n" for topic in TOPICS * 150))
    return path


@pytest.mark.parametrize("method", ["skipgram", "cbow", "fasttext"])
@pytest.mark.parametrize("name", ["words.vec", "words.bin"])
def test_learns_and_saves(corpus, method, name):
    trained = train_words(corpus, corpus.with_name(name), method=method, **QUICK)
    loaded = load_words(corpus.with_name(name))
    assert {word for word, _ in loaded.near("cat", top=4)} == set(TOPICS[0][1:])
    np.testing.assert_allclose([loaded[word] for word in trained], trained.vectors, atol=1e-6)
    assert ("horses" in loaded) == ((method, name) == ("fasttext", "words.bin"))
    assert {path.name for path in corpus.parent.iterdir()} == {corpus.name, name}


def test_a_seed_repeats_a_run_gzipped_or_not(corpus):
    packed = corpus.with_name("corpus.gz")
    packed.write_bytes(gzip.compress(corpus.read_bytes()))
    runs = [(corpus, 1), (packed, 1), (corpus, 2)]
    one, same, other = (train_words(file, file.with_name("a.vec"), seed=seed, **QUICK).vectors for file, seed in runs)
    assert np.array_equal(one, same)
    assert not np.array_equal(one, other)


def test_fasttext_files_gzipped_and_cut_short(corpus):
    path, packed = corpus.with_name("a.bin"), corpus.with_name("a.bin.gz")
    trained = train_words(corpus, path, method="fasttext", **QUICK)
    data = path.read_bytes()
    packed.write_bytes(gzip.compress(data, 1))
    np.testing.assert_allclose(load_words(packed)["Horses"], trained["horses"])
    for damaged in (data[:50], data[:94], data[:2000], data[:36] + bytes(8) + data[44:120]):
        packed.write_bytes(gzip.compress(damaged))
        with pytest.raises(regard.CheckpointError, match="cut short"):
            load_words(packed)


def test_a_long_line_loses_nothing(tmp_path):
    written, path, sentences = [f"w{number}" for number in range(40_000)], tmp_path / "a.txt", Sentences(io.BytesIO())
    path.write_text(f"{' '.join(written)}\n{'，'.join(written)}", encoding="utf-8")
    sentences.add(File(path, "utf-8"), keep_case=False)
    found = [word for sentence in sentences for word in sentence]
    assert found[:40_000] == written
    assert "".join(found[40_000:]) == "".join(written)  # with no space to cut at, a cut may fall inside a word
    assert max(map(len, sentences)) == 10_000


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        ("corpus.txt", {}, "same file"),
        ("old.model", {}, "must end in"),
        ("missing/old.vec", {}, "Can't write"),
        ("old.vec", {"min_count": 10_000}, "Lower --min-count"),
        ("old.vec", {"epochs": 0}, "epochs must be"),
        ("old.vec", {"method": "glove"}, "method must be"),
    ],
)
def test_a_failure_leaves_the_files_as_they_were(corpus, output, options, message):
    corpus.with_name("old.vec").write_text("old")
    before = {path: path.read_bytes() for path in corpus.parent.iterdir()}
    with pytest.raises(regard.Error, match=message):
        train_words(corpus, corpus.parent / output, **options)
    assert {path: path.read_bytes() for path in corpus.parent.iterdir()} == before


def test_commands(corpus, monkeypatch):
    monkeypatch.chdir(corpus.parent)
    monkeypatch.setattr("regard.cli.words.show_notices", lambda quiet: None)  # it would change the logger for good

    def run(line):
        result = CliRunner().invoke(words, line.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    assert run("train corpus.txt -o a.vec --method cbow --epochs 3 --threads 1") == ""
    expected = load_words("a.vec").near("cat - lyon + dog", top=2)
    for query in ("cat -- -lyon +dog", "cat -lyon +dog", "cat - lyon + dog"):
        lines = run(f"near -m a.vec {query} --top 2 --json").splitlines()
        assert list(map(json.loads, lines)) == [one._asdict() for one in expected]
    assert len(run("near cat -m a.vec").splitlines()) == 9
