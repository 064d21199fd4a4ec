"""What goes wrong with a Hub, as errors that say what to do."""

from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub import constants, errors

from hub.errors import DataError

LOG_IN = "Run `hf auth login`, or set HF_TOKEN."


class Unreachable(DataError):
    """The Hub gave no answer, so what is cached may stand in for it."""


class NoRepository(DataError):
    """It does not exist, or the token may not see it: the Hub does not say which."""


class NoRevision(DataError):
    pass


class NoFile(DataError):
    pass


@contextmanager
def explained(repo_id: str) -> Iterator[None]:
    """Wrap only calls to `huggingface_hub`: it lets a bad answer surface as almost any exception."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:
        raise _explain(_cause(error), repo_id) from error


def _cause(error: BaseException) -> BaseException:
    """A failed upload or download is wrapped in an error that says less."""
    while isinstance(error, RuntimeError | errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    return error


def _explain(error: BaseException, repo_id: str) -> DataError:
    hub = f"the Hub at {constants.ENDPOINT}"
    if isinstance(error, errors.OfflineModeIsEnabled):
        return Unreachable(f"Cannot ask the Hub for {repo_id}, because HF_HUB_OFFLINE is set.")
    if isinstance(error, errors.GatedRepoError):
        return DataError(f"{repo_id} is gated. Ask for access on its page. {LOG_IN}")
    if isinstance(error, errors.RepositoryNotFoundError):
        return NoRepository(f"There is no dataset {repo_id} on {hub}, or it is private. {LOG_IN}")
    if isinstance(error, errors.RevisionNotFoundError):
        return NoRevision(f"{repo_id} has no such revision.")
    if isinstance(error, errors.RemoteEntryNotFoundError):
        return NoFile(f"{repo_id} lacks a file: {error.response.url.path}")
    if isinstance(error, errors.HfHubHTTPError):
        status = error.response.status_code
        answer = f"{status} {error.server_message or error.response.reason_phrase}"
        if status == 401:
            return DataError(f"The token was not accepted by {hub} ({answer}). {LOG_IN}")
        if status == 403:
            return DataError(
                f"Access to {repo_id} was refused by {hub} ({answer}). "
                "Check the name, and that the token has the right: a push needs one that may write."
            )
        if status == 429 or status >= 500:
            return Unreachable(f"Cannot use {repo_id}: {hub} answered {answer}. Try again later.")
        return DataError(f"Cannot use {repo_id}: {hub} answered {answer}.")
    # By name, because the HTTP library is huggingface_hub's own choice.
    if any(kind.__name__ == "TransportError" for kind in type(error).__mro__):
        return Unreachable(f"Cannot reach {hub}: {error or type(error).__name__}")
    return DataError(f"Cannot use {repo_id} on {hub}: {type(error).__name__}: {error}")
