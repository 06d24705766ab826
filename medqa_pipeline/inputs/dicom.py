"""A DICOM file's one frame, as a viewer first shows it. Nothing but the pixels comes out of here."""

import io
import warnings
from typing import Any

import numpy as np
from PIL import Image

from medqa_pipeline.inputs import limits

# In place of a centre and a width: the file's own look-up table, the range of values that it uses, and colour.
TABLE, RANGE, COLOUR = "table", "range", "colour"
_FRAME_GROUPS = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")


def is_dicom(content: bytes) -> bool:
    return content[128:132] == b"DICM"


def render(content: bytes) -> tuple[Image.Image, str]:
    """The picture in 8 bits, and the window that it was drawn with. Raises ValueError if there is none."""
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
    try:
        values = file.pixel_array
    except (RuntimeError, NotImplementedError):
        stored = file.file_meta.TransferSyntaxUID.name
        raise ValueError(f"its pixels ({stored}) cannot be decoded; export it as uncompressed DICOM or PNG") from None
    shades, window = _grey(values, file) if "MONOCHROME" in file.PhotometricInterpretation else _colour(values, file)
    return Image.fromarray(np.rint(shades.clip(0, 1) * 255).astype(np.uint8)), window


def _grey(values: Any, file: Any) -> tuple[Any, str]:
    from pydicom.pixels.processing import apply_modality_lut, apply_voi, apply_windowing

    # An enhanced file states its rescale and its window for each frame.
    for group in (group for name in _FRAME_GROUPS for group in file.get(name, ())):
        for stated in (*group.get("PixelValueTransformationSequence", ()), *group.get("FrameVOILUTSequence", ())[:1]):
            file.update(stated)
    values = np.nan_to_num(apply_modality_lut(values, file), posinf=0, neginf=0)
    centre, width = (np.ravel(file.get(name))[0] for name in ("WindowCenter", "WindowWidth"))
    if file.get("VOILUTSequence"):
        values, window = apply_voi(np.rint(values).astype(np.int64), file), TABLE
        low, high = 0.0, 2 ** file.VOILUTSequence[0].LUTDescriptor[2] - 1
    elif centre is not None and width:
        values, window = apply_windowing(values, file), f"{float(centre):g}/{float(width):g}"
        # Which values come out as black and white depends on the file's depth and rescale.
        low, high = apply_windowing(np.array([centre - 100 * width, centre + 100 * width]), file)
    else:
        low, high, window = float(values.min()), float(values.max()), RANGE
    shades = (values.astype(np.float32) - low) / (high - low or 1)
    return 1 - shades if file.PhotometricInterpretation == "MONOCHROME1" else shades, window


def _colour(values: Any, file: Any) -> tuple[Any, str]:
    from pydicom.pixels.processing import apply_color_lut

    if file.PhotometricInterpretation == "PALETTE COLOR":
        values = apply_color_lut(values, file)[..., :3]
        return values / np.iinfo(values.dtype).max, COLOUR
    return values / (2**file.BitsStored - 1), COLOUR
