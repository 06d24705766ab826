"""The workbook that a clinician fills in."""

import io
import math
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import xlsxwriter
from PIL import Image, ImageDraw, ImageOps

from medqa_pipeline.inputs.tables import column_name
from medqa_pipeline.review.queue import Line
from medqa_pipeline.review.verdicts import ON_CRITERIA, ON_DRAWN_REPLIES, ON_KEYS, ON_REPLIES
from medqa_pipeline.storage.digests import digest_of

# More than a cell shows, so that zooming in shows more.
_SIDE = 1024
_CAPTION = 56
# In characters.
_WIDTHS = {
    "Order": 8, "Item": 10, "Picture": 42, "Question": 52, "Key": 16, "Other answer": 16, "Reply": 36, "Criterion": 36,
    "Verdict": 11, "Correct key": 14, "Note": 28, "Benchmark": 14, "Reference": 36,
}  # fmt: skip
# A rubric's replies run to pages.
_WIDTHS_OF_RUBRICS = _WIDTHS | {"Question": 44, "Reply": 90}
_TO_FILL = ("Verdict", "Correct key", "Note")
# In pixels.
_LINE, _TALLEST_ROW, _PICTURE = 20, 545, 288
_CELL_CHARACTERS = 16_000
_GUIDE = """\
How to review
Fill in the yellow cells of the sheets that follow. Leave a row empty where you are not sure.
You may sort and filter with the arrows in the headings, and delete rows. Do not change the column Reference.
The code on a picture is also in its cell. If the two differ, sorting has left the picture behind: undo it.
Zoom in to see more of a picture. Select a cell to read a text that is longer than its row is tall.
Keys: is the key right?
Models gave another answer to these questions. That is no proof: they share their mistakes.
keep: the key is right.
change: it is wrong. Write the right one under Correct key: a letter, "A or C" if both are right, or the answer itself.
exclude: the question cannot be answered as it stands, and will count for no model.
Replies: does the reply answer as the key does?
correct: it does, in whatever words.
incorrect: it gives another answer.
no answer: it declines, or commits to no single answer.
exclude: as above. If it is the key that is wrong, fill in Correct key here too.
Sample: mark each reply, or each criterion
These replies were drawn at random, to check the automatic grading. Work down the column Order, and stop where you must.
Here, skip no row: each one that is skipped makes the result less precise.
correct, incorrect, no answer: as above, for a row that has a key.
met: the criterion is true of the reply, in all that it requires. If it describes a fault, met means that the reply has it.
not met: it is not. Examples that a criterion gives need not all appear.
When you have finished
Save the file as .xlsx, and send it back."""


class RowImage(NamedTuple):
    jpeg: bytes
    width: int
    height: int


def row_image(files: Sequence[Path], label: str) -> RowImage | None:
    """Return a question's images as one, or None if any cannot be read.

    `label` is drawn on it, to show up an image that sorting has left behind.
    """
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
    return RowImage(out.getvalue(), *sheet.size)


def _tile(file: Path, side: int) -> Image.Image:
    with Image.open(file, formats=("JPEG", "PNG", "WEBP", "GIF")) as stored:
        stored.draft(None, (side, side))
        return ImageOps.contain(stored.convert("RGB"), (side, side))


def write_workbook(
    path: Path, keys: Sequence[Line], replies: Sequence[Line], sample: Sequence[Line], image_path: Callable[[str], Path]
) -> None:
    @cache
    def picture(images: tuple[str | None, ...]) -> RowImage | None:
        files = [image_path(sha256) for sha256 in images if sha256]
        return row_image(files, _label(images)) if files else None

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        guide = book.add_worksheet("How to review")
        guide.set_column(0, 0, 120)
        guide.hide_gridlines(2)
        guide.fit_to_pages(1, 1)
        for n, text in enumerate(_GUIDE.splitlines()):
            is_heading = not text.endswith(".")
            guide.set_row_pixels(n, _LINE * (2 if is_heading else 1))
            guide.write_string(n, 0, text, book.add_format({"bold": is_heading}))
        if sample:
            has_keys, has_criteria = (any(line.cells.get(name) for line in sample) for name in ("key", "criterion"))
            has_rubrics = not all(line.cells.get("key") for line in sample)
            words = ON_CRITERIA * has_rubrics + ON_DRAWN_REPLIES * has_keys
            unused = {"Other answer", "Correct key", *["Key"] * (not has_keys), *["Criterion"] * (not has_criteria)}
            _add_sheet(book, "Sample", sample, words, unused, picture, _WIDTHS_OF_RUBRICS if has_rubrics else _WIDTHS)
        if keys or replies or not sample:
            _add_sheet(book, "Keys", keys, ON_KEYS, {"Order", "Reply", "Criterion"}, picture)
            _add_sheet(book, "Replies", replies, ON_REPLIES, {"Order", "Other answer", "Criterion"}, picture)
    path.write_bytes(content.getvalue())


