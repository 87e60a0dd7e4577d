import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from jaxtex.errors import InputError
from jaxtex.io.images import read_image, read_with_resolution

RGB = np.random.default_rng(0).integers(0, 256, (21, 30, 3), np.uint8)


@pytest.mark.parametrize("shape", [(4, 6), (4, 6, 3)])
def test_16_bit_values_are_kept(tmp_path, shape):
    image = np.resize(np.uint16([256, 1000, 4095]), shape)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(image))
    tifffile.imwrite(tmp_path / "little.tif", image, byteorder="<")
    tifffile.imwrite(tmp_path / "big.tif", image, byteorder=">")
    tifffile.imwrite(tmp_path / "tiff-in-disguise.png", image)
    for file in tmp_path.iterdir():
        assert_array_equal(read_image(file), image, strict=True)


def test_16_bit_pnm_is_kept_or_refused(tmp_path):
    samples = np.array([256, 1000, 4095], ">u2").tobytes()
    (tmp_path / "a.pgm").write_bytes(b"P5 3 1 65535\n" + samples)
    (tmp_path / "a.ppm").write_bytes(b"P6 1 1 65535\n" + samples)
    assert_array_equal(read_image(tmp_path / "a.pgm"), np.uint16([[256, 1000, 4095]]), strict=True)
    with pytest.raises(InputError, match="16-bit colour PPM"):
        read_image(tmp_path / "a.ppm")


@pytest.mark.parametrize(
    "kind", ["RGBA.png", "RGBA.tif", "LA.png", "LA.tif", "P.png", "P.tif", "P.gif", "P.bmp",
             "CMYK.tif", "CMYK.jpg", "RGB.ppm", "RGB.bmp", "RGB.webp", "1.png", "1.bmp"]
)  # fmt: skip
def test_every_mode_reads_as_the_plain_image(tmp_path, kind):
    mode = kind.split(".")[0]
    Image.fromarray(RGB).convert(mode).save(tmp_path / kind)
    plain = Image.open(tmp_path / kind).convert("L" if mode in ("LA", "1") else "RGB")
    assert_array_equal(read_image(tmp_path / kind), np.array(plain), strict=True)


def test_cmyk_with_black_ink_equals_pillows(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([RGB, RGB[::-1, :, 0]]), photometric="separated")
    expected = np.array(Image.open(tmp_path / "a.tif").convert("RGB"))
    assert_array_equal(read_image(tmp_path / "a.tif"), expected)


def test_a_jpeg_tiff_and_a_tiff_with_a_unit_axis(tmp_path):
    flat = np.full((32, 32, 3), (200, 40, 90), np.uint8)
    tifffile.imwrite(tmp_path / "jpeg.tif", flat, compression="jpeg")
    tifffile.imwrite(tmp_path / "one.tif", RGB[None, ..., 0])
    np.testing.assert_allclose(read_image(tmp_path / "jpeg.tif"), flat, atol=3)
    assert_array_equal(read_image(tmp_path / "one.tif"), RGB[..., 0], strict=True)


@pytest.mark.parametrize("compression", ["lzw", "zlib"])
@pytest.mark.parametrize("channels", [2, 4, 5])
@pytest.mark.parametrize("dtype", [np.float32, np.uint16])
def test_tiffs_keep_every_channel(tmp_path, compression, channels, dtype):
    image = np.random.default_rng(1).uniform(0, 5000, (12, 17, channels)).astype(dtype)
    planes = np.moveaxis(image, -1, 0)
    for name, (data, options) in {
        "interleaved": (image, {"planarconfig": "contig", "photometric": "minisblack"}),
        "planar": (planes, {"planarconfig": "separate", "photometric": "minisblack"}),
        "plain": (image, {"photometric": "rgb"} if channels == 4 else {}),
        "imagej": (planes, {"imagej": True, "metadata": {"axes": "CYX"}}),
        "ome": (planes, {"ome": True, "metadata": {"axes": "CYX"}}),
    }.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", data, compression=compression, **options)
        assert_array_equal(read_image(tmp_path / f"{name}.tif"), image, name, strict=True)


