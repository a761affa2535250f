"""Sentence vectors, against sentence-transformers."""

import json
import string

import numpy as np
import pytest
import torch
from checkpoints_editing import copy
from checkpoints_zoo import ENGLISH, GERMAN
from harness import relative_error
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling, Transformer

import regard
from regard.checkpoints import open_checkpoint
from regard.vectors.pooling import MODES
from regard.vectors.wordpiece import quick_encoder

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [*ENGLISH, GERMAN[0], "", "  A title [SEP] its text ", " ".join(ENGLISH)]
PROMPTS = {"query": "Why: ", "passage": "Good morning. "}


def save(base, folder, *after, **options):
    modules = [Transformer(str(base), max_seq_length=48), *after]
    SentenceTransformer(modules=modules, device="cpu", **options).save(str(folder), create_model_card=False)
    return folder


def write_older(folder, pooling, *kinds, **encoder):
    modules = [("Transformer", ""), ("Pooling", "1_Pooling"), *((kind, f"2_{kind}") for kind in kinds)]
    listed = [
        {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for index, (kind, path) in enumerate(modules)
    ]
    (folder / "1_Pooling").mkdir(exist_ok=True)
    (folder / "modules.json").write_text(json.dumps(listed))
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": 40} | encoder))
    (folder / "1_Pooling/config.json").write_text(json.dumps({"word_embedding_dimension": 36} | pooling))
    return folder


def assert_agrees(folder, *prompts):
    ours, theirs = regard.load(folder, precision="float32"), SentenceTransformer(str(folder), device="cpu")
    for prompt in [None, *prompts]:
        vectors = ours.embed(TEXTS, prompt, truncate=True)
        assert vectors.dtype == np.float32
        expected = theirs.encode(TEXTS, **{"prompt_name" if prompt in PROMPTS else "prompt": prompt})
        assert relative_error(vectors, expected) < 1e-4
        np.testing.assert_array_equal(ours.embed(TEXTS[1], prompt, truncate=True), vectors[1])


@pytest.mark.parametrize("name", ["bert_bare", "roberta"])
@pytest.mark.parametrize("include_prompt", [True, False])
def test_every_pooling_and_prompts(zoo, tmp_path, name, include_prompt):
    pooling = Pooling(36, list(reversed(MODES)), include_prompt=include_prompt)
    save(zoo(name), tmp_path, pooling, prompts=PROMPTS, default_prompt_name="passage")
    assert_agrees(tmp_path, "query", "The cat: ", "")


def test_dense_layers_normalising_and_fewer_dimensions(zoo, tmp_path):
    torch.manual_seed(0)
    layers = [
        Dense(36, 20),
        Dense(20, 20, bias=False, activation_function=torch.nn.GELU(), use_residual=True),
        Dense(20, 30, activation_function=torch.nn.Sigmoid(), use_residual=True),
        Dense(30, 12, activation_function=None),
    ]
    assert_agrees(save(zoo("bert_bare"), tmp_path, Pooling(36, "cls"), *layers, Normalize(), truncate_dim=10))


def test_the_older_format(zoo, tmp_path):
    flags = {f"pooling_mode_{flag}": mode != "mean" for mode, (flag, _) in MODES.items()}
    assert_agrees(write_older(copy(zoo("bert_tagger"), tmp_path), flags, "Normalize", do_lower_case=True))


@pytest.mark.parametrize(
    ("pooling", "kinds", "encoder", "message"),
    [
        ({}, ["LSTM"], {}, "Transformer, Pooling, LSTM"),
        ({"pooling_mode": "median"}, [], {}, "pools by 'median'"),
        ({}, ["Dense"], {}, "no 2_Dense/config.json"),
        ({}, [], {"max_seq_length": "long"}, "sentence_bert_config.json is damaged"),
    ],
)
def test_a_recipe_that_cannot_be_followed(zoo, tmp_path, pooling, kinds, encoder, message):
    model = regard.load(write_older(copy(zoo("bert_bare"), tmp_path), pooling, *kinds, **encoder))
    with pytest.raises(regard.CheckpointError, match=message):
        model.embed("a")


def test_all_of_a_long_text_counts(zoo, tmp_path):
    folder = write_older(copy(zoo("bert_bare"), tmp_path), {"pooling_mode": ["mean", "max"]})
    model, parts = regard.load(folder, precision="float32"), ["a " * 30, "e " * 30, "s " * 31]
    windows = model.embed(parts, "? ")
    expected = [*np.average(windows[:, :36], 0, [33, 33, 34]), *windows[:, 36:].max(0)]
    assert relative_error(model.embed(["a", "".join(parts), "e"], "? ")[1], np.array(expected)) < 1e-6


@pytest.mark.parametrize("name", [MINILM, "bert_tagger", "mpnet", "roberta"])
def test_the_short_cut_gives_the_tokenizers_ids(zoo, name):
    side, rng = open_checkpoint(name if "/" in name else zoo(name)).tokenizer.source, np.random.default_rng(0)
    pieces = [*string.printable, *"‘’“”–—…é猫\0", *" " * 20, *ENGLISH[9].split(), "[MASK]", "[sep]", "<s>", "a" * 101]
    texts = ["".join(rng.choice(pieces, rng.integers(12))) for _ in range(1000)]
    assert list(map(quick_encoder(side), texts)) == side.encode(texts)


def test_minilm():
    expected, model = SentenceTransformer(MINILM, device="cpu").encode(TEXTS), regard.load(MINILM, threads=2)
    vectors = model.embed(TEXTS)
    assert (vectors * expected).sum(1).min() > 0.997
    np.testing.assert_array_equal([model.embed(text) for text in TEXTS], vectors)  # large enough to be shared
    assert relative_error(regard.load(MINILM, precision="float32").embed(TEXTS), expected) < 1e-4
