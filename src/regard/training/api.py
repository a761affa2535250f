"""`regard.train`. Mistakes in the call or the corpus are reported before PyTorch is even imported."""

import os
import time
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from regard import arguments
from regard.checkpoints import open_checkpoint
from regard.checkpoints.folder import Json
from regard.corpora import Files, open_corpus
from regard.errors import Error, UsageError
from regard.evaluation import Scores
from regard.native.library import die_with
from regard.training.request import Job, Method, Request, Size


@dataclass(frozen=True)
class Training:
    """A finished run. The scores are on the validation set, with the model's own beam."""

    output: Path
    steps: int
    seconds: float
    before: Scores | None  # of a model that was fine-tuned
    after: Scores | None  # None if the corpus was too small to hold anything out


def train(
    files: Files,
    output: str | os.PathLike[str],
    *,
    model: str | os.PathLike[str] | None = None,
    source: str | None = None,
    to: str | None = None,
    valid: Files | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    size: Size | None = None,
    recipe: Method = "fast",
    seed: int = 0,
    batch: int | None = None,
    dropout: float | None = None,
    encoding: str = "utf-8",
    precision: Literal["bfloat16", "float32"] | None = None,
    device: Literal["auto", "cpu"] = "auto",
    threads: int | None = None,
    quiet: bool = False,
) -> Training:
    """Trains a translator on two aligned files, or one TSV, CSV or TMX file, and saves it in the folder `output`.

    With `model`, it fine-tunes that. The same call resumes a run that was stopped.
    """
    started = time.monotonic()
    if "TORCHELASTIC_RUN_ID" in os.environ:  # torchrun can't end its processes if it is killed itself
        die_with(os.getppid())
    folder, name = Path(_name("output", output)), None if model is None else _name("model", model)
    request = Request(name, minutes, steps, size, recipe, seed, batch, dropout)
    arguments.choice("precision", precision or "float32", ["bfloat16", "float32"])
    arguments.choice("device", device, ["auto", "cpu"])
    threads = arguments.count("threads", threads, most=1024)
    if not all(map(find_spec, ["torch", "sacrebleu", "safetensors"])):
        raise Error("Training needs the extra `train`. Run: pip install 'regard[train]'")

    corpus = open_corpus(files, *arguments.languages(source, to), encoding)
    validation = open_corpus(valid, source or corpus.source, to or corpus.to, encoding) if valid else None
    base = open_checkpoint(name).with_both_stacks("learn to translate") if name else None
    job = Job(request, corpus, validation, base, folder, started)

    from regard.training.run import conduct
    from regard.training.team import assemble

    with assemble(precision, threads) as team:
        result = conduct(job, team, quiet)
    return Training(folder, result["steps"], result["seconds"], _scores(result["before"]), _scores(result["after"]))


def _name(argument: str, value: str | os.PathLike[str]) -> str:
    """An empty one is most likely a shell variable that wasn't set."""
    if not (isinstance(value, str | os.PathLike) and os.fspath(value)):
        raise UsageError(f"{argument} must be a name or a path, not {value!r}.")
    return os.fspath(value)


def _scores(verdict: Json | None) -> Scores | None:
    return Scores(**{key: value for key, value in verdict.items() if key != "samples"}) if verdict else None
