"""Explicit SIMD vectors for numba, as wide as this processor's registers.

A narrow vector is one register. A wide one is four, which hides the latency of a multiply-add.
Vectors support + − × ÷ with each other and with scalars. Positions count an array's elements in
memory order, so arrays must be C-contiguous. The functions exist only inside compiled code.
Given tuples of vectors, scalars or positions, they work item by item, which keeps a block of sums in registers.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.extending import intrinsic, models, overload, register_model


def _register_bytes() -> int:
    features = config.CPU_FEATURES
    if features is None:
        try:
            features = binding.get_host_cpu_features().flatten()
        except RuntimeError:  # LLVM cannot list them for every processor
            features = ""
    if "+avx512f" in features:
        return 64
    return 32 if "+avx" in features else 16


REGISTER_BYTES = _register_bytes()
WIDE = 4


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, registers: int) -> None:
        self.dtype = dtype
        self.lanes = registers * REGISTER_BYTES * 8 // dtype.bitwidth
        super().__init__(f"Vector({dtype}, {self.lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


class _Emitter:
    """Writes the LLVM instructions for one type of vector."""

    def __init__(self, context: Any, builder: Any, vector: Vector) -> None:
        self.context = context
        self.builder = builder
        self.vector = vector
        self.floats = context.get_value_type(vector)
        self.integers = ir.VectorType(ir.IntType(vector.dtype.bitwidth), vector.lanes)
        self.limits = np.finfo(str(vector.dtype))
        self.double = vector.dtype.bitwidth == 64

    def constant(self, value: float) -> Any:
        return self.floats([float(value)] * self.vector.lanes)

    def whole(self, value: int) -> Any:
        return self.integers([int(value)] * self.vector.lanes)

    def broadcast(self, value: Any, kind: Any) -> Any:
        if isinstance(kind, Vector):
            return value
        scalar = self.context.cast(self.builder, value, kind, self.vector.dtype)
        first = self.builder.insert_element(self.floats(ir.Undefined), scalar, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), self.vector.lanes)(None))

    def address(self, kind: Any, array: Any, position: Any) -> Any:
        data = self.context.make_array(kind)(self.context, self.builder, array).data
        return self.builder.bitcast(self.builder.gep(data, [position]), self.floats.as_pointer())

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        name = f"llvm.fmuladd.v{self.vector.lanes}f{self.vector.dtype.bitwidth}"
        signature = ir.FunctionType(self.floats, [self.floats] * 3)
        return self.builder.call(self.builder.module.declare_intrinsic(name, fnty=signature), [a, b, c])

    def choose(self, comparison: str, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(comparison, a, b), then, otherwise)

    def polynomial(self, x: Any, coefficients: list[float]) -> Any:
        """By Estrin's scheme, whose multiply-adds wait far less for each other than Horner's."""
        terms = list(map(self.constant, coefficients))
        while len(terms) > 1:
            pairs = [self.multiply_add(high, x, low) for low, high in zip(terms[::2], terms[1::2], strict=False)]
            terms = pairs + terms[2 * len(pairs) :]
            x = self.builder.fmul(x, x)
        return terms[0]

    def exp2(self, x: Any) -> Any:
        builder = self.builder
        mantissa = self.limits.nmant
        # Adding this rounds x to a whole number, which is left in the lowest bits.
        rounder = self.constant(1.5 * 2.0**mantissa)
        shifted = builder.fadd(x, rounder)
        fraction = builder.fsub(x, builder.fsub(shifted, rounder))
        taylor = [math.log(2) ** k / math.factorial(k) for k in range(16)]
        series = self.polynomial(fraction, _economised(taylor, 12 if self.double else 7, -0.5, 0.5))
        exponent = builder.shl(builder.bitcast(shifted, self.integers), self.whole(mantissa))
        bits = builder.add(builder.bitcast(series, self.integers), exponent)
        # Squares of smaller results would be subnormal, which many processors handle slowly.
        floor = self.constant(0.45 * self.limits.minexp)
        return self.choose(">", x, floor, builder.bitcast(bits, self.floats), self.constant(0))

    def log2(self, x: Any) -> Any:
        builder = self.builder
        mantissa = self.whole(self.limits.nmant)
        bits = builder.bitcast(x, self.integers)
        root_half = builder.bitcast(self.constant(math.sqrt(0.5)), self.integers)
        exponent = builder.ashr(builder.sub(bits, root_half), mantissa)
        near_one = builder.bitcast(builder.sub(bits, builder.shl(exponent, mantissa)), self.floats)
        ratio = builder.fdiv(builder.fsub(near_one, self.constant(1)), builder.fadd(near_one, self.constant(1)))
        atanh = [2 / math.log(2) / (2 * k + 1) for k in range(12)]
        if self.double:  # only AVX-512 converts 64-bit integers
            exponent = builder.trunc(exponent, ir.VectorType(ir.IntType(32), self.vector.lanes))
        series = self.polynomial(builder.fmul(ratio, ratio), _economised(atanh, 8 if self.double else 4, 0, 0.03))
        return self.multiply_add(ratio, series, builder.sitofp(exponent, self.floats))


def _economised(series: list[float], terms: int, low: float, high: float) -> list[float]:
    """A shorter polynomial that is as close between the two ends, by Chebyshev's truncation. At 0 it stays exact."""
    slopes = np.polynomial.Polynomial(series[1:]).convert([low, high], np.polynomial.Chebyshev).truncate(terms - 1)
    return [series[0], *slopes.convert(kind=np.polynomial.Polynomial).coef]


