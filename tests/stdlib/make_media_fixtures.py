"""Writes media/: images and archives in their ordinary variants, and what Pillow reads in them."""

import io
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

FOLDER = Path(__file__).with_name("media")
ROWS, COLUMNS = 13, 19
# The first row and column of each pass of an interlaced PNG, and the steps between them.
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
ADAM7 += [(1, 0, 2, 1)]


def deep_samples():
    """Returns u16[rows, columns, 4] without any symmetry."""
    y, x = np.mgrid[:ROWS, :COLUMNS]
    planes = [
        x * 3400 + y * 7,
        y * 5000 + x * 11,
        (x * y * 290) % 65536,
        65535 - x * 2000 - y * 900,
    ]
    return np.stack(planes, -1).astype(np.uint16)


def png(samples, interlaced=False):
    """Pillow writes neither interlaced files nor colours of 16 bits."""

    def chunk(name, data):
        return (
            struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        )

    kind = {1: 0, 2: 4, 3: 2, 4: 6}[samples.shape[2]]
    stored = samples.astype(samples.dtype.newbyteorder(">"))
    passes = ADAM7 if interlaced else [(0, 0, 1, 1)]
    lines = [b"\0" + row.tobytes() for y, x, dy, dx in passes for row in stored[y::dy, x::dx]]
    header = struct.pack(">IIBBBBB", COLUMNS, ROWS, 8 * samples.itemsize, kind, 0, 0, interlaced)
    chunks = [(b"IHDR", header), (b"IDAT", zlib.compress(b"".join(lines))), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*each) for each in chunks)


def saved(image, form, **options):
    stream = io.BytesIO()
    image.save(stream, form, **options)
    return stream.getvalue()


def exif(orientation, order=">"):
    mark = b"MM" if order == ">" else b"II"
    return (
        b"Exif\0\0"
        + mark
        + struct.pack(f"{order}HIHHHIHHI", 42, 8, 1, 274, 3, 1, orientation, 0, 0)
    )


def eight_bit_files(samples):
    rgba = Image.fromarray(samples)
    rgb, grey = rgba.convert("RGB"), rgba.convert("L")
    plain = saved(rgb, "JPEG")
    inks = Image.frombytes("CMYK", rgba.size, samples.tobytes())
    return {
        "rgb.png": saved(rgb, "PNG"),
        "rgba.png": saved(rgba, "PNG"),
        "grey.png": saved(grey, "PNG"),
        "grey-alpha.png": saved(rgba.convert("LA"), "PNG"),
        "one-bit.png": saved(grey.convert("1"), "PNG"),
        "palette.png": saved(rgb.quantize(100), "PNG"),
        "palette-four-bits.png": saved(rgb.quantize(16), "PNG", bits=4),
        "palette-alpha.png": saved(rgba.quantize(50), "PNG"),
        "colour-key.png": saved(rgb, "PNG", transparency=rgb.getpixel((2, 3))),
        "interlaced.png": png(samples, interlaced=True),
        "profile.png": saved(rgb, "PNG", icc_profile=b"not a profile"),
        "turned.png": saved(rgb, "PNG", exif=exif(6)),
        "animated.png": saved(rgb, "PNG", save_all=True, append_images=[rgb.rotate(180)]),
        "really-png.jpg": saved(rgb, "PNG"),
        "420.jpg": plain,
        "422.jpg": saved(rgb, "JPEG", subsampling=1),
        "444.jpg": saved(rgb, "JPEG", subsampling=0, quality=95, optimize=True),
        "rgb.jpg": saved(rgb, "JPEG", keep_rgb=True),
        "grey.jpg": saved(grey, "JPEG"),
        "progressive.jpg": saved(rgb, "JPEG", progressive=True),
        "restarts.jpg": saved(rgb, "JPEG", restart_marker_blocks=1),
        "cmyk.jpg": saved(inks, "JPEG"),
        "two-pictures.jpg": saved(rgb, "MPO", save_all=True, append_images=[rgb.rotate(180)]),
        "trailer.jpg": plain + b"a video, as in a motion photo",
        "padded.jpg": plain.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1),
        "little-endian-exif.jpg": saved(rgb, "JPEG", exif=exif(8, "<")),
        "long-orientation.jpg": saved(
            rgb, "JPEG", exif=exif(3, "<").replace(b"\x12\1\3", b"\x12\1\4")
        ),
        "xmp-and-exif.jpg": saved(rgb, "JPEG", xmp=b"<x/>", exif=exif(6)),
        **{
            f"orientation-{i}.jpg": saved(rgb, "JPEG", exif=exif(i), optimize=True)
            for i in range(9)
        },
    }


def write_images():
    deep = deep_samples()
    files, expected = eight_bit_files((deep >> 8).astype(np.uint8)), {}
    for name, contents in files.items():
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(contents)))
        expected[name] = np.asarray(image.convert("RGBA"))
    for name, channels in {"grey": [0] * 3, "grey-alpha": [0, 0, 0, 3], "rgb": [0, 1, 2]}.items():
        stored = deep[..., sorted(set(channels))]
        files[f"deep-{name}.png"] = png(stored, interlaced=name == "rgb")
        opaque = np.full((ROWS, COLUMNS, 1), 65535, np.uint16)
        expected[f"deep-{name}.png"] = np.concatenate([deep[..., channels], opaque], -1)[..., :4]
    (FOLDER / "images").mkdir(parents=True, exist_ok=True)
    for name, contents in files.items():
        (FOLDER / "images" / name).write_bytes(contents)
    planes = {name: each.transpose(2, 0, 1).copy() for name, each in expected.items()}
    luma = np.asarray(Image.open(io.BytesIO(files["rgb.png"])).convert("L"))
    np.savez_compressed(FOLDER / "images.npz", luma=luma[None], **planes)


def write_resized():
    source = np.random.default_rng(0).random((23, 31), np.float32)
    arrays = {"source": source}
    for name, method in {"bilinear": Image.BILINEAR, "bicubic": Image.BICUBIC}.items():
        for rows, columns in [(1, 1), (5, 7), (11, 40), (23, 31), (29, 9)]:
            resized = Image.fromarray(source).resize((columns, rows), method)
            arrays[f"{name} {rows} {columns}"] = np.asarray(resized)
    np.savez_compressed(FOLDER / "resized.npz", **arrays)


def write_archives():
    matrix = np.arange(6, dtype=np.float32).reshape(2, 3)
    arrays = {
        "matrix": matrix,
        "columns first": np.asfortranarray(matrix),
        "big/endian": matrix.astype(">f4"),
        "größe": np.int64(7),
        "empty": np.zeros((0, 2), np.uint8),
    }
    np.savez(FOLDER / "stored.npz", **arrays)
    np.savez_compressed(FOLDER / "compressed.npz", **arrays)
    np.savez(FOLDER / "mixed.npz", matrix, names=np.array(["a", "b"]), other=np.array([{}]))
    # As Finder packs a folder.
    with (
        zipfile.ZipFile(FOLDER / "stored.npz") as source,
        zipfile.ZipFile(FOLDER / "by-hand.npz", "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        archive.mkdir("big")
        archive.writestr("__MACOSX/._matrix.npy", b"\0\5\x16\7")
        for name in source.namelist():
            archive.writestr(name, source.read(name))


if __name__ == "__main__":
    write_images()
    write_resized()
    write_archives()
