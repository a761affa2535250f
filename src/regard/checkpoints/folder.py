"""A checkpoint's files, and what to say when one of them is missing or damaged."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from regard.errors import CheckpointError, Error

Json = dict[str, Any]

CONFIG = "config.json"
GENERATION_CONFIG = "generation_config.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
ADDED_TOKENS = "added_tokens.json"


@dataclass(frozen=True)
class Folder:
    name: str  # as the user gave it: a hub name or a path
    path: Path

    def has(self, file: str) -> bool:
        return (self.path / file).is_file()

    @contextmanager
    def reading(self, file: str) -> Iterator[Path]:
        """Gives the path of a file, and blames the file for whatever goes wrong in parsing it."""
        path = self.path / file
        try:
            if not self.has(file):
                raise CheckpointError(f"{self.name} has no {file}. Give a whole model, as save_pretrained writes it.")
            yield path
        except (Error, ImportError, MemoryError, KeyboardInterrupt, SystemExit):  # none of them the file's fault
            raise
        except OSError as error:
            raise CheckpointError(f"Can't read {path}: {error.strerror or error}. Check its permissions.") from error
        except BaseException as error:  # a panic in the tokenizers library is nothing more specific
            cause = f"no {error}" if isinstance(error, KeyError) else str(error).strip().rstrip(".")
            raise CheckpointError(
                f"{path} is damaged ({cause}). Delete it, with the file that it links to if any, and get it again."
            ) from error

    def json(self, file: str) -> Json:
        with self.reading(file) as path:
            content = json.loads(path.read_bytes())
            if not isinstance(content, dict):
                raise TypeError("it isn't a JSON object")
            return content

    def optional_json(self, file: str) -> Json:
        return self.json(file) if self.has(file) else {}
