"""A numba type for several doubles that move together, which LLVM maps to the processor's vector registers.

The matrices of one time step are too small for BLAS, and numba's own vectoriser does not keep a tile of sums in
registers. ``+``, ``-``, ``*`` and ``/`` work on two vectors; everything else is a function below.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 8
HALF = LANES // 2
WIDE = 2 * LANES  # singles

Vector = Any
intrinsic: Callable[..., Any] = extending.intrinsic  # callers do not pass the first argument, which its types miss
_DOUBLE = ir.DoubleType()
_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)


class VectorType(types.Type):
    def __init__(self, width: int, single: bool = False) -> None:
        self.width = width
        self.element = ir.FloatType() if single else _DOUBLE
        super().__init__(f"Vector{width}{'f' * single}")


_FULL = VectorType(LANES)
_HALF = VectorType(HALF)
_SINGLES = VectorType(LANES, single=True)
_WIDE_SINGLES = VectorType(WIDE, single=True)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(vector.element, vector.width))


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    type_callable(function)(lambda _: lambda a, b: a if isinstance(a, VectorType) and a == b else None)
    lower_builtin(function, VectorType, VectorType)(lambda _, builder, __, args: getattr(builder, instruction)(*args))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, "i" + _name), _instruction)


def _address(context: Any, builder: Any, kind: Any, array: Any, indices: list[Any]) -> Any:
    padded = indices + [_INT64(0)] * (kind.ndim - len(indices))
    return cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, array), padded)


def _read(builder: Any, address: Any, width: int) -> Any:
    # A function that reads vectors loops over a few classes, where LLVM's unrolling only adds tests. This turns it off.
    builder.function.attributes.add("optsize")
    element = address.type.pointee
    return builder.load(builder.bitcast(address, ir.VectorType(element, width).as_pointer()), align=1)


def _spread(builder: Any, value: Any, width: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, width)(ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INT32, width)([0] * width))


def _call(builder: Any, name: str, *args: Any) -> Any:
    kind = ir.FunctionType(args[0].type, [arg.type for arg in args])
    suffix = f"v{args[0].type.count}{args[0].type.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"{name}.{suffix}"), args)


def _loader(vector: VectorType) -> Any:
    def load(_: Any, array: Any, i: Any, j: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return _read(builder, _address(context, builder, array, args[0], list(args[1:])), vector.width)

        return vector(array, types.intp, types.intp), build

    return intrinsic(load)


def _filler(vector: VectorType) -> Any:
    def fill(_: Any, value: Any) -> Any:
        return vector(types.float64), lambda _, builder, __, args: _spread(builder, args[0], vector.width)

    return intrinsic(fill)


# load(array, i, j) reads the doubles that begin at array[i, j]; fill(x) repeats one double.
load = _loader(_FULL)
load_half = _loader(_HALF)
load_singles = _loader(_SINGLES)
load_wide = _loader(_WIDE_SINGLES)
fill = _filler(_FULL)
fill_half = _filler(_HALF)


@intrinsic
def load_flags(_: Any, array: Any, i: Any) -> Any:
    """The bytes ``array[i]`` as doubles."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        flags = _read(builder, _address(context, builder, array, args[0], [args[1]]), LANES)
        return builder.uitofp(flags, ir.VectorType(_DOUBLE, LANES))

    return _FULL(array, types.intp), build


@intrinsic
def broadcast(_: Any, array: Any, i: Any, j: Any) -> Any:
    """``fill(array[i, j])``, without the test for a negative index. A single fills a wide vector."""
    vector = _WIDE_SINGLES if array.dtype == types.float32 else _FULL

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _spread(builder, builder.load(_address(context, builder, array, args[0], list(args[1:]))), vector.width)

    return vector(array, types.intp, types.intp), build


@intrinsic
def transpose(_: Any, source: Any, corner: Any, target: Any, target_corner: Any) -> Any:
    """Copy a square of LANES by LANES singles, turned over. Each corner is three indices."""

    def row(context: Any, builder: Any, kind: Any, array: Any, indices: Any, down: int) -> Any:
        i, j, k = cgutils.unpack_tuple(builder, indices)
        return _address(context, builder, kind, array, [i, builder.add(j, _INT64(down)), k])

    def build(context: Any, builder: Any, _: Any, args: Any) -> None:
        rows = [_read(builder, row(context, builder, source, args[0], args[1], at), LANES) for at in range(LANES)]
        for step in (1, 2, 4):  # swap the two corners of every square of this size
            low = ir.VectorType(_INT32, LANES)([at + (LANES - step) * bool(at & step) for at in range(LANES)])
            high = ir.VectorType(_INT32, LANES)([at + (LANES if at & step else step) for at in range(LANES)])
            rows = [
                builder.shuffle_vector(rows[at & ~step], rows[at | step], high if at & step else low)
                for at in range(LANES)
            ]
        for at, value in enumerate(rows):
            address = row(context, builder, target, args[2], args[3], at)
            builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)

    indices = types.UniTuple(types.intp, 3)
    return types.none(source, indices, target, indices), build


