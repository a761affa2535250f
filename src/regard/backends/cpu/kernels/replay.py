"""Runs a recorded program, and shares its larger operations with any threads that assist.

The leader posts a share in each assistant's seat, does its own, then takes back any that
hasn't been started. So an assistant that is late or asleep holds nobody up.
"""

import numpy as np

from regard.backends.cpu.kernels.attention import attend, remember
from regard.backends.cpu.kernels.encoder_attention import attend_within
from regard.backends.cpu.kernels.linear import linear
from regard.backends.cpu.kernels.operands import prepare
from regard.backends.cpu.kernels.rows import embed, norm
from regard.backends.cpu.kernels.target import PANEL, WORD_ELEMENTS
from regard.backends.cpu.kernels.threads import acquire, exchange, release, wait
from regard.backends.cpu.kernels.vocabulary import choose, scan
from regard.backends.cpu.program import (
    CHUNK,
    JOB_ADDRESS,
    JOB_KIND,
    JOB_ROWS,
    JOB_SHARE,
    JOB_SHARES,
    MAX_TEAM,
    PRESENT,
    ROW_BLOCK,
    STATE,
    Attend,
    AttendWithin,
    Embed,
    Kind,
    Lineage,
    Linear,
    Norm,
    Operand,
    Program,
    Project,
    Remember,
)
from regard.native.language import compiled, entry, local, pointer_to
from regard.native.structs import Words
from regard.step import NO_PARENT

DONE, POSTED, TAKEN = range(3)
LEAST_SHARE = 1 << 16  # multiply-adds of words, some tenths of a microsecond: less isn't worth handing over
CROSSING = 48  # what it costs, in those, for a number to pass from one core's cache to another's
ROW_WORK = 2048  # and roughly, to normalise or copy a row
KEY_WORK = 8  # and to attend to one number of a key and a value

as_embed, as_norm, as_operand, as_linear = pointer_to(Embed), pointer_to(Norm), pointer_to(Operand), pointer_to(Linear)
as_remember, as_attend, as_project = pointer_to(Remember), pointer_to(Attend), pointer_to(Project)
as_attend_within = pointer_to(AttendWithin)


@compiled
def measure(kind: int, address: int, rows: int) -> tuple[int, int]:
    """Into how many independent parts an operation falls, and roughly what sharing them would save."""
    if kind == Kind.LINEAR or kind == Kind.SCAN:
        op = as_linear(address) if kind == Kind.LINEAR else as_project(address).linear
        work = (rows + 4) * op.width * op.x.width // WORD_ELEMENTS  # reading the weights costs about four rows
        if kind == Kind.SCAN:
            return op.width // CHUNK, work
        return op.width // PANEL, work - rows * op.width * CROSSING
    if kind == Kind.ATTEND:
        memory, keys = as_attend(address).memory, as_attend(address).sight.count[0]
        return memory.heads, rows * memory.heads * memory.d_k * (KEY_WORK * keys - 4 * CROSSING)  # q, k, v, result
    if kind == Kind.ATTEND_WITHIN:
        within = as_attend_within(address)
        return within.heads, rows * within.heads * within.d_k * 2 * within.lengths[0]
    if kind == Kind.REMEMBER:
        return as_remember(address).heads, rows * ROW_WORK
    return rows, rows * ROW_WORK * (8 if kind == Kind.CHOOSE else 1)


@compiled
def perform(kind: int, address: int, rows: int, share: int, shares: int) -> None:
    parts = measure(kind, address, rows)[0]
    first, stop = parts * share // shares, parts * (share + 1) // shares
    if kind == Kind.LINEAR:
        linear(as_linear(address), rows, first * PANEL, stop * PANEL, as_linear(address).out, 0)
    elif kind == Kind.ATTEND:
        attend(as_attend(address), rows, first, stop, share)
    elif kind == Kind.ATTEND_WITHIN:
        attend_within(as_attend_within(address), rows, first, stop, share)
    elif kind == Kind.REMEMBER:
        remember(as_remember(address), rows, first, stop)
    elif kind == Kind.SCAN:
        if share == 0:
            as_project(address).shares[0] = shares
        scan(as_project(address), rows, first, stop, share)
    elif kind == Kind.EMBED:
        for row in range(first, stop):
            embed(as_embed(address), row)
    elif kind == Kind.CHOOSE:
        for row in range(first, stop):
            choose(as_project(address), row)
    else:
        operand = as_norm(address).operand if kind == Kind.NORM else address
        for block in range(first, stop, ROW_BLOCK):
            end = min(block + ROW_BLOCK, stop)
            if kind == Kind.NORM:
                norm(as_norm(address), block, end)
            if operand:
                prepare(as_operand(operand), block, end, share)


@compiled
def take(seat: Words) -> bool:
    """Does the share that is posted in a seat, unless another thread was first."""
    if acquire(seat, STATE) != POSTED or not exchange(seat, STATE, POSTED, TAKEN):
        return False
    perform(seat[JOB_KIND], seat[JOB_ADDRESS], seat[JOB_ROWS], seat[JOB_SHARE], seat[JOB_SHARES])
    release(seat, STATE, DONE)
    return True


@entry
def replay(program: Program, rows: int) -> int:
    team = local(np.int64, MAX_TEAM)
    for index in range(program.count):
        kind, address = program.ops[index, 0], program.ops[index, 1]
        parts, work = measure(kind, address, rows)
        most, shares = min(parts, work // LEAST_SHARE), 1
        for number in range(1, program.team_size):
            if shares < most and acquire(program.seats[number], PRESENT):
                team[shares] = number
                shares += 1

        for share in range(1, shares):
            seat = program.seats[team[share]]
            seat[JOB_KIND], seat[JOB_ADDRESS], seat[JOB_ROWS] = kind, address, rows
            seat[JOB_SHARE], seat[JOB_SHARES] = share, shares
            release(seat, STATE, POSTED)
        perform(kind, address, rows, 0, shares)
        for share in range(1, shares):
            take(program.seats[team[share]])
        for share in range(1, shares):
            turns = 0
            while acquire(program.seats[team[share]], STATE) != DONE:
                turns = wait(turns)
    return 0


@entry
def assist(program: Program, number: int) -> int:
    seat, turns = program.seats[number], 0
    while acquire(seat, PRESENT):
        turns = 0 if take(seat) else wait(turns)
    return 0


@entry
def extend(tree: Lineage, rows: int, first_free: int) -> int:
    """Gives each row a new slot below its parent's, and lists what it sees. Returns the longest list's length."""
    step, fresh, longest = tree.step, tree.free[first_free:], 0
    for row in range(rows):
        slot, parent = fresh[row], step.parents[row]
        tree.previous[slot] = slot if parent == NO_PARENT else tree.slots[parent]
        tree.depth[slot] = 0 if parent == NO_PARENT else tree.depth[tree.slots[parent]] + 1

    for row in range(rows):
        slot, position, start = fresh[row], tree.depth[fresh[row]], row * tree.target_capacity
        tree.slots[row], tree.positions[row] = slot, position
        tree.own.start[row], tree.own.count[row] = start, position + 1
        for place in range(start + position, start - 1, -1):
            tree.own.slots[place] = slot
            slot = tree.previous[slot]
        lane = step.lanes[row]
        tree.cross.start[row], tree.cross.count[row] = lane * tree.source_capacity, tree.source_lengths[lane]
        longest = max(longest, position + 1)
    return longest
