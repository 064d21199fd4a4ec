"""Which of a file's arrays are the pressure and the skin friction."""

import re
from collections.abc import Callable, Mapping

import numpy as np

from blendednet.mesh.raw import Array
from hub.errors import BadCase, UsageError

_COMPONENTS = ("cf_x", "cf_y", "cf_z")
# The releases and FUN3D use the short names, SU2 the long ones. Case and punctuation are ignored.
_KNOWN_NAMES = {
    "cp": ("cp", "pressurecoefficient"),
    "cf": ("cf", "skinfrictioncoefficient"),
    **{f"cf_{axis}": (f"cf{axis}", f"skinfrictioncoefficient{axis}") for axis in "xyz"},
}
_MOST_NAMES_LISTED = 30


def check_array_names(array_names: Mapping[str, str]) -> None:
    if unknown := sorted(set(array_names) - set(_KNOWN_NAMES)):
        raise UsageError(f"there is no field {unknown[0]!r}; the fields are {', '.join(_KNOWN_NAMES)}")
    if "cf" in array_names and any(name in array_names for name in _COMPONENTS):
        raise UsageError("name the friction either as the vector cf or as cf_x, cf_y and cf_z, not as both")


def find_fields(
    arrays: list[Array], array_names: Mapping[str, str], on_points: Callable[[Array], np.ndarray]
) -> dict[str, np.ndarray]:
    """`cp` and `cf`, where present. `on_points` gives an array's checked values at the points."""
    found = {field: _candidates(arrays, field, array_names.get(field)) for field in _KNOWN_NAMES}
    _drop_overruled_friction(found, array_names)
    values = {field: _only(field, options, on_points) for field, options in found.items() if options}

    if present := [name for name in _COMPONENTS if name in values]:
        if missing := [name for name in _COMPONENTS if name not in values]:
            raise BadCase(f"the friction has {' and '.join(present)} but not {' or '.join(missing)}")
        vector = np.stack([values.pop(name) for name in _COMPONENTS], axis=1)
        if "cf" in values and not np.array_equal(values["cf"], vector):
            raise BadCase(
                f"cf is ambiguous: {found['cf'][0].name!r} differs from {found['cf_x'][0].name!r} and the "
                "other components; choose with --array cf=NAME or --array cf_x=NAME"
            )
        values["cf"] = vector
    if not values:
        raise BadCase(f"it has no known field ({_listing(arrays)}); name one with --array cp=NAME")
    return values


def _candidates(arrays: list[Array], field: str, chosen_name: str | None) -> list[Array]:
    components = 3 if field == "cf" else 1
    if chosen_name is None:
        named = [a for a in arrays if re.sub(r"[\s_.:-]", "", a.name.lower()) in _KNOWN_NAMES[field]]
        if field == "cf":
            named = [a for a in named if a.components != 1]  # a magnitude, which has no direction
    else:
        named = [a for a in arrays if a.name == chosen_name]
        named = named or [a for a in arrays if a.name.lower() == chosen_name.lower()]
        if not named:
            raise BadCase(f"it has no array {chosen_name!r} to read {field} from ({_listing(arrays)})")
    named = [a for a in named if not a.on_cells] or named
    for array in named:
        if array.components != components:
            raise BadCase(
                f"array {array.name!r} has {array.components} components, but {field} has {components}"
            )
    return named


def _drop_overruled_friction(found: dict[str, list[Array]], array_names: Mapping[str, str]) -> None:
    """Of a vector and components, the chosen one wins, then the complete one, then the one on points."""
    if not found["cf"]:
        return
    if any(name in array_names for name in _COMPONENTS):
        keep_vector, keep_components = False, True
    elif "cf" in array_names or not all(found[name] for name in _COMPONENTS):
        keep_vector, keep_components = True, False
    else:
        vector_on_cells = found["cf"][0].on_cells
        components_on_cells = any(found[name][0].on_cells for name in _COMPONENTS)
        keep_vector, keep_components = (
            vector_on_cells <= components_on_cells,
            components_on_cells <= vector_on_cells,
        )
    if not keep_vector:
        found["cf"] = []
    if not keep_components:
        found.update({name: [] for name in _COMPONENTS})


def _only(field: str, candidates: list[Array], on_points: Callable[[Array], np.ndarray]) -> np.ndarray:
    values = on_points(candidates[0])
    for other in candidates[1:]:
        if not np.array_equal(values, on_points(other)):
            raise BadCase(
                f"{field} is ambiguous: arrays {candidates[0].name!r} and {other.name!r} differ; "
                f"choose with --array {field}=NAME"
            )
    return values


def _listing(arrays: list[Array]) -> str:
    names = list(dict.fromkeys(repr(array.name) for array in arrays))
    if len(names) > _MOST_NAMES_LISTED:
        names[_MOST_NAMES_LISTED:] = [f"and {len(names) - _MOST_NAMES_LISTED} more"]
    return f"arrays found: {', '.join(names) or 'none'}"
