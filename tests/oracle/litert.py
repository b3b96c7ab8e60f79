"""LiteRT, the judge. It always runs in a child process, because bad scales abort it."""

import faulthandler
import multiprocessing
import os
import tempfile

import graphs
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

KERNELS = {
    "xnnpack": OpResolverType.AUTO,
    "builtin": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "reference": OpResolverType.BUILTIN_REF,
}


class Rejected(Exception):
    """LiteRT raised an error or aborted."""


def isolated(work):
    """Returns work() from a forked process; raises Rejected if it raises or dies."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryFile() as log:

        def child():
            faulthandler.disable()
            os.dup2(log.fileno(), 2)
            try:
                sender.send((True, work()))
            except Exception as error:
                sender.send((False, repr(error)))

        process = context.Process(target=child)
        process.start()
        sender.close()
        try:
            succeeded, result = receiver.recv()
        except EOFError:
            succeeded, result = False, "aborted"
        process.join()
        if not succeeded:
            log.seek(0)
            raise Rejected(f"{result} (status {process.exitcode}) {log.read()[-500:]!r}")
    return result


def interpreter(path, kernels="xnnpack"):
    return Interpreter(model_path=str(path), experimental_op_resolver_type=KERNELS[kernels])


def ports(path):
    """The details of the main graph's inputs and outputs."""

    def work():
        opened = interpreter(path, "builtin")
        return opened.get_input_details(), opened.get_output_details()

    return isolated(work)


def stored(port, value):
    scale, zero_point = port["quantization"]
    if scale and np.issubdtype(value.dtype, np.floating):
        limits = np.iinfo(port["dtype"])
        value = np.clip(np.rint(value / scale) + zero_point, limits.min, limits.max)
    return value.astype(port["dtype"]).reshape(port["shape"])


def real(port, value):
    scale, zero_point = port["quantization"]
    return (value.astype(np.float64) - zero_point) * scale if scale else value


def run(path, inputs, kernels="xnnpack", dequantize=True):
    """One array per output from one array per input, samples along the first axis.

    Float samples for a quantized input are quantized with its parameters.
    """

    def work():
        opened = interpreter(path, kernels)
        opened.allocate_tensors()
        sources, sinks = opened.get_input_details(), opened.get_output_details()
        results = [[] for _ in sinks]
        for sample in zip(*inputs, strict=True):
            opened.reset_all_variables()
            for port, value in zip(sources, sample, strict=True):
                opened.set_tensor(port["index"], stored(port, np.asarray(value)))
            opened.invoke()
            for port, values in zip(sinks, results, strict=True):
                value = opened.get_tensor(port["index"])
                values.append(real(port, value) if dequantize else value)
        return [np.stack(values) for values in results]

    return isolated(work)


def snr_db(expected, actual):
    """Infinite for equal arrays; minus infinity if either holds a NaN."""
    expected = np.asarray(expected, np.float64).ravel()
    actual = np.asarray(actual, np.float64).ravel()
    assert expected.size == actual.size
    noise = np.sum((expected - actual) ** 2)
    if noise == 0:
        return np.inf
    signal = np.sum(expected**2)
    return 10 * np.log10(signal / noise) if np.isfinite(noise) and signal > 0 else -np.inf


def has_ops(codes, folder, kernels):
    """Which of the (op name, version) pairs that set of kernels has."""

    def has(name, version):
        graph = graphs.Graph()
        graph.add_op(name, [graph.input([1])], [graph.tensor([1])], version=version)
        try:
            interpreter(graph.finish(1).save(folder / "probe.tflite"), kernels)
        except (ValueError, RuntimeError) as error:
            return "Didn't find op" not in str(error)
        return True

    return isolated(lambda: {code for code in codes if has(*code)})


def stream(path, frames, kernels="xnnpack"):
    """The first output at each step. The second goes back into the second input as it is stored."""

    def work():
        opened = interpreter(path, kernels)
        opened.allocate_tensors()
        (data, state_in), (result, state_out) = (
            opened.get_input_details(),
            opened.get_output_details(),
        )
        assert state_in["quantization"] == state_out["quantization"]
        state, results = stored(state_in, np.zeros(state_in["shape"], np.float32)), []
        for frame in frames:
            opened.set_tensor(data["index"], stored(data, frame))
            opened.set_tensor(state_in["index"], state)
            opened.invoke()
            state = opened.get_tensor(state_out["index"])
            results.append(real(result, opened.get_tensor(result["index"])))
        return np.stack(results)

    return isolated(work)
