"""BART. Marian and M2M100 are saved in its layout, and take their sizes and weight names from here."""

from dataclasses import replace
from functools import partial
from typing import Literal

from regard.checkpoints.family import Family, activation, head_width
from regard.checkpoints.folder import Json
from regard.checkpoints.tokens.classes import read_tokenizer
from regard.checkpoints.tokens.pipeline import TOKENIZER_JSON
from regard.checkpoints.tokens.plain import MERGES
from regard.config import Config, Learned, Stack

DEFAULTS = {
    "d_model": 1024,
    "encoder_layers": 12,
    "decoder_layers": 12,
    "encoder_attention_heads": 16,
    "decoder_attention_heads": 16,
    "encoder_ffn_dim": 4096,
    "decoder_ffn_dim": 4096,
    "max_position_embeddings": 1024,
    "activation_function": "gelu",
    "scale_embedding": False,
    "bos_token_id": 0,
    "decoder_start_token_id": 2,
    "eos_token_id": 2,
}

_STACK = {
    "embedding": "embed_tokens",
    "positions": "embed_positions",
    "embedding_norm": "layernorm_embedding",
    "*.self_attention.query": "layers.*.self_attn.q_proj",
    "*.self_attention.key": "layers.*.self_attn.k_proj",
    "*.self_attention.value": "layers.*.self_attn.v_proj",
    "*.self_attention.output": "layers.*.self_attn.out_proj",
    "*.self_attention.norm": "layers.*.self_attn_layer_norm",
    "*.cross_attention.query": "layers.*.encoder_attn.q_proj",
    "*.cross_attention.key": "layers.*.encoder_attn.k_proj",
    "*.cross_attention.value": "layers.*.encoder_attn.v_proj",
    "*.cross_attention.output": "layers.*.encoder_attn.out_proj",
    "*.cross_attention.norm": "layers.*.encoder_attn_layer_norm",
    "*.feed_forward.hidden": "layers.*.fc1",
    "*.feed_forward.output": "layers.*.fc2",
    "*.feed_forward.norm": "layers.*.final_layer_norm",
    "norm": "layer_norm",
}
NAMES = {
    **{
        f"{stack}.{ours}": f"model.{stack}.{theirs}"
        for stack in ("encoder", "decoder")
        for ours, theirs in _STACK.items()
    },
    "decoder.logits.weight": "lm_head.weight",
    "decoder.logits.bias": "final_logits_bias",
}


def sizes(options: Json) -> Config:
    """The paper's Transformer, at the sizes in a config.json."""

    def stack(name: Literal["encoder", "decoder"]) -> Stack:
        heads = options[f"{name}_attention_heads"]
        d_k = head_width(options["d_model"], heads)
        return Stack(name, options["vocab_size"], options[f"{name}_layers"], heads, d_k, options[f"{name}_ffn_dim"])

    return Config(
        encoder=stack("encoder"),
        decoder=stack("decoder"),
        d_model=options["d_model"],
        max_positions=options["max_position_embeddings"],
        activation=activation(options["activation_function"]),
        scale_embeddings=bool(options["scale_embedding"]),
    )


FAMILY = Family(
    defaults=DEFAULTS | {"vocab_size": 50265},
    config=lambda options: replace(sizes(options), positions=Learned(), norm_embeddings=True, logit_bias=True),
    names=lambda config: NAMES,
    shared="model.shared.weight",
    body="model.",
    ignored=("model.*coder.version",),
    unused_positions=lambda options: 2,
    tokenizer_files=((TOKENIZER_JSON,), MERGES),
    tokenizer=partial(read_tokenizer, "Bart"),
    add_pair=lambda *_: {},  # it is never told the pair
)
