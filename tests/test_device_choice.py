"""Which device a model gets, and how it travels to other processes and machines."""

import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
from functools import partial

import pytest
import torch
from checkpoints_editing import copy, read_tensors, write_tensors
from checkpoints_zoo import ENGLISH

import regard
from regard.backends import devices
from regard.backends.cpu.backend import CpuBackend
from regard.backends.pytorch import gpu, runner
from regard.backends.pytorch.backend import TorchBackend

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture
def stand_in(monkeypatch):
    """The CPU plays a GPU which, like CUDA, is lost to a forked child."""
    owner = os.getpid()

    def find(kind):
        if os.getpid() != owner:
            raise RuntimeError("Cannot re-initialize CUDA in forked subprocess.")
        return torch.device("cpu")

    monkeypatch.setattr(devices, "may_have_cuda", lambda: True)
    monkeypatch.setattr(gpu, "find", find)


def tokens(model, text):
    return model.generate(text, max_new_tokens=8).token_ids


def test_without_a_driver_auto_imports_no_pytorch(zoo):
    code = (
        "import regard, sys; regard.load(sys.argv[1]).generate('a', max_new_tokens=1); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, zoo("t5")], env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, check=True)


def test_auto_takes_a_gpu_in_bfloat16_with_one_leader_unless_int8_is_asked_for(zoo, stand_in):
    model = regard.load(zoo("t5"), threads=4)
    assert (type(model.backend), model.backend.ops.dtype, model.threads) == (TorchBackend, torch.bfloat16, 1)
    assert regard.load(zoo("bert"), precision="float32").backend.ops.dtype == torch.float32
    for options in ({"precision": "int8"}, {"device": "cpu"}):
        assert regard.load(zoo("t5"), **options).backend.target.precision == "int8"


def test_a_gpu_that_fails_leaves_auto_the_cpu(zoo, stand_in, monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError("CUDA error: no kernel image is available\nand much advice")

    monkeypatch.setattr(runner, "answer", fail)
    assert isinstance(regard.load(zoo("t5")).backend, CpuBackend)
    assert "no kernel image is available." in caplog.text
    with pytest.raises(regard.Error, match=r"^Can't use --device cuda: CUDA error: no kernel image is available\. "):
        regard.load(zoo("t5"), device="cuda")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "cuda"}, "Can't use --device cuda: PyTorch .*CUDA"),
        ({"device": "mps"}, "no Apple GPU"),
        ({"device": "cuda", "precision": "int8"}, "int8 runs only on the CPU"),
        ({"device": "cpu", "precision": "bfloat16"}, "bfloat16 runs only on a GPU"),
        ({"precision": "float16"}, "precision must be"),
    ],
)
def test_what_is_missing_is_named(zoo, monkeypatch, options, message):
    for module in (torch.cuda, torch.backends.mps):
        monkeypatch.setattr(module, "is_available", lambda: False)
    with pytest.raises(regard.Error, match=message):
        regard.load(zoo("t5"), **options)


def test_damaged_weights_are_not_blamed_on_the_gpu(zoo, stand_in, tmp_path):
    folder = copy(zoo("t5"), tmp_path)
    write_tensors(folder, {name: tensor * torch.nan for name, tensor in read_tensors(folder).items()})
    with pytest.raises(regard.CheckpointError, match="aren't numbers"):
        regard.load(folder, device="cuda")


def test_a_gpu_needs_pytorch(zoo, monkeypatch):
    monkeypatch.setattr(devices, "find_spec", lambda _: None)
    with pytest.raises(regard.Error, match='pip install "torch'):
        regard.load(zoo("t5"), device="cuda")


@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_a_pool_can_use_a_model(zoo, method):
    model = regard.load(zoo("marian"), device="cpu", threads=1)
    with multiprocessing.get_context(method).Pool(1) as pool:
        found = pool.map_async(partial(tokens, model), ENGLISH[:3], chunksize=1).get(120)
    assert found == [tokens(model, text) for text in ENGLISH[:3]]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_does_without_its_parents_gpu(zoo, stand_in):
    model, context = regard.load(zoo("marian"), precision="float32"), multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put((type(model.backend), tokens(model, ENGLISH[0]))))
    child.start()
    assert results.get(timeout=120) == (CpuBackend, tokens(model, ENGLISH[0]))
    child.join()

    insisting = regard.load(zoo("marian"), device="cuda")
    with context.Pool(1) as pool, pytest.raises(regard.Error, match="forked"):
        pool.apply_async(tokens, (insisting, ENGLISH[0])).get(120)


def test_a_worker_loads_a_model_once_until_its_weights_change(zoo, tmp_path):
    folder = copy(zoo("marian"), tmp_path)
    sent = pickle.dumps(regard.load(folder))
    first = pickle.loads(sent)
    assert len(sent) < 1000
    assert pickle.loads(sent).backend is first.backend is pickle.loads(pickle.dumps(first)).backend
    os.utime(folder / "model.safetensors", (0, 0))
    assert pickle.loads(pickle.dumps(regard.load(folder))).backend is not first.backend


def test_another_machine_finds_the_same_revision_in_its_own_cache(zoo, tmp_path, monkeypatch):
    def machine(name, revision):
        """Leaves no other."""
        shutil.rmtree(tmp_path)
        repository = tmp_path / name / "models--someone--model"
        shutil.copytree(zoo("marian"), repository / "snapshots" / revision)
        (repository / "refs").mkdir()
        (repository / "refs" / "main").write_text(revision)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(repository.parent))

    machine("driver", "abc")
    model = regard.load("someone/model")
    sent, expected = pickle.dumps(model), tokens(model, ENGLISH[0])
    machine("behind", "old")
    with pytest.raises(regard.CheckpointError, match="another revision"):
        tokens(pickle.loads(sent), ENGLISH[0])
    machine("worker", "abc")
    assert tokens(pickle.loads(sent), ENGLISH[0]) == expected


def test_a_folder_that_a_machine_lacks_is_not_sought_on_the_hub(zoo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sent = pickle.dumps(regard.load(shutil.copytree(zoo("marian"), "my-model")))
    shutil.rmtree("my-model")
    with pytest.raises(regard.CheckpointError, match="at that path on every machine"):
        tokens(pickle.loads(sent), ENGLISH[0])
