"""Failures that a user can cause. Each message names the cause and the remedy."""


class Error(Exception):
    """The base of every expected failure."""


class UsageError(Error, ValueError):
    """A wrong call: an argument is missing, out of range or of the wrong type."""


class LanguageError(UsageError):
    """A language is unknown, or the model doesn't translate it."""


class CheckpointError(Error):
    """A model can't be found, is damaged, or is of a kind that regard doesn't run."""


class InputError(Error):
    """Text or a file can't be read or written, or is past a stated limit."""


def first_line(error: BaseException) -> str:
    """Another library's failure, to quote within a sentence of ours."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
