"""Seeded inputs, made once and kept under the work folder."""

import io
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

CLASSES = 10


def picture(seed: int, width: int, height: int) -> Image.Image:
    """Detail at several scales, so that it compresses about as a photo does."""
    rng = np.random.default_rng(seed)
    total = np.zeros((height, width, 3), np.float32)
    for cells, weight in ((3, 0.6), (12, 0.25), (60, 0.1)):
        coarse = Image.fromarray(rng.integers(0, 256, (cells, cells, 3), np.uint8))
        total += weight * np.asarray(coarse.resize((width, height), Image.BICUBIC), np.float32)
    return Image.fromarray((total + rng.integers(0, 13, (height, width, 1))).astype(np.uint8))


def _encoded(image: Image.Image, kind: str, **options: int) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def _volume(seed: int) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.random.default_rng(seed).normal(size=(96, 96, 96)))
    return buffer.getvalue()


# Extension, maker, and the number of different contents. Each is still a file of its own.
KINDS: dict[str, tuple[str, Callable[[int], bytes], int]] = {
    "photos": ("jpg", lambda seed: _encoded(picture(seed, 500, 375), "JPEG", quality=92), 500),
    "camera": ("jpg", lambda seed: _encoded(picture(seed, 4032, 3024), "JPEG", quality=92), 10),
    "thumbnails": ("png", lambda seed: _encoded(picture(seed, 32, 32), "PNG"), 5000),
    "volumes": ("npy", _volume, 10),
}


def add_files(folder: Path, kind: str, numbers: range, links: bool = False) -> None:
    """With `links`, files of equal content are hard links, which take no space."""
    extension, make, distinct = KINDS[kind]
    for label in range(CLASSES):
        (folder / f"class{label}").mkdir(parents=True, exist_ok=True)
    for seed in range(min(distinct, len(numbers))):
        data = make(numbers[seed])
        first, *others = (
            folder / f"class{n % CLASSES}/{n:07}.{extension}" for n in numbers[seed::distinct]
        )
        first.write_bytes(data)
        for path in others:
            os.link(first, path) if links else path.write_bytes(data)


def source(work: Path, kind: str, count: int, links: bool = False) -> Path:
    folder = work / f"{kind}-{count}{'-links' * links}"
    if not folder.exists():
        add_files(folder.with_suffix(".partial"), kind, range(count), links)
        folder.with_suffix(".partial").rename(folder)
    return folder


def archive(folder: Path, kind: str) -> Path:
    path = folder.with_suffix(".zip" if kind == "zip" else ".tar.gz")
    if not path.exists():
        os.rename(shutil.make_archive(f"{folder}-partial", kind, folder), path)
    return path


def raster(work: Path, side: int) -> Path:
    """One RGB TIFF in deflated tiles of 256 pixels."""
    folder = work / f"raster-{side}"
    if not (folder / "scene.tif").exists():
        folder.mkdir(exist_ok=True)
        tiles = [np.asarray(picture(seed, 256, 256)) for seed in range(50)]
        count = (-(-side // 256)) ** 2
        tifffile.imwrite(
            folder / ".partial",
            (tiles[n % 50] for n in range(count)),
            shape=(side, side, 3),
            dtype="u1",
            tile=(256, 256),
            compression="zlib",
            compressionargs={"level": 1},
            bigtiff=True,
        )
        (folder / ".partial").rename(folder / "scene.tif")
    return folder


def long_video(work):
    """Ten minutes of 720p at 30 frames a second: 20 s of grainy H.264 at 3 Mbit/s, repeated."""
    folder, part = work / "video", work / "part.mp4"
    if not (folder / "film.mp4").exists():
        folder.mkdir(parents=True, exist_ok=True)
        ffmpeg = ["ffmpeg", "-nostdin", "-y", "-v", "error"]
        pattern = "testsrc2=size=1280x720:rate=30:duration=20,noise=alls=6:allf=t"
        encoding = ["-c:v", "libx264", "-preset", "veryfast", "-b:v", "3M", "-pix_fmt", "yuv420p"]
        subprocess.run([*ffmpeg, "-f", "lavfi", "-i", pattern, *encoding, part], check=True)
        repeated = ["-stream_loop", "29", "-i", part, "-c", "copy", work / "film.mp4"]
        subprocess.run([*ffmpeg, *repeated], check=True)
        part.unlink()
        (work / "film.mp4").rename(folder / "film.mp4")
    return folder
