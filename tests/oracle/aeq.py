"""AI Edge Quantizer, the peer whose recipes and algorithms we carry out."""

import json

import litert


def rule(algorithm, bits, granularity="CHANNELWISE", mode="dynamic", operation="FULLY_CONNECTED"):
    """One rule of a recipe. `mode` is dynamic, weight_only or static."""
    weights = {"num_bits": bits, "symmetric": True, "granularity": granularity, "dtype": "INT"}
    config = {
        "weight_tensor_config": weights,
        "compute_precision": "FLOAT" if mode == "weight_only" else "INTEGER",
        "explicit_dequantize": mode == "weight_only",
    }
    if mode == "static":
        config["activation_tensor_config"] = weights | {
            "num_bits": 8,
            "symmetric": False,
            "granularity": "TENSORWISE",
        }
    return {"regex": ".*", "operation": operation, "algorithm_key": algorithm, "op_config": config}


def write_recipe(path, *rules):
    path.write_text(json.dumps(rules))
    return path


def quantize(model, recipe, out, samples=None):
    """`samples` has an array for each input of the model's only signature, by name."""
    from ai_edge_quantizer import calibrator, quantizer, recipe_manager

    def work():
        peer = quantizer.Quantizer(str(model), json.loads(recipe.read_text()))
        statistics = None
        if samples is not None:
            (key,) = litert.interpreter(model).get_signature_list()
            feeds = [
                dict(zip(samples, each, strict=True))
                for each in zip(*samples.values(), strict=True)
            ]
            # Quantizer.calibrate() does nothing for a recipe that is only dynamic OSCAR.
            rules, measuring = recipe_manager.RecipeManager(), calibrator.Calibrator(str(model))
            rules.load_quantization_recipe(json.loads(recipe.read_text()))
            measuring.calibrate({key: feeds}, rules)
            statistics = measuring.get_model_qsvs()
        out.write_bytes(peer.quantize(statistics).quantized_model)

    litert.isolated(work)
    return out
