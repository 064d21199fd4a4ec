"""Resumable, verified downloads of published files. Importing this loads neither httpx nor pydantic."""

from hub.fetch.downloader import download, open_download
from hub.fetch.receipt import Receipt, Release, RemoteFile, SavedFile, read_receipt
from hub.fetch.remote import Dataverse, GitHubCommit, PinnedFile, Remote

__all__ = [
    "Dataverse",
    "GitHubCommit",
    "PinnedFile",
    "Receipt",
    "Release",
    "Remote",
    "RemoteFile",
    "SavedFile",
    "download",
    "open_download",
    "read_receipt",
]
