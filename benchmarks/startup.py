"""Times a process from its start to its first translation, with t5-small already downloaded."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from workloads import machine

from regard.checkpoints import open_checkpoint

MODEL, TEXT = "google-t5/t5-small", "The cat sleeps."
REGARD = [sys.executable, "-m", "regard", "translate", "-m", MODEL, "--to", "de", TEXT]
TRANSFORMERS = f"""
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained({MODEL!r}, local_files_only=True)
model = AutoModelForSeq2SeqLM.from_pretrained({MODEL!r}, local_files_only=True)
inputs = tokenizer("translate English to German: " + {TEXT!r}, return_tensors="pt")
print(tokenizer.decode(model.generate(**inputs, num_beams=4, max_new_tokens=50)[0]))
"""


def seconds(command: list[str], cache: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, env=os.environ | {"REGARD_CACHE": cache}, capture_output=True, check=True)
    return time.perf_counter() - start


def main() -> None:
    open_checkpoint(MODEL)
    with tempfile.TemporaryDirectory() as cache:
        first = seconds(REGARD, cache)
        rounds = [(seconds(REGARD, cache), seconds([sys.executable, "-c", TRANSFORMERS], cache)) for _ in range(5)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"{machine(False)}.")
    print(f"The very first run, which compiles and packs: {first:.1f} s")
    print(f"Later runs: {ours:.2f} s, against {theirs:.2f} s for transformers ({ours / theirs:.0%})")


if __name__ == "__main__":
    main()
