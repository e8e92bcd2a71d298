"""The LLVM back end: values with operators, loops, and machine code for a processor."""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, partialmethod
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir

_FLOAT, _WORD, _INTEGER, _POINTER = ir.FloatType(), ir.IntType(32), ir.IntType(64), ir.PointerType()
_DOUBLE, _VOID = ir.DoubleType(), ir.VoidType()
# A product may fuse with a sum, and zero has no sign. Nothing is reordered.
_FLAGS = "contract", "nsz"


@dataclass(frozen=True)
class Processor:
    triple: str
    name: str
    features: str

    @property
    def lanes(self) -> int:
        """The floats in a vector: AVX-512, AVX, or else NEON or SSE."""
        features = self.features.split(",")
        return 16 if "+avx512f" in features else 8 if "+avx" in features else 4

    @property
    def registers(self) -> int:
        return 16 if self.triple.startswith("x86") and self.lanes < 16 else 32

    @property
    def vector_bytes(self) -> int:
        return 4 * self.lanes

    def machine(self) -> llvm.TargetMachine:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        return llvm.Target.from_triple(self.triple).create_target_machine(self.name, self.features, jit=True)


@cache
def host() -> Processor:
    return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())


class Integer:
    def __init__(self, code: Code, value: Any) -> None:
        self.code, self.value = code, value

    def _apply(self, instruction: str, other: Integer | int) -> Integer:
        return Integer(self.code, getattr(self.code.builder, instruction)(self.value, _integer(other)))

    __add__ = __radd__ = partialmethod(_apply, "add")
    __sub__ = partialmethod(_apply, "sub")
    __mul__ = __rmul__ = partialmethod(_apply, "mul")
    __mod__ = partialmethod(_apply, "urem")

    def __lt__(self, other: Integer | int) -> Any:
        return self.code.builder.icmp_signed("<", self.value, _integer(other))

    def __ge__(self, other: Integer | int) -> Any:
        return self.code.builder.icmp_signed(">=", self.value, _integer(other))

    def clip(self, least: Integer | int, most: Integer | int) -> Integer:
        select = self.code.builder.select
        raised = Integer(self.code, select(self < least, _integer(least), self.value))
        return Integer(self.code, select(raised < most, raised.value, _integer(most)))


def _integer(number: Integer | int) -> Any:
    return number.value if isinstance(number, Integer) else _INTEGER(number)


class Vector:
    """Floats for many pixels, in one register or several. An operand of one register goes with each of the other's."""

    def __init__(self, code: Code, parts: Sequence[Any]) -> None:
        self.code, self.parts = code, list(parts)

    def _each(self, operation: Callable[[Any, Any], Any], other: Vector | float) -> Vector:
        ours, theirs = self.parts, self.code.vector(other).parts
        count = max(len(ours), len(theirs))
        return Vector(self.code, [operation(ours[n % len(ours)], theirs[n % len(theirs)]) for n in range(count)])

    def _apply(self, instruction: str, other: Vector | float) -> Vector:
        return self._each(lambda a, b: getattr(self.code.builder, instruction)(a, b, flags=_FLAGS), other)

    __add__ = partialmethod(_apply, "fadd")
    __sub__ = partialmethod(_apply, "fsub")
    __mul__ = __rmul__ = partialmethod(_apply, "fmul")
    __truediv__ = partialmethod(_apply, "fdiv")

    def __radd__(self, number: float) -> Vector:
        return self + number if number else self

    def __rsub__(self, number: float) -> Vector:
        return self.code.vector(number) - self

    def __rtruediv__(self, number: float) -> Vector:
        return self.code.vector(number) / self

    def __neg__(self) -> Vector:
        return Vector(self.code, [self.code.builder.fneg(part, flags=_FLAGS) for part in self.parts])

    def __abs__(self) -> Vector:
        return Vector(self.code, [self.code.intrinsic("fabs", part) for part in self.parts])

    def sign(self) -> Vector:
        """1 or -1."""
        return Vector(self.code, [self.code.intrinsic("copysign", self.code.floats(1.0), part) for part in self.parts])

    def _bounded(self, comparison: str, limit: Vector | float) -> Vector:
        builder = self.code.builder
        return self._each(lambda a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b), limit)

    def clip(self, least: Vector | float | None, most: Vector | float | None) -> Vector:
        raised = self if least is None else self._bounded(">", least)
        return raised if most is None else raised._bounded("<", most)

    def _shuffled(self, other: Vector, lanes: list[int]) -> Vector:
        """Its own lanes are numbered first, and then the other's."""
        return self._each(lambda a, b: self.code.builder.shuffle_vector(a, b, self.code.words(lanes)), other)

    def swapped(self) -> Vector:
        """Each even lane exchanged with the odd one after it."""
        return self._shuffled(self, [n ^ 1 for n in range(self.code.processor.lanes)])

    def with_odd_lanes_of(self, other: Vector) -> Vector:
        lanes = self.code.processor.lanes
        return self._shuffled(other, [n + n % 2 * lanes for n in range(lanes)])

    def from_words(self) -> Vector:
        """Each lane's bits read as an integer, and converted."""
        builder, floats, words = self.code.builder, self.code.floats, self.code.words
        return Vector(self.code, [builder.sitofp(builder.bitcast(part, words), floats) for part in self.parts])


