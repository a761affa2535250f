"""A backend that computes nothing: it writes down the model's operations, for the kernels to replay.

Each operation joins the program of the side whose rows it works on. So whatever depends on the
source alone, cross-attention's keys and values included, runs once and not at every step.
Activations, gates and residual sums are folded into the linear map before them.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regard.backends.cpu import program
from regard.backends.cpu.packing import round_up
from regard.backends.cpu.program import CHUNK, HEAD_UNIT, LOWEST, Kind, Linear, Merge, Operand, Sight
from regard.backends.cpu.targets import Target
from regard.backends.cpu.workspace import Workspace
from regard.cache import Arrays
from regard.config import Config, Stack
from regard.native.structs import FloatRows, Ints, WordRows
from regard.ops import Mask
from regard.step import Step


@dataclass(eq=False)
class Side:
    """The source or the target: the arrays that describe its rows, and the operations on them."""

    tokens: Ints
    positions: Ints
    slots: Ints  # where each row's keys and values go, if the decoder will need them
    slot_count: int
    own: Sight
    other: Sight | None = None
    ops: list[tuple[Kind, Any]] = field(default_factory=list)

    def as_program(self, seats: WordRows) -> program.Program:
        """It holds only the operations' addresses, so `ops` must outlive it."""
        return program.Program(np.array([(kind, op.address) for kind, op in self.ops], np.int64), len(self.ops), seats)


@dataclass
class Rows:
    side: Side
    values: FloatRows
    name: str
    sparse: bool = False
    operand: Operand | None = None  # made once, however many linear maps read these rows


