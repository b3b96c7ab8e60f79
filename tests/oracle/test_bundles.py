""".litertlm bundles, made and read back with LiteRT-LM's and AI Edge Quantizer's own code."""

import graphs
import numpy as np
import pytest
from ai_edge_quantizer.utils.litertlm_utils import LiteRTLMFile
from graphs import Graph
from litert_lm_builder.litertlm_builder import LitertLmFileBuilder, TfLiteModelType
from parts import assert_close, dense, float_ops, normal, recipe, write_json
from product import EXAMPLE, EXAMPLE_DATA, attempt, cli, cli_json, refusal

DECODER, EMBEDDER = "tf_lite_prefill_decode", "tf_lite_embedder"
X = [normal(1, 8, 1, 256)]


@pytest.fixture
def bundle(tmp_path):
    """Its sections are the decoder, some data, the digits model as an embedder, and a tokenizer."""
    g = Graph()
    decoder = g.finish(dense(g, g.input([1, 256]), normal(2, 128, 256))).save(tmp_path / "a.tflite")
    (tmp_path / "data").write_bytes(normal(3, 5000).tobytes())
    builder = LitertLmFileBuilder()
    builder.add_tflite_model(str(decoder), TfLiteModelType.PREFILL_DECODE)
    builder.add_generic_binary_data(str(tmp_path / "data"))
    builder.add_tflite_model(str(EXAMPLE), TfLiteModelType.EMBEDDER)
    builder.add_sentencepiece_tokenizer(str(tmp_path / "data"))
    with open(tmp_path / "model.litertlm", "wb") as stream:
        builder.build(stream)
    return tmp_path / "model.litertlm"


def sections(path):
    opened = LiteRTLMFile(path)
    assert all(each.beginOffset % (16 << 10) == 0 for each in opened.sections)
    return [bytes(opened.get_section_buffer(i)) for i in range(len(opened.sections))]


def extracted(path, section):
    out = path.with_name(f"section{section}.tflite")
    out.write_bytes(sections(path)[section])
    return out


def test_inspect_shows_the_sections_and_their_models(bundle):
    listed = cli_json("inspect", bundle)["sections"]
    assert [each["bytes"] for each in listed] == [len(each) for each in sections(bundle)]
    assert [each["model_type"] for each in listed if "model" in each] == [DECODER, EMBEDDER]
    assert "FULLY_CONNECTED" in cli("inspect", bundle)


def test_one_recipe_serves_all_models_and_the_rest_is_untouched(bundle, tmp_path):
    out = tmp_path / "out.litertlm"
    cli("quantize", bundle, "--recipe", "dynamic_wi8_afp32", "-o", out)
    before, after = sections(bundle), sections(out)
    assert (after[1], after[3]) == (before[1], before[3])
    assert len(after[0]) < len(before[0]) / 3
    assert len(after[2]) < len(before[2])
    old, new = LiteRTLMFile(bundle), LiteRTLMFile(out)
    assert new.get_system_metadata() == old.get_system_metadata()
    assert all(new.get_section_metadata(i) == old.get_section_metadata(i) for i in range(4))
    assert_close(tmp_path / "a.tflite", extracted(out, 0), X, 35)


def test_each_model_takes_its_own_recipe_and_the_data_that_fits_it(bundle, tmp_path):
    recipe(tmp_path / "static.json")
    recipes = write_json(
        tmp_path / "map.json", {EMBEDDER: "static.json", "default": "dynamic_wi4b32_afp32"}
    )
    out = tmp_path / "out.litertlm"
    cli("quantize", bundle, "--recipe", recipes, "--data", EXAMPLE_DATA, "-o", out)
    types = {each.type for each in graphs.load(extracted(out, 0)).subgraphs[0].tensors}
    assert graphs.TYPE.INT4 in types
    assert float_ops(extracted(out, 2)) == []
    assert_close(EXAMPLE, extracted(out, 2), [np.load(EXAMPLE_DATA)["image"]], 30)


@pytest.mark.parametrize("form", ["", "_b32", "_b64", "_hr"])
def test_a_bundle_preset_means_what_it_does_in_aeq(bundle, tmp_path, form):
    from ai_edge_quantizer import recipe as theirs

    name, ours = f"gemma4_mixed48{form}", tmp_path / "ours.litertlm"
    recipes = write_json(tmp_path / "map.json", getattr(theirs, name)())
    cli("quantize", bundle, "--recipe", name, "-o", ours)
    cli("quantize", bundle, "--recipe", recipes, "-o", tmp_path / "theirs.litertlm")
    assert sections(ours) == sections(tmp_path / "theirs.litertlm") != sections(bundle)
    assert "whole .litertlm bundle" in refusal("explain", EXAMPLE, "--recipe", name)


def test_a_model_without_a_recipe_is_copied(bundle, tmp_path):
    recipes = write_json(tmp_path / "map.json", {DECODER: "dynamic_wi8_afp32"})
    cli("quantize", bundle, "--recipe", recipes, "-o", tmp_path / "out.litertlm")
    assert sections(tmp_path / "out.litertlm")[1:] == sections(bundle)[1:]


def test_any_command_takes_one_model_of_a_bundle(bundle, tmp_path):
    for source, out in [(f"{bundle}#{EMBEDDER}", "part"), (EXAMPLE, "whole")]:
        cli("quantize", source, "--recipe", "dynamic_wi8_afp32", "-o", tmp_path / out)
    assert (tmp_path / "part").read_bytes() == (tmp_path / "whole").read_bytes()
    assert "0 errors" in cli("check", f"{bundle}#0")
    assert f"#{DECODER} or #{EMBEDDER}" in refusal("check", bundle)
    assert "never overwritten" in refusal("optimize", f"{bundle}#0", "-o", bundle)


def test_settings_that_fit_no_model_are_refused(bundle, tmp_path):
    out = tmp_path / "out.litertlm"
    recipes = write_json(tmp_path / "map.json", {"tf_lite_aux": "dynamic_wi8_afp32"})
    assert "no model that the recipe" in refusal("quantize", bundle, "--recipe", recipes, "-o", out)
    np.save(tmp_path / "odd.npy", np.zeros((2, 7), np.float32))
    arguments = ["--recipe", "static_wi8_ai8", "--data", tmp_path / "odd.npy", "-o", out]
    assert "odd.npy" in refusal("quantize", bundle, *arguments)
    assert not out.exists()


def test_a_damaged_bundle_is_refused_or_read_but_never_crashes(bundle, tmp_path):
    whole, broken = bundle.read_bytes(), tmp_path / "broken.litertlm"
    for length in (8, 40, 20000):
        broken.write_bytes(whole[:length])
        assert "broken.litertlm" in refusal("inspect", broken)
    header_end = int.from_bytes(whole[24:32], "little")
    for position in range(8, header_end, 7):
        broken.write_bytes(whole[:position] + b"\x73" + whole[position + 1 :])
        assert attempt("inspect", broken).returncode in (0, 1)
