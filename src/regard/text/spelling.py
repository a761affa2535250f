"""What a model's source vocabulary can and can't spell."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from regard.checkpoints import Task
from regard.text.keeping import Fixed, Sort
from regard.text.words import words_and_symbols

_PLAINER = {
    **dict.fromkeys("‘’‚‛‹›´ʼ′", "'"),
    **dict.fromkeys("“”„‟«»″", '"'),
    **dict.fromkeys("‐‑‒–—―−", "-"),
    **dict.fromkeys("\xa0\u2002\u2003\u2007\u2009\u200a\u202f\u3000", " "),
    **dict(zip("ŁłØøĐđıßÆæŒœ…", [*"LlOoDdi", "ss", "Ae", "ae", "Oe", "oe", "..."], strict=True)),
}
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u2060\ufeff]")  # even a vocabulary that has them would break up a word
_ACCENTS = re.compile("[\u0300-\u036f]")
_LONGEST_ACRONYM = 4  # letters
_LONGEST_FAMILIAR = 12  # characters
_MANY_CHARACTERS = {"ja", "ko", "yue", "zh"}  # models of these languages have learnt to read rare ones as bytes


class Spelling:
    def __init__(self, task: Task) -> None:
        self._task, vocabulary = task, task.source_side.vocabulary
        raw = {vocabulary.id(f"<0x{byte:02X}>") for byte in range(256)} - {None}
        self._stopgaps = {vocabulary.unknown, *(() if task.source in _MANY_CHARACTERS else raw)}
        self._is_homemade = bool(raw)  # few vocabularies have bytes, but those that `train` learns do

    def encode(self, text: str) -> list[int]:
        return self._task.encode([visible(text)])[0]

    def is_whole(self, tokens: Sequence[int]) -> bool:
        return self._stopgaps.isdisjoint(tokens)

    def spells(self, text: str) -> bool:
        return self.is_whole(self._task.source_side.vocabulary.encode_literally(visible(text)))

    def is_familiar(self, placeholder: str) -> bool:
        """A model trained on a user's own text hasn't learnt to copy a code, but may well know their `{0}` or `%s`."""
        return self._is_homemade and len(placeholder) <= _LONGEST_FAMILIAR and self.spells(placeholder)

    def readable(self, text: str) -> str:
        """With plain punctuation where the vocabulary lacks the typographer's."""
        odd = (each for each in _PLAINER.keys() & set(text) if not each.isalpha() and not self.spells(each))
        return text.translate({ord(each): _PLAINER[each] for each in odd})

    def unspellable(self, text: str, fixed: Sequence[Fixed]) -> Iterator[Fixed]:
        """Among the words and symbols that aren't fixed yet."""
        taken = {(each.start, each.end) for each in fixed}
        for start, end in words_and_symbols(text, list(taken)):
            word = text[start:end]
            if (start, end) not in taken and not self.spells(self.readable(word)):
                yield Fixed(start, end, word, Sort.WORD if any(map(str.isalpha, word)) else Sort.CODE)


def visible(text: str) -> str:
    return _INVISIBLE.sub("", text)


def is_in_capitals(text: str) -> bool:
    letters = list(filter(str.isalpha, text)) if text.isupper() else []
    return len(letters) > _LONGEST_ACRONYM and all(map(str.isupper, letters))


def in_capitals(text: str) -> str:
    """Letter for letter, so that offsets hold."""
    return "".join(each.upper() if len(each.upper()) == 1 else each for each in text.replace("ß", "ẞ"))


def unaccented(word: str) -> str:
    return "".join(_PLAINER.get(each, each) for each in _ACCENTS.sub("", unicodedata.normalize("NFD", word)))
