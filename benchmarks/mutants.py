"""Converts damaged files of every format, and counts how they end."""

import argparse
import collections
import resource
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from sounds import SOUND_SPECIMENS
from specimens import SPECIMENS, VIDEO_SPECIMENS, convert_mutants

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("count", type=int, nargs="?", help="default: 20,000, or 2,000 with --media")
parser.add_argument("--media", action="store_true", help="video and sound, in place of the rest")
options = parser.parse_args()
specimens = VIDEO_SPECIMENS | SOUND_SPECIMENS if options.media else SPECIMENS
count = options.count or (2000 if options.media else 20_000)
# Worker processes inherit the cap. Each sample also has three seconds.
resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
total = collections.Counter()
for number, (name, (_, has_checksums)) in enumerate(specimens.items()):
    share = len(range(number, count, len(specimens)))
    ends = convert_mutants(options.folder, name, share, seed=1, specimens=specimens)
    shutil.rmtree(options.folder)
    print(f"  {name:<24} {'checksums' if has_checksums else '':<10} {dict(ends)}", flush=True)
    assert not (has_checksums and ends["changed"])
    total += ends
print(f"  {total.total():,} mutants: {dict(total)}")
