"""Stored images as small data URLs."""

import base64
import io
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path


def thumbnails(files: dict[str, Path]) -> dict[str, str]:
    """Those that can be read. The more there are, the smaller each is."""
    side = 720 if len(files) <= 40 else 480 if len(files) <= 300 else 400
    with ThreadPoolExecutor(4) as pool:
        made = pool.map(partial(thumbnail, side=side), files.values())
        return {sha256: url for sha256, url in zip(files, made, strict=True) if url}


def thumbnail(file: Path, side: int) -> str | None:
    from PIL import Image

    out = io.BytesIO()
    try:
        with Image.open(file, formats=("JPEG", "PNG", "WEBP", "GIF")) as stored:
            kind = "png" if stored.mode in ("1", "P") and max(stored.size) <= side else "jpeg"
            # A little under `side` is allowed, since that often lets the decoder halve the image once more.
            scale = 0.75 * side / max(stored.size)
            stored.draft(None, (max(int(stored.width * scale), 1), max(int(stored.height * scale), 1)))
            image = stored.copy() if kind == "png" or stored.mode in ("L", "RGB") else stored.convert("RGB")
        image.thumbnail((side, side), Image.Resampling.HAMMING)
        # Comments in a medical image can name the patient.
        image.info.clear()
        image.save(out, kind, quality=70)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    return f"data:image/{kind};base64,{base64.b64encode(out.getvalue()).decode()}"
