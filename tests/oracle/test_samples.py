"""Sample files as NumPy writes them, through the run command."""

import zipfile

import numpy as np
import pytest
from graphs import Graph, quantization
from product import cli, refusal

VALUES = np.arange(5 * 4 * 6 * 3).reshape(5, 4, 6, 3) % 101


def copying(folder, *shapes, dtype=np.float32, **fields):
    """A model that returns its inputs x0, x1..., as y0, y1..."""
    graph = Graph()
    outputs = []
    for i, shape in enumerate(shapes):
        x = graph.input(shape, dtype, f"x{i}", **fields)
        zeros = graph.constant(np.zeros((len(shape), 2)), np.int32)
        outputs.append(graph.op("PAD", [x, zeros], shape, None, dtype, f"y{i}", **fields))
    return graph.finish(*outputs).save(folder / "copy.tflite")


def run(model, data, *options):
    cli("run", model, "--data", data, "-o", model.parent / "out.npz", *options)
    with np.load(model.parent / "out.npz") as outputs:
        return dict(outputs)


def refused(model, data):
    message = refusal("run", model, "--data", data, "-o", model.parent / "none.npz")
    assert str(data) in message
    assert not (model.parent / "none.npz").exists()
    return message


def saved(folder, *arrays, **named):
    np.savez(folder / "data.npz", *arrays, **named)
    return folder / "data.npz"


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8", "<f2", "u1", ">i2", "<i8", "<u4"])
@pytest.mark.parametrize("order", "CF")
def test_any_number_type_and_order(tmp_path, dtype, order):
    np.save(tmp_path / "data.npy", VALUES.astype(dtype, order))
    outputs = run(copying(tmp_path, [1, 4, 6, 3]), tmp_path / "data.npy")
    np.testing.assert_array_equal(outputs["y0"], VALUES.astype(np.float32), strict=True)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("length", [10, 100_000])
def test_archives_small_and_large(tmp_path, save, length):
    values = np.random.default_rng(0).standard_normal((9, 1, length), np.float32)
    save(tmp_path / "data.npz", x0=values)
    outputs = run(copying(tmp_path, [1, length]), tmp_path / "data.npz")
    np.testing.assert_array_equal(outputs["y0"], values, strict=True)


@pytest.mark.parametrize("shape", [(700, 30, 101, 3), (1, 900, 1000), (2_000_000, 1)])
def test_large_arrays_in_fortran_order(tmp_path, shape):
    values = np.random.default_rng(0).random(shape, np.float32)
    np.save(tmp_path / "data.npy", np.asfortranarray(values))
    sample = shape if len(shape) == 2 else shape[1:]
    output = run(copying(tmp_path, sample), tmp_path / "data.npy")["y0"]
    np.testing.assert_array_equal(output.reshape(shape), values)


def test_channels_are_moved_only_when_the_layout_is_stated(tmp_path):
    planar = VALUES.transpose(0, 3, 1, 2)
    for given, layout, wanted in [(planar, "NCHW", VALUES), (VALUES, "nhwc", planar)]:
        model, data = copying(tmp_path, [1, *wanted.shape[1:]]), saved(tmp_path, given)
        assert f"give --layout {layout.lower()}" in refused(model, data)
        np.testing.assert_array_equal(run(model, data, "--layout", layout)["y0"], wanted)
    np.testing.assert_array_equal(
        run(model, saved(tmp_path, planar), "--layout", "nchw")["y0"], planar
    )


def test_arrays_go_by_name_before_position(tmp_path):
    model = copying(tmp_path, [1, 2], [1, 2])
    ones, twos = np.ones((3, 2)), np.full((3, 2), 2)
    by_name = run(model, saved(tmp_path, x1=twos, unused=twos, labels=[0, 1, 0], x0=ones))
    by_position = run(model, saved(tmp_path, b=ones, labels=[0, 1, 0], a=twos))
    for outputs in (by_name, by_position):
        assert [(name, values.mean()) for name, values in outputs.items()] == [("y0", 1), ("y1", 2)]


