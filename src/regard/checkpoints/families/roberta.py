"""RoBERTa: BERT with byte pairs for tokens, and positions that count on from the padding token's id."""

from dataclasses import replace
from functools import partial

from regard.checkpoints.families import bert
from regard.checkpoints.family import require
from regard.checkpoints.folder import Json
from regard.checkpoints.tokens.classes import read_tokenizer
from regard.checkpoints.tokens.pipeline import TOKENIZER_JSON
from regard.checkpoints.tokens.plain import MERGES
from regard.config import Config

HEAD = {
    "head.hidden": "lm_head.dense",
    "head.norm": "lm_head.layer_norm",
    "logits.weight": "lm_head.decoder.weight",
    "logits.bias": "lm_head.bias",
}


def config(options: Json) -> Config:
    require(options, hidden_act="gelu")  # its head has that whatever the layers have, and a Config has one activation
    return replace(bert.config(options), max_positions=options["max_position_embeddings"] - _unused(options))


def _unused(options: Json) -> int:
    return int(options["pad_token_id"]) + 1


FAMILY = replace(
    bert.FAMILY,
    defaults=bert.FAMILY.defaults | {"vocab_size": 50265, "pad_token_id": 1},
    config=config,
    names=lambda config: bert.names("roberta.", bert.BODY, HEAD),
    shared="roberta.embeddings.word_embeddings.weight",
    body="roberta.",
    unused_positions=_unused,
    masked_model="RobertaForMaskedLM",
    tokenizer_files=((TOKENIZER_JSON,), MERGES),
    tokenizer=partial(read_tokenizer, "Roberta"),
)
