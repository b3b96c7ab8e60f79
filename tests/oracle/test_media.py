"""Photos and sound as Pillow and Python's wave module save them, through the run command."""

import wave
import zipfile

import graphs
import numpy as np
import pytest
from graphs import Graph
from input_metadata import describe_input
from PIL import Image
from product import attempt, cli_json
from test_samples import VALUES, copying, refused, run

PIXELS = (VALUES[0] * 2 + 20).astype(np.uint8)
AS_STORED = ["--mean", 0, "--std", 1]
SOUND = np.random.default_rng(0).integers(-128, 128, (50, 2)) / 128
RATE = ["--sample-rate", 8000]


def photo_as_input(folder, path, channels=3, options=AS_STORED):
    return run(copying(folder, [1, 4, 6, channels]), path, *options)["y0"][0, 0]


@pytest.mark.parametrize("name", ["a.PNG", "a.bmp", "a.Tiff", "a.webp", "png inside.JPG"])
def test_photos_of_any_format(tmp_path, name):
    Image.fromarray(PIXELS).save(tmp_path / name, "png" if " " in name else None, lossless=True)
    np.testing.assert_array_equal(photo_as_input(tmp_path, tmp_path / name), PIXELS)


@pytest.mark.parametrize("mode", ["L", "LA", "RGBA", "P", "1"])
def test_grey_and_transparent_photos_give_what_pillow_gives(tmp_path, mode):
    image = Image.fromarray(np.dstack([PIXELS, PIXELS[..., 0] - 20])).convert(mode)
    image.save(tmp_path / "a.png")
    expected = np.array(image.convert("RGBA"))[..., :3]
    np.testing.assert_array_equal(photo_as_input(tmp_path, tmp_path / "a.png"), expected)
    if mode in ("L", "LA"):
        grey = photo_as_input(tmp_path, tmp_path / "a.png", channels=1)
        np.testing.assert_array_equal(grey, expected[..., :1])


def test_sixteen_bits_are_kept(tmp_path):
    levels = (VALUES[0, ..., :1] * 601).astype(np.uint16)
    Image.fromarray(levels[..., 0]).save(tmp_path / "a.png")
    np.testing.assert_allclose(photo_as_input(tmp_path, tmp_path / "a.png", 1), levels / 257, 1e-6)


def test_a_photo_is_turned_as_its_exif_says(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    lying = Image.fromarray(np.rot90(PIXELS))
    lying.save(tmp_path / "a.jpg", exif=exif, quality=100, subsampling=0)
    np.testing.assert_allclose(photo_as_input(tmp_path, tmp_path / "a.jpg"), PIXELS, atol=4)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_photo_that_is_cut_short_is_refused(tmp_path, name):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    Image.fromarray(noise).save(path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-500])
    model, out = copying(tmp_path, [1, 4, 6, 3]), tmp_path / "out.npz"
    result = attempt("run", model, "--data", path, *AS_STORED, "-o", out)
    assert (result.returncode, f"{path}: " in result.stderr) == (1, True)


def test_pixels_are_scaled_only_as_stated(tmp_path):
    Image.fromarray(PIXELS).save(path := tmp_path / "a.png")
    assert "give --mean and --std" in refused(copying(tmp_path, [1, 4, 6, 3]), path)
    model = tmp_path / "copy.tflite"
    graphs.save(describe_input(graphs.load(model), 0, [1, 2, 3], [4]), model)
    np.testing.assert_array_equal(run(model, path)["y0"][0, 0], (PIXELS - [1, 2, 3]) / 4)
    scaled = photo_as_input(tmp_path, path, options=["--mean", "1,2,3", "--std", 4, "--bgr"])
    np.testing.assert_array_equal(scaled, (PIXELS[..., ::-1] - [1, 2, 3]) / 4)
    for wrong in (["--mean", 1], ["--mean", "1,2", "--std", 1], ["--mean", 1, "--std", 0]):
        command = ["run", tmp_path / "copy.tflite", "--data", path, "-o", tmp_path / "out.npz"]
        assert attempt(*command, *wrong).returncode == 2


def colour_classifier(folder):
    """Its classes are red, green and blue."""
    g = Graph()
    x, axes = g.input([1, 4, 6, 3]), g.constant([1, 2], np.int32)
    return g.finish(g.op("MEAN", [x, axes], [1, 3], graphs.options("Reducer"))).save(folder / "m")


