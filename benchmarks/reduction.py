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


def jpegs(folders):
    for folder in folders:
        for path in sorted(Path(folder).rglob("*")):
            if path.suffix.lower() in (".jpg", ".jpeg"):
                yield folder, path.read_bytes()
    for kind, drawing in drawings():
        for sampling in ("4:2:2", "4:2:0"):
            drawing.convert("RGB").save(
                file := io.BytesIO(), "JPEG", quality=90, subsampling=sampling
            )
            yield kind, file.getvalue()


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
