"""Open then save loses nothing. An empty recipe makes `quantize` do just that."""

import inspect
import io
import re
import zipfile

import flatbuffers
import graphs
import litert
import numpy as np
import pytest
from graphs import Graph, fb, filled
from product import cli, cli_json, each_corpus_model, refusal


@pytest.fixture
def saving(tmp_path):
    (tmp_path / "nothing.json").write_text("[]")
    return ["--recipe", tmp_path / "nothing.json", "-o", tmp_path / "saved.tflite"]


def saved(model, saving):
    cli("quantize", model, *saving)
    return saving[-1]


def plain(value):
    """Nested lists and dicts in which everything absent or empty is left out."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, list):
        return [plain(item) for item in value]
    if not hasattr(value, "__dict__"):
        return value
    fields = {name: plain(field) for name, field in vars(value).items()}
    return {name: field for name, field in fields.items() if field not in (None, [], b"", {})}


def contents(path):
    model = graphs.load(path)
    model.buffers = [graphs.buffer_bytes(model, i, path) for i in range(len(model.buffers))]
    for subgraph in model.subgraphs:
        for op in subgraph.operators or []:
            code = model.operatorCodes[op.opcodeIndex]
            op.opcodeIndex = (graphs.op_name(model, op), code.customCode, code.version)
        for tensor in subgraph.tensors:
            if plain(tensor.quantization) == plain(fb.QuantizationParametersT()):
                tensor.quantization = None
    model.operatorCodes = None
    return plain(model)


def attached_files(path):
    if not zipfile.is_zipfile(path):
        return {}
    data = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        # Python forgives offsets that do not count from the file's start; the runtimes do not.
        assert int.from_bytes(data[-6:-2], "little") == archive.start_dir
        return {name: archive.read(name) for name in archive.namelist()}


def dense_model():
    graph = Graph()
    weights = graph.constant(np.arange(12).reshape(3, 4), np.float32)
    table = graphs.options("FullyConnected")
    return graph.finish(graph.op("FULLY_CONNECTED", [graph.input((1, 4)), weights], (1, 3), table))


@each_corpus_model
def test_a_corpus_model_is_unchanged(model, saving):
    result = saved(model, saving)
    assert contents(result) == contents(model)
    assert attached_files(result) == attached_files(model)

    rng = np.random.default_rng(0)
    inputs = [
        rng.uniform(0, 1 if port["dtype"] == np.float32 else 100, (2, *port["shape"])).astype(
            port["dtype"]
        )
        for port in litert.ports(model)[0]
    ]
    for before, after in zip(litert.run(model, inputs), litert.run(result, inputs), strict=True):
        np.testing.assert_array_equal(before, after)


def with_unusual_values(table):
    """Gives every field a value other than its default."""
    source = inspect.getsource(type(table).__init__)
    for name, default in vars(table).items():
        hint = re.search(rf"self\.{name} = .*# type: (.*)", source)[1]
        if "subgraph" in name.lower() or name == "calledComputations":
            value = [1, 0] if "List" in hint else 1
        elif "List" in hint:
            value = [True, False] if "bool" in hint else [1.5, 2.0] if "float" in hint else [2, 1]
        elif "str" in hint:
            value = "text"
        else:
            value = not default if "bool" in hint else default + (0.25 if "float" in hint else 1)
        setattr(table, name, value)
    return table


def test_every_table_of_options_is_unchanged(tmp_path, saving):
    graph = Graph()
    x = graph.input((1,), np.int32)
    members = [name for union in (fb.BuiltinOptions, fb.BuiltinOptions2) for name in vars(union)]
    tables = [getattr(fb, f"{name}T")() for name in members if name.endswith("Options")]
    assert len(tables) > 145
    for table in tables:
        graph.op("SomeCustomOp", [x], (1,), with_unusual_values(table), np.int32)
    Graph(graph).input((1,))
    model = graph.finish(x).save(tmp_path / "model.tflite")
    assert contents(saved(model, saving)) == contents(model)


def test_the_rarely_used_parts_of_the_format_are_unchanged(tmp_path, saving):
    graph = Graph()
    x = graph.input((1, 2), shapeSignature=[-1, 2], hasRank=True)
    graph.tensor(
        (), fb.TensorType.VARIANT, variantTensors=[filled(fb.VariantSubTypeT(), shape=[2], type=2)]
    )
    graph.tensor((4,), externalBuffer=7)
    graph.tensor((4,), isVariable=True)
    for table in (
        filled(fb.CustomQuantizationT(), custom=[1, 2, 3]),
        filled(
            fb.BlockwiseQuantizationT(), scales=0, zeroPoints=-1, blockSize=2, blockShape=[1, 2]
        ),
        filled(fb.MultiAxisQuantizationT(), scales=0, zeroPoints=1, quantizedDimensions=[0, 1]),
    ):
        kind = getattr(fb.QuantizationDetails, type(table).__name__[:-1])
        details = filled(
            fb.QuantizationParametersT(), min=[0.0], max=[1.0], details=table, detailsType=kind
        )
        graph.tensor((2, 2), np.int8, quantization=details)
    op = graph.add_op(
        "SomeCustomOp", [x, -1], [graph.tensor((1,))], version=3, custom_options=b"xyz"
    )
    filled(op, intermediates=[2], mutatingVariableInputs=[True, False], debugMetadataIndex=4)
    graph.subgraph.debugMetadataIndex = 2
    filled(
        graph.model,
        description="described",
        metadataBuffer=[0],
        externalBufferGroups=[filled(fb.ExternalBufferGroupT(), name="weights.bin")],
        externalBuffers=[filled(fb.ExternalBufferT(), id=7, offset=8, length=16, packing="raw")],
    )
    model = graph.finish(op.outputs[0], signature="main").save(tmp_path / "model.tflite")
    assert contents(saved(model, saving)) == contents(model)


def test_buffers_stored_by_offset_come_back_inline(tmp_path, saving):
    graph = dense_model()
    data = bytes(graph.model.buffers[1].data)
    filled(graph.model.buffers[1], data=None, offset=4096, size=len(data))
    model = graph.save(tmp_path / "model.tflite")
    model.write_bytes(model.read_bytes().ljust(4096, b"\0") + data)

    result = saved(model, saving)
    assert bytes(graphs.load(result).buffers[1].data) == data
    assert result.read_bytes().index(data) % 16 == 0
    assert litert.run(result, [np.ones((1, 4))])[0].ravel().tolist() == [6, 22, 38]

    model.write_bytes(model.read_bytes()[:-1])
    assert "model.tflite: is cut short" in refusal("inspect", model)


@pytest.mark.parametrize("appended_by", ["zipfile", "cat"])
def test_attached_files_follow_a_model_that_changed_size(tmp_path, appended_by):
    model = dense_model().save(tmp_path / "model.tflite")
    target = model if appended_by == "zipfile" else io.BytesIO()
    files = {"labels.txt": b"cat\ndog\n", "vocabulary.txt": b"word\n" * 500}
    with zipfile.ZipFile(target, "a") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    if appended_by == "cat":
        model.write_bytes(model.read_bytes() + target.getvalue())

    cli("quantize", model, "--recipe", "weight_only_wi8_afp32", "-o", tmp_path / "out.tflite")
    assert attached_files(tmp_path / "out.tflite") == files
    assert [each["name"] for each in cli_json("inspect", model)["attached_files"]] == list(files)


def test_a_newer_field_is_named_instead_of_dropped(tmp_path, saving, monkeypatch):
    def start_with_a_new_field(builder: flatbuffers.Builder):
        builder.StartObject(7)
        builder.PrependInt32Slot(6, 9, 0)

    monkeypatch.setattr(fb, "FullyConnectedOptionsStart", start_with_a_new_field)
    model = dense_model().save(tmp_path / "model.tflite")
    assert "field 6 of FullyConnectedOptions" in cli("inspect", model)
    assert "field 6 of FullyConnectedOptions" in refusal("quantize", model, *saving)
    assert not saving[-1].exists()


def test_a_newer_table_of_options_is_named_instead_of_dropped(tmp_path, saving):
    graph = dense_model()
    graph.subgraph.operators[0].builtinOptionsType = 200
    model = graph.save(tmp_path / "model.tflite")
    assert "member 200 of BuiltinOptions" in refusal("quantize", model, *saving)