def test_a_folder_of_single_samples_is_read_in_natural_order(tmp_path):
    (tmp_path / "frames").mkdir()
    for i in range(12):
        np.save(tmp_path / "frames" / f"frame{i}.npy", np.full((4, 6, 3), i))
    outputs = run(copying(tmp_path, [1, 4, 6, 3]), tmp_path / "frames")
    assert outputs["y0"][:, 0, 0, 0].tolist() == list(range(12))


def test_open_dimensions_take_their_length_from_the_data(tmp_path):
    model = copying(tmp_path, [1, 1, 3], shapeSignature=[-1, -1, 3])
    np.save(tmp_path / "long.npy", np.ones((2, 7, 3)))
    assert run(model, tmp_path / "long.npy")["y0"].shape == (2, 7, 3)
    outputs = run(model, saved(tmp_path, np.ones((1, 4, 3))), "--data", tmp_path / "long.npy")
    shapes = {name: values.shape for name, values in outputs.items()}
    assert shapes == {"y0/0": (1, 4, 3), "y0/1": (1, 7, 3), "y0/2": (1, 7, 3)}


def test_a_quantized_model_answers_in_the_form_that_it_is_asked_in(tmp_path):
    model = copying(tmp_path, [1, 2], dtype=np.int8, quantization=quantization(0.5, -3))
    assert run(model, saved(tmp_path, [[1.1, -400]]))["y0"].tolist() == [[1, -62.5]]
    levels = np.array([[7, -128]], np.int8)
    np.testing.assert_array_equal(run(model, saved(tmp_path, levels))["y0"], levels, strict=True)
    assert "holds uint8" in refused(model, saved(tmp_path, levels.view(np.uint8)))


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x0": VALUES.transpose(0, 3, 1, 2)}, "channels-first (NCHW)"),
        ({"x0": VALUES[:, 1:]}, "5x3x6x3, but the input 'x0' takes samples of shape 1x4x6x3"),
        ({"x0": VALUES[:0]}, "no samples"),
        ({"x0": VALUES, "labels": [1, 2]}, "2 labels for 5 samples"),
        ({"a": VALUES, "b": VALUES}, "the arrays 'a', 'b', but the model's inputs are 'x0'"),
        ({"x0": np.array([{}])}, "Python objects"),
        ({"x0": np.array(["text"])}, "not numbers"),
    ],
)
def test_data_that_does_not_fit(tmp_path, arrays, cause):
    assert cause in refused(copying(tmp_path, [1, 4, 6, 3]), saved(tmp_path, **arrays))


def test_names_that_are_not_numbers_may_stand_beside_the_data(tmp_path):
    data = saved(tmp_path, x0=np.ones((2, 2)), classes=np.array(["cat", "dog"]))
    assert run(copying(tmp_path, [1, 2]), data)["y0"].shape == (2, 2)


@pytest.mark.parametrize("value", [1.5, 2**40, np.nan])
def test_an_integer_input_takes_only_what_it_can_hold(tmp_path, value):
    model = copying(tmp_path, [1, 1], dtype=np.int32)
    assert "in sample 1" in refused(model, saved(tmp_path, [[3], [value]]))


def test_damaged_files(tmp_path):
    model = copying(tmp_path, [1, 4, 6, 3])
    np.save(tmp_path / "whole.npy", VALUES)
    whole, archive = (tmp_path / "whole.npy").read_bytes(), saved(tmp_path, VALUES).read_bytes()
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as other:
        other.writestr("notes.txt", "")
    for contents, cause in [
        (b"", "not a NumPy"),
        (b"1,2,3\n", "not a NumPy"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (whole[:-1], "cut short"),
        (whole[:40], "cut short"),
        (archive[:-30], "cannot be opened"),
        ((tmp_path / "other.zip").read_bytes(), "no NumPy array"),
    ]:
        (tmp_path / "bad").write_bytes(contents)
        assert cause in refused(model, tmp_path / "bad")
    refused(model, tmp_path / "missing.npz")


def test_an_input_is_never_replaced(tmp_path):
    data = saved(tmp_path, VALUES)
    before = data.read_bytes()
    for source in (data, tmp_path):
        refusal("run", copying(tmp_path, [1, 4, 6, 3]), "--data", source, "-o", data)
    assert data.read_bytes() == before
