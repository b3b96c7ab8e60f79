"""Fuzzes each reader in turn, and exits with 1 if any file made one crash or hang.

The files that reached new code are kept in BUILD/corpus, so that a run goes on from the last one.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "oracle"))

import seeds  # noqa: E402

# Above what the limits in docs/files.md let a sound file ask for at once.
MOST_MEGABYTES = 9000


def fuzz(build, sow, seconds):
    """Returns the files that it found."""
    name = sow.__name__
    corpus, finds, log = build / "corpus" / name, build / "finds" / name, build / f"{name}.log"
    if not corpus.exists():
        sown = build / "seeds"
        sown.mkdir(exist_ok=True)
        sow(sown)
        corpus.parent.mkdir(exist_ok=True)
        sown.rename(corpus)
    finds.mkdir(parents=True, exist_ok=True)
    common = [build / "bin/quantloupe-fuzz", "-timeout=20", f"-rss_limit_mb={MOST_MEGABYTES}"]
    # With -fork the search goes on after a find.
    search = [f"-max_total_time={seconds}", f"-artifact_prefix={finds}/", "-max_len=16384"]
    search += ["-print_funcs=0"]
    search += ["-fork=1", "-ignore_crashes=1", "-ignore_timeouts=1", "-ignore_ooms=1", corpus]
    # In memory, since each file that the product writes is flushed to its disk.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch, open(log, "w") as output:
        settings = {"QUANTLOUPE_FUZZ_READER": name, "QUANTLOUPE_FUZZ_SCRATCH": scratch}
        settings |= {"TMPDIR": scratch, "UBSAN_OPTIONS": "print_stacktrace=1"}

        def succeeds(*arguments):
            command, environment = [*common, *arguments], os.environ | settings
            return subprocess.run(command, env=environment, stderr=output).returncode == 0

        succeeds(*search)
        runs = re.findall(r"^#(\d+): cov: (\d+)", log.read_text(errors="replace"), re.MULTILINE)
        if not runs:
            sys.exit(f"The fuzzer did not run; see {log}")
        earlier = sorted((HERE / "finds" / name).glob("*"))
        found = [path for path in earlier + sorted(finds.iterdir()) if not succeeds(path)]
    print(f"{name}: {runs[-1][0]} runs, {runs[-1][1]} edges, {len(found)} finds", flush=True)
    for path in found:
        print(f"  {path}", flush=True)
    return found


def main():
    readers = {sow.__name__: sow for sow in seeds.READERS}
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("readers", nargs="*", metavar="READER", help=", ".join(readers))
    parser.add_argument("--seconds", type=int, default=600, help="for each reader (default: 600)")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.readers) - set(readers):
        parser.error(f"there is no reader '{unknown.pop()}'")
    build = arguments.build.resolve()
    found = [fuzz(build, readers[name], arguments.seconds) for name in arguments.readers or readers]
    if any(found):
        sys.exit(f"The reports are at the end of each reader's log in {build}")


if __name__ == "__main__":
    main()
