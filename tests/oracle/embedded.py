"""LiteRT Micro and Arm's Vela compiler, each in a child process."""

import os
import re
import subprocess
import sys
import tempfile

import graphs
import litert
import numpy as np
from tflite_micro.python.tflite_micro import runtime

ARENA_BYTES = 64 << 20


def run_micro(path, inputs):
    """As litert.run(), for a model with float inputs and outputs."""

    def work():
        outputs = range(
            len(graphs.fb.Model.GetRootAs(path.read_bytes()).Subgraphs(0).OutputsAsNumpy())
        )
        opened = runtime.Interpreter.from_file(str(path), arena_size=ARENA_BYTES)
        results = []
        for sample in zip(*inputs, strict=True):
            for index, value in enumerate(sample):
                opened.set_input(
                    np.array(value).reshape(opened.get_input_details(index)["shape"]), index
                )
            opened.invoke()
            results.append([opened.get_output(index).copy() for index in outputs])
        return [np.stack(values) for values in zip(*results, strict=True)]

    return litert.isolated(work)


def arena_bytes(path):
    """What LiteRT Micro sets aside for activations and scratch space: the head of its arena."""

    def work():
        opened = runtime.Interpreter.from_file(str(path), arena_size=ARENA_BYTES)
        with tempfile.TemporaryFile() as log:
            os.dup2(log.fileno(), 2)
            opened.print_allocations()
            log.seek(0)
            return log.read().decode()

    return int(re.findall(r"Arena allocation head (\d+) bytes", litert.isolated(work))[0])


def vela_cpu_ops(path):
    """The type and first result's name of each op that Vela leaves to the CPU of an Ethos-U55."""
    folder = path.parent / "vela"
    command = [sys.executable, "-m", "ethosu.vela", path, "--output-dir", folder]
    command += ["--accelerator-config", "ethos-u55-128"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    if done.returncode != 0:
        raise litert.Rejected(f"status {done.returncode}: {(done.stdout + done.stderr)[-300:]}")
    model = graphs.load(folder / f"{path.stem}_vela.tflite")
    return [
        (
            graphs.op_name(model, op),
            graph.tensors[op.outputs[0]].name.decode() if len(op.outputs) else "",
        )
        for graph in model.subgraphs
        for op in graph.operators or []
        if model.operatorCodes[op.opcodeIndex].customCode != b"ethos-u"
    ]
