"""The vocabulary of a SentencePiece model."""

from collections.abc import Mapping, Sequence
from typing import Any

from regard.checkpoints.folder import Folder, Json
from regard.checkpoints.tokens.vocabulary import UNKNOWN, WholeWords


def load_sentencepiece(folder: Folder, file: str) -> Any:
    import sentencepiece

    with folder.reading(file) as path:
        model = sentencepiece.SentencePieceProcessor()
        try:
            model.LoadFromSerializedProto(path.read_bytes())
        except RuntimeError as error:  # which quotes the library's source
            raise ValueError("it isn't a whole SentencePiece model") from error
        return model


class Pieces:
    """A SentencePiece model that cuts the text, and a table that numbers the pieces."""

    def __init__(self, model: Any, ids: Mapping[str, int], special: Sequence[str], added: Sequence[Json]) -> None:
        self.model = model
        self.ids: dict[str, int] = {token["content"]: token["id"] for token in added} | dict(ids)
        self._pieces = {id: piece for piece, id in self.ids.items()}
        special = [*special, *(token["content"] for token in added if token.get("special"))]
        special_ids = {name: self.ids[name] for name in special if name in self.ids}
        self.special = frozenset(special_ids.values())
        self.size = max(self._pieces) + 1
        self.unknown: int | None = self.ids[UNKNOWN]

        words = {token["content"]: token["id"] for token in added if token["content"] not in special_ids}
        self._words, self._words_and_special = WholeWords(words), WholeWords(words | special_ids)

    def encode(self, text: str) -> list[int]:
        return self._words_and_special.encode(text, self.encode_between_special)

    def encode_literally(self, text: str) -> list[int]:
        return self._words.encode(text, self._cut)

    def encode_in_bulk(self, texts: Sequence[str]) -> list[list[int]]:
        return [
            self.encode_literally(text) if self._words.occur_in(text) else self._number(pieces)
            for text, pieces in zip(texts, self.model.encode(list(texts), out_type=str), strict=True)
        ]

    def encode_between_special(self, text: str) -> list[int]:
        """For a family to override, if it has markup of its own."""
        return self._cut(text)

    def _cut(self, text: str) -> list[int]:
        return self._number(self.model.encode(text, out_type=str))

    def _number(self, pieces: list[str]) -> list[int]:
        unknown = self.ids[UNKNOWN]
        return [self.ids.get(piece, unknown) for piece in pieces]

    def decode(self, ids: Sequence[int]) -> str:
        return self.join([self._pieces[id] for id in ids if id in self._pieces and id not in self.special])

    def join(self, pieces: list[str]) -> str:
        text: str = self.model.decode_pieces(pieces) if pieces else ""
        return text.replace("▁", " ").strip()  # a piece that the model lacks comes back as it went in

    def piece(self, token: int) -> str | None:
        return self._pieces.get(token)

    def id(self, piece: str) -> int | None:
        return self.ids.get(piece)
