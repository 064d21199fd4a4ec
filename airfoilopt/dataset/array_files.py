"""Read .npy files and pickles that may be damaged or hostile. Nothing that a file names is ever run.

In a pickle, each allowed global becomes a stand-in that only records its arguments. Arrays are then made from
the recorded bytes, so neither NumPy's nor pandas' own unpickling code ever sees the file.
"""

import io
import math
import pickle
import pickletools
import re
from collections.abc import Callable
from tokenize import TokenError
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from hub.errors import DataError

T = TypeVar("T")

# The release's table takes about 700.
MAX_OPCODES = 20_000

_ALLOWED = {
    "builtins": {"slice"},
    "numpy": {"dtype", "ndarray"},
    "numpy.core.multiarray": {"_reconstruct"},
    "numpy._core.multiarray": {"_reconstruct"},
    "numpy.core.numeric": {"_frombuffer"},
    "numpy._core.numeric": {"_frombuffer"},
    "pandas": {"DataFrame", "Index", "RangeIndex"},
    "pandas.core.frame": {"DataFrame"},
    "pandas.core.indexes.base": {"Index", "_new_Index"},
    "pandas.core.indexes.numeric": {"Int64Index"},
    "pandas.core.indexes.range": {"RangeIndex"},
    "pandas.core.internals.managers": {"BlockManager"},
    "pandas._libs.internals": {"_unpickle_block"},
}
_NUMERIC_DTYPE = re.compile(r"[<>|=](b1|[iu][1248]|f[48])")


class _Call:
    """Stands in for a class or function that a pickle calls, and keeps what it was given."""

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


def load_npy(content: bytes, file: str) -> np.ndarray:
    """Read a .npy file of floats as float64. `file` names it in errors."""
    try:
        _check_npy_header(content)
        return np.load(io.BytesIO(content), allow_pickle=False).astype(np.float64)
    except (ValueError, TypeError, SyntaxError, OverflowError, TokenError) as error:
        raise DataError(
            f"{file} is not a whole .npy file of floats: {str(error)[:200]}. Download it again."
        ) from None


def load_arrays(content: bytes, file: str) -> list[np.ndarray]:
    """Read a pickled list of numeric NumPy arrays."""
    return _load_list(content, file, _numbers, "NumPy arrays")


def load_frames(content: bytes, file: str) -> list[dict[str, np.ndarray]]:
    """Read a pickled list of numeric pandas frames, each as column name -> values, without its index."""
    return _load_list(content, file, _frame, "pandas frames of numbers")


def _check_npy_header(content: bytes) -> None:
    """Compare the size that the header declares with the file's, before NumPy allocates it."""
    stream = io.BytesIO(content)
    if np.lib.format.read_magic(stream) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
    if dtype.kind != "f":
        raise ValueError(f"it holds {dtype}")
    declared = math.prod(shape) * dtype.itemsize
    present = len(content) - stream.tell()
    if declared != present:
        raise ValueError(f"its shape {shape} takes {declared:,} bytes, but it has {present:,}")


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
    """Check every length and memo index first, since the unpickler allocates whatever they declare."""
    for count, (opcode, argument, _) in enumerate(pickletools.genops(content)):
        memo_index = argument if opcode.name.endswith("PUT") and isinstance(argument, int) else 0
        if max(count, memo_index) > MAX_OPCODES:
            raise ValueError(f"it is over the limit of {MAX_OPCODES:,} instructions")
        if opcode.name.startswith("EXT"):
            raise ValueError("it uses the extension registry, which is not allowed")


def _is_call(value: Any, name: str) -> bool:
    return isinstance(value, _Call) and value.name == name


def _expect(value: Any, name: str) -> _Call:
    if not _is_call(value, name):
        raise ValueError(f"found {type(value).__name__} in place of {name}")
    return value


def _numbers(array: Any) -> np.ndarray:
    """Rebuild a numeric array from its stand-in."""
    if _is_call(array, "_frombuffer"):
        content, dtype, shape, order, *axis_order = array.arguments
    else:
        _, shape, dtype, is_fortran, content = _expect(array, "_reconstruct").state
        order = "F" if is_fortran else "C"
        axis_order = []
    byte_order = _expect(dtype, "dtype").state[1]
    code = byte_order + dtype.arguments[0]
    if not _NUMERIC_DTYPE.fullmatch(code):
        raise ValueError("an array holds something other than numbers")
    values = np.frombuffer(content, code)
    if order == "K":
        return values.reshape(shape).transpose(*axis_order)
    return values.reshape(shape, order=order)


def _frame(frame: Any) -> dict[str, np.ndarray]:
    """Rebuild a frame's columns from its stand-in. pandas groups columns of one type into blocks."""
    manager = _expect(frame, "DataFrame").state["_mgr"]
    blocks, (column_index, _) = _expect(manager, "BlockManager").arguments
    names = _texts(_expect(column_index, "_new_Index").arguments[1]["data"])
    columns: dict[str, np.ndarray] = {}
    for block in blocks:
        values, placement, _ = _expect(block, "_unpickle_block").arguments
        if _is_call(placement, "slice"):
            block_names = names[slice(*placement.arguments)]
        else:
            block_names = [names[position] for position in _numbers(placement)]
        columns.update(zip(block_names, _numbers(values), strict=True))
    shapes = {column.shape for column in columns.values()}
    is_table = len(shapes) == 1 and len(shapes.pop()) == 1
    if len(columns) != len(names) or not is_table:
        raise ValueError("a frame's columns repeat or differ in length")
    return columns


def _texts(array: Any) -> list[str]:
    """Rebuild a frame's column names from a NumPy array of objects."""
    texts = _expect(array, "_reconstruct").state[4]
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise ValueError("a frame's columns have no names")
    return texts
