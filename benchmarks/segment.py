"""Segmenting a 12-megapixel photograph beside scikit-fuzzy on its pixels."""

import argparse
import math
import tempfile
from pathlib import Path

import numpy as np
import skfuzzy
from PIL import Image
from sklearn.datasets import load_sample_image

from s2cfcm.segmentation.painting import Outputs, cluster_colours, write_pictures
from s2cfcm.segmentation.reading import read_picture
from s2cfcm.segmentation.segmenting import segment_image
from s2cfcm_common.arrays import Floats, Integers
from timing import best_seconds, cores, show

CLUSTERS = 5
PEER_SAMPLE = 100_000
PEER_ERROR = 0.005  # as in scikit-fuzzy's own example


def photograph(data: Path | None, pixels: float) -> Integers:
    """A small photograph enlarged, with sensor noise so that it has as many colours as a real one."""
    source = Image.open(data / "images/coffee.png") if data else Image.fromarray(load_sample_image("china.jpg"))
    side = round(math.sqrt(pixels / 12))
    large = np.asarray(source.convert("RGB").resize((4 * side, 3 * side), Image.Resampling.BICUBIC))
    noise = 3 * np.random.default_rng(0).standard_normal(large.shape, np.float32)
    return (large + noise).round().clip(0, 255).astype(np.uint8)


def objective(pixels: Floats, centres: Floats) -> float:
    return float((1 / (1 / np.maximum(((pixels[:, None] - centres) ** 2).sum(2), 1e-12)).sum(1)).sum())


def file_to_file(source: Path) -> None:
    picture = read_picture([source])
    found = segment_image(picture.bands, CLUSTERS, m=2)
    write_pictures(found, cluster_colours(picture, found, False), Outputs(source.with_suffix(".png")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="a folder with images/coffee.png; otherwise scikit-learn's photograph"
    )
    parser.add_argument("--scale", type=float, default=1.0, help="shrinks the photograph")
    options = parser.parse_args()
    image = photograph(options.data, 12e6 * options.scale)
    pixels = image.reshape(-1, 3).astype(np.float64)
    sample, held_out = pixels[np.random.default_rng(0).integers(len(pixels), size=(2, min(PEER_SAMPLE, len(pixels))))]
    with cores(1), tempfile.TemporaryDirectory() as folder:
        Image.fromarray(image).save(source := Path(folder, "photograph.jpg"), quality=95)
        # scikit-fuzzy would need minutes. Its iterations are counted on a sample, where it stops sooner
        # than on all pixels, and the cost of one is measured on all of them.
        centres, *_, iterations, _ = skfuzzy.cmeans(sample.T, CLUSTERS, 2, PEER_ERROR, 300, seed=0)
        seconds = best_seconds(
            {
                "pixels to labels": lambda: segment_image(image, CLUSTERS, m=2).labels,
                "JPEG to PNG": lambda: file_to_file(source),
                "one": lambda: skfuzzy.cmeans(pixels.T, CLUSTERS, 2, 0, 1, seed=0),
                "three": lambda: skfuzzy.cmeans(pixels.T, CLUSTERS, 2, 0, 3, seed=0),
            },
            repeats=2,
        )
    one, three = seconds.pop("one"), seconds.pop("three")
    peer = one + (iterations - 1) * (three - one) / 2
    quality = objective(held_out, segment_image(image, CLUSTERS, m=2).centres) / objective(held_out, centres)
    show(
        f"{len(pixels) / 1e6:.3g} megapixels into {CLUSTERS} clusters, one core",
        [
            "",
            "seconds",
            f"scikit-fuzzy, extrapolated to {iterations} iterations",
            "times as fast (goal 50)",
            "J ÷ its J",
        ],
        [[name, ours, peer, peer / ours, f"{quality:.4f}"] for name, ours in seconds.items()],
    )


if __name__ == "__main__":
    main()
