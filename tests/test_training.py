"""What a run makes: a model that has learnt, in a folder that others can read."""

import json
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import ctranslate2
import numpy as np
import pytest
import torch
from harness import Oracle
from training_toys import (
    CHINESE,
    ENGLISH,
    GERMAN,
    KOREAN,
    after_each_step,
    contents,
    log,
    pairs,
    train,
    weights,
    write_corpus,
)

import regard
from regard.checkpoints import open_checkpoint
from regard.training.card import write_card

PAIRS = pairs(620)
SEEN, UNSEEN = PAIRS[:600], PAIRS[600:]
STEPS = {"fast": 200, "paper": 200}


@pytest.fixture
def toy(tmp_path):
    return write_corpus(tmp_path, PAIRS[:50])


@pytest.fixture(scope="module", params=STEPS)
def trained(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    return train(write_corpus(folder, SEEN), folder / "model", recipe=request.param, steps=STEPS[request.param])


def test_it_learns_and_needs_no_languages(trained):
    sources, references = zip(*UNSEEN, strict=True)
    translations = regard.load(trained.output, threads=1).translate(sources)
    assert sum(map(str.__eq__, translations, references)) >= 15
    assert (trained.before, trained.after.bleu > 80) == (None, True)
    records = log(trained.output)
    assert (records[-1]["step"], records[-1]["loss"] < records[0]["loss"] / 4) == (trained.steps, True)


def test_three_engines_give_the_same_greedy_tokens(trained, tmp_path):
    texts, theirs = [source for source, _ in UNSEEN[:8]], Oracle(trained.output)
    model = regard.load(trained.output, precision="float32", threads=1)
    ours = [each.token_ids for each in model.generate(texts, beam=1)]
    assert [theirs.generate(text, num_beams=1)[0][0] for text in texts] == ours

    ctranslate2.converters.TransformersConverter(str(trained.output)).convert(str(tmp_path / "converted"))
    translator = ctranslate2.Translator(str(tmp_path / "converted"), intra_threads=1)
    sources = [theirs.tokenizer.convert_ids_to_tokens(ids) for ids in theirs.tokenizer(texts).input_ids]
    results = translator.translate_batch(sources, beam_size=1, return_end_token=True)
    assert [theirs.tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results] == ours


@pytest.mark.parametrize("trained", ["paper"], indirect=True)
def test_the_paper_s_model_is_marian_and_starts_from_zero(trained):
    model = open_checkpoint(trained.output)
    assert (model.options["model_type"], model.config.pre_norm) == ("marian", False)
    assert not model.weights()["decoder.embedding.weight"][model.options["pad_token_id"]].any()


def test_evaluate_counts_what_was_trained_on(trained, tmp_path):
    result = regard.evaluate(regard.load(trained.output, threads=1), write_corpus(tmp_path, PAIRS), beam=1)
    held_out = re.search(r"(\d+) to validate", (trained.output / "README.md").read_text())[1]
    assert result.overlap == len(SEEN) - int(held_out) < len(SEEN)


def assert_fit_to_publish(folder, private):
    files = contents(folder)
    assert [name for name, content in files.items() if str(private).encode() in content] == []
    assert {name for name in files if name.startswith("training/")} == {"training/run.json", "training/sources.npy"}
    ElementTree.fromstring(files["curves.svg"])


def test_a_model_of_our_own_can_be_tuned(trained, tmp_path, tmp_path_factory):
    swapped = write_corpus(tmp_path, pairs(200, target=[GERMAN[1], GERMAN[0], *GERMAN[2:]]))
    before = contents(trained.output)
    done = train(swapped, tmp_path / "tuned", model=trained.output, steps=40)
    assert done.after.chrf > done.before.chrf
    assert contents(trained.output) == before
    for folder in (trained.output, done.output):
        assert_fit_to_publish(folder, tmp_path_factory.getbasetemp())


@pytest.mark.parametrize("name", ["t5", "flan", "marian", "marian_separate", "marian_tagged", "bart", "m2m100", "nllb"])
def test_each_family_can_be_tuned(zoo, toy, tmp_path, tmp_path_factory, name):
    done = train(toy, tmp_path / "tuned", model=zoo(name), steps=6, dropout=0)
    records = log(done.output)
    assert records[-1]["loss"] < records[0]["loss"]
    assert f"| before fine-tuning | {done.before.bleu:.2f} |" in (done.output / "README.md").read_text()
    assert done.after.chrf_signature == done.before.chrf_signature
    assert isinstance(regard.load(done.output, threads=1).translate(PAIRS[0][0]), str)
    assert_fit_to_publish(done.output, tmp_path_factory.getbasetemp())


@pytest.mark.parametrize("trained", ["fast"], indirect=True)
def test_tuning_that_does_harm_is_undone(trained, tmp_path, capsys):
    with after_each_step(lambda learner, _: learner.parameters.values.zero_()):
        done = train(write_corpus(tmp_path, PAIRS[:200]), tmp_path / "tuned", model=trained.output, steps=2)
    assert (done.after, weights(done.output)) == (done.before, weights(trained.output))
    assert "its weights are unchanged" in capsys.readouterr().err


@pytest.mark.parametrize("count", [1, 2, 50])
def test_a_small_corpus_trains_and_says_so(tmp_path, capsys, count):
    done = train(write_corpus(tmp_path, PAIRS[:count]), tmp_path / "model", steps=3)
    assert "The corpus is small" in capsys.readouterr().err
    assert (done.after is None) == (count == 1)
    assert isinstance(regard.load(done.output, threads=1).translate("old cat", beam=1), str)


def test_with_no_budget_it_chooses_one_and_says_so(toy, tmp_path, capsys):
    def stop(*_):
        raise KeyboardInterrupt

    with after_each_step(stop), pytest.raises(KeyboardInterrupt):
        regard.train(toy, tmp_path / "model")
    assert re.search(r"Budget: [\d,]+ steps, since no --minutes or --steps was given", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("source", "target", "names", "tokenizer"),
    [(KOREAN, CHINESE, ("a.ko", "a.zh"), "zh"), (CHINESE, KOREAN, ("a.zh", "a.ko"), "ko-mecab")],
)
def test_chinese_and_korean(tmp_path, source, target, names, tokenizer):
    done = train(write_corpus(tmp_path, pairs(50, source, target), names), tmp_path / "model", steps=3)
    assert f"tok:{tokenizer}" in done.after.bleu_signature
    vocabulary, text = open_checkpoint(done.output).tokenizer, "".join(source + target) + " 龘 쀍"
    assert vocabulary.decode(vocabulary.encode([text])[0]) == text


def test_pairs_that_are_too_long_are_left_out_and_counted(tmp_path, capsys):
    long = [(" ".join(ENGLISH * times), " ".join(GERMAN * times)) for times in (22, 23, 24)]
    valid = write_corpus(tmp_path, long[:1], ("valid.en", "valid.de"))
    train(write_corpus(tmp_path, PAIRS[:50] + long[1:]), tmp_path / "some", steps=2, valid=valid)
    assert re.search(r"50 pairs to train on.* 2 longer than \d+ tokens", capsys.readouterr().err)
    with pytest.raises(regard.InputError, match="Every pair is longer"):
        train(write_corpus(tmp_path, long), tmp_path / "none")


def test_python_may_train_twice_in_a_thread_with_numpy_s_numbers(toy, tmp_path):
    before = torch.get_num_threads(), set(threading.enumerate())
    numbers = {"steps": np.int64(3), "seed": np.int32(1), "batch": np.int16(256), "dropout": np.float32(0.25)}
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(train, toy, tmp_path / "first", **numbers).result()
    with torch.inference_mode():
        second = train(list(map(str, toy)), str(tmp_path / "second"), steps=3, seed=1, dropout=0.25)
    assert weights(first.output) == weights(second.output)
    assert weights(first.output) != weights(train(toy, tmp_path / "third", steps=3, dropout=0.25).output)
    assert torch.get_num_threads() == before[0]
    assert not [thread for thread in set(threading.enumerate()) - before[1] if not thread.daemon]


@pytest.mark.parametrize(
    "wrong",
    [
        {"steps": 0},
        {"steps": 2.5},
        {"minutes": 1},
        {"steps": None, "minutes": float("nan")},
        {"dropout": 1},
        {"batch": 8},
        {"seed": -1},
        {"size": "huge"},
        {"recipe": None},
        {"model": ""},
        {"model": "any", "size": "tiny"},
        {"precision": "int8"},
        {"threads": 0},
        {"to": "xx"},
        {"output": ""},
        {"output": None},
    ],
    ids=str,
)
def test_a_wrong_call_makes_no_folder(toy, tmp_path, wrong):
    with pytest.raises(regard.UsageError):
        train(toy, **{"output": tmp_path / "model"} | wrong)
    assert set(tmp_path.iterdir()) == set(toy)


def test_the_missing_extra_is_named(toy, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(regard.Error, match="needs the extra `train`"):
        train(toy, tmp_path / "model")


def test_text_stays_text_in_the_model_card(tmp_path):
    markdown = pytest.importorskip("markdown_it").MarkdownIt().enable(["table", "strikethrough"])
    texts = [
        "<script>alert(1)</script> &amp; <!--",
        "[a](b) ![c](d) *e* _f_ `g` ~~h~~ $i$ \\",
        "a | b\n---\n# c: d\x1b[0m",
        "https://example.org www.example.org a@example.org :smile:",
    ]
    after = {"bleu": 1, "chrf": 2, "bleu_signature": "", "chrf_signature": "", "samples": [[it] * 3 for it in texts]}
    result = {"steps": 1, "seconds": 1, "before": None, "after": after}
    write_card(tmp_path, ["no", None], texts, result, [{"step": 1, "loss": 1.0}])

    _, header, body = (tmp_path / "README.md").read_text(encoding="utf-8").split("---\n", 2)
    assert json.loads(header.partition("language:")[2]) == ["no"]  # unquoted, YAML would read it as false
    assert not re.search(r"://|www\.|\w@|:smile", body)
    page = ElementTree.fromstring(f"<body>{re.sub('</?span>', '', markdown.render(body))}</body>")
    shown = [" ".join(text.split()).replace("\x1b", "\ufffd") for text in texts]
    assert [item.text for item in page.iter("li")] == shown
    assert [cell.text for cell in page.iter("td")][3:] == [text for text in shown for _ in range(3)]
