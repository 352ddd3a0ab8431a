"""TIFF files give the values that were written, the right way up."""

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from s2cfcm.segmentation.reading import read_picture
from s2cfcm.segmentation.segmenting import segment_image
from s2cfcm_common.errors import InputError

GREY = np.arange(0, 240, 10, np.uint8).reshape(4, 6)
RGB = np.dstack([GREY, GREY[::-1], 255 - GREY])
FOUR = np.dstack([RGB, GREY // 2 + 1])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "scan.tif"


def through(path, values, **options):
    tifffile.imwrite(path, values, **options)
    return read_picture([path])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("mode", "compression"), [("L", None), ("L", "tiff_lzw"), ("YCbCr", "tiff_lzw")])
def test_orientation(path, orientation, mode, compression):
    image = Image.fromarray(GREY).convert(mode)
    image.save(path, tiffinfo={274: orientation}, compression=compression)
    image.getexif()[274] = orientation
    upright = ImageOps.exif_transpose(image).convert("L")
    np.testing.assert_array_equal(read_picture([path]).bands[:, :, 0], upright)


@pytest.mark.parametrize("compression", [None, "lzw"])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("kind", ["i1", "i2", "u2", "i4", "u4", "u8", "f2", "f4", "f8"])
def test_each_type_in_each_byte_order(path, kind, order, compression):
    limits = np.finfo(kind) if kind[0] == "f" else np.iinfo(kind)
    values = np.array([[limits.min, 1, 2], [100, 3, limits.max]], kind)
    bands = through(path, values, byteorder=order, compression=compression).bands
    assert bands.dtype == kind
    np.testing.assert_array_equal(bands[:, :, 0], values)


@pytest.mark.parametrize("kind", ["u4", "f8"])
def test_small_differences_between_large_values_are_kept(kind):
    truth = GREY // 80
    found = segment_image(truth.astype(kind) * 10 + 4_000_000_000, 3)
    np.testing.assert_array_equal(found.labels, truth)
    np.testing.assert_allclose(found.centres[:, 0] - 4e9, [0, 10, 20], atol=0.01)


@pytest.mark.parametrize("planes", ["contig", "separate"])
@pytest.mark.parametrize(("photometric", "extra"), [("rgb", [0]), ("minisblack", [0, 0, 0]), ("rgb", [2])])
def test_a_fourth_band_is_kept(path, photometric, extra, planes):
    values = FOUR.astype(np.uint16) * 200
    stored = values if planes == "contig" else np.moveaxis(values, 2, 0)
    picture = through(path, stored, photometric=photometric, extrasamples=extra, planarconfig=planes)
    np.testing.assert_array_equal(picture.bands, values)
    assert picture.stacked


def test_alpha_leaves_pixels_out_and_is_named_if_it_is_graded(path, capsys):
    alpha = np.where(GREY < 50, GREY, 255)
    picture = through(path, np.dstack([RGB, alpha]), photometric="rgb", extrasamples=[2])
    np.testing.assert_array_equal(picture.bands, RGB)
    np.testing.assert_array_equal(picture.shown, GREY > 0)
    assert "band 4 is marked as alpha, so it is not clustered" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        *(("RGB", name) for name in ("tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg", "lzma", "zstd")),
        *(("1", name) for name in (None, "group3", "group4", "tiff_ccitt")),
        *((mode, None) for mode in ("P", "CMYK", "LAB", "LA")),
        *((mode, "jpeg") for mode in ("L", "YCbCr", "CMYK")),
    ],
)
def test_what_pillow_writes_is_read_as_pillow_reads_it(path, mode, compression):
    Image.fromarray(RGB.repeat(8, 0).repeat(8, 1)).convert(mode).save(path, compression=compression)
    with Image.open(path) as image:
        expected = np.atleast_3d(image.convert("L" if mode in ("1", "L", "LA") else "RGB"))
    np.testing.assert_allclose(read_picture([path]).bands.astype(int), expected, atol=2 * (compression == "jpeg"))


def test_white_may_be_zero(path):
    np.testing.assert_array_equal(through(path, GREY, photometric="miniswhite").bands[:, :, 0], 255 - GREY)


def test_a_thumbnail_is_no_band_and_a_mask_leaves_pixels_out(path):
    with tifffile.TiffWriter(path) as file:
        file.write(GREY)
        file.write(GREY[::2, ::2], subfiletype=1)
        file.write(GREY > 50, subfiletype=4, photometric="mask")
    picture = read_picture([path])
    np.testing.assert_array_equal(picture.bands, GREY[:, :, None])
    np.testing.assert_array_equal(picture.shown, GREY > 50)


@pytest.mark.parametrize("compression", [None, "lzw"])
@pytest.mark.parametrize("share", [0.001, 0.3, 0.5, 0.8])
def test_a_file_cut_short_is_refused(path, compression, share):
    pages = np.random.default_rng(0).integers(256, size=(2, 60, 60), dtype=np.uint8)
    tifffile.imwrite(path, pages, compression=compression)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=r"scan\.tif cannot be read"):
        read_picture([path])
