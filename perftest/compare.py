#!/usr/bin/env python3
"""Runs perftest with Isomem and with NVIDIA's NVSHMEM, and prints both with their ratio.

Configure the build with -DISOMEM_COMPARE_WITH=DIR first. Other arguments go to perftest:

    perftest/compare.py -n 2 --suite perftest/suites/point-to-point.txt
"""

import argparse
import csv
import os
import subprocess
import sys
from pathlib import Path

Row = dict[str, str]

# One node and no NIC. A user's own settings win.
NVIDIA_SETTINGS = {"NVSHMEM_REMOTE_TRANSPORT": "none"}


def run(bin_dir: Path, program: str, pes: int, arguments: list[str], settings: Row) -> list[Row]:
    command = [bin_dir / "isomem-run", "-n", str(pes), bin_dir / program, "--csv", *arguments]
    done = subprocess.run(
        [str(word) for word in command],
        env={**settings, **os.environ},
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        sys.exit(f"{done.stdout}{program} failed with status {done.returncode}")
    return list(csv.DictReader(done.stdout.splitlines()))


def compare(ours: Row, theirs: Row) -> str:
    line = f"{ours['case']:<52}{ours['bytes']:>10}"
    for row in (theirs, ours):
        line += f"{float(row['us']):>12.3f}" if row["us"] else f"{'-':>12}"
    if not ours["us"] or not theirs["us"]:
        return line
    ratio = float(theirs["us"]) / float(ours["us"])
    target = float(ours["target"])
    line += f"{float(ours['GB/s']):>9.1f}{ratio:>8.2f}"
    return line + (f"{target:>7g}{'' if ratio >= target else '  missed'}" if target else "")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("-n", type=int, default=2, help="the number of PEs")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    options, arguments = parser.parse_known_args()

    bin_dir = options.build / "bin"
    ours = run(bin_dir, "perftest", options.n, arguments, {})
    theirs = run(bin_dir, "perftest-nvidia", options.n, arguments, NVIDIA_SETTINGS)
    title = f"{options.n} PEs"
    print(f"{title:<52}{'bytes':>10}{'NVSHMEM us':>12}{'Isomem us':>12}     GB/s   ratio target")
    for pair in zip(ours, theirs, strict=True):
        print(compare(*pair))


if __name__ == "__main__":
    main()
