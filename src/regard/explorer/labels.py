"""Tokens as a reader knows them: `cat` for `Ġcat`, and a character in place of its bytes."""

from collections.abc import Sequence

from regard.checkpoints.tokens.vocabulary import UNKNOWN, Vocabulary

BROKEN = "\ufffd"  # what part of a character decodes to
LONGEST_RUN = 12  # of tokens that are only text together: one may end a character and begin the next
_CONTROLS = {code: 0x2400 + code for code in range(32)} | dict.fromkeys(range(0x7F, 0xA0), BROKEN) | {10: "↵"}


def labels(vocabulary: Vocabulary, ids: Sequence[int]) -> list[str]:
    found: list[str] = []
    while len(found) < len(ids):
        rest = ids[len(found) :][:LONGEST_RUN]
        texts = ((count, vocabulary.decode(rest[:count])) for count in range(1, len(rest) + 1))
        count, text = next(((count, text) for count, text in texts if BROKEN not in text), (1, ""))
        if count > 1:
            found += [f"{visible(text)} {part + 1}/{count}" for part in range(count)]
        else:
            found.append(visible(text or vocabulary.piece(rest[0]) or UNKNOWN))
    return found


def visible(text: str) -> str:
    return text.strip(" ▁").translate(_CONTROLS) or "␣"
