"""Each engine behind one call, text in and text out, and a trial of one in a process of its own."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

Engine = Callable[[list[str]], list[tuple[str, int]]]  # each prompt's output, and its count of tokens


@dataclass(frozen=True)
class Trial:
    engine: str
    checkpoint: str
    prompts: list[str]
    options: dict[str, Any]
    precision: str = "int8"
    device: str = "cpu"
    one_at_a_time: bool = False
    workers: int = 1
    threads: int | None = None  # of each worker
    batch: int = 32
    converted: str = ""  # CTranslate2's folder
    environment: dict[str, str] = field(default_factory=dict)

    def run(self) -> "Outcome":
        child = subprocess.run(
            [sys.executable, __file__],
            input=json.dumps(asdict(self)),
            env=os.environ | self.environment,
            capture_output=True,
            text=True,
            check=False,
        )
        if child.returncode:
            raise RuntimeError(f"{self.engine} failed:\n{child.stderr}")
        return Outcome(**json.loads(child.stdout))


@dataclass(frozen=True)
class Outcome:
    texts: list[str]
    speed: float  # target tokens a second
    megabytes: float  # the process's peak


def regard(trial: Trial) -> Engine:
    import regard

    model = regard.load(trial.checkpoint, precision=trial.precision, device=trial.device, threads=trial.threads)
    return lambda prompts: [(each.text, len(each.token_ids)) for each in model.generate(prompts, **trial.options)]


def ctranslate2(trial: Trial) -> Engine:
    import ctranslate2

    from regard.checkpoints import open_checkpoint

    # It has no tokenizer. Ours is lighter and quicker than that of transformers, so it gets ours.
    tokenizer, options = open_checkpoint(trial.checkpoint).tokenizer, trial.options
    translator = ctranslate2.Translator(
        trial.converted,
        trial.device,
        compute_type=trial.precision,
        inter_threads=trial.workers,
        intra_threads=trial.threads,
    )
    pieces = json.loads(Path(trial.converted, "shared_vocabulary.json").read_bytes())
    ids = {piece: number for number, piece in enumerate(pieces)}

    def run(prompts: list[str]) -> list[tuple[str, int]]:
        results = translator.translate_batch(
            [[pieces[number] for number in source] for source in tokenizer.encode(prompts)],
            max_batch_size=trial.batch,
            beam_size=options["beam"],
            max_decoding_length=options["max_new_tokens"],
            min_decoding_length=options.get("min_new_tokens", 0),
            length_penalty=options.get("length_penalty", 1.0),
            no_repeat_ngram_size=options.get("no_repeat_ngram", 0),
            return_end_token=True,
        )
        outputs = ([ids[piece] for piece in result.hypotheses[0]] for result in results)
        return [(tokenizer.decode(output), len(output)) for output in outputs]

    return run


def transformers(trial: Trial) -> Engine:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(trial.checkpoint)
    dtype = "bfloat16" if trial.precision == "bfloat16" else "auto"
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(trial.checkpoint, dtype=dtype).to(trial.device)
    names = {"beam": "num_beams", "no_repeat_ngram": "no_repeat_ngram_size"}
    options = {names.get(name, name): value for name, value in trial.options.items()}

    def run(prompts: list[str]) -> list[tuple[str, int]]:
        order, outputs = sorted(range(len(prompts)), key=lambda index: len(prompts[index])), {}
        for start in range(0, len(order), trial.batch):
            indices = order[start : start + trial.batch]
            batch = tokenizer([prompts[index] for index in indices], padding=True, return_tensors="pt").to(trial.device)
            for index, tokens in zip(indices, model.generate(**batch, **options)[:, 1:].tolist(), strict=True):
                length = tokens.index(tokenizer.eos_token_id) + 1 if tokenizer.eos_token_id in tokens else len(tokens)
                outputs[index] = tokenizer.decode(tokens, skip_special_tokens=True), length
        return [outputs[index] for index in range(len(prompts))]

    return run


def peak_megabytes() -> float:
    if sys.platform == "linux":  # its ru_maxrss would count the parent's memory too
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    import psutil

    return psutil.Process().memory_info().peak_wset / 1e6


def command_cost(*arguments: str | Path) -> tuple[float, float]:
    """The seconds and the peak megabytes of a `regard` command that prints nothing."""
    code = "import atexit, engines, regard.cli; atexit.register(lambda: print(engines.peak_megabytes()))"
    start = time.perf_counter()
    peak = subprocess.check_output(
        [sys.executable, "-c", f"{code}; regard.cli.main()", *arguments], cwd=Path(__file__).parent
    )
    return time.perf_counter() - start, float(peak)


def main() -> None:
    trial = Trial(**json.load(sys.stdin))
    if trial.engine == "ctranslate2":
        sys.modules.update(torch=None, transformers=None)  # its converters would import them, and cost it memory
    engine = {each.__name__: each for each in (regard, ctranslate2, transformers)}[trial.engine](trial)
    engine(["A short sentence, to warm up."] * (1 if trial.one_at_a_time else 2))
    batches = [[prompt] for prompt in trial.prompts] if trial.one_at_a_time else [trial.prompts]
    for batch in batches if trial.device != "cpu" else []:  # on a GPU, each new shape has a cost of its own
        engine(batch)
    start = time.perf_counter()
    texts, counts = zip(*(output for batch in batches for output in engine(batch)), strict=True)
    speed = sum(counts) / (time.perf_counter() - start)
    json.dump(asdict(Outcome(list(texts), speed, peak_megabytes())), sys.stdout)


if __name__ == "__main__":
    main()
