"""Weights load as `transformers` loads them, from every format, or are refused with a reason."""

import json
import os
import pickle
import zipfile

import numpy as np
import pytest
import torch
import transformers
from checkpoints_editing import copy, edit_json, read_tensors, write_pickle, write_tensors
from checkpoints_zoo import BUILDERS, ENGLISH

from regard.backends.reference import trace
from regard.checkpoints import open_checkpoint
from regard.errors import CheckpointError
from regard.parameters import shapes

both_torch_formats = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "legacy"])
TABLES = ["encoder.embedding.weight", "decoder.embedding.weight", "decoder.logits.weight"]


def oracle(model):
    return transformers.AutoModelForSeq2SeqLM.from_pretrained(model, dtype=torch.float32)


def assert_same_logits(model):
    checkpoint = open_checkpoint(model)
    source, target = checkpoint.tokenizer.encode(ENGLISH[-1:])[0], [checkpoint.settings.start, *range(5, 35)]
    ours = trace(checkpoint.config, checkpoint.weights(), source, target)["decoder.logits"]
    with torch.no_grad():
        theirs = oracle(model)(torch.tensor([source]), decoder_input_ids=torch.tensor([target])).logits[0].numpy()
    assert np.abs(ours - theirs).max() < 1e-4 * np.abs(theirs).max()


def assert_same_weights(folder, original):
    checkpoint = open_checkpoint(original)
    ours, expected = open_checkpoint(folder).weights(), checkpoint.weights()
    for name in shapes(checkpoint.config):
        np.testing.assert_array_equal(ours[name], expected[name], strict=True)
        assert ours[name].flags.c_contiguous
        assert ours[name].flags.aligned
        assert ours.origin(name) == expected.origin(name)


def assert_refused(folder, message):
    with pytest.raises(CheckpointError, match=message):
        open_checkpoint(folder).weights()


@pytest.mark.parametrize("name", BUILDERS)
def test_each_family_computes_what_transformers_does(zoo, name):
    assert_same_logits(zoo(name))


@pytest.mark.parametrize("model", ["google-t5/t5-small", "google/flan-t5-small"])
def test_real_checkpoints_compute_what_transformers_does(model):
    assert_same_logits(model)


@pytest.mark.parametrize("name", BUILDERS)
def test_the_table_of_names_is_one_to_one(zoo, name):
    checkpoint = open_checkpoint(zoo(name))
    stored = [checkpoint.family.stored_name(checkpoint.config, ours) for ours in shapes(checkpoint.config)]
    assert len(set(stored)) == len(stored)
    assert set(stored) <= oracle(zoo(name)).state_dict().keys()


@pytest.mark.parametrize(
    ("name", "origins"), [("t5", [0, 0, 0]), ("flan", [0, 0, 2]), ("bart", [0, 0, 0]), ("marian_separate", [0, 1, 1])]
)
def test_tied_tables_share_an_origin(zoo, name, origins):
    weights = open_checkpoint(zoo(name)).weights()
    assert [weights.origin(table) for table in TABLES] == [TABLES[index] for index in origins]


@pytest.mark.parametrize("factor", [1, 2])
def test_a_stored_head_is_tied_only_if_it_is_equal(zoo, tmp_path, factor):
    folder = copy(zoo("marian"), tmp_path)
    tensors = read_tensors(folder)
    write_tensors(folder, tensors | {"lm_head.weight": tensors["model.shared.weight"] * factor})
    assert open_checkpoint(folder).weights().origin(TABLES[2]) == TABLES[0 if factor == 1 else 2]
    assert_same_logits(folder)


def test_any_alias_can_hold_the_shared_table(zoo, tmp_path):
    folder = copy(zoo("bart"), tmp_path)
    tensors = read_tensors(folder)
    tensors["model.decoder.embed_tokens.weight"] = tensors.pop("model.shared.weight")
    write_tensors(folder, tensors)
    assert_same_weights(folder, zoo("bart"))


def test_a_model_saved_without_its_head(zoo, tmp_path):
    folder = copy(zoo("bart"), tmp_path)
    oracle(zoo("bart")).model.save_pretrained(folder)
    assert not open_checkpoint(folder).weights()["decoder.logits.bias"].any()
    assert_same_logits(folder)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("pickled", [False, True])
def test_other_floats(zoo, tmp_path, dtype, pickled):
    folder = copy(zoo("bart"), tmp_path)
    tensors = {name: tensor.to(dtype) for name, tensor in read_tensors(folder).items()}
    if pickled:
        write_pickle(folder, tensors, zipped=False)
    else:
        write_tensors(folder, tensors)
    assert_same_logits(folder)


def test_sharded_safetensors(zoo, tmp_path):
    folder = copy(zoo("m2m100"), tmp_path)
    (folder / "model.safetensors").unlink()
    oracle(zoo("m2m100")).save_pretrained(folder, max_shard_size="100KB")
    assert_same_weights(folder, zoo("m2m100"))

    lost = sorted(folder.glob("model-*.safetensors"))[1]
    lost.unlink()
    assert_refused(folder, f"has no {lost.name}")


