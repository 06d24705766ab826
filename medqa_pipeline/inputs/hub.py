"""The Hugging Face Hub: calling it with clear errors, and fetching a dataset at one commit."""

import hashlib
import logging
import re
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from huggingface_hub import HfApi, RepoFile, RepoFolder, constants, errors, get_token
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]
from huggingface_hub.utils.sha import git_hash
from huggingface_hub.utils.tqdm import are_progress_bars_disabled, disable_progress_bars
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from medqa_pipeline.config.values import HUB_SOURCE
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import InputError, UnreachableError
from medqa_pipeline.inputs import limits
from medqa_pipeline.inputs.snapshot import Source
from medqa_pipeline.storage.digests import file_sha256
from medqa_pipeline.storage.files import read_json, write_json
from medqa_pipeline.storage.parquet import batched
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.store import Store

T = TypeVar("T")
_RATE_LIMIT_WAITS = 12
_WAITING = "The Hub's rate limit was reached; waiting {} s."
_XET_CAUSE = re.compile(r"\b[45]\d\d [A-Z][A-Za-z ]+|No space left on device|timed out")
_SIGN_IN = "set HF_TOKEN or run `hf auth login`"
_TRANSFER_ATTEMPTS = 3
# How a mirror that can only list and serve files answers a look-up by name.
_NOT_OFFERED = (404, 405, 501)
_REMEDIES = ("Check the name in `source`.", "Check the network, or point `source` at a local copy.")


class Repository(NamedTuple):
    """A Hub repository as error messages name it. `misnamed` and `out_of_reach` are the remedies to offer."""

    title: str
    revision: str | None
    misnamed: str
    out_of_reach: str

    def call(self, call: Callable[[], T], file: str | None = None) -> T:
        """Make the call, waiting out rate limits.

        Raises UnreachableError if the Hub does not answer, and InputError if it refuses.
        """
        _quieten_client()
        retrying = Retrying(
            retry=retry_if_exception(lambda error: _status_of(_cause_of(error)) == 429),
            stop=stop_after_attempt(1 + _RATE_LIMIT_WAITS),
            wait=_seconds_to_wait,
            before_sleep=lambda state: progress.notice(_WAITING.format(round(state.upcoming_sleep))),
            reraise=True,
        )
        try:
            return retrying(call)
        except Exception as error:  # The client passes on whatever its HTTP and Xet libraries raise.
            raise self._explain(_cause_of(error), file) from None

    def _explain(self, error: BaseException, file: str | None) -> InputError:
        status = _status_of(error)
        if isinstance(error, errors.GatedRepoError):
            return InputError(f"{self.title} is gated\n  Accept its terms on its Hub page, then {_SIGN_IN}.")
        if isinstance(error, errors.RevisionNotFoundError):
            return InputError(f"{self.title} has no revision {self.revision}\n  Correct the revision, or remove it.")
        if status == 402:
            return InputError(
                f"{self.title} cannot be fetched: your Hub account has used up its allowance of downloads\n"
                "  Wait until the Hub renews it, have it raised, or use a local copy."
            )
        if status in (401, 403):
            login = "your token does not open it" if get_token() else "you are not logged in"
            return InputError(
                f"{self.title} is private or misnamed, and {login} (the Hub answered {status})\n"
                f"  {self.misnamed} If it is private, ask its owner for access, then {_SIGN_IN}."
            )
        if status == 404 and file:
            return InputError(f"{self.title} lists {file} but does not serve it\n  Try again, or use a local copy.")
        if isinstance(error, errors.RemoteEntryNotFoundError):
            return InputError(f"{self.title} has no such file or folder\n  Correct the path that follows its name.")
        if status == 404 or isinstance(error, errors.HFValidationError):
            return InputError(f"{self.title} was not found\n  {self.misnamed} If it is private, ask for access.")
        # Not the error's own text: it can hold a signed download address.
        reason = f"HTTP {status}" if status else getattr(error, "strerror", None) or type(error).__name__
        if isinstance(error, RuntimeError) and (xet := _XET_CAUSE.search(str(error))):
            reason = xet[0]
        if file:
            xet_off = " HF_HUB_DISABLE_XET=1 fetches it by plain HTTP." if isinstance(error, RuntimeError) else ""
            return InputError(
                f"the download of {file} broke off ({reason})\n  Run again: whole files are kept.{xet_off}"
            )
        return UnreachableError(f"{self.title} is unreachable ({reason})\n  {self.out_of_reach}")


def _cause_of(error: BaseException) -> BaseException:
    """Return the real error. The client reports a failed look-up of a file as "not in the cache"."""
    return (error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else None) or error


def _status_of(error: BaseException) -> int | None:
    return error.response.status_code if isinstance(error, HfHubHTTPError) else None


def _seconds_to_wait(state: RetryCallState) -> int:
    """Return the wait that a rate-limited response asks for, or else one that doubles."""
    error = _cause_of(state.outcome.exception() or ValueError()) if state.outcome else None
    assert isinstance(error, HfHubHTTPError)
    limit, stated = parse_ratelimit_headers(error.response.headers), error.response.headers.get("retry-after", "")
    seconds = limit.reset_in_seconds + 1 if limit and not limit.remaining else 1 << (state.attempt_number - 1)
    return min(int(stated) if stated.isdigit() else seconds, 600)


