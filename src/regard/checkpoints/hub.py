"""Finds a model's folder: on disk, in the Hugging Face cache, or by downloading it to that cache."""

import json
import logging
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from regard.checkpoints.family import family_of
from regard.checkpoints.folder import ADDED_TOKENS, CONFIG, GENERATION_CONFIG, TOKENIZER_CONFIG, Folder
from regard.checkpoints.weights.files import WHOLE_FILES, entry_file, shards, weight_files
from regard.errors import CheckpointError, Error, first_line

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_PATIENCE = 20  # seconds, for a network that drops a request unanswered

# How sentence-transformers makes one vector of an encoder's many. Each later step has a folder such as 2_Dense.
MODULES = "modules.json"
_RECIPE = re.compile(r"sentence_bert_config\.json|config_sentence_transformers\.json|\d+_\w+/config\.json")


class NotOnHubError(CheckpointError):
    """The hub answered, and has no such model for this user."""


def locate(model: str | os.PathLike[str]) -> Folder:
    name = os.fspath(model)
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    if name and os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        return Folder(name, path.absolute())
    if os.path.isfile(path):  # noqa: PTH113
        raise CheckpointError(f"{name} is a file. Give the folder that holds the model's {CONFIG} and weights.")
    if not isinstance(model, str) or not _HUB_NAME.fullmatch(name):
        raise CheckpointError(f"There is no folder {name!r}. Give a model's folder, or its name on huggingface.co.")
    folder = cached(name)
    if folder:
        with suppress(CheckpointError):  # only a sentence's vector can't do without it
            complete_recipe(folder)
    return folder or download(name)


def relocate(folder: Folder) -> Folder:
    """The same model, on what may be another machine. The hub's has another path there; a folder must have the same."""
    if folder.has(CONFIG):
        return folder
    if not _is_from_hub(folder):
        raise CheckpointError(f"This machine has no model in {folder.path}. Put it at that path on every machine.")
    if (found := locate(folder.name)).path.name != folder.path.name:
        raise CheckpointError(
            f"This machine has another revision of {folder.name} than the one that sent it. "
            f"Run `hf download {folder.name}` on both."
        )
    return found


def _is_from_hub(folder: Folder) -> bool:
    return folder.path.parts[-3:-1] == (f"models--{folder.name.replace('/', '--')}", "snapshots")


def cached(name: str) -> Folder | None:
    """The model's folder in the cache, if all that we need is there.

    This follows the cache's documented layout, since importing the library's own look-up would
    take longer than all the rest of opening a checkpoint.
    """
    from huggingface_hub.constants import HF_HUB_CACHE

    repository = Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    try:
        folder = Folder(name, repository / "snapshots" / (repository / "refs" / "main").read_text().strip())
    except OSError:
        return None
    if not folder.has(CONFIG):
        return None
    family = family_of(folder)
    try:
        family.choose_tokenizer_files(name, folder.has)
        return folder if all(map(folder.has, weight_files(folder))) else None
    except CheckpointError:
        return None


def download(name: str) -> Folder:
    """Fetches the weights last: a model that we can't run fails early, and `cached` can tell a finished download."""
    from huggingface_hub import hf_hub_download

    def fetch(file: str) -> Path:
        with _asking_for(name):
            return Path(hf_hub_download(name, file))

    listed = _listed_files(name)
    if CONFIG not in listed:
        raise CheckpointError(f"{name} has no {CONFIG}. Give a model in the format of transformers.")
    folder = Folder(name, fetch(CONFIG).parent)
    family = family_of(folder)
    tokenizer_files = family.choose_tokenizer_files(name, listed.__contains__)
    entry = entry_file(name, listed.__contains__)

    logging.getLogger("regard").info("Downloading %s from huggingface.co. This happens only once.", name)
    optional = [file for file in (GENERATION_CONFIG, TOKENIZER_CONFIG, ADDED_TOKENS) if file in listed]
    for file in [*optional, *tokenizer_files, *_recipe_files(listed), entry]:
        fetch(file)
    for file in shards(folder, entry):
        if file != entry:
            fetch(file)
    if family.masked_model and MODULES not in listed:
        _note_no_recipe(folder)
    return folder


def _listed_files(name: str, revision: str | None = None) -> set[str]:
    """Without a network, the library's `list_repo_files` would try again for half a minute."""
    from huggingface_hub import model_info

    with _asking_for(name):
        return {file.rfilename for file in model_info(name, revision=revision, timeout=_PATIENCE).siblings or ()}


def _recipe_files(listed: Collection[str]) -> list[str]:
    """modules.json comes last, so that it marks a whole recipe."""
    if MODULES not in listed:
        return []
    files = sorted(filter(_RECIPE.fullmatch, listed))
    for step in [file.partition("/")[0] for file in files if file.endswith("_Dense/config.json")]:
        files += [f"{step}/{file}" for file in WHOLE_FILES if f"{step}/{file}" in listed][:1]
    return [*files, MODULES]


def complete_recipe(folder: Folder) -> None:
    """`transformers` caches an encoder without its recipe, and the vectors would then be quietly wrong."""
    if folder.has(MODULES) or not (_is_from_hub(folder) and family_of(folder).masked_model) or _lacks_recipe(folder):
        return
    from huggingface_hub import hf_hub_download

    try:
        files = _recipe_files(_listed_files(folder.name, folder.path.name))
        with _asking_for(folder.name):
            for file in files:
                hf_hub_download(folder.name, file, revision=folder.path.name)
    except CheckpointError as error:
        raise CheckpointError(
            f"The cache doesn't say whether {folder.name} has a {MODULES}, which decides how its vectors are made, and "
            f"huggingface.co can't be asked. Load it once with a network. If it has none, give {folder.path} instead."
        ) from error
    if not files:
        _note_no_recipe(folder)


def _lacks_recipe(folder: Folder) -> bool:
    """Whether the cache says so. `hf download` leaves a list of the revision's files there."""
    with suppress(OSError, ValueError, KeyError):
        listing = folder.path.parents[1] / "trees" / f"{folder.path.name}.json"
        return MODULES not in json.loads(listing.read_bytes())["files"]
    return _no_recipe(folder).exists()


def _no_recipe(folder: Folder) -> Path:
    """The cache's own way to record that a revision lacks a file."""
    return folder.path.parents[1] / ".no_exist" / folder.path.name / MODULES


def _note_no_recipe(folder: Folder) -> None:
    with suppress(OSError):  # a cache may be read-only
        _no_recipe(folder).parent.mkdir(parents=True, exist_ok=True)
        _no_recipe(folder).touch()


@contextmanager
def _asking_for(name: str) -> Iterator[None]:
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    try:
        yield
    except Error:
        raise
    except Exception as error:  # the transport's errors have no base class in common with the library's
        refused = isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404)
        if refused or isinstance(error, HFValidationError):
            raise NotOnHubError(
                f"{name} is neither a folder nor a model that huggingface.co will give you. "
                "Check the spelling, or run `hf auth login` if the model is private or gated."
            ) from error
        cause = first_line(error)
        raise CheckpointError(
            f"Can't download {name} ({cause}). Check the connection and the disk and try again, or give a folder."
        ) from error
