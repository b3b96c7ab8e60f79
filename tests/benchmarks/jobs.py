"""Every command of quantloupe-cli as a job to time, with the peer's job that does the same."""

import sys
from dataclasses import dataclass
from pathlib import Path

from measure import Cost, cost_of
from subjects import PROGRAMS

STATIC = "--recipe static_wi8_ai8 --data DATA"
ANALYZER = "LiteRT's analyzer"


@dataclass(frozen=True)
class Job:
    """The commands' words in capitals stand for the subject's files and figures."""

    title: str
    command: str
    peer: str = ""
    peer_command: str = ""

    def ours(self, subject, samples=None):
        cost = cost_of([PROGRAMS / "quantloupe-cli", *words(self.command, subject, samples)])
        if self.command == STATIC_PLAIN.command and not int8_path(subject).exists():
            int8_path(subject).hardlink_to(output_of(subject))
        return cost

    def theirs(self, subject):
        script = Path(__file__).with_name("peers.py")
        command = [sys.executable, script, *words(self.peer_command, subject)]
        cost = cost_of(command, keep_output=True)
        # The peers leave their files to be written later, which would slow the next job.
        output_of(subject).unlink(missing_ok=True)
        return Cost(float(cost.output), cost.mebibytes)


def output_of(subject):
    return subject.folder / f"{subject.name}.out.npz"


def int8_path(subject):
    return subject.folder / f"{subject.name}.int8.tflite"


def int8_model(subject):
    if not int8_path(subject).exists():
        STATIC_PLAIN.ours(subject)
    return int8_path(subject)


def size_to_tune_for(subject):
    """An eighth of the constants less than the int8 model, which takes a mix with four bits."""
    return int8_model(subject).stat().st_size - subject.model().stat().st_size // 32


def words(command, subject, samples=None):
    meanings = {
        "MODEL": subject.model,
        "DATA": lambda: subject.data(samples),
        "INT8": lambda: int8_model(subject),
        "BYTES": lambda: size_to_tune_for(subject),
        "OUT": lambda: output_of(subject),
    }
    found = [meanings[word]() if word in meanings else word for word in command.split()]
    # Freeing an older file's blocks is no part of the job.
    output_of(subject).unlink(missing_ok=True)
    return found


def dynamic(preset):
    command = f"quantize MODEL --recipe {preset} -o OUT"
    return Job(f"`quantize` {preset}", command, "AEQ", command)


START = Job("`--version`: starting alone", "--version")
INSPECT = Job("`inspect`", "inspect MODEL", ANALYZER, "inspect MODEL")
CHECK = Job("`check --target gpu`", "check MODEL --target gpu", ANALYZER, "check MODEL")
OPTIMIZE = Job("`optimize`", "optimize MODEL -o OUT")
RUN = Job("`run`", "run MODEL --data DATA -o OUT", "XNNPACK", "run MODEL --data DATA -o OUT")
CALIBRATE = Job(
    "`calibrate`", "calibrate MODEL --data DATA -o OUT", "AEQ", "calibrate MODEL --data DATA"
)
EXPLAIN = Job("`explain --no-refine`", f"explain MODEL {STATIC} --no-refine")
INT8, INT4_BLOCKS, INT4_HADAMARD = map(
    dynamic, ["dynamic_wi8_afp32", "dynamic_wi4b32_afp32", "dynamic_wi4c_hr_afp32"]
)
STATIC_PLAIN = Job(
    "`quantize` static_wi8_ai8 `--no-refine`",
    f"quantize MODEL {STATIC} --no-refine -o OUT",
    "AEQ",
    f"quantize MODEL {STATIC} -o OUT",
)
STATIC_REFINED = Job("`quantize` static_wi8_ai8", f"quantize MODEL {STATIC} -o OUT")
COMPARE = Job(
    "`compare`",
    "compare MODEL INT8 --data DATA --json",
    "AEQ",
    "compare MODEL --quantized INT8 --data DATA",
)
TUNE = Job("`tune`", f"tune MODEL {STATIC} --max-bytes BYTES -o OUT")
