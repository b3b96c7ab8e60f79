"""Every cell of the op table, exported and run: in LiteRT, in LiteRT Micro and through Vela."""

import functools
import re

import embedded
import graphs
import litert
import numpy as np
import pytest
from graphs import TYPE
from op_cases import CASES, Weights
from op_trials import Scheme, Trial
from product import PROJECT, cli, cli_json, findings_of

ROTATIONS = ["HADAMARD_ROTATION", "DECOMPOSED_HADAMARD_ROTATION"]
PLAIN_STATIC = [Scheme("static", 8, "channel", activations) for activations in (8, 16)]
STATIC = [
    Scheme("static", bits, granularity, activations)
    for activations in (8, 16)
    for bits in (8, 4)
    for granularity in ("channel", "tensor")
]
DYNAMIC = [
    Scheme("dynamic", bits, granularity)
    for bits in (8, 4, 2)
    for granularity in ("channel", "tensor", "block")
    if (bits, granularity) != (8, "block")
]
WEIGHT_ONLY = [
    Scheme("weight-only", bits, granularity, symmetric=symmetric)
    for bits in (8, 4, 2)
    for granularity in ("channel", "tensor")
    for symmetric in (True, False)
] + [Scheme("weight-only", 16, algorithm="float_casting")]
ROTATED = [
    Scheme(mode, bits, granularity, algorithm=algorithm)
    for algorithm in ROTATIONS
    for mode, bits, granularity in [
        ("dynamic", 8, "channel"),
        ("dynamic", 4, "channel"),
        ("dynamic", 4, "block"),
        ("weight-only", 8, "tensor"),
    ]
]
# Only these ops have forms that a kernel in the table gets wrong; the planner names the obstacle.
HAVE_LIMITS = {
    "litert": "BATCH_MATMUL CONV_2D DEPTHWISE_CONV_2D EMBEDDING_LOOKUP FULLY_CONNECTED",
    "micro": "ARG_MAX ARG_MIN BATCH_MATMUL EMBEDDING_LOOKUP FULLY_CONNECTED L2_NORMALIZATION"
    " SPACE_TO_BATCH_ND STRIDED_SLICE TRANSPOSE",
    "ethos-u": "",
}


@functools.cache
def table():
    """Without the recurrent ops, whose rows test_quantized_recurrence.py proves."""
    return {row["op"]: row for row in cli_json("ops") if not re.search("LSTM|RNN|SVDF", row["op"])}


def in_litert(kernels):
    return lambda path, samples: litert.run(path, samples, kernels)


def is_about(case, scheme):
    """Whether the scheme is one that this case should be tried under."""
    if scheme in PLAIN_STATIC:
        return True
    if scheme.algorithm in ROTATIONS and case.op not in ("FULLY_CONNECTED", "EMBEDDING_LOOKUP"):
        return False
    if scheme.mode == "static" and case.op == "BATCH_MATMUL":
        return True
    if scheme.mode == "static" and case.op == "EMBEDDING_LOOKUP":
        return False
    return any(isinstance(operand, Weights) for operand in case.operands)


def is_listed(case, scheme, target):
    return scheme.kernel is None or scheme.kernel in table()[case.op][target]


def exported(folder, scheme, target, io="float"):
    """The cases that the table lists, less those with a stated obstacle, exported as one model."""
    cases = [case for case in CASES if is_about(case, scheme) and is_listed(case, scheme, target)]
    trial = Trial(folder, cases, scheme)
    declined = trial.declined(target)
    kept = [case for case in cases if case.name not in declined]
    for name, reason in declined.items():
        assert name.split()[0] in HAVE_LIMITS[target].split(), reason
        assert "matches it, but" in reason, reason
    # An op may need scales per channel, or one scale; some other scheme then proves its cell.
    for op in {case.op for case in cases} - {case.op for case in kept}:
        assert re.search("per.channel|per.tensor", declined[first_case(op).name]), op
    trial = (Trial(folder, kept, scheme) if declined else trial).export(target, io)
    assert_types(trial)
    return trial


def first_case(op):
    return next(case for case in CASES if case.op == op)


def assert_types(trial):
    """The exported ops really read the types of the scheme."""
    scheme, tensors = trial.scheme, trial.model.subgraphs[0].tensors
    sources = {op.outputs[0]: op.inputs[0] for op in trial.model.subgraphs[0].operators}
    stored = TYPE.FLOAT16 if scheme.bits == 16 else getattr(TYPE, f"INT{scheme.bits}")
    for case, (_, op) in zip(trial.cases, trial.exported_ops(), strict=True):
        types = {tensors[i].type for i in [*op.inputs, *op.outputs] if i >= 0}
        if scheme.activations:
            assert getattr(TYPE, f"INT{scheme.activations}") in types, case.name
            assert TYPE.FLOAT32 not in types, case.name
        if len(case.operands) < 2 or not isinstance(case.operands[1], Weights):
            continue
        if scheme.activations and case.op == "EMBEDDING_LOOKUP":
            continue
        weights = tensors[sources[op.inputs[1]] if scheme.kernel is None else op.inputs[1]]
        assert weights.type == stored, case.name
        if scheme.granularity == "block":
            assert weights.quantization.details.blockSize == 32, case.name
        elif scheme.bits != 16:
            spec = case.operands[1]
            per_channel = scheme.granularity == "channel" and (
                scheme.kernel is None or scheme.kernel in table()[case.op]["per_channel"]
            )
            assert len(weights.quantization.scale) == (spec.shape[spec.axis] if per_channel else 1)


