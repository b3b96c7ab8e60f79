"""Times every command and job of the window beside the peers, as docs/benchmarks.md shows them.

A FILTER is a regular expression that is searched in a row's table, model and job, such as
"commands bert quantize". The tables are called large, commands, growth and window.
"""

import argparse
import dataclasses
import functools
import os
import re
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import jobs
import subjects
from measure import Table, best_costs, cost_of, disk_cost, duration, figure, memory

CONVERTED_SAMPLES = 32
OUR_COLUMNS = ("Model", "Job", "Time:", "Memory:")
PEER_COLUMNS = ("Peer", "Its time:", "Its memory:", "Times as fast:")


class Bench:
    """Each table is a list of steps, so that the models that are needed can be told in advance."""

    def __init__(self, arguments, folder):
        self.filters, self.repeats = arguments.filters, arguments.repeats
        self.with_peers = not arguments.no_peers
        self.folder = folder
        self.example = subjects.example(folder)
        self.converted = [
            subjects.Stored(arguments.models / f"{name}.tflite", folder, CONVERTED_SAMPLES)
            for name in arguments.names.split(",")
        ]
        self.wide = subjects.wide(folder, 1)
        self.deep = subjects.deep(folder, 20_000)
        self.steps = []
        self.add_large()
        self.add_commands()
        self.add_growth()
        self.add_window()

    def wants(self, *names):
        name = " ".join(names).replace("`", "")
        return not self.filters or any(re.search(each, name, re.I) for each in self.filters)

    def add(self, table, subject, title, work):
        if self.wants(table, subject.name, title):
            self.steps.append((subject, work))

    def side_by_side(self, subject, job):
        """The cells of a row, up to the ratio."""
        trials = [lambda: job.ours(subject)]
        if job.peer and self.with_peers:
            trials.append(lambda: job.theirs(subject))
        ours, *peer = best_costs(trials, self.repeats)
        cells = [subject.name, job.title, duration(ours.seconds), memory(ours)]
        for theirs in peer:
            ratio = figure(theirs.seconds / ours.seconds)
            return [*cells, job.peer, duration(theirs.seconds), memory(theirs), ratio]
        return cells + [""] * len(PEER_COLUMNS)

    def add_large(self):
        table = Table("Large models", *OUR_COLUMNS, *PEER_COLUMNS, "The disk alone:")

        def row(subject, job):
            job.ours(subject)
            size = jobs.output_of(subject).stat().st_size
            (disk,) = best_costs([lambda: disk_cost(self.folder / "disk", size)], self.repeats)
            table.add(*self.side_by_side(subject, job), duration(disk.seconds))

        work = [(self.wide, job) for job in (jobs.INT8, jobs.INT4_BLOCKS, jobs.INT4_HADAMARD)]
        for subject, job in [*work, (self.deep, jobs.STATIC_PLAIN)]:
            self.add("large", subject, job.title, functools.partial(row, subject, job))

    def add_commands(self):
        table = Table("Every command", *OUR_COLUMNS, *PEER_COLUMNS)

        def row(subject, job):
            table.add(*self.side_by_side(subject, job))

        def alone(job):
            return dataclasses.replace(job, peer="")

        quick = [jobs.INSPECT, jobs.CHECK, jobs.OPTIMIZE, jobs.RUN, jobs.EXPLAIN]
        usual = [*quick, jobs.CALIBRATE, jobs.INT8, jobs.STATIC_PLAIN, jobs.COMPARE]
        searches = [jobs.STATIC_REFINED, jobs.TUNE]
        first, *others = self.converted
        work = [
            (self.example, [jobs.START, *usual, *searches]),
            (first, [*usual, *searches]),
            *[(subject, usual) for subject in others],
            # AEQ would take minutes over these.
            (self.deep, [*quick, alone(jobs.CALIBRATE), alone(jobs.COMPARE)]),
            (self.wide, [*quick, jobs.CALIBRATE, jobs.COMPARE]),
        ]
        for subject, chosen in work:
            for job in chosen:
                self.add("commands", subject, job.title, functools.partial(row, subject, job))

    def add_growth(self):
        columns = (
            "Time:",
            "Memory:",
            "Time at ten times:",
            "Memory at ten times:",
            "Times as long:",
        )
        table = Table("Growth", "What grows", "Job", *columns)

        def row(what, job, small, large, counts=(None, None)):
            trials = [lambda: job.ours(small, counts[0]), lambda: job.ours(large, counts[1])]
            before, after = best_costs(trials, self.repeats)
            cells = [
                cell for cost in (before, after) for cell in (duration(cost.seconds), memory(cost))
            ]
            table.add(what, job.title, *cells, figure(after.seconds / before.seconds))
            if large is not small:
                large.discard()

        wide = [subjects.wide(self.folder, gibibytes) for gibibytes in (0.8, 8)]
        deep = [self.deep, subjects.deep(self.folder, 200_000)]
        work = [
            ("Weights, from 0.8 GiB", jobs.INT8, *wide),
            ("Ops, from 20,000", jobs.STATIC_PLAIN, *deep),
            ("Samples of deep-20k, from 10", jobs.CALIBRATE, self.deep, self.deep, (10, 100)),
        ]
        real, counts = self.converted[0], (CONVERTED_SAMPLES, 10 * CONVERTED_SAMPLES)
        work.append(
            (f"Samples of {real.name}, from {counts[0]}", jobs.CALIBRATE, real, real, counts)
        )
        for what, job, small, *rest in work:
            step = functools.partial(row, what, job, small, *rest)
            self.add("growth", small, f"{job.title} {what}", step)

    def add_window(self):
        work = [
            (self.example, "static_wi8_ai8 --tune"),
            (self.converted[0], "static_wi8_ai8"),
            (self.deep, "static_wi8_ai8 --no-refine"),
            (self.wide, "dynamic_wi8_afp32 --no-refine"),
        ]
        work = [each for each in work if self.wants("window", each[0].name)]
        table = Table("The window", "Job", *[f"{subject.name}:" for subject, _ in work])
        columns = []

        def column(subject, settings):
            command = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1920x1080x24"]
            command += [subjects.PROGRAMS / "window_benchmark", subject.model(), subject.data()]
            cost = cost_of(command + settings.split(), keep_output=True)
            lines = [line.split("\t") for line in cost.output.splitlines() if "\t" in line]
            cells = {job: duration(float(milliseconds) / 1000) for job, milliseconds in lines}
            columns.append(cells | {"Peak memory of all that": memory(cost)})
            if len(columns) == len(work):
                for job in columns[0]:
                    table.add(job, *[each.get(job, "") for each in columns])

        self.steps += [(each[0], functools.partial(column, *each)) for each in work]


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine}, "
        f"LiteRT {version('ai-edge-litert')}, AI Edge Quantizer {version('ai-edge-quantizer')}."
    )


