"""The worst output's SNR in LiteRT, with and without refinement, for each model of a set.

    accuracy.py FOLDER [w8a8|w4a8]

Each subfolder holds model.tflite, calibration.npz and evaluation.npz, which may have `labels`.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "oracle"))

import aeq
import litert
from product import cli

MIN_MAX = "min_max_uniform_quantize"
W8A8 = [aeq.rule(MIN_MAX, 8, mode="static", operation="*")]
NARROW = [
    aeq.rule(MIN_MAX, 4, mode="static", operation=op) for op in ("CONV_2D", "FULLY_CONNECTED")
]
RECIPES = {"w8a8": W8A8, "w4a8": W8A8 + NARROW}


def measure(folder, recipe, out):
    data = dict(np.load(folder / "evaluation.npz"))
    labels, inputs = data.pop("labels", None), list(data.values())
    expected = litert.run(folder / "model.tflite", inputs)
    settings = ["--recipe", recipe, "--data", folder / "calibration.npz", "--io", "float"]
    for flags in (["--no-refine"], []):
        cli("quantize", folder / "model.tflite", *settings, *flags, "-o", out)
        actual = litert.run(out, inputs)
        text = f"{min(map(litert.snr_db, expected, actual)):.1f} dB"
        if labels is not None:
            text += f" ({100 * np.mean(actual[0].argmax(-1).ravel() == labels):.2f}%)"
        yield f"{text}, {out.stat().st_size} bytes"


def main():
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[2:] or RECIPES:
            recipe = aeq.write_recipe(Path(scratch, "recipe.json"), *RECIPES[name])
            for folder in sorted(Path(sys.argv[1]).iterdir()):
                plain, refined = measure(folder, recipe, Path(scratch, "out.tflite"))
                print(f"{name} {folder.name}: plain {plain}; refined {refined}", flush=True)


if __name__ == "__main__":
    main()
