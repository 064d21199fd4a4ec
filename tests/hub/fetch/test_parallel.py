import threading

import pytest

from hub.errors import DataError
from tests.support.hosts import DataverseHost, Stall, status


def test_four_files_are_in_flight_at_once(serve, fetch, visible):
    files = {name: name.encode() for name in "abcdef"}
    host, everyone = serve(DataverseHost(files)), threading.Barrier(4, timeout=30)

    def wait_for_the_others(reply):
        everyone.wait()
        return reply

    for name in "abcd":
        host.fail(name, wait_for_the_others)
    fetch(host)
    assert visible() == files and not everyone.broken


def test_a_failure_does_not_wait_for_a_silent_transfer_which_then_changes_nothing(serve, fetch, folder):
    host, stall = serve(DataverseHost({"silent": bytes(1000), "refused": b"x"})), Stall(0)
    host.fail("silent", stall)
    host.fail("refused", lambda reply: stall.reached.wait(30) and status(404)(reply))
    before = set(threading.enumerate())
    with pytest.raises(DataError, match="refused"):
        fetch(host)
    (straggler,) = (thread for thread in set(threading.enumerate()) - before if thread.name == "download")
    stall.released.set()
    straggler.join()
    assert {path.stat().st_size for path in folder.rglob("*.partial")} == {0}
