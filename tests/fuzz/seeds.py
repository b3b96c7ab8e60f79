"""Sound files of each kind, for the fuzzer to start from. Each function fills one folder."""

import io
import json
import zipfile
from pathlib import Path

import cases
import numpy as np
import op_cases
import op_trials
import test_math_ops
import test_movement_ops
import test_network_ops
import test_program_ops
import test_recurrent_ops
from graphs import Graph
from input_metadata import describe_input
from litert_lm_builder.litertlm_builder import LitertLmFileBuilder, TfLiteModelType
from parts import dense, normal
from product import attempt, cli

# Its signatures take x [1, 2, 2, 3]; a [1, 4] with ids [1, 2] of int32; and q [1, any] of int8.
HOST = Path(__file__).with_name("host.tflite")
PICTURES = normal(1, 3, 2, 2, 3)
PAIR = {"a": normal(2, 3, 4), "ids": np.int64([[0, 1]] * 3)}
RULES = [
    op_trials.Scheme("static", activations=8).rule(),
    op_trials.Scheme("dynamic", 4, "block").rule(regex="^t[0-9]_(3|4)+;"),
    op_trials.Scheme("weight-only").rule() | {"operation": "CONV_2D", "regex": "t0"},
    {"regex": "x", "operation": "INPUT", "algorithm_key": "no_quantize"},
]
RECIPE = {
    "format": "quantloupe-recipe",
    "version": 1,
    "rules": [RULES[0], RULES[3] | {"op": {"subgraph": 0, "index": -2}}],
    "pins": [
        {"tensor": "a", "min": -8, "max": 8},
        {"tensor": {"subgraph": 0, "index": 3}, "scale": 0.02, "zero_point": -128},
    ],
    "input_ranges": [{"mean": 127.5, "std": 127.5}],
    "overruled": [{"subgraph": 0, "index": 1}],
    "ranges": {"method": "percentile", "percentile": 99.9},
    "ties": [["x", {"subgraph": 0, "index": 3}]],
    "subgraphs": [0, 1],
    "infer_ranges": False,
    "per_channel": False,
    "legacy_float_scales": True,
}


def model(folder):
    """The oracle tests' case of every op, and the table's ops quantized too."""
    (folder / "host").write_bytes(HOST.read_bytes())
    for tests in (test_math_ops, test_movement_ops, test_program_ops, test_recurrent_ops):
        for entry in tests.FAMILY.entries:
            cases.build(entry.values[0], 1).graph.save(folder / entry.id)
    for kind, (make, steps) in test_network_ops.OPS.items():
        for dtype in ["float32", *steps]:
            builder = test_network_ops.Builder(kind, dtype)
            builder.graph.finish(make(builder)).save(folder / f"{kind}-{dtype}")
    scheme = op_trials.Scheme("dynamic")
    for number, case in enumerate(op_cases.CASES):
        if any(isinstance(operand, op_cases.Weights) for operand in case.operands):
            trial = op_trials.Trial(folder, [case], scheme)
            path = trial.float_path.rename(folder / f"layer-{number}")
            for preset in ("static_wi8_ai8", "dynamic_wi4b32_afp32"):
                settings = ["--recipe", preset, "--stats", folder / "ranges.json"]
                attempt("quantize", path, *settings, "-o", f"{path}-{preset}")
    (folder / "ranges.json").unlink()


def metadata(folder):
    g = Graph()
    g.finish(g.input([1, 2, 2, 3]))
    describe_input(g.model, 16000, [1, 2, 3], [127.5])
    joined = io.BytesIO()
    for target, mode in [(g.save(folder / "appended"), "a"), (joined, "w")]:
        with zipfile.ZipFile(target, mode) as archive:
            archive.writestr("labels.txt", "cat\ndog\n")
            archive.writestr("vocabulary.txt", "a" * 50, zipfile.ZIP_DEFLATED)
            archive.comment = b"files"
    (folder / "joined").write_bytes(g.save(folder / "bare").read_bytes() + joined.getvalue())


