"""GPT-2: the paper's decoder with no encoder to attend to, learned positions, and the norm before each sublayer."""

from functools import partial

from regard.checkpoints.family import EMBEDDINGS, Family, activation, head_width, require, tied_tables
from regard.checkpoints.folder import Json
from regard.checkpoints.tokens.classes import read_tokenizer
from regard.checkpoints.tokens.pipeline import TOKENIZER_JSON
from regard.checkpoints.tokens.plain import MERGES
from regard.checkpoints.weights.tensors import StoredTensor
from regard.config import Config, Learned, Stack

_NAMES = {
    "decoder.embedding": "transformer.wte",
    "decoder.positions": "transformer.wpe",
    "decoder.*.self_attention.norm": "transformer.h.*.ln_1",
    "decoder.*.self_attention.query": "transformer.h.*.attn.c_attn.query",
    "decoder.*.self_attention.key": "transformer.h.*.attn.c_attn.key",
    "decoder.*.self_attention.value": "transformer.h.*.attn.c_attn.value",
    "decoder.*.self_attention.output": "transformer.h.*.attn.c_proj",
    "decoder.*.feed_forward.norm": "transformer.h.*.ln_2",
    "decoder.*.feed_forward.hidden": "transformer.h.*.mlp.c_fc",
    "decoder.*.feed_forward.output": "transformer.h.*.mlp.c_proj",
    "decoder.norm": "transformer.ln_f",
    "decoder.logits": "lm_head",
}


def _config(options: Json) -> Config:
    require(options, add_cross_attention=False, scale_attn_by_inverse_layer_idx=False)
    d_model, heads = options["n_embd"], options["n_head"]
    d_k, d_ff = head_width(d_model, heads), options.get("n_inner") or 4 * d_model
    return Config(
        encoder=None,
        decoder=Stack("decoder", options["vocab_size"], options["n_layer"], heads, d_k, d_ff),
        d_model=d_model,
        positions=Learned(),
        max_positions=options["n_positions"],
        norm_epsilon=float(options["layer_norm_epsilon"]),
        pre_norm=True,
        activation=activation(options["activation_function"]),
        scale_embeddings=False,
        scale_scores=bool(options["scale_attn_weights"]),
    )


def _standardise(stored: dict[str, StoredTensor]) -> dict[str, StoredTensor]:
    """Its Conv1D layers are [inputs, outputs], and one of them makes the query, the key and the value."""
    tensors = {}
    for name, tensor in stored.items():
        layer, _, kind = name.rpartition(".")
        if layer.endswith((".c_attn", ".c_proj", ".c_fc")):
            tensor = tensor.transposed()
        if layer.endswith(".c_attn") and tensor.shape:
            for index, part in enumerate(("query", "key", "value")):
                first, end = (tensor.shape[0] * third // 3 for third in (index, index + 1))
                tensors[f"{layer}.{part}.{kind}"] = tensor.rows(first, end)
        else:
            tensors[name] = tensor
    return tensors


FAMILY = Family(
    defaults={
        "vocab_size": 50257,
        "n_positions": 1024,
        "n_embd": 768,
        "n_layer": 12,
        "n_head": 12,
        "activation_function": "gelu_new",
        "layer_norm_epsilon": 1e-5,
        "scale_attn_weights": True,
        "bos_token_id": 50256,
        "eos_token_id": 50256,
    },
    config=_config,
    names=lambda config: _NAMES,
    shared="transformer.wte.weight",
    tied=lambda options: tuple(name for name in tied_tables(options) if name != EMBEDDINGS[0]),
    body="transformer.",
    ignored=("*.attn.bias", "*.attn.masked_bias", "score.*", "classifier.*", "qa_outputs.*", "multiple_choice_head.*"),
    standardise=_standardise,
    tokenizer_files=((TOKENIZER_JSON,), MERGES),
    tokenizer=partial(read_tokenizer, "GPT2"),
)
