"""Pictures as input, against what Pillow makes of the same files."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps


def noise(*shape, most=255):
    return np.random.default_rng(0).integers(0, most, shape, np.uint8 if most < 256 else np.uint16, endpoint=True)


def photo(height=37, width=50):
    return Image.fromarray(noise(9, 12, 3)).resize((width, height), Image.BICUBIC)


def encoded(image, kind, orientation=None, **options):
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(height, width, depth, colour, rows, interlaced=0, after=b""):
    """For the kinds that Pillow reads but does not write."""
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced))
    data = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)))
    return b"\x89PNG\r\n\x1a\n" + header + data + after + chunk(b"IEND", b"")


def interlaced_png(pixels):
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    return png(*pixels.shape[:2], 8, 2, [row for y, x, dy, dx in passes for row in pixels[y::dy, x::dx]], 1)


def every_kind():
    little_endian_exif = b"II*\0" + struct.pack("<IHHHIII", 8, 1, 0x0112, 3, 1, 6, 0)
    profile = "Raw profile type exif\0\nexif\n      32\n" + (b"Exif\0\0" + little_endian_exif).hex("\n", -20)
    exif_as_text = chunk(b"tEXt", profile.encode())
    xmp = b'<rdf:Description tiff:Orientation="8"/>'
    return {
        **{f"{mode}.png": encoded(photo().convert(mode), "png") for mode in ("1", "L", "P", "RGB")},
        **{f"{mode}.JPG": encoded(photo().convert(mode), "jpeg") for mode in ("L", "RGB")},
        **{f"turned {n}.{kind}": encoded(photo(), kind, n) for n in range(1, 10) for kind in ("jpeg", "png")},
        **{f"subsampled {n}.jpg": encoded(photo(), "jpeg", subsampling=n) for n in (0, 1)},
        **{f"alpha {n}.png": encoded(Image.fromarray(noise(5, 7, n)), "png") for n in (2, 4)},
        **{f"deep {kind}.png": png(5, 7, 16, kind, noise(5, 7, n, most=65535)) for kind, n in ((2, 3), (4, 2), (6, 4))},
        "deep grey.png": encoded(Image.fromarray(noise(5, 7, most=400)), "png", transparency=7),
        "two bits.png": png(5, 8, 2, 0, noise(5, 2)),
        "transparent palette.png": encoded(photo().quantize(16), "png", transparency=3),
        "interlaced.png": interlaced_png(noise(11, 13, 3)),
        "late exif.png": png(5, 7, 8, 2, noise(5, 7, 3), after=chunk(b"eXIf", little_endian_exif)),
        "exif as text.png": png(5, 7, 8, 2, noise(5, 7, 3), after=exif_as_text),
        "exif after notes.png": png(5, 7, 8, 2, noise(5, 7, 3), after=60 * chunk(b"tEXt", b"a\0b") + exif_as_text),
        "xmp.png": png(5, 7, 8, 2, noise(5, 7, 3), after=chunk(b"iTXt", b"XML:com.adobe.xmp" + bytes(5) + xmp)),
        "xmp.jpg": encoded(photo(), "jpeg", xmp=xmp),
        "exif over xmp.jpg": encoded(photo(), "jpeg", 1, xmp=xmp),
        "progressive.jpg": encoded(photo(), "jpeg", progressive=True),
        "inks.jpg": encoded(Image.fromarray(noise(9, 12, 4), "CMYK"), "jpeg"),
        "misnamed.jpg": encoded(photo(), "png"),
    }


def opened(path, mode="RGB"):
    return ImageOps.exif_transpose(Image.open(path)).convert(mode)


@pytest.fixture
def folder(ingot):
    def fill(files, name="photos"):
        Path(name).mkdir()
        for file, contents in files.items():
            Path(name, file).write_bytes(contents)
        return Path(name)

    return fill


@pytest.fixture
def tensor_for(ingot, save_model):
    """What an input of that type gets from a picture."""

    def run(declared, image, *flags):
        image.save("photo.png")
        model = save_model(f"g ({declared} x) => ({declared} y) {{ y = Identity(x) }}")
        ingot("run", model, "--device", "cpu", "--input", "photo.png", "-o", "out", *flags)
        return np.load("out/output_0.npy")

    return run


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("mode", "channels"), [("RGB", 3), ("L", 1)])
def test_each_kind_in_a_folder_gives_pillows_bytes(ingot, save_model, folder, mode, channels):
    files = every_kind()
    photos = folder(files | {"._hidden.jpg": b"junk", "labels.txt": b"junk"})
    model = save_model(f"g (uint8[h,w,{channels}] x) => (uint8[h,w,{channels}] y) {{ y = Identity(x) }}")
    result = ingot("run", model, "--device", "cpu", "--input", photos, "-o", "out")
    assert sorted(path.name for path in Path("out").iterdir()) == sorted(files)
    assert result.stderr.count("clipped to 255") == 1
    for name in files:
        expected = np.atleast_3d(opened(photos / name, mode))
        np.testing.assert_array_equal(np.load(f"out/{name}/output_0.npy"), expected, name, strict=True)


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@pytest.mark.parametrize(("height", "width"), [(8, 11), (90, 131), (37, 20), (64, 2), (10, 45), (30, 60)])
def test_resizing_gives_pillows_bytes(tensor_for, interpolation, height, width):
    image = Image.fromarray(noise(37, 50, 3))
    expected = image.resize((width, height), Image.Resampling[interpolation.upper()])
    np.testing.assert_array_equal(
        tensor_for(f"uint8[{height},{width},3]", image, "--interpolation", interpolation), expected
    )


def test_imagenets_recipe(tensor_for):
    flags = ["--resize", "crop:32", "--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225"]
    pixels = np.float32(photo().resize((43, 32), Image.BILINEAR))[2:30, 8:36] / 255
    expected = (pixels - np.float32([0.485, 0.456, 0.406])) / np.float32([0.229, 0.224, 0.225])
    np.testing.assert_array_equal(tensor_for("float[n,3,28,28]", photo(), *flags), expected.transpose(2, 0, 1)[None])


def test_cropping_padding_and_free_sizes_keep_proportions(tensor_for):
    tall, small = photo(40, 20), np.array(photo(40, 20).resize((10, 20), Image.BILINEAR))
    np.testing.assert_array_equal(tensor_for("uint8[10,10,3]", tall, "--resize", "crop"), small[5:15])
    for flag, grey in (("pad", 114), ("pad:0", 0)):
        padded = np.pad(small, [(0, 0), (2, 3), (0, 0)], constant_values=grey)
        np.testing.assert_array_equal(tensor_for("uint8[20,15,3]", tall, "--resize", flag), padded)
    np.testing.assert_array_equal(tensor_for("uint8[20,w,3]", tall), small)
    np.testing.assert_array_equal(tensor_for("uint8[n,h,w,3]", tall, "--shapes", "x:2x20x10x3"), [small, small])


def test_caffes_recipe_in_half_precision(tensor_for):
    found = tensor_for("float16[1,h,w,3]", photo(), "--channels", "bgr", "--divisor", "1", "--mean", "104,117,-123")
    np.testing.assert_array_equal(found, np.float16(np.int32(photo())[None, ..., ::-1] - [104, 117, -123]), strict=True)


def test_pictures_go_with_arrays_and_with_each_other(ingot, save_model, folder):
    graph = (
        "g (float[1,3,2,2] a, int64[1] axes, float[1,3,2,2] b) => (float[] y) { d = Sub(a, b)  y = ReduceMax(d, axes) }"
    )
    plain = {grey: encoded(Image.new("L", (5, 5), grey), "png") for grey in (10, 30, 70)}
    left, right = folder({"1.png": plain[30], "2.png": plain[70]}, "left"), folder({"x.png": plain[10]}, "right")
    np.save("which.npy", [1])
    words = ["run", save_model(graph), "--device", "cpu", "--divisor", "1", "-o", "out", "--input", left, "which.npy"]
    ingot(*words, right / "x.png")
    assert [np.load(f"out/{n}.png/output_0.npy").tolist() for n in (1, 2)] == [[[[[d] * 2] * 2]] for d in (20, 60)]
    assert "go in pairs, but there are 2 and 1" in ingot.error(*words, right)


@pytest.mark.parametrize("batch", ["n", 2])
def test_a_folder_calibrates_as_its_arrays_do(ingot, save_model, folder, batch):
    graph = f"g (float[{batch},3,8,8] x) => (float[] y) <float[1,3,1,1] w = {{1, 2, 3}}> {{ y = Conv(x, w) }}"
    photos = folder(
        {f"{most}.jpg": encoded(Image.fromarray(noise(20, 30, 3, most=most)), "jpeg") for most in (20, 60, 99)}
    )
    pixels = [np.float32(opened(path).resize((8, 8), Image.BILINEAR)) for path in [*photos.iterdir()] * 2]
    np.save("samples.npy", (np.stack(pixels).transpose(0, 3, 1, 2) / 255 - 0.1) / 0.5)
    words = [
        "build",
        save_model(graph),
        "-o",
        "e",
        "--device",
        "cpu",
        "--precision",
        "int8",
        "--calibration-method",
        "minmax",
    ]
    ingot(*words, "--calibration", photos, "--calibration-cache", "found", "--mean", "0.1", "--std", "0.5")
    ingot(*words, "--calibration", "samples.npy", "--calibration-cache", "expected")
    assert "\nx: " in Path("found").read_text()
    assert Path("found").read_text() == Path("expected").read_text()


def test_verify_reports_the_worst_picture_of_a_folder(ingot, save_model, folder):
    graph = "g (float[1,1,1,16] x) => (float[] y) <float[16,8] w = {" + "1, " * 127 + "1}> { y = MatMul(x, w) }"
    greys = {"a.png": 50, "b.png": 255, "c.png": 60}
    photos = folder({name: encoded(Image.new("L", (8, 8), grey), "png") for name, grey in greys.items()})
    words = ["verify", save_model(graph), "--device", "cpu", "--precision", "int8", "--range", "x=0.3", "--input"]
    ingot(*words, photos / "a.png")
    result = ingot.attempt(*words, photos)
    assert result.returncode == 1
    assert "The worst of 3 pictures is b.png" in result.stdout


JPEG, PNG = encoded(photo(), "jpeg"), encoded(photo(), "png")
SIZES = JPEG.index(b"\xff\xc0") + 5
PROGRESSIVE = encoded(photo(), "jpeg", progressive=True)
SCAN = PROGRESSIVE.index(b"\xff\xda")
TABLES = PROGRESSIVE.index(b"\xff\xc4", SCAN)
LONG_NOTE = chunk(b"zTXt", b"a\0\0" + zlib.compress(b"b" * 2**20))
DAMAGED = {
    "short.jpg": (JPEG[:-200], "Premature end of JPEG file"),
    "gap.jpg": (JPEG[:-300] + JPEG[-2:], "premature end of data segment"),
    "header.jpg": (JPEG[:3] + bytes(50), "cannot be decoded as JPEG"),
    "huge.jpg": (JPEG[:SIZES] + struct.pack(">HH", 60000, 60000) + JPEG[SIZES + 4 :], "60000x60000 pixels"),
    "scans.jpg": (PROGRESSIVE[:SCAN] + PROGRESSIVE[SCAN:TABLES] * 200 + PROGRESSIVE[TABLES:], "more than 100 scans"),
    "short.png": (PNG[:-200], "the file ends too soon"),
    "changed.png": (PNG[:200] + b"junk" + PNG[204:], "cannot be decoded as PNG"),
    "huge.png": (png(900_000, 900_000, 8, 2, []), "900000x900000 pixels"),
    "notes.png": (png(1, 1, 8, 0, noise(1, 1), after=70 * LONG_NOTE), "it has too much text"),
    "text.png": (b"hello", "not a JPEG or PNG picture"),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_or_huge_picture_is_refused_by_name(ingot, digits, folder, name):
    contents, words = DAMAGED[name]
    photos = folder({name: contents})
    for flags in (["run", digits, "--input"], ["build", digits, "-o", "e", "--precision", "int8", "--calibration"]):
        message = ingot.error(*flags, photos, "--device", "cpu")
        assert name in message
        assert words in message


@pytest.mark.parametrize(
    ("declared", "flags", "status", "words"),
    [
        ("float[n,64]", [], 1, "three axes"),
        ("float[n,5,8,8]", [], 1, "1 or 3 channels"),
        ("int64[n,3,8,8]", [], 1, "floats or uint8"),
        ("uint8[n,3,8,8]", ["--mean", "0.5"], 1, "leave out"),
        ("float[n,1,8,8]", ["--std", "1,2,3"], 1, "take one number"),
        ("float[n,3,8,8]", ["--std", "0"], 2, "positive number"),
        ("float[n,3,8,8]", ["--mean", "1,2"], 2, "or three"),
        ("float[n,3,8,8]", ["--resize", "pad:256"], 2, "pad:GREY"),
        ("float[n,3,8,8]", ["--resize", "crop:999999"], 1, "outside the limits"),
    ],
)
def test_an_input_or_a_flag_that_does_not_suit_is_refused(ingot, save_model, declared, flags, status, words):
    photo().save("photo.png")
    model = save_model(f"g ({declared} x) => ({declared} y) {{ y = Identity(x) }}")
    assert words in ingot.error("run", model, "--input", "photo.png", *flags, status=status)
