"""Times the making of a page and each click in it, and compares real models' traces with `transformers`."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from workloads import machine

import regard

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browser import launched, watched
from harness import one_stack_outputs, oracle, relative_error

TIMED = {"google-bert/bert-base-uncased": None, "google-t5/t5-small": "de"}
COMPARED = [*TIMED, "distilbert/distilgpt2", "FacebookAI/xlm-roberta-base"]
STORY = (
    "The old ferry left the harbour at dawn with a load of apples, two horses and a teacher who had never seen the "
    "sea, while her sister stayed behind to mend the roof, feed the animals and answer the letters of each week. "
)

# The browser's own time from each press to the frame that shows its result. It reports none under 16 ms.
OBSERVE = """() => {
  window.slowest = 16;
  const note = (list) => (slowest = Math.max(slowest, ...list.getEntries().map((entry) => entry.duration)));
  new PerformanceObserver(note).observe({ type: "event", durationThreshold: 16 });
}"""


def text_of(model: regard.Model, to: str | None, tokens: int) -> str:
    """The shortest part of the story, told over and over, with this many tokens."""
    coder, words = model.checkpoint.task(None, to) if to else model.checkpoint.tokenizer, STORY.split() * 20
    texts = (" ".join(words[:count]) for count in range(len(words)))
    return next(text for text in texts if len(coder.encode([text])[0]) >= tokens)


def clicks(tab) -> list[float]:
    """Every step, with another token, layer and head at each; then every view."""
    times: list[float] = []

    def click(*selectors: str) -> None:
        for selector in selectors:
            tab.click(selector)
            tab.wait_for_timeout(150)  # for the report
            times.append(tab.evaluate("[slowest, (slowest = 16)][0]"))

    tab.evaluate(OBSERVE)
    while tab.get_attribute("#next", "aria-disabled") == "false":
        click("#next", f"#{['token', 'layer', 'head'][len(times) % 3]}-{len(times) % 5}")
    click("#view-1")
    translates = tab.locator("#view-2").count()
    for site in [["#attention-1"], ["#attention-0"], ["#attention-2"]] if translates else [[]]:
        click(*site, "#token-9", '[data-source="layer 5, head 7"]')
    click(*(["#view-2"] if translates else []), "#view-0")
    return times


def speed(name: str, tokens: int, page: Path) -> None:
    to = TIMED[name]
    text = text_of(regard.load(name), to, tokens)
    command = [sys.executable, "-m", "regard", "explain", "-m", name, text, "-o", str(page)]
    command += ["--to", to] if to else []
    command += ["--target", text] if to and tokens > 100 else []  # its own output would stop early
    made = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.run(command, check=True)
        made.append(time.perf_counter() - start)
    with launched() as browser, watched(browser, offline=True, viewport={"width": 1360, "height": 900}) as tab:
        start = time.perf_counter()
        tab.goto(page.as_uri())
        opened, times = time.perf_counter() - start, clicks(tab)
    print(
        f"| {name} | {tokens} | {statistics.median(made):.1f} s | {page.stat().st_size / 1e6:.1f} MB | {opened:.1f} s "
        f"| {statistics.median(times):.0f} ms | {max(times):.0f} ms of {len(times)} |"
    )


def agreement(name: str) -> None:
    model = regard.load(name)
    trace = model.trace(text_of(model, TIMED.get(name), 40), TIMED.get(name))
    if trace.source_ids and trace.target_ids:
        output = oracle(name).forward(trace.source_ids, trace.target_ids)
        layers = {
            "encoder.{}.self_attention.weights": output.encoder_attentions,
            "decoder.{}.self_attention.weights": output.decoder_attentions,
            "decoder.{}.cross_attention.weights": output.cross_attentions,
            "encoder.{}.output": output.encoder_hidden_states[1:-1],
            "decoder.{}.output": output.decoder_hidden_states[1:-1],
        }
        expected = {key.format(n): each[0].numpy() for key, tensors in layers.items() for n, each in enumerate(tensors)}
    else:
        expected = one_stack_outputs(name, model.checkpoint.config, trace.source_ids + trace.target_ids)
    weights = max(np.abs(trace[key] - array).max() for key, array in expected.items() if key.endswith("weights"))
    states = max(relative_error(trace[key], array) for key, array in expected.items() if key.endswith("output"))
    print(f"| {name} | {weights:.0e} | {states:.0e} |")


def main() -> None:
    """The arguments are lengths in tokens. With none, the traces are compared."""
    print(f"{machine(False)}.")
    with tempfile.TemporaryDirectory() as folder:
        for tokens in map(int, sys.argv[1:]):
            for name in TIMED:
                speed(name, tokens, Path(folder, "page.html"))
    for name in [] if sys.argv[1:] else COMPARED:
        agreement(name)


if __name__ == "__main__":
    main()
