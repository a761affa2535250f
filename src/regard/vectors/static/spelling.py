"""Which ways of writing a word count as the same."""

import unicodedata

_TYPOGRAPHY = str.maketrans("’‐‑", "'--", "\xad\u2060\u202f")


def plain(text: str) -> str:
    """With composed accents, a keyboard's apostrophes and hyphens, and no invisible hints for line breaks."""
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_TYPOGRAPHY))


def folded(text: str) -> str:
    return plain(text).lower()  # `casefold` would make one word of Maße and Masse
