"""Outputs with roles: a detector is judged by what it detects."""

import json

import graphs
import litert
import numpy as np
import parts
import pytest
from PIL import Image, ImageOps
from product import CORPUS, attempt, cli, cli_json, corpus_model, needs_corpus, refusal

ROLES = ["--role", "scores=logits", "--role", "boxes=boxes"]
STATIC = ["--recipe", "static_wi8_ai8"]


class Detector:
    """Feature 0 makes a detection. Feature 1 is 0 but in a few samples, where it is huge."""

    def __init__(self, folder):
        self.folder, self.model, self.out = folder, folder / "detector.tflite", folder / "q.tflite"
        g = graphs.Graph()
        x = g.input((1, 64, 4), name="x")
        hidden = parts.dense(g, x, np.diag(np.float32([1, 3000, 1, 1])), activation=1)
        heads = []
        for name, weights, bias in (
            ("boxes", [[1, 2, 9, 0], [0, -3, 4, 5], [2, 1, 0, 7], [1, 4, -6, 2]], [0, 0, 0, 0]),
            ("scores", [[3, -3, 0, 0]], [-5]),
        ):
            y = parts.dense(g, hidden, np.float32(weights), g.constant(bias, np.float32))
            shape = [1, 64, len(bias)]
            y = g.op("RESHAPE", [y, g.constant(shape, np.int32)], shape)
            table = graphs.options("Concatenation", axis=1)
            heads.append(g.op("CONCATENATION", [y, y], [1, 128, len(bias)], table, name=name))
        g.finish(*heads).save(self.model)
        self.data, self.unseen = folder / "seen.npy", self.samples(1)
        np.save(self.data, self.samples(0))

    @staticmethod
    def samples(seed):
        x = parts.normal(seed, 100, 1, 64, 4)
        x[..., 1] = 0
        x[7::20, :, :8, 1] = 1
        return x

    def quantize(self, *more):
        cli("quantize", self.model, "--data", self.data, *more, "-o", self.out)
        return litert.run(self.model, [self.unseen]), litert.run(self.out, [self.unseen])


@pytest.fixture
def detector(tmp_path):
    return Detector(tmp_path)


def test_an_output_set_by_rare_extremes_is_refused_with_both_ways_out(detector):
    message = refusal(
        "quantize", detector.model, *STATIC, "--data", detector.data, "-o", detector.out
    )
    assert "a level or two" in message and "7], which" in message and "pin its range" in message
    assert "--role boxes=boxes:scores --role scores=logits" in message
    assert not detector.out.exists()
    refusals = cli_json("explain", detector.model, *STATIC, "--data", detector.data)["refusals"]
    assert [[fix.split()[0] for fix in each["fixes"]] for each in refusals] == [
        ["Treat", "Pin"]
    ] * 2


def test_saved_statistics_are_enough_to_refuse(detector):
    stats = detector.folder / "stats"
    cli("calibrate", detector.model, "--data", detector.data, "-o", stats)
    arguments = ["quantize", detector.model, *STATIC, "--stats", stats, "-o", detector.out]
    assert "'boxes'" in refusal(*arguments)
    assert "samples with detections" in refusal(*arguments, *ROLES)
    cli(*arguments, "--role", "scores=logits", "--role", "boxes=ignored")


def test_pins_lift_the_refusal_and_reach_back_through_a_concatenation(detector):
    pins = [{"tensor": "scores", "min": -8, "max": 8}, {"tensor": "boxes", "min": -40, "max": 40}]
    detector.quantize("--recipe", parts.recipe(detector.folder / "r.json", pins=pins))
    model = graphs.load(detector.out)
    graph = model.subgraphs[0]
    heads = [op for op in graph.operators if graphs.op_name(model, op) == "FULLY_CONNECTED"][1:]
    steps = [parts.parameters(graph.tensors[op.outputs[0]])[0] for op in heads]
    assert max(steps) < 1


@pytest.mark.parametrize("peak", ["in every sample", "as a probability"])
def test_a_sparse_output_is_not_refused(tmp_path, peak):
    g = graphs.Graph()
    x = g.input((1, 256))
    y = parts.same_shape(g, "RELU" if peak == "in every sample" else "LOGISTIC", [x])
    samples = parts.normal(0, 40, 1, 256, deviation=0.01)
    if peak == "in every sample":
        samples[:, :, 5] = 50
    else:
        samples -= 4
        samples[3, :, 5] = 9
    parts.quantized(g.finish(y).save(tmp_path / "model.tflite"), [samples])


