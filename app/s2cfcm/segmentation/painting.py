"""A segmentation as pictures on disk."""

import colorsys
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from s2cfcm.segmentation.maps import map_path, mark, own_maps
from s2cfcm.segmentation.reading import Picture
from s2cfcm.segmentation.segmenting import HIDDEN, Segmentation
from s2cfcm_common.errors import InputError
from s2cfcm_common.storage import in_the_way, whole_file

# Okabe and Ito's colours, which the colour-blind can tell apart, from dark to light.
_DISTINCT = ("000000", "0072b2", "d55e00", "009e73", "cc79a7", "56b4e9", "e69f00", "f0e442")
_GOLDEN = 0.618034


@dataclass(frozen=True)
class Outputs:
    painted: Path
    labels: Path | None = None
    memberships: Path | None = None  # a folder

    @property
    def files(self) -> list[Path]:
        """Return the output files that the user named."""
        return [self.painted, self.labels] if self.labels else [self.painted]

    def require_free(self, inputs: Sequence[Path], overwrite: bool) -> None:
        for path in self.files:
            if path.suffix.lower() != ".png" or path.is_dir():
                raise InputError(f"{path} is not the name of a PNG file. Name a file that ends in .png.")
        taken = {path.resolve() for path in inputs}
        for path in (*self.files, *self.earlier_maps()):
            if path.resolve() in taken:
                raise InputError(f"{path} is an input or another output. Name another file.")
            if path.exists() and not overwrite:
                raise InputError(f"{path} exists. Name another file, or pass --overwrite.")
            taken.add(path.resolve())

    def earlier_maps(self) -> list[Path]:
        return own_maps(self.memberships) if self.memberships else []

    def new_maps(self, clusters: int, earlier: Sequence[Path]) -> list[Path]:
        """Return the maps' paths. They may replace the `earlier` ones, and no other file."""
        if not self.memberships:
            return []
        paths = [map_path(self.memberships, cluster) for cluster in range(clusters)]
        named = {path.resolve() for path in self.files}
        for path in paths:
            if path.resolve() in named:
                raise InputError(f"{path} is also the name of a membership map. Name another file.")
            if os.path.lexists(path) and path not in earlier:
                raise in_the_way(path)
        return paths


def cluster_colours(picture: Picture, found: Segmentation, palette: bool) -> NDArray[np.uint8]:
    """Return (clusters, 3): each cluster's own colour, or distinct ones for a stack or if `palette`."""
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
    earlier = outputs.earlier_maps()
    maps = outputs.new_maps(len(colours), earlier)
    with ExitStack() as drafts:

        def save(image: Image.Image, path: Path, note: PngInfo | None = None) -> None:
            image.save(drafts.enter_context(whole_file(path)), "PNG", compress_level=1, pnginfo=note)

        save(painted.convert("RGBA" if found.labels.max() == HIDDEN else "RGB"), outputs.painted)
        if outputs.labels:
            save(Image.fromarray(found.labels), outputs.labels)
        if maps:
            for path, plane in zip(maps, found.memberships(), strict=True):
                grey = Image.fromarray((plane * 255 + 0.5).astype(np.uint8))
                save(grey, path, mark(grey))
    for path in set(earlier) - set(maps):
        path.unlink()
