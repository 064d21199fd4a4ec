"""An export on a Hugging Face Hub, pinned to one commit."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import HfApi, RepoFile, constants
from tqdm import tqdm

from hub.cache import Cache
from hub.errors import DataError
from hub.files import write_atomically
from hub.progress import say
from hub.publish.host_errors import NoFile, NoRevision, Unreachable, explained
from hub.publish.origin import local_name
from hub.publish.record import RECORD_FILE, parse_record
from hub.store.manifest import StoredFile

MAIN = "main"
TIMEOUT_SECONDS = 15
_COMMIT = re.compile(r"[0-9a-f]{40}")


class _Silent(tqdm):
    """Several files download at once, under one bar of our own."""

    def __init__(self, *_: object, **__: object) -> None:
        super().__init__(disable=True)


@dataclass(frozen=True)
class Commit:
    repo_id: str
    sha: str

    def __str__(self) -> str:
        return self.repo_id

    def fetch(self, path: str, scratch: Path) -> Path:
        with explained(self.repo_id):
            HfApi().hf_hub_download(
                self.repo_id,
                path,
                repo_type="dataset",
                revision=self.sha,
                local_dir=scratch,
                tqdm_class=_Silent,
            )
        return scratch / path

    def read_record(self) -> bytes:
        with TemporaryDirectory() as scratch:
            try:
                return self.fetch(RECORD_FILE, Path(scratch)).read_bytes()
            except NoFile as error:
                raise NoFile(
                    f"{self} has no {RECORD_FILE}, so `blendednet push` did not make it. "
                    "Try `datasets.load_dataset`."
                ) from error

    def files(self) -> dict[str, RepoFile]:
        with explained(self.repo_id):
            tree = HfApi().list_repo_tree(
                self.repo_id, recursive=True, repo_type="dataset", revision=self.sha
            )
            return {entry.path: entry for entry in tree if isinstance(entry, RepoFile)}

    def damaged(self, files: Mapping[str, StoredFile]) -> dict[str, str]:
        """Goes by the sizes and checksums that the Hub lists."""
        listed, problems = self.files(), {}
        for path, file in files.items():
            if (entry := listed.get(path)) is None:
                problems[path] = "is missing"
            elif entry.size != file.size:
                problems[path] = f"has {entry.size} bytes, not {file.size}"
            elif entry.lfs and entry.lfs.sha256 != file.sha256:
                problems[path] = f"has SHA-256 {entry.lfs.sha256}, not {file.sha256}"
        return problems


def look_up(repo_id: str, revision: str) -> tuple[Commit, bool]:
    """The commit that `revision` names, and whether the repository is private."""
    try:
        with explained(repo_id):
            info = HfApi().dataset_info(repo_id, revision=revision, timeout=TIMEOUT_SECONDS)
    except NoRevision as error:
        raise NoRevision(f"{repo_id} has no tag, branch or commit {revision!r}.") from error
    if not isinstance(info.sha, str) or not _COMMIT.fullmatch(info.sha):
        raise DataError(f"The Hub at {constants.ENDPOINT} named no commit of {repo_id}")
    return Commit(repo_id, info.sha), bool(info.private)


def find_export(repo_id: str, revision: str | None, cache: Cache) -> tuple[Commit, bytes]:
    """The commit and its record. Without a network, those that were seen last."""
    revision = revision or MAIN
    memo = cache.root / "revisions" / local_name(constants.ENDPOINT, repo_id, revision)
    sha, _, content = memo.read_bytes().partition(b"\n") if memo.is_file() else (b"", b"", b"")
    known = Commit(repo_id, sha.decode(errors="replace"))
    try:
        commit = known if content and known.sha == revision else look_up(repo_id, revision)[0]
    except Unreachable as error:
        if not content:
            raise
        say(f"{error}\nUsing the cached copy of {repo_id}.")
        return known, content
    if commit != known:
        content = commit.read_record()
        parse_record(content, commit)  # never remember a bad one
        memo.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=memo.parent) as scratch:  # other processes may write the same memo
            write_atomically(Path(scratch, "memo"), commit.sha.encode() + b"\n" + content)
            Path(scratch, "memo").replace(memo)
    return commit, content
