import base64
import io
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.dataset import Dataset

from medqa_pipeline.inputs import images, limits
from medqa_pipeline_tests.study import questions, served

# Files that come with pydicom. Its own function for finding them would download others.
INSTALLED = Path(pydicom.__file__).parent / "data/test_files"
STORED = [[0, 864, 1064, 1264, 3000]]
HOUNSFIELD = {"RescaleSlope": 1, "RescaleIntercept": -1024}
SOFT_TISSUE = {"WindowCenter": [40, -600], "WindowWidth": [400, 1500]}


def tags(**values):
    found = Dataset()
    found.update(values)
    return found


def scan(pixels=STORED, shown="MONOCHROME2", **values):
    file = tags(SOPClassUID=pydicom.uid.CTImageStorage, PatientName="Invented^Name", **values)
    file.set_pixel_data(np.array(pixels, dtype=np.uint16), shown, 12)
    out = io.BytesIO()
    file.save_as(out, enforce_file_format=True)
    return out.getvalue()


def sent(content, **allowed):
    facts = images.inspect(content)
    assert facts.error is None
    recipe = images.reference("", facts, images.ImageLimits(**allowed)).recipe
    return recipe, images.prepare(content, recipe)


def pixels(content):
    return np.asarray(Image.open(io.BytesIO(sent(content)[1])))


FRAME = tags(PixelValueTransformationSequence=[tags(**HOUNSFIELD)], FrameVOILUTSequence=[tags(**SOFT_TISSUE)])
LOOK_UP = tags(LUTDescriptor=[3, 1063, 8])
LOOK_UP.add_new("LUTData", "US", [10, 100, 200])


@pytest.mark.parametrize(
    ("content", "window", "greys"),
    [
        (scan(**HOUNSFIELD, **SOFT_TISSUE), "40/400", [0, 0, 128, 255, 255]),
        (scan(SharedFunctionalGroupsSequence=[FRAME]), "40/400", [0, 0, 128, 255, 255]),
        (scan(shown="MONOCHROME1", **HOUNSFIELD, **SOFT_TISSUE), "40/400", [255, 255, 127, 0, 0]),
        (scan(RescaleSlope=-1, RescaleIntercept=1104, **SOFT_TISSUE), "40/400", [255, 255, 128, 0, 0]),
        (scan(**HOUNSFIELD, **SOFT_TISSUE, VOILUTFunction="SIGMOID"), "40/400", [0, 30, 128, 225, 255]),
        (scan(VOILUTSequence=[LOOK_UP]), "table", [10, 10, 100, 200, 200]),
        (scan(), "range", [0, 73, 90, 107, 255]),
        (scan(WindowCenter=0, WindowWidth=0), "range", [0, 73, 90, 107, 255]),
    ],
    ids=range(8),
)
def test_greys_are_rescaled_and_windowed_as_the_file_says(content, window, greys):
    assert sent(content)[0] == f"v1:png:window={window}"
    assert pixels(content)[0, :, 0].tolist() == greys


@pytest.mark.parametrize(
    ("plain", "packed"),
    [("MR_small", f"MR_small_{kind}") for kind in ("RLE", "jp2klossless", "jpeg_ls_lossless", "bigendian", "implicit")]
    + [("SC_rgb_rle", f"SC_rgb_{kind}") for kind in ("jpeg_gdcm", "jpeg_dcmtk", "rle_16bit")],
)
def test_the_usual_compressions_give_the_same_picture(plain, packed):
    expected, found = (pixels((INSTALLED / f"{name}.dcm").read_bytes()).astype(int) for name in (plain, packed))
    assert np.ptp(expected) > 200
    assert np.abs(found - expected).max() <= (8 if packed.endswith("dcmtk") else 0)


def test_a_twelve_bit_jpeg_is_decoded():
    assert np.ptp(pixels((INSTALLED / "JPGExtended.dcm").read_bytes())) > 200


RAMP = np.tile(np.linspace(1000, 1200, 64), (8, 1))
MISSING = {"WindowCenter": 3000, "WindowWidth": 600}


def topped(*values):
    """The ramp, with these values along its first row."""
    return np.vstack([np.resize(values, 64), RAMP[1:]])


def padded(value, limit=None, stored=None, **more):
    file = pydicom.dcmread(io.BytesIO(scan(topped(*stored or [value]), **more)))
    file.add_new("PixelPaddingValue", "US", value)
    if limit:
        file.add_new("PixelPaddingRangeLimit", "US", limit)
    out = io.BytesIO()
    file.save_as(out)
    return out.getvalue()


