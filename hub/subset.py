"""A part of a dataset: which cases it stands for, and how a builder can read no more than those.

Any builder can give a subset, since a build can convert everything and keep a part. One that is
worth reading in part implements `SelectiveJob`, and one with a large download `StreamingBuilder`.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from hub.builder import SPLITS, Assembly, Builder, Job, View
from hub.errors import UsageError

if TYPE_CHECKING:
    from hub.fetch.download_folder import Download

TABLE_CONFIG = "scalars"
"""The name of a view that has no arrays, and so needs only a source's tables."""
GROUPS = ("train+validation", *SPLITS)
"""The splits that a limit can count in."""
TEST_SHARE = 0.2


@dataclass(frozen=True)
class Subset:
    """Which of a dataset's cases are asked for, or held."""

    limits: dict[str, int | None]
    """One of `GROUPS` -> how many of its first cases, or None for all.

    A limit counts in the default partition, unless its key names another, as in `test@mach`.
    """
    arrays: bool = True
    """If false, only the views without arrays are meant. If true, those come whole beside the others."""

    def __post_init__(self) -> None:
        if not self.limits or not all(key.partition("@")[0] in GROUPS for key in self.limits):
            raise UsageError(f"A subset has some of the splits {', '.join(SPLITS)}")

    @classmethod
    def of(
        cls,
        config: str | None = None,
        splits: Collection[str] = (),
        limit: int | None = None,
        partition: str = "default",
    ) -> Self:
        """Return what a user asks for. No splits stand for all, and `limit` counts cases in all of them.

        >>> Subset.of(splits=["test"]).limits
        {'test': None}
        >>> Subset.of(limit=100).limits
        {'train+validation': 80, 'test': 20}
        >>> Subset.of(splits=["test"], limit=5, partition="mach").limits
        {'test@mach': 5}
        """
        if unknown := [split for split in splits if split not in SPLITS]:
            raise UsageError(f"Unknown split {unknown[0]!r}. Choose from: {', '.join(SPLITS)}")
        splits = [split for split in SPLITS if split in splits or not splits]
        arrays = config != TABLE_CONFIG
        if limit is None:
            return cls(dict.fromkeys(splits), arrays)
        if isinstance(limit, bool) or not isinstance(limit, Integral) or limit < 1:
            raise UsageError(f"limit must be a whole number of cases, 1 or more, not {limit!r}")

        limit = int(limit)
        training = "+".join(split for split in splits if split != "test")
        suffix = "" if partition == "default" else f"@{partition}"
        if not training or "test" not in splits or limit == 1:
            return cls({(training or "test") + suffix: limit}, arrays)
        for_test = max(1, int(TEST_SHARE * limit))
        return cls({training + suffix: limit - for_test, "test" + suffix: for_test}, arrays)

    @property
    def splits(self) -> list[str]:
        """The splits that it has any cases of."""
        return [split for split in SPLITS if any(split in splits_of(group) for group in self.limits)]

    @property
    def is_limited(self) -> bool:
        """Whether it has only the first cases of some split."""
        return any(limit is not None for limit in self.limits.values())

    @property
    def has_every_case(self) -> bool:
        """Whether it has all of every split."""
        return all(map(self.has_all, SPLITS))

    @property
    def is_whole(self) -> bool:
        """Whether it leaves nothing out."""
        return self.arrays and self.has_every_case

    @property
    def caveats(self) -> list[str]:
        """What a user must know before training or scoring on it, as sentences."""
        sentences = []
        if not self.arrays:
            sentences.append("It has no arrays, so what is computed from them may be null.")
        if "train" not in self.splits:
            sentences.append("It has no training split, so nothing can be trained on it.")
        elif not self.has_all("train"):
            sentences.append("Its statistics are of its own training cases, not of the whole dataset's.")
        if "test" not in self.splits:
            sentences.append("It has no test split to score on.")
        elif not self.has_all("test"):
            sentences.append("Its test split is limited, so its scores compare with none on the whole.")
        return sentences

    def has_all(self, group: str) -> bool:
        """Return whether it has every case of a split, or of a key of `limits`, in any partition."""
        return all(self.limits.get(split, 0) is None for split in splits_of(group))

    def covers(self, other: Subset) -> bool:
        """Return whether it has everything that `other` has."""
        if self.arrays != other.arrays:
            return self.arrays
        for group, limit in other.limits.items():
            if not self.has_all(group) and (self.limits.get(group) or 0) < (limit or math.inf):
                return False
        return True

    def union(self, other: Subset) -> Subset:
        """Return the smallest subset that covers both."""
        if self.arrays != other.arrays:  # The one with arrays has the whole table too.
            return self if self.arrays else other
        entire = {split: None for split in SPLITS if self.has_all(split) or other.has_all(split)}
        limited = {}
        for group in self.limits | other.limits:
            if not entire.keys() >= set(splits_of(group)):
                limited[group] = max(self.limits.get(group) or 0, other.limits.get(group) or 0)
        return Subset({**limited, **entire}, self.arrays)

    def choose(
        self, splits: Mapping[str, str | None], partitions: Mapping[str, Mapping[str, str]] | None = None
    ) -> list[str]:
        """Return the cases that it stands for, given each case's split, in the order that counts.

        A limit in another partition than the default needs `partitions`: partition -> case -> split.

        >>> Subset.of(limit=3).choose({"a": "test", "b": "test", "c": "train", "d": "validation"})
        ['a', 'c', 'd']
        """
        chosen: set[str] = set()
        for group, limit in self.limits.items():
            partition = group.partition("@")[2]
            split_of = (partitions or {}).get(partition, {}) if partition else splits
            members = [case for case in splits if split_of.get(case) in splits_of(group)]
            chosen.update(members[:limit])
        return [case for case in splits if case in chosen]

    def __str__(self) -> str:
        pieces = [] if self.arrays else ["the table alone"]
        if not self.has_every_case:
            for group, limit in self.limits.items():
                pieces.append(
                    group if limit is None else f"the first {limit} of {group}".replace("@", " in ")
                )
        return ", ".join(pieces) or "everything"


