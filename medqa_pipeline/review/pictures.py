"""A question's images as one picture for its row."""

import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageOps

# More than a cell shows, so that zooming in shows more.
_SIDE = 1024
_CAPTION = 56


class Picture(NamedTuple):
    jpeg: bytes
    width: int
    height: int


def picture_of(files: Sequence[Path], label: str) -> Picture | None:
    """None if one cannot be read. `label` is drawn on it, to show up a picture that sorting has left behind."""
    columns = math.ceil(math.sqrt(len(files)))
    try:
        tiles = [_tile(file, _SIDE // columns) for file in files]
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    width, height = max(tile.width for tile in tiles), max(tile.height for tile in tiles) + _CAPTION
    # A new image has none of the originals' metadata, which can name the patient.
    sheet = Image.new("RGB", (max(width * columns, _SIDE // 2), height * math.ceil(len(tiles) / columns)), "white")
    for n, tile in enumerate(tiles):
        left, top = n % columns * width, n // columns * height
        sheet.paste(tile, (left, top + _CAPTION))
        caption = f"{label} ({n + 1})" if len(tiles) > 1 else label
        ImageDraw.Draw(sheet).text((left + 4, top + 4), caption, "black", font_size=_CAPTION * 0.7)
    out = io.BytesIO()
    sheet.save(out, "JPEG", quality=80)
    return Picture(out.getvalue(), *sheet.size)


def _tile(file: Path, side: int) -> Image.Image:
    with Image.open(file, formats=("JPEG", "PNG", "WEBP", "GIF")) as stored:
        stored.draft(None, (side, side))
        return ImageOps.contain(stored.convert("RGB"), (side, side))
