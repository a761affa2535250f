"""Downloading, the cache, and the choice of a model for a pair. A stand-in plays the hub."""

import logging
import shutil
import subprocess
import sys
from unittest.mock import Mock

import huggingface_hub
import pytest
from checkpoints_editing import copy, edit_json
from huggingface_hub._tree_cache import TreeCacheEntry, write_tree_cache
from huggingface_hub.errors import RepositoryNotFoundError

import regard
from regard.checkpoints import open_checkpoint, open_pair
from regard.errors import CheckpointError, LanguageError


class Hub:
    def __init__(self, cache):
        self.cache, self.models, self.fetched = cache, {}, []
        self.online, self.breaks_at = True, None

    def model_info(self, name, revision, timeout):
        if not self.online:
            raise ConnectionError("no route")
        if name not in self.models:
            raise RepositoryNotFoundError("not found", response=Mock(status_code=404, headers={}))
        files = [path.relative_to(self.models[name]).as_posix() for path in self.models[name].rglob("*.*")]
        return huggingface_hub.ModelInfo(id=name, siblings=[{"rfilename": file} for file in files])

    def hf_hub_download(self, name, file, revision=None):
        if file == self.breaks_at:
            raise ConnectionError("connection reset")
        self.fetched.append(file)
        repository = self.cache / f"models--{name.replace('/', '--')}"
        for part in ("refs", "snapshots/abc"):
            (repository / part).mkdir(parents=True, exist_ok=True)
        (repository / "refs/main").write_text("abc")
        path = repository / "snapshots/abc" / file
        path.parent.mkdir(exist_ok=True)
        return shutil.copy(self.models[name] / file, path)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = Hub(tmp_path / "cache")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(hub.cache))
    monkeypatch.setattr(huggingface_hub, "model_info", hub.model_info)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", hub.hf_hub_download)
    return hub


def test_only_what_is_needed_is_downloaded_and_only_once(hub, zoo, tmp_path, caplog):
    hub.models["some/t5"] = folder = copy(zoo("t5"), tmp_path)
    for spare in ("pytorch_model.bin", "tf_model.h5", "README.md"):
        (folder / spare).touch()
    with caplog.at_level(logging.INFO, "regard"):
        first = open_checkpoint("some/t5")
        hub.online = False
        assert open_checkpoint("some/t5").fingerprint == first.fingerprint
    needed = ["config.json", "generation_config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors"]
    assert hub.fetched == needed
    assert len([message for message in caplog.messages if "Downloading some/t5" in message]) == 1


@pytest.mark.parametrize("file", ["config.json", "generation_config.json", "target_vocab.json", "model.safetensors"])
def test_an_interrupted_download_is_completed(hub, zoo, file):
    hub.models["some/marian"], hub.breaks_at = zoo("marian_separate"), file
    with pytest.raises(CheckpointError, match=r"Can't download some/marian \(connection reset\)"):
        open_checkpoint("some/marian")
    hub.breaks_at = None
    assert open_checkpoint("some/marian").settings == open_checkpoint(zoo("marian_separate")).settings


def test_an_unsupported_model_fails_before_its_weights_are_fetched(hub, zoo, tmp_path):
    hub.models["some/whisper"] = folder = copy(zoo("t5"), tmp_path)
    edit_json(folder / "config.json", model_type="whisper")
    with pytest.raises(CheckpointError, match="'whisper' model"):
        open_checkpoint("some/whisper")
    assert hub.fetched == ["config.json"]


def test_an_encoder_comes_with_its_recipe(hub, zoo, tmp_path):
    hub.models["some/bert"] = folder = copy(zoo("bert_bare"), tmp_path)
    recipe = ["1_Pooling/config.json", "2_Dense/config.json", "2_Dense/model.safetensors", "modules.json"]
    for file in [*recipe, "2_Dense/pytorch_model.bin", "onnx/config.json", "onnx/model.onnx"]:
        (folder / file).parent.mkdir(exist_ok=True)
        (folder / file).touch()
    path = open_checkpoint("some/bert").path
    assert hub.fetched == ["config.json", "tokenizer_config.json", "tokenizer.json", *recipe, "model.safetensors"]
    (path / "modules.json").unlink()  # as transformers leaves the cache
    assert open_checkpoint("some/bert").folder.has("modules.json")


def test_offline_an_encoder_embeds_only_if_it_is_known_to_have_no_recipe(hub, zoo):
    hub.models["some/bert"] = zoo("bert_bare")
    expected, path = regard.load("some/bert").embed("Hello."), open_checkpoint("some/bert").path
    hub.online = False
    assert (regard.load("some/bert").embed("Hello.") == expected).all()

    shutil.rmtree(path.parents[1] / ".no_exist")  # as transformers leaves the cache
    assert regard.load("some/bert").embed_words("Hello.")
    assert (regard.load(path).embed("Hello.") == expected).all()
    with pytest.raises(CheckpointError, match=r"modules\.json.*once with a network"):
        regard.load("some/bert").embed("Hello.")

    write_tree_cache(path.parents[1], "abc", {"modules.json": TreeCacheEntry(1, "")})  # as `hf download` does
    with pytest.raises(CheckpointError, match="once with a network"):
        regard.load("some/bert").embed("Hello.")
    write_tree_cache(path.parents[1], "abc", {"config.json": TreeCacheEntry(1, "")})
    assert (regard.load("some/bert").embed("Hello.") == expected).all()


def test_offline_an_encoder_with_its_word_head_needs_no_recipe(hub, zoo):
    hub.models["some/bert"] = zoo("bert")
    expected = regard.load("some/bert").embed("Hello.")
    shutil.rmtree(open_checkpoint("some/bert").path.parents[1] / ".no_exist")
    hub.online = False
    assert (regard.load("some/bert").embed("Hello.") == expected).all()


def test_an_unknown_model(hub):
    with pytest.raises(CheckpointError, match=r"no/such is neither a folder nor a model.*spelling"):
        open_checkpoint("no/such")


@pytest.mark.parametrize(
    ("source", "to", "ending"),
    [
        ("English", "DE", "en-de"),
        ("en", "jpn", "en-jap"),
        ("pt-BR", "en", "ROMANCE-en"),
        ("en", "lt", "tc-big-en-lt"),
    ],
)
def test_the_model_for_a_pair(hub, zoo, source, to, ending):
    name = f"Helsinki-NLP/opus-mt-{ending}"
    hub.models[name] = zoo("marian")
    assert open_pair(source, to).name == name
    hub.online = False
    assert open_pair(source, to).name == name


@pytest.mark.parametrize("online", [True, False])
@pytest.mark.parametrize(("to", "advice"), [("de", "t5-small"), ("ko", "m2m100_418M"), ("mi", "nllb-200")])
def test_a_pair_that_cannot_be_had_names_another_model(hub, online, to, advice):
    hub.online = online
    with pytest.raises(CheckpointError, match=advice):
        open_pair("en", to)


@pytest.mark.parametrize("to", ["English", "Gibberish"])
def test_a_pair_needs_two_languages(hub, to):
    with pytest.raises(LanguageError):
        open_pair("en", to)


def test_a_warm_start_imports_nothing_heavy():
    open_checkpoint("google-t5/t5-small")
    program = (
        "import sys; from regard.checkpoints import open_checkpoint;"
        "open_checkpoint('google-t5/t5-small').task(None, 'de').encode(['Hello.']); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "tokenizers" in loaded
    assert not {"torch", "transformers", "langcodes", "sentencepiece", "huggingface_hub.file_download"} & set(loaded)
