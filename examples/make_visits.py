"""Writes three small volumes for each of 20 patients: python make_visits.py FOLDER

FOLDER/ill and FOLDER/well hold files such as patient03_2025-02-11.npy.
"""

import sys
from pathlib import Path

import numpy as np

rng = np.random.default_rng(0)
for patient in range(20):
    folder = Path(sys.argv[1], "ill" if patient % 2 else "well")
    folder.mkdir(parents=True, exist_ok=True)
    for visit in range(3):
        day = f"2025-{1 + patient // 2:02}-{1 + 10 * visit:02}"
        volume = rng.random((8 + visit, 16, 16), np.float32)
        np.save(folder / f"patient{patient:02}_{day}.npy", volume)
