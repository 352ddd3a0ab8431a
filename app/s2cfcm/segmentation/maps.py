"""The folder of membership maps, and which of its pictures are s2cfcm's own."""

import hashlib
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

_MARK = "s2cfcm pixels"


def map_path(folder: Path, cluster: int) -> Path:
    return folder / f"cluster-{cluster}.png"


def mark(image: Image.Image) -> PngInfo:
    """Return a note for a map to carry. It holds the digest of the pixels, so it does not vouch for an edited map."""
    note = PngInfo()
    note.add_text(_MARK, _digest(image))
    return note


def own_maps(folder: Path) -> list[Path]:
    marked = [path for path in folder.glob("cluster-[0-9]*.png") if _is_marked(path)]
    return sorted(marked or _unmarked_maps(folder))


def _is_marked(path: Path) -> bool:
    number = path.stem.removeprefix("cluster-")
    image = _grey_image(path) if number.isdecimal() else None
    return image is not None and image.info.get(_MARK) == _digest(image)


def _unmarked_maps(folder: Path) -> list[Path]:
    """Return the maps of version 0.1.0, which have no mark but add up to 1 at each pixel that is not left out."""
    paths: list[Path] = []
    found: list[Path] = []
    total = np.zeros(0, np.int32)
    fuzzy = False
    while image := _grey_image(map_path(folder, len(paths))):
        plane = np.asarray(image, np.int32)
        if _MARK in image.info or not plane.any() or (paths and plane.shape != total.shape):
            break
        total = total + plane if paths else plane
        paths.append(map_path(folder, len(paths)))
        fuzzy = fuzzy or bool((plane % 255).any())  # someone's masks would add up too
        rounding = len(paths) / 2
        if fuzzy and (np.abs(total[total > 0] - 255) <= rounding).all():
            found = list(paths)
    return found


def _grey_image(path: Path) -> Image.Image | None:
    if path.is_symlink() or not path.is_file():
        return None
    try:
        with Image.open(path, formats=["PNG"]) as image:
            return image.copy() if image.mode == "L" else None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None


def _digest(image: Image.Image) -> str:
    return hashlib.sha256(image.tobytes()).hexdigest()
