"""How a search picks tokens. The fields mean what their namesakes in `transformers` do."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Sampling:
    """The defaults draw from the model's own distribution."""

    temperature: float = 1.0
    top_k: int = 0  # 0: no limit
    top_p: float = 1.0


@dataclass(frozen=True)
class Settings:
    """Lengths count new tokens: the end token is one, and the decoder's start token isn't."""

    start: int
    ends: tuple[int, ...]

    beam: int = 1
    length_penalty: float = 1.0
    early_stopping: bool | Literal["never"] = False
    sampling: Sampling | None = None  # only with a beam of 1

    max_new_tokens: int | None = None  # None: the checkpoint sets no limit
    min_new_tokens: int = 0  # the end tokens are banned until this many have been made
    max_length: int | None = None  # a decoder alone may have these instead, which also count its prompt
    min_length: int = 0

    forced_start: tuple[int, ...] = ()  # the first new tokens, such as the target language's
    forced_end: int | None = None  # the last token of an output that reaches max_new_tokens

    banned: tuple[tuple[int, ...], ...] = ()  # sequences of tokens that may not be completed
    no_repeat_ngram: int = 0
    repetition_penalty: float = 1.0
    renormalize: bool = False
