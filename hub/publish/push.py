"""Upload an export in one commit, and tag it. Whatever can be refused is refused before the upload."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, constants, get_token

from hub.cache import Cache
from hub.errors import DataError
from hub.progress import say
from hub.publish.export import export_views
from hub.publish.host_errors import LOG_IN, NoFile, NoRepository, NoRevision, explained
from hub.publish.hosted import MAIN, Commit, look_up
from hub.publish.origin import ExportedFolder, check_files, local_name
from hub.publish.record import CARD_FILE, CROISSANT_FILE, DATA_FILE, RECORD_FILE, parse_record, read_record
from hub.publish.view import MirroredView
from hub.store.manifest import Manifest
from hub.store.reading import StoredView

# What a repository holds when it was made on the Hub's site, and nothing was put in it yet.
STARTER_FILES = {".gitattributes", CARD_FILE, "LICENSE"}


@dataclass(frozen=True)
class Target:
    repo_id: str
    tag: str
    public: bool = False
    move_tag: bool = False

    @property
    def url(self) -> str:
        return f"{constants.ENDPOINT}/datasets/{self.repo_id}"


@dataclass(frozen=True)
class _Repository:
    head: Commit | None = None
    files: frozenset[str] = frozenset()
    tagged: Commit | None = None


def push_views(views: list[StoredView], target: Target) -> bool:
    """Returns False if the tag already names this data, so that nothing was uploaded."""
    if not get_token():
        raise DataError(f"Pushing needs a Hugging Face token that may write. {LOG_IN}")
    manifest, api, repo_id = views[0].manifest, HfApi(), target.repo_id
    if _is_pushed(_inspect(target, manifest), manifest, target):
        return False

    with _exported(views, repo_id) as folder:
        with explained(repo_id):
            api.create_repo(repo_id, repo_type="dataset", private=not target.public, exist_ok=True)
        repository = _inspect(target, manifest)  # again: the export may have taken minutes
        if _is_pushed(repository, manifest, target):
            return False
        paths = [*read_record(folder).data_files, CARD_FILE, CROISSANT_FILE, RECORD_FILE]
        stale = sorted(filter(DATA_FILE.fullmatch, repository.files.difference(paths)))
        say(f"Uploading {len(paths)} files to {target.url}")
        with explained(repo_id):
            additions = [CommitOperationAdd(path, folder / path) for path in paths]
            commit = api.create_commit(
                repo_id,
                [*additions, *map(CommitOperationDelete, stale)],
                repo_type="dataset",
                commit_message=f"Publish {manifest.name} {manifest.version}",
                parent_commit=repository.head.sha if repository.head else None,
            )
    try:
        with explained(repo_id):
            if repository.tagged:
                api.delete_tag(repo_id, tag=target.tag, repo_type="dataset")
            api.create_tag(repo_id, tag=target.tag, revision=commit.oid, repo_type="dataset")
    except DataError as error:
        raise DataError(f"The files are uploaded, but not tagged. Push again to finish. {error}") from error
    return True


def _inspect(target: Target, manifest: Manifest) -> _Repository:
    repo_id = target.repo_id
    try:
        head, private = look_up(repo_id, MAIN)
    except NoRepository:
        return _Repository()
    if not private and not target.public:
        raise DataError(
            f"{repo_id} exists and is public. Give --public to push to it, or choose another name."
        )
    if private and target.public:
        raise DataError(
            f"{repo_id} exists and is private, and making it public would show its history too. "
            "Do that in its settings on the Hub, or leave out --public."
        )
    files = frozenset(head.files())
    if RECORD_FILE in files:
        held = parse_record(head.read_record(), head).manifest
        if held.label != manifest.label:
            raise DataError(f"{repo_id} holds {held.label}, not {manifest.label}. Choose another repository.")
    elif foreign := sorted(files - STARTER_FILES):
        raise DataError(
            f"{repo_id} holds other data, such as {foreign[0]}. Choose a new or empty repository."
        )
    try:
        return _Repository(head, files, look_up(repo_id, target.tag)[0])
    except NoRevision:
        return _Repository(head, files)


def _is_pushed(repository: _Repository, manifest: Manifest, target: Target) -> bool:
    if repository.tagged is None or target.move_tag:
        return False
    try:
        tagged = parse_record(repository.tagged.read_record(), repository.tagged).manifest
    except NoFile:
        tagged = None
    if tagged is None or _identity(tagged) != _identity(manifest):
        raise DataError(
            f"The tag {target.tag} of {target.repo_id} names other data, which people may rely on. "
            "Give --tag with a new name, or --move-tag to change what it means."
        )
    return True


def _identity(manifest: Manifest) -> object:
    views = {
        config: (view.scalars, view.arrays, {name: p.fingerprint for name, p in view.partitions.items()})
        for config, view in manifest.views.items()
    }
    return manifest.name, manifest.version, manifest.synthetic, views


@contextmanager
def _exported(views: list[StoredView], repo_id: str) -> Iterator[Path]:
    """An exported folder goes up as it is, with any edits to its card. Other data is exported first."""
    view = views[0]
    if isinstance(view, MirroredView) and isinstance(origin := view.mirror.origin, ExportedFolder):
        check_files(origin, view.mirror.record)
        yield origin.folder
        return
    # A fixed name, so that the next push clears what a killed one left.
    folder = Cache.at().root / "pushing" / local_name(repo_id)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        shutil.rmtree(folder, ignore_errors=True)
        try:
            export_views(views, folder)
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
