"""A builder's options: the manifest records them, and every later build in the folder uses them again."""

import json
from collections.abc import Mapping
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
OR_RESET = "or give --reset-options to drop the recorded ones."


def to_record(builder: Builder, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that the builder declares, as JSON values."""
    names = [option.name for option in builder.options if option.name in options]
    return to_jsonable_python({name: options[name] for name in names}, fallback=str)


def with_recorded(
    builder: Builder, given: Mapping[str, Any], recorded: Mapping[str, Any], is_other_source: bool
) -> dict[str, Any]:
    """Return the `given` options, and the `recorded` ones that they leave out. Paths become absolute.

    With `is_other_source`, none may be left out. Nothing says that they fit these files, and a store from
    elsewhere must not choose paths to read.
    """
    name = builder.about.name
    options = {key: _absolute(value) for key, value in given.items()}
    declared = {option.name: option for option in builder.options}
    for key, value in recorded.items():
        if key in given:
            continue
        if key not in declared:
            raise UsageError(f"The earlier build had the unknown option {key}. Upgrade, {OR_RESET}")
        option = f"{declared[key].opts[0]} {json.dumps(value)}"
        give_again = f"Give that option to `blendednet convert {name}` again, {OR_RESET}"
        if is_other_source:
            raise UsageError(f"The earlier build of another source had {option}. {give_again}")
        try:
            options[key] = declared[key].type_cast_value(click.Context(click.Command(name)), value)
        except click.BadParameter as error:
            raise UsageError(f"The earlier build had {option}. {error.message} {give_again}") from None
        if to_record(builder, options)[key] != value:  # A callback of the option may have made the value.
            raise UsageError(f"The earlier build had {option}, which cannot be read back. {give_again}")
        say(f"Using {option}, as the earlier build did")
    return options


def note_options(out: Path, source: str | None, options: Mapping[str, Any]) -> None:
    """Keep the options in the work folder, for whoever finishes this build if it is interrupted."""
    write_atomically(out / _UNFINISHED_FILE, json.dumps({"source": source, "options": options}).encode())


def forget_options(out: Path) -> None:
    """Undo `note_options`."""
    (out / _UNFINISHED_FILE).unlink(missing_ok=True)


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
