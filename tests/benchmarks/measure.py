"""The time and the peak memory of a process, and tables of them."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass


@dataclass
class Cost:
    seconds: float
    mebibytes: float
    output: str = ""


def cost_of(command, keep_output=False):
    """GNU time starts the command, since a child of Python would count Python's memory too."""
    with tempfile.NamedTemporaryFile("r") as usage:
        start = time.perf_counter()
        result = subprocess.run(
            ["/usr/bin/time", "--format=%M", f"--output={usage.name}", *map(str, command)],
            stdout=subprocess.PIPE if keep_output else subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            check=False,
        )
        seconds = time.perf_counter() - start
        if result.returncode != 0:
            raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{result.stderr[-2000:]}")
        return Cost(seconds, int(usage.read()) / 1024, result.stdout or "")


def best_costs(trials, repeats):
    """The quickest run of each trial, which is a function that returns a Cost.

    They take turns, so that a busy moment does not fall on one alone. One that has had three
    seconds is not repeated.
    """
    runs = [[] for _ in trials]
    for _ in range(repeats):
        for trial, costs in zip(trials, runs, strict=True):
            if sum(cost.seconds for cost in costs) < 3:
                costs.append(trial())
    return [min(costs, key=lambda cost: cost.seconds) for costs in runs]


def disk_cost(path, size):
    """Of writing so many bytes that are ready, and waiting until the disk has them."""
    piece = os.urandom(4 << 20)
    start = time.perf_counter()
    with path.open("wb", buffering=0) as file:
        for offset in range(0, size, len(piece)):
            file.write(memoryview(piece)[: size - offset])
            # On Linux this starts the writing of the piece, and does not wait.
            os.posix_fadvise(file.fileno(), offset, len(piece), os.POSIX_FADV_DONTNEED)
        os.fsync(file.fileno())
    seconds = time.perf_counter() - start
    path.unlink()
    return Cost(seconds, 0)


def figure(value):
    """With two digits at least."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def duration(seconds):
    return f"{figure(seconds * 1000)} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def memory(cost):
    return f"{cost.mebibytes:,.0f} MiB"


class Table:
    """Markdown that is printed row by row. A table without rows is not printed at all."""

    def __init__(self, title, *columns):
        """A column whose name ends in a colon is aligned to the right."""
        names = " | ".join(name.removesuffix(":") for name in columns)
        rule = "|".join("--:" if name.endswith(":") else "---" for name in columns)
        self.head = f"\n### {title}\n\n| {names} |\n|{rule}|\n"

    def add(self, *cells):
        sys.stdout.write(f"{self.head}| {' | '.join(cells)} |\n")
        sys.stdout.flush()
        self.head = ""