def _item(kind: Any) -> Any:
    return kind.dtype if isinstance(kind, types.UniTuple) else kind


def _itemwise(result: Any, kinds: Sequence[Any], emit: Callable[..., Any]) -> Any:
    """Return the signature and code of an operation that is repeated for the items of any tuples that it is given."""
    count = max((kind.count for kind in kinds if isinstance(kind, types.UniTuple)), default=0)
    returns_tuple = count > 0 and result != types.void

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items = []
        for place in range(max(count, 1)):
            arguments = [
                builder.extract_value(value, place) if isinstance(kind, types.UniTuple) else value
                for kind, value in zip(kinds, values, strict=True)
            ]
            items.append(emit(context, builder, *arguments))
        return context.make_tuple(builder, signature.return_type, items) if returns_tuple else items[0]

    return_type = types.UniTuple(result, count) if returns_tuple else result
    return return_type(*kinds), generate


def _lanewise(emit: Callable[..., Any], *kinds: Any) -> Any:
    """An operation on vectors, with any scalars among them broadcast."""
    vector = next(kind for kind in map(_item, kinds) if isinstance(kind, Vector))

    def emit_one(context: Any, builder: Any, *values: Any) -> Any:
        emitter = _Emitter(context, builder, vector)
        return emit(emitter, *map(emitter.broadcast, values, map(_item, kinds)))

    return _itemwise(vector, kinds, emit_one)


def _whole(position: Any) -> Any:
    return position if isinstance(position, types.UniTuple) else types.intp


def _unary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a: _lanewise(emit, a))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: _lanewise(emit, a, b))


def _loader(registers: int) -> Any:
    def load(_: Any, array: Any, position: Any) -> Any:
        vector = Vector(array.dtype, registers)

        def emit(context: Any, builder: Any, *values: Any) -> Any:
            return builder.load(_Emitter(context, builder, vector).address(array, *values), align=1)

        return _itemwise(vector, (array, _whole(position)), emit)

    return intrinsic(load)


def _store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, *values: Any) -> None:
        builder.store(values[2], _Emitter(context, builder, _item(vector)).address(array, *values[:2]), align=1)

    return _itemwise(types.void, (array, _whole(position), vector), emit)


def _cells_at(_: Any, array: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, value: Any, at: Any) -> Any:
        return builder.load(builder.gep(context.make_array(array)(context, builder, value).data, [at]))

    return _itemwise(array.dtype, (array, _whole(position)), emit)