@both_torch_formats
@pytest.mark.parametrize("name", ["t5", "marian", "bart"])
def test_torch_files(zoo, tmp_path, name, zipped):
    folder = copy(zoo(name), tmp_path)
    write_pickle(folder, oracle(zoo(name)).state_dict(), zipped)
    assert_same_weights(folder, zoo(name))


@both_torch_formats
def test_sharded_torch_files_with_views_and_parameters(zoo, tmp_path, zipped):
    folder = copy(zoo("bart"), tmp_path)
    tensors = list(read_tensors(folder).items())
    transposed = {name: tensor.t().contiguous().t() for name, tensor in tensors[::2]}
    shifted = {
        name: torch.nn.Parameter(torch.cat([tensor * 0, tensor])[len(tensor) :]) for name, tensor in tensors[1::2]
    }
    write_pickle(folder, transposed, zipped).rename(folder / "a.bin")
    write_pickle(folder, shifted, zipped).rename(folder / "b.bin")
    index = {"weight_map": dict.fromkeys(transposed, "a.bin") | dict.fromkeys(shifted, "b.bin")}
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps(index))
    assert_same_weights(folder, zoo("bart"))


def test_shards_must_be_in_the_folder(zoo, tmp_path):
    folder = copy(zoo("t5"), tmp_path)
    (folder / "model.safetensors").rename(tmp_path / "outside.safetensors")
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"x": "../outside.safetensors"}}))
    assert_refused(folder, "another folder")


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("form", ["zip", "legacy", "bare"])
def test_pickled_code_never_runs(zoo, tmp_path, form):
    folder, trap = copy(zoo("marian"), tmp_path), MakesFolder(tmp_path / "ran")
    path = write_pickle(folder, read_tensors(folder) | {"extra": trap}, zipped=form == "zip")
    if form == "bare":
        path.write_bytes(pickle.dumps(trap))
    assert_refused(folder, r"would run \w+\.mkdir")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("form", ["safetensors", "zip", "legacy"])
@pytest.mark.parametrize("kept", [0, 5, 300, -50_000, -1])
def test_truncated_files(zoo, tmp_path, form, kept):
    folder = copy(zoo("t5"), tmp_path)
    path = folder / "model.safetensors"
    if form != "safetensors":
        path = write_pickle(folder, read_tensors(folder), zipped=form == "zip")
    path.write_bytes(path.read_bytes()[:kept])
    assert_refused(folder, f"{path.name} is damaged .* get it again")


def test_a_tensor_may_not_reach_past_its_storage(zoo, tmp_path):
    folder = copy(zoo("t5"), tmp_path)
    path = write_pickle(folder, read_tensors(folder), zipped=True)
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in entries.items():
            archive.writestr(name, data[:-4] if name.endswith("data/0") else data)
    assert_refused(folder, "reaches past the end")


@both_torch_formats
def test_a_training_state_is_not_weights(zoo, tmp_path, zipped):
    folder = copy(zoo("t5"), tmp_path)
    write_pickle(folder, {"model": read_tensors(folder), "step": 3}, zipped)
    assert_refused(folder, "isn't a table of named tensors")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model.encoder.layers.1.fc1.bias": None}, "lacks weights: model.encoder.layers.1.fc1.bias"),
        ({"model.shared.weight": None}, "lacks weights: lm_head.weight"),
        ({"classifier.weight": torch.ones(2)}, "unexpected weights: classifier.weight"),
        ({"model.encoder.layers.0.fc1.bias": torch.ones(2)}, r"fc1.bias is \[2\], not \[50\]"),
        ({"model.encoder.layers.0.fc1.bias": torch.ones(50, dtype=torch.int8)}, "as I8"),
        ({"model.encoder.embed_positions.weight": torch.ones(200, 36)}, "aren't sinusoids"),
    ],
)
def test_loading_is_strict(zoo, tmp_path, changes, message):
    folder = copy(zoo("marian"), tmp_path)
    tensors = read_tensors(folder) | changes
    write_tensors(folder, {name: tensor for name, tensor in tensors.items() if tensor is not None})
    assert_refused(folder, message)


def test_an_untied_head_must_be_stored(zoo, tmp_path):
    folder = copy(zoo("bart"), tmp_path)
    edit_json(folder / "config.json", tie_word_embeddings=False)
    assert_refused(folder, "lacks weights: lm_head.weight")


def test_the_fingerprint_follows_weights_and_config(zoo, tmp_path):
    folder = copy(zoo("marian"), tmp_path)
    first = open_checkpoint(folder).fingerprint
    assert open_checkpoint(f"{folder}/../model").fingerprint == first
    write_tensors(folder, {name: -tensor for name, tensor in read_tensors(folder).items()})
    second = open_checkpoint(folder).fingerprint
    edit_json(folder / "config.json", activation_function="relu")
    assert len({first, second, open_checkpoint(folder).fingerprint}) == 3
