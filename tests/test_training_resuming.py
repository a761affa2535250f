"""However a run is stopped, the same command goes on, and nothing of worth is lost."""

import json
import os
import re
import shutil
import signal
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from checkpoints_editing import read_tensors, write_tensors
from training_toys import (
    after_each_step,
    arguments,
    command,
    contents,
    interrupt,
    log,
    pairs,
    posix,
    signal_at,
    train,
    weights,
    write_corpus,
)

import regard
from regard.checkpoints import open_checkpoint
from regard.corpora import open_corpus
from regard.parameters import shapes

RUN, CHECKPOINT = Path("training/run.json"), Path("training/checkpoint.pt")
ATTENTION = ["encoder.N.self_attention", "decoder.N.self_attention", "decoder.N.cross_attention"]
TENSORS = {  # of a new model; N stands for a layer's number
    "encoder.embedding.weight",
    *(f"{stack}.{part}.weight" for stack in ("encoder", "decoder") for part in ("norm", "relative_positions")),
    *(
        f"{stack}.N.feed_forward.{part}.weight"
        for stack in ("encoder", "decoder")
        for part in ("norm", "hidden", "output")
    ),
    *(f"{sublayer}.{part}.weight" for sublayer in ATTENTION for part in ("norm", "query", "key", "value", "output")),
}


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("toy"), pairs(50))


@pytest.fixture(scope="module")
def unbroken(toy, tmp_path_factory):
    return train(toy, tmp_path_factory.mktemp("unbroken"))


@pytest.fixture(scope="module")
def halfway(toy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("halfway")
    interrupt(toy, folder, 13)
    return folder


@pytest.fixture
def output(tmp_path):
    return tmp_path / "model"


def assert_ends_as_if_unbroken(toy, output, unbroken, **options):
    assert train(toy, output, **options).after == unbroken.after
    assert weights(output) == weights(unbroken.output)
    assert [record["step"] for record in log(output)] == [record["step"] for record in log(unbroken.output)]
    assert contents(output).keys() == contents(unbroken.output).keys()


@contextmanager
def killed_writing(name, time):
    """Once the file's draft is written for this time, and before it takes its place."""
    usual, times = Path.replace, iter(range(1, 1000))

    def replace(draft, path):
        if path.name == name and next(times) == time:
            os.kill(os.getpid(), signal.SIGKILL)
        return usual(draft, path)

    Path.replace = replace
    yield


@posix
@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("run.json", 1),
        ("config.json", 1),
        ("training.lengths", 1),
        ("checkpoint.pt", 1),
        ("checkpoint.pt", 7),
        ("model.safetensors", 1),
        ("run.json", 2),
    ],
)
def test_a_kill(toy, output, unbroken, tmp_path, capsys, name, time):
    assert command(arguments(toy, output), tmp_path, partial(killed_writing, name, time)).status == -signal.SIGKILL
    saved = (output / CHECKPOINT).exists()
    assert_ends_as_if_unbroken(toy, output, unbroken)
    assert ("Resuming" in capsys.readouterr().err) == saved == (time > 1 or name == "model.safetensors")


@posix
@pytest.mark.parametrize(("number", "step"), [(signal.SIGINT, 1), (signal.SIGTERM, 13), (signal.SIGINT, 24)])
def test_an_interruption_saves_a_model_and_says_how_to_go_on(toy, output, unbroken, tmp_path, capsys, number, step):
    ending = command([*arguments(toy, output), "--quiet"], tmp_path, partial(signal_at, step, number))
    assert ending == (128 + number, "", f"Stopped. The model so far is in {output}. Run the same command to go on.\n")
    regard.load(output, threads=1).generate("old cat", max_new_tokens=3)
    assert_ends_as_if_unbroken(toy, output, unbroken)
    assert f"Resuming after step {step}," in capsys.readouterr().err


@contextmanager
def files_limited_to(size):
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    yield


@posix
@pytest.mark.parametrize("full_at", ["tokenizer.json", "model.safetensors"])
def test_a_full_disk(toy, output, unbroken, halfway, tmp_path, full_at):
    if full_at == "model.safetensors":
        shutil.copytree(halfway, output)
    before, limit = contents(output), (unbroken.output / full_at).stat().st_size - 1
    ending = command([*arguments(toy, output), "--quiet"], tmp_path, partial(files_limited_to, limit))
    (line,) = ending.stderr.splitlines()
    assert (ending.status, "File too large" in line, "same command" in line) == (1, True, True)
    assert all(content == contents(output)[name] for name, content in before.items() if name != "metrics.jsonl")
    assert_ends_as_if_unbroken(toy, output, unbroken)


