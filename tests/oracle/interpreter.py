"""Runs a model in our interpreter, and holds the result against LiteRT's."""

import litert
import numpy as np
from product import cli


def run(path, inputs, folder=None, *options):
    """One array per output from one array per input, samples along the first axis.

    Outputs are dequantized, unless an input was given as the integers that it stores.
    """
    folder = folder or path.parent
    np.savez(folder / "inputs.npz", *inputs)
    cli("run", path, "--data", folder / "inputs.npz", "-o", folder / "outputs.npz", *options)
    with np.load(folder / "outputs.npz") as outputs:
        return list(outputs.values())


def assert_agrees(path, inputs, kernels="reference", least_db=100, folder=None):
    """Each output has LiteRT's shape, and its values to `least_db`."""
    expected = litert.run(path, inputs, kernels)
    for theirs, ours in zip(expected, run(path, inputs, folder), strict=True):
        assert ours.shape == theirs.shape
        assert litert.snr_db(theirs, ours) >= least_db


def assert_within_steps(path, inputs, steps, kernels="reference"):
    """For integer inputs: each stored output is at most `steps` from LiteRT's."""
    expected = litert.run(path, inputs, kernels, dequantize=False)
    for theirs, ours in zip(expected, run(path, inputs), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert np.abs(ours.astype(np.int64) - theirs).max() <= steps
