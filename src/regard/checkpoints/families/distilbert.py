"""DistilBERT: BERT without segments, under other names. Its table of positions is stored even if it is sinusoids."""

from dataclasses import replace

from regard.checkpoints.families import bert
from regard.checkpoints.folder import Json
from regard.config import Config

_OPTIONS = {
    "hidden_size": "dim",
    "num_hidden_layers": "n_layers",
    "num_attention_heads": "n_heads",
    "intermediate_size": "hidden_dim",
    "hidden_act": "activation",
}
_BODY = bert.BODY | {
    "*.self_attention.query": "transformer.layer.*.attention.q_lin",
    "*.self_attention.key": "transformer.layer.*.attention.k_lin",
    "*.self_attention.value": "transformer.layer.*.attention.v_lin",
    "*.self_attention.output": "transformer.layer.*.attention.out_lin",
    "*.self_attention.norm": "transformer.layer.*.sa_layer_norm",
    "*.feed_forward.hidden": "transformer.layer.*.ffn.lin1",
    "*.feed_forward.output": "transformer.layer.*.ffn.lin2",
    "*.feed_forward.norm": "transformer.layer.*.output_layer_norm",
}
_HEAD = {"head.hidden": "vocab_transform", "head.norm": "vocab_layer_norm", "logits": "vocab_projector"}


def _config(options: Json) -> Config:
    renamed = {in_bert: options[own] for in_bert, own in _OPTIONS.items()}
    return bert.config(options | renamed | {"type_vocab_size": 0, "layer_norm_eps": 1e-12})


FAMILY = replace(
    bert.FAMILY,
    defaults={
        "vocab_size": 30522,
        "dim": 768,
        "n_layers": 6,
        "n_heads": 12,
        "hidden_dim": 3072,
        "activation": "gelu",
        "max_position_embeddings": 512,
    },
    config=_config,
    names=lambda config: bert.names("distilbert.", _BODY, _HEAD),
    shared="distilbert.embeddings.word_embeddings.weight",
    body="distilbert.",
    masked_model="DistilBertForMaskedLM",
)
