"""How a model is to read a text, by its sentence-transformers files: the prompt, the case and the window."""

import re
from collections.abc import Callable, Sequence

from regard import arguments
from regard.checkpoints import Checkpoint
from regard.checkpoints.folder import TOKENIZER_CONFIG
from regard.errors import UsageError
from regard.vectors.wordpiece import quick_encoder

ENCODER_CONFIG = "sentence_bert_config.json"
MODEL_CONFIG = "config_sentence_transformers.json"

Window = list[int]


class Reading:
    def __init__(self, checkpoint: Checkpoint) -> None:
        folder, self.side = checkpoint.folder, checkpoint.tokenizer.source
        self.encode = quick_encoder(self.side)
        own, shared = folder.optional_json(ENCODER_CONFIG), folder.optional_json(MODEL_CONFIG)
        self._lower_case = bool(own.get("do_lower_case"))
        special = checkpoint.tokenizer.pieces(sorted(self.side.vocabulary.special)) if self._lower_case else []
        self._capitals = re.compile(f"({'|'.join(map(re.escape, special)) or '(?!)'})|[^ a-z]")
        self._prompts: dict[str, str] = {"query": "", "document": ""}  # as in sentence-transformers
        self._default = ""
        if shared:
            with folder.reading(MODEL_CONFIG):
                self._prompts |= {name: "" + (text or "") for name, text in (shared.get("prompts") or {}).items()}
                self._default = self._prompts[name] if (name := shared.get("default_prompt_name")) else ""

        self.window = checkpoint.config.max_positions  # in tokens
        for file, key in [(ENCODER_CONFIG, "max_seq_length"), (TOKENIZER_CONFIG, "model_max_length")]:
            if length := folder.optional_json(file).get(key):
                with folder.reading(file):
                    self.window = int(min(self.window, length))
                    if self.window <= len(self.side.before + self.side.after):
                        raise ValueError(f"its {key} leaves no room for a text")
                break

    def cased(self, text: str) -> str:
        """Each character keeps its place, and special tokens their names."""
        return self._capitals.sub(lambda found: found[1] or found[0].lower()[0], text) if self._lower_case else text

    def prompt(self, asked: str | None) -> str:
        """A prompt's name gives its text, and anything else is the text."""
        return self._default if asked is None else self._prompts.get(arguments.texts([asked])[0], asked)

    def tokens_of(self, prompt: str) -> list[int]:
        """With what goes before a text, but not what goes after."""
        ids = self.encode(self.cased(prompt))
        if len(ids) >= self.window:
            raise UsageError(f"The prompt has {len(ids):,} tokens, and fills the model's window. Shorten it.")
        return ids[: len(ids) - len(self.side.after)]

    def cutter(self, prompt: str, truncate: bool) -> Callable[[str], list[Window]]:
        """From a text to windows of about one length, each with the prompt and the special tokens."""
        opening, after = self.tokens_of(prompt) if prompt else list(self.side.before), self.side.after

        def cut(text: str) -> list[Window]:
            ids = self.encode(self.cased(prompt + text))
            if len(ids) <= self.window:
                return [ids]
            if truncate:
                return [[*ids[: self.window - len(after)], *after]]
            head = opening
            while head != ids[: len(head)]:  # the prompt's end may have joined the first word
                head = head[:-1]
            return even_windows(head, ids[len(head) : len(ids) - len(after)], after, self.window)

        return cut


def even_windows(before: Sequence[int], ids: list[int], after: Sequence[int], most: int) -> list[Window]:
    """The fewest windows of up to `most` tokens that hold `ids`, of about one length, and each framed alike."""
    count = -(-len(ids) // (most - len(before) - len(after)))
    parts = (ids[part * len(ids) // count : (part + 1) * len(ids) // count] for part in range(count))
    return [[*before, *part, *after] for part in parts]
