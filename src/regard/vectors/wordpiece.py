"""A short cut through BERT's tokenizer, which would otherwise take a tenth of a small model's time."""

import re
import string
from collections.abc import Callable

from regard.checkpoints.tokens.pipeline import Pipeline
from regard.checkpoints.tokens.tokenizer import Side

# In printable ASCII, BERT's rules come down to this: each mark is a word of its own. So are these common others.
_MARKS = re.escape(string.punctuation + "‘’“”–—…")
_WORDS = re.compile(rf"[A-Za-z0-9]+|[{_MARKS}]")
_PLAIN = re.compile(rf"[A-Za-z0-9 {_MARKS}]*")


def quick_encoder(side: Side) -> Callable[[str], list[int]]:
    """Gives what `side.encode` gives for one text."""

    def encode_slowly(text: str) -> list[int]:
        return side.encode([text])[0]

    if not isinstance(side.vocabulary, Pipeline):
        return encode_slowly
    backend = side.vocabulary.backend
    stages = [type(stage).__name__ for stage in (backend.normalizer, backend.pre_tokenizer, backend.model)]
    if stages != ["BertNormalizer", "BertPreTokenizer", "WordPiece"]:
        return encode_slowly
    added = backend.get_added_tokens_decoder().values()
    if any(token.normalized for token in added):
        return encode_slowly
    names = re.compile("|".join(re.escape(token.content) for token in added) or "(?!)")
    lowercase, model = backend.normalizer.lowercase, backend.model
    whole, longest = model.token_to_id, model.max_input_chars_per_word

    def encode(text: str) -> list[int]:
        if not _PLAIN.fullmatch(text) or names.search(text):
            return encode_slowly(text)
        ids = list(side.before)
        for word in _WORDS.findall(text.lower() if lowercase else text):
            if (token := whole(word)) is not None and len(word) <= longest:
                ids.append(token)
            else:
                ids += [piece.id for piece in model.tokenize(word)]
        ids += side.after
        return ids

    return encode
