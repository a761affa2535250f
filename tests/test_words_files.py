"""Reading word vectors, and the arithmetic on them."""

import gzip
import math
import pickle
import sys

import numpy as np
import pytest

import regard
from regard.vectors.static.loading import load_words
from regard.vectors.static.space import WordVectors
from regard.vectors.static.tfidf import tfidf_similarities

ROWS = {
    "king": [1, 1, 0.1],
    "King": [1, 1, 0.2],
    "queen": [1, -1, 0.1],
    "man": [0, 3, 0.1],
    "woman": [0, -1, 0.1],
    "Café": [0, 0, 1],
    "well-known": [0, 0.1, 1],
    "nothing": [0, 0, 0],
}
WORDS = WordVectors("royal", list(ROWS), np.array(list(ROWS.values()), np.float32))
HEADER = b"8 3\n"
GLOVE = "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in ROWS.items()).encode()
BINARY = HEADER + b"".join(f"{word} ".encode() + WORDS[word].tobytes() + b"\n" for word in ROWS)


@pytest.mark.parametrize("name", ["words", "words.gz"])
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    "data",
    [
        HEADER + GLOVE,
        GLOVE,
        BINARY,
        GLOVE + b"king 5 5 5\n",
        b"\xef\xbb\xbf" + GLOVE + b"\n\n",
        b"\xef\xbb\xbf" + (HEADER + GLOVE).replace(b"\n", b" \r\n").rstrip(),
    ],
    ids=["word2vec", "glove", "binary", "repeat", "blank-end", "windows"],
)
def test_formats(tmp_path, data, packed, name):
    path = tmp_path / name
    path.write_bytes(gzip.compress(data) if packed else data)
    loaded = load_words(path)
    assert list(loaded) == list(ROWS)
    np.testing.assert_array_equal(loaded.vectors, WORDS.vectors)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.txt", b"", "no vectors"),
        ("a.txt", b"Call me Ishmael\n", "isn't a word2vec"),
        ("a.txt", GLOVE + b"cut 0.5", "line 9 isn't a word and 3 numbers"),
        ("a.txt", GLOVE + b"\nlate 1 2 3\n", "line 9 is blank"),
        ("a.txt", (HEADER + GLOVE).replace(b"\n", b"\r"), "line 1 ends in a lone CR"),
        ("a.txt", GLOVE + b"odd 1 nan 3\n", "NaN"),
        ("a.txt", GLOVE.decode().encode("utf-16"), "UTF-16"),
        ("a.vec", b"7 3\n" + GLOVE, "promises 7 words, and it has 8"),
        ("a.bin", BINARY[:-9], "cut short"),
        ("a.bin", b"9999999999" + BINARY, "cut short"),
        ("a.bin", pickle.dumps(ROWS), "pickle"),
        ("a.gz", gzip.compress(GLOVE)[:-20], "cut short"),
        ("a.vec", None, "no file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(tmp_path, name, data, message):
    if data is not None:
        (tmp_path / name).write_bytes(data)
    with pytest.raises(regard.CheckpointError, match=message):
        load_words(tmp_path / name)


@pytest.mark.parametrize(
    "query", [["king", "-man", "+woman"], ["KING - man + woman"], ["king-man+woman"], ["-", "man", "king", "woman"]]
)
def test_arithmetic(query):
    found = WORDS.near(*query)
    units = {word: np.array(ROWS[word]) / math.hypot(*ROWS[word]) for word in ("king", "man", "woman", "queen")}
    point = units["king"] - units["man"] + units["woman"]
    assert found[0] == ("queen", pytest.approx(point @ units["queen"] / np.linalg.norm(point)))
    assert {word for word, _ in found} == {"queen", "Café", "well-known", "nothing"}


def test_looking_up():
    assert WORDS["King"][2] > WORDS["king"][2] == WORDS["KING"][2]
    assert WORDS.near("cafe\u0301", top=1)[0].word == "well-known"
    assert WORDS.near("well-known", top=1)[0].word == "Café"
    assert WORDS.similarity("king", "queen") == pytest.approx(0.01 / 2.01, abs=1e-6)
    assert ("QUEEN" in WORDS, "quen" in WORDS) == (True, False)
    with pytest.raises(regard.InputError, match=r"^royal has no vector for 'quen'. Did you mean 'queen'"):
        WORDS["quen"]


@pytest.mark.parametrize("query", ["", "king -", "king + - man", "king - king", "nothing"])
def test_queries_with_no_answer(query):
    with pytest.raises(regard.Error):
        WORDS.near(query)


def test_only_files_need_gensim(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim.models", None)
    (tmp_path / "a.txt").write_bytes(GLOVE)
    with pytest.raises(regard.Error, match="needs the extra `words`"):
        load_words(tmp_path / "a.txt")

    table = load_words("google-t5/t5-small")
    assert table.near("king - man + woman")[0].word.lower() == "queen"
    assert not {"ing", "</s>", "<extra_id_0>", ",", ""} & set(table)
    assert "zebrafish" not in table.words
    assert table["zebrafish"].shape == (512,)
    assert "東京" not in table


def test_tfidf_by_hand():
    rare, shared = 1 + math.log(4 / 2), 1 + math.log(4 / 3)
    cosine = 2 * shared * shared / (math.hypot(2 * shared, rare) * math.hypot(shared, rare))
    expected = [[1, cosine, 0], [cosine, 1, 0], [0, 0, 0]]
    np.testing.assert_allclose(tfidf_similarities(["The cat, the...", "the dog", "?"]), expected, rtol=1e-6)
    np.testing.assert_allclose(tfidf_similarities(["a b", "B a"]), np.ones((2, 2)))
    assert (tfidf_similarities([]).shape, tfidf_similarities("one text").shape) == ((0, 0), (1, 1))
    with pytest.raises(regard.UsageError, match="must be a str"):
        tfidf_similarities(["a", None])
