"""XLM-R: RoBERTa with one SentencePiece vocabulary for a hundred languages."""

from dataclasses import replace
from functools import partial

from regard.checkpoints.families import roberta
from regard.checkpoints.tokens.classes import read_tokenizer
from regard.checkpoints.tokens.pipeline import TOKENIZER_JSON

MODEL_TYPE = "xlm-roberta"

FAMILY = replace(
    roberta.FAMILY,
    defaults=roberta.FAMILY.defaults | {"vocab_size": 30522},
    masked_model="XLMRobertaForMaskedLM",
    tokenizer_files=((TOKENIZER_JSON,),),
    tokenizer=partial(read_tokenizer, "XLMRoberta"),
)
