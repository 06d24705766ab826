"""The images that the models were sent, as data URLs: as large as the room allows, and without their metadata."""

import base64
import io
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from medqa_pipeline.results.queries import where
from medqa_pipeline.storage.database import Connection, Row, rows

# Vendors scale an image down to about this before their model sees it.
LONGEST_SIDE, _SHORTEST_SIDE = 1600, 64
_MOST_BYTES, _QUALITY = 300_000, 75
# A JPEG's markers. Segments from 0xE1 on hold comments and camera data, but for Adobe's, which says how to read colours.
_START_OF_SCAN, _FIRST_NOTE, _ADOBE = 0xDA, 0xE1, 0xEE


@dataclass(frozen=True)
class EmbeddedImage:
    """`size` is the one that it has here, and `sent` the one that it has as prepared for the models."""

    url: str
    size: tuple[int, int]
    sent: tuple[int, int]


def embedded_images(
    connection: Connection, wanted: Iterable[str], image_path: Callable[[str], Path], room: int
) -> dict[str, EmbeddedImage]:
    """Return the images that can be read, by hash, in `room` bytes in all.

    What a small one leaves goes to the larger.
    """
    if not (hashes := sorted(set(wanted))):
        return {}
    ready: list[Row] = rows(
        connection,
        f"""SELECT sha256, min(prepared_sha256) AS prepared FROM images WHERE {where(status="ready", sha256=hashes)}
            GROUP BY sha256 ORDER BY min(width * height), sha256""",
    )
    made = {}
    for n, row in enumerate(ready):
        share = min(room // (len(ready) - n) * 3 // 4, _MOST_BYTES)
        if one := embed_image(image_path(row["prepared"]), share):
            made[row["sha256"]] = one
            room -= len(one.url)
    return made


def embed_image(file: Path, most_bytes: int) -> EmbeddedImage | None:
    from PIL import Image

    try:
        content = file.read_bytes()
        with Image.open(io.BytesIO(content), formats=("JPEG", "PNG", "WEBP", "GIF")) as stored:
            sent, kind = stored.size, stored.format
            if kind == "JPEG" and len(bare := _without_notes(content)) <= most_bytes:
                return EmbeddedImage(_url("jpeg", bare), sent, sent)
            # A first guess at what fits, which lets the decoder halve a large JPEG.
            side = min(max(sent), LONGEST_SIDE, max(int(5 * math.sqrt(max(most_bytes, 0))), _SHORTEST_SIDE))
            stored.draft(
                None, (max(sent[0] * side * 3 // 4 // max(sent), 1), max(sent[1] * side * 3 // 4 // max(sent), 1))
            )
            is_drawing = kind != "JPEG" and len(content) <= most_bytes
            image = stored.copy() if is_drawing or stored.mode in ("L", "RGB") else stored.convert("RGB")
        # Comments in a medical image can name the patient.
        image.info = {name: value for name, value in image.info.items() if name == "transparency"}
        while True:
            image.thumbnail((side, side), Image.Resampling.HAMMING)
            out = io.BytesIO()
            image.save(out, "png" if is_drawing else "jpeg", quality=_QUALITY, optimize=not is_drawing)
            if out.tell() <= most_bytes or side <= _SHORTEST_SIDE:
                return EmbeddedImage(_url("png" if is_drawing else "jpeg", out.getvalue()), image.size, sent)
            side = max(int(0.95 * max(image.size) * (max(most_bytes, 0) / out.tell()) ** 0.6), _SHORTEST_SIDE)
    except (OSError, ValueError, SyntaxError, IndexError, Image.DecompressionBombError):
        return None


def _without_notes(jpeg: bytes) -> bytes:
    """Strip a JPEG's metadata and keep its very pixels. Pillow cannot drop a segment without encoding anew."""
    kept, at = [jpeg[:2]], 2
    while (marker := jpeg[at + 1]) != _START_OF_SCAN:
        end = at + 1 if marker == 0xFF else at + 2 + int.from_bytes(jpeg[at + 2 : at + 4])
        if marker < _FIRST_NOTE or marker == _ADOBE:
            kept.append(jpeg[at:end])
        at = end
    return b"".join([*kept, jpeg[at : jpeg.index(b"\xff\xd9", at) + 2]])


def _url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
