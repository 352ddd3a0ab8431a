"""Image files as one array of bands."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from s2cfcm.segmentation.tiff import Layer, is_tiff, tiff_layers, tiff_shapes
from s2cfcm_common.arrays import Flags
from s2cfcm_common.errors import InputError

MAX_PIXELS = 150_000_000
MAX_VALUES = 600_000_000
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "PPM", "JPEG2000", "AVIF")
_SMALLER = "Crop it, scale it down, or segment it in pieces."


@dataclass(frozen=True)
class Picture:
    bands: NDArray[Any]  # (height, width, bands)
    shown: Flags  # (height, width); false where a pixel is wholly transparent
    stacked: bool  # whether the bands are separate measurements rather than one image's grey or colour


def read_picture(paths: Sequence[Path]) -> Picture:
    """Read one image, or the bands of several. Each TIFF page, and each band beyond its colour, is one image."""
    _require_room(paths)
    layers = [(path, *layer) for path in paths for layer in _layers(path)]
    first = layers[0][0]
    shown = np.ones(layers[0][1].shape[:2], bool)
    for path, bands, opaque in layers:
        if bands.shape[:2] != shown.shape:
            raise InputError(
                f"{path} is {_size(bands)} pixels, but {first} is {_size(shown)}. "
                "Bands of one scene need one size; segment different scenes one at a time."
            )
        if opaque is not None:
            shown &= opaque
    images = [bands for _, bands, _ in layers if bands.shape[2]]  # a mask has no band
    if not images:
        raise InputError(f"{first} holds only a mask. Name the image too.")
    return Picture(np.concatenate(images, axis=2) if len(images) > 1 else images[0], shown, len(images) > 1)


def _size(values: NDArray[Any]) -> str:
    return f"{values.shape[1]} × {values.shape[0]}"


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(f"{path} has more than the {MAX_PIXELS:,} pixels that can be held. {_SMALLER}") from None
    except UnidentifiedImageError:
        raise InputError(f"{path} is not an image that can be read. Save it as PNG, JPEG or TIFF.") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:  # Pillow's decoders raise all of these
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}. Check the name, and that the file is whole.") from None


def _require_room(paths: Sequence[Path]) -> None:
    """Refuse from the files' headers, before anything is decoded."""
    values = 0
    for path in paths:
        for height, width, bands in _shapes(path):
            values += height * width * bands
            if height * width > MAX_PIXELS or values > MAX_VALUES:
                raise InputError(
                    f"{path} ({width} × {height}) passes the limit of {MAX_PIXELS:,} pixels, "
                    f"or {MAX_VALUES:,} values over all bands. {_SMALLER}"
                )


def _shapes(path: Path) -> list[tuple[int, int, int]]:
    if is_tiff(path):
        return tiff_shapes(path)
    with _opened(path) as image:
        return [(image.height, image.width, 1 if _is_grey(image) else 3)]


def _is_grey(image: Image.Image) -> bool:
    return image.mode != "P" and Image.getmodebase(image.mode) == "L"


def _layers(path: Path) -> list[Layer]:
    if is_tiff(path):
        return tiff_layers(path)
    with _opened(path) as image:  # any further frames are animations or previews
        return [_decoded(ImageOps.exif_transpose(image))]


def _decoded(image: Image.Image) -> Layer:
    """Return the bands, and which pixels are not wholly transparent."""
    if image.mode[0] in "IF":  # 16 or 32 bits of grey
        values = np.asarray(image)
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        return values[:, :, None], values != image.info["transparency"] if "transparency" in image.info else None
    mode = "L" if _is_grey(image) else "RGB"
    if image.has_transparency_data:
        mode += "A"
    values = np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))
    return (values[:, :, :-1], values[:, :, -1] > 0) if mode.endswith("A") else (values, None)
