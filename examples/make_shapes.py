"""Draws 300 pictures of shapes into class folders: python make_shapes.py FOLDER"""

import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

SIDES = {"circle": 64, "square": 4, "triangle": 3}


def draw(sides: int, rng: random.Random) -> Image.Image:
    size = (rng.randrange(96, 160), rng.randrange(96, 128))
    picture = Image.new("RGB", size, tuple(rng.randrange(190, 256) for _ in range(3)))
    centre = (rng.uniform(0.4, 0.6) * size[0], rng.uniform(0.4, 0.6) * size[1])
    colour = tuple(rng.randrange(160) for _ in range(3))
    ImageDraw.Draw(picture).regular_polygon(
        (centre, rng.uniform(22, 36)), sides, rng.randrange(360), colour
    )
    return picture


rng = random.Random(0)
for name, sides in SIDES.items():
    folder = Path(sys.argv[1], name)
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(100):
        draw(sides, rng).save(folder / f"{number:03}.{'jpg' if number % 2 else 'png'}")
