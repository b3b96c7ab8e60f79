"""The models and samples that bench.py measures on. Each is made when it is first needed."""

import os
import subprocess
from pathlib import Path

import numpy as np

PROJECT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ.get("QUANTLOUPE_PROGRAMS", PROJECT / "build/bin"))


class Subject:
    """Its files go into `folder`, and `samples` is how many it is usually given."""

    def __init__(self, name, folder, samples):
        self.name, self.folder, self.samples = name, folder, samples

    def data(self, count=None):
        """An .npz file whose samples each have the model's batch axis, as the peers need."""
        count = count or self.samples
        path = self.folder / f"{self.name}.{count}.npz"
        if not path.exists():
            np.savez(path, **self.arrays(count))
            os.sync()
        return path

    def discard(self):
        for path in self.folder.glob(f"{self.name}.*"):
            path.unlink()


class Stored(Subject):
    """A .tflite file with an .npz file beside it, whose samples repeat if there are too few."""

    def __init__(self, model, folder, samples, has_batch_axis=True):
        super().__init__(model.stem, folder, samples)
        self.path, self.has_batch_axis = model, has_batch_axis

    def model(self):
        return self.path

    def arrays(self, count):
        with np.load(self.path.with_suffix(".npz")) as archive:
            taken = {
                name: values.take(range(count), axis=0, mode="wrap")
                for name, values in archive.items()
                if name != "labels"
            }
        return {
            name: each if self.has_batch_axis else each[:, None] for name, each in taken.items()
        }


class Synthetic(Subject):
    """Gated residual blocks with seeded weights; see synthetic/synthetic_model.cpp."""

    def __init__(self, name, folder, blocks, width, hidden):
        super().__init__(name, folder, samples=4)
        self.sizes = (blocks, width, hidden)

    def model(self):
        path = self.folder / f"{self.name}.tflite"
        if not path.exists():
            subprocess.run([PROGRAMS / "synthetic_model", path, *map(str, self.sizes)], check=True)
        return path

    def arrays(self, count):
        shape = (count, 1, self.sizes[1])
        return {"x": np.random.default_rng(0).standard_normal(shape, np.float32)}


def example(folder):
    return Stored(PROJECT / "resources/example/digits.tflite", folder, 400, has_batch_axis=False)


def wide(folder, gibibytes):
    """Nearly all weights: a block has 72 MiB."""
    blocks = round(gibibytes * 1024 / 72)
    return Synthetic(f"wide-{gibibytes}GiB", folder, blocks, 2048, 3072)


def deep(folder, ops):
    """Nearly all structure: a block has seven tiny ops."""
    return Synthetic(f"deep-{ops // 1000}k", folder, -(-ops // 7), 32, 32)
