"""Where a model's files are, and which revision of them: a commit on the Hub, or the digest of a folder."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.storage.digests import cached_sha256, digest_of

# The configuration, the tokenizer, the chat template and the indexes of sharded weights.
_DESCRIPTIONS = ["*.json", "*.txt", "*.jinja", "*.model", "*.spm", "*.tiktoken", "*.codes"]
_WEIGHTS = ["*.safetensors", "pytorch_model*.bin"]
_COMMIT = re.compile(r"[0-9a-f]{40}")
_HUB_TIMEOUT = 15


def is_folder(model: str) -> bool:
    """The configuration has made a folder's path absolute."""
    return Path(model).is_absolute()


def folder_digest(folder: Path) -> str:
    if not (folder / "config.json").is_file():
        found = "has no config.json" if folder.is_dir() else "is not a folder"
        raise ModelError(f"{folder} {found}\n  Point `model` at a folder that `save_pretrained` wrote.")
    paths = {path for pattern in _DESCRIPTIONS + _WEIGHTS for path in folder.glob(pattern)}
    try:
        digests = {path.name: cached_sha256(path) for path in paths if not path.name.startswith(".")}
    except OSError as error:
        raise ModelError(f"{folder} cannot be read: {error}") from None
    return f"sha256:{digest_of(digests)}"


def hub_commit(model: str, revision: str | None) -> str:
    """The commit that `revision` names now, or the one that was last used if the Hub is out of reach."""
    if revision and _COMMIT.fullmatch(revision):
        return revision
    import huggingface_hub as hub

    try:
        with _asking_hub(model, revision):
            return str(hub.model_info(model, revision=revision, timeout=_HUB_TIMEOUT).sha)
    except _UnreachableError:
        cached = hub.try_to_load_from_cache(model, "config.json", revision=revision)
        if not isinstance(cached, str):
            raise
    commit = Path(cached).parent.name
    progress.notice(f"{model}: the Hub cannot be reached, so the cached commit {commit[:12]} is used.")
    return commit


def fetch_descriptions(model: str, commit: str) -> Path:
    """A folder with all but the weights, which is enough to tell whether they are worth fetching."""
    return Path(model) if is_folder(model) else _download(model, commit, _DESCRIPTIONS)


def fetch_weights(model: str, revision: str | None, commit: str, folder: Path) -> None:
    """Fetch one copy of the weights into `folder`: a repository often holds several formats."""
    if is_folder(model):
        return
    for name in ("model.safetensors", "pytorch_model.bin"):
        index = folder / f"{name}.index.json"
        names = sorted(set(json.loads(index.read_bytes())["weight_map"].values())) if index.is_file() else [name]
        if not all((folder / name).is_file() for name in names):
            with progress.task(f"Downloading {model}"):
                _download(model, commit, names)
        if all((folder / name).is_file() for name in names):
            break
    if revision != commit:
        # The Hub's client records which commit a branch names only when asked for the branch, and we ask for commits.
        reference = folder.parents[1] / "refs" / (revision or "main")
        with suppress(OSError):
            if not reference.is_file() or reference.read_text() != commit:
                reference.parent.mkdir(parents=True, exist_ok=True)
                reference.write_text(commit)


def _download(model: str, commit: str, patterns: list[str]) -> Path:
    import huggingface_hub as hub

    with _asking_hub(model, commit):
        return Path(hub.snapshot_download(model, revision=commit, allow_patterns=patterns, ignore_patterns="*/*"))


class _UnreachableError(ModelError):
    """The Hub gave no verdict on the model."""


@contextmanager
def _asking_hub(model: str, revision: str | None) -> Iterator[None]:
    from huggingface_hub import errors

    from medqa_pipeline.inputs.hub import silence_client

    silence_client()
    sign_in = "set HF_TOKEN or run `hf auth login`"
    unknown = f"Correct `model`; a folder's path is relative to the configuration. For a private model, {sign_in}."
    try:
        yield
    except errors.GatedRepoError:
        raise ModelError(f"{model} is gated\n  Accept its terms on its Hub page, then {sign_in}.") from None
    except errors.RevisionNotFoundError:
        raise ModelError(f"{model} has no revision {revision}\n  Correct `revision`, or remove it.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise ModelError(f"{model} is neither a folder nor a model on the Hub\n  {unknown}") from None
    except Exception as error:  # The client passes on whatever its HTTP and transfer libraries raise.
        status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
        if status in (401, 403, 404):
            raise ModelError(f"{model}: the Hub answered {status}\n  {unknown}") from None
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise _UnreachableError(
            f"{model} is not in the Hugging Face cache and cannot be fetched: {cause}\n"
            "  Check the network, HF_HUB_OFFLINE and the free disk space, or point `model` at a folder."
        ) from None
