"""Models as converters and vendors made them, quantized as they are."""

import graphs
import litert
import numpy as np
import pytest
from parts import assert_close, float_ops, photos
from product import CONVERTED, cli, corpus_model, needs_corpus


@needs_corpus
@pytest.mark.parametrize(
    ("name", "low", "least_db"),
    [
        ("face_detection_short_range", -1, 11),
        ("face_landmark", 0, 20),
        ("selfie_segmentation", 0, 20),
    ],
)
def test_a_float16_model_shrinks_and_runs(tmp_path, name, low, least_db):
    model, out = corpus_model(name), tmp_path / "out.tflite"
    pixels = photos(litert.ports(model)[0][0]["shape"][1], 24)
    images = (pixels * ((1 - low) / 255) + low).astype(np.float32)
    np.save(tmp_path / "data.npy", images[:16])
    settings = ["--recipe", "static_wi8_ai8", "--io", "float", "--data", tmp_path / "data.npy"]
    cli("quantize", model, *settings, "--no-refine", "-o", out)
    assert "CONV_2D" not in float_ops(out)
    assert out.stat().st_size < model.stat().st_size
    for theirs, ours in zip(
        *(litert.run(each, [images[16:]]) for each in (model, out)), strict=True
    ):
        assert litert.snr_db(theirs, ours) >= least_db


@pytest.mark.full
@pytest.mark.parametrize(("preset", "least_db"), [("static_wi8_ai8", 27), ("static_wi8_ai16", 40)])
def test_a_keras_gru_becomes_integer(tmp_path, preset, least_db):
    model, out = CONVERTED / "gru.tflite", tmp_path / "out.tflite"
    frames = np.load(model.with_suffix(".npz"))["frames"]
    np.save(tmp_path / "data.npy", frames[:48])
    cli("quantize", model, "--recipe", preset, "--data", tmp_path / "data.npy", "-o", out)
    assert "WHILE" in graphs.op_names(graphs.load(out))
    assert float_ops(out) == []
    assert_close(model, out, [frames[:48]], least_db)
    # Other frames go beyond the ranges of so few, which clips at any width.
    assert_close(model, out, [frames[48:]], 22)


@pytest.mark.full
def test_a_quantization_aware_keras_model_needs_no_data(tmp_path):
    model, out = CONVERTED / "quantization_aware.tflite", tmp_path / "out.tflite"
    cli("quantize", model, "--recipe", "static_wi8_ai8", "-o", out)
    assert graphs.op_names(graphs.load(out)) == ["CONV_2D", "CONV_2D", "MAX_POOL_2D", "CONV_2D"]
    assert_close(model, out, [np.load(model.with_suffix(".npz"))["image"]], 38)
