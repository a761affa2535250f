"""A damaged file gives a result or a `regard.Error`: no other exception, warning, NaN or huge allocation."""

import gzip
import json
import tracemalloc
import warnings
from contextlib import suppress

import numpy as np
import pytest
import torch
from checkpoints_editing import copy, edit_json, read_tensors, write_pickle, write_tensors
from fuzzing import damaged_bytes, damaged_json
from hypothesis import given, settings
from hypothesis import strategies as st
from test_words_files import BINARY, GLOVE, HEADER, WORDS

import regard
from regard.checkpoints import open_checkpoint
from regard.corpora import open_corpus

TEXT = "Good morning, ☃."
SEARCH = {"length_penalty": 1, "repetition_penalty": 1.2, "no_repeat_ngram_size": 2, "min_length": 2}
RECIPE = {
    "modules.json": [
        {"path": path, "type": f"sentence_transformers.models.{kind}"}
        for kind, path in [("Transformer", ""), ("Pooling", "1_Pooling"), ("Dense", "2_Dense")]
    ],
    "1_Pooling/config.json": {"pooling_mode": "mean", "include_prompt": False},
    "2_Dense/config.json": {"out_features": 3, "bias": False, "module_input_name": None},
    "sentence_bert_config.json": {"max_seq_length": 40, "do_lower_case": True},
    "config_sentence_transformers.json": {"prompts": {"q": "Why: "}, "default_prompt_name": "q", "truncate_dim": 2},
}
UNIT = '<tu><tuv xml:lang="en"><seg>Hi<ph>x</ph>.</seg></tuv><tuv xml:lang="de-DE"><seg>Grüß dich.</seg></tuv></tu>'
TABLE = 'en,de\r\n"The cat, ""Tom"", sleeps.",Die Katze schläft.\r\nGood morning.,Guten Morgen.\r\n'
CORPORA = {
    "a.csv": TABLE.encode(),
    "a.tsv.gz": gzip.compress(TABLE.replace(",", "\t").encode(), mtime=0),
    "a.tmx": f'<?xml version="1.0" encoding="UTF-8"?><tmx><header srclang="en"/><body>{UNIT * 2}</body></tmx>'.encode(),
}


def assert_survives(path, damage, read):
    """`damage` makes the cases from the file's sound content, which `read` must accept."""
    read()
    for what, content in damage(path.read_bytes()):
        path.write_bytes(content)
        try:
            with suppress(regard.Error), warnings.catch_warnings(action="error", category=RuntimeWarning):
                read()
        except BaseException as error:
            error.add_note(f"{path.name}: {what}")
            raise


def use(folder):
    model = regard.load(folder, threads=1)
    if model.checkpoint.config.decoder:
        model.translate(TEXT, "de")
    else:
        assert np.isfinite(model.embed(TEXT)).all()


@pytest.mark.parametrize(
    ("name", "file"),
    [
        *[(name, "config.json") for name in ("marian", "t5", "bert")],
        *[(name, "tokenizer.json") for name in ("t5", "bert", "roberta")],
        *[(name, "tokenizer_config.json") for name in ("marian", "bert")],
        ("marian", "vocab.json"),
        ("marian", "generation_config.json"),
    ],
)
def test_absurd_values_in_a_checkpoint(zoo, tmp_path, name, file):
    folder = copy(zoo(name), tmp_path)
    if file == "generation_config.json":
        edit_json(folder / file, **SEARCH)
    assert_survives(folder / file, lambda data: damaged_json(data, 60), lambda: use(folder))


@pytest.mark.parametrize(
    ("name", "file", "changes"),
    [
        ("marian", "config.json", {"encoder_layers": 10**9}),
        ("marian", "config.json", {"max_position_embeddings": 10**9}),
        ("marian", "config.json", {"encoder_attention_heads": True}),
        ("bert", "config.json", {"layer_norm_eps": -1}),
        ("bert", "config.json", {"type_vocab_size": "2"}),
        ("t5", "config.json", {"relative_attention_max_distance": 3}),
        ("t5", "config.json", {"task_specific_params": {"translation_en_to_de": {"prefix": 1}}}),
        ("t5", "tokenizer.json", {"normalizer": {"type": "Precompiled", "precompiled_charsmap": ""}}),
        ("t5", "tokenizer.json", {"model": {"type": "WordLevel", "vocab": {}, "unk_token": "?"}}),
        ("marian", "generation_config.json", {"num_beams": True}),
        ("marian", "generation_config.json", {"length_penalty": float("nan")}),
    ],
)
def test_values_that_could_only_do_harm_are_refused(zoo, tmp_path, name, file, changes):
    folder = copy(zoo(name), tmp_path)
    edit_json(folder / file, **changes)
    with pytest.raises(regard.CheckpointError, match=f"{file} is damaged"):
        use(folder)


