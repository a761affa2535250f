"""Builds a `Pipeline` from the files that came before tokenizer.json. The caller says how text is split into words."""

from collections.abc import Sequence
from typing import Any

from regard.checkpoints.folder import Folder
from regard.checkpoints.tokens.pipeline import Pipeline
from regard.checkpoints.tokens.vocabulary import added_tokens, load_ids

WORD_PIECES = ("vocab.txt",)
MERGES = ("vocab.json", "merges.txt")


def from_word_pieces(folder: Folder, unknown: str, special: Sequence[str]) -> Pipeline:
    import tokenizers

    with folder.reading("vocab.txt") as path:
        pieces = path.read_text(encoding="utf-8").removesuffix("\n").split("\n")  # splitlines would cut some pieces
        if unknown not in pieces:
            raise ValueError(f"it has no {unknown}")
        model = tokenizers.models.WordPiece({piece: id for id, piece in enumerate(pieces)}, unk_token=unknown)
    return _pipeline(folder, model, tokenizers.decoders.WordPiece(), [unknown, *special])


def from_merges(folder: Folder, required: Sequence[str], special: Sequence[str]) -> Pipeline:
    """The `required` tokens are special too."""
    import tokenizers

    ids = load_ids(folder, "vocab.json", required)
    with folder.reading("merges.txt") as path:
        lines = path.read_text(encoding="utf-8").splitlines()
        merges = [tuple(line.split(" ")) for line in lines if line and not line.startswith("#version")]
        model = tokenizers.models.BPE(ids, merges)
    return _pipeline(folder, model, tokenizers.decoders.ByteLevel(), [*required, *special])


def _pipeline(folder: Folder, model: Any, decoder: Any, special: Sequence[str]) -> Pipeline:
    import tokenizers

    backend = tokenizers.Tokenizer(model)
    backend.decoder = decoder
    backend.add_special_tokens([token for token in special if model.token_to_id(token) is not None])
    for token in added_tokens(folder):
        traits = {trait: token[trait] for trait in ("lstrip", "rstrip", "single_word", "special") if trait in token}
        backend.add_tokens([tokenizers.AddedToken(token["content"], **traits)])
    return Pipeline(backend)
