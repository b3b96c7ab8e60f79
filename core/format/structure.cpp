#include "core/format/structure.h"

#include <map>
#include <tuple>

#include "core/format/options_codec.h"
#include "schema/tflite_generated.h"

namespace ql {
namespace {

using flatbuffers::Offset;

/// Custom options up to this size stay in the structure; only recent runtimes read larger ones
/// by offset.
constexpr uint64_t kMostEmbeddedOptionBytes = 1 << 20;

/// Any offset above 1, so that the field takes room until the real one is known.
constexpr uint64_t kPlaceholderOffset = 2;

/// Generous, since pages that are not written cost nothing, and growing would copy them all.
size_t likely_structure_bytes(const Model& model) {
  constexpr size_t kTableBytes = 128;
  size_t bytes = kTableBytes * (8 + model.buffers.size());
  for (const Subgraph& graph : model.subgraphs) {
    bytes += kTableBytes * (graph.ops.size() + graph.tensors.size());
    for (const Tensor& tensor : graph.tensors)
      bytes += tensor.name.size() + 12 * tensor.quantization.scales.size();
  }
  return std::min<size_t>(bytes, 1 << 30);
}

class StructureBuilder {
 public:
  StructureBuilder(const Model& model, bool inline_data)
      : model_(model), inline_data_(inline_data) {}

  Structure build() && {
    placeholder_ = builder_.CreateVector(std::vector<uint8_t>());
    const auto buffers = tables(model_.buffers, [&](const Buffer& item) { return buffer(item); });
    const auto subgraphs = tables(model_.subgraphs, [&](const auto& item) { return graph(item); });
    const auto codes = tables(codes_, [&](const Code& item) { return op_code(item); });
    const auto signatures = optional_tables(model_.signatures, [&](const Signature& item) {
      const auto inputs = ports(item.inputs);
      const auto outputs = ports(item.outputs);
      const auto key = builder_.CreateString(item.key);
      return schema::CreateSignatureDef(builder_, inputs, outputs, key, text(item.legacy_tag),
                                        item.subgraph.value);
    });
    const auto metadata = optional_tables(model_.metadata, [&](const Metadata& item) {
      return schema::CreateMetadata(builder_, builder_.CreateString(item.name), item.buffer.value);
    });
    const auto groups = optional_tables(model_.external_buffer_groups, [&](const auto& name) {
      return schema::CreateExternalBufferGroup(builder_, builder_.CreateString(name));
    });
    const auto externals = optional_tables(model_.external_buffers, [&](const auto& item) {
      return schema::CreateExternalBuffer(builder_, item.id, item.group, item.offset, item.length,
                                          text(item.packing));
    });
    const auto legacy = optional_ids(model_.legacy_metadata_buffers);
    const auto description = text(model_.description);
    schema::FinishModelBuffer(
        builder_, schema::CreateModel(builder_, model_.version, codes, subgraphs, description,
                                      buffers, legacy, metadata, signatures, groups, externals));

    // The builder works from the end of the buffer backwards.
    for (Structure::Slot& slot : slots_) slot.field = builder_.GetSize() - slot.field;
    return {builder_.Release(), std::move(slots_), inline_data_};
  }

 private:
  using Code = std::tuple<OpCode, std::string, int32_t>;

  template <class Items, class Write>
  auto tables(const Items& items, Write write)
      -> Offset<flatbuffers::Vector<decltype(write(items.front()))>> {
    std::vector<decltype(write(items.front()))> written;
    written.reserve(items.size());
    for (const auto& item : items) written.push_back(write(item));
    return builder_.CreateVector(written);
  }

  template <class Items, class Write>
  auto optional_tables(const Items& items, Write write) -> decltype(tables(items, write)) {
    return items.empty() ? 0 : tables(items, write);
  }

  template <class T>
  Offset<flatbuffers::Vector<T>> optional_list(const std::vector<T>& items) {
    return items.empty() ? 0 : builder_.CreateVector(items);
  }

