"""Resumable, verified downloads of published files. Importing this loads neither httpx nor pydantic."""

from hub.fetch.dataverse import Dataverse
from hub.fetch.downloader import download
from hub.fetch.github import GitHubCommit, PinnedFile
from hub.fetch.receipt import Receipt, SavedFile, read_receipt
from hub.fetch.remote import Remote

__all__ = [
    "Dataverse",
    "GitHubCommit",
    "PinnedFile",
    "Receipt",
    "Remote",
    "SavedFile",
    "download",
    "read_receipt",
]