def _places(_: Any, rows: Any, width: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, row: Any, width: Any, column: Any) -> Any:
        return builder.add(builder.mul(row, width), column)

    return _itemwise(types.intp, (_whole(rows), types.intp, types.intp), emit)


def _lanes(_: Any, array: Any) -> Any:
    count = Vector(array.dtype, 1).lanes
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


def _prefetch(_: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _Emitter(context, builder, Vector(array.dtype, 1)).address(array, *values)
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # to read, into every cache, as data
        pointer = ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [pointer, *(flag.type for flag in flags)])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(function, [builder.bitcast(address, pointer), *flags])

    return types.void(array, types.intp), generate


def _folded(_: Any, wide: Any) -> Any:
    narrow = Vector(wide.dtype, 1)

    def emit(context: Any, builder: Any, value: Any) -> Any:
        choose = ir.VectorType(ir.IntType(32), narrow.lanes)
        starts = range(0, wide.lanes, narrow.lanes)
        a, b, c, d = (builder.shuffle_vector(value, value, choose([*range(k, k + narrow.lanes)])) for k in starts)
        return builder.fadd(builder.fadd(a, b), builder.fadd(c, d))

    return _itemwise(narrow, (wide,), emit)


def _any_above(_: Any, vector: Any, limit: Any) -> Any:
    def emit(context: Any, builder: Any, value: Any, most: Any) -> Any:
        above = builder.fcmp_unordered(">", value, _Emitter(context, builder, vector).broadcast(most, limit))
        bits = ir.IntType(vector.lanes)
        return builder.icmp_unsigned("!=", builder.bitcast(above, bits), bits(0))

    return _itemwise(types.boolean, (vector, limit), emit)


def _define_operator(python: Any, instruction: str) -> Any:
    operation = _binary(lambda emitter, a, b: getattr(emitter.builder, instruction)(a, b))

    def choose(a, b):  # type: ignore[no-untyped-def]  # numba compares this signature with the lambda's
        return (lambda a, b: operation(a, b)) if isinstance(a, Vector) or isinstance(b, Vector) else None

    overload(python, jit_options={"no_cfunc_wrapper": True})(choose)
    return operation


add = _define_operator(operator.add, "fadd")
"""By name, since + would join two tuples."""
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")

lanes_of = intrinsic(_lanes)
"""How many of an array's elements a narrow vector holds. Unlike `itemsize`, the compiler knows it."""
prefetch = intrinsic(_prefetch)
"""Ask for a position to be cached. It may lie beyond the array."""
places = intrinsic(_places)
"""row × width + column."""
cells_at = intrinsic(_cells_at)
load = _loader(1)
load_wide = _loader(WIDE)
store = intrinsic(_store)
folded = intrinsic(_folded)
"""The narrow sum of a wide vector's registers."""
any_above = intrinsic(_any_above)
"""Whether any lane is above a limit, or NaN."""
filled_like = _binary(lambda _, vector, scalar: scalar)
multiply_add = intrinsic(lambda _, a, b, c: _lanewise(_Emitter.multiply_add, a, b, c))
maximum = _binary(lambda emitter, a, b: emitter.choose(">", a, b, a, b))
minimum = _binary(lambda emitter, a, b: emitter.choose("<", a, b, a, b))
reciprocal = _unary(lambda emitter, a: emitter.builder.fdiv(emitter.constant(1), a))
exp2 = _unary(_Emitter.exp2)
"""2ˣ for x that does not overflow; exactly 0 where the result's square would be subnormal."""
log2 = _unary(_Emitter.log2)
"""The base-2 logarithm of positive, normal x."""
where_equal = intrinsic(
    lambda _, a, b, c: _lanewise(lambda e, a, b, then: e.choose("==", a, b, then, e.constant(0)), a, b, c)
)
"""c where a equals b, else 0. NaN equals nothing, so where_equal(x, x, c) masks missing cells."""
