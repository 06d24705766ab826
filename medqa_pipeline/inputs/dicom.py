"""Rendering a DICOM file's one frame as a viewer first shows it. No tag leaves this module, only pixels."""

import io
import threading
import warnings
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from medqa_pipeline.inputs import limits

# Windows other than a centre and a width. Request hashes cover them, so a new way to draw needs a new name.
TABLE, RANGE, TRIMMED, COLOUR = "table", "range", "trimmed", "colour"
# A picture that spans less of the grey scale than this looks blank.
_VISIBLE = 1 / 16
# Each gives a pixel's height, then its width.
_SPACINGS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "PixelAspectRatio")
_FRAME_GROUPS = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")
# The transfer syntaxes of JPEG and JPEG-LS, under the name that pydicom looks for in a plugin. Its own plugin for
# 12-bit and lossless JPEG needs a library under the GPL.
DECODER_DEPENDENCIES = {f"1.2.840.10008.1.2.4.{number}": ("imagecodecs",) for number in (50, 51, 57, 70, 80, 81)}
_registering = threading.Lock()


class Rendering(NamedTuple):
    """An 8-bit picture, the window that it was drawn with, and whether it was stretched to make its pixels square."""

    image: Image.Image
    window: str
    is_stretched: bool


def is_dicom(content: bytes) -> bool:
    return content[128:132] == b"DICM"


