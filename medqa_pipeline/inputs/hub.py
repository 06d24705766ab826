"""A dataset on the Hugging Face Hub, pinned to one commit and checked against the Hub's digests."""

import hashlib
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from huggingface_hub import HfApi, RepoFile, RepoFolder
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils.sha import git_hash

from medqa_pipeline.config.values import HUB_SOURCE
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs import limits
from medqa_pipeline.inputs.hub_calls import Repository
from medqa_pipeline.inputs.sources import Source
from medqa_pipeline.storage.digests import file_sha256
from medqa_pipeline.storage.files import read_json, write_json
from medqa_pipeline.storage.parquet import batched
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.store import Store

_TRANSFER_ATTEMPTS = 3
# How a mirror that can only list and serve files answers a look-up by name.
_NOT_OFFERED = (404, 405, 501)
_REMEDIES = ("Check the name in `source`.", "Check the network, or point `source` at a local copy.")


class _Address:
    def __init__(self, address: str) -> None:
        match = HUB_SOURCE.fullmatch(address)
        assert match, "the settings allow no other address"
        self.repo, self.revision = match["repo"], match["revision"] or "main"
        self.path = (match["path"] or "").strip("/")
        self.call = Repository(f"the Hub dataset {self.repo}", self.revision, *_REMEDIES).call


def present_commit(source: str) -> str:
    """The commit that a Hub source names now, from one small request."""
    at = _Address(source)
    return str(at.call(lambda: HfApi().dataset_info(at.repo, revision=at.revision, timeout=20, expand=["sha"])).sha)


class HubSource(Source):
    verifies = True
    threads = 4
    files_per_task = 1

    def __init__(self, address: str, data: DataFolder, store: Store) -> None:
        self._at, self._api, self._store, self._home = _Address(address), HfApi(), store, data.inputs / "hub"
        # Asking for the commit first is what tells a revoked or unreachable repository from an unchanged one.
        self.revision: str = present_commit(address)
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
        # Git names a small file by another hash than ours; a note of the two saves fetching it again.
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
