"""A dataset on the Hugging Face Hub, pinned to one commit and checked against the Hub's digests."""

import hashlib
import logging
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import httpx2
from huggingface_hub import HfApi, RepoFile, constants, errors, get_token
from huggingface_hub.utils.tqdm import are_progress_bars_disabled, disable_progress_bars

from medqa_pipeline.config.values import HUB_SOURCE
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import InputError, UnreachableError
from medqa_pipeline.inputs import limits
from medqa_pipeline.inputs.sources import Source
from medqa_pipeline.storage.digests import file_sha256
from medqa_pipeline.storage.files import read_json, write_json
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.store import Store

T = TypeVar("T")
_RATE_LIMIT_WAITS = 12
_TRANSFER_ATTEMPTS = 3


def silence_client() -> None:
    """No telemetry, and none of the client's own progress bars or warnings."""
    constants.HF_HUB_DISABLE_TELEMETRY = True
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    if not are_progress_bars_disabled():
        disable_progress_bars()


class HubSource(Source):
    verifies = True
    threads = 4
    files_per_task = 1

    def __init__(self, address: str, data: DataFolder, store: Store) -> None:
        match = HUB_SOURCE.fullmatch(address)
        assert match, "the settings allow no other address"
        silence_client()
        self._api, self._store, self._home = HfApi(), store, data.inputs / "hub"
        self._repo, self._wanted_revision = match["repo"], match["revision"] or "main"
        # Asking for the commit first is what tells a revoked or unreachable repository from an unchanged one.
        info = self._call(lambda: self._api.dataset_info(self._repo, revision=self._wanted_revision, timeout=20))
        self.revision = info.sha
        tree = self._call(self._tree)
        path = (match["path"] or "").strip("/")
        if path in tree:
            path, _, self.single_file = path.rpartition("/")
        self._prefix = f"{path}/" if path else ""
        self._files = {name.removeprefix(self._prefix): f for name, f in tree.items() if name.startswith(self._prefix)}

    def _tree(self) -> dict[str, RepoFile]:
        entries = self._api.list_repo_tree(self._repo, revision=self.revision, repo_type="dataset", recursive=True)
        return {entry.path: entry for entry in entries if isinstance(entry, RepoFile)}

    def listing(self) -> list[str]:
        return [self.single_file] if self.single_file else sorted(self._files)

    def fetch_one(self, name: str, trust_links: bool) -> str | None:
        file = self._files.get(name)
        if file is None:
            return None
        limits.refuse_above(limits.FILE_BYTES, file.size, name, "bytes", "Choose a smaller file.")
        # Git names a small file by another hash than ours; a note of the two saves fetching it again.
        note = self._home / "git" / f"{hashlib.sha256(file.blob_id.encode()).hexdigest()}.json"
        known = file.lfs.sha256 if file.lfs else read_json(note)
        if known and self._store.has(known):
            return str(known)
        self._home.mkdir(parents=True, exist_ok=True)
        stated = file.lfs.sha256 if file.lfs else file.blob_id
        for _ in range(_TRANSFER_ATTEMPTS):
            with tempfile.TemporaryDirectory(dir=self._home) as folder:
                path = self._download(file, folder)
                found = file_sha256(path) if file.lfs else _git_blob_id(path)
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

    def _download(self, file: RepoFile, folder: str) -> Path:
        def download() -> str:
            return self._api.hf_hub_download(
                self._repo, file.path, repo_type="dataset", revision=self.revision, cache_dir=folder
            )

        return Path(self._call(download, file.path))

    def _call(self, call: Callable[[], T], file: str | None = None) -> T:
        waits = 0
        while True:
            try:
                return call()
            except (httpx2.HTTPError, OSError, errors.HFValidationError) as raised:
                # The client reports a failed look-up of a file as "not in the cache", with the reason as its cause.
                error = (raised.__cause__ if isinstance(raised, errors.LocalEntryNotFoundError) else None) or raised
                response = error.response if isinstance(error, errors.HfHubHTTPError) else None
                if response is None or response.status_code != 429 or waits == _RATE_LIMIT_WAITS:
                    raise self._explain(error, file) from None
                stated = response.headers.get("retry-after", "")
                seconds = min(int(stated) if stated.isdigit() else 2**waits, 300)
                progress.notice(f"The Hub's rate limit was reached; waiting {seconds} s.")
                time.sleep(seconds)
                waits += 1

    def _explain(self, error: BaseException, file: str | None) -> InputError:
        repo = f"the Hub dataset {self._repo}"
        status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
        if isinstance(error, errors.GatedRepoError):
            return InputError(f"{repo} is gated\n  Accept its terms on its Hub page, then run `hf auth login`.")
        if isinstance(error, errors.RevisionNotFoundError):
            return InputError(f"{repo} has no revision {self._wanted_revision}\n  Correct what follows @ in `source`.")
        if status in (401, 403):
            login = "your token does not open it" if get_token() else "you are not logged in"
            return InputError(
                f"{repo} is private or misnamed, and {login}\n"
                "  Ask its owner for access and run `hf auth login`, or point `source` at a local copy."
            )
        if status == 404 and file:
            return InputError(f"{repo} lists {file} but does not serve it\n  Try again, or use a local copy.")
        if status == 404 or isinstance(error, errors.HFValidationError):
            return InputError(
                f"{repo} was not found\n  Check the name in `source`. If it is private, ask its owner for access."
            )
        # Not the error's own text: it can hold a signed download address.
        reason = f"HTTP {status}" if status else getattr(error, "strerror", None) or type(error).__name__
        if file:
            return InputError(f"the download of {file} broke off ({reason})\n  Run again: whole files are kept.")
        return UnreachableError(
            f"{repo} is unreachable ({reason})\n  Check the network, or point `source` at a local copy."
        )


def _git_blob_id(path: Path) -> str:
    header = b"blob %d\0" % path.stat().st_size
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(header, usedforsecurity=False)).hexdigest()
