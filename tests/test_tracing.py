"""Runs without some heads, tokens or positions, against `transformers` with the same things taken out."""

import numpy as np
import pytest
import torch
import transformers
from checkpoints_zoo import BUILDERS, DECODERS, ENCODERS, ENGLISH, GERMAN
from harness import load_on, relative_error

import regard

TEXT, HIDDEN = ENGLISH[0], [0, 3]
OUTPUT_MAPS = {  # W_O of layer 1
    ("t5", "encoder.1.self_attention"): "encoder.block.1.layer.0.SelfAttention.o",
    ("t5", "decoder.1.cross_attention"): "decoder.block.1.layer.1.EncDecAttention.o",
    ("marian", "decoder.1.self_attention"): "decoder.layers.1.self_attn.out_proj",
    ("bert", "encoder.1.self_attention"): "encoder.layer.1.attention.output.dense",
}
POSITION_TABLES = ("embed_positions", "position_embeddings", "relative_attention_bias", "wpe")


def traced(zoo, name, **changes):
    return load_on(zoo(name), "reference").trace(TEXT, target=GERMAN[0] if name in BUILDERS else None, **changes)


def theirs(zoo, name):
    return transformers.AutoModel.from_pretrained(zoo(name), attn_implementation="eager").requires_grad_(False)


def run(model, trace, hidden=()):
    ids = trace.source_ids or trace.target_ids
    inputs = {"input_ids": ids, "attention_mask": [int(place not in hidden) for place in range(len(ids))]}
    if trace.source_ids and trace.target_ids:
        inputs["decoder_input_ids"] = trace.target_ids
    return model(**{key: torch.tensor([row]) for key, row in inputs.items()}, output_hidden_states=True)


def last(trace):
    return trace["decoder.output" if trace.target_ids else "encoder.output"]


@pytest.mark.parametrize("name", ["t5", "marian", "bart", "m2m100", *ENCODERS, *DECODERS])
def test_the_states_before_the_first_layer_and_after_the_last(zoo, name):
    """test_parity.py and test_one_stack.py have the layers in between, and attention."""
    trace = traced(zoo, name)
    output = run(theirs(zoo, name), trace)
    for stack in {key.split(".")[0] for key in trace}:
        states = output.get(f"{stack}_hidden_states") or output.hidden_states
        stages = (f"{stack}.{stage}" for stage in ("embedding_norm", "positions.sum", "embedding"))
        assert relative_error(trace[next(filter(trace.__contains__, stages))], states[0][0].numpy()) < 1e-4
        assert relative_error(trace[f"{stack}.output"], states[-1][0].numpy()) < 1e-4


@pytest.mark.parametrize(("name", "attention"), OUTPUT_MAPS)
def test_a_muted_head_is_one_whose_columns_of_the_output_map_are_zero(zoo, name, attention):
    trace, intact, model = traced(zoo, name, mute=f"{attention}.1"), traced(zoo, name), theirs(zoo, name)
    d_k = trace[f"{attention}.heads"].shape[-1]
    model.get_submodule(OUTPUT_MAPS[name, attention]).weight[:, d_k : 2 * d_k] = 0
    assert relative_error(last(trace), run(model, trace).last_hidden_state[0].numpy()) < 1e-4
    np.testing.assert_allclose(trace.moved(intact, f"{attention}.heads").mean(1)[:2], [0, 1])
    assert not trace.moved(intact, f"{attention}.scaled").any()


@pytest.mark.parametrize("name", ["t5", "marian", "bert", "gpt2"])
def test_a_hidden_token_is_masked_for_all_others(zoo, name):
    trace = traced(zoo, name, hide=HIDDEN)
    expected = run(theirs(zoo, name), trace, HIDDEN).last_hidden_state[0].numpy()
    others = [place for place in range(len(expected)) if name in BUILDERS or place not in HIDDEN]
    assert relative_error(last(trace)[others], expected[others]) < 1e-4
    assert not any(np.isnan(array).any() for array in trace.values())
    assert {array.dtype for array in trace.values()} == {np.dtype(np.float32)}


@pytest.mark.parametrize("name", ["t5", "marian", "bart", "bert", "mpnet", "gpt2"])
def test_no_positions_is_as_if_their_tables_were_zero(zoo, name):
    trace, model = traced(zoo, name, positions=False), theirs(zoo, name)
    for key, table in model.named_parameters():
        if key.split(".")[-2] in POSITION_TABLES:
            table.zero_()
    assert relative_error(last(trace), run(model, trace).last_hidden_state[0].numpy()) < 1e-4
    assert relative_error(last(trace), last(traced(zoo, name))) > 0.01


def test_a_pattern_mutes_every_head_that_it_matches(zoo):
    trace = traced(zoo, "t5", mute=["decoder.*.cross_attention.0", "encoder.2.*"])
    expected = [f"decoder.{layer}.cross_attention.0" for layer in range(2)]
    assert sorted(trace.ablation.muted) == expected + [f"encoder.2.self_attention.{head}" for head in range(3)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mute": ["encoder.9.self_attention.0"]}, "from encoder.0.self_attention.0 to encoder.1.self_attention.2"),
        ({"mute": [(0, 1)]}, "No head is named"),
        ({"hide": [99]}, "places in the text, from 0 to"),
        ({"hide": 1}, "must be a list"),
        ({"hide": range(3)}, "Leave at least one"),
        ({"positions": "off"}, "True or False"),
        ({"drop": [1]}, "There are: mute, hide, positions"),
    ],
)
def test_wrong_changes(zoo, changes, message):
    with pytest.raises(regard.UsageError, match=message):
        load_on(zoo("bert"), "reference").trace("a", **changes)
