"""Translates the column `text` of Parquet files on a Ray cluster, or on this machine if there is none.

pip install "ray[data]"
python examples/ray_data.py google-t5/t5-small de news.parquet translated/
"""

import sys

import ray

import regard


def translate(batch: dict, model: regard.Model) -> dict:
    return batch | {"translation": model.translate(batch["text"])}


if __name__ == "__main__":
    name, language, source, target = sys.argv[1:]
    model = regard.load(name, to=language, device="cpu", threads=1)  # Ray starts a worker for each core
    dataset = ray.data.read_parquet(source)
    dataset.map_batches(translate, fn_kwargs={"model": model}, batch_size=1024).write_parquet(target)
