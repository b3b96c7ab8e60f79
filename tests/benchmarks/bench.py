"""Times run, calibrate and compare beside XNNPACK and AI Edge Quantizer, on the same cores.

    bench.py MODELS [NAME...] [--samples N] [--repeats N]

MODELS is the folder that convert_models.py filled. Our times are of the whole command. The peers'
leave out starting Python, imports and reading the samples, and XNNPACK's also loading the model.
"""

import argparse
import contextlib
import io
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from ai_edge_quantizer import quantizer, recipe

CLI = os.environ.get("QUANTLOUPE_CLI", Path(__file__).parents[2] / "build/bin/quantloupe-cli")
CORES = len(os.sched_getaffinity(0))
# Each of ours, and the peer's job that it is held against.
RATIOS = [("run", "XNNPACK"), ("calibrate", "AEQ calibrate"), ("compare", "AEQ validate")]


def jobs(model, arrays, folder):
    """What to time, by name. Both comparisons are of the model that AEQ quantizes."""
    data, quantized = folder / "samples.npz", folder / "quantized.tflite"
    np.savez(data, **arrays)
    samples = [dict(zip(arrays, each, strict=True)) for each in zip(*arrays.values(), strict=True)]
    interpreter = Interpreter(model_path=str(model), num_threads=CORES)
    (signature,) = interpreter.get_signature_list()
    infer = interpreter.get_signature_runner(signature)
    peer = quantizer.Quantizer(str(model), recipe.static_wi8_ai8())
    ranges = peer.calibrate({signature: samples[:8]}, num_threads=CORES)
    quantized.write_bytes(peer.quantize(ranges).quantized_model)

    def ours(*arguments):
        command = [CLI, *arguments, "--data", data]
        return lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    return {
        "XNNPACK": lambda: [infer(**sample) for sample in samples],
        "run": ours("run", model, "-o", folder / "outputs.npz"),
        "AEQ calibrate": lambda: peer.calibrate({signature: samples}, num_threads=CORES),
        "calibrate": ours("calibrate", model, "-o", folder / "statistics"),
        "AEQ validate": lambda: peer.validate({signature: samples}, num_threads=CORES),
        "compare": ours("compare", model, quantized, "--json"),
    }


def best_seconds(work, repeats):
    """The jobs take turns, so that a busy moment does not fall on one alone."""
    best = dict.fromkeys(work, float("inf"))
    for _ in range(repeats):
        for name, job in work.items():
            start = time.perf_counter()
            job()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("names", nargs="*", default=["mobilenet_v2", "resnet_50", "bert"])
    parser.add_argument("--samples", type=int, default=64)
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    print(f"Milliseconds a sample on {CORES} cores; the best of {arguments.repeats} runs\n")
    print("| Model | Job | Ours | Peer | Peer's time | Times as fast |\n|---|---|--:|---|--:|--:|")
    for name in arguments.names:
        with np.load(arguments.models / f"{name}.npz") as archive:
            arrays = {key: values[: arguments.samples] for key, values in archive.items()}
        quiet = io.StringIO()
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.redirect_stdout(quiet),
            contextlib.redirect_stderr(quiet),
        ):
            work = jobs(arguments.models / f"{name}.tflite", arrays, Path(folder))
            seconds = best_seconds(work, arguments.repeats)
        each = 1000 / len(next(iter(arrays.values())))
        for job, peer in RATIOS:
            own, other = seconds[job] * each, seconds[peer] * each
            row = f"| {name} | `{job}` | {own:.1f} | {peer} | {other:.1f} | {other / own:.1f} |"
            print(row, flush=True)


if __name__ == "__main__":
    main()
