"""Draws pictures of one shape each, with masks and COCO boxes: python make_scenes.py FOLDER

It makes FOLDER/masked and FOLDER/boxed, and FOLDER/classes with an unlabelled test folder.
"""

import json
import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

SHAPES = {1: ("disc", 64, (200, 60, 60)), 2: ("triangle", 3, (60, 60, 200))}
root, rng = Path(sys.argv[1]), random.Random(0)


def save(picture, path):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    picture.save(root / path)


for split, count in (("train", 200), ("val", 40), ("test", 10)):
    categories = [{"id": 10 * number, "name": name} for number, (name, _, _) in SHAPES.items()]
    coco = {"categories": categories, "images": [], "annotations": []}
    for number in range(count):
        name, (width, height) = (
            f"{split}{number}.png",
            (rng.randrange(64, 96), rng.randrange(64, 96)),
        )
        label, sides, colour = SHAPES[kind := 1 + number % 2]
        circle = (rng.uniform(24, width - 24), rng.uniform(24, height - 24), rng.uniform(16, 23))
        mask = Image.new("L", (width, height))
        ImageDraw.Draw(mask).regular_polygon(circle, sides, rng.randrange(360), kind)
        picture = Image.new("RGB", mask.size, tuple(rng.randrange(150, 256) for _ in range(3)))
        picture.paste(
            tuple(each + rng.randrange(-40, 40) for each in colour),
            mask=mask.point(lambda value: 255 * bool(value)),
        )
        save(
            picture,
            f"classes/{split}/{name}" if split == "test" else f"classes/{split}/{label}/{name}",
        )
        if split != "test":
            save(picture, f"masked/{split}/images/{name}")
            save(mask, f"masked/{split}/masks/{name}")
            save(picture, f"boxed/{split}/{name}")
            left, top, right, bottom = mask.getbbox()
            box = [left, top, right - left, bottom - top]
            coco["images"].append(
                {"id": number, "file_name": name, "width": width, "height": height}
            )
            coco["annotations"].append(
                {
                    "id": number + 1,
                    "image_id": number,
                    "category_id": 10 * kind,
                    "bbox": box,
                    "area": box[2] * box[3],
                    "iscrowd": 0,
                }
            )
    if coco["images"]:
        (root / f"boxed/{split}/_annotations.coco.json").write_text(json.dumps(coco))