WHOLE = Subset.of()


def splits_of(group: str) -> list[str]:
    """Return the splits that a key of `Subset.limits` counts in."""
    return group.partition("@")[0].split("+")


def cut(assembly: Assembly, subset: Subset) -> dict[str, Assembly]:
    """Return config -> an assembly whose view of that name has only the subset's rows."""
    views = {config: view for config, view in assembly.views.items() if subset.arrays or not view.arrays}
    if not views:
        raise UsageError("This dataset has no config without arrays")
    if subset.has_every_case:
        return dict.fromkeys(views, assembly)

    to_cut = {config: view for config, view in views.items() if bool(view.arrays) == subset.arrays}
    default = assembly.partitions["default"]
    cases = next(iter(to_cut.values())).scalars["case_id"].to_pylist()
    chosen = set(subset.choose({case: default.get(case) for case in cases}, assembly.partitions))
    # A partition that moves cases between splits would be left with parts of its splits.
    partitions = {
        name: splits for name, splits in assembly.partitions.items() if splits.items() <= default.items()
    }
    kept = {config: _only(view, chosen) for config, view in to_cut.items()}
    smaller = replace(assembly, views=kept, partitions=partitions)
    return {config: smaller if config in kept else assembly for config in views}


def _only(view: View, cases: Collection[str]) -> View:
    is_kept = [case in cases for case in view.scalars["case_id"].to_pylist()]
    windows = view.windows and list(compress(view.windows, is_kept))
    items = list(compress(view.items, is_kept))
    return replace(view, scalars=view.scalars.filter(is_kept), items=items, windows=windows)


class SelectiveJob(Job):
    """A job that can tell which items a subset needs before it converts them."""

    @abstractmethod
    def narrow(self, subset: Subset) -> None:
        """Make `items` yield only what `subset` needs, which may be everything.

        `assemble` then leaves the other cases out of the views with arrays.
        """


class StreamingBuilder(Builder):
    """A builder whose job can read its files while they are downloaded. That job is a `SelectiveJob`."""

    case_bytes: ClassVar[int]
    """About how much of the store a case takes, for stating the disk that a build needs."""
    split_shares: ClassVar[Mapping[str, float]] = {"train": 0.8, "validation": 0.1, "test": 0.1}
    """About what share of the cases each split has, for the same purpose."""

    @abstractmethod
    def job(self, source: Path | Download | None, **options: Any) -> Job:
        """Return the job for files on disk, or for those that a `Download` fetches as they are read."""
