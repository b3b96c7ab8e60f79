"""Converts the large models that the full tests and the benchmarks run.

    convert_models.py FOLDER [NAME...]

Each becomes FOLDER/NAME.tflite, with seeded samples in NAME.npz; one that is there is kept. The
convolutional networks come through the TensorFlow converter with seeded weights, and the
transformers through the PyTorch converter with their trained weights from Hugging Face.
"""

import sys
from pathlib import Path

import numpy as np

SAMPLES = 64
TOKENS = 128


def images(rng, count):
    """Smooth patterns in [-1, 1] with a little noise: closer to photographs than noise alone."""
    coarse = rng.uniform(-0.9, 0.9, (count, 14, 14, 3)).repeat(16, 1).repeat(16, 2)
    return (coarse + rng.uniform(-0.1, 0.1, coarse.shape)).astype(np.float32)


def from_keras(name, path, rng, **options):
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, name)(
        weights=None, input_shape=(224, 224, 3), classifier_activation=None, **options
    )
    # Untrained, its activations would vanish. One batch sets every normalisation's statistics.
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(images(rng, 8), training=True)
    source = keras.Input(batch_shape=(1, 224, 224, 3), name="image")
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(source, model(source)))
    path.write_bytes(converter.convert())
    return {"image": images(rng, SAMPLES)[:, None]}


def from_torch(kind, repository, path, samples):
    import litert_torch
    import torch
    import transformers

    class FirstOutput(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = getattr(transformers, kind).from_pretrained(
                repository, attn_implementation="eager"
            )
            self.model.config.use_cache = False

        def forward(self, **inputs):
            return self.model(**inputs)[0]

    example = {name: torch.from_numpy(values[0]) for name, values in samples.items()}
    litert_torch.convert(FirstOutput().eval(), sample_kwargs=example).export(str(path))
    return samples


def tokens(rng):
    return rng.integers(1000, 20000, (SAMPLES, 1, TOKENS), np.int32)


def bert(path, rng):
    mask = np.arange(TOKENS) < rng.integers(16, TOKENS + 1, (SAMPLES, 1, 1))
    samples = {"input_ids": tokens(rng), "attention_mask": mask.astype(np.int32)}
    return from_torch("BertModel", "sentence-transformers/all-MiniLM-L6-v2", path, samples)


def vit(path, rng):
    samples = {"pixel_values": images(rng, SAMPLES).transpose(0, 3, 1, 2)[:, None].copy()}
    return from_torch("ViTForImageClassification", "google/vit-base-patch16-224", path, samples)


def gpt2(path, rng):
    return from_torch("GPT2LMHeadModel", "openai-community/gpt2", path, {"input_ids": tokens(rng)})


def gru(path, rng):
    """The converter writes it as a WHILE loop."""
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    source = keras.Input(batch_shape=(1, 20, 12), name="frames")
    states = keras.layers.GRU(32, return_sequences=True)(source)
    result = keras.layers.Dense(8)(keras.layers.GRU(32)(states))
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(source, result))
    path.write_bytes(converter.convert())
    return {"frames": rng.standard_normal((SAMPLES, 1, 20, 12), np.float32)}


def quantization_aware(path, rng):
    """Fake quantization of weights and activations, converted with float arithmetic."""
    import keras
    import tensorflow as tf

    def rounded(low, high):
        return keras.layers.Lambda(
            lambda x: tf.quantization.fake_quant_with_min_max_args(x, low, high)
        )

    class Convolution(keras.layers.Conv2D):
        def convolution_op(self, inputs, kernel):
            bound = tf.reduce_max(tf.abs(kernel), axis=(0, 1, 2))
            kernel = tf.quantization.fake_quant_with_min_max_vars_per_channel(
                kernel, -bound, bound, narrow_range=True
            )
            return super().convolution_op(inputs, kernel)

    keras.utils.set_random_seed(0)
    source = keras.Input(batch_shape=(1, 224, 224, 3), name="image")
    x = rounded(-1, 1)(source)
    for _ in range(2):
        x = rounded(0, 2)(
            Convolution(8, 3, 2, activation="relu", bias_initializer="random_normal")(x)
        )
    x = rounded(-1.5, 1.5)(Convolution(4, 1)(keras.layers.MaxPooling2D()(x)))
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(source, x))
    path.write_bytes(converter.convert())
    return {"image": images(rng, 8)[:, None]}


MODELS = {
    "mobilenet_v2": lambda path, rng: from_keras("MobileNetV2", path, rng),
    "mobilenet_v3": lambda path, rng: from_keras(
        "MobileNetV3Large", path, rng, include_preprocessing=False
    ),
    "resnet_50": lambda path, rng: from_keras("ResNet50", path, rng),
    "bert": bert,
    "vit": vit,
    "gpt2": gpt2,
    "gru": gru,
    "quantization_aware": quantization_aware,
}


def main():
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or MODELS:
        if not (folder / f"{name}.npz").exists():
            samples = MODELS[name](folder / f"{name}.tflite", np.random.default_rng(0))
            np.savez(folder / f"{name}.npz", **samples)


if __name__ == "__main__":
    main()
