"""Give a user's cases their geometries and splits."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from blendednet.cases.assembly import Case
from hub.errors import DataError
from hub.splits import any_split, training_or_validation


def name_geometries(cases: Sequence[Case], labels: Mapping[str, str], shapes: Mapping[str, str]) -> list[str]:
    """Set each `geometry_id` from the table's label, else from the points. Returns notes for the user.

    Equal points are one geometry whatever they are called, so labels that share a shape become the first.
    """
    # Spreadsheet users type "WingA" and "winga" for one thing.
    spelling = {label.casefold(): label for label in sorted(labels.values(), reverse=True)}
    same_as: dict[str, str] = {label: label for label in spelling.values()}

    def root(label: str) -> str:
        while same_as[label] != label:
            label = same_as[label]
        return label

    label_of_shape: dict[str, str] = {}
    for case_id in sorted(labels.keys() & shapes.keys()):
        label = spelling[labels[case_id].casefold()]
        first, second = sorted((root(label), root(label_of_shape.setdefault(shapes[case_id], label))))
        same_as[second] = first
    for case in cases:
        shape = shapes[case.case_id]
        case.geometry_id = root(label_of_shape[shape]) if shape in label_of_shape else shape
    return [
        f"Geometry {label} has the same points as {root(label)}, so they count as one."
        for label in sorted(same_as)
        if root(label) != label
    ]


def assign_splits(cases: Sequence[Case], stated: Mapping[str, str]) -> None:
    """A stated split holds for its whole geometry. Validation, unless stated, is a tenth of training."""
    members: dict[str, dict[str, str]] = defaultdict(dict)
    for case in cases:
        if case.case_id in stated:
            members[case.geometry_id].setdefault(stated[case.case_id], case.case_id)
    for geometry, splits in members.items():
        if len(splits) > 1:
            where = " and ".join(f"{case} in {split}" for split, case in splits.items())
            raise DataError(
                f"The splits would leak: the table puts {where}, but both are geometry {geometry}. "
                "Give them one split."
            )
    has_validation = "validation" in stated.values()
    for case in cases:
        split = next(iter(members[case.geometry_id]), None)
        if split is None:
            case.split = any_split(case.geometry_id)
        elif split == "train" and not has_validation:
            case.split = training_or_validation(case.geometry_id)
        else:
            case.split = split
