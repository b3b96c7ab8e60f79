"""Builds .tflite files with LiteRT's own schema classes, so that no code of ours is involved."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as fb

OP = fb.BuiltinOperator
TYPE = fb.TensorType
OP_NAMES = {code: name for name, code in vars(OP).items() if name.isupper()}


def tensor_type(dtype):
    return getattr(TYPE, np.dtype(dtype).name.upper())


def load(path):
    return fb.ModelT.InitFromPackedBuf(path.read_bytes(), 0)


def save(model, path):
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    path.write_bytes(builder.Output())
    return path


def op_name(model, op):
    code = model.operatorCodes[op.opcodeIndex]
    return OP_NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)]


def op_names(model, subgraph=0):
    return [op_name(model, op) for op in model.subgraphs[subgraph].operators or []]


def buffer_bytes(model, index, path):
    buffer = model.buffers[index]
    if buffer.offset > 1:
        return path.read_bytes()[buffer.offset : buffer.offset + buffer.size]
    return b"" if buffer.data is None else bytes(buffer.data)


def filled(table, **fields):
    for name, value in fields.items():
        assert hasattr(table, name), f"{type(table).__name__} has no {name}"
        setattr(table, name, value)
    return table


def options(table, **fields):
    """options("Conv2D", strideW=1) is a Conv2DOptions table."""
    return filled(getattr(fb, f"{table}OptionsT")(), **fields)


def quantization(scale, zero_point=0, axis=0):
    scale = np.atleast_1d(scale).astype(np.float32)
    zero_point = np.broadcast_to(zero_point, scale.shape).astype(np.int64)
    return filled(
        fb.QuantizationParametersT(), scale=scale, zeroPoint=zero_point, quantizedDimension=axis
    )


class Graph:
    """One subgraph. Graph(parent) adds another to the parent's model. Tensors are indices."""

    def __init__(self, parent=None):
        self.model = parent.model if parent else fb.ModelT()
        if not parent:
            filled(self.model, version=3, subgraphs=[], operatorCodes=[], buffers=[fb.BufferT()])
        self.index = len(self.model.subgraphs)
        self.subgraph = filled(fb.SubGraphT(), tensors=[], operators=[], inputs=[], outputs=[])
        self.model.subgraphs.append(self.subgraph)

    def __getitem__(self, index):
        return self.subgraph.tensors[index]

    def tensor(self, shape, dtype=np.float32, name=None, **fields):
        index = len(self.subgraph.tensors)
        kind = dtype if isinstance(dtype, int) else tensor_type(dtype)
        name = f"t{self.index}_{index}" if name is None else name
        tensor = filled(fb.TensorT(), name=name, shape=list(shape), type=kind, **fields)
        self.subgraph.tensors.append(tensor)
        return index

    def input(self, shape, dtype=np.float32, name=None, **fields):
        self.subgraph.inputs.append(self.tensor(shape, dtype, name, **fields))
        return self.subgraph.inputs[-1]

    def constant(self, values, dtype=None, name=None, **fields):
        values = np.asarray(values, dtype)
        data = np.frombuffer(values.tobytes(), np.uint8)
        self.model.buffers.append(filled(fb.BufferT(), data=data))
        buffer = len(self.model.buffers) - 1
        return self.tensor(values.shape, values.dtype, name, buffer=buffer, **fields)

    def add_op(self, kind, inputs, outputs, table=None, version=1, custom_options=None):
        """`kind` is a builtin op's name; any other text names a custom op."""
        code = getattr(OP, kind, OP.CUSTOM)
        entry = filled(
            fb.OperatorCodeT(),
            builtinCode=code,
            deprecatedBuiltinCode=min(code, 127),
            version=version,
            customCode=kind if code == OP.CUSTOM else None,
        )
        known = [vars(each) for each in self.model.operatorCodes]
        if vars(entry) not in known:
            self.model.operatorCodes.append(entry)
            known.append(vars(entry))
        op = filled(fb.OperatorT(), inputs=list(inputs), outputs=list(outputs))
        op.opcodeIndex = known.index(vars(entry))
        if custom_options is not None:
            op.customOptions = np.frombuffer(bytes(custom_options), np.uint8)
        if table is not None:
            member = type(table).__name__.removesuffix("T")
            if hasattr(fb.BuiltinOptions, member):
                op.builtinOptionsType, op.builtinOptions = getattr(fb.BuiltinOptions, member), table
            else:
                op.builtinOptions2Type = getattr(fb.BuiltinOptions2, member)
                op.builtinOptions2 = table
        self.subgraph.operators.append(op)
        return op

    def op(self, kind, inputs, shape, table=None, dtype=np.float32, name=None, **fields):
        """Adds an op with one new output, which it returns."""
        output = self.tensor(shape, dtype, name, **fields)
        self.add_op(kind, inputs, [output], table)
        return output

    def finish(self, *outputs, signature=None):
        self.subgraph.outputs = list(outputs)
        if signature:
            entry = filled(fb.SignatureDefT(), signatureKey=signature, subgraphIndex=self.index)
            entry.inputs, entry.outputs = self._ports(self.subgraph.inputs), self._ports(outputs)
            self.model.signatureDefs = [*(self.model.signatureDefs or []), entry]
        return self

    def _ports(self, tensors):
        return [filled(fb.TensorMapT(), name=self[i].name, tensorIndex=i) for i in tensors]

    def save(self, path):
        return save(self.model, path)
