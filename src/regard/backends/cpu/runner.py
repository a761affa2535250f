"""One batch of sentences on the CPU: its two recorded programs, and the slots of its key-value cache."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from regard.backends.cpu.pool import Pool
from regard.backends.cpu.program import PRESENT, SEAT_WORDS, Lineage, Program, Sight
from regard.backends.cpu.recorder import Recorder, Side, slot_size
from regard.backends.cpu.workspace import Workspace
from regard.model import Transformer
from regard.native.structs import Ints
from regard.step import Step

if TYPE_CHECKING:
    from regard.backends.cpu.backend import CpuBackend

ENCODER_ROWS = 256  # enough to use each weight well, and few enough to stay in the cache


class CpuRunner:
    # Set by `_record`, at the first step.
    _encoder: Program
    _decoder: Program
    _encoder_rows: Side
    _tree: Lineage

    def __init__(self, backend: "CpuBackend", rows: int) -> None:
        self._backend, self._space = backend, Workspace()
        self._seats = self._space.array("seats", backend.seats + 1, SEAT_WORDS, dtype=np.int64)
        self._team = Program.of([], self._seats)
        self._sources, self._targets = (
            Pool(rows, slot_size(backend.config.last), backend.target.stored) for _ in range(2)
        )
        self._admitted: dict[int, list[int]] = {}
        self._rows = self._longest = 0  # of the latest step
        self._step: Step | None = None

    def admit(self, lane: int, source: list[int]) -> None:
        self._admitted[lane] = source
        self._sources.allow(len(source))

    def forget(self, lane: int) -> None:
        self._admitted.pop(lane, None)
        self._sources.lengths[lane] = 0

    def step(self, step: Step, rows: int) -> None:
        sources, targets = self._sources, self._targets
        first_source = sources.take(sum(map(len, self._admitted.values()))) if self._admitted else 0
        first_target = targets.take(rows, live=self._rows)
        targets.allow(self._longest + 1)
        if sources.moved or targets.moved or step is not self._step:  # the programs hold addresses
            self._record(step)
            self._step, sources.moved, targets.moved = step, False, False

        if self._admitted:
            for group in self._groups():
                first_source += self._encode(group, sources.free[first_source:])
            self._admitted = {}
        self._rows, self._longest = rows, self._backend.extend(self._tree, rows, first_target)
        self._backend.replay(self._decoder, rows)

    def invite(self, seat: int) -> Callable[[], object]:
        self._seats[seat, PRESENT] = 1
        return partial(self._backend.assist, self._team, seat)

    def dismiss(self) -> None:
        self._seats[:, PRESENT] = 0

    def _groups(self) -> Iterator[dict[int, list[int]]]:
        group: dict[int, list[int]] = {}
        rows = 0
        for lane, source in self._admitted.items():
            if group and rows + len(source) > ENCODER_ROWS:
                yield group
                group, rows = {}, 0
            group[lane] = source
            rows += len(source)
        yield group

    def _encode(self, sources: dict[int, list[int]], slots: Ints) -> int:
        side, rows = self._encoder_rows, 0
        for lane, source in sources.items():
            place, length = slice(rows, rows + len(source)), len(source)
            side.own.start[place], side.own.count[place], side.positions[place] = rows, length, side.own.slots[:length]
            self._sources.lists[lane, :length], self._sources.lengths[lane] = slots[place], length
            rows += length
        side.tokens[:rows], side.slots[:rows] = list(chain.from_iterable(sources.values())), slots[:rows]
        self._backend.replay(self._encoder, rows)
        return rows

    def _record(self, step: Step) -> None:
        backend, ints, sources, targets = self._backend, self._space.ints, self._sources, self._targets
        source_capacity, target_capacity = sources.lists.shape[1], targets.lists.shape[1]

        rows = max(ENCODER_ROWS, source_capacity)
        own = Sight(np.arange(rows, dtype=np.int32), ints("source start", rows), ints("source count", rows))
        tokens, positions, slots = (ints(f"source {part}", rows) for part in ("tokens", "positions", "slots"))
        self._encoder_rows = Side(tokens, positions, slots, sources.memory, own)

        rows = len(targets.lists)
        self._tree = tree = Lineage(
            step=step,
            free=targets.free,
            previous=ints("previous", len(targets.free)),
            depth=ints("depth", len(targets.free)),
            slots=ints("target slots", rows),
            positions=ints("target positions", rows),
            target_capacity=target_capacity,
            own=Sight(targets.lists.ravel(), ints("target start", rows), targets.lengths),
            source_lengths=sources.lengths,
            source_capacity=source_capacity,
            cross=Sight(sources.lists.ravel(), ints("cross start", rows), ints("cross count", rows)),
        )
        target = Side(step.tokens, tree.positions, tree.slots, targets.memory, tree.own, tree.cross)

        longest = max(source_capacity, target_capacity)
        recorder = Recorder(
            backend.config, backend.target, backend.packed, self._space, step, backend.seats + 1, longest
        )
        Transformer(backend.config, recorder)(self._encoder_rows, target)
        self._encoder, self._decoder = (Program.of(side.ops, self._seats) for side in (self._encoder_rows, target))
