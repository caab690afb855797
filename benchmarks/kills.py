"""Kills runs at random moments, and checks every version after each: kills.py FOLDER [KILLS]"""

import collections
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from measure import TENSORSHARD

from tensorshard.dataset.folder import DatasetFolder
from tensorshard.reader import open_dataset
from tensorshard.reader.verify import verify

root, kills = Path(sys.argv[1]), int((sys.argv[2:] or [100])[0])
src, folder, rng = root / "src", DatasetFolder(str(root / "dst")), random.Random(0)
command = [TENSORSHARD, "convert", src, folder.root, "--shard-size=400kB", "--keep=2"]
truth, by_version, seen = {}, {}, collections.Counter()


def change_source(added):
    for key in rng.sample(sorted(truth), min(len(truth), 10)):
        (src / key).unlink()
        del truth[key]
    fresh = (f"{rng.choice('abc')}/{rng.getrandbits(40)}.npy" for _ in range(added))
    for key in [*rng.sample(sorted(truth), min(len(truth), 20)), *fresh]:
        truth[key] = rng.random()
        (src / key).parent.mkdir(parents=True, exist_ok=True)
        np.save(src / key, np.full(2000, truth[key]))


def check_versions():
    for version in folder.versions():
        data = open_dataset(folder.root, version)
        assert verify(folder, data.members[0].manifest, int) == []
        found = [
            (r["key"].decode(), r["array"][-1], data.classes[r["label"]]) for r in data.source()
        ]
        expected = by_version.setdefault(version, dict(truth))
        assert sorted(found) == [(key, value, key[0]) for key, value in sorted(expected.items())]


def start_and_wait_until_writing():
    """Most of a short run is start-up, where a kill would prove nothing."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None and not list(root.glob(f"dst/.runs/*-{process.pid}/shard-*")):
        time.sleep(0.002)
    return process


window = 0.3
while (done := seen["before publishing"] + seen["after publishing"]) < kills:
    change_source(10 if done or seen else 600)
    before, run = folder.latest_version(), start_and_wait_until_writing()
    time.sleep(rng.uniform(0, window))
    run.send_signal(signal.SIGKILL)
    assert run.wait() in (0, -signal.SIGKILL)
    published = folder.latest_version() > before
    seen[
        "finished first"
        if not run.returncode
        else "after publishing"
        if published
        else "before publishing"
    ] += 1
    # The window follows the run's length, so that kills fall on both sides of publishing.
    window *= 0.8 if not run.returncode else 1.05
    check_versions()
subprocess.run([*command, "--keep=1"], check=True, stdout=subprocess.DEVNULL)
check_versions()
assert by_version[folder.latest_version()] == truth
assert len(list(root.glob("dst/shards/*/*"))) == len(folder.manifest().shards)
print(f"\n{kills} kills while writing: {dict(seen)}. All {len(by_version)} versions were whole.")
