"""`regard.train`. Mistakes in the call or the corpus are reported before PyTorch is even imported."""

import os
import time
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, get_args

from regard import arguments
from regard.backends.devices import Device
from regard.bleu import Scores
from regard.checkpoints import Checkpoint, open_checkpoint
from regard.checkpoints.folder import Json
from regard.corpora import Corpus, Files, open_corpus, open_texts
from regard.errors import CheckpointError, UsageError
from regard.extras import missing_extra
from regard.native.library import die_with
from regard.training.request import Job, Method, Request, Size


@dataclass(frozen=True)
class MaskedScores:
    """On the chosen tokens of the validation set."""

    loss: float  # the mean negative log-probability
    accuracy: float  # from 0 to 100


@dataclass(frozen=True)
class Training:
    """A finished run. The scores are on the validation set; a translator's are with its own beam."""

    output: Path
    steps: int
    seconds: float
    before: Scores | MaskedScores | None  # of a model that was fine-tuned
    after: Scores | MaskedScores | None  # None if the corpus was too small to hold anything out


def train(
    files: Files,
    output: str | os.PathLike[str],
    *,
    masked: bool = False,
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
    device: Device = "auto",
    threads: int | None = None,
    quiet: bool = False,
) -> Training:
    """Trains a translator on two aligned files, or one TSV, CSV or TMX file, and saves it in the folder `output`.

    With `masked`, it trains an encoder to predict masked words in one file of plain text.
    With `model`, it fine-tunes that. The same call resumes a run that was stopped.
    """
    started = time.monotonic()
    if "TORCHELASTIC_RUN_ID" in os.environ:  # torchrun can't end its processes if it is killed itself
        die_with(os.getppid())
    folder, name = Path(_name("output", output)), None if model is None else _name("model", model)
    request = Request(name, minutes, steps, size, recipe, seed, batch, dropout, masked)
    arguments.choice("precision", precision or "float32", ["bfloat16", "float32"])
    arguments.choice("device", device, get_args(Device))
    threads = arguments.count("threads", threads, most=1024)
    if not all(map(find_spec, ["torch", "sacrebleu", "safetensors"])):
        raise missing_extra("Training", "train")

    corpus, validation = _corpora(files, valid, source, to, encoding, masked)
    job = Job(request, corpus, validation, _base(name, masked) if name else None, folder, started)

    from regard.training.run import conduct
    from regard.training.team import assemble

    with assemble(device, precision, threads) as team:
        result = conduct(job, team, quiet)
    before, after = (_scores(result[when], masked) for when in ("before", "after"))
    return Training(folder, result["steps"], result["seconds"], before, after)


def _corpora(
    files: Files, valid: Files | None, source: str | None, to: str | None, encoding: str, masked: bool
) -> tuple[Corpus, Corpus | None]:
    if not masked:
        corpus = open_corpus(files, *arguments.languages(source, to), encoding)
        return corpus, open_corpus(valid, source or corpus.source, to or corpus.to, encoding) if valid else None
    if source or to:
        raise UsageError("--masked learns from text in any language. Leave out --from and --to, or --masked.")
    return open_texts(files, encoding), open_texts(valid, encoding) if valid else None


def _base(name: str, masked: bool) -> Checkpoint:
    """The model to fine-tune, if it suits the objective."""
    base = open_checkpoint(name)
    if masked and base.config.decoder:
        otherwise = ", or leave out --masked and give it pairs to translate" if base.config.encoder else ""
        raise UsageError(
            f"{base.name} has a decoder, and --masked trains an encoder alone. "
            f"Use a model such as google-bert/bert-base-uncased{otherwise}."
        )
    if not masked and not base.config.decoder:
        raise UsageError(
            f"{base.name} has only an encoder, so it can't learn to translate. "
            "Add --masked to train it on plain text, or use a model such as google-t5/t5-small."
        )
    if masked and (base.tokenizer.mask is None or base.tokenizer.mask >= base.config.first.vocabulary):
        raise CheckpointError(f"{base.name} has no mask token. Give another model with -m.")
    return base if masked else base.with_both_stacks("learn to translate")


def _name(argument: str, value: str | os.PathLike[str]) -> str:
    """An empty one is most likely a shell variable that wasn't set."""
    if not (isinstance(value, str | os.PathLike) and os.fspath(value)):
        raise UsageError(f"{argument} must be a name or a path, not {value!r}.")
    return os.fspath(value)


def _scores(verdict: Json | None, masked: bool) -> Scores | MaskedScores | None:
    kind = MaskedScores if masked else Scores
    return kind(**{key: value for key, value in verdict.items() if key != "samples"}) if verdict else None
