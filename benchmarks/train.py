"""Trains with default settings, through the command, and scores on text that training never saw.

python benchmarks/train.py multi30k tatoeba few tuning memory
python benchmarks/train.py speed race --eole eole/bin/python     # eole_peer.py says how to install it
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import eole_peer
from workloads import DATA, machine

import regard
from regard.bleu import score_translations
from regard.corpora import open_corpus, source_keys

BASE = "google-t5/t5-small"


def train(files: list[Path], output: Path, *words: object) -> dict[str, Any]:
    """Runs `regard train`, and reports its time, speed and peak memory."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "regard", "train", *files, "-o", output, "--json", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        printed = child.stdout.read()
        peak = os.wait4(child.pid, 0)[2].ru_maxrss / 1024
    seconds, result = time.perf_counter() - start, json.loads(printed)
    log = [json.loads(line) for line in (output / "metrics.jsonl").read_text().splitlines()]
    speed = statistics.median(record["tokens_per_second"] for record in log)
    print(f"  {seconds:.1f} s, {result['steps']:,} steps, {speed:,.0f} target tokens/s, peak {peak:,.0f} MB")
    return result | {"speed": speed}


def report(label: str, model: Path | str, files: list[Path], **options: Any) -> None:
    scores = regard.evaluate(model, files, **options)
    print(f"  {label}: BLEU {scores.bleu:.2f}, chrF {scores.chrf:.2f}, {scores.overlap or 0} seen in training")


def multi30k_files(options: argparse.Namespace, name: str) -> list[Path]:
    return [options.data / "multi30k" / f"{name}.{language}" for language in ("en", "de")]


def write_pairs(path: Path, pairs: Any) -> list[Path]:
    files = [path.with_suffix(".src"), path.with_suffix(".tgt")]
    with files[0].open("w", encoding="utf-8") as sources, files[1].open("w", encoding="utf-8") as targets:
        for source, target in pairs:
            sources.write(f"{source}\n")
            targets.write(f"{target}\n")
    return files


def multi30k(options: argparse.Namespace, folder: Path, minutes: float = 20) -> None:
    """The published setting: lower-cased and tokenised, beam 5."""
    corpus, valid, test = (multi30k_files(options, f"{name}.tok") for name in ("train", "val", "test2016"))
    train(corpus, folder / "model", "--valid", *valid, "--minutes", options.minutes or minutes)
    report("val", folder / "model", valid, beam=5, tokenize="none")
    report("test2016", folder / "model", test, beam=5, tokenize="none")


def tatoeba(options: argparse.Namespace, folder: Path) -> None:
    """One source in a hundred is the test set, with its first translation as the one reference."""
    pairs = list(open_corpus(options.data / "tatoeba" / "en-fr.tsv.gz").pairs())
    keys = source_keys(source for source, _ in pairs).tolist()
    test = {key: pair for key, pair in reversed(list(zip(keys, pairs, strict=True))) if key % 100 == 0}
    corpus = write_pairs(folder / "train", (pair for key, pair in zip(keys, pairs, strict=True) if key not in test))
    train(corpus, folder / "model", "--minutes", options.minutes or 20)
    files = write_pairs(folder / "test", test.values())
    report(f"{len(test):,} held out", folder / "model", files)
    report(f"{BASE}, for scale", BASE, files, to="fr")


def few(options: argparse.Namespace, folder: Path) -> None:
    """2,000 pairs of Multi30k as people write them, with no budget given."""
    pairs = random.Random(0).sample(list(open_corpus(multi30k_files(options, "train")).pairs()), 2000)
    train(write_pairs(folder / "train", pairs), folder / "model")
    report("test2016", folder / "model", multi30k_files(options, "test2016"))


def tuning(options: argparse.Namespace, folder: Path) -> None:
    corpus, valid, test = (multi30k_files(options, name) for name in ("train", "val", "test2016"))
    train(corpus, folder / "model", "-m", BASE, "--valid", *valid, "--minutes", options.minutes or 10)
    news = [options.data / "ntrex" / f"news.{language}" for language in ("en", "de")]
    for label, files in {"test2016": test, "news": news}.items():
        report(f"{label} before", BASE, files)
        report(f"{label} after", folder / "model", files)


def memory(options: argparse.Namespace, folder: Path) -> None:
    """As many pairs as WMT's English-German, and as long: each joins two of Multi30k's."""
    pairs, chance = list(open_corpus(multi30k_files(options, "train")).pairs()), random.Random(0)
    twos = (chance.choices(pairs, k=2) for _ in range(4_500_000))
    corpus = write_pairs(folder / "train", ((f"{a[0]} {b[0]}", f"{a[1]} {b[1]}") for a, b in twos))
    train(corpus, folder / "model", "--size", "tiny", "--steps", 200)


def like_ours(folder: Path) -> dict[str, Any]:
    """What Eole needs to train the same model on the same batches."""
    recipe = json.loads((folder / "training" / "run.json").read_text())["recipe"]
    return recipe["design"]["shape"] | {"vocabulary": recipe["design"]["vocabulary"], "batch": recipe["batch"]}


def speed(options: argparse.Namespace, folder: Path) -> None:
    """Eole gets the best of its ways to compute."""
    corpus, seconds = multi30k_files(options, "train.tok"), 60 * (options.minutes or 0.75)
    words = ["--size", "tiny", "--batch", 4096, "--precision", options.precision, "--minutes", seconds / 60]
    ours = train(corpus, folder / "model", *words)["speed"]
    same = like_ours(folder / "model") | {"seconds": seconds, "bfloat16": options.precision == "bfloat16"}
    for settings in map(json.loads, options.eole_settings):
        theirs = eole_peer.train(options.eole, corpus[0].parent, folder / "eole", **same | settings)
        print(f"  Eole with {settings}: {theirs:,.0f} target tokens/s; regard is {ours / theirs:.1f} times as fast")


def race(options: argparse.Namespace, folder: Path) -> None:
    """regard for three minutes in all, and Eole for ten of training alone."""
    multi30k(options, folder, 3)
    same = like_ours(folder / "model") | {"seconds": 600, "bfloat16": options.precision == "bfloat16"}
    settings = json.loads(options.eole_settings[0])
    theirs = eole_peer.train(options.eole, options.data / "multi30k", folder / "eole", **same | settings)
    sources, references = zip(*open_corpus(multi30k_files(options, "test2016.tok")).pairs(), strict=True)
    scores = score_translations(eole_peer.translate(options.eole, folder / "eole", sources), references, "de", "none")
    print(f"  Eole with {settings}, at {theirs:,.0f} target tokens/s: test2016 BLEU {scores.bleu:.2f}")


def main() -> None:
    trials = {trial.__name__: trial for trial in (multi30k, tatoeba, few, tuning, memory, speed, race)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trials", nargs="+", choices=trials)
    parser.add_argument("--data", type=Path, default=DATA.parent, help="a folder with multi30k, tatoeba and ntrex")
    parser.add_argument("--minutes", type=float, help="in place of each trial's own")
    parser.add_argument("--precision", choices=["bfloat16", "float32"], default="bfloat16", help="for Eole's trials")
    parser.add_argument("--eole", type=Path, help="the Python of Eole's environment")
    parser.add_argument("--eole-settings", nargs="+", default=['{"relative": true}'], help="for eole_peer.train")
    options = parser.parse_args()
    print(machine(avx2=False))
    for name in options.trials:
        print(f"{name}:", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            trials[name](options, Path(folder))
        sys.stdout.flush()


if __name__ == "__main__":
    main()
