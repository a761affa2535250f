"""Times regard beside CTranslate2 and transformers: text in, text out, each trial in a fresh process."""

import argparse
import json
import statistics
from dataclasses import dataclass, replace
from pathlib import Path

from engines import Trial
from workloads import WORKLOADS, add_common_arguments, ctranslate2_folder, environment_for, machine, trial_for

from regard.cores import usable_cores


@dataclass(frozen=True)
class Work:
    label: str
    beam: int
    precision: str = "int8"
    one_at_a_time: bool = False


WORKS = [
    Work("file, greedy", 1),
    Work("file, beam 4", 4),
    Work("one at a time, greedy", 1, one_at_a_time=True),
    Work("one at a time, beam 4", 4, one_at_a_time=True),
    Work("float32 file, greedy", 1, "float32"),
    Work("float32 file, beam 4", 4, "float32"),
]


def tuned(trial: Trial) -> Trial:
    """The peer's fastest threads and batch size, found on the very text that is timed."""
    cores, speeds = usable_cores(), {}

    def speed(choice: tuple[int, int, int]) -> float:
        if choice not in speeds:
            speeds[choice] = replace(trial, workers=choice[0], threads=choice[1], batch=choice[2]).run().speed
        return speeds[choice]

    splits = [count for count in range(1, cores + 1) if cores % count == 0]
    batch = 1 if trial.one_at_a_time else min(32, len(trial.prompts) // 2)
    layouts = [(1 if trial.one_at_a_time else cores // threads, threads, batch) for threads in splits]
    workers, threads, batch = max(layouts, key=speed)
    while not trial.one_at_a_time:
        neighbours = [size for size in (batch, batch // 2, batch * 2) if 1 <= size <= len(trial.prompts) // workers]
        best = max(neighbours, key=lambda size: speed((workers, threads, size)))
        if best == batch:
            break
        batch = best
    return replace(trial, workers=workers, threads=threads, batch=batch)


def measure(name: str, work: Work, arguments: argparse.Namespace) -> dict:
    workload = WORKLOADS[name]
    count = workload.single if work.one_at_a_time else workload.file
    ours = trial_for(name, arguments.data, count, work.beam, precision=work.precision, one_at_a_time=work.one_at_a_time)
    ours = replace(ours, environment=environment_for(arguments.avx2))
    replace(ours, prompts=ours.prompts[:1]).run()  # compiles and packs, which benchmarks/startup.py times

    converted = str(ctranslate2_folder(name, arguments.data, work.precision))
    peer = tuned(replace(ours, engine="ctranslate2", converted=converted))
    rounds = [(ours.run(), peer.run()) for _ in range(arguments.rounds)]
    row = {"model": name, "work": work.label, "settings": f"{peer.workers}×{peer.threads}, {peer.batch}"}
    for engine, outcomes in zip(("regard", "ctranslate2"), zip(*rounds, strict=True), strict=True):
        row[engine] = statistics.median(outcome.speed for outcome in outcomes)
        row[f"{engine} MB"] = statistics.median(outcome.megabytes for outcome in outcomes)
    if arguments.transformers and work.precision == "int8":
        row["transformers"] = replace(ours, engine="transformers", batch=min(32, count)).run().speed
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_arguments(parser, list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3, help="the engines take turns, and the medians count")
    parser.add_argument("--transformers", action=argparse.BooleanOptionalAction, default=True, help="in float32")
    parser.add_argument("--only", default="", help="only the kinds of work whose label begins like this")
    parser.add_argument("--json", type=Path, help="also add each row to this file, for benchmarks/chart.py")
    arguments = parser.parse_args()

    print(f"{machine(arguments.avx2)}. Target tokens a second.\n")
    print("| model | work | regard | CTranslate2 | ratio | its settings | transformers | peak MB, ours / its |")
    print("|---|---|--:|--:|--:|---|--:|--:|")
    for name in arguments.model:
        for work in (work for work in WORKS if work.label.startswith(arguments.only)):
            row = measure(name, work, arguments)
            slowest = f"{row['transformers']:,.0f}" if "transformers" in row else ""
            print(
                f"| {name} | {work.label} | {row['regard']:,.0f} | {row['ctranslate2']:,.0f} "
                f"| {row['regard'] / row['ctranslate2']:.1f}× | {row['settings']} | {slowest} "
                f"| {row['regard MB']:,.0f} / {row['ctranslate2 MB']:,.0f} |",
                flush=True,
            )
            if arguments.json:
                with arguments.json.open("a") as file:
                    print(json.dumps(row), file=file)


if __name__ == "__main__":
    main()
