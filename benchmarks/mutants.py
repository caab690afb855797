"""Converts damaged files of every format, and counts how they end: python mutants.py FOLDER [N]"""

import collections
import resource
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from specimens import SPECIMENS, convert_mutants

folder, count = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 20_000
# Worker processes inherit the cap. Each sample also has three seconds.
resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
total = collections.Counter()
for name, (_, has_checksums) in SPECIMENS.items():
    ends = convert_mutants(folder, name, count // len(SPECIMENS), seed=1)
    shutil.rmtree(folder)
    print(f"  {name:<24} {'checksums' if has_checksums else '':<10} {dict(ends)}", flush=True)
    assert not (has_checksums and ends["changed"])
    total += ends
print(f"  {total.total():,} mutants: {dict(total)}")
