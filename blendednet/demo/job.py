"""Feed the synthetic release to the real converter."""

from blendednet.demo.release import DemoRelease
from blendednet.release.job import ReleaseJob
from hub.source import Source


class DemoJob(ReleaseJob):
    def __init__(self, release: DemoRelease) -> None:
        super().__init__(Source({"": release}), "x3", synthetic=True)
        self._release = release
        self.items_key = repr(release)

    def fraction_read(self) -> float:
        return self._release.made / (self._release.train + self._release.test)