def parse_arguments():
    build = subjects.PROJECT / "build"
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("filters", nargs="*", metavar="FILTER")
    add("--models", type=Path, default=build / "models", help="has NAME.tflite and NAME.npz")
    add("--names", default="mobilenet_v2,resnet_50,bert", help="the converted models to use")
    add("--scratch", type=Path, default=build, help="a folder with 12 GiB free")
    add("--repeats", type=int, default=3, help="the most runs of a job")
    add("--no-peers", action="store_true")
    add("--missing", action="store_true", help="only list the converted models that are lacking")
    return parser.parse_intermixed_args()


def main():
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.scratch) as folder:
        bench = Bench(arguments, Path(folder))
        needed = [each for each in bench.converted if any(each is s for s, _ in bench.steps)]
        missing = " ".join(each.name for each in needed if not each.model().exists())
        if arguments.missing:
            return print(missing)
        if missing or not bench.steps:
            sys.exit(f"{arguments.models} lacks {missing}" if missing else "no row matches")
        print(describe_machine(), flush=True)
        start, failures = time.perf_counter(), 0
        for _, step in bench.steps:
            try:
                step()
            except RuntimeError as error:
                failures += 1
                print(error, file=sys.stderr)
        print(f"\nThe run took {time.perf_counter() - start:.0f} s.")
    return sys.exit(f"{failures} jobs failed" if failures else 0)


if __name__ == "__main__":
    main()
