"""Trains the bundled example and writes it, with its samples, to resources/example.

    pip install tensorflow-cpu==2.21.0 scikit-learn==1.9.1
    python scripts/train_example.py

The network is shaped to show what Quantloupe explains. A max pool, which must keep its input's
scale, feeds a concatenation, which needs one scale for all its operands: that takes a requantize.
Two convolutions share one bias, which each needs at its own scale: that takes a copy.
"""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits
from tensorflow.lite.tools import flatbuffer_utils

FOLDER = Path(__file__).resolve().parents[1] / "resources" / "example"
HELD_OUT = 400
EPOCHS = 40
BATCH = 32

SHAPES = {
    "stem/weights": (3, 3, 1, 16),
    "stem/bias": (16,),
    "mix/point/weights": (1, 1, 16, 16),
    "mix/wide/weights": (3, 3, 16, 16),
    "mix/shared_bias": (16,),
    "head/conv/weights": (3, 3, 48, 32),
    "head/conv/bias": (32,),
    "head/dense/weights": (512, 10),
    "head/dense/bias": (10,),
}
# For each TensorFlow scope, what its result and its constant operands are to be called.
NAMES = {
    "stem": ["stem/conv", "stem/weights", "stem/bias"],
    "point": ["mix/point/conv", "mix/point/weights", "mix/shared_bias"],
    "wide": ["mix/wide/conv", "mix/wide/weights", "mix/shared_bias"],
    "pool": ["mix/pool"],
    "joined": ["mix/joined"],
    "shrink": ["head/pool"],
    "conv": ["head/conv", "head/conv/weights", "head/conv/bias"],
    "flatten": ["head/flatten", "head/flatten/shape"],
    "dense": ["head/logits", "head/dense/weights", "head/dense/bias"],
    "softmax": ["probabilities"],
}


def logits(weights: dict[str, Any], images: Any) -> Any:
    def conv(scope: str, x: Any) -> Any:
        _, kernel, bias = NAMES[scope]
        with tf.name_scope(scope):
            return tf.nn.relu(tf.nn.conv2d(x, weights[kernel], 1, "SAME") + weights[bias])

    stem = conv("stem", images)
    pooled = tf.nn.max_pool2d(stem, 3, 1, "SAME", name="pool")
    joined = tf.concat([conv("point", stem), conv("wide", stem), pooled], 3, name="joined")
    features = conv("conv", tf.nn.max_pool2d(joined, 2, 2, "VALID", name="shrink"))
    flat = tf.reshape(features, (-1, 512), name="flatten")
    with tf.name_scope("dense"):
        return flat @ weights["head/dense/weights"] + weights["head/dense/bias"]


def train(images: Any, labels: Any, rng: np.random.Generator) -> dict[str, Any]:
    weights = {}
    for name, shape in SHAPES.items():
        deviation = np.sqrt(2 / np.prod(shape[:-1])) if len(shape) > 1 else 0.01
        weights[name] = tf.Variable(rng.normal(0, deviation, shape).astype(np.float32))
    variables = list(weights.values())
    optimizer = tf.keras.optimizers.Adam(1e-3)

    def step(batch: Any, answers: Any) -> None:
        with tf.GradientTape() as tape:
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(answers, logits(weights, batch))
            loss = tf.reduce_mean(losses)
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))

    compiled_step = tf.function(step)
    for _ in range(EPOCHS):
        order = rng.permutation(len(images))[: len(images) // BATCH * BATCH]
        for rows in order.reshape(-1, BATCH):
            compiled_step(images[rows], labels[rows])
    return {name: variable.numpy() for name, variable in weights.items()}


def convert(weights: dict[str, Any]) -> Any:
    module = tf.Module()
    module.classify = tf.function(
        lambda image: {"probabilities": tf.nn.softmax(logits(weights, image))},
        input_signature=[tf.TensorSpec((1, 8, 8, 1), name="image")],
    )
    function = module.classify.get_concrete_function()
    converted = tf.lite.TFLiteConverter.from_concrete_functions([function], module).convert()
    return flatbuffer_utils.convert_bytearray_to_object(converted)


def give_plain_names(model: Any) -> None:
    """The converter names a tensor after every op fused into it, and constants not at all."""
    graph = model.subgraphs[0]
    for op in graph.operators:
        scope = graph.tensors[op.outputs[0]].name.decode().split(";")[0].split("/")[0]
        names = NAMES["softmax" if op is graph.operators[-1] else scope]
        for index, name in zip([op.outputs[0], *op.inputs[1:]], names, strict=False):
            graph.tensors[index].name = name
    graph.tensors[graph.inputs[0]].name = "image"
    model.description = "Classifies 8x8 handwritten digits. The Quantloupe example."


def main() -> None:
    rng = np.random.default_rng(0)
    digits = load_digits()
    order = rng.permutation(len(digits.images))
    images = (digits.images[order, :, :, None] / 16).astype(np.float32)
    labels = digits.target[order]

    weights = train(images[HELD_OUT:], labels[HELD_OUT:], rng)
    answers = np.argmax(logits(weights, images[:HELD_OUT]), axis=1)
    print(f"top-1 on the held-out samples: {np.mean(answers == labels[:HELD_OUT]):.2%}")

    model = convert(weights)
    give_plain_names(model)
    flatbuffer_utils.write_model(model, str(FOLDER / "digits.tflite"))
    np.savez_compressed(FOLDER / "digits.npz", image=images[:HELD_OUT], labels=labels[:HELD_OUT])


if __name__ == "__main__":
    main()