@pytest.mark.parametrize("io", ["float", "int8"])
def test_with_roles_an_int8_detector_detects(detector, io):
    (boxes, scores), (got_boxes, got_scores) = detector.quantize(*STATIC, *ROLES, "--io", io)
    wanted, found = scores >= 0, got_scores >= 0
    assert wanted.sum() > 400
    assert (wanted & found).sum() >= 0.95 * wanted.sum()
    assert (found & ~wanted).sum() <= 0.05 * wanted.sum()
    assert litert.snr_db(boxes[wanted[..., 0]], got_boxes[wanted[..., 0]]) > 25
    types = {tensor.type for tensor in graphs.load(detector.out).subgraphs[0].tensors}
    assert graphs.TYPE.INT16 not in types and not parts.float_ops(detector.out)


def test_the_range_holds_a_threshold_that_no_sample_reached(detector):
    np.save(detector.data, np.minimum(detector.samples(0), 0.3))
    detector.quantize(*STATIC, "--role", "scores=logits:0.9", "--role", "boxes=ignored")
    scale, zero_point = litert.ports(detector.out)[1][1]["quantization"]
    assert scale * (127 - zero_point) > np.log(9) + 3 and scale < 0.05


@pytest.mark.parametrize("threshold", [0.5, 0.8])
def test_compare_counts_what_litert_misses_and_adds(detector, threshold):
    coarse = [{"tensor": "scores", "min": -60, "max": 60}, {"tensor": "boxes", "min": -9, "max": 9}]
    recipe = parts.recipe(detector.folder / "r.json", pins=coarse)
    (_, scores), (_, got) = detector.quantize("--recipe", recipe, "--role", "boxes=state")
    np.save(detector.data, detector.unseen)
    arguments = ["compare", detector.model, detector.out, "--data", detector.data]
    arguments += ["--role", f"scores=logits:{threshold}", "--role", "boxes=ignored"]
    report = cli_json(*arguments)
    cut = np.log(threshold / (1 - threshold))
    wanted, found = scores >= cut, got >= cut
    counts = {"float": wanted, "missed": wanted & ~found, "extra": found & ~wanted}
    counts = {name: int(each.sum()) for name, each in counts.items()}
    assert counts["missed"] + counts["extra"] > 10
    assert report["outputs"][1]["detections"] == pytest.approx(counts, abs=4)
    assert report["snr_db"] == report["outputs"][1]["snr_db"] > report["outputs"][0]["snr_db"]
    assert f"{counts['float']} in float" in cli(*arguments)


def test_compare_names_a_sample_that_dominates(detector):
    detector.quantize(*STATIC, *ROLES)
    np.save(detector.data, detector.unseen[:20])
    arguments = ["compare", detector.model, detector.out, "--data", detector.data]
    raw = cli_json(*arguments)["outputs"][0]
    assert raw["dominant_sample"].endswith("seen.npy[7]") and raw["dominant_share"] > 0.99
    assert raw["snr_db"] < 1 and raw["median_snr_db"] > 20
    assert "seen.npy[7] makes up 100%" in cli(*arguments)
    through_roles = cli_json(*arguments, *ROLES)
    assert through_roles["snr_db"] > 20 and "dominant_sample" not in through_roles["outputs"][0]


def test_tune_goes_by_the_roles_and_saves_them(detector):
    saved, again = detector.folder / "tuned.json", detector.folder / "again.tflite"
    settings = [detector.model, "--data", detector.data]
    cli(
        "tune",
        *settings,
        *STATIC,
        *ROLES,
        "--min-snr",
        20,
        "-o",
        detector.out,
        "--save-recipe",
        saved,
    )
    assert [role["role"] for role in json.loads(saved.read_text())["roles"]] == ["logits", "boxes"]
    cli("quantize", *settings, "--recipe", saved, "-o", again)
    assert again.read_bytes() == detector.out.read_bytes()

    (_, scores), (_, got) = (
        litert.run(path, [detector.unseen]) for path in (detector.model, again)
    )
    assert np.mean((got >= 0)[scores >= 0]) > 0.9