def test_further_pages_are_refused(tmp_path):
    first, second = Image.fromarray(RGB), Image.fromarray(255 - RGB)
    first.save(tmp_path / "same.tif", save_all=True, append_images=[second])
    first.save(tmp_path / "mixed.tif", save_all=True, append_images=[second.resize((9, 9))])
    first.save(tmp_path / "halved.tif", save_all=True, append_images=[second.reduce(2)])
    first.save(tmp_path / "film.gif", save_all=True, append_images=[second])
    tifffile.imwrite(tmp_path / "stack.tif", np.zeros((5, 20, 20), np.uint8))
    tifffile.imwrite(tmp_path / "z.tif", RGB[..., 0] + RGB[:3, :1, :1], imagej=True,
                     metadata={"axes": "ZYX"})  # fmt: skip
    for file in tmp_path.iterdir():
        with pytest.raises(InputError, match=rf"{file.name}: .*(multi-page|several frames)"):
            read_image(file)


def test_a_thumbnail_is_not_a_page(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(RGB, metadata=None)
        tiff.write(RGB[:5, :9], subfiletype=1, metadata=None)
    assert_array_equal(read_image(tmp_path / "a.tif"), RGB)


def test_pngsuite_equals_opencv_and_pillow(shared):
    files = sorted((shared / "data/pngsuite").glob("*.png"))
    assert len(files) == 161
    for file in files:
        is_grey = file.name[4] in "04" and file.name[:4] != "exif"
        if file.stem.endswith("16"):
            colours = np.atleast_3d(cv2.imread(str(file), cv2.IMREAD_UNCHANGED))
            expected = colours[..., 0] if is_grey else colours[..., 2::-1]
        else:
            colours = np.array(Image.open(file).convert("RGBA"))
            expected = colours[..., 0] if is_grey else colours[..., :3]
        assert_array_equal(read_image(file), expected, file.name, strict=True)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_shared_orientations_come_upright(shared, orientation):
    folder = shared / "data/orientation"
    fax = np.array(Image.open(folder / "g4_orientation_1.tif").convert("L"))
    # The files themselves differ in a few pixels.
    assert (read_image(folder / f"g4_orientation_{orientation}.tif") == fax).mean() > 0.995
    photo = read_image(folder / f"hopper_orientation_{orientation}.jpg")
    assert np.abs(photo.astype(int) - read_image(folder / "hopper.jpg")).mean() < 5


@pytest.mark.parametrize("orientation", range(1, 9))
def test_png_orientation_equals_pillows(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(RGB).save(tmp_path / "a.png", exif=exif, dpi=(127, 254))
    image, resolution = read_with_resolution(tmp_path / "a.png")
    assert_array_equal(image, ImageOps.exif_transpose(Image.open(tmp_path / "a.png")))
    assert resolution[:2] == pytest.approx((127, 254) if orientation < 5 else (254, 127))


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg", "bmp"])
def test_a_cut_file_is_refused_by_name(tmp_path, suffix):
    file = tmp_path / f"a.{suffix}"
    Image.fromarray(RGB).save(file)
    whole = file.read_bytes()
    for length in (0, 3, 9, 40, len(whole) // 2, len(whole) - 40):
        file.write_bytes(whole[:length])
        with pytest.raises(InputError, match=file.name):
            read_image(file)


def test_limits_are_checked_from_the_header(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.png")
    png = bytearray((tmp_path / "a.png").read_bytes())
    png[16:24] = struct.pack(">II", 100_000, 100_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "a.png").write_bytes(png)
    (tmp_path / "a.pgm").write_bytes(b"P5 100000 100000 255\n")
    for tag, value in ("ImageWidth", 2**31), ("SamplesPerPixel", 999):
        tifffile.imwrite(tmp_path / f"{tag}.tif", RGB[..., 0])
        with tifffile.TiffFile(tmp_path / f"{tag}.tif", mode="r+b") as tiff:
            tiff.pages.first.tags[tag].overwrite(value)
    for file in tmp_path.iterdir():
        with pytest.raises(InputError, match="past the limit"):
            read_image(file)


def test_pillows_own_limit_neither_applies_nor_changes(tmp_path, monkeypatch):
    Image.fromarray(RGB).save(tmp_path / "a.bmp")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert_array_equal(read_image(tmp_path / "a.bmp"), RGB)
    assert Image.MAX_IMAGE_PIXELS == 10
