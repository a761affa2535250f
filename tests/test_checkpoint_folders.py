"""A folder's settings are read as `transformers` reads them, and each fault in it has one clear message."""

import json

import pytest
from checkpoints_editing import copy, edit_json

from regard.checkpoints import open_checkpoint
from regard.errors import CheckpointError
from regard.settings import Settings


def settings_with(zoo, tmp_path, **generation):
    folder = copy(zoo("t5"), tmp_path)
    edit_json(folder / "generation_config.json", **generation)
    return open_checkpoint(folder).settings


def test_lengths_leave_out_the_start_token(zoo):
    assert open_checkpoint(zoo("bart")).settings == Settings(
        start=2,
        ends=(2,),
        beam=3,
        length_penalty=2.0,
        early_stopping=True,
        max_new_tokens=29,
        min_new_tokens=4,
        forced_start=(0,),
        forced_end=2,
        no_repeat_ngram=3,
    )


def test_no_hidden_length_limit(zoo):
    assert open_checkpoint(zoo("t5")).settings == Settings(start=0, ends=(1,))


def test_counts_of_new_tokens_come_before_lengths(zoo, tmp_path):
    settings = settings_with(zoo, tmp_path, max_length=9, max_new_tokens=20, min_length=8, min_new_tokens=0)
    assert (settings.min_new_tokens, settings.max_new_tokens) == (0, 20)


def test_bad_words_and_suppressed_tokens_are_banned(zoo, tmp_path):
    settings = settings_with(zoo, tmp_path, bad_words_ids=[[5, 6], [1], [7]], suppress_tokens=[7, 8])
    assert settings.banned == ((5, 6), (7,), (8,))


def test_options_with_no_effect_are_accepted(zoo, tmp_path):
    harmless = {"do_sample": False, "temperature": 0.7, "num_beam_groups": 1, "max_length": None}
    assert settings_with(zoo, tmp_path, **harmless) == Settings(start=0, ends=(1,))


@pytest.mark.parametrize(
    ("generation", "message"),
    [
        ({"do_sample": True, "min_p": 0.1}, "sets min_p"),
        ({"do_sample": True, "temperature": 0}, "temperature or top_p"),
        ({"encoder_no_repeat_ngram_size": 3}, "sets encoder_no_repeat_ngram_size"),
        ({"num_beams": "four"}, "num_beams is 'four'"),
        ({"bad_words_ids": [[9999]]}, "isn't among the model's"),
    ],
)
def test_options_that_we_would_ignore_or_cannot_follow(zoo, tmp_path, generation, message):
    with pytest.raises(CheckpointError, match=message):
        settings_with(zoo, tmp_path, **generation)


def test_config_json_sets_the_search_only_without_a_generation_config(zoo, tmp_path):
    folder = copy(zoo("bart"), tmp_path)
    edit_json(folder / "config.json", num_beams=7, force_bos_token_to_be_generated=True)
    assert open_checkpoint(folder).settings.beam == 3
    (folder / "generation_config.json").unlink()
    assert open_checkpoint(folder).settings == Settings(start=2, ends=(2,), beam=7, forced_start=(0,), forced_end=2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "whisper"}, "'whisper' model.*bart, bert.*m2m_100, marian.*t5, xlm-roberta"),
        ({"model_type": ...}, "no model_type"),
        ({"activation_function": "mish"}, "'mish' isn't supported"),
        ({"encoder_attention_heads": 5}, "isn't a multiple"),
        ({"encoder_layers": "two"}, "layers as 'two'"),
        ({"vocab_size": 100}, "has 363 tokens, but the model has embeddings for 100"),
    ],
)
def test_unusable_configs(zoo, tmp_path, changes, message):
    folder = copy(zoo("bart"), tmp_path)
    edit_json(folder / "config.json", **changes)
    with pytest.raises(CheckpointError, match=message):
        open_checkpoint(folder)


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("t5", "config.json"),
        ("t5", "generation_config.json"),
        ("t5", "tokenizer.json"),
        ("t5", "tokenizer_config.json"),
        ("marian", "vocab.json"),
        ("marian", "source.spm"),
    ],
)
@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b"", lambda data: b"[]"])
def test_a_damaged_file_is_named(zoo, tmp_path, name, file, damage):
    path = copy(zoo(name), tmp_path) / file
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(CheckpointError, match=f"{file} is damaged"):
        open_checkpoint(path.parent)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("config.json", "has no config.json"),
        ("model.safetensors", "has no weights"),
        ("target.spm", "has no tokenizer.*target.spm"),
        ("target_vocab.json", "has no target_vocab.json"),
    ],
)
def test_a_missing_file_is_named(zoo, tmp_path, file, message):
    folder = copy(zoo("marian_separate"), tmp_path)
    (folder / file).unlink()
    with pytest.raises(CheckpointError, match=message):
        open_checkpoint(folder).weights()


def test_paths_that_are_not_folders(tmp_path):
    for model in [tmp_path / "absent", str(tmp_path / "absent"), "./absent", "", "x" * 5000 + "/y/z"]:
        with pytest.raises(CheckpointError, match="There is no folder"):
            open_checkpoint(model)
    (tmp_path / "config.json").write_text(json.dumps({}))
    with pytest.raises(CheckpointError, match="is a file"):
        open_checkpoint(tmp_path / "config.json")
