"""The Ray Data example, on a real cluster that stays on this machine."""

import os
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet
from huggingface_hub.constants import HF_HUB_CACHE
from sentences import sentences

EXAMPLE = Path(__file__).parents[1] / "examples" / "ray_data.py"
START = f"""
import ray, runpy
ray.init("local", num_cpus=2, num_gpus=0, resources={{"TPU": 0}}, include_dashboard=False, object_store_memory=10**8)
runpy.run_path({str(EXAMPLE)!r}, run_name="__main__")
"""


def test_the_example(t5_small, tmp_path):
    # Even with its statistics off, Ray asks the clouds' metadata addresses where it is, unless it finds this file.
    # It also asks if it finds a TPU, hence none above.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    environment = {
        "HOME": str(tmp_path),
        "HF_HUB_CACHE": HF_HUB_CACHE,
        "HF_HUB_OFFLINE": "1",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this means loopback
    }
    texts, source, target = sentences(12), tmp_path / "in.parquet", tmp_path / "out"
    pyarrow.parquet.write_table(pyarrow.table({"text": texts}), source)
    command = [sys.executable, "-c", START, "google-t5/t5-small", "de", source, target]
    subprocess.run(command, env=os.environ | environment, check=True, timeout=240)
    found = {row["text"]: row["translation"] for row in pyarrow.parquet.read_table(target).to_pylist()}
    assert found == dict(zip(texts, t5_small.translate(texts, to="de"), strict=True))
