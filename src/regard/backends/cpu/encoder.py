"""An encoder alone on the CPU: the recorded program, which can stop after any layer."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import TYPE_CHECKING

import numpy as np

from regard.backends.cpu.program import PRESENT, SEAT_WORDS, Program, Sight
from regard.backends.cpu.recorder import ABSENT, Recorder, Rows, Side
from regard.backends.cpu.workspace import Workspace
from regard.backends.encoding import Tapped, runs
from regard.model import Transformer
from regard.native.structs import FloatRows, IntRows
from regard.step import Step

if TYPE_CHECKING:
    from regard.backends.cpu.backend import CpuBackend

GROUP_ROWS = 160  # enough to use each weight well, and few enough to stay in the cache


class CpuEncoder:
    def __init__(self, backend: "CpuBackend") -> None:
        self._backend, self._space = backend, Workspace()
        self._seats = self._space.array("seats", backend.seats + 1, SEAT_WORDS, dtype=np.int64)
        self._team = Program.of([], self._seats)
        self._record(GROUP_ROWS)

    def encode(self, sentences: Sequence[Sequence[int]], layers: Sequence[int]) -> FloatRows:
        lengths = list(map(len, sentences))
        if max(lengths) > len(self._side.tokens):
            self._record(1 << (max(lengths) - 1).bit_length())
        # All that can be is done ahead: a replay leaves the caches cold, and Python slow.
        inputs, first = np.empty((3, sum(lengths)), np.int32), 0
        inputs[0] = list(chain.from_iterable(sentences))
        for length in lengths:
            inputs[1, first : first + length], inputs[2, first : first + length] = self._side.slots[:length], length
            first += length
        stops = [self._layers[layer][0] for layer in layers]
        stages = [
            (self._program(start, stop), self._layers[layer][1][:, : self._backend.config.d_model])
            for layer, (start, stop) in zip(layers, pairwise([0, *stops]), strict=True)
        ]

        total = np.empty((inputs.shape[1], self._backend.config.d_model), np.float32)
        for _, place in runs(lengths, GROUP_ROWS):
            rows = place.stop - place.start
            self._inputs[:, :rows] = inputs[:, place]
            for index, (program, states) in enumerate(stages):
                self._backend.replay(program, rows)
                total[place] = total[place] + states[:rows] if index else states[:rows]
        return total / np.float32(len(layers)) if len(layers) > 1 else total

    def predict(self, states: FloatRows, top: int) -> tuple[IntRows, FloatRows]:
        (rows, d_model), config, space = states.shape, self._backend.config, Workspace()
        step, side = Step.allocate(rows, top, 1), _side(space.ints("inputs", 3, rows))
        step.wanted[:] = top
        x = Rows(side, space.rows("states", rows, self._layers[-1][1].shape[1]), "states")
        x.values[:, :d_model] = states
        Transformer(config, self._recorder(space, step, rows)).logits(x)
        self._backend.replay(Program.of(side.ops, self._seats), rows)
        return step.best, np.exp(step.best_logits - step.rest[:, None]).clip(max=1)

    def invite(self, seat: int) -> Callable[[], object]:
        self._seats[seat, PRESENT] = 1
        return partial(self._backend.assist, self._team, seat)

    def dismiss(self) -> None:
        self._seats[:, PRESENT] = 0

    def _program(self, start: int, stop: int) -> Program:
        if (start, stop) not in self._programs:
            self._programs[start, stop] = Program.of(self._side.ops[start:stop], self._seats)
        return self._programs[start, stop]

    def _record(self, rows: int) -> None:
        side = _side(inputs := self._space.ints("inputs", 3, rows))
        layers: list[tuple[int, FloatRows]] = []  # after how many operations each is ready, and where

        def tap(x: Rows) -> None:
            layers.append((len(side.ops), x.values))

        Tapped(self._backend.config, self._recorder(self._space, Step.allocate(0, 0, 0), rows), tap).encode(side)
        self._programs: dict[tuple[int, int], Program] = {}
        self._inputs, self._side, self._layers = inputs, side, layers

    def _recorder(self, space: Workspace, step: Step, rows: int) -> Recorder:
        backend = self._backend
        return Recorder(backend.config, backend.target, backend.packed, space, step, backend.seats + 1, rows)


def _side(inputs: IntRows) -> Side:
    tokens, positions, lengths = inputs
    slots = np.arange(len(tokens), dtype=np.int32)
    return Side(tokens, positions, slots, ABSENT, Sight(slots, slots[:0], lengths))
