"""The TFLITE_METADATA that TFLite Support writes about a model's first input."""

import flatbuffers
import numpy as np
from graphs import fb, filled


def describe_input(model, rate, mean=(0,), deviation=(1,)):
    """Gives `model` a rate of sound and a scaling of pixels, and returns it."""
    builder = flatbuffers.Builder()

    def table(fields, union_member=0):
        builder.StartObject(max(fields) + 1)
        for slot, offset in fields.items():
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        builder.PrependUint8Slot(0, union_member, 0)
        return builder.EndObject()

    def list_of(item):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(item)
        return builder.EndVector()

    builder.StartObject(2)
    builder.PrependUint32Slot(0, rate, 0)
    content = table({1: builder.EndObject()}, union_member=4)
    scaling = [builder.CreateNumpyVector(np.float32(each)) for each in (mean, deviation)]
    unit = table({1: table(dict(enumerate(scaling)))}, union_member=1)
    subgraph = table({2: list_of(table({3: content, 4: list_of(unit)}))})
    builder.Finish(table({3: list_of(subgraph)}), b"M001")
    model.buffers.append(filled(fb.BufferT(), data=np.frombuffer(builder.Output(), np.uint8)))
    entry = filled(fb.MetadataT(), name="TFLITE_METADATA", buffer=len(model.buffers) - 1)
    return filled(model, metadata=[entry])
