"""The page for one run: its tokens, predictions and alignment, and what any change to it moved."""

from dataclasses import asdict
from typing import Any, Unpack

import numpy as np

from regard import tracing
from regard.backends.reference import INTACT, softmax
from regard.checkpoints import Checkpoint
from regard.checkpoints.tokens.vocabulary import Vocabulary
from regard.config import Sinusoidal, Stack
from regard.errors import CheckpointError, UsageError
from regard.explorer import packing
from regard.explorer.labels import labels
from regard.explorer.page import WINDOW, Page, Table
from regard.parameters import Floats
from regard.text.alignment import Spans, token_alignment, token_spans
from regard.tracing import Changes, Trace

CANDIDATES = 8

Facts = dict[str, Any]


def walk(
    checkpoint: Checkpoint,
    text: str,
    source: list[int],
    target: list[int],
    following: list[int],
    given: bool,
    **changes: Unpack[Changes],
) -> Page:
    """`following` has the token that comes after each of the target's. If `given`, the model didn't choose them."""
    if not text.strip() or not (source or target):
        raise UsageError("The text is empty. Give a sentence to explain.")
    config, tokenizer = checkpoint.config, checkpoint.tokenizer
    trace = tracing.trace(checkpoint, source, target, **changes)
    for name, array in trace.items():
        if not name.endswith(".scaled") and not np.isfinite(array).all():
            raise CheckpointError(f"{checkpoint.name} first gives NaN or infinity at {name}. Use `trace` to see why.")
    arrays = dict(packing.activations(trace)) | dict(packing.parameters(checkpoint, trace))
    read, written = (
        labels(tokenizer.source.vocabulary, source),
        labels(tokenizer.target.vocabulary, target + following[-1:]),
    )
    facts: Facts = {
        "model": checkpoint.name,
        "config": asdict(config) | {"sinusoidal": isinstance(config.positions, Sinusoidal)},
        "window": WINDOW,
        "text": text,
        "given": given or not source,
        "encoder": {"ids": source, "pieces": trace.source_tokens, "labels": read},
        "decoder": {"ids": target, "pieces": trace.target_tokens, "labels": written[: len(target)]},
        "following": written[1 : len(following) + 1],
        "muted": sorted(trace.ablation.muted),
        "hidden": sorted(trace.ablation.hidden),
        "positions": trace.ablation.positions,
    }

    logits, expected = f"{config.last.name}.logits", following if target else source
    if logits in trace:
        facts["predictions"] = _predictions(tokenizer.target.vocabulary, trace[logits], expected)
    if trace.ablation != INTACT:
        intact = tracing.trace(checkpoint, source, target)
        for stack in config.stacks:
            outputs = (f"{stack.name}.{layer}.output" for layer in range(stack.layers))
            arrays[f"{stack.name}.moved"] = np.stack([trace.moved(intact, name) for name in outputs])
        if logits in trace:
            facts["intact"] = _predictions(tokenizer.target.vocabulary, intact[logits], expected)

    if source and target:
        facts["output"] = tokenizer.decode(following)
        arrays["alignment"] = _alignment(
            trace, config.last, token_spans(tokenizer.source.vocabulary.decode, source, text)
        )
        table = Table("Which source token each output token stands for", facts["following"], read, arrays["alignment"])
    else:
        tokens, weights = facts[config.first.name]["labels"], _weights(trace, config.first, "self_attention")
        table = Table("What each token reads, over all layers and heads", tokens, tokens, weights.mean((0, 1)))
    return Page(text, "explain.js", facts, arrays, [table])


def _weights(trace: Trace, stack: Stack, kind: str) -> Floats:  # [layers, heads, queries, keys]
    return np.stack([trace[f"{stack.name}.{layer}.{kind}.weights"] for layer in range(stack.layers)])


def _alignment(trace: Trace, decoder: Stack, spans: Spans) -> Floats:  # [target tokens, source tokens]
    """A prefix, a special token or a hidden one is left out, since balancing the columns would give it a share."""
    seen = [place for place in range(len(trace.source_ids)) if place not in trace.ablation.hidden]
    seen = [place for place in seen if spans[place, 0] < spans[place, 1]] or seen
    shares = np.zeros((len(trace.target_ids), len(trace.source_ids)), np.float32)
    shares[:, seen] = token_alignment(_weights(trace, decoder, "cross_attention")[..., seen])
    return shares


def _predictions(vocabulary: Vocabulary, logits: Floats, expected: list[int]) -> list[list[Facts]]:
    """At each place, the likeliest tokens, and then the expected one if it isn't among them."""
    places = []
    for place, row in enumerate(logits):
        best = np.argpartition(-row, min(CANDIDATES, len(row) - 1))[:CANDIDATES]
        wanted, chances = expected[place : place + 1], softmax(row)
        places.append(
            [
                {
                    "id": token,
                    "label": labels(vocabulary, [token])[0],
                    "logit": float(row[token]),
                    "chance": float(chances[token]),
                    "expected": token in wanted,
                }
                for token in sorted({*best.tolist(), *wanted}, key=lambda token: (-row[token], token))
            ]
        )
    return places
