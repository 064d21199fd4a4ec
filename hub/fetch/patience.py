"""How often to try again, and how long to wait in between."""

import random
import threading
from collections.abc import Callable
from typing import TypeVar

from hub.fetch.remote import HostError
from hub.progress import say

# Patience grows with the evidence that the download can work. Someone is probably watching at the
# start; once data flows they may have gone to bed, and an hour's outage must not cost the night.
TRIES_UNANSWERED = 3
TRIES_ANSWERED = 6
TRIES_FLOWING = 65
FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 60.0
LONGEST_RETRY_AFTER_SECONDS = 600.0

Result = TypeVar("Result")


class Setback(Exception):
    """A failure that another try may not meet. The message completes "Cannot get FILE: "."""

    def __init__(self, reason: str, *, retry_after: float = 0, most_tries: int = TRIES_FLOWING) -> None:
        super().__init__(reason)
        self.retry_after = retry_after
        self.most_tries = most_tries


class Stopped(Exception):
    """Unwinds a worker after Ctrl-C, or after another worker's failure."""


def pause(stop: threading.Event, seconds: float) -> None:
    stop.wait(seconds)


class Patience:
    """Shared by all the requests of one download."""

    def __init__(self) -> None:
        self.answered = False
        self.flowing = False
        self.stop = threading.Event()

    def raise_if_stopped(self) -> None:
        if self.stop.is_set():
            raise Stopped

    def persist(
        self, attempt: Callable[[], Result], subject: str, progress: Callable[[], int] = lambda: 0
    ) -> Result:
        """Repeat `attempt` through setbacks. Each new high of `progress` starts the count of tries again."""
        furthest, failures, doubtful = progress(), 0, 0
        while True:
            try:
                return attempt()
            except Setback as setback:
                self.raise_if_stopped()
                if progress() > furthest:
                    furthest, failures, doubtful = progress(), 0, 0
                failures += 1
                # Counted apart, so that one expired link at the end of an outage is not the last straw.
                doubtful += setback.most_tries < TRIES_FLOWING
                if failures >= self._most_tries() or doubtful >= setback.most_tries:
                    raise HostError(f"Cannot get {subject} in {failures} tries: {setback}.") from None
                seconds = _wait_after(failures, setback.retry_after)
                say(f"{subject}: {setback}. Trying again in {seconds:.0f} s.")
            pause(self.stop, seconds)
            self.raise_if_stopped()

    def _most_tries(self) -> int:
        return TRIES_FLOWING if self.flowing else TRIES_ANSWERED if self.answered else TRIES_UNANSWERED


def _wait_after(failures: int, retry_after: float) -> float:
    backoff = min(FIRST_WAIT_SECONDS * 2 ** (failures - 1), LONGEST_WAIT_SECONDS)
    # Jitter keeps parallel workers from coming back together. Its source leaves a user's seed alone.
    jittered = backoff * random.SystemRandom().uniform(0.9, 1.1)
    return max(jittered, min(retry_after, LONGEST_RETRY_AFTER_SECONDS))
