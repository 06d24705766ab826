"""Images: finding them by hash, checking that they decode, and converting those that a server would refuse."""

import io
import os
import warnings
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.prompts import ImageRef
from medqa_pipeline.inputs import dicom, limits
from medqa_pipeline.storage.parquet import batched
from medqa_pipeline.storage.store import Store

ORIGINAL = "original"
# Request hashes cover the recipe, so any change to what `prepare` draws needs a new version here.
_VERSION = "v1"
_READABLE = ("JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP")
_MEDIA_TYPES = {"JPEG": "image/jpeg", "PNG": "image/png", "WEBP": "image/webp", "GIF": "image/gif"}
_DEEP_MODES = ("I", "F", "I;16", "I;16B", "I;16L", "I;16N")
_ORIENTATION = 0x0112


class ImageFacts(NamedTuple):
    """`faults` says why the bytes are not fit to send; `error`, why they cannot be used at all."""

    format: str = ""
    width: int = 0
    height: int = 0
    bytes: int = 0
    faults: str = ""
    error: str | None = None
    dicom_window: str | None = None


@dataclass(frozen=True)
class ImageLimits:
    side: int = 8000
    bytes: int = 15_000_000


def _open(content: bytes) -> Image.Image:
    warnings.simplefilter("ignore", Image.DecompressionBombWarning)
    image = Image.open(io.BytesIO(content), formats=_READABLE)
    limits.refuse_pixels(*image.size)
    return image


def inspect(content: bytes) -> ImageFacts:
    """Decode the image once, and return its format, size and faults."""
    try:
        if dicom.is_dicom(content):
            drawn = dicom.render(content)
            faults = "format,proportions" if drawn.is_stretched else "format"
            return ImageFacts("DICOM", *drawn.image.size, len(content), faults, dicom_window=drawn.window)
        with _open(content) as image:
            kind, (width, height) = "JPEG" if image.format == "MPO" else image.format or "", image.size
            if image.format != "MPO" and getattr(image, "n_frames", 1) > 1:
                raise ValueError("it has several frames; save each as an image of its own")
            # A JPEG drafted small still has all its data decoded, which is what finds a cut or damaged file.
            image.draft(None, (1, 1))
            image.load()
            return ImageFacts(kind, width, height, len(content), ",".join(_faults(image, kind)))
    except UnidentifiedImageError:
        return ImageFacts(bytes=len(content), error=f"it is none of {', '.join(_READABLE)}, DICOM")
    except Exception as error:  # Decoders raise almost anything on damaged bytes.
        return ImageFacts(bytes=len(content), error=str(error) or type(error).__name__)


def _faults(image: Image.Image, kind: str) -> list[str]:
    found = {
        "format": kind not in _MEDIA_TYPES,
        "depth": image.mode in _DEEP_MODES,
        "colour": image.mode not in ("1", "L", "P", "RGB", "LA", "RGBA", *_DEEP_MODES),
        "alpha": image.has_transparency_data and image.convert("RGBA").getchannel("A").getextrema()[0] != 255,
        "orientation": image.getexif().get(_ORIENTATION, 1) in range(2, 9),
    }
    return [name for name, present in found.items() if present]


def reference(sha256: str, facts: ImageFacts, allowed: ImageLimits) -> ImageRef:
    """Return the recipe by which the image is sent within these limits. No file is read."""
    scale = min(1.0, allowed.side / max(facts.width, facts.height))
    if not facts.faults and scale == 1 and facts.bytes <= allowed.bytes:
        return ImageRef(sha256, ORIGINAL, _MEDIA_TYPES[facts.format])
    steps = f":window={facts.dicom_window}" if facts.dicom_window else ""
    steps += ":square=1" if "proportions" in facts.faults else ""
    steps += f":side={allowed.side}" if scale < 1 else ""
    # Three bytes a pixel bound a PNG's size, so this lossless choice can never exceed the limit.
    if facts.width * facts.height * scale**2 * 3.1 + 1000 <= allowed.bytes:
        return ImageRef(sha256, f"{_VERSION}:png{steps}", "image/png")
    return ImageRef(sha256, f"{_VERSION}:jpeg{steps}:bytes={allowed.bytes}", "image/jpeg")


def blanked(ref: ImageRef) -> ImageRef:
    """Return the recipe for a plain grey image of the same size."""
    if ref.recipe == ORIGINAL:
        return ImageRef(ref.sha256, f"{_VERSION}:png:blank=128", "image/png")
    return ImageRef(ref.sha256, f"{ref.recipe}:blank=128", ref.media_type)


