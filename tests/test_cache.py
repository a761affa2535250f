"""The disk cache survives damage, and notices change."""

import os
import shutil

import numpy as np
import pytest

import regard
from regard.cache import cached


def test_an_entry_is_made_once_and_again_when_stale_or_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("REGARD_CACHE", str(tmp_path))
    made = []

    def fetch(version):
        def make():
            made.append(version)
            yield from {"a": np.arange(6).reshape(2, 3).T, "b": np.ones(3, np.float16), "twin": "a"}.items()

        arrays = cached("entry", version, make)
        assert arrays["a"].tolist() == arrays["twin"].tolist() == [[0, 3], [1, 4], [2, 5]]
        assert arrays["b"].ctypes.data % 64 == 0

    for version in ("1", "1", "2", "2"):
        fetch(version)
    assert made == ["1", "2"]

    whole = (tmp_path / "entry").read_bytes()
    damaged = [whole[:size] for size in range(0, len(whole), 7)] + [b"\x09" + whole[1:], bytes(len(whole))]
    for content in damaged:
        (tmp_path / "entry").write_bytes(content)
        fetch("2")
    assert len(made) == 2 + len(damaged)
    assert os.listdir(tmp_path) == ["entry"]  # noqa: PTH208


def test_changed_weights_are_packed_again(zoo, tmp_path):
    from safetensors.numpy import load_file, save_file

    folder = shutil.copytree(zoo("marian"), tmp_path / "model")
    before = regard.load(folder).score("Good morning.", "Guten Morgen.")
    tensors = load_file(folder / "model.safetensors")
    tensors["final_logits_bias"][0, 0] -= 20
    save_file(tensors, folder / "model.safetensors")
    assert regard.load(folder).score("Good morning.", "Guten Morgen.") == pytest.approx(before - 18, abs=3)
