"""Everything in which one Transformer differs from another. The defaults are the paper's."""

from dataclasses import dataclass
from typing import Literal

Activation = Literal["relu", "gelu", "gelu_tanh", "swish"]


@dataclass(frozen=True)
class Sinusoidal:
    """Fixed waves added to the embeddings (section 3.5), stored as all sines, then all cosines."""

    first: int = 0  # the position of a sequence's first token
    endpoint: bool = False  # whether the last frequency is exactly 1/10000


@dataclass(frozen=True)
class Learned:
    """A trained vector for each position, added to the embeddings."""

    segments: int = 0  # BERT also adds a vector for the token's segment. A text is all segment 0


@dataclass(frozen=True)
class Relative:
    """A trained bias on self-attention's scores, by the distance from query to key (T5, MPNet)."""

    buckets: int = 32
    max_distance: int = 128


@dataclass(frozen=True)
class Stack:
    """The sizes of the encoder or the decoder."""

    name: Literal["encoder", "decoder"]
    vocabulary: int
    layers: int = 6
    heads: int = 8
    d_k: int = 64
    d_ff: int = 2048


@dataclass(frozen=True)
class Config:
    encoder: Stack | None  # GPT-2 has none
    decoder: Stack | None  # BERT has none
    d_model: int = 512

    positions: Sinusoidal | Learned | None = Sinusoidal()
    relative: Relative | None = None
    max_positions: int = 512  # the longest sequence, in tokens, on either side

    norm: Literal["layer", "rms"] = "layer"
    norm_epsilon: float = 1e-5
    pre_norm: bool = False  # normalise before each sublayer and at the end of each stack
    norm_embeddings: bool = False

    activation: Activation = "relu"
    gated: bool = False
    biases: bool = True  # in the layers' linear maps
    logit_bias: bool = False
    word_head: bool = False  # BERT's, with which an encoder alone predicts masked words

    scale_embeddings: bool = True  # by sqrt(d_model)
    scale_scores: bool = True  # by 1 / sqrt(d_k)
    scale_logits: bool = False  # by 1 / sqrt(d_model)

    @property
    def stacks(self) -> tuple[Stack, ...]:
        return tuple(stack for stack in (self.encoder, self.decoder) if stack)

    @property
    def first(self) -> Stack:
        """The stack that reads the input: the encoder, if there is one."""
        return self.stacks[0]

    @property
    def last(self) -> Stack:
        """The stack that feeds the logits: the decoder, if there is one."""
        return self.stacks[-1]
