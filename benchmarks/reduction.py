"""How far reduced decoding of JPEGs strays from a full decode, and how much time it saves.

    python -m tensorshard.benchmarks.reduction FOLDER...

It takes the JPEGs of the folders that have a million pixels, and sharp drawings of its own.
"""

import io
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import simplejpeg
from PIL import Image, ImageDraw, ImageFont

from ..formats.input_file import ReadContext
from ..options.conversion import Options
from ..steps.resampling import resize_smooth
from ..steps.stored import converted_picture

SIDES = (32, 64, 96, 128, 224, 384, 512)
HEIGHT, WIDTH = 1203, 1605
PATTERNS = 60
INKS = (
    ((0, 0, 0), (255, 255, 255)),
    ((255, 0, 0), (0, 0, 255)),
    ((0, 255, 0), (255, 0, 255)),
    ((255, 0, 0), (0, 130, 0)),
    ((255, 255, 0), (255, 255, 255)),
)


def drawings():
    rng = np.random.default_rng(0)
    for ink, paper in (("black", "white"), ("red", "blue"), ("lime", "magenta")):
        for size in (11, 24, 70):
            page, font = Image.new("RGB", (WIDTH, HEIGHT), paper), ImageFont.load_default(size)
            for top in range(0, HEIGHT, size * 4 // 3):
                letters = rng.choice(list("abcdefg hijkl mnopq rstuvwxyz"), 2 * WIDTH // size)
                ImageDraw.Draw(page).text((0, top), "".join(letters), ink, font)
            yield "text", page
    yield "noise", Image.fromarray(rng.integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8))
    yield "noise", Image.fromarray(rng.random((HEIGHT, WIDTH)) < 0.5)
    for period in (2, 3, 5, 7, 9, 12, 20, 50):
        stripes = np.arange(WIDTH) % period < period / 2
        yield "stripes", Image.fromarray(np.tile(stripes, (HEIGHT, 1)))
        yield "stripes", Image.fromarray(np.tile(stripes, (HEIGHT, 1)).T)


def pattern(kind, rng):
    """Of a random size, period, angle, pair of colours and contrast."""
    near_a_factor = rng.choice([2, 4, 8]) * rng.uniform(0.85, 1.2)
    period = rng.choice([rng.integers(2, 13), rng.uniform(2, 20), near_a_factor])
    angle = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi), rng.uniform(-0.1, 0.1)])
    cos, sin = np.float32([np.cos(angle), np.sin(angle)] / period)
    height, width = rng.integers(1000, 1500, 2)
    y, x = np.arange(height, dtype="f4")[:, None], np.arange(width, dtype="f4")
    u, v = (each - np.floor(each) for each in (x * cos + y * sin + 0.01, y * cos - x * sin + 0.01))
    shares = {
        "coloured stripes": lambda: u < 0.5,
        "waves": lambda: 0.5 + 0.5 * np.sin(2 * np.pi * u),
        "checkerboards": lambda: (u < 0.5) ^ (v < 0.5),
        "grids": lambda: np.minimum(u, v) < 1 / period,
    }[kind]()
    ink, paper = rng.permutation(rng.choice([*INKS, *rng.integers(0, 256, (3, 2, 3))]))
    contrast = rng.choice([1, rng.uniform(0.02, 1)])
    palette = np.linspace(paper, paper + contrast * (ink - paper), 256).round().astype(np.uint8)
    return Image.fromarray(palette.take((shares * np.float32(255)).astype(np.uint8), axis=0))


def saved(drawing, quality, sampling):
    drawing.convert("RGB").save(file := io.BytesIO(), "JPEG", quality=quality, subsampling=sampling)
    return file.getvalue()


def jpegs(folders):
    for folder in folders:
        for path in sorted(Path(folder).rglob("*")):
            if path.suffix.lower() in (".jpg", ".jpeg"):
                yield folder, path.read_bytes()
    for kind, drawing in drawings():
        for sampling in ("4:2:2", "4:2:0"):
            yield kind, saved(drawing, 90, sampling)
    rng = np.random.default_rng(2)
    for kind in ("coloured stripes", "waves", "checkerboards", "grids") * PATTERNS:
        quality, sampling = rng.choice([50, 75, 90, 95]), rng.choice(["4:4:4", "4:2:2", "4:2:0"])
        yield kind, saved(pattern(kind, rng), int(quality), str(sampling))


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def main(folders):
    found = defaultdict(list)
    for kind, data in jpegs(folders):
        try:
            whole, decoding = timed(simplejpeg.decode_jpeg, data)
        except ValueError:
            continue
        if whole.size < 3_000_000:
            continue
        for side in (each for each in SIDES if 3 * each <= min(whole.shape[:2])):
            exact, resizing = timed(resize_smooth, whole, (side, side))
            reading = ReadContext(Options(resize=(side, side)))
            reduced, seconds = timed(converted_picture, data, 1, reading)
            error = np.mean((exact.astype(float) - reduced) ** 2)
            found[kind].append((error, decoding + resizing, seconds))
    for kind, rows in found.items():
        errors, before, after = np.array(rows).T
        psnr = 10 * np.log10(255**2 / errors[errors > 0]) if errors.any() else np.array([np.inf])
        print(
            f"{kind}: {len(rows)} resizes, {np.count_nonzero(errors)} changed, "
            f"{np.sum(psnr < 45)} below 45 dB, lowest {psnr.min():.1f}, "
            f"median {np.median(psnr):.1f}, {before.sum() / after.sum():.2f} times as fast"
        )


if __name__ == "__main__":
    main(sys.argv[1:])
