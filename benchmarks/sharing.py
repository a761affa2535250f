"""How regard shares a machine: beside a second copy, beside busy processes, when idle, and on Ctrl-C."""

import argparse
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from workloads import DATA, DATA_HELP, WORKLOADS, machine, trial_for

import regard
from regard.cores import usable_cores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help=DATA_HELP)
    data, workload = parser.parse_args().data, WORKLOADS["t5-small"]
    model = regard.load(workload.model)
    print(f"{machine(False)}. t5-small, beam 4. A fair share is 50% of the speed alone.")

    for label, count, single in [("a file", workload.file, False), ("one at a time", 3 * workload.single, True)]:
        trial = trial_for("t5-small", data, count, beam=4, one_at_a_time=single)
        alone = trial.run().speed
        with ThreadPoolExecutor() as pool:
            twins = [outcome.speed / alone for outcome in pool.map(lambda each: each.run(), [trial, trial])]
        busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(usable_cores())]
        try:
            loaded = trial.run().speed / alone
        finally:
            for process in busy:
                process.kill()
        print(
            f"{label}: two copies get {twins[0]:.0%} and {twins[1]:.0%}; with a busy loop for each core, {loaded:.0%}"
        )

    model.translate("The cat sleeps.", to="de")
    start = time.process_time()
    time.sleep(2)
    print(f"idle: {(time.process_time() - start) / 2:.2%} of a core")

    command = [sys.executable, "-m", "regard", "translate", "-m", workload.model, "--to", "de", "-i", data / "news.en"]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job would pass on ignoring it
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        time.sleep(1.5)
        process.send_signal(signal.SIGINT)
        start = time.perf_counter()
    print(f"Ctrl-C: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
