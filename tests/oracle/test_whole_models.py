"""Whole models in our interpreter against LiteRT: the corpus, and large converted ones."""

import graphs
import interpreter
import litert
import numpy as np
import pytest
from product import CONVERTED, CORPUS, cli, cli_json, each_corpus_model

CONVERTED_NAMES = ["mobilenet_v2", "mobilenet_v3", "resnet_50", "bert", "vit", "gpt2"]


def samples_for(rng, port, count=4):
    """Photographs for an image input, since on noise a segmenter's whole output is near zero."""
    shape, integer = port["shape"], np.issubdtype(port["dtype"], np.integer)
    if len(shape) == 4 and shape[3] == 3:
        rows, columns = (np.arange(length) * 32 // length for length in shape[1:3])
        values = np.load(CORPUS / "data/cifar10.npz")["images"][:count, None, rows][..., columns, :]
        return (values if integer else values / 255).astype(port["dtype"])
    return (rng.random((count, *shape)) * (100 if integer else 1)).astype(port["dtype"])


@each_corpus_model
def test_corpus_model(tmp_path, model):
    rng = np.random.default_rng(0)
    samples = [samples_for(rng, port) for port in litert.ports(model)[0]]
    loaded = graphs.load(model)
    types = {tensor.type for tensor in loaded.subgraphs[0].tensors}
    quantized = types & {graphs.TYPE.INT8, graphs.TYPE.UINT8}
    # Nothing resets LiteRT's resource variables, so for it such a model's samples are a sequence.
    state = ["--sequences"] if graphs.TYPE.RESOURCE in types else []
    ours = interpreter.run(model, samples, tmp_path, *state)
    theirs = litert.run(model, samples, "reference" if quantized else "xnnpack", dequantize=False)
    for expected, actual in zip(theirs, ours, strict=True):
        assert actual.shape == expected.shape
        assert litert.snr_db(expected, actual) >= (60 if quantized else 80)


def first_samples(name, folder, count):
    """Saves them under the inputs' names, and returns them in the inputs' order."""
    with np.load(CONVERTED / f"{name}.npz") as archive:
        arrays = {key: values[:count] for key, values in archive.items()}
    np.savez(folder / "samples.npz", **arrays)
    ports = litert.ports(CONVERTED / f"{name}.tflite")[0]
    return [next(arrays[key] for key in arrays if key in port["name"]) for port in ports]


@pytest.mark.full
@pytest.mark.parametrize("name", CONVERTED_NAMES)
def test_converted_model(tmp_path, name):
    samples = first_samples(name, tmp_path, 2)
    interpreter.assert_agrees(CONVERTED / f"{name}.tflite", samples, "xnnpack", 80, tmp_path)


@pytest.mark.full
@pytest.mark.parametrize("name", CONVERTED_NAMES)
def test_converted_model_calibrates_and_compares(tmp_path, name):
    model, data = CONVERTED / f"{name}.tflite", ["--data", tmp_path / "samples.npz"]
    samples = first_samples(name, tmp_path, 2)
    assert cli_json("calibrate", model, *data)["not_run"] == []
    quantized = tmp_path / "dynamic.tflite"
    cli("quantize", model, "--recipe", "dynamic_wi8_afp32", "-o", quantized)
    judged = litert.snr_db(
        litert.run(model, samples)[0], litert.run(quantized, samples, "builtin")[0]
    )
    assert cli_json("compare", model, quantized, *data)["snr_db"] == pytest.approx(judged, abs=1.5)