@pytest.mark.parametrize(
    ("names", "attached", "note"),
    [
        (["a", "b", "c"], None, "in the order of their names"),
        (["0", "", "2"], None, "by the numbers"),
        (["red", "", "blue"], "red\r\ngreen\r\nblue\r\n", "by the model's list"),
        (["train", "val", ""], None, "no labels, since the model has 3 classes for 2 subfolders"),
    ],
)
def test_labels_come_from_subfolders_and_stray_files_are_counted(tmp_path, names, attached, note):
    model, photos = colour_classifier(tmp_path), tmp_path / "фото 写真"
    if attached:
        with zipfile.ZipFile(model, "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("labels.txt", attached)
    for name, colour in zip(names, ["red", "lime", "blue"], strict=True):
        if name:
            (photos / name).mkdir(parents=True)
            Image.new("RGB", (9, 9), colour).save(photos / name / "1.png")
    for stray in ("labels.csv", "Thumbs.db", f"{names[0]}/._1.png"):
        (photos / stray).write_text("stray")
    command = ["compare", model, model, "--data", photos, *AS_STORED]
    notes = attempt(*command).stderr
    assert f"{photos}: skipped 3 other files" in notes
    assert note in notes
    assert cli_json(*command).get("top1") == (None if "no labels" in note else 1)


def wav(path, sound=SOUND[:, :1], width=2, rate=8000):
    levels = np.int64(sound * 2 ** (8 * width - 1)) + (128 if width == 1 else 0)
    with wave.open(str(path), "wb") as file:
        file.setparams((sound.shape[1], width, rate, 0, "NONE", ""))
        file.writeframes(levels.reshape(-1, 1).view(np.uint8)[:, :width].tobytes())
    return path


def frames(model, data, *options):
    output = run(model, data, *options)["y0"]
    return output.reshape(len(output), -1).tolist()


@pytest.mark.parametrize("width", [1, 2, 3, 4])
@pytest.mark.parametrize("shape", [[16], [1, 16], [1, 16, 1]])
def test_a_long_sound_is_cut_into_whole_frames(tmp_path, width, shape):
    data = wav(tmp_path / "a.WAV", width=width)
    assert frames(copying(tmp_path, shape), data, *RATE) == SOUND[:48, 0].reshape(3, 16).tolist()


def test_frames_may_overlap_and_short_sounds_end_in_silence(tmp_path):
    data, mono = wav(tmp_path / "a.wav"), SOUND[:, 0].tolist()
    overlapping = frames(copying(tmp_path, [1, 30]), data, *RATE, "--hop", 10)
    assert overlapping == [mono[:30], mono[10:40], mono[20:]]
    assert frames(copying(tmp_path, [1, 60]), data, *RATE) == [mono + [0] * 10]
    assert frames(copying(tmp_path, [1, 1], shapeSignature=[-1, -1]), data, *RATE) == [mono]


def test_an_int16_input_gets_the_stored_integers(tmp_path):
    data, stored = wav(tmp_path / "a.wav"), [(SOUND[:, 0] * 32768).tolist()]
    assert frames(copying(tmp_path, [1, 50], dtype=np.int16), data, *RATE) == stored
    assert frames(copying(tmp_path, [1, 50]), data, *RATE, "--full-scale", 32768) == stored


def test_channels(tmp_path):
    stereo, model = wav(tmp_path / "a.wav", SOUND), copying(tmp_path, [1, 50])
    message = attempt("run", model, "--data", stereo, *RATE, "-o", tmp_path / "out.npz").stderr
    assert "has 2 channels, but the model takes 1; give --channel mix or left or right" in message
    for choice, sound in {"mix": SOUND.mean(1), "left": SOUND[:, 0], "right": SOUND[:, 1]}.items():
        assert frames(model, stereo, *RATE, "--channel", choice) == [sound.tolist()]
    assert frames(copying(tmp_path, [1, 50, 2]), stereo, *RATE) == [SOUND.ravel().tolist()]
    assert frames(copying(tmp_path, [1, 2, 50]), stereo, *RATE) == [SOUND.T.ravel().tolist()]


def with_rate(model, rate):
    return graphs.save(describe_input(graphs.load(model), rate), model)


def test_the_rate_is_stated_or_declared_and_must_match(tmp_path):
    data, model = wav(tmp_path / "a.wav"), copying(tmp_path, [1, 50])
    assert "give --sample-rate 8000" in refused(model, data)
    assert frames(with_rate(model, 8000), data) == [SOUND[:, 0].tolist()]
    assert "has 8000 Hz, but the model takes 16000 Hz" in refused(with_rate(model, 16000), data)


def test_sound_that_cannot_be_used(tmp_path):
    data = wav(tmp_path / "a.wav")
    assert "which is no waveform" in refused(copying(tmp_path, [1, 49, 10, 1]), data)
    model = with_rate(copying(tmp_path, [1, 16]), 8000)
    whole = data.read_bytes()
    data.write_bytes(whole[:40] + b"\xff" * 4 + whole[44:])
    assert len(frames(model, data)) == 3
    empty = wav(data, SOUND[:0, :1]).read_bytes()
    for contents, cause in [
        (whole[:20], "cannot be read as sound"),
        (whole[:-2], "is cut short"),
        (empty, "no sound"),
    ]:
        data.write_bytes(contents)
        assert cause in refused(model, data)
