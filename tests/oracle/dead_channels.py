"""Networks whose layers have dead filters, built a layer at a time or at random."""

import numpy as np
from graphs import Graph, options
from parts import add, same_shape

SAME, VALID = 0, 1
NONE, RELU, RELU6 = 0, 1, 3


class Net(Graph):
    """`dead` maps an output channel to its bias; `unread` lists input channels."""

    def __init__(self, seed=0, faint=0.0):
        super().__init__()
        self.rng, self.faint = np.random.default_rng(seed), faint

    def width(self, x):
        return self[x].shape[-1]

    def values(self, shape, dead, unread):
        weights = self.rng.normal(0, 1.4 / np.sqrt(np.prod(shape[1:])), shape)
        bias = self.rng.normal(0.1, 0.2, shape[0])
        weights[..., list(unread)] *= self.faint
        for channel, value in (dead or {}).items():
            weights[channel] *= self.faint
            bias[channel] = value
        return weights, bias

    def operands(self, x, weights, bias):
        return [x, self.constant(weights, np.float32), self.constant(bias, np.float32)]

    def window(self, x, size, padding, stride, channels):
        side = (self[x].shape[1] - (size - 1) * (padding == VALID) + stride - 1) // stride
        return [1, side, side, channels], {"padding": padding, "strideW": stride, "strideH": stride}

    def conv(self, x, channels, size=1, padding=SAME, stride=1, act=RELU, dead=None, unread=()):
        shape, fields = self.window(x, size, padding, stride, channels)
        values = self.values((channels, size, size, self.width(x)), dead, unread)
        table = options("Conv2D", fusedActivationFunction=act, **fields)
        return self.op("CONV_2D", self.operands(x, *values), shape, table)

    def depthwise(self, x, size=3, padding=SAME, stride=1, act=NONE, dead=None, times=1):
        shape, fields = self.window(x, size, padding, stride, self.width(x) * times)
        weights, bias = self.values((shape[-1], size, size), dead, ())
        table = options(
            "DepthwiseConv2D", fusedActivationFunction=act, depthMultiplier=times, **fields
        )
        operands = self.operands(x, np.moveaxis(weights, 0, -1)[None], bias)
        return self.op("DEPTHWISE_CONV_2D", operands, shape, table)

    def dense(self, x, channels, act=NONE, dead=None, unread=(), bias=True):
        """It flattens `x` itself."""
        values = self.values((channels, int(np.prod(self[x].shape))), dead, unread)
        operands = self.operands(x, *values) if bias else [x, self.constant(values[0], "f"), -1]
        table = options("FullyConnected", fusedActivationFunction=act)
        return self.op("FULLY_CONNECTED", operands, [1, channels], table)

    def pad(self, x, border=0, channels=(0, 0)):
        paddings = np.array([(0, 0), (border, border), (border, border), channels])
        shape = (self[x].shape + paddings.sum(1)).tolist()
        return self.op("PAD", [x, self.constant(paddings, np.int32)], shape)

    def pool(self, x, kind):
        shape, fields = self.window(x, 3, SAME, 2, self.width(x))
        return self.op(kind, [x], shape, options("Pool2D", filterWidth=3, filterHeight=3, **fields))

    def mean(self, x):
        axes = self.constant([1, 2], np.int32)
        return self.op("MEAN", [x, axes], [1, self.width(x)], options("Reducer"))

    def flatten(self, x):
        shape = [1, int(np.prod(self[x].shape))]
        table = options("Reshape", newShape=shape)
        return self.op("RESHAPE", [x, self.constant(shape, np.int32)], shape, table)

    def concatenate(self, *parts):
        shape = [*self[parts[0]].shape[:-1], sum(map(self.width, parts))]
        return self.op("CONCATENATION", parts, shape, options("Concatenation", axis=-1))


class RandomNet(Net):
    """A chain of blocks of every kind that the pass follows, with 12x12x3 inputs."""

    def __init__(self, seed):
        super().__init__(seed, faint=[0.0, 1e-12, 1e-30][seed % 3])
        x = self.any_conv(self.input([1, 12, 12, 3]))
        blocks = [self.any_conv, self.separable, self.residual, self.widened, self.branches]
        blocks += [self.pooled, self.bordered, self.scaled, self.curved]
        for index in self.rng.permutation(len(blocks))[:5]:
            x = blocks[index](x)
        x = self.pick(self.flatten, self.mean, lambda same: same)(self.any_conv(x))
        # Nothing can keep these from going.
        x = self.dense(x, 12, RELU, {1: 0.4, 5: -0.2}, bias=True)
        self.finish(self.dense(x, 10, unread=[7], bias=self.pick(True, False)), signature="main")

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def some(self, count):
        return self.rng.permutation(count)[: self.rng.integers(count // 2)].tolist()

    def corpses(self, channels):
        return {channel: self.pick(-0.3, 0, self.rng.uniform(0.1, 1)) for channel in channels}

    def any_conv(self, x, channels=None, dead=None, keep_size=False):
        channels = channels or int(self.rng.integers(6, 14))
        shrink = not keep_size and self[x].shape[1] > 5
        return self.conv(
            x,
            channels,
            self.pick(1, 2, 3),
            self.pick(SAME, VALID) if shrink else SAME,
            self.pick(1, 1, 2) if shrink else 1,
            self.pick(NONE, RELU, RELU6),
            self.corpses(self.some(channels) if dead is None else dead),
            self.some(self.width(x)),
        )

    def separable(self, x):
        padding = self.pick(SAME, VALID) if self[x].shape[1] > 5 else SAME
        times, dead = self.pick(1, 1, 2), self.corpses(self.some(self.width(x)))
        return self.any_conv(self.depthwise(x, 3, padding, 1, self.pick(NONE, RELU6), dead, times))

    def residual(self, x):
        shared = self.some(10)
        x = self.any_conv(x, 10, shared)
        branch = self.any_conv(x, keep_size=True)
        return add(self, x, self.any_conv(branch, 10, [*shared, *self.some(4)], keep_size=True))

    def widened(self, x):
        padded = self.pad(x, channels=(2, 3))
        width = self.width(padded)
        return add(self, padded, self.any_conv(x, width, [0, width - 1, 3], keep_size=True))

    def branches(self, x):
        return self.concatenate(self.any_conv(x, keep_size=True), x)

    def pooled(self, x):
        return self.pool(x, self.pick("MAX_POOL_2D", "AVERAGE_POOL_2D"))

    def bordered(self, x):
        return self.conv(self.pad(x, border=1), 8, 3, VALID, dead=self.corpses(self.some(8)))

    def scaled(self, x):
        for kind in ("Mul", "Sub"):
            values = self.constant(self.rng.uniform(0.5, 1.5, self.width(x)), np.float32)
            x = same_shape(self, kind.upper(), [x, values], options(kind))
        return x

    def curved(self, x):
        kind = self.pick("TANH", "LOGISTIC", "HARD_SWISH", "LEAKY_RELU", "PRELU", "RELU")
        slopes = [self.rng.uniform(0, 0.5, (1, 1, self.width(x)))] * (kind == "PRELU")
        operands = [x, *(self.constant(each, np.float32) for each in slopes)]
        table = options("LeakyRelu", alpha=0.2) if kind == "LEAKY_RELU" else None
        return same_shape(self, kind, operands, table)
