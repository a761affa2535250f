"""A run's own files, in the model's folder: whose it is, and all that it takes to go on.

Every file is replaced whole or not at all, so a run can be killed at any moment.
"""

import json
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import filelock
import torch

from regard.checkpoints.folder import Json
from regard.checkpoints.saving import description_files
from regard.checkpoints.weights.files import SAFETENSORS
from regard.errors import CheckpointError, Error, InputError
from regard.evaluation import TRAINING_SOURCES
from regard.files import DRAFTS, replacing
from regard.training.recipe import Recipe
from regard.training.tokens import token_files

FORMAT = 1  # of run.json and checkpoint.pt


@dataclass(frozen=True)
class Run:
    identity: Json
    recipe: Recipe
    result: Json | None = None  # once it has finished

    def differences(self, identity: Json) -> str:
        return ", ".join(name for name, value in self.identity.items() if identity[name] != value)


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, self.weights, self._log = folder, folder / SAFETENSORS, folder / "metrics.jsonl"
        self._own = own = folder / "training"
        self._run, self._checkpoint, self._lock = own / "run.json", own / "checkpoint.pt", own / "regard.lock"
        self.training_tokens, self.validation_tokens = own / "training", own / "validation"

    @contextmanager
    def held(self) -> Iterator[Self]:
        """Keeps other runs out, and explains a failure to write."""
        try:
            self._refuse_strangers()
            self._own.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(self._lock, timeout=2):
                for draft in [*self.folder.glob(DRAFTS), *self._own.glob(DRAFTS)]:
                    draft.unlink()
                yield self
        except filelock.Timeout:
            raise InputError(
                f"Another run is training in {self.folder}. Stop it, or name another folder with -o."
            ) from None
        except OSError as error:
            raise InputError(
                f"Can't write in {self.folder}: {error.strerror or error}. "
                "Make room or mend its permissions; the same command then goes on from the last checkpoint."
            ) from error

    def read_run(self, identity: Json) -> Run | None:
        """The run that was begun here, if any. It must be the one asked for, unless it left nothing of worth."""
        if not self._run.exists():
            return None
        with _blaming(self._run, "To start again, name a new folder with -o."):
            stored = json.loads(self._run.read_bytes())
            if stored["format"] > FORMAT:
                raise CheckpointError(f"A later version of regard began the run in {self.folder}. Upgrade to go on.")
            run = Run(stored["identity"], Recipe.from_json(stored["recipe"]), stored["result"])
            differing = run.differences(identity)

        if differing and (run.result or self.weights.exists() or self._checkpoint.exists()):
            further = f" To train its model further, add -m {self.folder} as well." if self.weights.exists() else ""
            raise InputError(
                f"{self.folder} holds another run, which differs in: {differing}. "
                f"Repeat its command to resume it, or name a new folder with -o.{further}"
            )
        if differing or (run.result and not self.weights.exists()):
            self._clear()
            return None
        return run

    def write_run(self, run: Run) -> None:
        write(self._run, json.dumps({"format": FORMAT} | asdict(run), indent=2) + "\n")

    def read_checkpoint(self) -> Json | None:
        if not self._checkpoint.exists():
            return None
        with self.blaming_checkpoint(), zipfile.ZipFile(self._checkpoint) as archive:
            if part := archive.testzip():  # PyTorch writes checksums, but doesn't check them
                raise ValueError(f"wrong checksum in {part}")
            return dict(torch.load(self._checkpoint, map_location="cpu", weights_only=True))

    def blaming_checkpoint(self) -> AbstractContextManager[None]:
        return _blaming(self._checkpoint, "Name a new folder with -o, or delete that file to start this run again.")

    def write_checkpoint(self, state: Json) -> None:
        with replacing(self._checkpoint) as file:
            try:
                torch.save(state, file)
            except RuntimeError as error:  # PyTorch's own complaint hides the disk's
                raise error.__context__ or error from None

    def write_log(self, history: list[Json]) -> None:
        write(self._log, "".join(json.dumps(record) + "\n" for record in history))

    def tidy(self) -> None:
        """Removes what only an unfinished run needs."""
        for path in [self._checkpoint, *token_files(self.training_tokens), *token_files(self.validation_tokens)]:
            path.unlink(missing_ok=True)

    def _refuse_strangers(self) -> None:
        """Only a folder that is empty, or a run's, may be written to."""
        if self._run.exists() or not self.folder.exists():
            return
        ours = (path in (self._own, self._lock) or path.match(DRAFTS) for path in self.folder.rglob("*"))
        if not (self.folder.is_dir() and all(ours)):
            raise InputError(f"{self.folder} already holds something else. Name a new or empty folder with -o.")

    def _clear(self) -> None:
        """Removes what a run wrote before it had any weights, and none of the user's files."""
        self.tidy()
        for name in (str(TRAINING_SOURCES), self._log.name, *description_files()):  # the first vouches for the rest
            (self.folder / name).unlink(missing_ok=True)


def write(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


@contextmanager
def _blaming(path: Path, remedy: str) -> Iterator[None]:
    try:
        yield
    except (Error, MemoryError):
        raise
    except PermissionError as error:
        raise CheckpointError(f"Can't read {path}. Check its permissions.") from error
    except Exception as error:  # damage can show as almost any
        raise CheckpointError(f"{path} is damaged. {remedy}") from error
