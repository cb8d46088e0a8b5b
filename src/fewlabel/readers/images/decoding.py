"""Opening one image file, upright and with all its bits."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fewlabel.readers.bags.bag_files import BadBag, is_deep, on_white

if TYPE_CHECKING:
    from PIL.Image import Image

Ranges = Mapping[str, Sequence[float]]  # by type of number, such as uint16: the values that become black and white

_ORIENTATION = 274  # an EXIF tag
_TIFF = re.compile(rb"II[*+]\0|MM\0[*+]")


def decode(content: bytes, least_side: int | None = None) -> "Image | np.ndarray":
    """Return an 8-bit image as Pillow holds it, in mode L or RGB, and a deeper one as (height, width, channels).

    With `least_side`, a large JPEG is decoded at a fraction of its size.
    """
    from PIL import Image, ImageOps

    try:
        image = _opened(content)
        if image is None or is_deep(image):
            return _deep_values(content, image)
        if least_side:
            image.draft(None, (least_side, least_side))
        ImageOps.exif_transpose(image, in_place=True)
        return on_white(image).convert("L" if image.mode in ("1", "L", "LA") else "RGB")
    except BadBag:
        raise
    except Image.DecompressionBombError as error:
        raise BadBag("too large, as a whole slide is (cut it into patches)") from error
    except Exception as error:  # each decoder has errors of its own
        raise BadBag("damaged, or no image") from error


def in_8_bits(values: np.ndarray, ranges: Ranges) -> np.ndarray:
    """Scale the values of a deep image, in which a gap becomes black."""
    low, high = ranges[values.dtype.name]
    scaled = (np.nan_to_num(values.astype(np.float32), nan=low) - low) * (255 / (high - low))
    return scaled.clip(0, 255).round().astype(np.uint8)


def as_picture(content: bytes, ranges: Ranges) -> "Image":
    """Return the image in RGB."""
    from PIL import Image

    image = decode(content)
    if isinstance(image, np.ndarray):
        values = in_8_bits(image, ranges)
        image = Image.fromarray(values if values.shape[2] == 3 else values[..., 0])
    return image if image.mode == "RGB" else image.convert("RGB")


def _opened(content: bytes) -> Any:
    """Return None for a TIFF of a kind that Pillow does not know, such as one with colours as floats."""
    from PIL import Image, UnidentifiedImageError

    try:
        image = Image.open(io.BytesIO(content))
    except UnidentifiedImageError:
        if _TIFF.match(content):
            return None
        raise
    if image.format != "MPO" and getattr(image, "n_frames", 1) > 1:  # a camera's JPEG has previews
        raise BadBag("several pages or frames (save one of each, or read the stacks as bags)")
    return image


def _deep_values(content: bytes, image: Any) -> np.ndarray:
    """Pillow would keep only the high byte of 16-bit colour."""
    import imagecodecs

    if image is not None and len(image.getbands()) == 1:
        values = np.asarray(image)[..., None]
    elif image is not None and image.format == "PNG":
        values = imagecodecs.png_decode(content)
    elif _TIFF.match(content):
        values = np.atleast_3d(imagecodecs.tiff_decode(content))
    else:
        raise BadBag("colours of more than 8 bits, which are read from TIFF and PNG alone")
    if values.shape[0] <= 4 < values.shape[2]:  # stored plane by plane
        values = np.moveaxis(values, 0, 2)
    if image is not None and image.has_transparency_data:
        values = values[..., : 3 if values.shape[2] > 2 else 1]
    if values.ndim > 3 or values.shape[2] not in (1, 3):
        raise BadBag("channels that are neither grey nor red, green and blue (save one or three of them)")
    return _upright(values.astype(values.dtype.newbyteorder("=")), image)


def _upright(values: np.ndarray, image: Any) -> np.ndarray:
    """Turn an array as its EXIF tag says. The tag's eight values are a transposition or none, and then four flips."""
    orientation = image.getexif().get(_ORIENTATION, 1) if image else 1
    if orientation >= 5:
        values = values.swapaxes(0, 1)
    return np.flip(values, [(), (1,), (0, 1), (0,)][(orientation - 1) % 4])
