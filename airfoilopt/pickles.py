"""Read pickled NumPy arrays and pandas frames without running anything that the pickle names.

Each allowed global becomes a stand-in that only records its arguments. Arrays are then made from
the recorded bytes, so neither NumPy's nor pandas' own unpickling code ever sees the file.
"""

import io
import pickle
import pickletools
import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from hub.errors import DataError

T = TypeVar("T")

# The release's table takes about 700.
MAX_OPCODES = 20_000

_ALLOWED = {
    "builtins": {"slice", "bytearray"},
    "numpy": {"dtype", "ndarray"},
    "numpy.core.multiarray": {"_reconstruct"},
    "numpy._core.multiarray": {"_reconstruct"},
    "numpy.core.numeric": {"_frombuffer"},
    "numpy._core.numeric": {"_frombuffer"},
    "pandas": {"DataFrame", "Index", "RangeIndex", "StringDtype"},
    "pandas.core.frame": {"DataFrame"},
    "pandas.core.indexes.base": {"Index", "_new_Index"},
    "pandas.core.indexes.numeric": {"Int64Index"},
    "pandas.core.indexes.range": {"RangeIndex"},
    "pandas.core.internals.managers": {"BlockManager"},
    "pandas._libs.internals": {"_unpickle_block"},
    # pandas 3 keeps column names in Arrow.
    "pandas.arrays": {"ArrowStringArray"},
    "pyarrow.lib": {"_restore_array", "py_buffer", "type_for_alias"},
}
_NUMERIC_DTYPE = re.compile(r"[<>|=](b1|[iu][1248]|f[48])")


class _Call:
    name: ClassVar[str]
    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any) -> Self:
        call = super().__new__(cls)
        call.arguments = arguments
        return call

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_Call]:
        if name not in _ALLOWED.get(module, ()):
            raise pickle.UnpicklingError(f"it asks for {module[:80]}.{name[:80]}, which is not allowed")
        # A new class each time, so that nothing a pickle does to it outlives the load.
        return type(name, (_Call,), {"name": name})


def load_arrays(content: bytes, file: str) -> list[np.ndarray]:
    return _load_list(content, file, _numbers, "NumPy arrays")


def load_frames(content: bytes, file: str) -> list[dict[str, np.ndarray]]:
    """Each frame as column name -> values. Its index is dropped."""
    return _load_list(content, file, _frame, "pandas frames of numbers")


def _load_list(content: bytes, file: str, rebuild: Callable[[Any], T], what: str) -> list[T]:
    try:
        _check_opcodes(content)
        loaded = _Unpickler(io.BytesIO(content)).load()
        if not isinstance(loaded, list | tuple):
            raise ValueError("it holds no list")
        return [rebuild(entry) for entry in loaded]
    except MemoryError:
        raise
    except Exception as error:  # unpickling bad bytes can raise nearly anything
        raise DataError(
            f"{file} is not a pickled list of {what}: {str(error)[:200]}. "
            "It is damaged or not the release's file; download it again."
        ) from None


def _check_opcodes(content: bytes) -> None:
    """The unpickler allocates whatever a length or a memo index declares; this pass checks them first."""
    for count, (opcode, argument, _) in enumerate(pickletools.genops(content)):
        memo_index = argument if opcode.name.endswith("PUT") and isinstance(argument, int) else 0
        if max(count, memo_index) > MAX_OPCODES:
            raise ValueError(f"it is over the limit of {MAX_OPCODES:,} instructions")
        if opcode.name.startswith("EXT"):
            raise ValueError("it uses the extension registry, which is not allowed")


def _is(value: Any, name: str) -> bool:
    return isinstance(value, _Call) and value.name == name


def _expect(value: Any, name: str) -> _Call:
    if not _is(value, name):
        raise ValueError(f"found {type(value).__name__} in place of {name}")
    return value


def _numbers(array: Any) -> np.ndarray:
    if _is(array, "_frombuffer"):
        content, dtype, shape, order, *axis_order = array.arguments
    else:
        _, shape, dtype, is_fortran, content = _expect(array, "_reconstruct").state
        order, axis_order = "F" if is_fortran else "C", []
    code = _expect(dtype, "dtype").state[1] + dtype.arguments[0]
    if not _NUMERIC_DTYPE.fullmatch(code):
        raise ValueError("an array holds something other than numbers")
    values = np.frombuffer(content, code)
    return (
        values.reshape(shape).transpose(*axis_order) if order == "K" else values.reshape(shape, order=order)
    )


def _frame(frame: Any) -> dict[str, np.ndarray]:
    blocks, (column_index, _) = _expect(_expect(frame, "DataFrame").state["_mgr"], "BlockManager").arguments
    names = _texts(_expect(column_index, "_new_Index").arguments[1]["data"])
    columns: dict[str, np.ndarray] = {}
    for block in blocks:
        values, placement, _ = _expect(block, "_unpickle_block").arguments
        if _is(placement, "slice"):
            block_names = names[slice(*placement.arguments)]
        else:
            block_names = [names[position] for position in _numbers(placement)]
        columns |= dict(zip(block_names, _numbers(values), strict=True))
    shapes = {column.shape for column in columns.values()}
    if len(columns) != len(names) or [len(shape) for shape in shapes] != [1]:
        raise ValueError("a frame's columns repeat or differ in length")
    return columns


def _texts(array: Any) -> list[str]:
    if _is(array, "ArrowStringArray"):
        _, length, _, start, (_, offsets, text), *_ = array.state["_pa_array"].arguments[0]
        bounds = np.frombuffer(_buffer(offsets), "<i8")[start : start + length + 1]
        return [_buffer(text)[begin:end].decode() for begin, end in pairwise(bounds[:MAX_OPCODES])]
    texts = _expect(array, "_reconstruct").state[4]
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise ValueError("a frame's columns have no names")
    return texts


def _buffer(buffer: Any) -> bytes:
    content = _expect(buffer, "py_buffer").arguments[0]
    return content.arguments[0] if _is(content, "bytearray") else content
