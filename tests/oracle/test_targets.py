"""Whole models exported for a target, judged by that target's own runtime or compiler."""

from collections import Counter

import embedded
import graphs
import litert
import numpy as np
import pytest
from product import CORPUS_MODELS, EXAMPLE, EXAMPLE_DATA, cli, corpus_model, findings_of, refusal

FLOAT_MODELS = ["cifar10_resnet8", "face_landmark", "mnist_conv_fc", "toycar_autoencoder"]
LARGE_MODELS = ["deeplabv3_257", "face_detection_short_range"]
QUANTIZED_MODELS = [
    "mobilenet_v1_025_224_uint8",
    "ssd_mobilenet_v1_uint8",
    "wakeword_okay_nabu_int8",
]


def models(*names):
    found = [EXAMPLE] + [corpus_model(name) for name in names if CORPUS_MODELS]
    return pytest.mark.parametrize("model", found, ids=lambda path: path.stem)


def export(model, folder, recipe, *options):
    """Calibrated on noise, which serves to compare runtimes but not to measure accuracy."""
    shape = litert.ports(model)[0][0]["shape"]
    samples = np.random.default_rng(0).uniform(0, 1, (2, *shape)).astype(np.float32)
    np.save(folder / "samples.npy", samples)
    data = EXAMPLE_DATA if model == EXAMPLE else folder / "samples.npy"
    out = folder / "out.tflite"
    cli("quantize", model, "--recipe", recipe, "--data", data, "--no-refine", *options, "-o", out)
    return out, samples


def assert_placed_as_predicted(path):
    model = graphs.load(path)
    predicted = Counter(
        graphs.op_name(model, model.subgraphs[each["subgraph"]].operators[each["op"]])
        for each in findings_of(path, "ethos-u")
        if each["rule"] == "cpu-fallback"
    )
    assert predicted == Counter(kind for kind, _ in embedded.vela_cpu_ops(path))


@models(*FLOAT_MODELS)
@pytest.mark.parametrize("recipe", ["static_wi8_ai8", "static_wi8_ai16"])
def test_micro_runs_an_export_as_litert_does(tmp_path, model, recipe):
    out, samples = export(model, tmp_path, recipe, "--target", "micro", "--io", "float")
    expected = litert.run(out, [samples], "builtin")
    for theirs, micros in zip(expected, embedded.run_micro(out, [samples]), strict=True):
        assert litert.snr_db(theirs, micros) > 25


@models(*FLOAT_MODELS, *LARGE_MODELS)
def test_vela_places_an_export_as_predicted(tmp_path, model):
    out, _ = export(model, tmp_path, "static_wi8_ai8", "--target", "ethos-u", "--io", "int8")
    assert_placed_as_predicted(out)


@pytest.mark.skipif(not CORPUS_MODELS, reason="no corpus")
@pytest.mark.parametrize("name", QUANTIZED_MODELS)
def test_vela_places_a_published_model_as_predicted(tmp_path, name):
    path = tmp_path / "model.tflite"
    path.write_bytes(corpus_model(name).read_bytes())
    assert_placed_as_predicted(path)


@pytest.mark.parametrize("model", [EXAMPLE, *CORPUS_MODELS], ids=lambda path: path.stem)
def test_micro_runs_exactly_the_models_that_check_passes(model):
    findings = findings_of(model, "micro")
    passed = not any(
        each["severity"] == "error" or each["rule"] == "custom-op" for each in findings
    )
    samples = [np.zeros((1, *port["shape"]), port["dtype"]) for port in litert.ports(model)[0]]
    if passed:
        assert embedded.run_micro(model, samples)
    else:
        with pytest.raises(litert.Rejected):
            embedded.run_micro(model, samples)


def test_uint8_ports_reach_int16_ops_on_micro(tmp_path):
    out, samples = export(
        EXAMPLE, tmp_path, "static_wi8_ai16", "--target", "micro", "--io", "uint8"
    )
    stored = [(samples * 255).astype(np.uint8)]
    expected = litert.run(out, stored, "builtin", dequantize=False)[0]
    assert np.abs(embedded.run_micro(out, stored)[0].astype(int) - expected).max() <= 1


@pytest.mark.parametrize(
    ("target", "settings", "cause"),
    [
        ("ethos-u", ["--recipe", "dynamic_wi8_afp32"], "runs integer ops only"),
        ("edgetpu", ["--recipe", "static_wi8_ai16"], "runs integer ops only"),
        ("gpu", ["--recipe", "static_wi8_ai8", "--io", "int16"], "has no int16 activations"),
    ],
)
def test_settings_that_a_target_cannot_run_are_refused(tmp_path, target, settings, cause):
    out = tmp_path / "out.tflite"
    arguments = [*settings, "--data", EXAMPLE_DATA, "--target", target, "-o", out]
    assert cause in refusal("quantize", EXAMPLE, *arguments)
    assert not out.exists()