def test_fine_tuning_resumes_on_two_threads_with_its_files_moved(zoo, toy, output, tmp_path, monkeypatch):
    monkeypatch.setattr("regard.training.keeper.LEAST_STEPS_APART", 3)  # so that it validates before it is stopped
    options = {"steps": 7, "batch": 512, "threads": 2}
    whole = train(toy, tmp_path / "whole", model=zoo("marian"), **options)
    interrupt(toy, output, 4, model=zoo("marian"), **options)
    with pytest.raises(regard.InputError, match="differs in: model"):
        train(toy, output, model=zoo("marian_tagged"), **options)
    moved = shutil.copytree(zoo("marian"), tmp_path / "moved")
    assert_ends_as_if_unbroken(write_corpus(tmp_path, pairs(50)), output, whole, model=moved, **options)
    assert [record.get("chrf") for record in log(output)] == [record.get("chrf") for record in log(whole.output)]


def test_minutes_count_the_whole_command_and_resume_with_the_time_left(toy, output, monkeypatch):
    """On a clock by which reading the corpus takes ten seconds, and a step takes one."""
    now = SimpleNamespace(seconds=0)

    def spend(seconds, result=None):
        now.seconds += seconds
        return result

    for module in ("api", "clock"):
        monkeypatch.setattr(f"regard.training.{module}.time", SimpleNamespace(monotonic=lambda: now.seconds))
    monkeypatch.setattr("regard.training.api.open_corpus", lambda *given: spend(10, open_corpus(*given)))
    monkeypatch.setattr("regard.training.team.Team.speed", lambda _: 1e6)  # so that the smallest model is chosen
    with after_each_step(lambda *_: spend(1)):
        interrupt(toy, output, 20, steps=None, minutes=1)
        spend(1000)
        done = train(toy, output, steps=None, minutes=1)
    assert done.seconds == now.seconds - 1000 == pytest.approx(60, rel=0.05)
    assert done.steps == done.seconds - 20


def spoil(learner):
    for flat in (learner.parameters.values, learner.parameters.rounded):
        flat.fill_(float("nan"))


@pytest.mark.parametrize(("step", "back_to"), [(1, 0), (14, 12)])
def test_it_recovers_from_a_nan(toy, output, caplog, step, back_to):
    once = iter([True])
    with after_each_step(lambda learner, now: now == step and next(once, False) and spoil(learner)):
        train(toy, output)
    assert f"Going back to step {back_to}, at half the rate" in caplog.text
    assert [record["step"] for record in log(output)] == list(range(1, 25))
    assert torch.tensor([record["loss"] for record in log(output)]).isfinite().all()


def test_a_nan_that_stays_replaces_nothing(toy, output, halfway, unbroken):
    shutil.copytree(halfway, output)
    with after_each_step(lambda learner, _: spoil(learner)), pytest.raises(regard.Error, match="isn't a number"):
        train(toy, output)
    assert contents(output) == contents(halfway)
    assert_ends_as_if_unbroken(toy, output, unbroken)


def test_a_model_that_holds_a_nan_is_refused(unbroken, toy, output, tmp_path):
    base = shutil.copytree(unbroken.output, tmp_path / "base")
    write_tensors(base, {name: values * float("nan") for name, values in read_tensors(base).items()})
    with pytest.raises(regard.CheckpointError, match="aren't numbers"):
        train(toy, output, model=base)


def flip(content):
    middle = len(content) // 2
    return content[:middle] + bytes(byte ^ 1 for byte in content[middle : middle + 512]) + content[middle + 512 :]


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        (CHECKPOINT, lambda content: content[:-100], "checkpoint.pt is damaged"),
        (CHECKPOINT, flip, "checkpoint.pt is damaged"),
        (RUN, lambda content: content[:100], "run.json is damaged"),
        (RUN, lambda content: content.replace(b'"budget"', b'"fudge"'), "run.json is damaged"),
        (RUN, lambda content: re.sub(rb'"shards": \d+', b'"shards": ""', content), "run.json is damaged"),
        (RUN, lambda content: re.sub(rb'"warmup": \d+', b'"warmup": null', content), "run.json is damaged"),
        (RUN, lambda content: content.replace(b'"format": 1', b'"format": 99'), "later version"),
    ],
)
def test_damage_is_named(toy, output, halfway, file, damage, message):
    path = shutil.copytree(halfway, output) / file
    path.write_bytes(damage(path.read_bytes()))
    before = contents(output)
    with pytest.raises(regard.CheckpointError, match=message):
        train(toy, output)
    assert contents(output) == before


