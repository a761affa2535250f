"""T5, in its first version and in version 1.1, on which flan-T5 is built."""

import re
from typing import Literal

from regard.checkpoints import languages
from regard.checkpoints.family import Family, Shape, activation
from regard.checkpoints.folder import TOKENIZER_CONFIG, Folder, Json
from regard.checkpoints.tasks import Cue, Repertoire
from regard.checkpoints.tokens.pieces import Pieces, load_sentencepiece
from regard.checkpoints.tokens.pipeline import TOKENIZER_JSON, Pipeline
from regard.checkpoints.tokens.tokenizer import Side, Tokenizer
from regard.checkpoints.tokens.vocabulary import END, PAD, UNKNOWN, Vocabulary, added_tokens
from regard.config import Config, Relative, Stack

_SENTENCEPIECE = "spiece.model"
_MAX_POSITIONS = 16384  # relative positions have no end, so this limit is ours


def _config(options: Json) -> Config:
    def stack(name: Literal["encoder", "decoder"], layers: int) -> Stack:
        return Stack(name, options["vocab_size"], layers, options["num_heads"], options["d_kv"], options["d_ff"])

    kind = options["feed_forward_proj"]
    function = "gelu_new" if kind == "gated-gelu" else kind.removeprefix("gated-")
    return Config(
        encoder=stack("encoder", options["num_layers"]),
        decoder=stack("decoder", options.get("num_decoder_layers") or options["num_layers"]),
        d_model=options["d_model"],
        positions=None,
        relative=Relative(options["relative_attention_num_buckets"], options["relative_attention_max_distance"]),
        max_positions=_MAX_POSITIONS,
        norm="rms",
        norm_epsilon=float(options["layer_norm_epsilon"]),
        pre_norm=True,
        activation=activation(options.get("dense_act_fn", function)),
        gated=options.get("is_gated_act", kind.startswith("gated-")),
        biases=False,
        scale_embeddings=False,
        scale_scores=False,
        scale_logits=options.get("scale_decoder_outputs", options.get("tie_word_embeddings") is not False),
    )


def _names(config: Config) -> dict[str, str]:
    attention = {"query": "q", "key": "k", "value": "v", "output": "o"}
    feed_forward = {"hidden": "wi_0" if config.gated else "wi", "gate": "wi_1", "output": "wo"}
    sublayers = [
        ("encoder.*.self_attention", "encoder.block.*.layer.0", "SelfAttention", attention),
        ("encoder.*.feed_forward", "encoder.block.*.layer.1", "DenseReluDense", feed_forward),
        ("decoder.*.self_attention", "decoder.block.*.layer.0", "SelfAttention", attention),
        ("decoder.*.cross_attention", "decoder.block.*.layer.1", "EncDecAttention", attention),
        ("decoder.*.feed_forward", "decoder.block.*.layer.2", "DenseReluDense", feed_forward),
    ]
    names = {"decoder.logits": "lm_head"}
    for stack in ("encoder", "decoder"):
        names[f"{stack}.embedding"] = f"{stack}.embed_tokens"
        names[f"{stack}.relative_positions"] = f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias"
        names[f"{stack}.norm"] = f"{stack}.final_layer_norm"
    for ours, theirs, module, linears in sublayers:
        names[f"{ours}.norm"] = f"{theirs}.layer_norm"
        names |= {f"{ours}.{linear}": f"{theirs}.{module}.{stored}" for linear, stored in linears.items()}
    return names


def _tokenizer(folder: Folder) -> Tokenizer:
    options = folder.optional_json(TOKENIZER_CONFIG)
    vocabulary = _pipeline(folder, options) if folder.has(TOKENIZER_JSON) else _pieces(folder, options)
    side = Side(vocabulary).framed([], [END])
    return Tokenizer(side, side, tidy_spaces=bool(options.get("clean_up_tokenization_spaces")))


def _pipeline(folder: Folder, options: Json) -> Vocabulary:
    from tokenizers.pre_tokenizers import Metaspace, Sequence, WhitespaceSplit

    pipeline = Pipeline.load(folder)
    if options.get("tokenizer_class", "T5").startswith("T5"):  # that class splits so, whatever the file says
        pipeline.backend.pre_tokenizer = Sequence([WhitespaceSplit(), Metaspace()])
    return pipeline


class _UnstrippedPieces(Pieces):
    def join(self, pieces: list[str]) -> str:
        """As the model's tokenizer.json would."""
        return "".join(pieces).replace("▁", " ").removeprefix(" ")


def _pieces(folder: Folder, options: Json) -> Vocabulary:
    model = load_sentencepiece(folder, _SENTENCEPIECE)
    sentinels = [f"<extra_id_{number}>" for number in reversed(range(options.get("extra_ids", 100)))]
    pieces = model.id_to_piece(list(range(model.get_piece_size()))) + sentinels
    ids = {piece: id for id, piece in enumerate(pieces)}
    return _UnstrippedPieces(model, ids, [PAD, END, UNKNOWN, *sentinels], added_tokens(folder))


def _repertoire(folder: Folder, options: Json, tokenizer: Tokenizer) -> Repertoire:
    presets = options.get("task_specific_params") or {}
    targets: dict[str, list[str]] = {}
    for name in presets:
        if pair := re.fullmatch("translation_(.+)_to_(.+)", name):
            targets.setdefault(pair[1], []).append(pair[2])

    def cue(source: str, to: str) -> Cue:
        preset = presets.get(_preset_name(source, to), {})
        if not isinstance(prefix := preset.get("prefix") or "", str):
            raise TypeError(f"a task's prefix is {prefix!r}")
        return Cue(prefix=prefix, generation=preset)

    return Repertoire(targets, cue)


def _preset_name(source: str, to: str) -> str:
    return f"translation_{source}_to_{to}"


def _add_pair(options: Json, repertoire: Repertoire, source: str, to: str) -> Json:
    presets = dict(options.get("task_specific_params") or {})
    if repertoire.usual_source and repertoire.usual_target:  # a model of one pair has had no need of a preset
        presets.setdefault(_preset_name(repertoire.usual_source, repertoire.usual_target), {"prefix": ""})
    prefix = f"translate {languages.english_name(source)} to {languages.english_name(to)}: "
    presets[_preset_name(source, to)] = {"prefix": prefix, "num_beams": 4, "early_stopping": True, "max_length": 300}
    return {"task_specific_params": presets}


def _describe(shape: Shape, dropout: float) -> Json:
    return {
        "architectures": ["T5ForConditionalGeneration"],
        "d_model": shape.d_model,
        "d_kv": shape.d_model // shape.heads,
        "d_ff": shape.d_ff,
        "num_heads": shape.heads,
        "num_layers": shape.encoder_layers,
        "num_decoder_layers": shape.decoder_layers,
        "feed_forward_proj": "relu",
        "dropout_rate": dropout,
    }


FAMILY = Family(
    defaults={
        "vocab_size": 32128,
        "d_model": 512,
        "d_kv": 64,
        "d_ff": 2048,
        "num_layers": 6,
        "num_heads": 8,
        "relative_attention_num_buckets": 32,
        "relative_attention_max_distance": 128,
        "layer_norm_epsilon": 1e-6,
        "feed_forward_proj": "relu",
        "decoder_start_token_id": 0,
        "eos_token_id": 1,
    },
    config=_config,
    names=_names,
    shared="shared.weight",
    ignored=("decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight",),
    tokenizer_files=((TOKENIZER_JSON,), (_SENTENCEPIECE,)),
    tokenizer=_tokenizer,
    repertoire=_repertoire,
    describe=_describe,
    add_pair=_add_pair,
)
