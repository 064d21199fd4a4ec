"""A builder's options: the manifest records them, and every later build in the folder uses them again."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from pydantic_core import to_jsonable_python

from hub.build.journal import WORK_FOLDER
from hub.builder import Builder
from hub.errors import UsageError
from hub.files import write_atomically
from hub.progress import say

_UNFINISHED_FILE = f"{WORK_FOLDER}/options.json"
_OR_RESET = "or give --reset-options to drop the recorded ones."


def to_record(builder: Builder, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that the builder declares, as JSON values."""
    names = [option.name for option in builder.options if option.name in options]
    return to_jsonable_python({name: options[name] for name in names}, fallback=str)


def with_recorded(
    builder: Builder, given: Mapping[str, Any], recorded: Mapping[str, Any], is_other_data: bool
) -> dict[str, Any]:
    """Return the `given` options, and the `recorded` ones that they leave out. Paths become absolute.

    With `is_other_data`, nothing says that the recorded options fit the source, so none may be left out.
    """
    options = {name: _absolute(value) for name, value in given.items()}
    declared = {option.name: option for option in builder.options}
    context = click.Context(click.Command(builder.about.name))
    for name, value in recorded.items():
        if name in given:
            continue
        if name not in declared:
            raise UsageError(f"The earlier build had the unknown option {name}. Upgrade, {_OR_RESET}")
        option = f"{declared[name].opts[0]} {json.dumps(value)}"
        if is_other_data:
            raise UsageError(f"The earlier build of another source had {option}. Give it again, {_OR_RESET}")
        try:
            options[name] = declared[name].type_cast_value(context, value)
        except click.BadParameter as error:
            raise UsageError(
                f"The earlier build had {option}. {error.message} Give another value, {_OR_RESET}"
            ) from None
        say(f"Using {option}, as the earlier build did")
    return options


@contextmanager
def noting_options(out: Path, source: str | None, options: Mapping[str, Any]) -> Iterator[None]:
    """Keep the options in the work folder while a build converts. They stay there if it is interrupted."""
    write_atomically(out / _UNFINISHED_FILE, json.dumps({"source": source, "options": options}).encode())
    yield
    (out / _UNFINISHED_FILE).unlink()


def options_of_unfinished(out: Path, source: str | None) -> dict[str, Any] | None:
    """Return the options of an interrupted build of the same source, if `out` holds one."""
    try:
        noted = json.loads((out / _UNFINISHED_FILE).read_bytes())
    except (OSError, ValueError):
        return None
    return noted["options"] if noted["source"] == source else None


def _absolute(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_absolute, value))
    return value.absolute() if isinstance(value, Path) else value
