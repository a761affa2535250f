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
from regard.checkpoints.tokens.tokenizer import Tokenizer
from regard.checkpoints.weights.files import has_weights, stored_tensors, weight_files
from regard.checkpoints.weights.stored import StoredWeights
from regard.config import Config
from regard.errors import UsageError
from regard.parameters import Weights
from regard.settings import Settings

# Far above any real model's. Some of these cost time and memory before the weights can contradict them.
_SIZES = {
    **dict.fromkeys(["d_model", "vocabulary", "heads", "d_k", "d_ff", "max_distance"], range(1, 10_000_001)),
    "layers": range(1, 1001),
    "max_positions": range(1, 200_001),
    "buckets": range(4, 200_001),
    "segments": range(200_001),
}


def open_checkpoint(model: str | os.PathLike[str]) -> "Checkpoint":
    """Opens a folder, or a model on the Hugging Face hub, which is downloaded unless it is in the cache."""
    return Checkpoint(locate(model))


class Checkpoint:
    def __init__(self, folder: Folder) -> None:
        self.name, self.path = folder.name, folder.path
        self.folder, self.family = folder, family_of(folder)
        self.options = self.family.defaults | folder.json(CONFIG)
        with folder.reading(CONFIG):
            self.config = _checked(self.family.config(self.options))
            if self.family.masked_model:
                self.config = replace(self.config, word_head=self._has_word_head())
        self._settings: Settings | None = None
        if self.config.decoder:
            with folder.reading(GENERATION_CONFIG if folder.has(GENERATION_CONFIG) else CONFIG):
                self._generation = generation_options(folder, self.options)
                self._settings = read_settings(self.name, self._generation, self.config)
        self.tokenizer = self._tokenizer()
        with folder.reading(CONFIG):
            repertoire = self.family.repertoire(folder, self.options, self.tokenizer)
            self.repertoire = repertoire.with_recorded_pair(folder.optional_json(TOKENIZER_CONFIG))

    @property
    def settings(self) -> Settings:
        if self._settings is None:
            raise UsageError(f"{self.name} has only an encoder, so it writes no text. Use a model with a decoder.")
        return self._settings

    def with_both_stacks(self, purpose: str) -> "Checkpoint":
        """Itself, unless it lacks the encoder or the decoder that `purpose` takes."""
        if len(self.config.stacks) == 1:
            raise UsageError(
                f"{self.name} has only {'an encoder' if self.config.encoder else 'a decoder'}, so it can't {purpose}. "
                "Use a model with an encoder and a decoder, such as google-t5/t5-small."
            )
        return self

    def weights(self) -> Weights:
        """Checks every tensor's name and shape. The values are read one parameter at a time, on demand."""
        return StoredWeights(self.folder, self.family, self.options, self.config)

    @property
    def frozen_token(self) -> int | None:
        """The token whose embedding training must leave as it is: in a new model, at zero."""
        return self.settings.start if self.family.starts_from_zero else None

    def task(self, source: str | None = None, to: str | None = None) -> Task:
        """How to translate one pair. Either language may be None where the model leaves no choice."""
        self.with_both_stacks("translate")
        source_code, target_code = self.repertoire.choose(self.name, source, to)
        with self.folder.reading(CONFIG):
            cue = self.repertoire.cue(source_code, target_code)
            settings = read_settings(self.name, self._generation | cue.generation, self.config)
        source = source_code or source or self.repertoire.usual_source
        to = target_code or to or self.repertoire.usual_target
        return Task(
            source=languages.plain(source) if source else None,
            to=languages.plain(to) if to else None,
            settings=replace(settings, sampling=None),  # a translation is the likeliest one
            prefix=cue.prefix,
            source_side=cue.source or self.tokenizer.source,
            target_side=cue.target or self.tokenizer.target,
        )

    def _has_word_head(self) -> bool:
        """config.json may name a head that was dropped, so it decides only for a model with no weights yet."""
        if not has_weights(self.folder):
            return self.family.masked_model in (self.options.get("architectures") or [])
        return self.family.stored_name(self.config, "encoder.head.hidden.weight") in stored_tensors(self.folder)

    def _tokenizer(self) -> Tokenizer:
        files = self.family.choose_tokenizer_files(self.name, self.folder.has)
        with self.folder.reading(TOKENIZER_CONFIG if self.folder.has(TOKENIZER_CONFIG) else files[0]):
            tokenizer = self.family.tokenizer(self.folder)
        return replace(
            tokenizer,
            source=tokenizer.source.fitted(self.name, self.config.first.vocabulary),
            target=tokenizer.target.fitted(self.name, self.config.last.vocabulary),
        )

    @property
    def fingerprint(self) -> str:
        """Changes whenever the weights may have, without reading them."""
        facts: list[object] = [self.config, self.family.tied(self.options)]
        for file in weight_files(self.folder):
            with self.folder.reading(file) as path:
                status = path.stat()
                facts += [path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns]
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def _checked(config: Config) -> Config:
    parts = [config, *config.stacks, config.positions, config.relative]
    for name, size in [item for part in parts if part for item in vars(part).items() if item[0] in _SIZES]:
        if type(size) is not int or size not in _SIZES[name]:
            raise ValueError(f"it gives {name} as {size!r}, not from {_SIZES[name][0]} to {_SIZES[name][-1]:,}")
    if not 0 <= config.norm_epsilon < 1:
        raise ValueError(f"it gives the norms' epsilon as {config.norm_epsilon}")
    if config.relative and config.relative.max_distance <= config.relative.buckets // 2:
        raise ValueError("its relative positions have too short a max_distance for their buckets")
    return config
