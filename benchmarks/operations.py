"""Shows where one thread's time goes, by operation, beside the limits measured on this CPU."""

import argparse
import time
import timeit
from collections import defaultdict
from pathlib import Path

import numpy as np
from workloads import DATA, DATA_HELP, WORKLOADS, checkpoint_folder, read_lines

import regard
from regard.backends.cpu.program import RUN, SEAT_WORDS, Activation, Kind, Linear, Merge, Operand, Program
from regard.backends.cpu.workspace import Workspace


def describe(kind, op, rows):
    """An operation's label, its multiply-adds, and the bytes of weights, keys and values that it reads."""
    if kind in (Kind.LINEAR, Kind.SCAN):
        linear = op if kind == Kind.LINEAR else op.linear
        label = "vocabulary" if kind == Kind.SCAN else "linear, after a ReLU" if linear.x.rectified else "linear"
        return label, rows * linear.x.width * linear.width, linear.panels.nbytes
    if kind == Kind.ATTEND:
        seen, width = op.sight.count[:rows], 2 * op.memory.heads * op.memory.d_k
        distinct = seen[np.unique(op.sight.start[:rows], return_index=True)[1]].sum()
        label = "self-attention" if op.is_self else "cross-attention"
        return label, int(seen.sum()) * width, int(distinct) * width * op.memory.keys.itemsize
    labels = {Kind.PREPARE: "quantise", Kind.REMEMBER: "cache", Kind.CHOOSE: "shortlist"}
    return (labels | {Kind.ATTEND_WITHIN: "self-attention"}).get(kind, kind.name.lower()), 0, 0


class Stopwatch:
    """Stands in for a backend's `replay`, and runs each operation as a program of its own."""

    def __init__(self, replay):
        self.replay, self.alone, self.totals, self.own_time = replay, {}, defaultdict(lambda: np.zeros(3)), 0.0

    def __call__(self, program, rows):
        began = time.perf_counter()
        if program not in self.alone:
            self.alone[program] = [Program.of([op], program.seats) for op in program.recorded]
        times = [time.perf_counter()]
        for single in self.alone[program]:
            self.replay(single, rows)
            times.append(time.perf_counter())
        side = "decoder" if program.recorded[-1][0] == Kind.CHOOSE else "encoder"
        for (kind, op), seconds in zip(program.recorded, np.diff(times), strict=True):
            label, products, size = describe(kind, op, rows)
            self.totals[f"{side} {label}"] += (seconds, products, size)
        self.own_time += time.perf_counter() - began


def limits(target, replay):
    """The linear kernel at its best: in multiply-adds a second, and in bytes a second with one row on 1 GB."""
    space = Workspace()
    word, elements = (np.int32, 4) if target.precision == "int8" else (np.float32, 1)

    def per_second(rows, words, columns, repeats):
        codes, zeros = space.rows("codes", rows, words, word), space.array("zeros", rows, columns)
        panels = space.array("panels", columns // target.panel, words + words // RUN, target.panel, dtype=word)
        panels[:] = codes[:] = 1
        width = words * elements
        x = Operand(codes, width, target.run(width), codes, zeros, zeros, zeros[None], False, codes, zeros)
        op = Linear(
            x, columns, panels, zeros, zeros, Activation.NONE, Merge.NONE, zeros, space.rows("out", rows, columns)
        )
        program = Program.of([(Kind.LINEAR, op)] * repeats, space.array("seats", 1, SEAT_WORDS, dtype=np.int64))
        return repeats / min(timeit.repeat(lambda: replay(program, rows), number=1, repeat=8))

    return 48 * 512 * elements * 64 * per_second(48, 512, 64, 500), 2**30 * per_second(1, 512, 2**19, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=WORKLOADS, default="t5-small")
    parser.add_argument("--beam", type=int, default=1)
    parser.add_argument("--precision", choices=["int8", "float32"], default="int8")
    parser.add_argument("--one-at-a-time", action="store_true")
    parser.add_argument("--data", type=Path, default=DATA, help=DATA_HELP)
    arguments = parser.parse_args()

    workload = WORKLOADS[arguments.model]
    model = regard.load(checkpoint_folder(arguments.model, arguments.data), precision=arguments.precision, threads=1)
    prompts = workload.prompts(read_lines(arguments.data, "en"))
    batches = [[each] for each in prompts[: workload.single]] if arguments.one_at_a_time else [prompts[: workload.file]]

    def run():
        start = time.perf_counter()
        outputs = [each for batch in batches for each in model.generate(batch, beam=arguments.beam, **workload.options)]
        return time.perf_counter() - start, sum(len(each.token_ids) for each in outputs)

    run()
    seconds, tokens = run()
    model.backend.replay = stopwatch = Stopwatch(model.backend.replay)
    outside = run()[0] - stopwatch.own_time
    arithmetic, memory = limits(model.backend.target, stopwatch.replay)

    title = f"{arguments.model}, {model.backend.target.name}, beam {arguments.beam}"
    print(f"{title}: {tokens / seconds:,.0f} tokens a second on one thread")
    print(f"Limits: {arithmetic / 1e9:.0f} GMAC/s from the cache, {memory / 1e9:.0f} GB/s from memory\n")
    print(f"{'':32}{'µs/token':>9}{'share':>7}{'GMAC/s':>8}{'GB/s':>6}{'of limit':>10}")
    rows = {**stopwatch.totals, "search, scheduling and text": (outside, 0, 0)}
    total = sum(row[0] for row in rows.values())
    for label, (spent, products, size) in sorted(rows.items(), key=lambda item: -item[1][0]):
        least = max(products / arithmetic, size / memory)
        rates = f"{products / spent / 1e9:8.0f}{size / spent / 1e9:6.0f}{least / spent:10.0%}"
        print(f"{label:32}{spent / tokens * 1e6:9.1f}{spent / total:7.1%}{rates if products else ''}")


if __name__ == "__main__":
    main()
