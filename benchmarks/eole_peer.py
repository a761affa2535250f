"""Trains Eole 0.6.4 on Multi30k for a given time, as the peer in the training benchmark.

Eole needs an environment of its own. With a CPU build of PyTorch installed first, it keeps that one:

    python -m venv eole
    eole/bin/pip install torch==2.13.0
    eole/bin/pip install eole==0.6.4 aiohttp

That environment's Python runs this file, which calls Eole's own command line after the last two functions patch it.
"""

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SPECIALS = ["<unk>", "<blank>", "<s>", "</s>"]  # as Eole names them
SPACE = "▁"
UNTIMED_STEPS = 20


def train(
    python: Path,
    data: Path,
    folder: Path,
    *,
    seconds: float,
    d_model: int,
    d_ff: int,
    heads: int,
    encoder_layers: int,
    decoder_layers: int,
    vocabulary: int,
    batch: int,
    bfloat16: bool,
    relative: bool,
    threads: int = 2,
    autocast: bool = True,
    compiled: bool = False,
    workers: int = 0,
    bucket: int | None = None,
    rate: float = 3e-3,
    warmup: int = 200,
) -> float:
    """Target tokens a second after the first steps, counting each sentence's end and no padding.

    `seconds` run from the first batch, so they include compiling. Without `autocast`, `bfloat16` holds the weights
    and Adam's state in bfloat16 too. `workers` processes load batches, from `bucket` pairs sorted at a time (by
    default all of them, which pads least).
    """
    folder = folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    lengths = _prepare(data, folder, vocabulary)
    bucket = bucket or len(lengths) // max(workers, 1)
    positions = {"position_encoding_type": "Relative", "n_positions": 128} if relative else {}
    buckets = {"relative_positions_buckets": 32 if relative else 0}
    model = {
        "architecture": "transformer",
        "hidden_size": d_model,
        "transformer_ff": d_ff,
        "heads": heads,
        "encoder": {"layers": encoder_layers, **buckets},
        "decoder": {"layers": decoder_layers, **buckets},
        "embeddings": {"word_vec_size": d_model, "normalize": relative, **positions},  # sinusoids scale by themselves
        "layer_norm": "rms",
        "mlp_activation_fn": "relu",
        "share_embeddings": True,
        "share_decoder_embeddings": True,
        "generator_bias": False,
    }
    training = {
        "model_path": str(folder / "model"),
        "train_steps": 0,
        "save_checkpoint_steps": 0,  # only at the end
        "compute_dtype": "bf16" if bfloat16 else "fp32",
        "use_amp": autocast or not bfloat16,  # it also chooses PyTorch's Adam over optimi's
        "torch_compile": compiled,
        "self_attn_backend": "pytorch",  # on a CPU, either backend ends in plain matrix products
        "log_attention_entropy": False,
        "num_workers": workers,
        "bucket_size": bucket,
        "batch_type": "tokens",
        "batch_size": _padded_size(lengths[:bucket], batch),
        "normalization": "tokens",
        "param_init_method": "xavier_uniform",
        "optim": "adam",
        "adam_beta2": 0.98,
        "learning_rate": rate,
        "warmup_steps": warmup,
        "max_grad_norm": 0,
        "label_smoothing": 0.1,
        "dropout": [0.1],
        "attention_dropout": [0.0],
    }
    config = {
        "data": {"corpus": {"path_src": str(folder / "train.en"), "path_tgt": str(folder / "train.de")}},
        "src_vocab": str(folder / "vocabulary.txt"),
        "src_vocab_size": vocabulary,
        "share_vocab": True,
        "seed": 1,
        "report_every": 10,
        "model": model,
        "training": training,
    }
    (folder / "speed").unlink(missing_ok=True)
    _run(python, folder, "train", config, {"OMP_NUM_THREADS": str(threads), "TRAINING_SECONDS": str(seconds)})
    if not (folder / "speed").exists():
        raise RuntimeError(f"Eole made no more than {UNTIMED_STEPS} steps in {seconds} seconds, too few to time.")
    return float((folder / "speed").read_text())


def translate(python: Path, folder: Path, sentences: list[str], beam: int = 5) -> list[str]:
    """With the model that `train` left in `folder`. Sentences are tokenized as Multi30k's `*.tok.*` are."""
    folder = folder.resolve()
    source, output = folder / "source.txt", folder / "output.txt"
    _write_pieces(folder, sentences, source)
    config = {"model_path": str(folder / "model"), "src": str(source), "output": str(output), "beam_size": beam}
    _run(python, folder, "predict", config | {"compute_dtype": "fp32", "self_attn_backend": "pytorch"}, {})
    return [" ".join(line.replace(" ", "").replace(SPACE, " ").split()) for line in _read_lines(output)]


def _read_lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").removesuffix("\n").split("\n")


