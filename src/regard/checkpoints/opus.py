"""Chooses OPUS-MT's model for a pair of languages."""

from regard.checkpoints import hub, languages
from regard.checkpoints.checkpoint import Checkpoint
from regard.errors import CheckpointError, LanguageError

# Pairs with no model under the regular name. Where one model serves many targets, its tags choose among them.
_IRREGULAR = {
    ("en", "ja"): ["en-jap"],
    ("en", "ko"): [],  # tc-big-en-ko exists, but its users report a broken vocabulary
    ("en", "pl"): ["en-zlw"],
    ("en", "pt"): ["tc-big-en-pt"],
    ("en", "tr"): ["tc-big-en-tr"],
    ("pt", "en"): ["ROMANCE-en"],
}


def open_pair(source: str, to: str) -> Checkpoint:
    """The default model for a pair. Its `task(source, to)` adds the >>xxx<< tag, where one is needed."""
    source, to = languages.plain(source), languages.plain(to)
    if source == to:
        raise LanguageError(f"--from and --to both mean {source}. Give two different languages.")
    names = model_names(source, to)
    for name in names:
        if folder := hub.cached(name):
            return Checkpoint(folder)

    source, to = languages.known(source), languages.known(to)
    problem = f"huggingface.co doesn't offer {' or '.join(names) or 'one that works'}."
    for name in names:
        try:
            folder = hub.download(name)
        except hub.NotOnHubError:
            continue
        except CheckpointError as error:
            problem = str(error)
            break
        return Checkpoint(folder)
    raise CheckpointError(f"OPUS-MT's model from {source} to {to} can't be had: {problem} {_alternative(source, to)}")


def model_names(source: str, to: str) -> list[str]:
    """The names to try, in order. Some pairs have only a model of the later, larger series."""
    endings = _IRREGULAR.get((source, to), [f"{source}-{to}", f"tc-big-{source}-{to}"])
    return [f"Helsinki-NLP/opus-mt-{ending}" for ending in endings]


def _alternative(source: str, to: str) -> str:
    from regard.checkpoints.families.m2m_100 import LANGUAGES

    if source == "en" and to in ("de", "fr", "ro"):
        return "Use -m google-t5/t5-small, which translates this pair."
    if all(languages.match(language, LANGUAGES["m2m100"]) for language in (source, to)):
        return "Use -m facebook/m2m100_418M, which translates this pair."
    return "Try -m facebook/nllb-200-distilled-600M, which has 200 languages."
