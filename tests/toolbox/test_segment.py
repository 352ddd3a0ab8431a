import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import adjusted_rand_score
from typer.testing import CliRunner

from s2cfcm.commands import app
from s2cfcm.estimators.classical import FuzzyCMeans
from s2cfcm.segmentation import reading
from s2cfcm.segmentation.segmenting import HIDDEN, segment_image
from s2cfcm_common.errors import InputError

RINGS = np.digitize(np.hypot(*np.ogrid[-30:30, -40:40]), [12, 24])
COLOURS = np.array([(30, 30, 120), (200, 40, 40), (220, 220, 120)])


def noisy(levels, noise, dtype=np.uint8):
    clean = np.asarray(levels)[RINGS]
    return np.random.default_rng(0).normal(clean, noise).clip(0, np.iinfo(dtype).max).round().astype(dtype)


def segment(*arguments):
    result = CliRunner().invoke(app, ["segment", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def read(path):
    with Image.open(path) as image:
        return np.asarray(image)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(noisy(COLOURS, 5)).save("photo.png")
    return tmp_path


def test_a_photograph_is_painted_in_its_clusters_colours(folder):
    assert "3 clusters" in segment("photo.png", "--out", "out.png", "--numbers", "labels.png", "--memberships", "maps")
    assert np.abs(read("out.png") - COLOURS[RINGS]).max() <= 1
    np.testing.assert_array_equal(read("labels.png"), RINGS)
    maps = np.stack([read(f"maps/cluster-{k}.png") for k in range(3)])
    np.testing.assert_array_equal(maps.argmax(0), RINGS)
    assert np.abs(maps.sum(0, dtype=int) - 255).max() <= 1
    segment("photo.png", "--out", "out.png", "--memberships", "maps", "--clusters", 2, "--overwrite")
    assert len(list((folder / "maps").iterdir())) == 2


def test_distinct_colours_stand_in_for_pixels():
    image = noisy(COLOURS, 30) // 16 * 16
    found = segment_image(image, 3, m=2)
    direct = FuzzyCMeans(3, m=2, init=COLOURS).fit(image.reshape(-1, 3))
    np.testing.assert_allclose(found.centres, direct.cluster_centers_, atol=0.05)
    np.testing.assert_allclose(np.dstack(list(found.memberships())).reshape(-1, 3), direct.memberships_, atol=2e-3)


@pytest.mark.parametrize("kind", ["L.png", "LA.png", "P.png", "P.gif", "RGBA.png", "CMYK.tif", "I.tif", "F.tif"])
def test_each_kind_of_pixel(kind):
    Image.fromarray(COLOURS.astype(np.uint8)[RINGS]).convert(kind.split(".")[0], dither=Image.Dither.NONE).save(kind)
    segment(kind, "--out", "out.png", "--numbers", "labels.png")
    np.testing.assert_array_equal(read("labels.png"), RINGS)
    assert len(np.unique(read("out.png").reshape(-1, 3), axis=0)) == 3


@pytest.mark.parametrize(("name", "order"), [("deep.png", "<u2"), ("deep.tif", ">u2")])
def test_sixteen_bits_are_kept_and_a_hot_pixel_ignored(name, order):
    scan = noisy([1030, 1130, 1230], 4, np.uint16)
    scan[0, 0] = 1900
    Image.fromarray(scan.astype(order)).save(name)
    segment(name, "--out", "out.png", "--numbers", "labels.png")
    np.testing.assert_array_equal(read("labels.png"), RINGS)
    assert np.ptp(read("out.png")) > 150


def test_bands_in_different_units_as_files_or_pages():
    bands = [Image.fromarray(noisy([10, 60, 60], 2)), Image.fromarray(noisy([900, 900, 40_000], 900, np.uint16))]
    bands[0].save("both.tif", save_all=True, append_images=bands[1:])
    bands[0].save("t1.png")
    bands[1].save("t2.png")
    segment("t1.png", "t2.png", "--out", "files.png", "--numbers", "labels.png")
    segment("both.tif", "--out", "pages.png")
    np.testing.assert_array_equal(read("labels.png"), RINGS)
    np.testing.assert_array_equal(read("files.png"), read("pages.png"))
    assert np.ptp(read("files.png"), axis=2).max() > 100


def test_transparent_pixels_are_left_out():
    Image.fromarray(np.dstack([noisy(COLOURS, 5), (RINGS < 2) * np.uint8(255)])).save("cut.png")
    assert "2 clusters" in segment("cut.png", "--out", "out.png", "--numbers", "labels.png", "--smooth", 1)
    np.testing.assert_array_equal(read("labels.png") == HIDDEN, RINGS == 2)
    np.testing.assert_array_equal(read("out.png")[:, :, 3] == 0, RINGS == 2)


def test_a_camera_s_orientation_is_followed():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(noisy(COLOURS, 5)).save("turned.jpg", exif=exif)
    segment("turned.jpg", "--out", "out.png")
    assert read("out.png").shape == (80, 60, 3)


def test_smoothing_mends_a_noisy_scan():
    scan = noisy([60, 130, 200], 30)
    rough, smooth = (segment_image(scan, 3, smooth=radius).labels.ravel() for radius in (0, 2))
    assert adjusted_rand_score(RINGS.ravel(), rough) < 0.6
    assert adjusted_rand_score(RINGS.ravel(), smooth) > 0.9


def test_pixels_that_are_not_numbers_are_left_out():
    found = segment_image(np.where(RINGS == 1, np.nan, RINGS), "auto")
    np.testing.assert_array_equal(found.labels, np.array([0, HIDDEN, 1])[RINGS])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("photo.png flat.png", "flat.png is 5 × 4 pixels, but photo.png is 80 × 60"),
        ("flat.png", "flat.png: All pixels are equal"),
        ("clear.png", "transparent"),
        ("three.png --clusters 4", "only 3 colours"),
        ("absent.png", "absent.png cannot be read: No such file"),
        ("text.png", "not an image"),
        ("cut.png", "cut.png cannot be read"),
        ("photo.png --clusters many", "whole number or auto"),
        ("photo.png --clusters 0", "from 1 to 255"),
        ("photo.png --smooth -1", "from 0 to 25"),
        ("photo.png --fuzzifier 1", "above 1"),
        ("photo.png --numbers flat.png", "pass --overwrite"),
        ("photo.png --numbers photo.png --overwrite", "is an input"),
        ("photo.png --numbers labels.jpg", "ends in .png"),
        ("photo.png --numbers flat.png/labels.png", "cannot be written"),
    ],
)
def test_bad_input_leaves_nothing(folder, arguments, message):
    Image.new("L", (5, 4), 7).save("flat.png")
    Image.new("RGBA", (5, 4)).save("clear.png")
    Image.fromarray(RINGS.astype(np.uint8)).save("three.png")
    (folder / "text.png").write_text("a,b\n1,2\n")
    (folder / "cut.png").write_bytes((folder / "photo.png").read_bytes()[:2000])
    before = set(folder.iterdir())
    with pytest.raises(InputError, match=message):
        segment(*arguments.split(), "--out", "out.png")
    assert set(folder.iterdir()) == before


def test_too_large_an_image_is_refused(monkeypatch):
    monkeypatch.setattr(reading, "MAX_PIXELS", 1000)
    with pytest.raises(InputError, match=r"80 × 60.*scale it down"):
        segment("photo.png", "--out", "out.png")