@dataclass
class Recorder:
    config: Config
    target: Target
    packed: Arrays
    workspace: Workspace
    step: Step
    shares: int
    longest: int  # the most keys that a query may see

    def _rows(self, name: str, side: Side, width: int) -> Rows:
        # No result outlives its layer, so all layers share their buffers.
        name = re.sub(r"\.\d+", "", name) + ("" if side.other else " of the source")
        return Rows(side, self.workspace.rows(name, len(side.tokens), width), name)

    def _amend(self, x: Rows, **changes: Any) -> Rows:
        kind, op = x.side.ops[-1]
        assert op.out is x.values, f"{x.name} is not the latest result"
        x.side.ops[-1] = kind, replace(op, **changes)
        return x

    def _operand(self, x: Rows) -> Operand:
        space, (rows, width), int8 = self.workspace, x.values.shape, self.target.precision == "int8"
        words = width // 4 if int8 else width
        x.operand = Operand(
            x=x.values,
            width=width,
            codes=space.rows(f"{x.name} codes", rows, words, np.int32) if int8 else x.values,
            scale=space.array(f"{x.name} scale", rows),
            offset=space.array(f"{x.name} offset", rows),
            code_sum=space.ints(f"{x.name} code sum", rows),
            sparse=x.sparse,
            nonzero=space.rows(f"{x.name} nonzero", rows * x.sparse, words, np.int32),
            nonzero_count=space.ints(f"{x.name} nonzero count", rows),
        )
        return x.operand

    def _linear(self, name: str, x: Rows, out: FloatRows, scale: float = 1.0) -> Linear:
        operand = x.operand
        if operand is None:
            operand = self._operand(x)
            x.side.ops.append((Kind.PREPARE, operand))
        scales, code_sum, bias, panels = (
            self.packed[f"{name}.{part}"] for part in ("scale", "code_sum", "bias", "panels")
        )
        scales = scales if scale == 1 else scales * np.float32(scale)
        return Linear(operand, len(bias), panels, scales, code_sum, bias, program.Activation.NONE, Merge.NONE, out, out)

    def embed(self, name: str, tokens: Side, vocabulary: int, scale: float) -> Rows:
        table = self.packed[f"{name}.table"]
        out = self._rows(name, tokens, table.shape[1])
        op = program.Embed(tokens.tokens, table, scale, tokens.positions, out.values, False, table.shape[1], out.values)
        tokens.ops.append((Kind.EMBED, op))
        return out

    def add_positions(self, name: str, x: Rows, tokens: Side) -> Rows:
        return self._amend(x, position_table=self.packed[name], has_positions=True)

    def norm(self, name: str, x: Rows) -> Rows:
        config, out = self.config, self._rows(name, x.side, x.values.shape[1])
        gain, bias, centre = self.packed[f"{name}.gain"], self.packed[f"{name}.bias"], config.norm == "layer"
        op = program.Norm(x.values, config.d_model, centre, config.norm_epsilon, gain, bias, self._operand(out))
        x.side.ops.append((Kind.NORM, op))
        return out

    def linear(self, name: str, x: Rows, width: int) -> Rows:
        out = self._rows(name, x.side, len(self.packed[f"{name}.bias"]))
        op = self._linear(name, x, out.values)
        x.side.ops.append((Kind.LINEAR, op))
        return out

    def activate(self, name: str, x: Rows) -> Rows:
        x.sparse = self.config.activation == "relu"
        return self._amend(x, activation=program.Activation[self.config.activation.upper()])

    def add(self, name: str, x: Rows, y: Rows) -> Rows:
        return self._amend(y, merge=Merge.ADD, other=x.values)

    def multiply(self, name: str, x: Rows, y: Rows) -> Rows:
        return self._amend(y, merge=Merge.MULTIPLY, other=x.values)

    def _cache(self, name: str, slots: int, stack: Stack) -> NDArray[Any]:
        d_k = round_up(stack.d_k, HEAD_UNIT)
        return self.workspace.array(name, stack.heads, slots, d_k, dtype=self.target.stored).swapaxes(0, 1)

    def attend(
        self,
        name: str,
        query: Rows,
        key: Rows,
        value: Rows,
        *,
        stack: Stack,
        mask: Mask[Side],
        scale: float,
        bias: str | None,
    ) -> Rows:
        side, is_self = mask.queries, mask.queries is mask.keys
        if stack.name == "encoder":  # its keys are needed only within the layer
            cache, slots, slot_count = "encoder", side.own.slots, len(side.tokens)
        else:
            cache, slots, slot_count = name, mask.keys.slots, mask.keys.slot_count
        keys, values = (self._cache(f"{cache} {part}", slot_count, stack) for part in ("keys", "values"))
        memory = program.Remember(key.values, value.values, slots, stack.heads, keys.shape[2], keys, values)
        if not is_self:
            mask.keys.ops.append((Kind.REMEMBER, memory))

        out, sight = self._rows(name, side, query.values.shape[1]), side.own if is_self else side.other
        assert sight is not None
        op = program.Attend(
            query=query.values,
            memory=memory,
            is_self=is_self,
            sight=sight,
            scale=scale,
            positions=side.positions,
            bias=self.packed[bias] if bias else out.values,
            bias_centre=self.config.max_positions if bias else 0,
            step=self.step,
            reported_layer=-1 if is_self else int(name.split(".")[1]),
            scores=self.workspace.array("scores", self.shares, program.QUERY_BLOCK, round_up(self.longest, HEAD_UNIT)),
            out=out.values,
        )
        side.ops.append((Kind.ATTEND, op))
        return out

    def dropout(self, x: Rows) -> Rows:
        return x

    def project(self, name: str, x: Rows, vocabulary: int, scale: float) -> Rows:
        space, (rows, wanted) = self.workspace, self.step.best.shape
        linear = self._linear(name, x, x.values, scale)
        chunks = round_up(linear.width // CHUNK, HEAD_UNIT)
        maxima = space.array("maxima", rows, chunks)
        maxima[:] = LOWEST
        shortlists = (self.shares, rows, wanted + program.SPARE)
        op = program.Project(
            linear=linear,
            vocabulary=vocabulary,
            table=self.packed.get(f"{name}.table", x.values),
            table_scale=scale,
            bias=linear.bias,
            step=self.step,
            chunk=space.array("chunk", self.shares, rows, CHUNK),
            maxima=maxima,
            sums=space.array("sums", rows, chunks),
            shortlist=space.ints("shortlist", *shortlists),
            shortlist_logits=space.array("shortlist logits", *shortlists),
            shares=space.ints("shares", 1),
        )
        x.side.ops += [(Kind.SCAN, op), (Kind.CHOOSE, op)]
        return x
