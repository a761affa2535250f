"""A run's own files, in the model's folder: whose it is, and all that it takes to go on.

Every file is replaced whole or not at all, so a run can be killed at any moment.
"""

import json
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import torch

from regard.checkpoints.folder import Json
from regard.checkpoints.saving import description_files
from regard.checkpoints.weight_files import SAFETENSORS
from regard.errors import CheckpointError, InputError
from regard.evaluation import TRAINING_SOURCES
from regard.files import DRAFTS, replacing

FORMAT = 1  # of run.json and checkpoint.pt


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, self.own = folder, folder / "training"
        self._run, self._checkpoint = self.own / "run.json", self.own / "checkpoint.pt"
        self._lock = self.own / "regard.lock"

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps other runs out, and explains a failure to write."""
        self._refuse_strangers()
        try:
            self.own.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(self._lock, timeout=2):
                for draft in [*self.folder.glob(DRAFTS), *self.own.glob(DRAFTS)]:
                    draft.unlink()
                yield
        except filelock.Timeout:
            raise InputError(
                f"Another run is training in {self.folder}. Stop it, or name another folder with -o."
            ) from None
        except OSError as error:
            raise InputError(
                f"Can't write in {self.folder}: {error.strerror or error}. "
                "Make room or mend its permissions; the same command then goes on from the last checkpoint."
            ) from error

    def read_run(self, identity: Json) -> Json | None:
        """The run that was begun here, if any. It must be the one asked for, unless it left nothing of worth."""
        if not self._run.exists():
            return None
        with self._reading(self._run):
            run: Json = json.loads(self._run.read_bytes())
            if run["format"] > FORMAT:
                raise CheckpointError(f"A later version of regard began the run in {self.folder}. Upgrade to go on.")
            differing = [name for name, value in run["identity"].items() if identity[name] != value]
        if not (self._checkpoint.exists() or (self.folder / SAFETENSORS).exists()) and (differing or "result" in run):
            self._clear()
            return None
        if differing:
            raise InputError(
                f"{self.folder} holds another run, which differs in: {', '.join(differing)}. Repeat its command to "
                f"resume it, or name a new folder with -o. To train its model further, add -m {self.folder}."
            )
        return run

    def write_run(self, run: Json) -> None:
        write(self._run, json.dumps(run | {"format": FORMAT}, indent=2) + "\n")

    def read_checkpoint(self) -> Json | None:
        if not self._checkpoint.exists():
            return None
        with self._reading(self._checkpoint):
            state: Json = torch.load(self._checkpoint, map_location="cpu", weights_only=True)
            return state

    def write_checkpoint(self, state: dict[str, Any]) -> None:
        with replacing(self._checkpoint) as file:
            try:
                torch.save(state, file)
            except RuntimeError as error:  # PyTorch's own complaint hides the disk's
                raise error.__context__ or error from None

    def write_log(self, history: list[Json]) -> None:
        write(self.folder / "metrics.jsonl", "".join(json.dumps(record) + "\n" for record in history))

    def tidy(self) -> None:
        """Removes what only an unfinished run needs."""
        for path in [self._checkpoint, *self.own.glob("*.ids"), *self.own.glob("*.lengths")]:
            path.unlink(missing_ok=True)

    def _refuse_strangers(self) -> None:
        """Only a folder that is empty, or a run's, may be written to."""
        if self._run.exists() or not self.folder.exists():
            return
        ours = (path in (self.own, self._lock) or path.match(DRAFTS) for path in self.folder.rglob("*"))
        if not (self.folder.is_dir() and all(ours)):
            raise InputError(f"{self.folder} already holds something else. Name a new or empty folder with -o.")

    def _clear(self) -> None:
        """Removes what a run wrote before it had any weights, and none of the user's files."""
        self.tidy()
        for name in (*description_files(), str(TRAINING_SOURCES)):
            (self.folder / name).unlink(missing_ok=True)

    @contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (ValueError, KeyError, TypeError, EOFError, OSError, RuntimeError, pickle.UnpicklingError) as error:
            raise CheckpointError(f"{path} is damaged. To start again, name a new folder with -o.") from error


def write(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())
