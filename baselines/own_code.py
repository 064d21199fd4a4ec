"""A user's own code: import the class that they name, and record the files that it is made of."""

import ast
import dis
import hashlib
import importlib.util
import inspect
import io
import json
import re
import sys
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from hub.errors import UsageError

_OUR_PACKAGES = ("baselines", "blendednet", "airfoilopt", "hub")
_STANDARD_LIBRARY = Path(ast.__file__).parent
# Setting it changes no weight, and a run that is refused for lack of it must be able to carry on with it.
_NOT_HASHED = "mixes_points"

Files = dict[str, str]
"""A file's path within the user's folder -> its text."""


class _OwnModules:
    """Finds the modules of the last model's folder before any others, also for imports within functions."""

    def __init__(self) -> None:
        self.folders: dict[str, Path] = {}
        """A top-level module -> the folder that has it."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(self.folders[name])]) if name in self.folders else None

    def forget(self) -> None:
        """Have them read afresh. They may have been edited, or the next model may use the same names."""
        for name in [name for name in sys.modules if name.partition(".")[0] in self.folders]:
            del sys.modules[name]
        self.folders = {}
        importlib.invalidate_caches()


_own_modules = _OwnModules()
_imported_text: dict[Path, tuple[object, str]] = {}
"""A file -> the mark of one import of it, and its text then. An edit since is not what runs."""


def import_class(reference: str) -> type:
    """Import `FILE.py:Class` or `module:Class`. Pass only what the user typed, never what a file holds."""
    place, _, name = reference.rpartition(":")
    module = _import_file(Path(place).expanduser()) if place.endswith(".py") else _import_module(place)
    classes = {key: value for key, value in vars(module).items() if isinstance(value, type)}
    if name not in classes:
        defined = [key for key, value in classes.items() if value.__module__ == module.__name__]
        raise UsageError(f"{place} has no class {name}. It defines: {', '.join(defined) or 'none'}")
    return classes[name]


def _import_file(path: Path) -> ModuleType:
    """Run a file as `python FILE.py` would, with its own folder searched first."""
    if not path.is_file():
        raise UsageError(f"There is no file {path}")
    path = path.resolve()
    # Named after its place, so that a file called torch.py or model.py replaces nothing.
    name = f"_model_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    _own_modules.forget()
    already_imported = set(sys.modules)
    sys.path.insert(0, str(path.parent))
    try:
        # Not through importlib, whose cache misses an edit that keeps the size within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except ImportError as error:
        if "no known parent package" not in str(error):
            raise
        raise UsageError(
            f"{path.name} has relative imports, so name it as a module: "
            f"{path.parent.name}.{path.stem}:Class, from the folder that holds its package"
        ) from None
    finally:
        sys.path.remove(str(path.parent))
        _search_last(path.parent)
    _, *siblings = (Path(file).parts[0].removesuffix(".py") for file in _files_of(module))
    _own_modules.folders = dict.fromkeys(set(siblings) - already_imported, path.parent)
    if _own_modules not in sys.meta_path:
        sys.meta_path.insert(0, _own_modules)
    return module


def _import_module(name: str) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise UsageError(
            f"A model of your own is named as FILE.py:Class or module:Class, and {name!r} is neither"
        )
    _search_last(Path.cwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # The module is there, and one of its own imports is not.
        raise UsageError(f"There is no module {name}. For a file, give its name with .py.") from None


def _search_last(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def code_of(owner: type) -> Files:
    """Return the file of a user's class, and every file that it imports from its own folder or package.

    A class of this package has none, since version numbers stand for our code.
    """
    if owner.__module__.partition(".")[0] in _OUR_PACKAGES:
        return {}
    module = sys.modules.get(owner.__module__)
    return _files_of(module) if module and _file_of(module) else _notebook_code(owner)


def code_hash(files: Mapping[str, str]) -> str | None:
    """Return a hash of these files that ignores comments, docstrings and layout. Without files it is None."""
    texts = [_without_comments(files[name]) for name in sorted(files)]
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16] if texts else None


def has_definitions(files: Mapping[str, str], recorded: str) -> bool:
    """Tell whether the files still have each class, function and constant of a `source.txt` of 0.2.0."""
    present = {definition for text in files.values() for definition in _definitions(text)}
    constants = {constant for text in files.values() for constant in _constants(text)}
    try:
        # It lists computed values too, and those cannot be compared without running the code.
        comparable = {(name, value) for name, value in _constants(recorded) if name in dict(constants)}
        return _definitions(recorded) <= present and comparable <= constants
    except (SyntaxError, ValueError):  # It is damaged.
        return False


def _definitions(text: str) -> set[str]:
    nodes = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.ClassDef | ast.FunctionDef)]
    return {_without_comments(ast.unparse(node)) for node in nodes}


def _constants(text: str) -> Iterator[tuple[str, str]]:
    """Yield the name and the JSON of each number, text or list that a file assigns at its top level."""
    for node in ast.parse(text).body:
        if isinstance(node, ast.Assign):
            with suppress(TypeError, ValueError):  # It is computed, or is no JSON.
                value = json.dumps(ast.literal_eval(node.value))
                if "{" not in value:  # 0.2.0 wrote a dict in another form.
                    yield ast.unparse(node.targets[0]).rpartition(".")[2], value


def _without_comments(text: str) -> str:
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value = ast.Constant(None)
    lines = [line for line in ast.unparse(tree).splitlines() if line.strip() not in ("", "None", "pass")]
    return "\n".join(line for line in lines if not line.strip().startswith(f"{_NOT_HASHED} = "))


def _file_of(module: ModuleType | None) -> Path | None:
    """Return the Python file of a user's module. A notebook has none."""
    known = getattr(module, "__dict__", {})  # Some modules make up any attribute that they are asked for.
    path = Path(known.get("__file__") or "")
    return path.absolute() if path.suffix == ".py" and path.is_file() else None


