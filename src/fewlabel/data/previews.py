"""A case as a person would look at it: its picture or its text."""

import io
from typing import TYPE_CHECKING

import numpy as np

from fewlabel.data.examples import Bags, Examples, Table

if TYPE_CHECKING:
    from PIL.Image import Image

PREVIEW_CHARACTERS = 400


def preview(examples: Examples, position: int) -> np.ndarray | None:
    """Return a small JPEG of an image as bytes, or the start of a row's texts. Other cases have none."""
    if isinstance(examples, Table):
        text = " | ".join(examples.frame[list(examples.texts)].iloc[position].dropna())
        return np.array(text[:PREVIEW_CHARACTERS] + ("…" if text[PREVIEW_CHARACTERS:] else "")) if text else None
    if hasattr(examples.source, "preview") and (jpeg := examples.source.preview(int(examples.positions[position]))):
        return np.frombuffer(jpeg, dtype=np.uint8)
    return None


def picture_of(bags: Bags, position: int, instance: int = 0) -> "Image":
    """Return a whole image at its full size, or one patch of a bag."""
    from PIL import Image

    if hasattr(bags.source, "picture"):
        return bags.source.picture(int(bags.positions[position]))
    patch = bags[position][instance]
    return Image.fromarray(patch[0] if len(patch) == 1 else patch.transpose(1, 2, 0))


def as_jpeg(image: "Image", largest_side: int) -> bytes:
    """Return an image, scaled down if it is larger, without the metadata of its file. The image itself is changed."""
    image.thumbnail((largest_side, largest_side))
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=88, comment=b"")
    return jpeg.getvalue()
