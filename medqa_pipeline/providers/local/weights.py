"""Finding and downloading a model's files, and naming their revision: a commit on the Hub, or the hash of a folder."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import InputError, ModelError, UnreachableError
from medqa_pipeline.providers.local.settings import TransformersSettings
from medqa_pipeline.storage.digests import cached_sha256, digest_of

if TYPE_CHECKING:
    from huggingface_hub import ModelInfo

T = TypeVar("T")
# The configuration, the tokenizer, the chat template and the indexes of sharded weights.
_METADATA = ["*.json", "*.txt", "*.jinja", "*.model", "*.spm", "*.tiktoken", "*.codes"]
_WEIGHTS = ["*.safetensors", "pytorch_model*.bin"]
_COMMIT = re.compile(r"[0-9a-f]{40}")
_HUB_TIMEOUT = 15
_MISNAMED = "`{}` names neither a folder nor a model on the Hub; a folder's path is relative to the configuration."
_OUT_OF_REACH = (
    "It is not in the Hugging Face cache. Check the network, HF_HUB_OFFLINE and the free disk space, "
    "or point `{}` at a folder."
)


class Component(NamedTuple):
    """The model, its adapter or its tokenizer: the setting that names it, a file that it always has, and all its files."""

    setting: str
    marker: str
    patterns: list[str]


MODEL = Component("model", "config.json", _METADATA + _WEIGHTS)
ADAPTER = Component("adapter", "adapter_config.json", ["adapter_config.json", "adapter_model.*"])
TOKENIZER = Component("tokenizer", "tokenizer_config.json", _METADATA)


def is_folder(model: str) -> bool:
    """Return whether a model's name is a folder. The configuration has made such a path absolute."""
    return Path(model).is_absolute()


def revision_of(settings: TransformersSettings) -> str:
    """Return the model's revision, then its adapter's and its tokenizer's, as in `COMMIT adapter=sha256:DIGEST`."""
    own = (
        folder_digest(Path(settings.model))
        if is_folder(settings.model)
        else hub_commit(settings.model, settings.revision)
    )
    for component in (ADAPTER, TOKENIZER):
        if name := getattr(settings, component.setting):
            repository, _, revision = name.partition("@")
            found = (
                folder_digest(Path(name), component)
                if is_folder(name)
                else hub_commit(repository, revision or None, component)
            )
            own += f" {component.setting}={found}"
    return own


def fetch_component(name: str, revisions: str, component: Component) -> Path:
    """Return the folder of an adapter or a tokenizer, at the revision that `revision_of` found."""
    if is_folder(name):
        return Path(name)
    repository, _, revision = name.partition("@")
    commit = dict(stated.split("=") for stated in revisions.split()[1:])[component.setting]
    folder = _download(repository, revision or None, commit, component.patterns, component)
    _remember(folder, revision or None, commit)
    return folder


def folder_digest(folder: Path, component: Component = MODEL) -> str:
    if not (folder / component.marker).is_file():
        found = f"has no {component.marker}" if folder.is_dir() else "is not a folder"
        raise ModelError(f"{folder} {found}\n  {remedy_for(folder, component)}")
    paths = {path for pattern in component.patterns for path in folder.glob(pattern)}
    try:
        digests = {path.name: cached_sha256(path) for path in paths if not path.name.startswith(".")}
    except OSError as error:
        raise ModelError(f"{folder} cannot be read: {error}") from None
    return f"sha256:{digest_of(digests)}"


def remedy_for(folder: Path, component: Component) -> str:
    if component is MODEL and (folder / ADAPTER.marker).is_file():
        return "It is an adapter: name it as `adapter`, and the model that it was trained on as `model`."
    return f"Point `{component.setting}` at a folder that `save_pretrained` wrote."


def hub_commit(model: str, revision: str | None, component: Component = MODEL) -> str:
    """Return the commit that `revision` names now, or the cached one if the Hub is unreachable."""
    if revision and _COMMIT.fullmatch(revision):
        return revision
    import huggingface_hub as hub

    try:
        return str(_describe(model, revision, component).sha)
    except ModelError as error:
        cached = isinstance(error.__cause__, UnreachableError) and hub.try_to_load_from_cache(
            model, component.marker, revision=revision
        )
        if not isinstance(cached, str):
            raise
    commit = Path(cached).parent.name
    progress.notice(f"{model}: the Hub cannot be reached, so the cached commit {commit[:12]} is used.")
    return commit


def fetch_metadata(model: str, revision: str | None, commit: str) -> Path:
    """Return a folder with all but the weights, which is enough to tell whether they are worth fetching."""
    return Path(model) if is_folder(model) else _download(model, revision, commit, _METADATA)


def fetch_weights(model: str, revision: str | None, commit: str, folder: Path) -> None:
    """Fetch one copy of the weights into `folder`: a repository often holds several formats."""
    if is_folder(model):
        return
    for name in ("model.safetensors", "pytorch_model.bin"):
        index = folder / f"{name}.index.json"
        names = sorted(set(json.loads(index.read_bytes())["weight_map"].values())) if index.is_file() else [name]
        if not all((folder / name).is_file() for name in names):
            with progress.task(f"Downloading {model}"):
                _download(model, revision, commit, names)
        if all((folder / name).is_file() for name in names):
            break
    _remember(folder, revision, commit)


def _remember(folder: Path, revision: str | None, commit: str) -> None:
    """Record in the Hub's cache which commit a branch names.

    Its client does so only when it is asked for the branch.
    """
    if revision != commit:
        reference = folder.parents[1] / "refs" / (revision or "main")
        with suppress(OSError):
            if not reference.is_file() or reference.read_text() != commit:
                reference.parent.mkdir(parents=True, exist_ok=True)
                reference.write_text(commit)


def _download(model: str, revision: str | None, commit: str, patterns: list[str], component: Component = MODEL) -> Path:
    """Download file by file: on a mirror that lists no trees, `snapshot_download` takes a cached part for the whole."""
    import huggingface_hub as hub
    from huggingface_hub.file_download import repo_folder_name

    stored_as = _ask(model, revision, component, partial(repo_folder_name, repo_id=model, repo_type="model"))
    folder = Path(hub.constants.HF_HUB_CACHE, stored_as, "snapshots", commit)
    try:
        # Some mirrors describe a model only by its branch, which may have moved since the requests were named.
        listing = _describe(model, revision, component)
        if listing.sha != commit:
            listing = _describe(model, commit, component)
    except ModelError as error:
        if not (folder / component.marker).is_file():
            raise
        progress.notice(f"{str(error).splitlines()[0]}, so its cached files are used.")
        return folder
    for name in (file.rfilename for file in listing.siblings or ()):
        if "/" not in name and any(fnmatch(name, pattern) for pattern in patterns):
            _ask(model, commit, component, partial(hub.hf_hub_download, model, name, revision=commit), name)
    return folder


def _describe(model: str, revision: str | None, component: Component) -> "ModelInfo":
    import huggingface_hub as hub

    return _ask(model, revision, component, partial(hub.model_info, model, revision=revision, timeout=_HUB_TIMEOUT))


def _ask(model: str, revision: str | None, component: Component, call: Callable[[], T], file: str | None = None) -> T:
    from medqa_pipeline.inputs.hub import Repository

    repository = Repository(
        model, revision, _MISNAMED.format(component.setting), _OUT_OF_REACH.format(component.setting)
    )
    try:
        return repository.call(call, file)
    except InputError as error:
        raise ModelError(str(error)) from error
