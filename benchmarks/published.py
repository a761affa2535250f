"""Compares published checkpoints with transformers: their tokens, a trace, and the CPU engine in both precisions."""

import argparse
import sys
from pathlib import Path

import numpy as np
import transformers

import regard

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from harness import Oracle, force, one_stack_outputs, relative_error

MODELS = """
    google-t5/t5-small google-t5/t5-base google/flan-t5-small google/flan-t5-base
    facebook/bart-large-cnn distilbert/distilgpt2 openai-community/gpt2
    google-bert/bert-base-uncased google-bert/bert-base-cased google-bert/bert-base-multilingual-cased
    distilbert/distilbert-base-uncased FacebookAI/roberta-base FacebookAI/xlm-roberta-base
    sentence-transformers/all-MiniLM-L6-v2 sentence-transformers/all-mpnet-base-v2
    sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 intfloat/e5-small-v2
    cross-encoder/ms-marco-MiniLM-L6-v2 dslim/bert-base-NER distilbert/distilbert-base-cased-distilled-squad
"""
TEXT = "The museum's new wing holds maps, clocks and a very old piano that nobody may play before 9:45 on Fridays."
TEXTS = [
    TEXT,
    "",
    "  Two  spaces,\ta tab\nand a line ",
    "Zoë met Núñez in Łódź and wrote 東京 🙂.",
    "ﬁne e\u0301 </s> [SEP]",
]


def encoder_errors(name: str, models: list[regard.Model]) -> list[float]:
    config, trace = models[0].checkpoint.config, models[0].trace(TEXT)
    expected = one_stack_outputs(name, config, trace.source_ids)
    states = [model.backend.encoder().encode([trace.source_ids], [config.first.layers]) for model in models]
    traced = max(relative_error(trace[key], array) for key, array in expected.items())
    return [traced, *(distance(each, expected["encoder.output"]) for each in states)]


def decoder_errors(name: str, models: list[regard.Model]) -> list[float]:
    config = models[0].checkpoint.config
    trace = models[0].trace(TEXT, target=TEXT if config.encoder else None)
    if config.encoder:
        expected = Oracle(name).forward(trace.source_ids, trace.target_ids).logits[0].numpy()
    else:
        expected = one_stack_outputs(name, config, trace.target_ids)["decoder.logits"]
    logits = [force(model.backend, trace.source_ids, trace.target_ids)[0] for model in models]
    errors = [distance(centred(each), centred(expected)) for each in logits]
    return [relative_error(trace["decoder.logits"], expected), *errors]


def centred(logits: np.ndarray) -> np.ndarray:
    """The softmax ignores what all of a row's logits share."""
    return logits - logits.mean(1, keepdims=True)


def distance(actual: np.ndarray, expected: np.ndarray) -> float:
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS.split(), help="names or folders")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    print("| model | same tokens | trace | float32 | int8 |\n|---|--:|--:|--:|--:|")
    for name in parser.parse_args().models:
        models = [regard.load(name, precision=precision, device="cpu") for precision in ("float32", "int8")]
        checkpoint, theirs = models[0].checkpoint, transformers.AutoTokenizer.from_pretrained(name)(TEXTS).input_ids
        same = sum(ours == ids for ours, ids in zip(checkpoint.tokenizer.encode(TEXTS), theirs, strict=True))
        traced, exact, rounded = (decoder_errors if checkpoint.config.decoder else encoder_errors)(name, models)
        print(f"| {name} | {same} of {len(TEXTS)} | {traced:.0e} | {exact:.0e} | {rounded:.1%} |", flush=True)


if __name__ == "__main__":
    main()
