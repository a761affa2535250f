from functools import cache

import pytest


@pytest.fixture(scope="session")
def zoo(tmp_path_factory):
    """`zoo("marian")` is the folder of a small checkpoint, built once. Copy it before changing it."""
    from checkpoints_zoo import BUILDERS  # it imports PyTorch, which most tests can do without

    @cache
    def folder(name):
        path = tmp_path_factory.mktemp(name)
        BUILDERS[name](path)
        return path

    return folder
