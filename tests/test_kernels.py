"""The linear kernel on hostile numbers, for every tile; and the machine code of those this CPU can't run."""

import gc
import re
import weakref

import numpy as np
import pytest
from harness import FLOAT_TARGETS, INT8_TARGETS

from regard.backends.cpu.packing import pack_linear
from regard.backends.cpu.program import ROW_BLOCK, SEAT_WORDS, Activation, Kind, Linear, Merge, Operand, Program
from regard.backends.cpu.quantising import balance_for, hadamard
from regard.backends.cpu.targets import INSTRUCTION_SETS, Target
from regard.backends.cpu.workspace import Workspace
from regard.backends.reference import ACTIVATIONS
from regard.native.library import Library


def linear(target, x, weight, bias=None, *, rectified=False, activation=Activation.NONE):
    target, space, (rows, width) = Target.named(target), Workspace(), x.shape
    x, weight = x.astype(np.float32), weight.astype(np.float32)
    bias = np.zeros(len(weight), np.float32) if bias is None else bias.astype(np.float32)
    packed = dict(pack_linear(weight, bias, balance_for([weight]), rectified, target))
    operand = Operand(
        x=x,
        width=width,
        run=target.run(width),
        codes=space.ints("codes", rows, width) if target.precision == "int8" else x,
        scale=space.array("scale", rows),
        balance=packed["balance"],
        scratch=space.array("scratch", 1, ROW_BLOCK, width),
        rectified=rectified,
        nonzero=space.ints("nonzero", rows, width),
        nonzero_count=space.ints("count", rows),
    )
    out, panels = space.array("out", rows, len(weight)), np.ascontiguousarray(packed["panels"])
    op = Linear(operand, len(weight), panels, packed["scale"], bias, activation, Merge.NONE, out, out)
    program = Program.of([(Kind.PREPARE, operand), (Kind.LINEAR, op)], np.zeros((1, SEAT_WORDS), np.int64))
    target.kernels().function("replay", 2)(program, rows)
    return out


@pytest.fixture(params=[*INT8_TARGETS, *FLOAT_TARGETS])
def target(request):
    return request.param


def assert_near(target, actual, x, weight, bias=0, tolerance=0.02):
    """Within rounding, which is relative to the lengths of the row and the column."""
    lengths = np.linalg.norm(x, axis=1)[:, None] * np.linalg.norm(weight, axis=1)
    assert np.all(np.abs(actual - (x @ weight.T + bias)) <= (tolerance if "int8" in target else 1e-5) * lengths + 1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_any_shape_and_each_row_as_if_alone(target, seed):
    rng = np.random.default_rng(seed)
    rows, inputs, outputs = rng.integers(1, 20), 64 * rng.choice([1, 2, 3, 4, 8, 12, 16, 32]), 64 * rng.integers(1, 4)
    x = rng.standard_t(3, (rows, inputs)) * 10.0 ** rng.integers(-3, 5, (rows, 1))
    weight, bias = rng.standard_t(3, (outputs, inputs)), rng.normal(size=outputs)
    actual = linear(target, x, weight, bias)
    assert_near(target, actual, x, weight, bias)
    np.testing.assert_array_equal(actual[-1:], linear(target, x[-1:], weight, bias))


@pytest.mark.parametrize("rectified", [False, True])
def test_rows_that_line_up_with_the_weights_overflow_nothing(target, rectified):
    """The worst case for AVX2's 16-bit sums: every product as large as it can be, and of one sign."""
    places = np.arange(512)
    codes = np.array(
        [(places < count) * (places % 4 < lanes) for count in (1, 2, 6, 16, 64, 512) for lanes in (1, 2, 4)]
    )
    x = codes * 1.0 if rectified else (hadamard(32) @ codes.reshape(-1, 32, 16)).reshape(-1, 512)
    x = np.vstack([x, np.zeros(512)])
    weight = np.vstack([x, -x, np.tile(np.ones(512), (64 - 2 * len(x), 1))])
    assert_near(target, linear(target, x, weight, rectified=rectified), x, weight, tolerance=0.06)


def test_skipping_zeros_changes_no_bit(target):
    rng = np.random.default_rng(0)
    weight, sparse, dense = rng.normal(size=(128, 1024)), rng.normal(-2, 1, (7, 1024)), rng.random((30, 1024))
    sparse = np.maximum(sparse, 0)
    skipping = linear(target, sparse, weight, rectified=True)
    assert_near(target, skipping, sparse, weight)
    np.testing.assert_array_equal(skipping, linear(target, np.vstack([sparse, dense]), weight, rectified=True)[:7])


@pytest.mark.parametrize("target", INT8_TARGETS)
def test_an_outlier_channel_leaves_the_others_their_precision(target):
    rng = np.random.default_rng(0)
    x, weight = rng.normal(size=(8, 1024)), rng.normal(size=(64, 1024))
    x[:, 5], weight[:, 5] = 500, weight[:, 5] / 500
    assert np.std(linear(target, x, weight) - x @ weight.T) < 0.03 * np.std(x @ weight.T)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations(name):
    x = np.concatenate([np.linspace(-12, 12, 632), [-1e9, -1e4, -100, -0.0, 1e-20, 100, 1e4, 1e9]]).reshape(-1, 64)
    actual = linear(FLOAT_TARGETS[0], x, np.eye(64), activation=Activation[name.upper()])
    np.testing.assert_allclose(actual, ACTIVATIONS[name](x), rtol=2e-6, atol=1e-6)


def test_a_function_keeps_its_code():
    """When two threads load the same library at once, only one copy stays in the cache."""
    library = Library(Target.named(FLOAT_TARGETS[0]).build, "kernels")
    replay, library = library.function("replay", 2), weakref.ref(library)
    gc.collect()
    assert library()
    assert replay(Program.of([], np.zeros((1, SEAT_WORDS), np.int64)), 1) == 0


@pytest.mark.parametrize(
    ("name", "triple", "product", "beyond"),
    [
        ("avx512vnni", "x86_64-unknown-linux-gnu", r"vpdpbusd\s.*zmm", None),
        ("avxvnni", "x86_64-pc-windows-msvc-elf", r"\{vex\}\s+vpdpbusd\s.*ymm", "zmm"),
        ("avx2", "x86_64-apple-darwin", r"vpmaddubsw\s.*ymm", "zmm|vpdp"),
        ("armdot", "arm64-apple-darwin", r"sdot", None),
    ],
)
def test_the_whole_tile_is_one_loop_that_keeps_its_sums_in_registers(name, triple, product, beyond):
    instructions = INSTRUCTION_SETS[name]
    assembly = Target(instructions, "int8").build._replace(triple=triple).compile("assembly").decode()
    count = instructions.rows * instructions.vectors * (2 if name == "armdot" else 1)
    blocks = re.split(r"^\.?LBB\w+:|\t(?:j\w+|b\.\w+)\t.*", assembly, flags=re.MULTILINE)
    (loop,) = [block for block in blocks if len(re.findall(product, block)) == count]
    assert not re.search(r"[xyz]mm.*\(%rsp\)|\(%rsp\).*[xyz]mm|\tst[rp]\t", loop)
    assert not (beyond and re.search(beyond, assembly))
