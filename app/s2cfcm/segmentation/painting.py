"""A segmentation as pictures on disk."""

import colorsys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from s2cfcm.segmentation.reading import Picture
from s2cfcm.segmentation.segmenting import HIDDEN, Segmentation
from s2cfcm_common.errors import InputError
from s2cfcm_common.storage import whole_file

# Okabe and Ito's colours, which the colour-blind can tell apart, from dark to light.
_DISTINCT = ("000000", "0072b2", "d55e00", "009e73", "cc79a7", "56b4e9", "e69f00", "f0e442")
_GOLDEN = 0.618034
_MAPS = "cluster-[0-9]*.png"


@dataclass(frozen=True)
class Outputs:
    painted: Path
    labels: Path | None = None
    memberships: Path | None = None  # a folder

    def require_free(self, inputs: Sequence[Path], overwrite: bool) -> None:
        files = [self.painted, *filter(None, [self.labels])]
        for path in files:
            if path.suffix.lower() != ".png" or path.is_dir():
                raise InputError(f"{path} is not the name of a PNG file. Name a file that ends in .png.")
        if self.memberships and self.memberships.is_file():
            raise InputError(f"{self.memberships} is a file. Name a folder for the membership maps.")
        taken = {path.resolve() for path in inputs}
        for path in (*files, *self.earlier_maps()):
            if path.resolve() in taken:
                raise InputError(f"{path} is an input or another output. Name another file.")
            if path.exists() and not overwrite:
                raise InputError(f"{path} exists. Name another file, or pass --overwrite.")
            taken.add(path.resolve())

    def earlier_maps(self) -> list[Path]:
        found = self.memberships.glob(_MAPS) if self.memberships else ()
        return sorted(path for path in found if path.stem.removeprefix("cluster-").isdecimal())


def cluster_colours(picture: Picture, found: Segmentation, palette: bool) -> NDArray[np.uint8]:
    """(clusters, 3): each cluster's own colour, or distinct ones for a stack or if `palette`."""
    count = len(found.centres)
    if palette or picture.stacked:
        further = [colorsys.hsv_to_rgb(k * _GOLDEN % 1, 0.45 + 0.2 * (k % 3), 245 - 50 * (k % 4)) for k in range(count)]
        return np.array([*(list(bytes.fromhex(code)) for code in _DISTINCT), *further][:count], np.uint8)
    values = found.centres
    if picture.bands.dtype != np.uint8:  # scans seldom fill their 16 bits, and would be painted black
        values = 255 * (values - values.min()) / (np.ptp(values) or 1)
    return np.broadcast_to(values.round().clip(0, 255), (count, 3)).astype(np.uint8)


def write_pictures(found: Segmentation, colours: NDArray[np.uint8], outputs: Outputs) -> None:
    """Write every output. None appears until all are ready."""
    table = np.zeros((HIDDEN + 1, 4), np.uint8)
    table[: len(colours), :3] = colours
    table[: len(colours), 3] = 255
    painted = Image.fromarray(found.labels)
    painted.putpalette(table.tobytes(), "RGBA")
    stale = set(outputs.earlier_maps())
    with ExitStack() as drafts:

        def save(image: Image.Image, path: Path) -> None:
            image.save(drafts.enter_context(whole_file(path)), "PNG", compress_level=1)
            stale.discard(path)

        save(painted.convert("RGBA" if found.labels.max() == HIDDEN else "RGB"), outputs.painted)
        if outputs.labels:
            save(Image.fromarray(found.labels), outputs.labels)
        if outputs.memberships:
            for cluster, plane in enumerate(found.memberships()):
                grey = (plane * 255 + 0.5).astype(np.uint8)
                save(Image.fromarray(grey), outputs.memberships / f"cluster-{cluster}.png")
    for path in stale:
        path.unlink()