def _write_pieces(folder: Path, lines: list[str], path: Path) -> list[int]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    split = [encoding.tokens for encoding in tokenizer.encode_batch(lines)]
    path.write_text("".join(" ".join(pieces) + "\n" for pieces in split), encoding="utf-8")
    return [len(pieces) for pieces in split]


def _prepare(data: Path, folder: Path, vocabulary: int) -> list[tuple[int, int]]:
    """Writes the vocabulary and the split text, and gives each pair's lengths."""
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers  # Eole's own release may lack these

    sides = {language: _read_lines(data / f"train.tok.{language}") for language in ("en", "de")}
    tokenizer = Tokenizer(models.BPE(unk_token=SPECIALS[0]))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    trainer = trainers.BpeTrainer(vocab_size=vocabulary, special_tokens=SPECIALS, show_progress=False)
    tokenizer.train_from_iterator(sides["en"] + sides["de"], trainer)
    tokenizer.save(str(folder / "tokenizer.json"))
    pieces = map(tokenizer.id_to_token, range(tokenizer.get_vocab_size()))
    (folder / "vocabulary.txt").write_text("".join(f"{piece}\n" for piece in pieces), encoding="utf-8")
    lengths = [_write_pieces(folder, lines, folder / f"train.{language}") for language, lines in sides.items()]
    return list(zip(*lengths, strict=True))


def _padded_size(lengths: list[tuple[int, int]], batch: int) -> int:
    """The size that gives `batch` real target tokens on average: Eole counts the longer side, with its padding."""
    tokens, size = sum(target + 1 for _, target in lengths), batch
    widths = [max(source, target + 2) for source, target in sorted(lengths)]
    for _ in range(4):
        batches, rows, widest = 1, 0, 0
        for width in widths:
            rows, widest = rows + 1, max(widest, width)
            if rows * widest > size:
                batches, rows, widest = batches + 1, 1, width
        size = round(size * batch * batches / tokens)
    return size


def _run(python: Path, folder: Path, command: str, config: dict[str, Any], environment: dict[str, str]) -> None:
    settings, log = folder / f"{command}.json", folder / f"{command}.log"
    settings.write_text(json.dumps(config))
    keep_memory = dict.fromkeys(["MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"], str(2**31 - 1))
    with log.open("wb") as file:
        child = subprocess.run(
            [python, __file__, command, "--config", settings],
            env=os.environ | keep_memory | environment,
            stdout=file,
            stderr=subprocess.STDOUT,
            check=False,
        )
    if child.returncode:
        raise RuntimeError(f"Eole failed:\n{log.read_text(errors='replace')[-4000:]}")


def _mend_cross_attention() -> None:
    """Eole gives relative position buckets to cross-attention too, which then fails. T5 has none there."""
    from eole.modules.multi_headed_attn import ContextMHA

    build = ContextMHA.__init__

    def without_buckets(attention: Any, *arguments: Any, **options: Any) -> None:
        build(attention, *arguments, **options)
        attention.relative_attention_bias = None

    ContextMHA.__init__ = without_buckets


def _train_for(seconds: float) -> None:
    """Makes Eole train by the clock, where it knows only steps, and adjusts what its options can't."""
    from eole.modules.rmsnorm import RMSNorm
    from eole.modules.transformer_mlp import MLP
    from eole.trainer import Trainer

    batches_of = Trainer._accum_batches

    def timed(trainer: Any, loader: Any) -> Iterator[Any]:
        saver, tokens = trainer.model_saver, 0
        saver.model = getattr(saver.model, "_orig_mod", saver.model)  # or compiling renames the saved weights
        for module in trainer.model.modules():
            if isinstance(module, RMSNorm):
                module.weight.data.fill_(1)  # Xavier initialization leaves these as uninitialized memory
            elif isinstance(module, MLP):
                module.dropout_1.p = 0  # our model has none inside the feed-forward, and Eole has no option for that

        def cosine(step: int) -> float:
            """Eole's cosine schedule, as if it had been told how many steps will fit."""
            done = min((time.perf_counter() - start) / seconds, 1)
            return min(step / saver.config.training.warmup_steps, (1 + math.cos(math.pi * done)) / 2)

        trainer.optim._learning_rate_decay_fn = cosine
        for step, (batches, normalization) in enumerate(batches_of(trainer, loader), 1):
            if step == 1:
                start = time.perf_counter()
            yield batches, normalization
            now = time.perf_counter()
            if step <= UNTIMED_STEPS:
                steady = now
            else:
                tokens += int(batches[0]["tgt"][:, 1:].ne(trainer.train_loss.padding_idx).sum())
            if now - start >= seconds:
                break  # and Eole saves, as at the end of its data
        if tokens:
            Path(saver.model_path).with_name("speed").write_text(str(tokens / (now - steady)))

    Trainer._accum_batches = timed


if __name__ == "__main__":
    from eole.bin.main import main

    _mend_cross_attention()
    if sys.argv[1] == "train":
        _train_for(float(os.environ["TRAINING_SECONDS"]))
    main()
