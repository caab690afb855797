"""Makes docs/report.png, a screenshot of the report of generated pictures. It needs Chromium."""

import json
import random
import shutil
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps
from playwright.sync_api import sync_playwright

from tensorshard.pipeline import convert
from tensorshard.reader import open_dataset
from tensorshard.reader.report import render_report

OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
SHAPES = {"disc": 48, "square": 4, "triangle": 3}
WIDTH, HEIGHT = 320, 280
rng = random.Random(0)


def scene(light):
    """A picture, and each of its shapes' class id and COCO box."""
    sky, ground = ([rng.randrange(low, low + 70) for _ in range(3)] for low in (170, 60))
    shades = Image.linear_gradient("L").resize((WIDTH, HEIGHT))
    picture, things = ImageOps.colorize(shades, sky, ground), []
    for _ in range(rng.randint(1, 3)):
        kind, radius = rng.randrange(len(SHAPES)), rng.uniform(30, 70)
        centre = [rng.uniform(radius, side - radius) for side in picture.size]
        mask, sides = Image.new("L", picture.size), [*SHAPES.values()][kind]
        ImageDraw.Draw(mask).regular_polygon((*centre, radius), sides, rng.randrange(360), 255)
        picture.paste(tuple(rng.randrange(256) for _ in range(3)), mask=mask)
        left, top, right, bottom = mask.getbbox()
        things.append((kind, [left, top, right - left, bottom - top]))
    return picture.point(lambda value: int(value * light)), things


def make_dataset(src, dst):
    """On the third of four nights, the camera is dark."""
    categories = [{"id": number, "name": name} for number, name in enumerate(SHAPES)]
    coco = {"categories": categories, "images": [], "annotations": []}
    src.mkdir()
    for night, (count, light) in enumerate([(150, 1), (60, 1), (40, 0.4), (50, 1)], 1):
        for _ in range(count):
            (picture, things), number = scene(light), len(coco["images"])
            picture.save(src / (name := f"night{night}-{number:03}.png"))
            coco["images"].append(
                {"id": number, "file_name": name, "width": WIDTH, "height": HEIGHT}
            )
            coco["annotations"] += [
                {"id": 3 * number + n, "image_id": number, "category_id": kind, "bbox": box}
                for n, (kind, box) in enumerate(things)
            ]
        (src / "_annotations.coco.json").write_text(json.dumps(coco))
        convert(str(src), str(dst), split="train=70,val=15,test=15")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        dst, path = Path(folder, "scenes"), Path(folder, "report.html")
        make_dataset(Path(folder, "source"), dst)
        path.write_text(render_report(open_dataset(dst), str(dst)), "utf-8")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1280, "height": 740})
        page.goto(path.as_uri())
        page.screenshot(path=Path(__file__).parents[1] / "docs/report.png")
