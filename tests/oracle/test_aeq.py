"""Recipes and plain weights mean here what they mean in AI Edge Quantizer."""

import itertools
import json
import random

import graphs
import pytest
from ai_edge_quantizer import qtyping, quantizer, recipe_manager
from ai_edge_quantizer.utils import recipe_utils, tfl_flatbuffer_utils
from litert import isolated
from product import EXAMPLE, attempt, cli, cli_json, corpus_model, needs_corpus

PRESETS = [line.split()[0] for line in cli("recipe").splitlines()]


def loaded(recipe):
    manager = recipe_manager.RecipeManager()
    manager.load_quantization_recipe(recipe)
    return manager


def quantized_by_aeq(model, recipe, path):
    # Older files have only the one-byte op code, which AEQ does not read.
    current = graphs.load(model)
    for code in current.operatorCodes:
        code.builtinCode = max(code.builtinCode, code.deprecatedBuiltinCode)
    model = graphs.save(current, path.with_name("current.tflite"))

    def work():
        result = quantizer.Quantizer(str(model), recipe_utils.resolve_recipe(recipe)).quantize()
        return bytes(result.quantized_model)

    path.write_bytes(isolated(work))
    return path


def quantized_constants(path):
    model = graphs.load(path)
    found = {}
    for tensor in model.subgraphs[0].tensors:
        parameters = tensor.quantization
        if parameters is not None and parameters.scale is not None:
            found[tensor.name] = (
                tensor.type,
                graphs.buffer_bytes(model, tensor.buffer, path),
                parameters.scale.tobytes(),
                parameters.zeroPoint.tolist(),
                parameters.quantizedDimension,
            )
    return found


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(EXAMPLE, id="example"),
        *[
            pytest.param(corpus_model(name), id=name, marks=needs_corpus)
            for name in ("cifar10_resnet8", "mnist_conv_fc", "toycar_autoencoder", "deeplabv3_257")
        ],
    ],
)
@pytest.mark.parametrize(
    "recipe",
    [
        "dynamic_wi8_afp32",
        "weight_only_wi8_afp32",
        "default_af32w8float",
        "dynamic_legacy_wi8_afp32",
    ],
)
def test_weights_and_scales_are_equal_bit_for_bit(tmp_path, model, recipe):
    cli("quantize", model, "--recipe", recipe, "-o", tmp_path / "ours.tflite")
    expected = quantized_constants(quantized_by_aeq(model, recipe, tmp_path / "theirs.tflite"))
    assert expected
    assert quantized_constants(tmp_path / "ours.tflite") == expected


@needs_corpus
def test_buffers_that_aeq_stores_by_offset_are_read(tmp_path):
    theirs = quantized_by_aeq(
        corpus_model("deeplabv3_257"), "dynamic_wi8_afp32", tmp_path / "theirs.tflite"
    )
    assert quantized_constants(theirs)
    assert any(buffer.offset > 1 for buffer in graphs.load(theirs).buffers)
    (tmp_path / "nothing.json").write_text("[]")
    cli("quantize", theirs, "--recipe", tmp_path / "nothing.json", "-o", tmp_path / "saved.tflite")
    assert quantized_constants(tmp_path / "saved.tflite") == quantized_constants(theirs)


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_means_the_same(name):
    theirs = loaded(recipe_utils.resolve_recipe(name)).get_quantization_recipe()
    assert loaded(json.loads(cli("recipe", name))).get_quantization_recipe() == theirs


def rule(regex, operation, scheme):
    mode, weights, activations = scheme
    if mode == "float":
        return {"regex": regex, "operation": operation, "algorithm_key": "no_quantize"}
    config = {
        "weight_tensor_config": {"num_bits": weights, "granularity": "CHANNELWISE"},
        "compute_precision": "FLOAT" if mode == "weight-only" else "INTEGER",
        "explicit_dequantize": mode == "weight-only",
    }
    if activations:
        config["activation_tensor_config"] = {
            "num_bits": activations,
            "symmetric": activations == 16,
        }
    return {
        "regex": regex,
        "operation": operation,
        "algorithm_key": "min_max_uniform_quantize",
        "op_config": config,
    }


def scheme_in_aeq(manager, operation, scope, has_weights):
    key, config = manager.get_quantization_configs(qtyping.TFLOperationName(operation), scope)
    if key == "no_quantize":
        return "float"
    weights = f"w{config.weight_tensor_config.num_bits}" if has_weights else ""
    if config.activation_tensor_config:
        return f"static {weights}a{config.activation_tensor_config.num_bits}"
    return f"{'weight-only' if config.explicit_dequantize else 'dynamic'} {weights}"


