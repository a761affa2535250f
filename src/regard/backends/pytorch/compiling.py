"""Training passes in a form that `torch.compile` can fuse, for a GPU."""

import logging
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._dynamo import maybe_mark_dynamic
from torch._dynamo.exc import TorchDynamoException
from torch.nn import functional

from regard.backends.pytorch.ops import Packed, Torch
from regard.errors import first_line


class Traceable(Torch):
    """Its dropout draws from PyTorch's own generator, which the caller seeds."""

    sparse = False

    def dropout(self, x: Tensor) -> Tensor:
        return functional.dropout(x, self.rate)


class Compiler:
    """Once it has failed, as it does without Triton or a C compiler, all functions run as they are."""

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Each tensor among the arguments may change its number of rows, and sentences their shape."""
        if not self._enabled:
            return function
        compiled = torch.compile(function)

        def run(*arguments: Any) -> Any:
            if self._enabled:
                try:
                    return compiled(*map(_varying, arguments))
                except TorchDynamoException as error:
                    self._enabled, cause = False, first_line(error)
                    logging.getLogger("regard").warning(f"Training goes on without torch.compile: {cause}.")
            return function(*arguments)

        return run


def _varying(argument: Any) -> Any:
    """Saves compiling for the first batch's sizes, and then again for any."""
    if isinstance(argument, Packed):
        for tensor in (argument.ids, argument.positions, argument.present, argument.places):
            maybe_mark_dynamic(tensor, list(range(tensor.ndim)))
    elif isinstance(argument, Tensor) and argument.ndim:
        maybe_mark_dynamic(argument, 0)
    return argument