def prepare(content: bytes, recipe: str) -> bytes:
    """Apply the recipe: return the image upright, in 8-bit RGB, on white, and within its bounds."""
    if recipe == ORIGINAL:
        return content
    _, kind, *rest = recipe.split(":")
    bounds = {name: int(value) for name, value in (part.split("=") for part in rest) if name != "window"}
    try:
        with dicom.render(content).image if dicom.is_dicom(content) else _open(content) as original:
            image = _flat(ImageOps.exif_transpose(original))
    except (OSError, ValueError) as error:
        raise InputError(f"the image cannot be prepared: {error}") from None
    if "side" in bounds:
        image.thumbnail((bounds["side"], bounds["side"]), Image.Resampling.LANCZOS)
    if "blank" in bounds:
        image = Image.new("RGB", image.size, (bounds["blank"],) * 3)
    while True:
        out = io.BytesIO()
        image.save(out, kind, quality=95)
        if out.tell() <= bounds.get("bytes", out.tell()):
            return out.getvalue()
        image.thumbnail((max(image.size) * 0.8,) * 2, Image.Resampling.LANCZOS)


def _flat(image: Image.Image) -> Image.Image:
    if image.mode in _DEEP_MODES:
        # Plain conversion clips everything above 255 to white; the used range is stretched instead.
        values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
        low, high = values.min(), values.max()
        image = Image.fromarray(np.rint((values - low) * (255 / (high - low or 1))).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    flat = image.convert("RGB")
    flat.info.clear()  # A CMYK profile or an old orientation would be applied to pixels that no longer need it.
    return flat


@dataclass
class ImageSearch:
    """How many files were hashed and how many matched, and why any was skipped."""

    looked_at: int = 0
    found: int = 0
    passed_over: list[str] = field(default_factory=list)


def find_images(wanted: Collection[str], roots: Sequence[str], store: Store, copy: bool) -> ImageSearch:
    """Link or copy into the store each file under `roots` whose hash is wanted."""
    search, remaining = ImageSearch(), set(wanted)

    def digests(paths: list[str]) -> list[tuple[str, str | None]]:
        return [(path, _hash_of(path, store, search)) for path in paths]

    files = list(_walk(roots, search.passed_over))
    with progress.task("Hashing candidate images", len(files)) as advance, ThreadPoolExecutor(4) as pool:
        for hashed in pool.map(digests, batched(files, 32)):
            for path, sha256 in hashed:
                if sha256 is not None and sha256 in remaining:
                    remaining.remove(sha256)
                    search.found += _add_to_store(path, sha256, store, copy, search.passed_over)
            advance(len(hashed))
    search.looked_at = len(files)
    search.passed_over.sort()
    return search


def _hash_of(path: str, store: Store, search: ImageSearch) -> str | None:
    try:
        return store.digests.sha256(path)
    except OSError as error:
        search.passed_over.append(f"{path}: {error.strerror}")
        return None


def _add_to_store(path: str, sha256: str, store: Store, copy: bool, passed_over: list[str]) -> bool:
    target = store.path(sha256)
    if target.exists() and not target.is_symlink():
        passed_over.append(f"{target} holds other bytes and was not overwritten; remove it to accept {path}")
        return False
    if copy:
        return store.copy(path) == sha256
    store.link(path, sha256)
    store.digests.remember_link(str(target), path, sha256)
    return True


def _walk(roots: Sequence[str], passed_over: list[str]) -> Iterator[str]:
    """Yield each file under `roots` that is small enough to be an image, following links once."""
    seen = set()
    waiting = list(reversed(roots))
    while waiting:
        folder = waiting.pop()
        real = os.path.realpath(folder)
        if real in seen:
            if Path(folder).is_symlink():
                passed_over.append(f"{folder}: a link loop, or a link to a folder already searched")
            continue
        seen.add(real)
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            passed_over.append(f"{folder}: {error.strerror}")
            continue
        for entry in entries:
            try:
                size = entry.stat().st_size
                if entry.is_dir():
                    waiting.append(entry.path)
                elif entry.is_file() and size <= limits.IMAGE_BYTES:
                    yield entry.path
            except OSError as error:
                reason = "a broken link" if isinstance(error, FileNotFoundError) else error.strerror
                passed_over.append(f"{entry.path}: {reason}")
