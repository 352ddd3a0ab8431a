"""TIFF files, with every band at its own depth."""

import logging
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TIFF, TiffFile, TiffPage

from s2cfcm import display
from s2cfcm_common.arrays import Flags
from s2cfcm_common.errors import InputError

Layer: TypeAlias = tuple[NDArray[Any], Flags | None]
"""(height, width, 1 or 3) grey or colour, and which pixels are not wholly transparent."""

_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_COLOUR_SAMPLES: dict[int, int] = {
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
# For each orientation, whether to swap rows with columns, and then which axes to reverse.
_TURNS: dict[int, tuple[bool, tuple[int, ...]]] = {
    2: (False, (1,)),
    3: (False, (0, 1)),
    4: (False, (0,)),
    5: (True, ()),
    6: (True, (1,)),
    7: (True, (0, 1)),
    8: (True, (0,)),
}


def is_tiff(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(4) in _SIGNATURES
    except OSError:
        return False  # the general reader says why


def tiff_shapes(path: Path) -> list[tuple[int, int, int]]:
    """Return each page's height, width and bands, from the headers alone."""
    with _opened(path) as pages:
        return [(page.imagelength, page.imagewidth, _band_count(page)) for page in pages]


def tiff_layers(path: Path) -> list[Layer]:
    """Return each page's grey or colour, and then each of its further bands."""
    with _opened(path) as pages:
        return [layer for page in pages for layer in _layers(path, page)]


@contextmanager
def _opened(path: Path) -> Iterator[list[TiffPage]]:
    """Yield the pages, less thumbnails and overviews."""

    def quiet(record: logging.LogRecord) -> bool:
        return False

    logging.getLogger("tifffile").addFilter(quiet)
    try:
        with TiffFile(path) as tiff:
            pages = [page.aspage() for page in tiff.pages]
            _require_every_page(tiff)
            yield [page for page in pages if not page.is_reduced] or pages[:1]
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each codec has errors of its own
        raise InputError(f"{path} cannot be read: {error}. Check that the file is whole, or save it again.") from None
    finally:
        logging.getLogger("tifffile").removeFilter(quiet)


def _require_every_page(tiff: TiffFile) -> None:
    """tifffile stops at a broken link between pages, which would lose the bands after it."""
    if not tiff.pages:
        raise ValueError("it holds no image")
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    link = tiff.filehandle.read(tiff.tiff.offsetsize)
    if len(link) == tiff.tiff.offsetsize and struct.unpack(tiff.tiff.offsetformat, link)[0]:
        raise ValueError(f"page {len(tiff.pages) + 1} is missing")


def _band_count(page: TiffPage) -> int:
    """Return how many bands a page gives: three for a palette, and none for alpha."""
    alphas = sum(kind in _ALPHAS for kind in page.extrasamples)
    return (3 if page.photometric == PHOTOMETRIC.PALETTE else page.samplesperpixel - alphas) * page.imagedepth


def _layers(path: Path, page: TiffPage) -> Iterator[Layer]:
    if _needs_pillow(page):
        yield _by_pillow(path, page), None
        return
    # Squeezing would confuse an image one pixel wide with one of a single band.
    for plane in np.moveaxis(page.asarray(squeeze=False), 0, -1):  # a volume has several
        samples = _upright(plane.reshape(page.imagelength, page.imagewidth, -1), page)
        if samples.dtype.kind not in "buif":
            raise InputError(f"{path} holds {samples.dtype} values. Save their parts as bands of real numbers.")
        if page.is_mask:
            yield samples[:, :, :0], samples[:, :, 0] != 0
        else:
            yield from _split(path, page, _widened(samples, page))


def _needs_pillow(page: TiffPage) -> bool:
    """Return whether a page has an old codec, or a colour space that tifffile does not convert."""
    if page.compression not in TIFF.DECOMPRESSORS or page.compression == COMPRESSION.OJPEG:
        return True
    if page.photometric == PHOTOMETRIC.YCBCR:
        return page.compression != COMPRESSION.JPEG or page.planarconfig != PLANARCONFIG.CONTIG
    return page.photometric == PHOTOMETRIC.CIELAB


def _by_pillow(path: Path, page: TiffPage) -> NDArray[Any]:
    colours = _COLOUR_SAMPLES.get(page.photometric, 1)
    if page.dtype not in (np.uint8, np.bool_) or page.samplesperpixel != colours:
        raise InputError(
            f"{path} has a compression or colour space that cannot be read with these bands. "
            "Save it as grey or RGB, with LZW, Deflate or no compression."
        )
    # Given a name, Pillow maps an uncompressed file into memory, and scrambles it if it is turned.
    with path.open("rb") as file, Image.open(file, formats=["TIFF"]) as image:
        image.seek(page.index)
        mode = "L" if image.mode in ("1", "L") else "RGB"
        return np.atleast_3d(np.asarray(ImageOps.exif_transpose(image).convert(mode)))


def _upright(samples: NDArray[Any], page: TiffPage) -> NDArray[Any]:
    swapped, reversed_axes = _TURNS.get(page.tags.valueof("Orientation", 1), (False, ()))
    return np.flip(samples.swapaxes(0, 1) if swapped else samples, reversed_axes)


def _widened(samples: NDArray[Any], page: TiffPage) -> NDArray[Any]:
    """Return values of fewer than 8 bits stretched to 8, unless they number a palette's colours."""
    if samples.dtype == bool:
        samples = samples.astype(np.uint8)
    if isinstance(page.bitspersample, int) and page.bitspersample < 8 and page.photometric != PHOTOMETRIC.PALETTE:
        step = np.float32(255 / (2**page.bitspersample - 1))
        samples = (samples * step).round().astype(np.uint8)
    return samples


def _full_scale(samples: NDArray[Any], page: TiffPage) -> int:
    """Return the value of white, and of opaque."""
    if samples.dtype.kind == "f":
        return 1
    largest = int(np.iinfo(samples.dtype).max)
    return largest if samples.dtype.itemsize == 1 else min(largest, (1 << page.bitspersample) - 1)


def _split(path: Path, page: TiffPage, samples: NDArray[Any]) -> Iterator[Layer]:
    count = _COLOUR_SAMPLES.get(page.photometric, 1)
    if samples.shape[2] < count:  # inks other than CMYK
        count = 1
    full = _full_scale(samples, page)
    colour = samples[:, :, :count]
    kinds = page.extrasamples
    if not kinds and count == 3 and samples.shape[2] == 4:  # old writers leave alpha undeclared
        kinds = (EXTRASAMPLE.UNASSALPHA,)
    opaque = None
    further = []
    for place in range(count, samples.shape[2]):
        band = samples[:, :, place : place + 1]
        kind = kinds[place - count] if place - count < len(kinds) else EXTRASAMPLE.UNSPECIFIED
        if kind not in _ALPHAS or opaque is not None or not _is_opacity(path, band, place, full):
            further.append(band)
            continue
        opaque = band[:, :, 0] > 0
        if kind == EXTRASAMPLE.ASSOCALPHA:
            colour = _unmultiplied(colour, band, full)
    yield _grey_or_rgb(colour, page, full), opaque
    yield from ((band, None) for band in further)


def _is_opacity(path: Path, band: NDArray[Any], place: int, full: int) -> bool:
    """Return whether a band marked as alpha really is. One that varies and is nowhere opaque is a measurement."""
    least, greatest = band.min(), band.max()
    if least == greatest or ((band == 0) | (band == full)).all():
        return True
    marked = f"{path}: band {place + 1} is marked as alpha"
    if greatest != full or least < 0:
        display.say(f"{marked} but looks like a measurement, so it is clustered.")
        return False
    display.say(f"{marked}, so it is not clustered. If it is a measurement, save it as an unspecified extra sample.")
    return True


def _unmultiplied(colour: NDArray[Any], alpha: NDArray[Any], full: int) -> NDArray[Any]:
    plain: NDArray[Any] = colour * (full / np.where(alpha > 0, alpha, full))
    return plain if colour.dtype.kind == "f" else plain.round().clip(max=full).astype(colour.dtype)


def _grey_or_rgb(colour: NDArray[Any], page: TiffPage, full: int) -> NDArray[Any]:
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        table: NDArray[Any] = page.colormap.T
        if table.max() > 255:  # as the standard has it, though some writers give 8 bits
            table = table >> 8
        painted: NDArray[np.uint8] = table.astype(np.uint8)[colour[:, :, 0]]
        return painted
    if page.photometric == PHOTOMETRIC.MINISWHITE and colour.dtype.kind == "u":
        inverted: NDArray[Any] = full - colour
        return inverted
    if colour.shape[2] == 4:
        light = full - colour.astype(np.float32)
        rgb = light[:, :, :3] * light[:, :, 3:] / full
        return rgb.round().astype(np.uint8) if colour.dtype == np.uint8 else rgb
    return colour