  template <class Key>
  Offset<flatbuffers::Vector<int32_t>> ids(const std::vector<Key>& keys) {
    static_assert(sizeof(Key) == sizeof(int32_t));
    return builder_.CreateVector(reinterpret_cast<const int32_t*>(keys.data()), keys.size());
  }

  template <class Key>
  Offset<flatbuffers::Vector<int32_t>> optional_ids(const std::vector<Key>& keys) {
    return keys.empty() ? 0 : ids(keys);
  }

  Offset<flatbuffers::String> text(const std::string& value) {
    return value.empty() ? 0 : builder_.CreateString(value);
  }

  /// Notes that the field added last must lead to `data`.
  void note_slot(const Buffer& data) { slots_.push_back({data, builder_.GetSize()}); }

  Offset<schema::Buffer> buffer(const Buffer& data) {
    schema::BufferBuilder table(builder_);
    if (data.empty()) return table.Finish();
    if (inline_data_) {
      table.add_data(placeholder_);
    } else {
      table.add_size(data.size());
      table.add_offset(kPlaceholderOffset);
    }
    note_slot(data);
    return table.Finish();
  }

  Offset<flatbuffers::Vector<Offset<schema::TensorMap>>> ports(
      const std::vector<Signature::Port>& items) {
    return tables(items, [&](const Signature::Port& port) {
      return schema::CreateTensorMap(builder_, builder_.CreateString(port.name), port.tensor.value);
    });
  }

  Offset<schema::OperatorCode> op_code(const Code& item) {
    const auto& [code, custom_code, version] = item;
    const auto short_code = std::min(code, OpCode::PLACEHOLDER_FOR_GREATER_OP_CODES);
    return schema::CreateOperatorCode(builder_, static_cast<int8_t>(short_code), text(custom_code),
                                      version, code);
  }

  Offset<schema::QuantizationParameters> quantization(const Quantization& item) {
    if (item == Quantization()) return 0;
    auto kind = schema::QuantizationDetails::NONE;
    Offset<void> details;
    if (item.custom) {
      kind = schema::QuantizationDetails::CustomQuantization;
      builder_.ForceVectorAlignment(item.custom->size(), 1, 16);
      details = schema::CreateCustomQuantization(builder_, builder_.CreateVector(*item.custom)).o;
    } else if (const auto& blocks = item.blocks; blocks && blocks->axes) {
      kind = schema::QuantizationDetails::MultiAxisQuantization;
      details = schema::CreateMultiAxisQuantization(builder_, blocks->scales.value,
                                                    blocks->zero_points.value, blocks->block_size,
                                                    builder_.CreateVector(*blocks->axes))
                    .o;
    } else if (blocks) {
      kind = schema::QuantizationDetails::BlockwiseQuantization;
      details = schema::CreateBlockwiseQuantization(builder_, blocks->scales.value,
                                                    blocks->zero_points.value, blocks->block_size,
                                                    optional_list(blocks->block_shape))
                    .o;
    }
    const auto min = optional_list(item.min);
    const auto max = optional_list(item.max);
    const auto scales = optional_list(item.scales);
    const auto zero_points = optional_list(item.zero_points);
    return schema::CreateQuantizationParameters(builder_, min, max, scales, zero_points, kind,
                                                details, item.axis);
  }

  Offset<void> indices(const Sparsity::Indices& item) {
    if (const auto* values = std::get_if<std::vector<int32_t>>(&item)) {
      return schema::CreateInt32Vector(builder_, builder_.CreateVector(*values)).o;
    }
    if (const auto* values = std::get_if<std::vector<uint16_t>>(&item)) {
      return schema::CreateUint16Vector(builder_, builder_.CreateVector(*values)).o;
    }
    if (const auto* values = std::get_if<std::vector<uint8_t>>(&item)) {
      return schema::CreateUint8Vector(builder_, builder_.CreateVector(*values)).o;
    }
    return 0;
  }

