"""Our .fbs files against the schema of the installed LiteRT, field by field."""

import importlib.util
import inspect
import subprocess

import pytest
from ai_edge_litert import schema_py_generated as theirs
from product import PROJECT

# LiteRT's generated code leaves out retired fields. We keep them, so that saving loses nothing.
RETIRED = {"ResizeBilinearOptions": {0, 1}, "SignatureDef": {3}}


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    folder = tmp_path_factory.mktemp("schema")
    flatc = ["flatc", "--python", "--gen-all", "--gen-onefile", "--no-warnings", "-o", folder]
    subprocess.run([*flatc, PROJECT / "core/schema/tflite.fbs"], check=True)
    spec = importlib.util.spec_from_file_location("ours", folder / "tflite_generated.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Recorder:
    """Stands in for a flatbuffers builder and returns how it was called."""

    def __init__(self):
        self.calls = []

    def __getattr__(self, method):
        return lambda *arguments: self.calls.append((method, *arguments))


def call_of(function):
    recorder = Recorder()
    function(recorder, *[0] * (len(inspect.signature(function).parameters) - 1))
    return recorder.calls[0]


def tables(module):
    return sorted(name for name, value in vars(module).items() if hasattr(value, "GetRootAs"))


def layout(module, table):
    """Each field's slot, type and default, and each list's element size, by name."""
    found = {}
    for name, function in vars(module).items():
        if inspect.isfunction(function) and name.startswith((f"{table}Add", f"{table}Start")):
            call = call_of(function)
            if not (call[0].startswith("Prepend") and call[1] in RETIRED.get(table, ())):
                found[name.lower()] = call
    return found


def enumerations(module):
    found = {}
    for name, value in vars(module).items():
        if inspect.isclass(value) and value.__module__ == module.__name__:
            members = {k: v for k, v in vars(value).items() if isinstance(v, int) and k[0] != "_"}
            if members:
                found[name] = members
    return found


def test_the_tables_are_the_same(ours):
    assert len(tables(ours)) > 160
    assert tables(ours) == tables(theirs)
    for table in tables(theirs):
        assert layout(ours, table) == layout(theirs, table), table


def test_the_enumerations_and_unions_are_the_same(ours):
    assert "BuiltinOptions2" in enumerations(ours)
    assert enumerations(ours) == enumerations(theirs)
