"""A model made ready for the CPU: its packed weights, and the compiled kernels."""

import logging
from collections.abc import Callable
from pathlib import Path

from regard.backends.cpu.encoder import CpuEncoder
from regard.backends.cpu.packing import Named, Packer
from regard.backends.cpu.program import MAX_TEAM
from regard.backends.cpu.runner import CpuRunner
from regard.backends.cpu.targets import Target
from regard.cache import cached, digest, source_digest, uncached
from regard.config import Config
from regard.native import library
from regard.parameters import Weights, check_numbers
from regard.step import ROWS


class CpuBackend:
    def __init__(
        self,
        config: Config,
        weights: Callable[[], Weights],
        path: Path | None,
        fingerprint: str,
        target: Target,
        threads: int,
    ) -> None:
        """The cache holds packed weights for each checkpoint's `path`, valid as long as its `fingerprint` is.

        Weights that are only in memory have no path, and aren't cached.
        """

        def make() -> Named:
            packer = Packer(config, weights(), target)  # a damaged checkpoint fails here
            check_numbers(str(path), config, packer.weights)
            logging.getLogger("regard").info(f"Packing the weights as {target.precision}. This happens once.")
            return iter(packer)

        self.config, self.target, self.seats = config, target, min(threads, MAX_TEAM) - 1
        self.leaders, self.rows = threads, ROWS
        version = digest(fingerprint, source_digest("backends/cpu/*.py", "checkpoints/**/*.py", "positions.py"))
        with library.meanwhile(target.kernels):
            if path:
                self.packed = cached(f"weights-{digest(path.resolve())}-{target.name}", version, make)
            else:
                self.packed = uncached(lambda: Packer(config, weights(), target))

        kernels = target.kernels()
        self.replay = kernels.function("replay", 2)
        self.extend = kernels.function("extend", 3, brief=True)
        self.assist = kernels.function("assist", 2)

    def runner(self, rows: int) -> CpuRunner:
        return CpuRunner(self, rows)

    def encoder(self) -> CpuEncoder:
        return CpuEncoder(self)