def _files_of(start: ModuleType) -> Files:
    """Return a module's file, and follow its imports to the other files of its folder or package."""
    first = _file_of(start)
    assert first
    package = (start.__package__ or "").split(".")
    root = first.parents[len(package) if package[0] else 0]
    # Beside an installed package lie all the others, which are not the user's.
    folder = root / first.relative_to(root).parts[0] if root.name.endswith("-packages") else root
    files: Files = {}
    waiting: list[tuple[Path, ModuleType | None]] = [(first, start)]
    while waiting:
        path, module = waiting.pop()
        name = path.relative_to(root)
        if name.as_posix() in files:
            continue
        files[name.as_posix()] = text = _text_as_imported(path, module)
        for imported in _imported_names(text, name.parts[:-1], module):
            if imported.partition(".")[0] in _OUR_PACKAGES:
                continue
            loaded = sys.modules.get(imported)
            stem = root.joinpath(*imported.split("."))
            # A file that only shares a loaded module's name, such as a secrets.py, is not what runs.
            places = [_file_of(loaded)] if loaded else [stem / "__init__.py", stem.with_suffix(".py")]
            waiting += [(file, loaded) for file in places if file and _is_own(file, folder)]
    return files


def _is_own(file: Path, folder: Path) -> bool:
    """Tell whether a file of the user's folder is theirs. Python and libraries may be installed there too."""
    if not (file.is_relative_to(folder) and file.is_file()):
        return False
    is_pythons = _STANDARD_LIBRARY.is_relative_to(folder) and file.is_relative_to(_STANDARD_LIBRARY)
    return not is_pythons and not any(part.endswith("-packages") for part in file.relative_to(folder).parts)


def _text_as_imported(path: Path, module: ModuleType | None) -> str:
    """Return a file's text. For an imported module, that is its text when it was first asked for."""
    text = importlib.util.decode_source(path.read_bytes())
    if module is None:
        return text
    mark = module.__spec__ or module  # A reload replaces the spec.
    if path not in _imported_text or _imported_text[path][0] is not mark:
        _imported_text[path] = mark, text
    return _imported_text[path][1]


