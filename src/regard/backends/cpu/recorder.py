"""A backend that computes nothing: it writes down the model's operations, for the kernels to replay.

Each operation joins the program of the side whose rows it works on. So whatever depends on the
source alone, cross-attention's keys and values included, runs once and not at every step.
Activations, gates and residual sums are folded into the linear map before them.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regard.backends.cpu import program
from regard.backends.cpu.packing import bias_centre, follows_relu, round_up
from regard.backends.cpu.program import CHUNK, HEAD_UNIT, LOWEST, QUERY_SPAN, Kind, Linear, Merge, Operand, Sight
from regard.backends.cpu.targets import Target
from regard.backends.cpu.workspace import Workspace
from regard.cache import Arrays
from regard.config import Config, Stack
from regard.native.structs import FloatRows, Ints
from regard.ops import Mask
from regard.step import Step

ABSENT = np.zeros((0, 0), np.float32)  # for a field that the operation won't read


def slot_size(stack: Stack) -> int:
    """One token's keys and values, and some over: at a stride of a power of two, slots would evict each other."""
    return stack.layers * 2 * stack.heads * round_up(stack.d_k, HEAD_UNIT) + 32


@dataclass(eq=False)
class Side:
    """The source or the target: the arrays that describe its rows, and the operations on them."""

    tokens: Ints
    positions: Ints
    slots: Ints  # where each row's keys and values go, if the decoder will need them
    memory: NDArray[Any]  # [slots, slot_size]
    own: Sight
    other: Sight | None = None
    ops: list[tuple[Kind, Any]] = field(default_factory=list)


