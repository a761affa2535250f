"""`explain` from Python and from a terminal. test_explain_pages.py has what takes a browser."""

import os
import random
import re
import subprocess
import sys

import numpy as np
import pytest
from checkpoints_editing import copy, read_tensors, write_tensors
from checkpoints_zoo import ENGLISH, GERMAN
from harness import load_on
from rich.cells import cell_len

import regard
from regard.explorer.labels import labels

RIVER, MONEY = "We swam to the bank of the river.", "The bank lent us the money."
MINI = "sentence-transformers/all-MiniLM-L6-v2"


def explain(*arguments, **environment):
    command = [sys.executable, "-m", "regard", "explain", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=os.environ | environment, check=False)


def test_the_command_writes_what_python_saves(t5_small, tmp_path):
    done = explain("-m", "google-t5/t5-small", "The cat sleeps.", "--to", "de", "--hide", 6, "-o", tmp_path / "a.html")
    assert (done.returncode, done.stdout) == (0, "")
    t5_small.explain("The cat sleeps.", to="de", hide=[6]).save(tmp_path / "b.html")
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()


def test_the_table_aligns_a_translation(t5_small):
    (table,) = t5_small.explain("The house is small.", to="de").tables
    sources = {token: table.columns[row.argmax()] for token, row in zip(table.rows, table.shares, strict=True)}
    assert [sources[token] for token in ("Haus", "ist", "klein")] == ["house", "is", "small"]
    assert not t5_small.explain("The house is small.", to="de", hide=[6]).tables[0].shares[:, 6].any()


def test_a_word_keeps_a_token_that_the_vocabulary_lacks(t5_small):
    use, _ = t5_small.explain_word("œuf", "Où est l’œuf ?", "Un œuf.").facts["uses"]
    assert (use["tokens"], use["words"][use["place"]]) == (["<unk>", "u", "f"], "œuf")


def test_the_table_is_coloured_and_fits_the_terminal(zoo):
    text = "猫 [red] \x1b[2J " + ENGLISH[0]
    shown = explain("-m", zoo("gpt2"), text, FORCE_COLOR="1", COLORTERM="truecolor", COLUMNS="60").stdout
    assert "48;2;" in shown
    plain = re.sub(r"\x1b\[[\d;]*m", "", shown)
    assert max(map(cell_len, plain.splitlines())) <= 60
    assert ("\x1b" in plain, "␛" in plain, "猫 3/3" in plain) == (False, True, True)


def test_the_lesson_prints_its_example():
    assert re.search(r"aime +17\s+25\s+22\s+14\s+22", explain("--lesson").stdout)


@pytest.mark.parametrize(
    "arguments", [[], ["a", "b"], ["a", "--word", "a"], ["--lesson", "a"], ["a", "a", "--word", "a", "--to", "de"]]
)
def test_wrong_calls(arguments):
    done = explain(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


def test_failures_name_their_cause(t5_small, tmp_path):
    with pytest.raises(regard.InputError, match="at most 512 fit"):
        t5_small.explain("word " * 600, to="de")
    with pytest.raises(regard.UsageError, match="empty"):
        t5_small.explain(" ", to="de")
    with pytest.raises(regard.UsageError, match="'river' isn't a word of 'The bank"):
        t5_small.explain_word("river", RIVER, MONEY)
    with pytest.raises(regard.InputError, match="Can't write"):
        regard.lesson().save(tmp_path / "missing" / "page.html")


def test_a_broken_model_is_told_where(zoo, tmp_path):
    folder = copy(zoo("bert"), tmp_path)
    tensors = read_tensors(folder)
    tensors["bert.encoder.layer.1.attention.self.key.bias"][0] = float("nan")
    write_tensors(folder, tensors)
    with pytest.raises(regard.CheckpointError, match=r"NaN or infinity at encoder\.1\.self_attention\.key"):
        load_on(folder, "reference").explain(RIVER)


def test_the_telling_words_pull_hardest():
    page = load_on(MINI, "reference").explain_word("bank", RIVER, MONEY)
    cosines = page.arrays["cosines"]
    assert cosines[0] == pytest.approx(1)
    assert cosines[-1] < 0.9
    for table, telling in zip(page.tables, [{"river", "swam"}, {"money", "lent"}], strict=True):
        ranking = (table.columns[word] for word in np.argsort(-table.shares.sum(0)))
        assert next(word for word in ranking if word.isalpha() and word != "bank") in telling


@pytest.mark.parametrize("name", ["t5", "marian", "bert", "gpt2"])
def test_pulls_add_up_to_what_attention_adds_between_the_two_uses(zoo, name):
    model, sentences = load_on(zoo(name), "reference"), ["Rain is expected in the north", "The museum's north"]
    page = model.explain_word("north", *sentences)
    assert [use["words"][use["place"]] for use in page.facts["uses"]] == ["north", "north"]
    end = -len(model.checkpoint.tokenizer.source.after) or None
    rows = slice((end or 0) - len(page.facts["uses"][0]["tokens"]), end)
    traces = [model.trace(text, target="a" if name in ("t5", "marian") else None) for text in sentences]
    for layer, pulls in enumerate(page.arrays["pulls.0"]):
        attention = f"{page.facts['stack']}.{layer}.self_attention"
        (x, y), (a, b) = (
            [trace[f"{attention}.{part}"][rows].mean(0) for trace in traces] for part in ("sum", "output")
        )
        assert pulls.sum() == pytest.approx((a - b) @ (x - y) / np.linalg.norm(x - y) / np.linalg.norm(x), abs=1e-5)


@pytest.mark.parametrize("name", ["t5", "marian", "bert", "gpt2"])
def test_any_text_has_a_visible_label_for_each_token_and_a_place_for_its_word(zoo, name):
    model, chance = load_on(zoo(name), "reference"), random.Random(0)
    side = model.checkpoint.tokenizer.source
    parts = [*GERMAN[2].split(), "猫在睡觉", "고양이", "🙂", "\t", "\n", "\x07", "\ufffd", "</s>", "l'été", ",", "  "]
    for _ in range(15):
        before, after = (" ".join(chance.choices(parts, k=chance.randrange(5))) for _ in range(2))
        text = f"{before} baker {after}"
        ids = side.encode([text])[0]
        named = labels(side.vocabulary, ids)
        assert len(named) == len(ids)
        assert all(label.strip() and label.isprintable() for label in named), named
        use = model.explain_word("baker", text, "baker").facts["uses"][0]
        assert re.sub("[#␣]", "", "".join(use["tokens"])) == "baker", text
