"""Writes a model as an ordinary Hugging Face folder: its description once, and its weights any number of times."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import safetensors.numpy

from regard.checkpoints import languages
from regard.checkpoints.checkpoint import Checkpoint
from regard.checkpoints.family import EMBEDDINGS, Shape, family_named, family_names
from regard.checkpoints.folder import ADDED_TOKENS, CONFIG, GENERATION_CONFIG, TOKENIZER_CONFIG, Json
from regard.checkpoints.tasks import UNDECLARED, base_languages, recorded_pair
from regard.checkpoints.tokens.pipeline import TOKENIZER_JSON
from regard.checkpoints.tokens.vocabulary import END, PAD, UNKNOWN
from regard.checkpoints.weights.files import SAFETENSORS
from regard.checkpoints.weights.stored import LOGIT_BIAS
from regard.errors import LanguageError
from regard.files import replacing
from regard.parameters import Weights, shapes

if TYPE_CHECKING:
    import tokenizers

START, MASK = "<s>", "<mask>"  # a new encoder's vocabulary has these too

_BEAM, _POSITIONS = 5, 512
_OWN_TOKENIZER = {
    "tokenizer_class": "PreTrainedTokenizerFast",  # a family's own class would overrule tokenizer.json
    "bos_token": PAD,
    "pad_token": PAD,
    "eos_token": END,
    "unk_token": UNKNOWN,
    "split_special_tokens": True,
    "clean_up_tokenization_spaces": False,
    "model_input_names": ["input_ids", "attention_mask"],
    "model_max_length": _POSITIONS,
}
_TOKEN_LISTS = {ADDED_TOKENS, "special_tokens_map.json"}
_LEAST_LENGTHS = ("min_length", "min_new_tokens")  # a summariser's would make every short translation run on


def describe_new(
    folder: Path,
    family: Literal["marian", "t5"],
    shape: Shape,
    tokenizer: "tokenizers.Tokenizer",
    source: str | None,
    to: str | None,
    dropout: float,
) -> None:
    """Writes all but the weights of a model with tied tables, for a tokenizer from `learn_vocabulary`."""
    ids, describe = tokenizer.get_vocab(), family_named(family).describe
    assert describe
    tokens = {"decoder_start_token_id": ids[PAD], "eos_token_id": ids[END], "pad_token_id": ids[PAD]}
    options = describe(shape, dropout) | tokens | {"vocab_size": len(ids), "bos_token_id": None}
    options |= {"model_type": family, "is_encoder_decoder": True, "tie_word_embeddings": True, "dtype": "float32"}
    generation: Json = tokens | {"num_beams": _BEAM, "max_length": _POSITIONS}
    generation["bad_words_ids"] = [[ids[UNKNOWN]], [ids[PAD]]]

    tokenizer_options = _OWN_TOKENIZER | recorded_pair(_code(source), _code(to))
    described = {CONFIG: options, GENERATION_CONFIG: generation, TOKENIZER_CONFIG: tokenizer_options}
    _write(folder, {TOKENIZER_JSON: tokenizer.to_str().encode()}, described)


def describe_new_encoder(
    folder: Path, shape: Shape, tokenizer: "tokenizers.Tokenizer", positions: int, dropout: float
) -> None:
    """Writes all but the weights of a BERT with its head, for a tokenizer from `learn_masking_vocabulary`."""
    ids, family = tokenizer.get_vocab(), family_named("bert")
    assert family.describe
    options = family.defaults | family.describe(shape, dropout) | {"max_position_embeddings": positions}
    options |= {"model_type": "bert", "architectures": [family.masked_model], "dtype": "float32"}
    options |= {"vocab_size": len(ids), "pad_token_id": ids[PAD]}

    tokens = {"bos_token": START, "cls_token": START, "sep_token": END, "mask_token": MASK}
    tokenizer_options = _OWN_TOKENIZER | tokens | {"split_special_tokens": False, "model_max_length": positions}
    described = {CONFIG: options, TOKENIZER_CONFIG: tokenizer_options}
    _write(folder, {TOKENIZER_JSON: tokenizer.to_str().encode()}, described)


def describe_tuned(folder: Path, base: Checkpoint, source: str | None, to: str | None) -> None:
    """Writes all but the weights of a copy of `base`, whose usual pair is this one."""
    source, to, changes = _tuned_pair(base, source, to)
    described = {CONFIG: _tuned_options(base) | changes}
    if base.folder.has(GENERATION_CONFIG):
        described[GENERATION_CONFIG] = base.folder.json(GENERATION_CONFIG)
    for content in described.values():
        for key in _LEAST_LENGTHS:
            content.pop(key, None)
    tokenizer_options = base.folder.optional_json(TOKENIZER_CONFIG)
    described[TOKENIZER_CONFIG] = tokenizer_options | base_languages(tokenizer_options) | recorded_pair(source, to)
    _write(folder, _tokenizer_files(base), described)


def describe_tuned_encoder(folder: Path, base: Checkpoint) -> None:
    """Writes all but the weights of a copy of `base` that has a masked-word head, whether or not `base` has."""
    options = _tuned_options(base) | {"architectures": [base.family.masked_model]}
    tokenizer_options = base.folder.optional_json(TOKENIZER_CONFIG)
    tokenizer_options.pop("name_or_path", None)
    _write(folder, _tokenizer_files(base), {CONFIG: options, TOKENIZER_CONFIG: tokenizer_options})


def description_files() -> set[str]:
    """All that the `describe` functions may write."""
    tokenizers = (files for name in family_names() for files in family_named(name).tokenizer_files)
    return {CONFIG, GENERATION_CONFIG, TOKENIZER_CONFIG, *_TOKEN_LISTS}.union(*tokenizers)


def write_weights(checkpoint: Checkpoint, weights: Weights) -> None:
    family, config = checkpoint.family, checkpoint.config
    assert config.encoder, "the fused matrices of GPT-2 are only read"
    tied = family.tied(checkpoint.options)
    tensors = {}
    for name, shape in shapes(config).items():
        values, key = weights[name], family.stored_name(config, name)
        if values.shape != shape:
            raise ValueError(f"{name} is {values.shape}, not {shape}")
        if name in tied[1:] and weights.origin(name) == weights.origin(tied[0]):
            continue
        if name == tied[0] == EMBEDDINGS[0]:
            key = family.shared
        elif name == LOGIT_BIAS:
            values = values[None]
        elif name.endswith(".positions.weight"):
            values = np.pad(values, [(family.unused_positions(checkpoint.options), 0), (0, 0)])
        tensors[key] = np.ascontiguousarray(values, np.float32)
    with replacing(checkpoint.path / SAFETENSORS) as file:
        file.write(safetensors.numpy.save(tensors, metadata={"format": "pt"}))


def _tuned_options(base: Checkpoint) -> Json:
    options = base.folder.json(CONFIG) | {"dtype": "float32"}
    options.pop("_name_or_path", None)  # it may be a path on this machine, and folders get published
    if "torch_dtype" in options:  # its name before transformers 5
        options["torch_dtype"] = "float32"
    return options


def _tokenizer_files(base: Checkpoint) -> dict[str, bytes]:
    copies = {}
    for file in filter(base.folder.has, _TOKEN_LISTS.union(*base.family.tokenizer_files)):
        with base.folder.reading(file) as path:
            copies[file] = path.read_bytes()
    return copies


def _tuned_pair(base: Checkpoint, source: str | None, to: str | None) -> tuple[str, str, Json]:
    """The codes to record, and the changes to config.json that a pair takes which is new to the model."""
    repertoire, add_pair = base.repertoire, base.family.add_pair
    try:
        source_code, target_code = repertoire.choose(base.name, source, to)
        return source_code or _code(source), target_code or _code(to), {}
    except LanguageError as error:
        if source and to and add_pair:
            return _code(source), _code(to), add_pair(base.options, repertoire, _code(source), _code(to))
        if not repertoire.targets:
            return _code(source), _code(to), {}
        if source and to:
            raise
        raise LanguageError(f"{error} Name the corpus's languages with --from and --to.") from None


def _code(language: str | None) -> str:
    return languages.plain(language) if language else UNDECLARED


def _write(folder: Path, files: Mapping[str, bytes], described: Mapping[str, Json]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    encoded = {name: f"{json.dumps(content, indent=2)}\n".encode() for name, content in described.items()}
    for name, content in {**files, **encoded}.items():
        with replacing(folder / name) as file:
            file.write(content)
