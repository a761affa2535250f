"""The Transformer of "Attention Is All You Need" (Vaswani et al., 2017). Sections are the paper's.

This is the only definition of the model. It holds no arrays, cache or hooks: what running it
means (computing, tracing, recording a fast program) is up to the `ops` that it is given.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import sqrt
from typing import Generic

from regard.config import Config, Stack
from regard.ops import Mask, Ops, Tensor, Tokens


@dataclass(frozen=True)
class Transformer(Generic[Tensor, Tokens]):
    config: Config
    ops: Ops[Tensor, Tokens]

    def __call__(self, source: Tokens, target: Tokens) -> Tensor:
        """Figure 1: after each target token, the logits of the next. [target tokens, vocabulary]

        A decoder alone (GPT-2) reads only the target. An encoder alone (BERT) reads only the source, and gives
        each token's vector or, if it has the head for that, the logits of the word that belongs there.
        """
        if self.config.decoder:
            memory = self.encode(source) if self.config.encoder else None
            return self.logits(self.decode(target, source, memory))
        x = self.encode(source)
        return self.logits(x) if self.config.word_head else x

    def encode(self, source: Tokens) -> Tensor:
        """Section 3.1, the encoder. [source tokens, d_model]"""
        stack = self.config.first
        self_attention = partial(self.attention, stack, Mask(source, source))
        feed_forward = partial(self.feed_forward, stack)

        x = self.embed(stack, source)
        for layer in range(stack.layers):
            x = self.add_and_norm(f"encoder.{layer}.self_attention", self_attention, x)
            x = self.add_and_norm(f"encoder.{layer}.feed_forward", feed_forward, x)
        return self.ops.norm("encoder.norm", x) if self.config.pre_norm else x

    def decode(self, target: Tokens, source: Tokens, memory: Tensor | None) -> Tensor:
        """Section 3.1, the decoder, which also attends to the encoder's output, if any. [target tokens, d_model]"""
        stack = self.config.last
        self_attention = partial(self.attention, stack, Mask(target, target, causal=True))
        cross_attention = partial(self.attention, stack, Mask(target, source), memory=memory)
        feed_forward = partial(self.feed_forward, stack)

        x = self.embed(stack, target)
        for layer in range(stack.layers):
            x = self.add_and_norm(f"decoder.{layer}.self_attention", self_attention, x)
            if memory is not None:
                x = self.add_and_norm(f"decoder.{layer}.cross_attention", cross_attention, x)
            x = self.add_and_norm(f"decoder.{layer}.feed_forward", feed_forward, x)
        return self.ops.norm("decoder.norm", x) if self.config.pre_norm else x

    def add_and_norm(self, name: str, sublayer: Callable[[str, Tensor], Tensor], x: Tensor) -> Tensor:
        """Section 3.1: LayerNorm(x + Sublayer(x)). Later models use x + Sublayer(LayerNorm(x))."""
        ops = self.ops
        if self.config.pre_norm:
            return ops.add(f"{name}.sum", x, ops.dropout(sublayer(name, ops.norm(f"{name}.norm", x))))
        return ops.norm(f"{name}.norm", ops.add(f"{name}.sum", x, ops.dropout(sublayer(name, x))))

    def attention(self, stack: Stack, mask: Mask[Tokens], name: str, x: Tensor, memory: Tensor | None = None) -> Tensor:
        """Section 3.2: Concat(head_1, ..., head_h) W_O, where a head is softmax(Q Kᵀ / sqrt(d_k)) V.

        Queries come from x. Keys and values come from `memory` or, in self-attention, from x too.
        """
        config, ops = self.config, self.ops
        attended = x if memory is None else memory

        query = ops.linear(f"{name}.query", x, stack.heads * stack.d_k)
        key = ops.linear(f"{name}.key", attended, stack.heads * stack.d_k)
        value = ops.linear(f"{name}.value", attended, stack.heads * stack.d_k)

        scale = 1 / sqrt(stack.d_k) if config.scale_scores else 1.0
        bias = f"{stack.name}.relative_positions" if config.relative and memory is None else None
        heads = ops.attend(name, query, key, value, stack=stack, mask=mask, scale=scale, bias=bias)
        return ops.linear(f"{name}.output", heads, config.d_model)

    def feed_forward(self, stack: Stack, name: str, x: Tensor) -> Tensor:
        """Section 3.3: max(0, x W_1 + b_1) W_2 + b_2. Later models change the activation, or gate it."""
        ops = self.ops
        hidden = ops.activate(f"{name}.activated", ops.linear(f"{name}.hidden", x, stack.d_ff))
        if self.config.gated:
            hidden = ops.multiply(f"{name}.gated", hidden, ops.linear(f"{name}.gate", x, stack.d_ff))
        return ops.linear(f"{name}.output", hidden, self.config.d_model)

    def embed(self, stack: Stack, tokens: Tokens) -> Tensor:
        """Sections 3.4 and 3.5: each token's embedding times sqrt(d_model), plus its position's."""
        config, ops = self.config, self.ops
        scale = sqrt(config.d_model) if config.scale_embeddings else 1.0
        x = ops.embed(f"{stack.name}.embedding", tokens, stack.vocabulary, scale)
        if config.positions:
            x = ops.add_positions(f"{stack.name}.positions", x, tokens)
        if config.norm_embeddings:
            x = ops.norm(f"{stack.name}.embedding_norm", x)
        return ops.dropout(x)

    def logits(self, x: Tensor) -> Tensor:
        """Section 3.4: the linear map to the vocabulary, whose softmax predicts a token. BERT adds a layer first."""
        config, ops, stack = self.config, self.ops, self.config.last
        if config.word_head:
            x = ops.activate("encoder.head.activated", ops.linear("encoder.head.hidden", x, config.d_model))
            x = ops.norm("encoder.head.norm", x)
        scale = 1 / sqrt(config.d_model) if config.scale_logits else 1.0
        return ops.project(f"{stack.name}.logits", x, stack.vocabulary, scale)
