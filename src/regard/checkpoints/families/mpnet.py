"""MPNet: RoBERTa without segments, with BERT's word pieces, and with T5's relative bias beside its positions."""

from dataclasses import replace
from functools import partial

from regard.checkpoints.families import bert, roberta
from regard.checkpoints.family import require
from regard.checkpoints.folder import Json
from regard.checkpoints.tokens.classes import read_tokenizer
from regard.config import Config, Relative

_BODY = bert.BODY | {
    "relative_positions": "encoder.relative_attention_bias",
    "*.self_attention.query": "encoder.layer.*.attention.attn.q",
    "*.self_attention.key": "encoder.layer.*.attention.attn.k",
    "*.self_attention.value": "encoder.layer.*.attention.attn.v",
    "*.self_attention.output": "encoder.layer.*.attention.attn.o",
    "*.self_attention.norm": "encoder.layer.*.attention.LayerNorm",
}


def _config(options: Json) -> Config:
    require(options, relative_attention_num_buckets=32, pad_token_id=1)  # transformers uses these whatever is set
    return replace(roberta.config(options | {"type_vocab_size": 0}), relative=Relative())


FAMILY = replace(
    roberta.FAMILY,
    defaults=roberta.FAMILY.defaults | {"vocab_size": 30527},
    config=_config,
    names=lambda config: bert.names("mpnet.", _BODY, roberta.HEAD),
    shared="mpnet.embeddings.word_embeddings.weight",
    body="mpnet.",
    masked_model="MPNetForMaskedLM",
    tokenizer_files=bert.FAMILY.tokenizer_files,
    tokenizer=partial(read_tokenizer, "MPNet"),
)