def render(content: bytes) -> Rendering:
    """Return the file's picture. Raises ValueError if it has none."""
    import pydicom

    # Its warnings quote the values of tags, which may be a patient's.
    warnings.filterwarnings("ignore", module="pydicom")
    pydicom.config.logger.disabled = True
    file = pydicom.dcmread(io.BytesIO(content))
    if not any(name in file for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise ValueError("it is a DICOM file without pixels, such as a report or a waveform; export it as a picture")
    if (frames := int(file.get("NumberOfFrames") or 1)) > 1:
        raise ValueError(f"it is a DICOM file with {frames:,} frames; save those that are meant as images of their own")
    limits.refuse_pixels(file.Columns, file.Rows)
    if (syntax := file.file_meta.get("TransferSyntaxUID")) in DECODER_DEPENDENCIES:
        file.pixel_array_options(decoding_plugin=_jpeg_plugin(syntax))
    try:
        values = file.pixel_array
    except (RuntimeError, NotImplementedError):
        stored = file.file_meta.TransferSyntaxUID.name
        raise ValueError(f"its pixels ({stored}) cannot be decoded; export it as uncompressed DICOM or PNG") from None
    # An enhanced file states its rescale, its window and its spacing for each frame.
    for group in (group for name in _FRAME_GROUPS for group in file.get(name, ())):
        for name in ("PixelValueTransformationSequence", "FrameVOILUTSequence", "PixelMeasuresSequence"):
            for stated in group.get(name, ())[:1]:
                file.update(stated)
    shades, window = _grey(values, file) if "MONOCHROME" in file.PhotometricInterpretation else _colour(values, file)
    pixels = np.rint(shades.clip(0, 1) * 255).astype(np.uint8)
    if (pixels == pixels[0, 0]).all():
        raise ValueError("it is a DICOM file whose pixels all have one value; export it again")
    image, size = Image.fromarray(pixels), _true_size(file)
    limits.refuse_pixels(*size)
    return Rendering(image.resize(size, Image.Resampling.BICUBIC), window, size != image.size)


def _jpeg_plugin(syntax: str) -> str:
    """Register this module as pydicom's decoder of a JPEG transfer syntax. Returns the plugin's name."""
    from pydicom.pixels import get_decoder

    with _registering:
        if "imagecodecs" not in (decoder := get_decoder(syntax)).available_plugins:
            decoder.add_plugin("imagecodecs", (__name__, decode_jpeg.__name__))
    return "imagecodecs"


def is_available(syntax: str) -> bool:
    """Tell pydicom whether this plugin decodes the transfer syntax."""
    return syntax in DECODER_DEPENDENCIES


def decode_jpeg(frame: bytes, runner: Any) -> bytes:
    """Decode a frame for pydicom, in the colour space that it was stored in."""
    import imagecodecs

    if runner.transfer_syntax.endswith((".80", ".81")):
        pixels = imagecodecs.jpegls_decode(frame)
    else:
        space = "YCBCR" if runner.samples_per_pixel == 3 else "GRAYSCALE"
        pixels = imagecodecs.jpeg_decode(frame, colorspace=space, outcolorspace=space)
    runner.set_options(planar_configuration=0, bits_allocated=8 * pixels.itemsize)
    return bytes(pixels.tobytes())


def _true_size(file: Any) -> tuple[int, int]:
    """Return the width and height at which pixels are square. Neither side shrinks, and 1% of difference is ignored."""
    for name in _SPACINGS:
        try:
            tall, wide = map(float, file.get(name))
        except (TypeError, ValueError):
            continue
        if tall > 0 and wide > 0 and np.isfinite(ratio := tall / wide):
            if abs(ratio - 1) <= 0.01:
                break
            return round(file.Columns * max(1, 1 / ratio)), round(file.Rows * max(1, ratio))
    return file.Columns, file.Rows


def _grey(stored: Any, file: Any) -> tuple[Any, str]:
    """Return shades from 0 to 1, by the first window that shows the picture: the file's, its range, or that trimmed."""
    from pydicom.pixels import apply_modality_lut

    values = np.nan_to_num(apply_modality_lut(stored, file), posinf=0, neginf=0)
    padding = _padding(stored, file)
    levels = np.unique(values[~padding])
    if len(levels) < 2:
        padding, levels = np.zeros_like(padding), np.unique(values)
    # Padding that the file does not declare, hot pixels and burnt-in text are a few levels at either end.
    outliers = 1 + len(levels) // 100 if len(levels) > 32 else 0
    bulk = levels[outliers : len(levels) - outliers]

    stated = _stated_window(bulk, file)
    if stated and np.ptp(stated[0].clip(0, 1)) >= _VISIBLE:
        shades, window = _stated_window(values, file) or stated
    else:
        shown = levels if _span(bulk) >= _VISIBLE * _span(levels) else bulk
        shown, window = (values, RANGE) if _span(shown) >= 0.9 * _span(values) else (shown, TRIMMED)
        shades = _scaled(values, float(shown.min()), float(shown.max()))
    shades = 1 - shades if file.PhotometricInterpretation == "MONOCHROME1" else shades
    return np.where(padding, 0, shades) if window == TRIMMED else shades, window


def _stated_window(values: Any, file: Any) -> tuple[Any, str] | None:
    """Apply the file's first look-up table or window. Returns None if it has neither."""
    from pydicom.pixels import apply_voi, apply_windowing

    if file.get("VOILUTSequence"):
        white = 2 ** file.VOILUTSequence[0].LUTDescriptor[2] - 1
        return _scaled(apply_voi(np.rint(values).astype(np.int64), file), 0.0, white), TABLE
    centre, width = (np.ravel(file.get(name))[0] for name in ("WindowCenter", "WindowWidth"))
    if centre is None or not width:
        return None
    # Which values come out as black and white depends on the file's depth and rescale.
    black, white = apply_windowing(np.array([centre - 100 * width, centre + 100 * width]), file)
    return _scaled(apply_windowing(values, file), black, white), f"{float(centre):g}/{float(width):g}"


def _padding(stored: Any, file: Any) -> Any:
    """Return a mask of the pixels that the file declares to be padding."""
    kinds, ends = ("", "Float", "DoubleFloat"), ("Value", "RangeLimit")
    stated = [file.get(f"{kind}PixelPadding{end}") for kind in kinds for end in ends]
    # The cast mends a negative value that was written as unsigned.
    bounds = np.array([value for value in stated if isinstance(value, int | float)]).astype(stored.dtype)
    return (stored >= bounds.min()) & (stored <= bounds.max()) if bounds.size else np.zeros(stored.shape, bool)


def _colour(values: Any, file: Any) -> tuple[Any, str]:
    from pydicom.pixels import apply_color_lut

    white = 2**file.BitsStored - 1
    if file.PhotometricInterpretation == "PALETTE COLOR":
        values = apply_color_lut(values, file)[..., :3]
        white = np.iinfo(values.dtype).max
    if _span(values) < _VISIBLE * white:
        return _scaled(values, float(values.min()), float(values.max())), RANGE
    return values / white, COLOUR


def _span(values: Any) -> float:
    return float(values.max()) - float(values.min())


def _scaled(values: Any, black: float, white: float) -> Any:
    return (values.astype(np.float32) - black) / (white - black or 1)
