"""Puts any checkpoint on any backend, and drives `transformers` as the oracle."""

from functools import cache

import numpy as np

from regard.api import Model
from regard.backends.cpu.backend import CpuBackend
from regard.backends.cpu.targets import INSTRUCTION_SETS, Target, available
from regard.backends.reference_backend import ReferenceBackend
from regard.checkpoints import open_checkpoint
from regard.step import ALL_LOGITS, CROSS_ATTENTION, NO_PARENT, Step


def _runnable(name, precision):
    """On a CPU that lacks the instructions, the same tiles with an emulated product."""
    instructions = INSTRUCTION_SETS[name]
    return Target(instructions, precision, emulated=instructions not in available()).name


INT8_TARGETS = [_runnable(name, "int8") for name in INSTRUCTION_SETS if name != "portable"]
FLOAT_TARGETS = [_runnable(name, "float32") for name in ("avx512vnni", "avx2", "portable")]  # one of each shape
TORCH, TORCH_BFLOAT16 = "pytorch-float32", "pytorch-bfloat16"


@cache
def load_on(model, backend, threads=2):
    """`backend` is "reference", a CPU target's name, or one of the GPU's backend, which here runs on the CPU."""
    checkpoint = open_checkpoint(model)
    if backend == "reference":
        return Model(checkpoint, ReferenceBackend(checkpoint.config, checkpoint.weights()), threads)
    if backend in (TORCH, TORCH_BFLOAT16):
        import torch

        from regard.backends.pytorch.backend import TorchBackend

        dtype = torch.float32 if backend == TORCH else torch.bfloat16
        on_torch = TorchBackend(checkpoint.config, checkpoint.weights(), torch.device("cpu"), dtype)
        return Model(checkpoint, on_torch, threads)
    target = Target.named(backend)
    cpu = CpuBackend(checkpoint.config, checkpoint.weights, checkpoint.path, checkpoint.fingerprint, target, threads)
    return Model(checkpoint, cpu, threads)


def force(backend, source, target):
    """Feeds a target to a backend step by step. Returns its logits, and its cross-attention: [tokens, ...] each."""
    stack = backend.config.decoder
    step = Step.allocate(1, 1, 1, stack.vocabulary, (stack.layers, stack.heads, len(source)))
    step.extras[0] = ALL_LOGITS | CROSS_ATTENTION
    runner = backend.runner(1)
    runner.admit(0, source)
    logits, attention = [], []
    for place, token in enumerate(target):
        step.tokens[0], step.parents[0] = token, 0 if place else NO_PARENT
        runner.step(step, 1)
        logits.append(step.logits[0].copy())
        attention.append(step.attention[0].copy())
    return np.stack(logits), np.stack(attention)


def relative_error(actual, expected):
    return np.abs(actual - expected).max() / np.abs(expected).max()


class Oracle:
    def __init__(self, model):
        import transformers

        self.tokenizer = transformers.AutoTokenizer.from_pretrained(model)
        self.model = transformers.AutoModelForSeq2SeqLM.from_pretrained(model, attn_implementation="eager")
        self.model.requires_grad_(False)

    def forward(self, source, target):
        import torch

        return self.model(
            torch.tensor([source]),
            decoder_input_ids=torch.tensor([target]),
            output_attentions=True,
            output_hidden_states=True,
            use_cache=False,
        )

    def generate(self, prompt, **options):
        """Each hypothesis's tokens, and its score if beams were used."""
        inputs = self.tokenizer(prompt, return_tensors="pt")
        output = self.model.generate(**inputs, return_dict_in_generate=True, output_scores=True, **options)
        if not hasattr(output, "sequences_scores"):
            return [(output.sequences[0, 1:].tolist(), None)]
        lengths = (output.beam_indices >= 0).sum(1).tolist()
        return [
            (tokens[1 : 1 + length], score)
            for tokens, length, score in zip(
                output.sequences.tolist(), lengths, output.sequences_scores.tolist(), strict=True
            )
        ]


oracle = cache(Oracle)


def one_stack_outputs(model, config, ids, **inputs):
    """What `transformers` computes for an encoder or a decoder alone, under the names of a trace."""
    import torch
    import transformers

    kind = "AutoModelForCausalLM" if config.decoder else "AutoModelForMaskedLM" if config.word_head else "AutoModel"
    theirs = getattr(transformers, kind).from_pretrained(model, attn_implementation="eager").requires_grad_(False)
    inputs = {name: torch.tensor([values]) for name, values in inputs.items()}
    output = theirs(torch.tensor([ids]), output_attentions=True, output_hidden_states=True, **inputs)
    tensors = {f"{layer}.self_attention.weights": weights for layer, weights in enumerate(output.attentions)}
    tensors |= {f"{layer}.output": states for layer, states in enumerate(output.hidden_states[1:-1])}
    tensors["output"] = output.hidden_states[-1]
    if kind != "AutoModel":
        tensors["logits"] = output.logits
    return {f"{config.last.name}.{name}": tensor[0].numpy() for name, tensor in tensors.items()}
