import os
from functools import cache

import pytest

import regard

os.environ["OMP_NUM_THREADS"] = "1"  # PyTorch's threads crawl when another test shares their cores
os.environ["CUDA_VISIBLE_DEVICES"] = ""  # `auto` must mean the CPU engine, wherever the tests run


@pytest.fixture(scope="session")
def zoo(tmp_path_factory):
    """`zoo("marian")` is the folder of a small checkpoint, built once. Copy it before changing it."""
    from checkpoints_zoo import BUILDERS, DECODERS, ENCODERS  # it imports PyTorch, which most tests can do without

    @cache
    def folder(name):
        path = tmp_path_factory.mktemp(name)
        (BUILDERS | ENCODERS | DECODERS)[name](path)
        return path

    return folder


@pytest.fixture(scope="session", autouse=True)
def own_cache(pytestconfig):
    """Compiled kernels and packed weights stay out of the user's cache, but last from run to run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REGARD_CACHE", str(pytestconfig.cache.mkdir("regard")))
        yield


@pytest.fixture(scope="session")
def t5_small():
    return regard.load("google-t5/t5-small", threads=2)