SCHEMES = [
    ("float", 0, 0), ("static", 8, 8), ("static", 8, 16), ("static", 4, 8), ("dynamic", 8, 0),
    ("dynamic", 4, 0), ("weight-only", 8, 0), ("weight-only", 4, 0),
]  # fmt: skip
REGEXES = [
    ".*",
    "",
    "mix/",
    "^mix/pool;$",
    "conv;",
    "conv$",
    "^head",
    "image|probabilities",
    "(?i)STEM",
    r"\bwide\b",
]
OPERATIONS = [
    "*",
    "*",
    "*",
    "CONV_2D",
    "FULLY_CONNECTED",
    "MAX_POOL_2D",
    "CONCATENATION",
    "INPUT",
    "OUTPUT",
]


def test_random_recipes_give_each_op_the_same_scheme_or_are_refused_alike(tmp_path):
    rng, path = random.Random(0), tmp_path / "recipe.json"
    model = tfl_flatbuffer_utils.read_model(str(EXAMPLE))
    graph = model.subgraphs[0]
    ops = [*graph.operators, *tfl_flatbuffer_utils.get_subgraph_input_output_operators(graph)]
    accepted = 0
    for _ in range(300):
        regexes = rng.sample(REGEXES, 3)
        recipe = [
            rule(rng.choice(regexes), rng.choice(OPERATIONS), rng.choice(SCHEMES))
            for _ in range(rng.randint(1, 6))
        ]
        path.write_text(json.dumps(recipe))
        try:
            manager = loaded(recipe)
        except ValueError:
            assert attempt("explain", EXAMPLE, "--recipe", path).returncode == 1, recipe
            continue
        accepted += 1
        plan = cli_json("explain", EXAMPLE, "--recipe", path)
        for op, ours in zip(ops, plan["ops"] + plan["ports"], strict=True):
            scope = tfl_flatbuffer_utils.get_op_scope(op, graph.tensors)
            has_weights = ours["type"] in ("CONV_2D", "FULLY_CONNECTED")
            assert ours["scheme"] == scheme_in_aeq(manager, ours["type"], scope, has_weights), (
                recipe
            )
    assert accepted > 100


def test_a_recipe_exported_for_aeq_loads_in_it_and_lists_the_rest(tmp_path):
    path = tmp_path / "recipe.json"
    names = [*(name.value for name in qtyping.TFLOperationName), "PRELU", "SQUEEZE"]
    algorithms = [key.value for key in recipe_manager.AlgorithmName]
    schemes = [
        *SCHEMES,
        ("static", 4, 16),
        ("dynamic", 2, 0),
        ("weight-only", 2, 0),
        ("weight-only", 16, 0),
    ]
    weighted = [
        "BATCH_MATMUL",
        "CONV_2D",
        "TRANSPOSE_CONV",
        "DEPTHWISE_CONV_2D",
        "EMBEDDING_LOOKUP",
        "FULLY_CONNECTED",
    ]
    candidates = []
    for name, scheme, algorithm, granularity in itertools.product(
        weighted, schemes[1:], algorithms, ["CHANNELWISE", "BLOCKWISE_32"]
    ):
        candidates.append({**rule("", name, scheme), "algorithm_key": algorithm})
        weights = candidates[-1]["op_config"]["weight_tensor_config"]
        weights.update(granularity=granularity, dtype="FLOAT" if scheme[1] == 16 else "INT")

    candidates = random.Random(0).sample(candidates, 250)
    candidates += [rule("", name, scheme) for name in names for scheme in SCHEMES[1:3]]

    def we_take(candidate):
        path.write_text(json.dumps([candidate]))
        return attempt("recipe", path).returncode == 0

    rules = [{**each, "regex": f"r{i}"} for i, each in enumerate(filter(we_take, candidates))]
    rules.append({**rule("", "*", SCHEMES[1]), "op": {"index": 0}})
    path.write_text(json.dumps({"rules": rules, "pins": [{"tensor": "x", "min": 0, "max": 1}]}))
    result = attempt("recipe", path, "--for-aeq")
    kept = json.loads(result.stdout)
    assert len(loaded(kept).get_quantization_recipe()) == len(kept)
    assert len(result.stderr.splitlines()) == len(rules) - len(kept) + 1
    assert "PRELU static w8a8, which AEQ does not offer" in result.stderr

    regexes = {each["regex"] for each in kept}
    for each in json.loads(cli("recipe", path))["rules"][:-1]:
        if each["regex"] not in regexes:
            with pytest.raises(ValueError):
                loaded([each])
