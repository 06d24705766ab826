import base64
import io
import random

import pytest
from PIL import Image, ImageFilter, PngImagePlugin

from medqa_pipeline.report import page
from medqa_pipeline.report.pictures import embed_image


def film(side=1024):
    noise = Image.frombytes("L", (side, side), random.Random(0).randbytes(side * side))
    return noise.filter(ImageFilter.GaussianBlur(2))


def content_of(made):
    return base64.b64decode(made.url.partition(",")[2])


@pytest.mark.parametrize("progressive", [False, True])
def test_a_film_that_fits_keeps_its_very_pixels_and_loses_its_notes(tmp_path, progressive):
    exif = Image.Exif()
    exif[0x010E] = "A NAME"
    film().save(tmp_path / "film", "jpeg", comment="A NAME", exif=exif, xmp=b"A NAME", progressive=progressive)
    (tmp_path / "film").write_bytes((tmp_path / "film").read_bytes() + b"A NAME")
    content = content_of(embed_image(tmp_path / "film", 300_000))
    with Image.open(tmp_path / "film") as original:
        assert Image.open(io.BytesIO(content)).tobytes() == original.tobytes()
    assert b"A NAME" not in content


@pytest.mark.parametrize("kind", ["jpeg", "png"])
@pytest.mark.parametrize("room", [3_000, 20_000, 2_000_000])
def test_an_image_is_as_large_as_its_room_allows(tmp_path, kind, room):
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Comment", "A NAME")
    film().save(tmp_path / "film", kind, comment="A NAME", pnginfo=notes)
    made = embed_image(tmp_path / "film", room)
    assert made.sent == (1024, 1024)
    assert made.size == made.sent if room > 1_000_000 else room / 2 < len(content_of(made)) <= room
    assert b"A NAME" not in content_of(made)


def test_a_damaged_image_is_left_out(tmp_path):
    film(200).save(tmp_path / "film", "jpeg")
    (tmp_path / "film").write_bytes((tmp_path / "film").read_bytes()[:900])
    assert embed_image(tmp_path / "film", 300_000) is None


def test_images_take_only_the_room_that_the_text_leaves(rewrite, monkeypatch):
    whole = rewrite()
    images = sum(len(made["url"]) for made in whole.pictures_of("world"))
    text = sum(len(part.partition("</script>")[0].encode()) for part in whole.html.split('id="data-')[1:])
    monkeypatch.setattr(page, "BROWSER_BYTES", text + images // 2)
    reduced = rewrite().pictures_of("world")
    assert len(reduced) == 12
    assert sum(len(made["url"]) for made in reduced) < 0.55 * images
