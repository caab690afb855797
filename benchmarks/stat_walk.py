"""The least that a night with no change must do: python stat_walk.py SRC"""

import multiprocessing
import os
import sys


def newest_in(folder):
    return max(each.stat().st_mtime_ns for each in os.scandir(folder))


if __name__ == "__main__":
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as workers:
        print(max(workers.map(newest_in, [each.path for each in os.scandir(sys.argv[1])], 1)))
