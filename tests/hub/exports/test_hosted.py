import json
from pathlib import Path

import pytest

from hub import DataError, load_dataset
from hub.errors import DatasetError, UsageError
from hub.resolve import open_view
from tests.hub.helpers import assert_same_rows
from tests.support.hub_server import DROP, read_array, run_command, stream_rows

REPO = "org/name"
TEST_FILE = "data/fields/default/test-00000.parquet"


def test_only_the_config_and_split_asked_for_are_fetched_and_only_once(hub, client, repository, small_demo):
    found = client.call(load_dataset, REPO, split="test", partition="alpha")
    assert_same_rows(found, load_dataset(small_demo, split="test", partition="alpha"))
    assert hub.downloads[:2] == ["export.json", "index/fields.parquet"]
    assert all(path.startswith("data/fields/default/test-") for path in hub.downloads[2:])

    hub.routes.clear()
    client.call(load_dataset, REPO, split="test", partition="alpha")
    assert hub.routes == ["info"]


def test_a_slice_or_a_stream_fetches_only_the_files_that_it_reaches(hub, client, repository, small_demo):
    expected = load_dataset(small_demo, split="train")
    assert_same_rows(client.call(stream_rows, 2, REPO, split="train"), expected.select([0, 1]))
    assert_same_rows(client.call(load_dataset, REPO, split="train[:3]"), expected.select([0, 1, 2]))
    assert hub.downloads[2:] == ["data/fields/default/train-00000.parquet"]
    assert_same_rows(client.call(stream_rows, 100, REPO, split="train"), expected)


def test_what_is_cached_loads_without_a_network(hub, client, repository, small_demo):
    client.call(load_dataset, REPO, split="test", revision="1.0.0")
    hub.refusals = {"info": DROP, "resolve": 403}
    found = client.call(load_dataset, REPO, split="test", revision="1.0.0")
    assert_same_rows(found, load_dataset(small_demo, split="test"))
    with pytest.raises(DataError, match="Cannot reach the Hub"):
        client.call(load_dataset, REPO, split="test")


def test_a_cached_commit_needs_no_request(hub, client, repository):
    client.call(load_dataset, REPO, "scalars", revision=repository.refs["main"])
    hub.routes.clear()
    assert (
        len(client.call(load_dataset, REPO, "scalars", split="test", revision=repository.refs["main"])) == 10
    )
    assert hub.routes == []


def test_commands_take_a_hub_id_and_see_the_same_fingerprints(client, repository, small_demo):
    local = json.loads(run_command("info", small_demo, "--json").output)
    hosted = json.loads(client.command("info", REPO, "--json").output)
    for config, view in local["views"].items():
        assert hosted["views"][config]["partitions"] == view["partitions"]
    assert client.command("verify", REPO).status == 0


def test_a_file_that_was_changed_on_the_hub_is_refused(client, repository):
    repository.commit(repository.files() | {TEST_FILE: repository.files()[TEST_FILE][::-1]})
    with pytest.raises(DataError, match=f"{TEST_FILE} of {REPO} has SHA-256"):
        client.call(load_dataset, REPO, split="test")
    outcome = client.command("verify", REPO)
    assert (outcome.status, f"{TEST_FILE} has SHA-256" in outcome.output) == (1, True)


def test_a_repository_that_cannot_be_listed_is_not_called_sound(hub, client, repository):
    hub.refusals = {"tree": DROP}
    outcome = client.command("verify", REPO)
    assert (outcome.status, "Cannot reach the Hub" in outcome.output) == (1, True)


def test_a_mistyped_folder_is_explained_both_ways(client):
    with pytest.raises(DataError, match=r"'out/demo' is not a folder in .* There is no dataset out/demo"):
        client.call(load_dataset, "out/demo")


def test_offline_a_mistyped_folder_is_explained_both_ways_too():
    with pytest.raises(DataError, match=r"is not a folder in .* Hub id .* HF_HUB_OFFLINE is set"):
        open_view("out/demo")


@pytest.mark.parametrize("data", [Path("out/demo"), "./out/demo", "../demo", "a/b/c", "demo"])
def test_what_cannot_be_a_hub_id_is_not_sent_to_the_hub(hub, client, data):
    with pytest.raises(DataError, match="neither a folder"):
        client.call(open_view, data)
    assert hub.routes == []


def test_a_missing_revision_token_or_record_is_explained(client, repository):
    with pytest.raises(DataError, match=r"no tag, branch or commit '2\.0\.0'"):
        client.call(load_dataset, REPO, revision="2.0.0")
    repository.commit({"train.csv": b"1"})
    with pytest.raises(DataError, match=r"Try `datasets\.load_dataset`"):
        client.call(load_dataset, REPO)
    client.token = ""
    with pytest.raises(DataError, match="or it is private"):
        client.call(load_dataset, REPO)


def test_a_commit_hash_that_is_a_path_is_refused(client, repository):
    repository.commits["../../x"], repository.refs["main"] = repository.files(), "../../x"
    with pytest.raises(DataError, match="named no commit"):
        client.call(load_dataset, REPO)


def test_a_views_source_stays_on_its_commit_and_needs_no_request(hub, client, repository):
    view = client.call(open_view, REPO)
    assert view.source == f"{REPO}@{repository.refs['main']}"
    repository.commit({"train.csv": b"1"})
    hub.routes.clear()
    assert client.call(open_view, view.source).record.partitions == view.record.partitions
    assert hub.routes == []
    with pytest.raises(UsageError, match="names a commit already"):
        client.call(open_view, view.source, revision="main")


def test_a_source_opens_with_an_empty_cache_too(client, repository, small_demo):
    view = client.call(open_view, f"{REPO}@{repository.refs['main']}")
    assert view.record.partitions == open_view(small_demo).record.partitions


@pytest.mark.parametrize("refusal", [DROP, 403, 404, 503])
def test_a_fetch_that_fails_after_opening_is_the_datasets_fault(hub, client, repository, refusal):
    view = client.call(open_view, REPO)
    hub.refusals = {"resolve": refusal}
    with pytest.raises(DatasetError):
        client.call(read_array, view, "test", "cp")
    with pytest.raises(DatasetError):
        client.call(view.sibling, "scalars")
