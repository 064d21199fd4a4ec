import socket

import pytest

from hub.errors import DataError
from hub.fetch import download
from tests.support.hosts import ACCESS, drop_after, expired_link, ignore_range, status, together


def test_a_host_that_never_answered_is_given_up_within_seconds(host, folder, about, waits):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(DataError, match=r"(?s)in 3 tries: 127\.0\.0\.1 cannot be reached.*by hand"):
            download(host.remote(), folder, about, server=f"http://127.0.0.1:{deaf.getsockname()[1]}")
    assert sum(waits) < 4


def test_waits_double_and_a_host_that_gives_no_data_gets_half_a_minute(host, fetch, waits):
    host.fail_always(ACCESS, status(503, "Down for maintenance"))
    with pytest.raises(DataError, match=r"in 6 tries: .*Down for maintenance"):
        fetch(host)
    assert waits == pytest.approx([1, 2, 4, 8, 16], rel=0.11)


def test_a_download_under_way_sits_out_most_of_an_hour_without_the_host(host, fetch, waits):
    host.fail("a.bin", drop_after(10), *[status(503)] * 60, expired_link)
    assert fetch(host).complete
    assert sum(waits) > 50 * 60 and max(waits) < 70


def test_progress_starts_the_count_of_tries_again(host, fetch, waits, monkeypatch):
    monkeypatch.setattr("hub.fetch.patience.TRIES_FLOWING", 3)
    host.fail("a.bin", *[drop_after(10), status(503)] * 5)
    assert fetch(host).complete
    assert waits == pytest.approx([1, 2] * 5, rel=0.11)


def test_getting_the_same_bytes_again_is_not_progress(host, fetch, monkeypatch):
    monkeypatch.setattr("hub.fetch.patience.TRIES_FLOWING", 3)
    host.fail_always("a.bin", together(ignore_range, drop_after(10)))
    with pytest.raises(DataError, match="in 3 tries"):
        fetch(host)


def test_storage_that_refuses_every_link_is_given_up_soon(host, fetch):
    host.fail("a.bin", drop_after(10), then=expired_link)
    with pytest.raises(DataError, match=r"in 5 tries: .*Request has expired"):
        fetch(host)