  Offset<schema::SparsityParameters> sparsity(const Sparsity& item) {
    const auto levels = tables(item.dimensions, [&](const Sparsity::Dimension& level) {
      const auto segments = indices(level.segments);
      const auto children = indices(level.indices);
      // The alternatives of Sparsity::Indices are in the order of the union's members.
      return schema::CreateDimensionMetadata(
          builder_, level.format, level.dense_size,
          static_cast<schema::SparseIndexVector>(level.segments.index()), segments,
          static_cast<schema::SparseIndexVector>(level.indices.index()), children);
    });
    const auto order = builder_.CreateVector(item.traversal_order);
    return schema::CreateSparsityParameters(builder_, order, optional_list(item.block_map), levels);
  }

  Offset<schema::Tensor> tensor(const Tensor& item) {
    const auto shape = builder_.CreateVector(item.shape);
    const auto name = builder_.CreateString(item.name);
    const auto parameters = quantization(item.quantization);
    const auto sparse = item.sparsity ? sparsity(*item.sparsity) : 0;
    const auto signature = optional_list(item.shape_signature);
    const auto variants = optional_tables(item.variant_types, [&](const VariantType& part) {
      return schema::CreateVariantSubType(builder_, builder_.CreateVector(part.shape), part.type,
                                          part.has_rank);
    });
    return schema::CreateTensor(builder_, shape, item.type, item.buffer.value, name, parameters,
                                item.is_variable, sparse, signature, item.has_rank, variants,
                                item.external_buffer);
  }

  Offset<schema::Operator> op(const Op& item) {
    const auto [code, is_new] =
        code_indices_.try_emplace({item.code, item.custom_code, item.version}, codes_.size());
    if (is_new) codes_.push_back(code->first);
    const auto inputs = ids(item.inputs);
    const auto outputs = ids(item.outputs);
    const auto intermediates = optional_ids(item.intermediates);
    const auto mutating = optional_list(item.mutating_variable_inputs);
    const auto options = encode_options(builder_, item.options);
    const OptionsMember member = member_of(item.options);
    const bool large = item.custom_options.size() > kMostEmbeddedOptionBytes;
    const auto custom = large ? 0 : optional_list(item.custom_options.read_all<uint8_t>());

    schema::OperatorBuilder table(builder_);
    if (large && inline_data_) {
      table.add_custom_options(placeholder_);
    } else if (large) {
      table.add_large_custom_options_size(item.custom_options.size());
      table.add_large_custom_options_offset(kPlaceholderOffset);
    }
    if (large) note_slot(item.custom_options);
    table.add_opcode_index(code->second);
    table.add_inputs(inputs);
    table.add_outputs(outputs);
    table.add_intermediates(intermediates);
    table.add_mutating_variable_inputs(mutating);
    table.add_custom_options(custom);
    table.add_debug_metadata_index(item.debug_metadata_index);
    if (member.first_union != 0) table.add_builtin_options(options);
    if (member.second_union != 0) table.add_builtin_options_2(options);
    table.add_builtin_options_type(schema::BuiltinOptions{member.first_union});
    table.add_builtin_options_2_type(schema::BuiltinOptions2{member.second_union});
    table.add_custom_options_format(item.custom_options_format);
    return table.Finish();
  }

  Offset<schema::SubGraph> graph(const Subgraph& item) {
    const auto tensors = tables(item.tensors, [&](const Tensor& each) { return tensor(each); });
    const auto ops = tables(item.ops, [&](const Op& each) { return op(each); });
    const auto inputs = ids(item.inputs);
    const auto outputs = ids(item.outputs);
    return schema::CreateSubGraph(builder_, tensors, inputs, outputs, ops, text(item.name),
                                  item.debug_metadata_index);
  }

  const Model& model_;
  bool inline_data_;
  flatbuffers::FlatBufferBuilder builder_{likely_structure_bytes(model_)};
  Offset<flatbuffers::Vector<uint8_t>> placeholder_;
  std::vector<Structure::Slot> slots_;
  std::map<Code, uint32_t> code_indices_;
  std::vector<Code> codes_;
};

}  // namespace

Structure build_structure(const Model& model, bool inline_data) {
  return StructureBuilder(model, inline_data).build();
}

}  // namespace ql