def _add_sheet(
    book: Any,
    title: str,
    lines: Sequence[Line],
    words: Sequence[str],
    without: set[str],
    picture: Callable[[tuple[str | None, ...]], RowImage | None],
    widths: dict[str, int] = _WIDTHS,
) -> None:
    sheet, has_pictures = book.add_worksheet(title), any(any(line.images) for line in lines)
    unused = without if any(line.images for line in lines) else {*without, "Picture"}
    headings = [name for name in _WIDTHS if name not in unused]
    style = {"text_wrap": True, "valign": "top", "border": 1, "border_color": "#CCCCCC"}
    # Both keep a cell's content as text, even after someone has edited it.
    shown, number = book.add_format(style | {"quote_prefix": True}), book.add_format(style | {"align": "left"})
    to_fill = book.add_format(style | {"num_format": "@", "bg_color": "#FFF8D6"})
    for column, name in enumerate(headings):
        sheet.set_column(column, column, widths[name], to_fill if name in _TO_FILL else None)
        sheet.write_string(0, column, name, book.add_format(style | {"bold": True, "bg_color": "#E3E8EE"}))
    for row, line in enumerate(lines, 1):
        drawn = picture(line.images)
        cells = line.cells | {"picture": _caption(line, drawn)}
        texts = {name: _fitted(cells.get(column_name(name), "")) for name in headings}
        for column, (name, text) in enumerate(texts.items()):
            if name == "Order" and text:
                sheet.write_number(row, column, int(text), number)  # So that 10 is sorted after 9.
            else:
                write = partial(sheet.write_string if text else sheet.write_blank, row, column)
                write(text, to_fill if name in _TO_FILL else shown)
        if drawn:
            _add_picture(sheet, row, headings.index("Picture"), drawn)
        # Sorting leaves a row's height where it is, so each has room for any picture. LibreOffice sets none by itself.
        height = _LINE * (1 + max(_lines(text, widths[name]) for name, text in texts.items()))
        sheet.set_row_pixels(row, min(max(height, has_pictures * (_PICTURE + 2 * _LINE)), _TALLEST_ROW))
    verdict = headings.index("Verdict")
    choices = {"validate": "list", "source": list(words), "error_type": "warning"}
    sheet.data_validation(1, verdict, max(len(lines), 1), verdict, choices)
    sheet.autofilter(0, 0, len(lines), len(headings) - 1)
    sheet.freeze_panes(1, 0)
    sheet.ignore_errors({"number_stored_as_text": "A1:Z1048576"})
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(0)


def _add_picture(sheet: Any, row: int, column: int, picture: RowImage) -> None:
    """Insert an image wholly inside its cell, since only then is it sorted with its row."""
    scale = _PICTURE / max(picture.width, picture.height)
    place = {"x_offset": 4, "y_offset": _LINE + 4, "x_scale": scale, "y_scale": scale, "object_position": 1}
    sheet.insert_image(row, column, "picture.jpg", {"image_data": io.BytesIO(picture.jpeg)} | place)


def _label(images: tuple[str | None, ...]) -> str:
    return "#" + digest_of(images)[:5]


def _caption(line: Line, drawn: RowImage | None) -> str:
    missing = line.images.count(None) if drawn else len(line.images)
    return " ".join(([_label(line.images)] if drawn else []) + ([f"({missing} missing)"] if missing else []))


def _fitted(text: str) -> str:
    if len(text) > _CELL_CHARACTERS:
        half = _CELL_CHARACTERS // 2 - 50
        text = f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[-half:]}"
    # XlsxWriter would take such a text for its own XML, and write it unescaped.
    return f"{text} " if text.startswith("<r>") else text


def _lines(text: str, width: int) -> int:
    """Estimate how many lines a text takes when it is wrapped."""
    lengths = (sum(1 + (unicodedata.east_asian_width(sign) in "WF") for sign in line) for line in text.split("\n"))
    return sum(max(1, math.ceil(1.1 * length / width)) for length in lengths)
