"""LSTM, SVDF and RNN in their integer and dynamic-range forms, judged in LiteRT."""

import embedded
import graphs
import litert
import numpy as np
import pytest
from graphs import TYPE, Graph, options
from parts import add, assert_close, float_ops, normal, parameters, quantized
from product import CORPUS, attempt, cli, corpus_model, needs_corpus

RELU, TANH = 1, 4
STEPS, INPUTS, CELLS = 6, 5, 16
SEQUENCES = [normal(1, 48, 1, STEPS, INPUTS)]
STREAM = normal(2, 60, 1, INPUTS)

FORMS = {
    "plain": {},
    "coupled": {"coupled": True},
    "peephole": {"peephole": True},
    "projection": {"width": 8},
    "clipped": {"width": 8, "projClip": 0.3, "cellClip": 1.0},
    "norm": {"norm": True},
    "everything": {"coupled": True, "peephole": True, "width": CELLS, "norm": True},
}


def lstm(sequence=True, coupled=False, peephole=False, width=None, norm=False, gain=0, **fields):
    """`width` is that of the projection, and `gain` is added to every bias."""
    g = Graph()
    seeds = iter(range(10, 99))
    outputs = width or CELLS

    def gates(*shape, count=4, present=True, mean=0.0):
        made = [normal(next(seeds), *shape, deviation=0.3) + np.float32(mean) for _ in range(count)]
        used = [present and not (coupled and i == 0) for i in range(count)]
        return [g.constant(each) if use else -1 for each, use in zip(made, used, strict=True)]

    projection = [-1, -1]
    if width:
        shapes = [(width, CELLS), (width,)]
        projection = [g.constant(normal(3, *shape, deviation=0.3)) for shape in shapes]
    lead = [1, STEPS] if sequence else [1]
    operands = [
        g.input([*lead, INPUTS]),
        *gates(CELLS, INPUTS),
        *gates(CELLS, outputs),
        *gates(CELLS, count=3, present=peephole),
        *gates(CELLS, mean=gain),
        *projection,
        g.tensor([1, outputs], isVariable=True),
        g.tensor([1, CELLS], isVariable=True),
        *gates(CELLS, present=norm, mean=1),
    ]
    kind = "UNIDIRECTIONAL_SEQUENCE_LSTM" if sequence else "LSTM"
    fields = {"fusedActivationFunction": TANH, **fields}
    table = options("UnidirectionalSequenceLSTM" if sequence else "LSTM", **fields)
    return g.finish(g.op(kind, operands, [*lead, outputs], table))


def with_memory(kind, activation=RELU):
    g = Graph()
    if kind == "SVDF":
        shapes, state = [(CELLS * 2, INPUTS), (CELLS * 2, 10), (CELLS,)], CELLS * 20
        table = options("SVDF", rank=2, fusedActivationFunction=activation)
    else:
        shapes, state = [(CELLS, INPUTS), (CELLS, CELLS), (CELLS,)], CELLS
        table = options("RNN" if kind == "RNN" else "SequenceRNN", fusedActivationFunction=TANH)
    lead = [1, 1] if "SEQUENCE" in kind else [1]
    constants = [g.constant(normal(4 + i, *each, deviation=0.2)) for i, each in enumerate(shapes)]
    operands = [g.input([*lead, INPUTS]), *constants, g.tensor([1, state], isVariable=True)]
    return g.finish(g.op(kind, operands, [*lead, CELLS], table))


def streamed(path, samples, kernels):
    """The float outputs, with the state carried from sample to sample."""

    def work():
        opened = litert.interpreter(path, kernels)
        opened.allocate_tensors()
        source, sink = opened.get_input_details()[0], opened.get_output_details()[0]
        results = []
        for sample in samples:
            opened.set_tensor(source["index"], sample.reshape(source["shape"]))
            opened.invoke()
            results.append(opened.get_tensor(sink["index"]))
        return np.stack(results)

    return litert.isolated(work)


def assert_streams_alike(path, out, least_db, samples=STREAM):
    expected = streamed(path, samples, "builtin")
    for kernels in litert.KERNELS:
        assert litert.snr_db(expected, streamed(out, samples, kernels)) >= least_db, kernels


def reason_it_stays(path, inputs, *more):
    out = quantized(path, inputs, "--io", "float", *more)
    assert float_ops(out) != []
    return cli(
        "explain", path, "--recipe", "static_wi8_ai8", "--data", path.with_suffix(".npz"), *more
    )


@pytest.mark.parametrize("form", FORMS)
def test_a_sequence_lstm_becomes_integer(tmp_path, form):
    path = lstm(**FORMS[form]).save(tmp_path / "model.tflite")
    out = quantized(path, SEQUENCES)
    assert float_ops(out) == []
    graph = graphs.load(out).subgraphs[0]
    [op] = graph.operators
    state, cell = (graph.tensors[op.inputs[i]] for i in (18, 19))
    assert parameters(state) == parameters(graph.tensors[op.outputs[0]])
    assert (cell.type, np.log2(parameters(cell)[0]) % 1) == (TYPE.INT16, 0)
    assert_close(path, out, SEQUENCES, 27, litert.KERNELS)


@pytest.mark.parametrize("form", FORMS)
def test_a_single_step_lstm_becomes_integer(tmp_path, form):
    path = lstm(False, **FORMS[form]).save(tmp_path / "model.tflite")
    out = quantized(path, [STREAM], "--sequences", "--io", "float")
    assert float_ops(out) == []
    assert_streams_alike(path, out, 25)


