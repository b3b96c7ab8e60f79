"""A model of 8 GiB, whose int8 form is still too large for a flatbuffer."""

import subprocess

import litert
import numpy as np
import pytest
from product import CLI, cli


@pytest.fixture
def folder(tmp_path):
    """pytest would keep the files of its last runs."""
    yield tmp_path
    for path in tmp_path.iterdir():
        path.unlink()


@pytest.mark.full
def test_it_is_quantized_in_little_memory_and_litert_runs_the_result(folder):
    model, out, peak = folder / "float.tflite", folder / "int8.tflite", folder / "peak"
    subprocess.run([CLI.with_name("synthetic_model"), model, "29", "4096", "6144"], check=True)
    command = [CLI, "quantize", model, "--recipe", "dynamic_wi8_afp32", "-o", out]
    subprocess.run(["/usr/bin/time", "--format=%M", f"--output={peak}", *command], check=True)
    assert int(peak.read_text()) < 256 << 10
    assert out.stat().st_size > 2 << 30

    x = np.random.default_rng(0).standard_normal((1, 1, 4096), np.float32)
    np.save(folder / "x.npy", x)
    cli("run", model, "--data", folder / "x.npy", "-o", folder / "y.npz")
    (expected,) = np.load(folder / "y.npz").values()
    for kernels in ("xnnpack", "builtin"):
        assert litert.snr_db(expected, litert.run(out, [x], kernels)[0]) > 20
