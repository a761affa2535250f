"""One batch of sentences on the CPU: its two recorded programs, and the slots of its key-value cache.

One program takes a step. The other reads what comes before the first: a source or, for a decoder alone, a prompt.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from regard.backends.cpu.pool import Pool
from regard.backends.cpu.program import PRESENT, SEAT_WORDS, Kind, Lineage, Program, Sight
from regard.backends.cpu.recorder import Recorder, Rows, Side, slot_size
from regard.backends.cpu.workspace import Workspace
from regard.model import Transformer
from regard.native.structs import Ints
from regard.step import NO_PARENT, Step

if TYPE_CHECKING:
    from regard.backends.cpu.backend import CpuBackend

READ_ROWS = 256  # enough to use each weight well, and few enough to stay in the cache


class CpuRunner:
    # Set by `_record`, at the first step.
    _reader: Program
    _decoder: Program
    _read_rows: Side
    _tree: Lineage

    def __init__(self, backend: "CpuBackend", rows: int) -> None:
        self._backend, self._space, self._prompt_space = backend, Workspace(), Workspace()
        self._has_encoder = backend.config.encoder is not None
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
        if self._has_encoder:
            self._sources.allow(len(source))
        else:
            self._targets.allow(len(source) + 1)

    def forget(self, lane: int) -> None:
        self._admitted.pop(lane, None)
        self._sources.lengths[lane] = 0

    def step(self, step: Step, rows: int) -> None:
        sources, targets = self._sources, self._targets
        unread = sum(map(len, self._admitted.values()))
        first_source = sources.take(unread) if unread and self._has_encoder else 0
        first_target = targets.take(rows if self._has_encoder else rows + unread, live=self._rows)
        targets.allow(self._longest + 1)
        if sources.moved or targets.moved or step is not self._step:  # the programs hold addresses
            self._record(step)
            self._step, sources.moved, targets.moved = step, False, False

        continuing = None
        if unread and self._has_encoder:
            for group in self._groups():
                first_source += self._encode(group, sources.free[first_source:])
        elif unread:
            self._prefill(first_target + rows)
            # For a moment, a prompt's first row has a parent: the entry that holds the prompt's last slot.
            continuing = np.flatnonzero(
                np.isin(step.lanes[:rows], [lane for lane, ids in self._admitted.items() if ids])
            )
            step.parents[continuing] = len(targets.lists) + step.lanes[continuing]
        self._admitted = {}
        self._rows, self._longest = rows, self._backend.extend(self._tree, rows, first_target)
        if continuing is not None:
            step.parents[continuing] = NO_PARENT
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
            if group and rows + len(source) > READ_ROWS:
                yield group
                group, rows = {}, 0
            group[lane] = source
            rows += len(source)
        yield group

    def _encode(self, sources: dict[int, list[int]], slots: Ints) -> int:
        side, rows = self._read_rows, 0
        for lane, source in sources.items():
            place, length = slice(rows, rows + len(source)), len(source)
            side.own.count[place], side.positions[place] = length, side.own.slots[:length]
            self._sources.lists[lane, :length], self._sources.lengths[lane] = slots[place], length
            rows += length
        side.tokens[:rows], side.slots[:rows] = list(chain.from_iterable(sources.values())), slots[:rows]
        self._backend.replay(self._reader, rows)
        return rows

    def _prefill(self, first_free: int) -> None:
        """Puts the prompts' keys and values into the free slots from this one on, and those into the tree.

        No token sees a later one, so a pass may end anywhere in a prompt.
        """
        side, tree, prompts = self._read_rows, self._tree, self._admitted
        tokens = np.fromiter(chain.from_iterable(prompts.values()), np.int32)
        slots, lengths = self._targets.free[first_free:][: len(tokens)], list(map(len, prompts.values()))
        positions = np.concatenate([np.arange(length) for length in lengths])
        tree.previous[slots], tree.depth[slots] = np.roll(slots, 1), positions
        tree.slots[len(self._targets.lists) + np.array(list(prompts))] = slots[np.cumsum(lengths) - 1]

        for first in range(0, len(tokens), READ_ROWS):
            # Backward, as `Sight` asks.
            places = np.arange(first, min(first + READ_ROWS, len(tokens)))[::-1]
            rows = len(places)
            side.tokens[:rows], side.slots[:rows] = tokens[places], slots[places]
            side.positions[:rows], side.own.count[:rows] = positions[places], positions[places] + 1
            side.own.start[:rows] = first_free + places - positions[places]
            self._backend.replay(self._reader, rows)

    def _record(self, step: Step) -> None:
        ints, sources, targets = self._space.ints, self._sources, self._targets
        rows, target_capacity = targets.lists.shape
        self._tree = tree = Lineage(
            step=step,
            free=targets.free,
            previous=ints("previous", len(targets.free)),
            depth=ints("depth", len(targets.free)),
            slots=ints("target slots", 2 * rows),  # after the rows', the last of each lane's prompt
            positions=ints("target positions", rows),
            target_capacity=target_capacity,
            own=Sight(targets.lists.ravel(), ints("target start", rows), targets.lengths),
            source_lengths=sources.lengths,
            source_capacity=sources.lists.shape[1],
            cross=Sight(sources.lists.ravel(), ints("cross start", rows), ints("cross count", rows)),
        )
        cross = tree.cross if self._has_encoder else None
        target = Side(step.tokens, tree.positions, tree.slots, targets.memory, tree.own, cross)

        self._read_rows = read = self._source_side() if self._has_encoder else self._prompt_side()
        self._model(self._space, step)(read, target)
        if not self._has_encoder:
            self._model(self._prompt_space, step).decode(read, read, None)
            # Nothing reads a prompt's outputs, so its program ends with the last layer's keys and values.
            last = max(place for place, (kind, _) in enumerate(read.ops) if kind == Kind.ATTEND)
            read.ops[last:] = [(Kind.REMEMBER, read.ops[last][1].memory)]
        self._reader, self._decoder = (Program.of(side.ops, self._seats) for side in (read, target))

    def _source_side(self) -> Side:
        ints, rows = self._space.ints, max(READ_ROWS, self._sources.lists.shape[1])
        own = Sight(np.arange(rows, dtype=np.int32), ints("source start", 0), ints("source count", rows))
        tokens, positions, slots = (ints(f"source {part}", rows) for part in ("tokens", "positions", "slots"))
        return Side(tokens, positions, slots, self._sources.memory, own)

    def _prompt_side(self) -> Side:
        ints, rows = self._prompt_space.ints, READ_ROWS
        own = Sight(self._targets.free, ints("start", rows), ints("count", rows))
        tokens, positions, slots = (ints(part, rows) for part in ("tokens", "positions", "slots"))
        return Side(tokens, positions, slots, self._targets.memory, own)

    def _model(self, space: Workspace, step: Step) -> Transformer[Rows, Side]:
        backend, longest = self._backend, max(self._sources.lists.shape[1], self._targets.lists.shape[1])
        recorder = Recorder(backend.config, backend.target, backend.packed, space, step, backend.seats + 1, longest)
        return Transformer(backend.config, recorder)
