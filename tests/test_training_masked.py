"""`regard train --masked`: its corpus, its masks, its gradients, and the folder that it leaves."""

import gzip
import json
import random
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from checkpoints_zoo import ENGLISH
from training_toys import arguments, interrupt, log, pairs, train, weights, write_corpus
from typer.testing import CliRunner

import regard
from regard import tracing
from regard.backends.pytorch.ops import IGNORED
from regard.checkpoints import open_checkpoint
from regard.cli import app
from regard.corpora import open_texts, select
from regard.training.learner import Learner
from regard.training.masking import MaskedShards
from regard.training.parameters import Parameters
from regard.training.recipe import Budget, Noise, Recipe, Schedule, Updates
from regard.training.team import Team
from regard.training.tokens import tokenise

PHRASES = ["cats purr", "dogs bark", "birds sing", "fish swim", "cows moo", "bees hum", "lions roar", "frogs croak"]


def texts(count):
    """Each word tells which is its partner. All texts differ."""
    numbers = random.Random(0).sample(range(8**4), count)
    return [" ".join(PHRASES[number // 8**place % 8] for place in range(4)) + "." for number in numbers]


def write(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def tokens_of(lines, checkpoint, folder):
    return tokenise([(line, "") for line in lines], checkpoint, folder / "tokens")


@pytest.fixture
def toy(tmp_path):
    return write(tmp_path / "toy.txt", texts(60))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("masked")
    return train(write(folder / "toy.txt", texts(800)), folder / "model", masked=True, steps=250, batch=512)


def assert_transformers_agrees(folder, text):
    """Returns their pipeline."""
    model, loading = transformers.AutoModelForMaskedLM.from_pretrained(folder, output_loading_info=True)
    assert not any(loading.values())
    tokenizer, ours = transformers.AutoTokenizer.from_pretrained(folder), open_checkpoint(folder)
    text = text.format(tokenizer.mask_token)
    (ids,) = ours.tokenizer.encode([text])
    assert (tokenizer(text).input_ids, ours.tokenizer.mask in ids) == (ids, True)
    logits = model(**tokenizer(text, return_tensors="pt")).logits[0].detach()
    np.testing.assert_allclose(tracing.trace(ours, ids, [])["encoder.logits"], logits, atol=1e-4)
    return transformers.pipeline("fill-mask", model=model, tokenizer=tokenizer, device="cpu")


def test_it_learns_and_transformers_fills_its_masks(trained):
    assert (trained.before, trained.after.accuracy > 80) == (None, True)
    assert log(trained.output)[-1]["valid_loss"] == trained.after.loss
    fill = assert_transformers_agrees(trained.output, "cats purr dogs {} fish swim bees hum.")
    for text in ["{} bark cats purr fish swim bees hum.", "cats purr fish swim bees hum {} bark."]:
        assert fill(text.format("<mask>"))[0]["sequence"] == text.format("dogs")
    card = (trained.output / "README.md").read_text()
    assert ("fill-mask" in card, "BLEU" in card, "translat" in card) == (True, False, False)


def test_a_new_model_fills_masks_and_gives_vectors(trained):
    model, table = regard.load(trained.output), regard.load_words(trained.output)
    assert model.fill("cats purr [MASK] bark fish swim bees hum.")[0][0].text == "dogs"
    assert model.embed("dogs bark").shape == model.embed_words("dogs bark")[1].vector.shape == table["bark"].shape
    assert set(" ".join(PHRASES).split()) <= set(table)
    assert len(table.near("dogs")) == 10


def test_the_vocabulary_loses_nothing_and_a_mask_stands_for_one_token(trained):
    tokenizer = open_checkpoint(trained.output).tokenizer
    for text in ["<mask>", " <mask>", "a <mask> </s><s>  <unk>", " 龘\t쀍 "]:
        (ids,) = tokenizer.source.encode([text], literal=True, bulk=True)
        assert tokenizer.decode(ids) == text
    for text in ["{} purr.", "cats {} dogs", "dogs {}.", "{}"]:
        whole, masked = tokenizer.encode([text.format("bark"), text.format("<mask>")])
        assert [tokenizer.mask if token == tokenizer.source.id(" bark") else token for token in whole] == masked


def test_long_lines_lose_nothing(zoo, tmp_path):
    words = [f"w{number}" for number in range(200_000)]  # more than a pair's line may have
    file = tmp_path / "long.txt.gz"
    file.write_bytes(gzip.compress(f"{' '.join(words)}\r\n{'字' * 2500}\r\n".encode(), 1))
    *spaced, a, b, c = (text for text, _ in open_texts(file).pairs())
    assert ([word for text in spaced for word in text.split()], a + b + c) == (words, "字" * 2500)

    model, text = open_checkpoint(zoo("bert")), " ".join(ENGLISH * 3)
    tokens, ((first, *inner, last),) = tokens_of([text], model, tmp_path), model.tokenizer.encode([text])
    pieces = np.split(tokens.ids, tokens.lengths.cumsum()[:-1])
    assert max(map(len, pieces)) <= model.config.max_positions < len(inner)
    assert {(piece[0], piece[-1]) for piece in pieces} == {(first, last)}
    assert [token for piece in pieces for token in piece[1:-1]] == inner


def test_what_is_left_out_is_counted_and_validation_does_not_leak(tmp_path):
    lines = texts(100)
    corpus = open_texts(write(tmp_path / "a.txt", [*lines, "", " ", *lines[:3], *map(str.upper, lines)]))
    chosen = select(corpus)
    assert (chosen.left_out, chosen.count, len(chosen.validation)) == ({"blank": 2, "duplicates": 3}, 190, 10)
    assert not {text.lower() for text, _ in chosen.training()} & {text.lower() for text, _ in chosen.validation}
    chosen = select(corpus, open_texts(write(tmp_path / "b.txt", lines[:4])))
    assert (chosen.left_out["also in the validation set"], chosen.count) == (8, 192)


def test_the_shares_that_are_chosen_masked_and_swapped(zoo, tmp_path):
    model = open_checkpoint(zoo("bert"))
    special, mask = list(model.tokenizer.source.vocabulary.special), model.tokenizer.mask
    shard = MaskedShards(tokens_of([*ENGLISH, "a"] * 300, model, tmp_path), 10**6, model.tokenizer, 0).make(0, 0)
    (ids, lengths), counted = shard.texts, shard.labels != IGNORED
    rows, labels = shard.rows[counted], shard.labels[counted]
    assert len(set(lengths.cumsum().searchsorted(rows, "right"))) == 3300
    assert len(rows) / (shard.tokens - 2 * 3300) == pytest.approx(0.15, abs=0.005)
    assert [(ids[rows] == mask).mean(), (ids[rows] == labels).mean()] == pytest.approx([0.8, 0.1], abs=0.015)
    assert not np.isin([*labels, *ids[rows][ids[rows] != mask]], special).any()


@pytest.mark.parametrize("name", ["bert", "mpnet", "ours"])
def test_the_gradients_are_those_of_transformers(zoo, trained, tmp_path, monkeypatch, name):
    model = open_checkpoint(trained.output if name == "ours" else zoo(name))
    shard = MaskedShards(tokens_of(ENGLISH * 2, model, tmp_path), 10**4, model.tokenizer, 0).make(0, 0)
    theirs, total = transformers.AutoModelForMaskedLM.from_pretrained(model.path), 0
    labels, counted = np.full(len(shard.texts.ids), -100), shard.labels != IGNORED
    labels[shard.rows[counted]] = shard.labels[counted]
    texts_and_labels = (
        torch.tensor(each).split(shard.texts.lengths.tolist())[:-1] for each in (shard.texts.ids, labels)
    )
    for ids, right in zip(*texts_and_labels, strict=True):
        total += torch.nn.functional.cross_entropy(theirs(ids[None]).logits[0], right, reduction="sum")
    total.backward()

    monkeypatch.setattr("regard.training.learner.LOGITS", 1)  # so that there are several chunks
    team = Team(torch.device("cpu"), torch.float32, 1)
    parameters = Parameters(model.config, model.weights(), team.device, team.dtype)
    recipe = Recipe(None, Budget(), 1, Noise(), Updates({}), Schedule(1))
    found = torch.zeros_like(parameters.values)
    with closing(Learner(model.config, parameters, recipe, None, team)) as learner:
        learner.optimiser.update = lambda block, gradient, *_: found[block.span].copy_(gradient)
        assert learner.step([lambda: shard], 1, 1).total == pytest.approx(total.item(), rel=1e-4)
    for ours, gradient in parameters.split(found).items():
        expected = theirs.get_parameter(model.family.stored_name(model.config, ours)).grad[-len(gradient) :]
        torch.testing.assert_close(gradient, expected, rtol=1e-3, atol=1e-3 * max(1, expected.abs().max().item()))


@pytest.mark.parametrize("name", ["bert", "bert_bare", "distilbert", "roberta", "xlm_roberta", "mpnet"])
def test_each_family_can_be_tuned(zoo, toy, tmp_path, capsys, name):
    done = train(toy, tmp_path / "tuned", masked=True, model=zoo(name), steps=4)
    assert done.after.loss < done.before.loss
    assert ("with a new head" in capsys.readouterr().err) == (name == "bert_bare")
    assert f"| before fine-tuning | {done.before.loss:.2f} |" in (done.output / "README.md").read_text()
    assert assert_transformers_agrees(done.output, "The cat {} on a dog.")


def test_the_same_weights_are_measured_once(zoo, toy, tmp_path, monkeypatch):
    calls, measure = [], Learner.measure
    monkeypatch.setattr(Learner, "measure", lambda *given: calls.append(1) or measure(*given))
    done = train(toy, tmp_path / "tuned", masked=True, model=zoo("bert"), steps=2)
    assert (len(calls), done.after.loss != done.before.loss) == (2, True)


@pytest.mark.parametrize("base", [None, "bert_bare"])
def test_resuming_gives_the_unbroken_run_s_weights(zoo, toy, tmp_path, capsys, base):
    options = {"masked": True, "model": base and zoo(base), "steps": 8, "dropout": 0.1}
    unbroken = train(toy, tmp_path / "unbroken", **options)
    interrupt(toy, tmp_path / "broken", 5, **options)
    resumed = train(toy, tmp_path / "broken", **options)
    assert "Resuming after step 5" in capsys.readouterr().err
    assert replace(resumed, output=unbroken.output, seconds=unbroken.seconds) == unbroken
    assert weights(resumed.output) == weights(unbroken.output)


def test_one_text_is_enough(tmp_path):
    assert train(write(tmp_path / "one.txt", ["a"]), tmp_path / "model", masked=True, steps=2).after is None


def test_the_command(trained, toy, tmp_path, monkeypatch):
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr(sys.modules["regard.cli.train"], "show_notices", lambda quiet: None)
    valid = write(tmp_path / "valid.txt", texts(70)[60:])
    words = [*arguments([toy], tmp_path / "tuned", steps=2, model=trained.output, valid=valid), "--masked"]
    result = CliRunner().invoke(app, words)
    assert "60 texts to train on and 10 to validate" in result.stderr
    assert (
        result.stdout.translate(dict.fromkeys(b"0123456789."))
        == "Validation: loss , accuracy % (before: loss , accuracy %)\n"
    )
    assert set(json.loads(CliRunner().invoke(app, [*words, "--json"]).stdout)["after"]) == {"loss", "accuracy"}


def test_wrong_combinations_say_what_to_do(zoo, toy, tmp_path):
    two = write_corpus(tmp_path, pairs(20))
    for files, options, remedy in [
        (two, {}, "Join your files"),
        (toy, {"valid": two}, "Join your files"),
        (write(tmp_path / "a.tsv", ["a\tb"]), {}, "Save one text a line"),
        (write(tmp_path / "blank.txt", [" "]), {}, "no text"),
        (toy, {"to": "de"}, "Leave out --from and --to"),
        (toy, {"recipe": "paper"}, "leave out --masked"),
        (toy, {"model": zoo("gpt2")}, "has a decoder.*bert-base-uncased"),
        (two, {"masked": False, "model": zoo("bert")}, "Add --masked"),
        (toy, {"masked": False, "model": zoo("bert")}, "with --masked"),
    ]:
        with pytest.raises(regard.Error, match=remedy):
            train(files, tmp_path / "model", **{"masked": True} | options)
    assert not (tmp_path / "model").exists()