@pytest.mark.parametrize("file", RECIPE)
def test_absurd_values_in_a_recipe_for_vectors(zoo, tmp_path, file):
    folder = copy(zoo("bert"), tmp_path)
    for name, content in RECIPE.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    write_tensors(folder / "2_Dense", {"linear.weight": torch.ones(3, 36)})
    assert_survives(folder / file, lambda data: damaged_json(data, 50), lambda: use(folder))


@pytest.mark.parametrize("form", ["safetensors", "zip", "legacy"])
def test_a_damaged_list_of_tensors(zoo, tmp_path, form):
    folder = copy(zoo("bert_bare"), tmp_path)
    checkpoint, path = open_checkpoint(folder), folder / "model.safetensors"
    if form != "safetensors":
        path = write_pickle(folder, read_tensors(folder), zipped=form == "zip")
    tracemalloc.start()
    try:
        assert_survives(path, lambda data: damaged_bytes(data, 150, within=4000), checkpoint.weights)
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()


def test_tensors_that_have_shifted_are_refused(zoo, tmp_path):
    path = copy(zoo("marian"), tmp_path) / "model.safetensors"
    whole = path.read_bytes()
    for content in (whole[:-5000] + b"\r" + whole[-5000:], whole.replace(b'_offsets":[0,', b'_offsets":[1,')):
        path.write_bytes(content)
        with pytest.raises(regard.CheckpointError, match="is damaged"):
            use(path.parent)


@pytest.mark.parametrize("value", [np.nan, -np.inf, 3e38])
@pytest.mark.parametrize("name", ["model.shared.weight", "model.decoder.layers.0.fc1.bias"])
def test_weights_that_are_not_numbers_are_refused(zoo, tmp_path, name, value):
    folder = copy(zoo("marian"), tmp_path)
    tensors = read_tensors(folder)
    tensors["final_logits_bias"][0, 7] = -np.inf  # which only bans a token
    write_tensors(folder, tensors)
    use(folder)
    tensors[name].view(-1)[9] = value
    write_tensors(folder, tensors)
    with pytest.raises(regard.CheckpointError, match="aren't numbers"):
        use(folder)


@pytest.mark.parametrize("form", ["glove", "word2vec", "binary", "gzip", "fasttext"])
def test_damaged_word_vectors(tmp_path, form):
    from gensim.models import fasttext

    path = tmp_path / "words"
    if form == "fasttext":
        model = fasttext.FastText([["king", "queen", "man"]], vector_size=3, bucket=10, min_count=1, workers=1)
        fasttext.save_facebook_model(model, str(path))
    else:
        forms = {"glove": GLOVE, "word2vec": HEADER + GLOVE, "binary": BINARY, "gzip": gzip.compress(BINARY, mtime=0)}
        path.write_bytes(forms[form])
    word = "kingly" if form == "fasttext" else "king"
    assert_survives(path, lambda data: damaged_bytes(data, 300, within=200), lambda: regard.load_words(path).near(word))


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(["king", "well-known", "nothing", *" +-−–\ud800"]) | st.text(max_size=2), max_size=7))
def test_any_query_has_neighbours_or_a_reason(parts):
    with suppress(regard.Error):
        assert -1 <= WORDS.near("".join(parts))[0].similarity <= 1


@pytest.mark.parametrize("name", CORPORA)
def test_a_damaged_corpus(tmp_path, name):
    path = tmp_path / name
    path.write_bytes(CORPORA[name])
    assert_survives(path, lambda data: damaged_bytes(data, 200), lambda: list(open_corpus(path, "en", "de").pairs()))