def reference_cases(trial):
    """The cases whose ops the reference kernels have, at the versions that they were given."""
    if trial.scheme.algorithm == "HADAMARD_ROTATION":
        return []

    def code(op):
        return graphs.op_name(trial.model, op), trial.model.operatorCodes[op.opcodeIndex].version

    used = {code(op) for op in trial.model.subgraphs[0].operators}
    known = litert.has_ops(used, trial.folder, "reference")
    if any(name == "DEQUANTIZE" for name, _ in used - known):
        return []
    return [i for i, (_, op) in enumerate(trial.exported_ops()) if code(op) in known]


def is_wrong_in_reference(case, scheme):
    """Its SUM does not rescale, and its FULLY_CONNECTED takes blockwise weights' scale to be 0."""
    return case.op == "SUM" or (case.op == "FULLY_CONNECTED" and scheme.granularity == "block")


def test_every_row_has_cases_and_every_case_a_row():
    assert {case.op for case in CASES} == set(table())
    assert len({case.name for case in CASES}) == len(CASES)


def test_every_kernel_in_the_table_has_a_scheme_here():
    listed = {k for row in table().values() for key in HAVE_LIMITS for k in row[key]}
    assert listed == {scheme.kernel for scheme in STATIC + DYNAMIC}


@pytest.mark.parametrize("scheme", STATIC + DYNAMIC + WEIGHT_ONLY + ROTATED, ids=str)
def test_litert_computes_what_the_float_model_does(tmp_path, scheme):
    trial = exported(tmp_path, scheme, "litert")
    assert trial.faults(in_litert("builtin")) == {}
    assert trial.faults(in_litert("xnnpack")) == {}
    chosen = reference_cases(trial)
    wrong = trial.faults(in_litert("reference"), chosen)
    excused = {trial.cases[i].name for i in chosen if is_wrong_in_reference(trial.cases[i], scheme)}
    assert {name: fault for name, fault in wrong.items() if name not in excused} == {}
    assert bool(wrong) == bool(excused)


MICRO = [s for s in STATIC if s.kernel != "w4a16"] + [Scheme("dynamic", 8, "tensor")]


@pytest.mark.parametrize("scheme", MICRO, ids=str)
def test_micro_computes_what_the_float_model_does(tmp_path, scheme):
    assert exported(tmp_path, scheme, "micro").faults(embedded.run_micro) == {}


@pytest.mark.parametrize("target", ["litert", "micro"])
@pytest.mark.parametrize(
    "scheme", [s for s in STATIC + DYNAMIC if s.granularity != "channel"], ids=str
)
def test_a_kernel_that_the_table_lacks_fails_when_it_is_forced(tmp_path, scheme, target):
    tried = (
        Scheme("static", 8, "channel", scheme.activations) if scheme.kernel[0] == "a" else scheme
    )
    cases = [
        case
        for case in map(first_case, table())
        # DIV fails on rare values only; test_check.py finds them.
        if is_about(case, tried) and not is_listed(case, scheme, target) and case.op != "DIV"
    ]
    if scheme.granularity == "block":
        cases = [case for case in cases if len(case.operands[1].shape) == 2]
    run = embedded.run_micro if target == "micro" else in_litert("builtin")
    for case in cases:
        trial = Trial(tmp_path, [case], scheme).export(skip_checks=True)
        assert trial.faults(run), f"{case.op} works"


def stops_vela(case):
    compares = case.results == (np.bool_,)
    return compares or case.op.startswith("SELECT") or case.name == "CONV_2D computed weights"


@pytest.mark.parametrize("name", ["LESS images", "SELECT_V2 image", "CONV_2D computed weights"])
def test_what_we_say_stops_vela_does(tmp_path, name):
    trial = Trial(tmp_path, [case for case in CASES if case.name == name], PLAIN_STATIC[0])
    trial.export("ethos-u", "int8", skip_checks=True)
    assert "npu-compiler" in {finding["rule"] for finding in findings_of(trial.path, "ethos-u")}
    with pytest.raises(litert.Rejected, match="could not run on NPU"):
        embedded.vela_cpu_ops(trial.path)


def misplaced(folder, cases, scheme):
    """Forced past our checks, so that Vela also judges the cells that we leave to the CPU."""
    trial = Trial(folder, cases, scheme)
    trial.export("ethos-u", f"int{scheme.activations}", skip_checks=True)
    findings = findings_of(trial.path, "ethos-u")
    assert "npu-compiler" not in {finding["rule"] for finding in findings}
    predicted = {finding["op"] for finding in findings if finding["rule"] == "cpu-fallback"}
    on_cpu, tensors = embedded.vela_cpu_ops(trial.path), trial.model.subgraphs[0].tensors
    return [
        case.name
        for case, (index, op) in zip(cases, trial.exported_ops(), strict=True)
        if ((case.op, tensors[op.outputs[0]].name.decode()) in on_cpu) != (index in predicted)
    ]


@pytest.mark.parametrize("scheme", PLAIN_STATIC, ids=str)
def test_vela_places_each_op_where_we_predict(tmp_path, scheme):
    cases = [
        case
        for case in CASES
        if is_listed(case, scheme, "ethos-u")
        or (case is first_case(case.op) and is_listed(case, scheme, "litert"))
        if not stops_vela(case)
    ]
    # Vela's time grows much faster than the number of ops.
    parts = [cases[start : start + 40] for start in range(0, len(cases), 40)]
    assert [name for part in parts for name in misplaced(tmp_path, part, scheme)] == []


def test_the_manual_shows_the_table():
    assert cli("ops") in (PROJECT / "docs/ops.md").read_text(), "paste in `quantloupe-cli ops`"
