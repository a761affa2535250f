"""The families with only an encoder or only a decoder, against `transformers`."""

import numpy as np
import pytest
import torch
import transformers
from checkpoints_editing import copy, edit_json, read_tensors, write_pickle, write_tensors
from checkpoints_zoo import DECODERS, ENCODERS, ENGLISH, GERMAN, HEADLESS
from harness import INT8_TARGETS, load_on, one_stack_outputs, relative_error

import regard
from regard.backends.cpu.packing import Packer
from regard.backends.cpu.targets import Target
from regard.backends.pytorch.ops import Packed, Torch
from regard.checkpoints import open_checkpoint
from regard.checkpoints.saving import write_weights
from regard.errors import CheckpointError, UsageError
from regard.model import Transformer
from regard.parameters import shapes

ALL = [*ENCODERS, *DECODERS]
NAMED = "a [MASK] or <mask>, <s> [SEP]</s> [UNK] <unk><|endoftext|> café"
TEXTS = [*ENGLISH, *GERMAN, "", "  two  spaces\tand\na line ", "Ünï 猫 🙂", NAMED]


def assert_same_weights(folder, original):
    ours, theirs = open_checkpoint(folder), open_checkpoint(original)
    assert ours.config == theirs.config
    weights, expected = ours.weights(), theirs.weights()
    assert all(np.array_equal(weights[name], expected[name]) for name in shapes(ours.config))


@pytest.mark.parametrize("name", ALL)
def test_hidden_states_attention_and_logits(zoo, name):
    model = load_on(zoo(name), "reference")
    config, trace = model.checkpoint.config, model.trace(ENGLISH[9])
    assert (f"{config.last.name}.logits" in trace) == (name not in HEADLESS)
    for key, expected in one_stack_outputs(zoo(name), config, trace.source_ids + trace.target_ids).items():
        assert relative_error(trace[key], expected) < 1e-4, key


@pytest.mark.parametrize("name", ["bert", "mpnet", "gpt2"])
def test_pytorch_agrees_with_the_reference(zoo, name):
    model = load_on(zoo(name), "reference")
    config, stored, trace = model.checkpoint.config, model.checkpoint.weights(), model.trace(ENGLISH[9])
    ids = np.array(trace.source_ids + trace.target_ids)
    tokens = Packed.of(ids, np.array([len(ids)]), torch.device("cpu"))
    ops = Torch(config, {key: torch.tensor(stored[key]) for key in shapes(config)}, torch.float32)
    assert relative_error(Transformer(config, ops)(tokens, tokens).numpy(), trace[f"{config.last.name}.logits"]) < 1e-4


@pytest.mark.parametrize("name", ALL)
def test_packing(zoo, name):
    checkpoint = open_checkpoint(zoo(name))
    packed = dict(Packer(checkpoint.config, checkpoint.weights(), Target.named(INT8_TARGETS[0])))
    stack = checkpoint.config.last.name
    assert f"{stack}.positions" in packed
    assert (f"{stack}.relative_positions" in packed) == (name == "mpnet")
    assert packed.get(f"{stack}.logits.table") == (None if name in HEADLESS else f"{stack}.embedding.table")


@pytest.mark.parametrize("name", ALL)
def test_tokens(zoo, name, tmp_path):
    folder = copy(zoo(name), tmp_path)
    for _ in range(1 if name == "xlm_roberta" else 2):  # the second time, from the older files
        ours, theirs = open_checkpoint(folder).tokenizer, transformers.AutoTokenizer.from_pretrained(folder)
        assert ours.encode(TEXTS) == theirs(TEXTS).input_ids
        assert ours.mask == theirs.mask_token_id
        (folder / "tokenizer.json").unlink(missing_ok=True)


