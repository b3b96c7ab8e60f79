"""Does one job with LiteRT or AI Edge Quantizer, and prints the seconds that it took.

    peers.py JOB MODEL [--data FILE.npz] [--recipe PRESET] [--quantized MODEL] [-o FILE]

The clock starts after the imports and after the samples have been read.
"""

import argparse
import contextlib
import os
import sys
import time
from pathlib import Path

CORES = len(os.sched_getaffinity(0))
SIGNATURE = "serving_default"


def samples_of(arguments):
    import numpy as np

    with np.load(arguments.data) as archive:
        arrays = {name: values for name, values in archive.items() if name != "labels"}
    return [dict(zip(arrays, each, strict=True)) for each in zip(*arrays.values(), strict=True)]


def inspect(arguments, for_gpu=False):
    from ai_edge_litert._pywrap_analyzer_wrapper import ModelAnalyzer

    return lambda: ModelAnalyzer(arguments.model, True, for_gpu)


def check(arguments):
    return inspect(arguments, for_gpu=True)


def run(arguments):
    import numpy as np
    from ai_edge_litert.interpreter import Interpreter

    samples = samples_of(arguments)

    def work():
        interpreter = Interpreter(model_path=arguments.model, num_threads=CORES)
        infer = interpreter.get_signature_runner(SIGNATURE)
        results = [infer(**sample) for sample in samples]
        np.savez(arguments.output, **{key: [each[key] for each in results] for key in results[0]})

    return work


def calibrate(arguments):
    from ai_edge_quantizer import quantizer, recipe

    data = {SIGNATURE: samples_of(arguments)}
    rules = recipe.static_wi8_ai8()
    return lambda: quantizer.Quantizer(arguments.model, rules).calibrate(data, num_threads=CORES)


def quantize(arguments):
    from ai_edge_quantizer import quantizer, recipe

    data = arguments.data and {SIGNATURE: samples_of(arguments)}

    def work():
        peer = quantizer.Quantizer(arguments.model, getattr(recipe, arguments.recipe)())
        ranges = peer.calibrate(data, num_threads=CORES) if data else None
        peer.quantize(ranges, serialize_to_path=arguments.output, enable_progress_report=False)

    return work


def compare(arguments):
    from ai_edge_quantizer import quantizer

    data = {SIGNATURE: samples_of(arguments)}

    def work():
        peer = quantizer.Quantizer(arguments.model, previous_quantized_model=arguments.quantized)
        peer.validate(data, num_threads=CORES)

    return work


JOBS = {job.__name__: job for job in (inspect, check, run, calibrate, quantize, compare)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("model")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--recipe")
    parser.add_argument("--quantized")
    parser.add_argument("-o", "--output")
    arguments = parser.parse_args()
    with contextlib.redirect_stdout(sys.stderr):
        work = JOBS[arguments.job](arguments)
        start = time.perf_counter()
        work()
        seconds = time.perf_counter() - start
    print(seconds)


if __name__ == "__main__":
    main()
