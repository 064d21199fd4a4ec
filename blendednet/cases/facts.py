"""How an aircraft dataset was made, as far as a model of it must know. A manifest holds these as `facts`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

from hub.errors import DatasetError

if TYPE_CHECKING:
    from hub.store.manifest import Manifest

# Stores and models from before 0.3.0 record only their dataset's name.
_OLDER: dict[str, dict[str, Any]] = {
    "blendednet": {"false_drag_below_mach": 0.3},
    "blendednetpp": {"false_drag_below_mach": 0.3},
    "blendednet-demo": {"aircraft": "demo"},
    "blendednet-rans": {"lofted": True, "mach_floor": 0.3},
}


@dataclass(frozen=True)
class AircraftFacts:
    """Where a dataset's meshes came from, and what its solver did at low Mach numbers."""

    aircraft: Literal["demo"] | None = None
    """The aircraft that its planforms stand for, if that is not the usual one."""
    lofted: bool = False
    """Whether every mesh is the loft that this package solves for its planform."""
    mach_floor: float = 0.0
    """Slower flows were solved at this Mach number, and their pressures were then scaled."""
    false_drag_below_mach: float = 0.0
    """Below this Mach number, the dataset's drag is too high."""

    @classmethod
    def of(cls, manifest: "Manifest") -> Self:
        """Return the facts of a stored dataset."""
        if manifest.facts is None:
            return cls.of_older(manifest.name)

        from pydantic import TypeAdapter, ValidationError

        from hub.store.manifest import first_problem

        try:
            return TypeAdapter(cls).validate_python(manifest.facts)
        except ValidationError as error:  # The manifest may come from anyone.
            raise DatasetError(
                f"The facts of {manifest.label} are unusable: {first_problem(error)}"
            ) from None

    @classmethod
    def of_older(cls, dataset: str) -> Self:
        """Return the facts of the dataset with this name, as releases before 0.3.0 built it."""
        return cls(**_OLDER.get(dataset, {}))

    def drag_warnings(self, dataset: str, mach: float | None) -> list[str]:
        """Return the warning, if any, for an answer at this Mach number from a model of the dataset."""
        if mach is None or mach >= self.false_drag_below_mach:
            return []
        return [
            f"Below Mach {self.false_drag_below_mach}, {dataset} holds false drag: over twice the real drag "
            "near Mach 0.05. This model learnt it, so its CD is too high and its L/D too small. "
            "`blendednet solve` is free of it."
        ]