@pytest.mark.parametrize("name", ALL)
def test_spans(zoo, name):
    side = open_checkpoint(zoo(name)).tokenizer.source
    for text in TEXTS:
        ids, spans = side.encode_with_spans(text)
        assert [ids] == side.encode([text], literal=True)
        assert len(spans) == len(ids)
        covered = {place for span in spans for place in range(*span)}
        assert covered == {place for place, character in enumerate(text) if not character.isspace()}
        inner = ids[len(side.before) : len(ids) - len(side.after)]
        assert side.vocabulary.special.intersection(inner) <= {side.vocabulary.unknown}


@pytest.mark.parametrize("name", ENCODERS)
def test_saving(zoo, name, tmp_path):
    original, folder = open_checkpoint(zoo(name)), copy(zoo(name), tmp_path)
    write_weights(open_checkpoint(folder), original.weights())
    assert_same_weights(folder, zoo(name))
    ids = original.tokenizer.encode(ENGLISH[:1])[0]
    inputs = {"token_type_ids": [place % 2 for place in range(len(ids))]} if name.startswith("bert") else {}
    saved, expected = (one_stack_outputs(path, original.config, ids, **inputs) for path in (folder, zoo(name)))
    assert all(relative_error(saved[key], expected[key]) < 1e-6 for key in expected)


def test_an_early_bert_file(zoo, tmp_path):
    folder = copy(zoo("bert"), tmp_path)
    tensors = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): tensor
        for name, tensor in read_tensors(folder).items()
    }
    tensors["cls.predictions.decoder.weight"] = tensors["bert.embeddings.word_embeddings.weight"]
    tensors["cls.predictions.decoder.bias"] = tensors["cls.predictions.bias"]
    write_pickle(folder, tensors | {"bert.embeddings.position_ids": torch.arange(200)[None]}, zipped=False)
    assert_same_weights(folder, zoo("bert"))


def test_an_early_gpt2_file(zoo, tmp_path):
    folder = copy(zoo("gpt2"), tmp_path)
    tensors = {name.removeprefix("transformer."): tensor for name, tensor in read_tensors(folder).items()}
    masks = {"h.0.attn.bias": torch.ones(1, 1, 9, 9), "h.0.attn.masked_bias": torch.tensor(-1e4)}
    write_tensors(folder, tensors | masks)
    assert_same_weights(folder, zoo("gpt2"))


def test_the_weights_say_whether_there_is_a_head(zoo, tmp_path):
    folder = copy(zoo("bert_bare"), tmp_path)
    edit_json(folder / "config.json", architectures=["BertForMaskedLM"])
    assert not open_checkpoint(folder).config.word_head
    (folder / "model.safetensors").unlink()
    assert open_checkpoint(folder).config.word_head


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("bert", {"position_embedding_type": "relative_key"}, "position_embedding_type"),
        ("bert", {"is_decoder": True}, "is_decoder"),
        ("bert", {"num_hidden_layers": 1}, "unexpected weights"),
        ("bert", {"type_vocab_size": 3}, "misshapen"),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}, "scale_attn_by_inverse_layer_idx"),
        ("gpt2", {"tie_word_embeddings": False}, "lacks weights: lm_head"),
    ],
)
def test_loading_is_strict(zoo, tmp_path, name, changes, message):
    folder = copy(zoo(name), tmp_path)
    edit_json(folder / "config.json", **changes)
    with pytest.raises(CheckpointError, match=message):
        open_checkpoint(folder).weights()


@pytest.mark.parametrize(("name", "message"), [("bert", "only an encoder"), ("gpt2", "only a decoder")])
def test_what_takes_both_stacks_is_refused(zoo, tmp_path, name, message):
    model, corpus = load_on(zoo(name), "reference"), tmp_path / "pairs.tsv"
    corpus.write_text("".join(f"{pair[0]}\t{pair[1]}\n" for pair in zip(ENGLISH, GERMAN, strict=True)), "utf-8")
    for call in (
        lambda: model.translate("Hello.", "de"),
        lambda: model.trace("Hello.", target="Hallo."),
        lambda: regard.train(corpus, tmp_path / "out", model=zoo(name)),
    ):
        with pytest.raises(UsageError, match=message):
            call()
