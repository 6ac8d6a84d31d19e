"""Times Pennon beside pylance, and beside a plain loop that only moves the same bytes."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from bench.machine import cores

ROOT = Path(__file__).resolve().parents[1]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="names or patterns, such as 'scan-*' (default: all)")
    add("--without", action="append", default=[], metavar="ROW", help="leave these rows out")
    add("--list", action="store_true", help="name the rows and stop")
    add("--scale", type=float, default=1, help="the size of the data (default: 1)")
    add("--repeats", type=int, default=5, help="runs behind each median (default: 5)")
    add("--page", type=Path, metavar="FILE", help="also put the figures and charts into this page")
    add("--loop", type=float, metavar="SECONDS", help="run only Pennon, this long for each row")
    add("--threads", type=int, help="with --loop: Pennon's threads (default: every core)")
    add(
        "--data",
        type=Path,
        default=ROOT / "build/bench-data",
        metavar="FOLDER",
        help="where the tables are written once and reused (default: build/bench-data)",
    )
    add(
        "--build",
        type=Path,
        default=ROOT / os.environ.get("PENNON_BUILD", "build/dev"),
        metavar="FOLDER",
        help="the CMake build to measure (default: $PENNON_BUILD, or build/dev)",
    )
    options = parser.parse_args()
    if not options.scale > 0 or options.repeats < 1:
        parser.error("--scale and --repeats must be above 0")
    if options.threads is not None and (options.loop is None or options.threads < 1):
        parser.error("--threads takes a number above 0, and needs --loop")
    if options.page and not options.page.is_file():
        parser.error(f"--page takes a file like docs/performance.md, and {options.page} is none")
    if not (options.build / "python/pennon").is_dir():
        parser.error(f"{options.build} holds no build of the Python package; run `make bench`")
    return options


def main() -> None:
    options = parse_options()
    package = str(options.build.resolve() / "python")
    sys.path.insert(0, package)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [package, os.getenv("PYTHONPATH")]))
    # Left alone, pylance keeps two cores for I/O.
    os.environ["LANCE_CPU_THREADS"] = str(cores())
    os.environ.setdefault("LANCE_INCLUDE_VECTOR_CENTROIDS", "false")  # silences a warning
    os.environ.setdefault("LANCEDB_LOG", "error")  # LanceDB's hybrid search warns each time
    # Left alone, FAISS's idle threads spin, and take a core from whoever is timed next.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

    from bench.run import run  # which imports both readers, so it follows their settings

    run(options)


if __name__ == "__main__":
    main()
