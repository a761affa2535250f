"""Vectors: speed beside ONNX Runtime and sentence-transformers, quality, and memory. Each trial runs by its name."""

import argparse
import csv
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache as once
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from engines import command_cost
from workloads import DATA, machine, read_lines

import regard
from regard import cache
from regard.checkpoints import open_checkpoint
from regard.cores import usable_cores
from regard.vectors.comparing import cosines, find_word
from regard.vectors.recipe import normalised
from regard.vectors.static.table import static_vectors

MINILM, BERT = "sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-uncased"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MODELS = {"minilm": MINILM, "bert-base": BERT}
COUNTS = {MINILM: (1000, 200, 48), BERT: (128, 40, 8)}  # sentences, queries, passages
PASSAGE = 250  # tokens

Engine = Callable[[list[str]], np.ndarray]


def quantised_file(model: str) -> str:
    """Xenova's or, where the hub won't give that, one made in the same way: dynamic int8, for each channel."""
    from huggingface_hub import hf_hub_download

    path = cache.folder() / "benchmarks" / f"{model.rpartition('/')[2]}-int8.onnx"
    if not path.exists():
        try:
            return hf_hub_download(f"Xenova/{model.rpartition('/')[2]}", "onnx/model_quantized.onnx")
        except OSError:
            path.parent.mkdir(parents=True, exist_ok=True)
            child = multiprocessing.get_context("spawn").Process(target=export, args=(model, path))
            child.start()
            child.join()
    return str(path)


def export(model: str, path: Path) -> None:
    import torch
    import transformers
    from onnxruntime.quantization import quantize_dynamic

    class States(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.body = transformers.AutoModel.from_pretrained(model, attn_implementation="eager")

        def forward(self, ids, mask, segments):
            bias = (mask[:, None, None, :].float() - 1) * 1e9
            return self.body.encoder(self.body.embeddings(ids, segments), attention_mask=bias)[0]

    names, ones = ["input_ids", "attention_mask", "token_type_ids"], torch.ones(2, 8, dtype=torch.int64)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        exact, rounded = Path(scratch, "float32.onnx"), Path(scratch, "int8.onnx")
        axes = {name: {0: "batch", 1: "tokens"} for name in names}
        inputs = (ones, ones.clone(), ones * 0)
        torch.onnx.export(States().eval(), inputs, exact, input_names=names, dynamic_axes=axes, dynamo=False)
        quantize_dynamic(exact, rounded, per_channel=True, reduce_range=True)
        rounded.replace(path)


@once
def session(model: str, threads: int):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(quantised_file(model), options)


def onnx_engine(model: str, workers: int, threads: int, batch: int) -> Engine:
    """Tokenised on all cores and sorted by length, for workers that share one session."""
    running, pool = session(model, threads), ThreadPoolExecutor(workers)
    side = checkpoint(model).tokenizer.source

    def pooled(group: list[list[int]]) -> np.ndarray:
        ids = np.zeros((len(group), len(group[0])), np.int64)
        for row, tokens in enumerate(group):
            ids[row, : len(tokens)] = tokens
        mask = (ids > 0).astype(np.int64)
        states = running.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})[0]
        return normalised((mask[:, None].astype(np.float32) @ states)[:, 0])

    def run(texts: list[str]) -> np.ndarray:
        if len(texts) == 1:
            return pooled(side.encode(texts))
        encoded = side.encode(texts, literal=True, bulk=True)
        order = np.argsort([-len(ids) for ids in encoded])
        groups = [[encoded[index] for index in order[start : start + batch]] for start in range(0, len(order), batch)]
        return np.concatenate(list(pool.map(pooled, groups)))[np.argsort(order)]

    return run


checkpoint = once(open_checkpoint)


@once
def sentence_transformer(model: str):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(model, device="cpu")


def rate(engine: Engine, texts: list[str], singly: bool) -> float:
    calls = [[text] for text in texts] if singly else [texts]
    time.sleep(0.1)  # the engine before may still have threads that spin
    engine(texts[: 1 if singly else 4])
    start = time.perf_counter()
    for call in calls:
        engine(call)
    return len(texts) / (time.perf_counter() - start)


