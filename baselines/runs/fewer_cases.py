"""Train on the first N cases of a fixed order, for studies of how accuracy grows with data."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hub.errors import UsageError
from hub.progress import progress_bar
from hub.splits import stable_fraction
from hub.store.encoding import merge_moments, moments_of
from hub.store.manifest import Statistics
from hub.store.reading import StoredView
from hub.store.table import replace_column, split_column


def with_fewer_cases(view: StoredView, count: int) -> StoredView:
    """Return the view with only `count` training cases, and with their own statistics.

    Cases come a whole geometry at a time, in an order that no seed or model changes. So a smaller set lies
    within a larger one, and only the last geometry of a set can have cases outside it.
    """
    training = view.rows("train").scalars
    if count > len(training):
        raise UsageError(f"train_cases is {count}, but the training split has {len(training)} cases")
    cases = zip(training["geometry_id"].to_pylist(), training["case_id"].to_pylist(), strict=True)
    order = sorted((stable_fraction(geometry, "train_cases"), geometry, case) for geometry, case in cases)
    return _FewerCases.of(view, tuple(case for *_, case in order[:count]))


@dataclass(frozen=True, kw_only=True)
class _FewerCases(StoredView):
    whole: StoredView
    kept: tuple[str, ...]

    @classmethod
    def of(cls, whole: StoredView, kept: tuple[str, ...]) -> "_FewerCases":
        shared = {field.name: getattr(whole, field.name) for field in fields(StoredView)}
        return cls(**shared, whole=whole, kept=kept)

    @cached_property
    def table(self) -> pa.Table:
        table, column = self.whole.table, split_column(self.partition)
        is_kept = pc.is_in(table["case_id"], pa.array(self.kept, table["case_id"].type))
        is_dropped = pc.and_(pc.equal(table[column], "train"), pc.invert(is_kept))
        splits = pc.if_else(is_dropped, pa.scalar(None, table[column].type), table[column])
        return replace_column(table, column, splits)

    @cached_property
    def statistics(self) -> dict[str, Statistics]:
        statistics = dict(self.whole.statistics)
        rows = self.rows("train")
        arrays = [name for name in self.record.arrays if name in statistics]
        with progress_bar("Measuring", len(arrays) * len(rows), unit="array") as bar:
            for name in arrays:
                moments = []
                for piece in rows.slices(name):
                    moments.append(moments_of(np.atleast_2d(piece.read().T)))
                    bar.update()
                if moments:
                    statistics[name] = Statistics(**merge_moments(moments))
        return statistics

    def sibling(self, config: str) -> StoredView | None:
        sibling = self.whole.sibling(config)
        return None if sibling is None else self.of(sibling, self.kept)