@dataclass
class Rows:
    side: Side
    values: FloatRows
    name: str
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
        # No result outlives the next one of its kind, so they share a buffer, which stays in the cache.
        name = f"{'target' if side.other or not self.config.encoder else 'source'} {name.rpartition('.')[2]} {width}"
        return Rows(side, self.workspace.rows(name, len(side.tokens) + QUERY_SPAN, width), name)

    def _amend(self, x: Rows, **changes: Any) -> Rows:
        kind, op = x.side.ops[-1]
        assert op.out is x.values, f"{x.name} is not the latest result"
        x.side.ops[-1] = kind, replace(op, **changes)
        return x

    def _operand(self, x: Rows, reader: str) -> Operand:
        space, (rows, width), int8 = self.workspace, x.values.shape, self.target.precision == "int8"
        words, rectified = self.target.words(width), follows_relu(self.config, reader)
        return Operand(
            x=x.values,
            width=width,
            run=self.target.run(width),
            codes=space.rows(f"{x.name} codes", rows, words, np.int32) if int8 else x.values,
            scale=space.array(f"{x.name} scale", rows),
            balance=self.packed[f"{reader}.balance"],
            scratch=space.array(f"scratch {width}", self.shares, program.ROW_BLOCK, width),
            rectified=rectified,
            nonzero=space.rows(f"{x.name} nonzero", rows * rectified, words, np.int32),
            nonzero_count=space.ints(f"{x.name} nonzero count", rows),
        )

    def _linear(self, name: str, x: Rows, out: FloatRows, scale: float = 1.0) -> Linear:
        if x.operand is None:
            x.operand = self._operand(x, name)
            if any(kind == Kind.NORM and latest.out is x.values for kind, latest in x.side.ops[-1:]):
                self._amend(x, operand=x.operand.address)
            else:
                x.side.ops.append((Kind.PREPARE, x.operand))
        assert np.array_equal(x.operand.balance, self.packed[f"{name}.balance"]), f"{name} was packed for another input"
        scales, bias, panels = (self.packed[f"{name}.{part}"] for part in ("scale", "bias", "panels"))
        scales = scales if scale == 1 else scales * np.float32(scale)
        return Linear(x.operand, len(bias), panels, scales, bias, program.Activation.NONE, Merge.NONE, ABSENT, out)

    def embed(self, name: str, tokens: Side, vocabulary: int, scale: float) -> Rows:
        table = self.packed[f"{name}.table"]
        out = self._rows(name, tokens, table.shape[1])
        op = program.Embed(tokens.tokens, table, scale, tokens.positions, ABSENT, False, table.shape[1], out.values)
        tokens.ops.append((Kind.EMBED, op))
        return out

    def add_positions(self, name: str, x: Rows, tokens: Side) -> Rows:
        return self._amend(x, position_table=self.packed[name], has_positions=True)

    def norm(self, name: str, x: Rows) -> Rows:
        config, out = self.config, self._rows(name, x.side, x.values.shape[1])
        gain, bias, centre = self.packed[f"{name}.gain"], self.packed[f"{name}.bias"], config.norm == "layer"
        op = program.Norm(x.values, config.d_model, centre, config.norm_epsilon, gain, bias, out.values, len(gain))
        x.side.ops.append((Kind.NORM, op))
        return out

    def linear(self, name: str, x: Rows, width: int) -> Rows:
        out = self._rows(name, x.side, len(self.packed[f"{name}.bias"]))
        op = self._linear(name, x, out.values)
        x.side.ops.append((Kind.LINEAR, op))
        return out

    def activate(self, name: str, x: Rows) -> Rows:
        return self._amend(x, activation=program.Activation[self.config.activation.upper()])

    def add(self, name: str, x: Rows, y: Rows) -> Rows:
        return self._amend(y, merge=Merge.ADD, other=x.values)

    def multiply(self, name: str, x: Rows, y: Rows) -> Rows:
        return self._amend(y, merge=Merge.MULTIPLY, other=x.values)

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
        layer, d_k = int(name.split(".")[1]), round_up(stack.d_k, HEAD_UNIT)
        out = self._rows("heads", side, query.values.shape[1])
        biases, centre = (self.packed[bias], bias_centre(self.config)) if bias else (ABSENT, 0)
        if stack.name == "encoder":  # its keys are needed only within the layer
            within = program.AttendWithin(
                query=query.values,
                key=key.values,
                value=value.values,
                stride=query.values.strides[0] // query.values.itemsize,
                heads=stack.heads,
                d_k=d_k,
                lengths=side.own.count,
                scale=scale,
                bias=biases,
                bias_centre=centre,
                scratch=self.workspace.array("within", self.shares, (d_k + self.longest + QUERY_SPAN) * QUERY_SPAN),
                out=out.values,
            )
            side.ops.append((Kind.ATTEND_WITHIN, within))
            return out

        cache, slots = mask.keys.memory[:, layer * 2 * stack.heads * d_k :], mask.keys.slots
        keys, values = cache[:, : 2 * stack.heads * d_k].reshape(-1, stack.heads, 2, d_k).transpose(2, 0, 1, 3)
        memory = program.Remember(key.values, value.values, slots, stack.heads, d_k, keys, values)
        if not is_self:
            mask.keys.ops.append((Kind.REMEMBER, memory))

        sight = side.own if is_self else side.other
        assert sight is not None
        op = program.Attend(
            query=query.values,
            memory=memory,
            is_self=is_self,
            sight=sight,
            scale=scale,
            positions=side.positions,
            bias=biases,
            bias_centre=centre,
            step=self.step,
            reported_layer=-1 if is_self else layer,
            scores=self.workspace.array("scores", self.shares, program.QUERY_BLOCK, round_up(self.longest, HEAD_UNIT)),
            out=out.values,
        )
        side.ops.append((Kind.ATTEND, op))
        return out

    def dropout(self, x: Rows) -> Rows:
        return x

    def project(self, name: str, x: Rows, vocabulary: int, scale: float) -> Rows:
        space, (rows, wanted) = self.workspace, self.step.best.shape
        linear = self._linear(name, x, ABSENT, scale)
        chunks = round_up(linear.width // CHUNK, HEAD_UNIT)
        maxima = space.array("maxima", rows, chunks)
        maxima[:] = LOWEST
        shortlists = (self.shares, rows, wanted + program.SPARE)
        op = program.Project(
            linear=linear,
            vocabulary=vocabulary,
            table=self.packed.get(f"{name}.table", ABSENT),
            table_scale=scale,
            common=self.packed[f"{name}.common"],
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