def test_an_svdf_becomes_integer(tmp_path):
    path = with_memory("SVDF").save(tmp_path / "model.tflite")
    out = quantized(path, [STREAM], "--sequences", "--io", "float")
    assert float_ops(out) == []
    assert_streams_alike(path, out, 35)


def test_micro_runs_an_integer_svdf_and_a_plain_lstm(tmp_path):
    for g, samples in [(with_memory("SVDF"), STREAM), (lstm(), SEQUENCES[0])]:
        path = g.save(tmp_path / "model.tflite")
        out = quantized(path, [samples], "--sequences", "--io", "float", "--target", "micro")
        assert float_ops(out) == []
        expected = streamed(path, samples, "builtin")
        assert litert.snr_db(expected, embedded.run_micro(out, [samples])[0]) >= 27


def test_vela_takes_a_plain_lstm_and_other_forms_are_not_offered(tmp_path):
    path = lstm().save(tmp_path / "model.tflite")
    assert embedded.vela_cpu_ops(quantized(path, SEQUENCES, "--target", "ethos-u")) == []
    path = lstm(peephole=True).save(tmp_path / "model.tflite")
    assert "LiteRT Micro has no" in reason_it_stays(path, SEQUENCES, "--target", "micro")


NARROWED = {
    "LSTM": lambda: lstm(False, **FORMS["everything"]),
    "sequence LSTM": lambda: lstm(**FORMS["everything"]),
    "plain LSTM": lstm,
    "SVDF": lambda: with_memory("SVDF"),
    "RNN": lambda: with_memory("RNN"),
    "sequence RNN": lambda: with_memory("UNIDIRECTIONAL_SEQUENCE_RNN"),
}


@pytest.mark.parametrize("recipe", ["dynamic_wi8_afp32", "weight_only_wi8_afp32"])
@pytest.mark.parametrize("kind", NARROWED)
def test_weights_alone_are_quantized(tmp_path, kind, recipe):
    g = NARROWED[kind]()
    path = g.save(tmp_path / "model.tflite")
    out = quantized(path, recipe=recipe)
    model = graphs.load(out)
    stored = [
        each for each in model.subgraphs[0].tensors if model.buffers[each.buffer].data is not None
    ]
    assert {each.type for each in stored if len(each.shape) == 2} == {TYPE.INT8}
    assert_streams_alike(path, out, 27, normal(5, 20, *g[g.subgraph.inputs[0]].shape))


def test_saved_statistics_hold_the_values_inside(tmp_path):
    path = lstm(**FORMS["everything"]).save(tmp_path / "model.tflite")
    direct = quantized(path, SEQUENCES, "--no-refine").read_bytes()
    cli("calibrate", path, "--data", path.with_suffix(".npz"), "-o", tmp_path / "saved")
    assert (
        quantized(path, None, "--stats", tmp_path / "saved", "--no-refine").read_bytes() == direct
    )


@pytest.mark.parametrize(
    ("form", "reason"),
    [
        ({"fusedActivationFunction": RELU}, "always applies tanh"),
        ({"peephole": True, "width": 8}, "gets peepholes wrong"),
    ],
)
def test_a_form_that_the_kernel_gets_wrong_stays_float(tmp_path, form, reason):
    assert reason in reason_it_stays(lstm(**form).save(tmp_path / "model.tflite"), SEQUENCES)


def test_a_cell_beyond_the_kernel_stays_float(tmp_path):
    path = lstm(False, gain=9).save(tmp_path / "model.tflite")
    assert "holds at most 64" in reason_it_stays(path, [np.tile(STREAM, (2, 1, 1))], "--sequences")


def test_an_svdf_without_relu_stays_float(tmp_path):
    path = with_memory("SVDF", 0).save(tmp_path / "model.tflite")
    assert "no other activation than RELU" in reason_it_stays(path, [STREAM])


def test_an_lstm_whose_state_is_read_elsewhere_stays_float(tmp_path):
    g = lstm(False)
    g.finish(add(g, g.subgraph.outputs[0], g.subgraph.operators[0].inputs[19]))
    assert "also used elsewhere" in reason_it_stays(g.save(tmp_path / "model.tflite"), [STREAM])


@pytest.mark.parametrize(
    ("operand", "factor", "rule"),
    [(18, 2, "same-scale"), (19, 3, "fixed-scale"), (13, 2, "bias-scale")],
)
def test_check_finds_a_scale_that_the_kernel_would_misread(tmp_path, operand, factor, rule):
    model = graphs.load(quantized(lstm().save(tmp_path / "model.tflite"), SEQUENCES))
    graph = model.subgraphs[0]
    stored = graph.tensors[graph.operators[0].inputs[operand]].quantization
    stored.scale = stored.scale * factor
    result = attempt("check", graphs.save(model, tmp_path / "broken.tflite"))
    assert result.returncode == 1
    assert f"[{rule}]" in result.stdout


@needs_corpus
def test_mnist_lstm_is_all_integer_small_and_accurate(tmp_path):
    model, out = corpus_model("mnist_lstm"), tmp_path / "out.tflite"
    archive = np.load(CORPUS / "data/mnist.npz")
    images = archive["images"].reshape(-1, 28, 28) / np.float32(255)
    np.save(tmp_path / "data.npy", images[:256])
    settings = ["--recipe", "static_wi8_ai8", "--io", "float", "--data", tmp_path / "data.npy"]
    cli("quantize", model, *settings, "-o", out)
    assert float_ops(out) == []
    assert out.stat().st_size <= 15 * 1024
    before, after = (
        100
        * np.mean(litert.run(each, [images[256:]])[0].argmax(-1).ravel() == archive["labels"][256:])
        for each in (model, out)
    )
    assert after >= before - 0.5
