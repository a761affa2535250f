"""Decoding and training on a GPU, beside the peers. It needs no network: the text and the weights are random.

python benchmarks/gpu.py --peak 989          # the card's dense bfloat16 teraflops, from its data sheet
python benchmarks/gpu.py --device cpu --small     # only shows that this script works
"""

import argparse
import json
import math
import random
import statistics
import string
import tempfile
import time
from dataclasses import replace
from importlib.util import find_spec
from itertools import accumulate, cycle
from pathlib import Path
from typing import NamedTuple

import torch
import transformers
from workloads import WORKLOADS, Workload, ctranslate2_folder, machine, marian_sizes, read_lines, trial_for

import regard
from regard.checkpoints import open_checkpoint
from regard.parameters import shapes
from regard.training import gpu_learner
from regard.training.parameters import is_multiplied


class Scale(NamedTuple):
    name: str
    workload: Workload
    batches: list[int]  # in sentences; each peer gets its best
    pairs: int
    size: str
    batch: int  # in tokens
    steps: int


FORCED = {"min_new_tokens": 30, "max_new_tokens": 30}  # random weights don't know when to end
BASE = Workload(marian_sizes(512, 6, 8, 2048, 37_000, "relu"), list, FORCED, file=4096, single=64)
TOY = Workload(marian_sizes(64, 1, 2, 128, 6100, "relu"), list, FORCED, file=8, single=2)
FULL = Scale("gpu-base", BASE, [64, 256, 1024], 400_000, "base", 25_000, 300)
SMALL = Scale("gpu-small", TOY, [8], 1000, "tiny", 512, 8)


def write_text(folder: Path, lines: int) -> None:
    """Made-up words with Zipf's frequencies, in sentences whose lengths vary as those of news do."""
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9))) for _ in range(40_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    lengths = [min(80, 3 + int(chance.gammavariate(3, 6))) for _ in range(lines)]
    for language in ("en", "de"):
        text = (" ".join(chance.choices(words, cum_weights=weights, k=length)) for length in lengths)
        (folder / f"news.{language}").write_text("".join(f"{line}\n" for line in text))


def decoding(scale: Scale, data: Path, device: str, precision: str) -> None:
    WORKLOADS[scale.name] = scale.workload
    peers = {"transformers": ""}
    if find_spec("ctranslate2") and device != "mps":
        peers["ctranslate2"] = str(ctranslate2_folder(scale.name, data, precision))
    for label, count, batches in ("file", scale.workload.file, scale.batches), ("single", scale.workload.single, [1]):
        trial = trial_for(scale.name, data, count, 4, device=device, precision=precision, one_at_a_time=batches == [1])
        ours = trial.run().speed
        print(f"{label}, beam 4: regard {ours:,.0f} target tokens/s", flush=True)
        for peer, converted in peers.items():
            theirs, speeds = replace(trial, engine=peer, converted=converted, threads=0), {}
            for batch in batches:
                try:
                    speeds[batch] = replace(theirs, batch=batch).run().speed
                except RuntimeError as error:  # out of memory, or built for another CUDA
                    print(f"  {peer} failed in batches of {batch}: {str(error).strip().splitlines()[-1]}")
            if speeds:
                batch, speed = max(speeds.items(), key=lambda item: item[1])
                print(f"  {peer} {speed:,.0f} in batches of {batch}; regard is {ours / speed:.1f} times as fast")


def plain_loop(folder: Path, scale: Scale, data: Path, device: str, precision: str) -> float:
    """The same model in `transformers`, on batches that are sorted by length and ready on the device."""
    tokenizer, model = (
        kind.from_pretrained(folder) for kind in (transformers.AutoTokenizer, transformers.AutoModelForSeq2SeqLM)
    )
    sides = (tokenizer(read_lines(data, language)[:100_000]).input_ids for language in ("en", "de"))
    groups, tokens = [[]], 0
    for pair in sorted(zip(*sides, strict=True), key=lambda pair: len(pair[1])):
        if tokens >= scale.batch:
            groups, tokens = [*groups, []], 0
        groups[-1].append(pair)
        tokens += len(pair[1])

    def padded(sentences: tuple[list[int], ...], filler: int) -> torch.Tensor:
        return torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, sentences)), True, filler).to(device)

    batches = []
    for group in random.Random(0).sample(groups, len(groups)):
        sources, targets = zip(*group, strict=True)
        batches.append((padded(sources, tokenizer.pad_token_id), padded(targets, -100), sum(map(len, targets))))
    optimiser = torch.optim.Adam(model.to(device).train().parameters(), 1e-4, (0.9, 0.98), fused=True)

    def run(steps: int) -> float:
        start, tokens = time.perf_counter(), 0
        for _, (sources, labels, count) in zip(range(steps), cycle(batches)):
            with torch.autocast(device, torch.bfloat16, enabled=precision == "bfloat16"):
                loss = model(sources, sources != tokenizer.pad_token_id, labels=labels).loss
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
            tokens += count
        loss.item()
        return tokens / (time.perf_counter() - start)

    run(scale.steps // 2)  # warms up on the same shapes
    return run(scale.steps // 2)


def training(scale: Scale, data: Path, device: str, precision: str, peak: float | None) -> None:
    gpu_learner.COMPILED_STEPS = 0  # as in a long run
    folder, files = data / "model", [data / "news.en", data / "news.de"]
    method = {"recipe": "paper", "size": scale.size, "batch": scale.batch, "steps": scale.steps}
    regard.train(files, folder, **method, device=device, precision=precision, quiet=True)
    log = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    ours = statistics.median(record["tokens_per_second"] for record in log[len(log) // 2 :])
    print(f"training: regard {ours:,.0f} target tokens/s", flush=True)
    if peak:  # each weight of a linear map takes a multiply and an add, once forward and twice back
        sizes = shapes(open_checkpoint(folder).config)
        weights = sum(math.prod(shape) for name, shape in sizes.items() if is_multiplied(name))
        print(f"  {6 * weights * ours / (peak * 1e12):.0%} of the peak")
    theirs = plain_loop(folder, scale, data, device, precision)
    print(f"  transformers {theirs:,.0f}; regard is {ours / theirs:.1f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=["cuda", "mps", "cpu"], default="cuda")
    parser.add_argument("--small", action="store_true", help="a toy model and a few sentences")
    parser.add_argument("--only", choices=["decoding", "training"])
    parser.add_argument("--peak", type=float, help="in teraflops, to report training's share of it")
    options = parser.parse_args()
    scale, device = SMALL if options.small else FULL, options.device
    precision = "float32" if device == "cpu" else "bfloat16"
    print(f"{torch.cuda.get_device_name() if device == 'cuda' else device}, {precision}; {machine(avx2=False)}")
    with tempfile.TemporaryDirectory() as folder:
        write_text(data := Path(folder), scale.pairs)
        if options.only != "training":
            decoding(scale, data, device, precision)
        if options.only != "decoding":
            training(scale, data, device, precision, options.peak)


if __name__ == "__main__":
    main()