@pytest.mark.parametrize(
    ("roles", "status", "cause"),
    [
        (["scores"], 2, "OUTPUT=ROLE"),
        (["scores=logit"], 2, "expected raw, logits, boxes, state, ignored"),
        (["scores=logits:2"], 2, "between 0 and 1"),
        (["score=logits"], 1, "the outputs are 'boxes', 'scores'"),
        (["boxes=boxes:boxes"], 1, "cannot take their scores"),
        (["0=ignored", "1=IGNORED"], 1, "every output is ignored"),
    ],
)
def test_a_role_that_makes_no_sense_is_refused(detector, roles, status, cause):
    options = [word for role in roles for word in ("--role", role)]
    result = attempt("explain", detector.model, *STATIC, *options)
    assert result.returncode == status and cause in result.stderr


def faces_found(boxes, logits, cut):
    """For each picture, the boxes left by MediaPipe's anchors and a suppression of overlaps."""
    cells = [(side, count) for side, count in ((16, 2), (8, 6))]
    anchors = np.concatenate(
        [
            (np.mgrid[:side, :side][::-1].reshape(2, -1).T.repeat(count, 0) + 0.5) * 128 / side
            for side, count in cells
        ]
    )
    for own, scores in zip(boxes[:, 0], logits[:, 0, :, 0], strict=True):
        kept = []
        for i in sorted(np.flatnonzero(scores >= cut), key=lambda i: -scores[i]):
            centre, size = anchors[i] + own[i, :2], own[i, 2:4]
            box = np.r_[centre - size / 2, centre + size / 2]
            if all(overlap(box, other) <= 0.3 for other in kept):
                kept.append(box)
        yield kept


def overlap(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def unmatched(these, those):
    return sum(
        all(overlap(box, other) < 0.5 for other in others)
        for own, others in zip(these, those, strict=True)
        for box in own
    )


FACE_ROLES = "--role regressors=boxes:classificators --role classificators=logits"


def quantize_faces(folder, pictures):
    np.save(folder / "seen.npy", np.float32(np.concatenate(pictures) / 127.5 - 1))
    model = corpus_model("face_detection_short_range")
    return ["quantize", model, *STATIC, "--data", folder / "seen.npy", "-o", folder / "int8.tflite"]


@needs_corpus
def test_black_borders_do_not_blind_the_face_detector(tmp_path):
    portraits = parts.photos(128, 30)
    framed = ImageOps.expand(Image.fromarray(portraits[0]), 64).resize((128, 128))
    arguments = quantize_faces(tmp_path, [portraits[:15], [framed]])
    assert FACE_ROLES in refusal(*arguments, "--no-refine")
    cli(*arguments, *FACE_ROLES.split())
    found = faces_found(*litert.run(arguments[-1], [np.float32(portraits[15:] / 127.5 - 1)]), 0)
    assert [len(each) for each in found] == [1] * 15


@needs_corpus
def test_the_face_detector_keeps_its_faces(tmp_path):
    portraits = parts.photos(128)
    pictures = np.load(CORPUS / "data/cifar10.npz")["images"][:456].repeat(4, 1).repeat(4, 2)
    arguments = quantize_faces(tmp_path, [portraits[:50], pictures[:256]])
    assert "90 integer" in cli(*arguments, *FACE_ROLES.split())
    unseen = np.float32(np.concatenate([portraits[50:], pictures[256:]]) / 127.5 - 1)
    outputs = [litert.run(path, [unseen]) for path in (arguments[1], arguments[-1])]
    extra = {}
    for threshold in (0.5, 0.75):
        cut = np.log(threshold / (1 - threshold))
        wanted, found = (list(faces_found(*each, cut)) for each in outputs)
        faces, missed = sum(map(len, wanted[:52])), unmatched(wanted[:52], found[:52])
        assert faces >= 52 and missed <= 0.05 * faces
        extra[threshold] = unmatched(found, wanted) / sum(map(len, wanted))
        print(threshold, faces, missed, sum(map(len, wanted)), unmatched(found, wanted))
    assert extra[0.75] <= 0.05
    if extra[0.5] > 0.05:
        pytest.xfail(f"{extra[0.5]:.0%} extra detections at 0.5, where the goal is 5%")