def _quieten_client() -> None:
    """Turn off the client's telemetry, progress bars and warnings."""
    constants.HF_HUB_DISABLE_TELEMETRY = True
    if not are_progress_bars_disabled():
        disable_progress_bars()
    logger = logging.getLogger("huggingface_hub")
    logger.setLevel(logging.WARNING)
    logger.handlers, logger.propagate = [_WaitNotices()], False


class _WaitNotices(logging.Handler):
    """Turns the client's log lines about rate limits into notices, since it may wait for minutes."""

    def emit(self, record: logging.LogRecord) -> None:
        if waiting := re.match(r"Rate limited. Waiting (\d+)", record.getMessage()):
            progress.notice(_WAITING.format(waiting[1]))


class _Address:
    def __init__(self, address: str) -> None:
        match = HUB_SOURCE.fullmatch(address)
        assert match, "the settings allow no other address"
        self.repo, self.revision = match["repo"], match["revision"] or "main"
        self.path = (match["path"] or "").strip("/")
        self.call = Repository(f"the Hub dataset {self.repo}", self.revision, *_REMEDIES).call


def current_commit(source: str) -> str:
    """Return the commit that a Hub source points to now. It takes one small request."""
    at = _Address(source)
    return str(at.call(lambda: HfApi().dataset_info(at.repo, revision=at.revision, timeout=20, expand=["sha"])).sha)


class HubSource(Source):
    """A dataset on the Hub, pinned to one commit. Each download is checked against the Hub's hash."""

    verifies = True
    threads = 4
    files_per_task = 1

    def __init__(self, address: str, data: DataFolder, store: Store) -> None:
        self._at, self._api, self._store, self._home = _Address(address), HfApi(), store, data.inputs / "hub"
        # Asking for the commit first is what tells a revoked or unreachable repository from an unchanged one.
        self.revision: str = current_commit(address)
        self._entries: dict[str, RepoFile | RepoFolder] = {}
        self._is_listed = False
        folder = self._at.path
        self._look_up([folder] if folder else [])
        if isinstance(self._entries.get(folder), RepoFile):
            folder, _, self.single_file = folder.rpartition("/")
        elif not self._is_listed:
            self._at.call(partial(self._list, folder))
        self._prefix = f"{folder}/" if folder else ""

    def _list(self, folder: str = "") -> None:
        tree = self._api.list_repo_tree(
            self._at.repo, folder or None, recursive=True, revision=self.revision, repo_type="dataset"
        )
        self._entries |= {entry.path: entry for entry in tree}
        self._is_listed = True

    def _look_up(self, paths: list[str]) -> None:
        def ask(some: list[str]) -> None:
            try:
                found = self._api.get_paths_info(self._at.repo, some, revision=self.revision, repo_type="dataset")
                self._entries |= {entry.path: entry for entry in found}
            except HfHubHTTPError as error:
                if error.response.status_code not in _NOT_OFFERED:
                    raise
                self._list()

        for some in batched((path for path in paths if path not in self._entries), 100):
            if not self._is_listed:
                self._at.call(partial(ask, some))

    def listing(self) -> list[str]:
        files = (path for path, entry in self._entries.items() if isinstance(entry, RepoFile))
        inside = (path.removeprefix(self._prefix) for path in files if path.startswith(self._prefix))
        return [self.single_file] if self.single_file else sorted(inside)

    def fetch(self, names: Sequence[str], title: str, trust_links: bool = True) -> dict[str, str]:
        self._look_up([self._prefix + name for name in names])
        return super().fetch(names, title, trust_links)

    def fetch_one(self, name: str, trust_links: bool) -> str | None:
        file = self._entries.get(self._prefix + name)
        if not isinstance(file, RepoFile):
            return None
        limits.refuse_large_file(name, file.size)
        # The Hub gives a small file's Git hash, not its SHA-256. Caching the pair saves downloading it again.
        note = self._home / "git" / f"{hashlib.sha256(file.blob_id.encode()).hexdigest()}.json"
        known = file.lfs.sha256 if file.lfs else read_json(note)
        if known and self._store.has(known):
            return str(known)
        self._home.mkdir(parents=True, exist_ok=True)
        stated = file.lfs.sha256 if file.lfs else file.blob_id
        download = partial(
            self._api.hf_hub_download, self._at.repo, file.path, repo_type="dataset", revision=self.revision
        )
        for _ in range(_TRANSFER_ATTEMPTS):
            with tempfile.TemporaryDirectory(dir=self._home) as folder:
                path = Path(self._at.call(partial(download, cache_dir=folder), file.path))
                found = file_sha256(path) if file.lfs else git_hash(path.read_bytes())
                if found == stated:
                    sha256 = self._store.copy(str(path))
                    if not file.lfs:
                        write_json(note, sha256)
                    return sha256
        raise InputError(
            f"{name} does not match the Hub's digest, in {_TRANSFER_ATTEMPTS} downloads\n"
            f"  expected {stated[:12]}..., found {found[:12]}...\n"
            "  Check any proxy or mirror on the way, or point `source` at an intact copy."
        )