def test_a_finished_run_says_so(toy, unbroken, capsys):
    before = contents(unbroken.output)
    assert train(toy, unbroken.output, threads=2) == unbroken
    assert "already finished" in capsys.readouterr().err
    assert contents(unbroken.output) == before


def test_what_holds_something_else_is_refused(zoo, toy, unbroken, halfway, tmp_path):
    converted = shutil.copytree(unbroken.output, tmp_path / "converted")
    (converted / "model.safetensors").rename(converted / "model.onnx")
    other_corpus = write_corpus(tmp_path, pairs(51))
    for files, output, options, message in [
        (toy, unbroken.output, {"seed": 1}, "differs in: seed"),
        (toy, converted, {"seed": 1}, "differs in: seed"),
        (other_corpus, halfway, {"steps": 25}, "differs in: steps, corpus"),
        (toy, zoo("marian"), {}, "holds something else"),
        (toy, toy[0].parent, {}, "holds something else"),
        (toy, toy[0], {}, "holds something else"),
        (toy, toy[0] / "model", {}, "Can't write"),
        (toy, halfway, {"model": halfway / "training" / ".."}, "same folder as -m"),
        (toy, zoo("marian"), {"model": zoo("marian")}, "same folder as -m"),
    ]:
        before = contents(output), contents(toy[0].parent)
        with pytest.raises(regard.Error, match=message):
            train(files, output, **options)
        assert (contents(output), contents(toy[0].parent)) == before


def test_a_second_run_is_kept_out(toy, output, unbroken):
    def intrude(_, step):
        if step == 5:
            with pytest.raises(regard.InputError, match="Another run is training"):
                train(toy, output)

    with after_each_step(intrude):
        assert_ends_as_if_unbroken(toy, output, unbroken)


def test_a_wrong_language_blocks_nothing_and_the_user_s_files_stay(zoo, toy, output):
    with pytest.raises(regard.LanguageError, match="doesn't translate to 'fr'"):
        train(toy, output, model=zoo("marian"), to="fr")
    own = dict.fromkeys(["README.md", "notes.txt", "training/mine.ids"], b"precious")
    for name, content in own.items():
        (output / name).write_bytes(content)
    train(toy, output, model=zoo("marian"), steps=2)
    assert own.items() < contents(output).items()
    assert "before fine-tuning" in (output / "MODEL_CARD.md").read_text()


def test_the_stored_format(unbroken, halfway):
    """Every later release must resume from these. A change here needs a new `FORMAT`, and a way to read the old."""
    run = json.loads((unbroken.output / RUN).read_text(encoding="utf-8"))
    state = torch.load(halfway / CHECKPOINT, weights_only=True)
    for stored, keys in [
        (run, "format identity recipe result"),
        (run["identity"], "model minutes steps size recipe seed batch dropout masked corpus languages"),
        (run["recipe"], "design budget batch shards noise updates schedule"),
        (run["recipe"]["design"], "family shape vocabulary"),
        (run["recipe"]["design"]["shape"], "d_model d_ff heads encoder_layers decoder_layers"),
        (run["recipe"]["budget"], "minutes steps pairs"),
        (run["recipe"]["noise"], "dropout smoothing hide_source hide_target split both_ways_until"),
        (run["recipe"]["updates"], "rates decays muon relative"),
        (run["recipe"]["schedule"], "warmup paper"),
        (run["result"], "steps seconds before after"),
        (run["result"]["after"], "bleu chrf bleu_signature chrf_signature samples"),
        (log(unbroken.output)[-1], "step seconds loss tokens_per_second valid_loss bleu chrf"),
        (state, "position learner keeper"),
        (state["position"], "step progress seconds setbacks history"),
        (state["learner"], "values average momentum variance"),
        (state["keeper"], "standing kept"),
        (state["keeper"]["standing"], "before best kept_step judged_step seconds verdict_seconds last_seconds"),
    ]:
        assert set(stored) == set(keys.split())
    assert (run["format"], run["identity"]["corpus"][:16]) == (1, "f002e17d01554163")

    sizes = shapes(open_checkpoint(halfway).config)
    for tensors in state["learner"].values():
        assert all((tensor.shape, tensor.dtype) == (sizes[name], torch.float32) for name, tensor in tensors.items())
        assert {re.sub(r"\d+", "N", name) for name in tensors} == TENSORS
