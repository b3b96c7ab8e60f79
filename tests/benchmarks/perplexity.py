"""GPT-2 with 4-bit blockwise weights, from us and from AI Edge Quantizer: perplexity and time.

    perplexity.py FOLDER [NAME...]

FOLDER holds gpt2.tflite from convert_models.py. A NAME is float, quantloupe, or the key of one of
AEQ's algorithms. The text is Python's own help topics, whose first part calibrates and whose last
part is judged, in LiteRT. Tokenising it needs `transformers`, on the first run only.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "oracle"))

TOKENS, CALIBRATING, JUDGED = 128, 32, 32
MIN_MAX = "min_max_uniform_quantize"


def write_text(path):
    from pydoc_data.topics import topics

    from transformers import AutoTokenizer

    text = " ".join(" ".join(topics[name] for name in sorted(topics)).split())
    ids = AutoTokenizer.from_pretrained("openai-community/gpt2")(text)["input_ids"]
    rows = np.int32(ids[: len(ids) // TOKENS * TOKENS]).reshape(-1, 1, TOKENS)
    first, last = np.array_split(rows, 2)
    np.savez(path, input_ids=first[:: len(first) // CALIBRATING][:CALIBRATING])
    np.save(path.with_suffix(".npy"), last[:: len(last) // JUDGED][:JUDGED])


def perplexity(model, rows):
    import litert

    def work():
        interpreter = litert.interpreter(model)
        interpreter.allocate_tensors()
        losses = []
        for row in rows:
            interpreter.set_tensor(interpreter.get_input_details()[0]["index"], row)
            interpreter.invoke()
            logits = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0, :-1]
            logits -= logits.max(-1, keepdims=True)
            chosen = logits[np.arange(TOKENS - 1), row[0, 1:]]
            losses.append(np.log(np.exp(logits).sum(-1)) - chosen)
        return float(np.exp(np.mean(losses)))

    return litert.isolated(work)


def quantize(name, model, text):
    import aeq
    from product import cli

    out = model.with_name(f"gpt2_{name}.tflite")
    algorithm = MIN_MAX if name == "quantloupe" else name
    needs_data = name in ("GPTQ", "OSCAR")
    table = aeq.rule(MIN_MAX if needs_data else algorithm, 4, "BLOCKWISE_32", operation="*")
    layers = aeq.rule(algorithm, 4, "BLOCKWISE_32")
    # AEQ's GPTQ also takes the Hessian of each result, which for the logits is 10 GB.
    layers["regex"] = "GPT2Block"
    recipe = aeq.write_recipe(out.with_suffix(".json"), table, layers)
    if name == "quantloupe":
        cli("quantize", model, "--recipe", recipe, "--data", text, "-o", out)
    else:
        aeq.quantize(model, recipe, out, dict(np.load(text)) if needs_data else None)
    return out


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main():
    folder = Path(sys.argv[1])
    model, text = folder / "gpt2.tflite", folder / "gpt2_text.npz"
    if not text.exists():
        write_text(text)
    for name in sys.argv[2:] or ["float", "quantloupe", MIN_MAX, "OCTAV", "OSCAR", "GPTQ"]:
        start, spent = time.monotonic(), processor_seconds()
        out = model if name == "float" else quantize(name, model, text)
        times = (
            f"{time.monotonic() - start:.0f} s, {processor_seconds() - spent:.0f} s of processor"
        )
        result = perplexity(out, np.load(text.with_suffix(".npy")))
        print(f"{name}: perplexity {result:.2f}, {out.stat().st_size} bytes, {times}", flush=True)


if __name__ == "__main__":
    main()
