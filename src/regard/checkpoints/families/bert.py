"""BERT: the paper's encoder, with learned positions. The other encoder families are described as changes to it."""

from functools import partial

from regard.checkpoints.family import Family, Shape, activation, head_width, require
from regard.checkpoints.folder import Json
from regard.checkpoints.tokens.classes import read_tokenizer
from regard.checkpoints.tokens.pipeline import TOKENIZER_JSON
from regard.checkpoints.tokens.plain import WORD_PIECES
from regard.checkpoints.weights.tensors import StoredTensor
from regard.config import Config, Learned, Stack

BODY = {
    "embedding": "embeddings.word_embeddings",
    "positions": "embeddings.position_embeddings",
    "positions.segments": "embeddings.token_type_embeddings",
    "embedding_norm": "embeddings.LayerNorm",
    "*.self_attention.query": "encoder.layer.*.attention.self.query",
    "*.self_attention.key": "encoder.layer.*.attention.self.key",
    "*.self_attention.value": "encoder.layer.*.attention.self.value",
    "*.self_attention.output": "encoder.layer.*.attention.output.dense",
    "*.self_attention.norm": "encoder.layer.*.attention.output.LayerNorm",
    "*.feed_forward.hidden": "encoder.layer.*.intermediate.dense",
    "*.feed_forward.output": "encoder.layer.*.output.dense",
    "*.feed_forward.norm": "encoder.layer.*.output.LayerNorm",
}
_HEAD = {
    "head.hidden": "cls.predictions.transform.dense",
    "head.norm": "cls.predictions.transform.LayerNorm",
    "logits.weight": "cls.predictions.decoder.weight",
    "logits.bias": "cls.predictions.bias",
}
_OTHER_ENDINGS = {".gamma": ".weight", ".beta": ".bias", ".decoder.bias": ".bias"}


def config(options: Json) -> Config:
    require(
        options,
        position_embedding_type="absolute",
        is_decoder=False,
        add_cross_attention=False,
        tie_word_embeddings=True,
    )
    d_model, layers, heads = options["hidden_size"], options["num_hidden_layers"], options["num_attention_heads"]
    d_k, d_ff = head_width(d_model, heads), options["intermediate_size"]
    return Config(
        encoder=Stack("encoder", options["vocab_size"], layers, heads, d_k, d_ff),
        decoder=None,
        d_model=d_model,
        positions=Learned(segments=options["type_vocab_size"]),
        max_positions=options["max_position_embeddings"],
        norm_epsilon=float(options["layer_norm_eps"]),
        norm_embeddings=True,
        activation=activation(options["hidden_act"]),
        logit_bias=True,
        scale_embeddings=False,
    )


def names(prefix: str, body: dict[str, str], head: dict[str, str]) -> dict[str, str]:
    both = {ours: prefix + theirs for ours, theirs in body.items()} | head
    return {f"encoder.{ours}": theirs for ours, theirs in both.items()}


def _standardise(stored: dict[str, StoredTensor]) -> dict[str, StoredTensor]:
    """Early files call a norm's parameters gamma and beta, and the logits' bias goes by two names."""
    stored = dict(stored)
    for other, usual in _OTHER_ENDINGS.items():
        for name in [name for name in stored if name.endswith(other)]:
            stored.setdefault(name.removesuffix(other) + usual, stored.pop(name))
    return stored


def _describe(shape: Shape, dropout: float) -> Json:
    return {
        "hidden_size": shape.d_model,
        "intermediate_size": shape.d_ff,
        "num_attention_heads": shape.heads,
        "num_hidden_layers": shape.encoder_layers,
        "hidden_dropout_prob": dropout,
        "attention_probs_dropout_prob": 0.0,
    }


FAMILY = Family(
    defaults={
        "vocab_size": 30522,
        "hidden_size": 768,
        "num_hidden_layers": 12,
        "num_attention_heads": 12,
        "intermediate_size": 3072,
        "hidden_act": "gelu",
        "max_position_embeddings": 512,
        "type_vocab_size": 2,
        "layer_norm_eps": 1e-12,
    },
    config=config,
    names=lambda config: names("bert.", BODY, _HEAD),
    shared="bert.embeddings.word_embeddings.weight",
    tied=lambda options: ("encoder.embedding.weight", "encoder.logits.weight"),
    body="bert.",
    ignored=(
        "*.embeddings.position_ids",
        "*.embeddings.token_type_ids",
        "*.pooler.*",
        "cls.seq_relationship.*",
        "*classifier.*",
        "*qa_outputs.*",
    ),
    standardise=_standardise,
    masked_model="BertForMaskedLM",
    tokenizer_files=((TOKENIZER_JSON,), WORD_PIECES),
    tokenizer=partial(read_tokenizer, "Bert"),
    describe=_describe,
)
