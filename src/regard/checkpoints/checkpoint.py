"""A model on disk: all that it takes to run one, with the weights left unread until they are asked for."""

import hashlib
import os
from dataclasses import replace

from regard.checkpoints import languages
from regard.checkpoints.family import family_of
from regard.checkpoints.folder import CONFIG, GENERATION_CONFIG, TOKENIZER_CONFIG, Folder
from regard.checkpoints.generation import generation_options, read_settings
from regard.checkpoints.hub import locate
from regard.checkpoints.tasks import Task
from regard.checkpoints.tokenizer import Tokenizer
from regard.checkpoints.weight_files import weight_files
from regard.checkpoints.weights import StoredWeights
from regard.config import Config, Relative
from regard.parameters import Weights


def open_checkpoint(model: str | os.PathLike[str]) -> "Checkpoint":
    """Opens a folder, or a model on the Hugging Face hub, which is downloaded unless it is in the cache."""
    return Checkpoint(locate(model))


class Checkpoint:
    def __init__(self, folder: Folder) -> None:
        self.name, self.path = folder.name, folder.path
        self._folder, self._family = folder, family_of(folder)
        self._options = self._family.defaults | folder.json(CONFIG)
        with folder.reading(CONFIG):
            self.config = _checked(self._family.config(self._options))
        with folder.reading(GENERATION_CONFIG if folder.has(GENERATION_CONFIG) else CONFIG):
            self._generation = generation_options(folder, self._options)
            self.settings = read_settings(self.name, self._generation, self.config.decoder.vocabulary)
        self.fingerprint = self._fingerprint()
        self.tokenizer = self._tokenizer()
        with folder.reading(CONFIG):
            self._repertoire = self._family.repertoire(folder, self._options, self.tokenizer)

    def __reduce__(self) -> tuple[type["Checkpoint"], tuple[Folder]]:
        """A spawned child opens the same folder again."""
        return Checkpoint, (self._folder,)

    def weights(self) -> Weights:
        """Checks every tensor's name and shape. The values are read one parameter at a time, on demand."""
        return StoredWeights(self._folder, self._family, self._options, self.config)

    def task(self, source: str | None = None, to: str | None = None) -> Task:
        """How to translate one pair. Either language may be None where the model leaves no choice."""
        source_code, target_code = self._repertoire.choose(self.name, source, to)
        with self._folder.reading(CONFIG):
            cue = self._repertoire.cue(source_code, target_code)
            settings = read_settings(self.name, self._generation | cue.generation, self.config.decoder.vocabulary)
        source, to = source_code or source, target_code or to
        return Task(
            source=languages.plain(source) if source else None,
            to=languages.plain(to) if to else None,
            settings=settings,
            prefix=cue.prefix,
            source_side=cue.source or self.tokenizer.source,
            target_side=cue.target or self.tokenizer.target,
        )

    def _tokenizer(self) -> Tokenizer:
        files = self._family.choose_tokenizer_files(self.name, self._folder.has)
        with self._folder.reading(TOKENIZER_CONFIG if self._folder.has(TOKENIZER_CONFIG) else files[0]):
            tokenizer = self._family.tokenizer(self._folder)
        return replace(
            tokenizer,
            source=tokenizer.source.fitted(self.name, self.config.encoder.vocabulary),
            target=tokenizer.target.fitted(self.name, self.config.decoder.vocabulary),
        )

    def _fingerprint(self) -> str:
        """Changes whenever the weights may have, without reading them."""
        facts: list[object] = [self.config, self._family.tied(self._options)]
        for file in weight_files(self._folder):
            with self._folder.reading(file) as path:
                status = path.stat()
                facts += [path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns]
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def _checked(config: Config) -> Config:
    parts = [config.encoder, config.decoder, *([config.positions] if isinstance(config.positions, Relative) else [])]
    sizes = [("d_model", config.d_model), ("max_positions", config.max_positions)]
    sizes += [(name, size) for part in parts for name, size in vars(part).items() if name != "name"]
    for name, size in sizes:
        if not isinstance(size, int) or size < 1:
            raise ValueError(f"it gives {name} as {size!r}")
    return config
