import base64
import hashlib
import io

import numpy as np
import pytest
from PIL import Image

from medqa_pipeline.inputs import images, limits
from medqa_pipeline_tests.study import picture, questions, served


def saved(image, kind, **options):
    out = io.BytesIO()
    image.save(out, kind, **options)
    return out.getvalue()


def as_sent(content, **allowed):
    ref = images.reference("", images.inspect(content), images.ImageLimits(**allowed))
    sent = Image.open(io.BytesIO(images.prepare(content, ref.recipe)))
    assert sent.get_format_mimetype() == ref.media_type
    return sent


def noise(side):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (side, side, 3), dtype=np.uint8))


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bit_greys_stay_distinct(kind):
    deep = Image.fromarray(np.array([[0, 1000, 2000, 4095]], dtype=np.uint16))
    assert np.asarray(as_sent(saved(deep, kind)))[0, :, 0].tolist() == [0, 62, 125, 255]


def test_cmyk_arrives_as_rgb():
    assert as_sent(saved(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG")).getpixel((4, 4)) == (255, 0, 0)


def test_a_mirrored_picture_arrives_upright_and_without_its_tag():
    image, exif = Image.new("RGB", (2, 1)), Image.Exif()
    image.putpixel((0, 0), (255, 255, 255))
    exif[0x0112] = 2
    sent = as_sent(saved(image, "PNG", exif=exif))
    assert sent.getpixel((1, 0)) == (255, 255, 255)
    assert dict(sent.getexif()) == {}


def test_a_black_trace_on_a_transparent_ground_arrives_on_white():
    image = Image.new("RGBA", (2, 1))
    image.putpixel((0, 0), (0, 0, 0, 255))
    assert np.asarray(as_sent(saved(image, "PNG"))).tolist() == [[[0, 0, 0], [255, 255, 255]]]


def test_a_picture_past_the_providers_limits_is_brought_within_them():
    assert as_sent(picture(size=(400, 100)), side=200).size == (200, 50)
    content = saved(noise(300), "PNG")
    recipe = images.reference("", images.inspect(content), images.ImageLimits(bytes=20_000)).recipe
    assert len(images.prepare(content, recipe)) <= 20_000


def test_a_blank_image_has_the_size_of_the_one_that_it_stands_for():
    content = picture(size=(400, 100))
    for side in (8000, 200):
        ref = images.blanked(images.reference("", images.inspect(content), images.ImageLimits(side)))
        blank = Image.open(io.BytesIO(images.prepare(content, ref.recipe)))
        assert blank.width == min(side, 400)
        assert blank.getextrema() == ((128, 128),) * 3


def test_an_image_with_too_many_pixels_is_refused_before_it_is_decoded(monkeypatch):
    monkeypatch.setattr(limits, "IMAGE_PIXELS", 100)
    assert "the limit is 100" in images.inspect(picture()).error


def test_fit_images_go_as_they_are_and_others_are_prepared_or_flagged(study, server):
    jpeg = saved(noise(64), "JPEG")
    files = {"really-jpeg.png": jpeg, "scan.bmp": picture(kind="BMP"), "cut.jpg": jpeg[: len(jpeg) // 2]}
    for name, content in files.items():
        study.write(name, content)
    study.write_questions(questions(4, image=[*files, ""].__getitem__))
    study.configure({"m": served(server)})
    assert study.steps() == []
    sent = {asked.number: asked.images for asked in server.asked}
    assert sent[0] == [f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"]
    assert sent[3] == []
    assert set(sent) == {0, 1, 3}
    prepared = base64.b64decode(sent[1][0].removeprefix("data:image/png;base64,"))
    both = "SELECT image_sha256, sent_images[1] FROM scores JOIN items USING (item_id) WHERE item_id = 'q1'"
    assert study.sql(both) == [tuple(hashlib.sha256(content).hexdigest() for content in (files["scan.bmp"], prepared))]
    assert study.outcomes("item_id = 'q2'") == {"image_missing": 1}
    assert "q2: image file is truncated" in study.sql("SELECT rows[1] FROM checks WHERE NOT passed")[0][0]


def test_bytes_that_change_during_a_run_are_never_sent_and_the_next_run_mends_them(study, server):
    for n in range(2):
        study.write(f"{n}.png", picture(n))
    study.write_questions(questions(2, image=lambda n: f"{n}.png"))
    study.configure({"m": served(server, concurrency=1)})
    sha256 = hashlib.sha256(picture(1)).hexdigest()

    def damage(asked):
        (study.data / "inputs/sha256" / sha256[:2] / sha256).write_bytes(picture(9))
        return "A"

    server.answer = damage
    assert "no longer matches its hash" in study.steps()[0]
    assert [asked.number for asked in server.take()] == [0]
    assert sha256 in study.medqa("verify").text
    server.answer = lambda asked: "A"
    assert study.steps() == []
    assert [asked.images for asked in server.asked] == [
        [f"data:image/png;base64,{base64.b64encode(picture(1)).decode()}"]
    ]
