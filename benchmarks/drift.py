"""How often `drift` finds a fault, and how often it raises a false alarm.

python drift.py FOLDER_OF_PHOTOS [--nights 200] [--trials 10]
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from tensorshard.pipeline import convert

FAULTS = {
    "swapped channels": lambda pixels: pixels[..., ::-1],
    "halved brightness": lambda pixels: pixels // 2,
    "a unit shifted by 273.15": lambda pixels: pixels.astype(np.float32) + np.float32(273.15),
    "a fifth of them dark": None,
}


def load(folder):
    paths = sorted(p for p in folder.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg", ".png"))
    return [np.asarray(Image.open(path).convert("RGB").resize((64, 64))) for path in paths]


def has_drift(work, first, arrays):
    for number, array in enumerate(arrays, first):
        path = work / "src" / "ab"[number % 2] / str(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        if array.dtype == np.uint8:
            Image.fromarray(array).save(path.with_suffix(".png"))
        else:
            np.save(path.with_suffix(".npy"), array)
    findings = convert(str(work / "src"), str(work / "dst"), duplicates="warn").findings
    return any(each["code"] == "drift" for each in findings)


def is_found(work, photos, fault, rng):
    """100 faulty photos come to 100 others."""
    shutil.rmtree(work, ignore_errors=True)
    chosen = [photos[n] for n in rng.choice(len(photos), 200, replace=False)]
    edit = fault or (lambda pixels: pixels)
    new = [p // 10 if fault is None and n < 20 else edit(p) for n, p in enumerate(chosen[100:])]
    has_drift(work, 0, [each.astype(new[0].dtype) for each in chosen[:100]])
    return has_drift(work, 100, new)


def false_alarms(work, photos, nights, rng):
    """Each night brings 20 to 100 crops of random photos. Every tenth starts a dataset anew."""

    def crops(count):
        places = zip(
            rng.integers(len(photos), size=count), *rng.integers(16, size=(2, count)), strict=True
        )
        return [photos[n][y : y + 48, x : x + 48] for n, y, x in places]

    alarms = 0
    for night in range(nights):
        if night % 10 == 0:
            shutil.rmtree(work, ignore_errors=True)
            has_drift(work, 0, crops(100))
        alarms += has_drift(work, 100 * (night + 1), crops(rng.integers(20, 101)))
    return alarms


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--nights", type=int, default=200)
    parser.add_argument("--trials", type=int, default=10)
    options = parser.parse_args()
    photos, rng = load(options.photos), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder, "work")
        for name, fault in FAULTS.items():
            found = sum(is_found(work, photos, fault, rng) for _ in range(options.trials))
            print(f"{name}: found in {found} of {options.trials} nights", flush=True)
        alarms = false_alarms(work, photos, options.nights, rng)
        print(f"false alarms: {alarms} of {options.nights} nights")