@intrinsic
def wide_zeros(_: Any) -> Any:
    return _WIDE_SINGLES(), lambda *_: ir.VectorType(_WIDE_SINGLES.element, WIDE)([0.0] * WIDE)


@intrinsic
def narrow(_: Any, vector: Any) -> Any:
    """To single precision."""
    return _SINGLES(_FULL), lambda _, builder, __, args: builder.fptrunc(
        args[0], ir.VectorType(_SINGLES.element, LANES)
    )


@intrinsic
def widen(_: Any, vector: Any) -> Any:
    return _FULL(_SINGLES), lambda _, builder, __, args: builder.fpext(args[0], ir.VectorType(_DOUBLE, LANES))


@intrinsic
def load_indices(_: Any, array: Any, i: Any, j: Any) -> Any:
    """The whole numbers ``array[i, j]`` as a tuple, which stays in registers while several gathers use it."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        cells = [_address(context, builder, array, args[0], [*args[1:], _INT64(lane)]) for lane in range(LANES)]
        return cgutils.pack_array(builder, [builder.zext(builder.load(cell), _INT64) for cell in cells])

    return types.UniTuple(types.intp, LANES)(array, types.intp, types.intp), build


@intrinsic
def gather(_: Any, table: Any, row: Any, columns: Any) -> Any:
    """``table[row, columns[lane]]`` for each lane."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        result = ir.VectorType(_DOUBLE, LANES)(ir.Undefined)
        for lane in range(LANES):
            cell = _address(context, builder, table, args[0], [args[1], builder.extract_value(args[2], lane)])
            result = builder.insert_element(result, builder.load(cell), _INT32(lane))
        return result

    return _FULL(table, types.intp, columns), build


@intrinsic
def down_column(_: Any, array: Any, i: Any, j: Any) -> Any:
    """The half vector ``array[i : i + HALF, j]``. Past the end of the array, its last row is repeated."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        n_rows = builder.extract_value(context.make_array(array)(context, builder, args[0]).shape, 0)
        result = ir.VectorType(_DOUBLE, HALF)(ir.Undefined)
        last = builder.sub(n_rows, _INT64(1))
        for lane in range(HALF):
            row = builder.add(args[1], _INT64(lane))
            row = builder.select(builder.icmp_signed("<", row, n_rows), row, last)
            value = builder.load(_address(context, builder, array, args[0], [row, args[2]]))
            result = builder.insert_element(result, value, _INT32(lane))
        return result

    return _HALF(array, types.intp, types.intp), build


@intrinsic
def store(_: Any, array: Any, i: Any, j: Any, vector: Any) -> Any:
    """Write from ``array[i, j]`` on. The array holds doubles, or integers of fewer than 32 bits."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], list(args[1:3]))
        value = args[3]
        if isinstance(array.dtype, types.Integer):
            whole = builder.fptosi(value, ir.VectorType(_INT32, vector.width))
            value = builder.trunc(whole, ir.VectorType(address.type.pointee, vector.width))
        builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)

    return types.none(array, types.intp, types.intp, vector), build


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    return a(a, b, c), lambda _, builder, __, args: _call(builder, "llvm.fmuladd", *args)


@intrinsic
def where_above(_: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
    """``yes`` in the lanes where ``a > b``, and ``no`` in the others."""

    def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", args[0], args[1]), args[2], args[3])

    return a(a, b, yes, no), build


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, in a fixed order."""

    def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
        value = args[0]
        width = vector.width
        while width > 1:
            width //= 2
            halves = [ir.VectorType(_INT32, width)(list(range(start, start + width))) for start in (0, width)]
            value = builder.fadd(*[builder.shuffle_vector(value, value, half) for half in halves])
        return builder.extract_element(value, _INT32(0))

    return types.float64(vector), build


def _on_bits(instruction: str) -> Any:
    def operate(_: Any, vector: Any, operand: Any) -> Any:
        def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
            bits = builder.bitcast(args[0], ir.VectorType(_INT64, LANES))
            return builder.bitcast(getattr(builder, instruction)(bits, _spread(builder, args[1], LANES)), args[0].type)

        return vector(vector, types.int64), build

    return intrinsic(operate)


# These treat each double as a 64-bit integer.
shift_left, shift_right, add_bits, and_bits = map(_on_bits, ["shl", "lshr", "add", "and_"])
