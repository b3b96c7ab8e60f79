"""Runs clang-tidy on every source file of the build, or on those below the given folders.

Nearly all of clang-tidy's time goes into library headers, so the files of one folder are checked
as one translation unit. File-local names must therefore differ within a folder. A file that
compiles itself once per instruction set is checked alone.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
# Clang cannot read GCC's precompiled headers, nor all of its options.
KEPT_OPTIONS = ("-D", "-I", "-std", "-m", "-fPIC")

Unit = tuple[Path, tuple[str, ...]]


def clang_options(command: str) -> tuple[str, ...]:
    words = shlex.split(command)
    options = [word for word in words if word.startswith(KEPT_OPTIONS)]
    options += [f"-isystem{words[i + 1]}" for i, word in enumerate(words) if word == "-isystem"]
    return tuple(options)


def compiled_sources(build: Path) -> Iterator[tuple[Path, str]]:
    """Each source with its command, also where CMake has joined several into one file."""
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        joined = file.parent.name == "Unity"
        for source in re.findall(r'#include "(.+)"', file.read_text()) if joined else [file]:
            yield Path(source).resolve(), entry["command"]


def group_sources(build: Path, folders: list[Path]) -> dict[Unit, list[Path]]:
    units: dict[Unit, list[Path]] = defaultdict(list)
    seen = set()
    for source, command in compiled_sources(build):
        chosen = any(source.is_relative_to(folder) for folder in folders)
        if source in seen or source.is_relative_to(build) or not chosen:
            continue
        seen.add(source)
        alone = "HWY_TARGET_INCLUDE" in source.read_text()
        units[source if alone else source.parent, clang_options(command)].append(source)
    return units


def check(unit: Path, options: tuple[str, ...], sources: list[Path]) -> bool:
    unit.write_text("".join(f'#include "{source}"\n' for source in sorted(sources)))
    # Highway compiles for the baseline only: the other instruction sets repeat the same code.
    extra = ["-DHWY_COMPILE_ONLY_STATIC", "-w"]
    config = f"--config-file={PROJECT / '.clang-tidy'}"
    command = ["clang-tidy", "--quiet", config, str(unit), "--", *options, *extra]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("folders", type=Path, nargs="*", default=[PROJECT])
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    units = group_sources(build, [folder.resolve() for folder in arguments.folders])
    (build / "tidy").mkdir(exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [
            pool.submit(check, build / "tidy" / f"{number}.cpp", options, sources)
            for number, ((_, options), sources) in enumerate(units.items())
        ]
    failed = sum(not job.result() for job in jobs)
    files = sum(map(len, units.values()))
    print(f"clang-tidy: {files} files in {len(units)} units, {failed} with findings")
    return 1 if failed or not units else 0


if __name__ == "__main__":
    sys.exit(main())
