"""The disk cache survives damage, and notices change."""

import os
import shutil
from unittest.mock import Mock

import numpy as np
import pytest

import regard
from regard import cache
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

    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(len(whole))]
    damaged = [*(whole[:size] for size in range(0, len(whole), 7)), *flipped, bytes(len(whole)), b"x" + whole]
    for content in damaged:
        path.write_bytes(content)
        fetch("2")
    assert len(made) == 2 + len(damaged)
    assert list(tmp_path.iterdir()) == [path]


def test_a_large_entry_is_read_through_only_after_a_change(tmp_path, monkeypatch):
    monkeypatch.setenv("REGARD_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_checksum", checks := Mock(wraps=cache._checksum))
    make = Mock(return_value=[("ones", np.ones(3 * cache.ALWAYS_CHECKED_BYTES, np.uint8))])

    def counts_after_two_starts():
        assert all(cached("entry", "1", make)["ones"].all() for _ in range(2))
        return make.call_count, checks.call_count

    assert counts_after_two_starts() == (1, 1)
    (path,) = tmp_path.iterdir()
    path.touch()  # as a copy does
    assert counts_after_two_starts() == (1, 2)
    with path.open("r+b") as file:
        file.seek(1_234_567)
        file.write(b"\0")
    assert counts_after_two_starts() == (2, 4)


def test_only_our_own_files_go_and_only_when_long_unused(tmp_path, monkeypatch):
    monkeypatch.setenv("REGARD_CACHE", str(tmp_path))
    make = Mock(return_value=[("a", np.ones(1))])
    for name in ("used", "unused"):
        cached(name, "1", make)
    for name in ("notes.txt", ".regard-killed.tmp"):
        (tmp_path / name).touch()
    for path in tmp_path.iterdir():
        os.utime(path, (0, 0))
    for name in ("used", "new"):
        cached(name, "1", make)
    assert {path.stem for path in tmp_path.iterdir()} == {"used", "new", "notes"}


def test_changed_weights_are_packed_again(zoo, tmp_path):
    from safetensors.numpy import load_file, save_file

    folder = shutil.copytree(zoo("marian"), tmp_path / "model")
    before = regard.load(folder).score("Good morning.", "Guten Morgen.")
    tensors = load_file(folder / "model.safetensors")
    tensors["final_logits_bias"][0, 0] -= 20
    save_file(tensors, folder / "model.safetensors")
    assert regard.load(folder).score("Good morning.", "Guten Morgen.") == pytest.approx(before - 18, abs=3)