class _Parked(Vector):
    """It is loaded wherever it is used."""

    def __init__(self, place: Pointer, count: int) -> None:
        self.code, self._place, self._count = place.code, place, count

    @property
    def parts(self) -> list[Any]:  # type: ignore[override]
        return self._place.load(self._count, self.code.processor.vector_bytes).parts


class Pointer:
    """An address. Offsets are in bytes."""

    def __init__(self, code: Code, value: Any) -> None:
        self.code, self.value = code, value

    def __add__(self, offset: Integer | int) -> Pointer:
        return Pointer(self.code, self.code.builder.gep(self.value, [_integer(offset)], source_etype=ir.IntType(8)))

    def _load(self, kind: ir.Type) -> Any:
        return self.code.builder.load(self.value, typ=kind, align=1)

    def _repeated(self, kind: ir.VectorType) -> Any:
        builder, empty = self.code.builder, kind(ir.Undefined)
        first = builder.insert_element(empty, self._load(kind.element), _WORD(0))
        return builder.shuffle_vector(first, empty, ir.VectorType(_WORD, kind.count)(None))

    def _store(self, value: Any) -> None:
        self.code.builder.store(value, self.value, align=1)

    def integer(self, index: Integer | int) -> Integer:
        """An entry of the int64 array at this address."""
        return Integer(self.code, (self + index * 8)._load(_INTEGER))

    def pointer(self, index: Integer | int) -> Pointer:
        return Pointer(self.code, (self + index * 8)._load(_POINTER))

    def set(self, index: Integer | int, entry: Pointer | Integer) -> None:
        (self + index * 8)._store(entry.value)

    def number(self, index: Integer | int) -> Vector:
        """An entry of the float32 array at this address, in every lane."""
        return Vector(self.code, [(self + index * 4)._repeated(self.code.floats)])

    def two_numbers(self, index: Integer | int) -> Vector:
        """That entry in the even lanes, and the next in the odd ones. As one double, they take one instruction."""
        builder, doubles = self.code.builder, ir.VectorType(_DOUBLE, self.code.processor.lanes // 2)
        return Vector(self.code, [builder.bitcast((self + index * 4)._repeated(doubles), self.code.floats)])

    def load(self, count: int = 1, step: int = 0) -> Vector:
        return Vector(self.code, [(self + n * step)._load(self.code.floats) for n in range(count)])

    def store(self, vector: Vector | float, count: int = 1, step: int = 0) -> None:
        parts = self.code.vector(vector).parts
        for n in range(count):
            (self + n * step)._store(parts[n % len(parts)])

    def prefetch(self) -> None:
        """Asks for this address's cache line. It never faults, wherever the address points."""
        module = self.code.module
        function = module.declare_intrinsic("llvm.prefetch.p0", fnty=ir.FunctionType(_VOID, [_POINTER, *[_WORD] * 3]))
        for_reading, into_every_level, data = map(_WORD, (0, 3, 1))
        self.code.builder.call(function, [self.value, for_reading, into_every_level, data])

    def copy_from(self, source: Pointer, size: int, widened_to: int | None = None) -> None:
        """Copies `size` bytes, as an unsigned integer of `widened_to` bytes."""
        self._store(self.code.builder.zext(source._load(ir.IntType(8 * size)), ir.IntType(8 * (widened_to or size))))

    def call(self, index: int, *arguments: Pointer) -> None:
        """Calls the function whose address is an entry of the array at this address."""
        signature = ir.FunctionType(_VOID, [_POINTER] * len(arguments))
        function = (self + index * 8)._load(signature.as_pointer())
        self.code.builder.call(function, [argument.value for argument in arguments])


class Code:
    """One function of two pointers, under construction."""

    def __init__(self, name: str, processor: Processor) -> None:
        self.processor, self.module = processor, ir.Module()
        self.floats, self.words = ir.VectorType(_FLOAT, processor.lanes), ir.VectorType(_WORD, processor.lanes)
        function = ir.Function(self.module, ir.FunctionType(_VOID, [_POINTER] * 2), name)
        function.attributes.add("nounwind")
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.arguments = [Pointer(self, argument) for argument in function.args]

    def vector(self, value: Vector | float) -> Vector:
        return value if isinstance(value, Vector) else Vector(self, [self.floats(float(value))])

    def intrinsic(self, name: str, *arguments: Any) -> Any:
        name = f"llvm.{name}.v{self.processor.lanes}f32"
        if name not in self.module.globals:
            ir.Function(self.module, ir.FunctionType(self.floats, [self.floats] * len(arguments)), name)
        return self.builder.call(self.module.globals[name], arguments)

    def fence(self) -> None:
        """The compiler moves no load or store across this. It costs nothing at run time."""
        self.builder.fence("seq_cst", "singlethread")

    def parked(self, vectors: list[Vector]) -> list[Vector]:
        """Puts vectors on the stack. With more in use than there are registers, LLVM would spill them many times."""
        kept: list[Vector] = []
        for vector in vectors:
            with self.builder.goto_entry_block():
                place = Pointer(self, self.builder.alloca(self.floats, len(vector.parts)))
            place.store(vector, len(vector.parts), self.processor.vector_bytes)
            kept.append(_Parked(place, len(vector.parts)))
        self.fence()
        return kept

    def when(self, condition: Any) -> AbstractContextManager[Any]:
        return self.builder.if_then(condition)

    def loop(self, start: Integer | int, stop: Integer | int, step: int = 1) -> Iterator[Integer]:
        """Use it as `range`. The body is written once."""
        builder = self.builder
        before, body, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
        builder.cbranch(Integer(self, _integer(start)) < stop, body, after)
        builder.position_at_end(body)
        counter = Integer(self, builder.phi(_INTEGER))
        yield counter
        following = counter + step
        counter.value.add_incoming(_integer(start), before)
        counter.value.add_incoming(following.value, builder.block)
        builder.cbranch(following < stop, body, after)
        builder.position_at_end(after)

    def repeat(
        self, count: Integer | int, step: Callable[[Any, list[Any]], list[Any]], sums: list[Any], parts: int = 1
    ) -> list[Any]:
        """A loop of at least one turn that carries `sums`, of `parts` registers each, from turn to turn."""
        builder = self.builder
        before, body, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        counter = Integer(self, builder.phi(_INTEGER))
        carried = [Vector(self, [builder.phi(self.floats) for _ in range(parts)]) for _ in sums]
        results = step(counter, carried)
        following = counter + 1
        for block, number, values in ((before, 0, sums), (builder.block, following, results)):
            counter.value.add_incoming(_integer(number), block)
            for vector, value in zip(carried, values, strict=True):
                vector._each(lambda phi, part, block=block: phi.add_incoming(part, block), value)  # type: ignore[misc]
        builder.cbranch(following < count, body, after)
        builder.position_at_end(after)
        return results

    def packed(self, samples: Sequence[Vector], size: int) -> list[Vector]:
        """Samples in range, rounded to integers of `size` bytes and packed into the lanes' words, lowest first."""
        builder, words = self.builder, []
        # Adding 2 ** 23 leaves the nearest integer in a float's low bits, below bits that a shift or `xor` clears.
        magic = self.words(struct.unpack("<I", struct.pack("<f", 2**23))[0])
        for first in range(0, len(samples), 4 // size):
            word, *others = (builder.bitcast((x + 2**23).parts[0], self.words) for x in samples[first:][: 4 // size])
            word = builder.xor(word, magic)
            for n, other in enumerate(others, 1):
                word = builder.or_(word, builder.shl(other, self.words(8 * size * n)))
            words.append(Vector(self, [builder.bitcast(word, self.floats)]))
        return words

    def object_code(self) -> bytes:
        self.builder.ret_void()
        machine = self.processor.machine()
        self.module.triple, self.module.data_layout = machine.triple, str(machine.target_data)
        return machine.emit_object(llvm.parse_assembly(str(self.module)))


@cache
def _linker() -> llvm.ExecutionEngine:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), host().machine())


def link(name: str, object_code: bytes) -> int:
    """Loads a function for the life of the process, and returns its address."""
    _linker().add_object_file(llvm.ObjectFileRef.from_data(object_code))
    _linker().finalize_object()
    return _linker().get_function_address(name)
