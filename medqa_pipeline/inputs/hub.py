"""A dataset on the Hugging Face Hub, pinned to one commit and checked against the Hub's digests."""

import hashlib
import tempfile
from functools import partial
from pathlib import Path

from huggingface_hub import HfApi, RepoFile
from huggingface_hub.utils.sha import git_hash

from medqa_pipeline.config.values import HUB_SOURCE
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs import limits
from medqa_pipeline.inputs.hub_calls import Repository
from medqa_pipeline.inputs.sources import Source
from medqa_pipeline.storage.digests import file_sha256
from medqa_pipeline.storage.files import read_json, write_json
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.store import Store

_TRANSFER_ATTEMPTS = 3
_REMEDIES = ("Check the name in `source`.", "Check the network, or point `source` at a local copy.")


class HubSource(Source):
    verifies = True
    threads = 4
    files_per_task = 1

    def __init__(self, address: str, data: DataFolder, store: Store) -> None:
        match = HUB_SOURCE.fullmatch(address)
        assert match, "the settings allow no other address"
        self._api, self._store, self._home = HfApi(), store, data.inputs / "hub"
        self._repo, wanted = match["repo"], match["revision"] or "main"
        self._call = Repository(f"the Hub dataset {self._repo}", wanted, *_REMEDIES).call
        # Asking for the commit first is what tells a revoked or unreachable repository from an unchanged one.
        self.revision = self._call(lambda: self._api.dataset_info(self._repo, revision=wanted, timeout=20)).sha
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
        download = partial(
            self._api.hf_hub_download, self._repo, file.path, repo_type="dataset", revision=self.revision
        )
        for _ in range(_TRANSFER_ATTEMPTS):
            with tempfile.TemporaryDirectory(dir=self._home) as folder:
                path = Path(self._call(partial(download, cache_dir=folder), file.path))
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