def bundle(folder):
    g = Graph()
    small = g.finish(dense(g, g.input([1, 2]), normal(1, 2, 2))).save(folder / "small.tflite")
    builder = LitertLmFileBuilder()
    builder.add_tflite_model(str(small), TfLiteModelType.PREFILL_DECODE)
    builder.add_generic_binary_data(str(small))
    builder.add_tflite_model(str(small), TfLiteModelType.EMBEDDER)
    with open(folder / "aligned", "wb") as stream:
        builder.build(stream)
    # Without the padding between sections, far more changes hit the header.
    data, size = (folder / "aligned").read_bytes(), small.stat().st_size
    header = data[: int.from_bytes(data[24:32], "little")]
    start = -len(header) % 16 + len(header)
    for begin in range(16 << 10, len(data), 16 << 10):
        for old, new in [(begin, start), (begin + size, start + size)]:
            header = header.replace(old.to_bytes(8, "little"), new.to_bytes(8, "little"))
    (folder / "packed").write_bytes(header.ljust(start, b"\0") + small.read_bytes())
    (folder / "aligned").unlink()


def npy(folder):
    for code in [
        "<f2",
        ">f4",
        "<f8",
        "|i1",
        ">i2",
        "<i4",
        ">i8",
        "|u1",
        "<u8",
        "|b1",
        "<c8",
        "<U2",
    ]:
        for name, array in {"c": PICTURES, "f": PICTURES.T.copy().T, "row": PAIR["a"]}.items():
            np.save(folder / f"{code[1:]}-{name}", np.abs(array).astype(code, order="K"))


def npz(folder):
    for save in (np.savez, np.savez_compressed):
        save(folder / f"{save.__name__}-one", x=PICTURES, labels=[0, 1, 2])
        save(folder / f"{save.__name__}-named", **PAIR, note=np.array(["text"]))
        save(folder / f"{save.__name__}-positions", *PAIR.values())


def csv(folder):
    row = ",".join(["0.5", "-1e-3", "7"] * 4)
    texts = [
        f"{row}\n{row}\n",
        f"\ufeffsep=;\r\n{row.replace(',', ';').replace('.', ',')};\r\n\r\n",
        f"A title\n\n{','.join(f'p{i}' for i in range(12))},Label\n{row},3\n# a remark\n",
        f",{','.join(map(str, range(12)))}\n0,{row}\n1,{row}\n",
        'a_0\ta_1\ta_2\ta_3\t"ids_0"\tids_1\n1\t"2.5"\t3\t4\t0\t1\n',
        "1 2 3\n4 5 6\n",
    ]
    for number, text in enumerate(texts):
        (folder / str(number)).write_bytes(text.encode())
    (folder / "wide").write_bytes(texts[0].encode("utf-16"))


def recipe(folder):
    by_model = {"default": "dynamic_wi8_afp32", "tf_lite_embedder": RULES[:1]}
    for name, content in {"rules": RULES, "all": RECIPE, "by-model": by_model}.items():
        (folder / name).write_text(json.dumps(content))
    (folder / "rotated").write_text("// A remark\n" + cli("recipe", "dynamic_wi4c_hr_afp32"))


def project(folder):
    images = {"crop": True, "bgr": False, "mean": [0, 0, 0], "deviation": [1, 2, 3]}
    data = [
        {"path": "a.npz", "signature": "main", "sequences": True, "feeds": ["0=1"]},
        {"path": "../photos", "images": images},
        {"path": "clips", "form": {"layout": "nchw", "data-type": "int16", "hop": 160}},
    ]
    common = {"format": "quantloupe-project", "version": 1, "model": "m.tflite", "recipe": []}
    (folder / "least").write_text(json.dumps(common))
    (folder / "all").write_text(json.dumps(common | {"recipe": RECIPE}))
    for number, source in enumerate(data):
        settings = {"data": [source], "target": "micro", "io": "int8", "refine": False}
        (folder / str(number)).write_text(json.dumps(common | settings))


def statistics(folder):
    np.savez(folder / "x.npz", x=PICTURES[:1].round())
    np.savez(folder / "pair.npz", **PAIR)
    data = ["--data", folder / "x.npz", "--data", folder / "pair.npz"]
    cli("calibrate", HOST, *data, "-o", folder / "ours")
    for name in ("x.npz", "pair.npz"):
        (folder / name).unlink()
    names = ["x", "a", "t0_3", "t0_5", "t0_7", "t0_8"]
    ranges = {name: {"min": [[-1.5]], "max": [[2.5, 3]]} for name in names}
    (folder / "ranges").write_text(json.dumps(ranges))
    ranges["a"]["max"] = [float("inf")]
    (folder / "results").write_text(json.dumps({"model_qsvs": ranges}))


READERS = [model, metadata, bundle, npy, npz, csv, recipe, project, statistics]