def _imported_names(text: str, package: tuple[str, ...], module: ModuleType | None) -> Iterator[str]:
    """Yield every module that a file may import, even within a function, and the packages that hold it."""
    names = [package]
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names += [tuple(alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            base += tuple(node.module.split(".")) if node.module else ()
            names += [(*base, alias.name) for alias in node.names]
    # These cover `importlib.import_module` at the top of the file.
    values = vars(module).values() if module else ()
    names += [tuple(value.__name__.split(".")) for value in values if isinstance(value, ModuleType)]
    for parts in names:
        yield from (".".join(parts[:length]) for length in range(1, len(parts) + 1))


def _notebook_code(owner: type) -> Files:
    """Return the source of a class that has no file, and of what it uses from its notebook and folder."""
    files: Files = {}
    lines: list[str] = []
    waiting: list[tuple[str, Any]] = [(owner.__name__, owner)]
    seen = set()
    while waiting:
        name, value = waiting.pop(0)
        value = inspect.unwrap(value.fget if isinstance(value, property) else value)  # type: ignore[arg-type]
        if (name, id(value)) in seen:
            continue
        seen.add((name, id(value)))
        files |= (beside := _files_beside_notebook(value))
        is_in_notebook = getattr(value, "__module__", None) == owner.__module__
        if is_in_notebook and isinstance(value, type):
            waiting += [(base.__name__, base) for base in value.__bases__]
            members = vars(value).items()
            waiting += [(key, member) for key, member in members if callable(member) or key[0] != "_"]
        elif is_in_notebook and isinstance(value, FunctionType):
            lines.append(_function_source(value))
            waiting += _values_read_by(value)
        else:
            lines.append(f"{name} = {_value_or_hash(value)!r}")
            if isinstance(value, list | tuple | dict):  # Such as a table of activations.
                items = value.values() if isinstance(value, dict) else value
                waiting += [(name, item) for item in items if callable(item)]
            elif (is_in_notebook or beside) and not isinstance(value, type | FunctionType | ModuleType):
                # It is an object of the user's, such as a config. A layer's `training` flips during a run.
                members = getattr(value, "__dict__", {}).items()
                waiting += [(key, member) for key, member in members if key[0] != "_" and key != "training"]
                waiting.append((type(value).__name__, type(value)))
    return files | {"notebook.py": "\n".join(lines) + "\n"}


def _files_beside_notebook(value: Any) -> Files:
    """Return the files that a value comes from, if they are the user's and in the working folder."""
    home = inspect.getmodule(value)
    file = _file_of(home)
    if home is None or file is None or home.__name__.partition(".")[0] in _OUR_PACKAGES:
        return {}
    return _files_of(home) if _is_own(file, Path.cwd()) else {}


def _values_read_by(function: FunctionType) -> list[tuple[str, Any]]:
    """Return the globals that a function reads, the values that it closes over, and its defaults."""
    known = function.__globals__
    values = {name: known[name] for name in _global_names(function.__code__) if name in known}
    values |= inspect.getclosurevars(function).nonlocals
    return [*values.items(), ("defaults", function.__defaults__), ("defaults", function.__kwdefaults__)]


def _global_names(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):  # A function within it.
            yield from _global_names(instruction.argval)


def _value_or_hash(value: Any) -> float | str:
    """Return a number as it is, and anything else as a hash, since it may hold a password or a path."""
    if type(value) in (bool, int, float):
        return value
    if isinstance(value, set | frozenset):  # Its order changes with each process.
        value = sorted(map(repr, value))
    text = value.__name__ if isinstance(value, ModuleType) else _without_addresses(repr(value))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _function_source(function: FunctionType) -> str:
    """Return a function's source. Python keeps none for a plain prompt, so its disassembly then stands in."""
    try:
        return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
    except (OSError, SyntaxError):
        dis.dis(function, file=(listing := io.StringIO()))
        return f"disassembly = {_without_addresses(listing.getvalue())!r}"


def _without_addresses(text: str) -> str:
    return re.sub(r" at 0x\w+", "", text)