@pytest.mark.parametrize(
    ("content", "window"),
    [
        (scan(RAMP, **MISSING), "range"),
        (scan(RAMP, shown="MONOCHROME1", WindowCenter=10, WindowWidth=10), "range"),
        (scan(RAMP, WindowCenter=2048, WindowWidth=65536), "range"),
        (scan(RAMP, VOILUTSequence=[LOOK_UP], RescaleSlope=1, RescaleIntercept=-1000), "range"),
        (padded(0), "trimmed"),
        (padded(4095, **HOUNSFIELD), "trimmed"),
        (padded(0, 500, stored=range(0, 500, 10)), "trimmed"),
        (padded(0, WindowCenter=200, WindowWidth=400), "trimmed"),
        (scan(topped(5095) - 1000), "trimmed"),
        (scan(topped(5095) - 1000, **MISSING), "trimmed"),
    ],
    ids=range(10),
)
def test_a_window_that_misses_and_padding_leave_the_picture_visible(content, window):
    assert sent(content)[0] == f"v1:png:window={window}"
    assert np.ptp(pixels(content)[-1]) == 255


def test_a_colour_picture_in_a_small_part_of_its_depth_is_visible():
    assert np.ptp(pixels(scan(np.dstack([RAMP - 1000] * 3), shown="RGB"))) == 255


@pytest.mark.parametrize(
    ("stated", "shape"),
    [
        ({"PixelSpacing": [1, 0.5]}, (16, 64)),
        ({"PixelSpacing": [0.5, 1]}, (8, 128)),
        ({"ImagerPixelSpacing": [0.3, 0.1]}, (24, 64)),
        ({"PixelSpacing": [0, 0], "PixelAspectRatio": [2, 1]}, (16, 64)),
        ({"SharedFunctionalGroupsSequence": [tags(PixelMeasuresSequence=[tags(PixelSpacing=[2, 1])])]}, (16, 64)),
    ],
)
def test_pixels_that_are_not_square_are_stretched_under_a_new_recipe(stated, shape):
    content = scan(RAMP, **stated)
    assert pixels(content).shape[:2] == shape
    assert sent(content)[0] == "v1:png:window=range:square=1"


@pytest.mark.parametrize(
    "content",
    [scan(topped(999), PixelSpacing=[0.7, 0.7001]), scan(topped(999), PixelSpacing=0.5), padded(999)],
    ids=range(3),
)
def test_a_picture_that_needs_no_correction_keeps_its_recipe_and_bytes(content):
    assert sent(content) == sent(scan(topped(999)))
    assert sent(content)[0] == "v1:png:window=range"


@pytest.mark.parametrize("allowed", [{}, {"bytes": 10_000, "side": 100}])
def test_only_pixels_leave(allowed):
    content = scan(np.arange(40_000).reshape(200, 200) % 4096, ImageComments="Invented remark")
    _, prepared = sent(content, **allowed)
    assert b"Invented" in content
    assert b"Invented" not in prepared
    assert {name for name in Image.open(io.BytesIO(prepared)).info if not name.startswith("jfif")} == set()


def test_what_cannot_be_shown_is_named(monkeypatch):
    assert "with 2 frames; save those that are meant" in images.inspect(scan([STORED, STORED])).error
    assert "without pixels" in images.inspect((INSTALLED / "waveform_ecg.dcm").read_bytes()).error
    assert "less than expected" in images.inspect(scan()[:-4]).error
    assert "pixels all have one value" in images.inspect(scan([[7, 7]])).error
    assert "the limit is" in images.inspect(scan(RAMP, PixelSpacing=[1e6, 1])).error
    monkeypatch.setattr(limits, "IMAGE_PIXELS", 4)
    assert "the limit is 4" in images.inspect(scan()).error


def test_a_run_sends_the_drawn_picture_and_names_a_series(study, server):
    content = scan(**HOUNSFIELD, **SOFT_TISSUE)
    study.write("0.dcm", content)
    study.write("1.dcm", scan([STORED, STORED]))
    study.write_questions(questions(2, image=lambda n: f"{n}.dcm"))
    study.configure({"m": served(server)})
    assert study.steps() == []
    [asked] = server.asked
    assert asked.images == [f"data:image/png;base64,{base64.b64encode(sent(content)[1]).decode()}"]
    assert study.sql("SELECT format, dicom_window FROM images WHERE status = 'ready'") == [("DICOM", "40/400")]
    assert "with 2 frames" in study.sql("SELECT rows[1] FROM checks WHERE NOT passed")[0][0]