def passages(model: str, lines: list[str], count: int) -> list[str]:
    text = " ".join(lines)
    starts = [start for start, _ in checkpoint(model).tokenizer.source.encode_with_spans(text).spans[1:-1]]
    return [text[starts[index * (PASSAGE - 2)] : starts[(index + 1) * (PASSAGE - 2)]] for index in range(count)]


def speed(arguments: argparse.Namespace) -> None:
    """Texts a second, tokenising included. The peer's settings are the best found on the very text that is timed."""
    model, cores = MODELS[arguments.model], arguments.threads or usable_cores()
    lines = [line.strip() for line in read_lines(arguments.data / "ntrex", "en")]
    sentences, queries, long = (max(int(count * arguments.scale), 2) for count in COUNTS[model])
    works = [  # with the batch sizes to try
        ("news sentences", lines[:sentences], [2, 4, 8, 16, 32, 64]),
        ("single queries", [" ".join(line.split()[:8]) for line in lines[:queries]], []),
        (f"{PASSAGE}-token passages", passages(model, lines, long), [1, 2, 4]),
        ("single passages", passages(model, lines, long // 2), []),
    ]
    ours = regard.load(model, threads=cores).embed
    print(f"{machine(False)}. {model} on {cores} threads, in texts a second.\n")
    rows = []
    for label, texts, batches in works:
        splits = [threads for threads in range(1, cores + 1) if cores % threads == 0]
        choices = [(cores // threads, threads, batch) for threads in splits for batch in batches]
        peers = {choice: onnx_engine(model, *choice) for choice in choices or [(1, threads, 1) for threads in splits]}
        best = max(peers, key=lambda choice: rate(peers[choice], texts, not batches))
        rounds = [[rate(engine, texts, not batches) for engine in (ours, peers[best])] for _ in range(arguments.rounds)]
        mine, theirs = map(statistics.median, zip(*rounds, strict=True))
        rows.append(
            f"| {label} | {mine:,.1f} | {theirs:,.1f} | {mine / theirs:.2f}× | {best[0]}×{best[1]}, {best[2]} |"
        )

    import torch  # last, so that its threads disturb nothing

    torch.set_num_threads(cores)
    print("| work | regard | ONNX Runtime int8 | ratio | its workers × threads, batch | sentence-transformers |")
    print("|---|--:|--:|--:|---|--:|")
    for row, (_, texts, batches) in zip(rows, works, strict=True):
        print(f"{row} {rate(sentence_transformer(model).encode, texts, not batches):,.1f} |", flush=True)


def fidelity(arguments: argparse.Namespace) -> None:
    model = MODELS[arguments.model]
    lines = read_lines(arguments.data / "ntrex", "en")[: int(COUNTS[model][0] * arguments.scale)]
    exact = normalised(regard.load(model, precision="float32", threads=arguments.threads).embed(lines))
    engines = {
        "regard": regard.load(model, threads=arguments.threads).embed,
        "ONNX Runtime": onnx_engine(model, 1, 1, 16),
    }
    for name, engine in engines.items():
        found = (normalised(engine(lines)) * exact).sum(1)
        print(f"{name} int8, cosine to float32 on {len(lines)} lines: mean {found.mean():.4f}, least {found.min():.4f}")


def sts(arguments: argparse.Namespace) -> None:
    from scipy.stats import spearmanr

    with (arguments.data / "stsb/en-dev.csv").open(encoding="utf-8", newline="") as file:
        first, second, gold = map(list, zip(*csv.reader(file), strict=True))
    ours = regard.load(MINILM, threads=arguments.threads).embed
    for name, engine in {"regard int8": ours, "sentence-transformers": sentence_transformer(MINILM).encode}.items():
        found = (engine(first) * engine(second)).sum(1)
        print(f"STS-B dev, Spearman, {name}: {100 * spearmanr(found, list(map(float, gold))).statistic:.2f}")


def wic(arguments: argparse.Namespace) -> None:
    model = regard.load(BERT, threads=arguments.threads)

    def vector(sentence: str, index: str) -> np.ndarray:
        """The data counts words by spaces."""
        start = sum(len(word) + 1 for word in sentence.split(" ")[: int(index)])
        return next(word.vector for word in model.embed_words(sentence) if word.end > start)

    def similarity(line: str) -> float:
        _, _, indices, *sentences = line.split("\t")
        return cosines(list(map(vector, sentences, indices.split("-"))))[0, 1]

    def scored(part: str, share: float) -> tuple[np.ndarray, np.ndarray]:
        lines, gold = (
            (arguments.data / f"wic/{part}.{kind}.txt").read_text(encoding="utf-8").splitlines()[:: round(1 / share)]
            for kind in ("data", "gold")
        )
        return np.array(list(map(similarity, lines))), np.array(gold) == "T"

    def accuracy(part: str, threshold: float) -> float:
        found, same = parts[part]
        return np.mean((found >= threshold) == same)

    parts = {"train": scored("train", arguments.scale), "dev": scored("dev", 1)}
    for part, (found, _) in parts.items():  # dev's own threshold, which MirrorWiC's 68.5 has, isn't a held-out result
        best = max(found, key=partial(accuracy, part))
        print(
            f"WiC dev, at the best threshold on {len(found):,} {part} pairs ({best:.3f}): {accuracy('dev', best):.1%}"
        )


def senses(arguments: argparse.Namespace) -> None:
    model = regard.load(MULTILINGUAL, threads=arguments.threads)
    texts = [
        "Ma voiture est dans les bouchons",
        "Il y a des bouchons sur l'autoroute ce matin",
        "Les bouchons de champagne ont sauté",
    ]
    uses = [find_word("bouchons", model.embed_words(text), text) for text in texts]
    contextual = cosines([use.vector for use in uses])[0]
    static = cosines(static_vectors(model.checkpoint, [use.text for use in uses]))[0]
    for index in (1, 2):
        print(f"{texts[0]!r} and {texts[index]!r}: {contextual[index]:.3f} in context, {static[index]:.3f} static")
    print(f"king - man + woman in the table of {BERT}:", regard.load_words(BERT).near("king", "-man", "+woman", top=3))


def memory(arguments: argparse.Namespace) -> None:
    """The command's peak, on a hundredth of the lines and on all. A line is one word, to save time."""
    words = " ".join(read_lines(arguments.data / "ntrex", "en")).split()
    regard.load(MINILM)  # compiles and packs
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "lines.txt"), Path(scratch, "vectors.npy")
        for count in (int(10_000 * arguments.scale), int(1_000_000 * arguments.scale)):
            with source.open("w", encoding="utf-8") as file:
                file.writelines(f"{word}\n" for word in islice(cycle(words), count))
            threads = str(arguments.threads or usable_cores())
            seconds, peak = command_cost("embed", "-i", source, "-o", output, "--threads", threads)
            shape = np.load(output, mmap_mode="r").shape
            print(f"{count:,} lines to {shape}: {seconds:.0f} s, with a peak of {peak:.0f} MB", flush=True)


def main() -> None:
    trials = {trial.__name__: trial for trial in (speed, fidelity, sts, wic, senses, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="+", choices=trials)
    parser.add_argument("--model", choices=MODELS, default="minilm", help="for speed and fidelity")
    parser.add_argument("--data", type=Path, default=DATA.parent, help="a folder with ntrex/, stsb/ and wic/")
    parser.add_argument("--threads", type=int, help="for every engine; by default, one for each usable core")
    parser.add_argument("--rounds", type=int, default=3, help="the engines take turns, and the medians count")
    parser.add_argument("--scale", type=float, default=1, help="the share of the texts to use; dev sets stay whole")
    arguments = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false" if arguments.threads == 1 else "true"
    for name in arguments.trials:
        trials[name](arguments)


if __name__ == "__main__":
    main()
