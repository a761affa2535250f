"""The words that a model would put in place of each mask."""

import re
from typing import NamedTuple

from regard import arguments
from regard.checkpoints import Checkpoint
from regard.errors import UsageError
from regard.native.structs import FloatRows, IntRows
from regard.step import Encoder
from regard.text.limits import encode_checked
from regard.vectors.encoders import Encoders

MOST = 1000  # candidates for a mask

_MASK = re.compile(r"\[MASK\]|<mask>")


class Candidate(NamedTuple):
    text: str
    probability: float


def fill_masks(encoders: Encoders, checkpoint: Checkpoint, text: str, top: int) -> list[list[Candidate]]:
    config, tokenizer = checkpoint.config, checkpoint.tokenizer
    if not config.word_head or tokenizer.mask is None:
        raise UsageError(
            f"{checkpoint.name} has no head that predicts masked words. "
            "Use a model that has, such as google-bert/bert-base-uncased."
        )
    top = min(arguments.count("top", top, most=MOST) or 5, config.first.vocabulary)
    (mask,) = tokenizer.pieces([tokenizer.mask])
    (ids,) = encode_checked(checkpoint, tokenizer.encode, [_MASK.sub(lambda _: mask, text)])
    if not (rows := [row for row, token in enumerate(ids) if token == tokenizer.mask]):
        raise UsageError("The text has no mask. Write [MASK] or <mask> in place of a word.")

    def predict(encoder: Encoder) -> tuple[IntRows, FloatRows]:
        return encoder.predict(encoder.encode([ids], [config.first.layers])[rows], top)

    def written(token: int) -> str:
        return tokenizer.source.vocabulary.decode([token]).strip() or tokenizer.pieces([token])[0]

    best, probabilities = encoders.run(predict)
    return [
        [Candidate(written(token), chance) for token, chance in zip(tokens, chances, strict=True) if token >= 0]
        for tokens, chances in zip(best.tolist(), probabilities.tolist(), strict=True)
    ]
