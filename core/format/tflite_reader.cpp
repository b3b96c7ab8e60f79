#include <cstring>

#include "core/format/attachments.h"
#include "core/format/foreign_files.h"
#include "core/format/litertlm.h"
#include "core/format/options_codec.h"
#include "core/format/soundness.h"
#include "core/format/tflite.h"
#include "core/format/unknown_fields.h"
#include "core/support/error.h"
#include "core/support/input_file.h"
#include "schema/tflite_generated.h"

namespace ql {
namespace {

template <class T>
using TableList = flatbuffers::Vector<flatbuffers::Offset<T>>;

/// Calls `visit` on each table of a list that may be absent.
template <class T, class Visit>
void for_each_table(const TableList<T>* list, Visit visit) {
  if (list == nullptr) return;
  for (const T* item : *list) visit(*item);
}

class ModelReader {
 public:
  ModelReader(std::shared_ptr<const InputFile> file, std::span<const std::byte> contents)
      : file_(std::move(file)), contents_(contents), budget_(16 * contents.size() + (1 << 20)) {}

  Model read() && {
    verify();
    const schema::Model& root = *schema::GetModel(contents_.data());
    codes_ = root.operator_codes();
    model_.file = file_;
    model_.version = root.version();
    model_.description = text(root.description());
    model_.unknown_content = find_unknown_fields(contents_.data());
    if (root.buffers() != nullptr && root.buffers()->size() > 0) model_.buffers.clear();
    for_each_table(root.buffers(), [&](const schema::Buffer& stored) {
      model_.buffers.add(buffer(stored.data(), stored.offset(), stored.size()));
    });
    for_each_table(root.subgraphs(),
                   [&](const auto& stored) { model_.subgraphs.add(subgraph(stored)); });
    for_each_table(root.signature_defs(), [&](const schema::SignatureDef& stored) {
      model_.signatures.push_back({text(stored.signature_key()),
                                   SubgraphId(stored.subgraph_index()), ports(stored.inputs()),
                                   ports(stored.outputs()), text(stored.deprecated_tag())});
    });
    for_each_table(root.metadata(), [&](const schema::Metadata& stored) {
      model_.metadata.push_back({text(stored.name()), BufferId(stored.buffer())});
    });
    model_.legacy_metadata_buffers = list<BufferId>(root.metadata_buffer());
    for_each_table(root.external_buffer_groups(), [&](const schema::ExternalBufferGroup& stored) {
      model_.external_buffer_groups.push_back(text(stored.name()));
    });
    for_each_table(root.external_buffers(), [&](const schema::ExternalBuffer& stored) {
      model_.external_buffers.push_back(
          {stored.id(), stored.group(), stored.offset(), stored.length(), text(stored.packing())});
    });
    check_soundness(model_);
    model_.attachments = find_attachments(file_, contents_, data_end_);
    return std::move(model_);
  }

 private:
  void verify() const {
    const auto* bytes = reinterpret_cast<const uint8_t*>(contents_.data());
    if (contents_.size() < 8 || !schema::ModelBufferHasIdentifier(bytes)) {
      throw Error(describe_foreign_file({reinterpret_cast<const char*>(bytes), contents_.size()}));
    }
    const size_t size = std::min<uint64_t>(contents_.size(), kMostInlineBytes - 1);
    // A table takes at least four bytes, so a larger count means tables that are used many times.
    flatbuffers::Verifier verifier(bytes, size, 64, static_cast<flatbuffers::uoffset_t>(size / 4));
    if (!schema::VerifyModelBuffer(verifier)) {
      fail("is damaged or cut short: its structure points outside the file");
    }
  }

  /// Many tables may point at one long list; this keeps a small file from filling the memory.
  void spend(uint64_t bytes) {
    if (bytes > budget_) fail("is damaged: its structure unpacks to many times the file's size");
    budget_ -= bytes;
  }

  std::string text(const flatbuffers::String* stored) {
    if (stored == nullptr) return {};
    spend(stored->size());
    return stored->str();
  }

  template <class Item, class Stored>
  std::vector<Item> list(const flatbuffers::Vector<Stored>* stored) {
    static_assert(sizeof(Item) == sizeof(Stored));
    if (stored == nullptr || stored->size() == 0) return {};
    spend(uint64_t{stored->size()} * sizeof(Item));
    std::vector<Item> items(stored->size());
    // A list of 64-bit numbers need not be aligned.
    std::memcpy(static_cast<void*>(items.data()), stored->Data(), items.size() * sizeof(Item));
    return items;
  }

  /// Offsets 0 and 1 both mean that the data is inline.
  Buffer buffer(const flatbuffers::Vector<uint8_t>* data, uint64_t offset, uint64_t size) {
    if (data != nullptr && data->size() > 0) {
      offset = reinterpret_cast<const std::byte*>(data->data()) - contents_.data();
      size = data->size();
    } else if (offset <= 1 || size == 0) {
      return {};
    }
    if (offset > contents_.size() || size > contents_.size() - offset) {
      fail("is cut short: it has {} bytes, but holds a buffer of {} at {}", contents_.size(), size,
           offset);
    }
    data_end_ = std::max(data_end_, offset + size);
    return {file_, offset, size};
  }

  std::vector<Signature::Port> ports(const TableList<schema::TensorMap>* stored) {
    std::vector<Signature::Port> result;
    for_each_table(stored, [&](const schema::TensorMap& port) {
      result.push_back({text(port.name()), TensorId(port.tensor_index())});
    });
    return result;
  }

  Quantization quantization(const schema::QuantizationParameters& stored) {
    Quantization result = {list<float>(stored.scale()), list<int64_t>(stored.zero_point()),
                           stored.quantized_dimension(), list<float>(stored.min()),
                           list<float>(stored.max())};
    if (const auto* custom = stored.details_as_CustomQuantization()) {
      result.custom = list<uint8_t>(custom->custom());
    } else if (const auto* blocks = stored.details_as_BlockwiseQuantization()) {
      result.blocks = {TensorId(blocks->scales()), TensorId(blocks->zero_points()),
                       blocks->block_size(), std::nullopt, list<int32_t>(blocks->block_shape())};
    } else if (const auto* axes = stored.details_as_MultiAxisQuantization()) {
      result.blocks = {TensorId(axes->scales()), TensorId(axes->zero_points()), axes->block_size(),
                       list<int32_t>(axes->quantized_dimensions())};
    }
    return result;
  }

  Sparsity::Indices indices(schema::SparseIndexVector type, const void* stored) {
    if (stored == nullptr) return {};
    switch (type) {
      case schema::SparseIndexVector::Int32Vector:
        return list<int32_t>(static_cast<const schema::Int32Vector*>(stored)->values());
      case schema::SparseIndexVector::Uint16Vector:
        return list<uint16_t>(static_cast<const schema::Uint16Vector*>(stored)->values());
      case schema::SparseIndexVector::Uint8Vector:
        return list<uint8_t>(static_cast<const schema::Uint8Vector*>(stored)->values());
      default: return {};
    }
  }

  Sparsity sparsity(const schema::SparsityParameters& stored) {
    Sparsity result = {list<int32_t>(stored.traversal_order()), list<int32_t>(stored.block_map())};
    for_each_table(stored.dim_metadata(), [&](const schema::DimensionMetadata& level) {
      result.dimensions.push_back({level.format(), level.dense_size(),
                                   indices(level.array_segments_type(), level.array_segments()),
                                   indices(level.array_indices_type(), level.array_indices())});
    });
    return result;
  }

  Tensor tensor(const schema::Tensor& stored, TensorId id) {
    Tensor result = {.name = text(stored.name()),
                     .type = stored.type(),
                     .shape = list<int32_t>(stored.shape()),
                     .shape_signature = list<int32_t>(stored.shape_signature()),
                     .buffer = BufferId(stored.buffer()),
                     .is_variable = stored.is_variable(),
                     .has_rank = stored.has_rank(),
                     .external_buffer = stored.external_buffer(),
                     .origin = id};
    if (stored.quantization()) result.quantization = quantization(*stored.quantization());
    if (stored.sparsity()) result.sparsity = sparsity(*stored.sparsity());
    for_each_table(stored.variant_tensors(), [&](const schema::VariantSubType& part) {
      result.variant_types.push_back({list<int32_t>(part.shape()), part.type(), part.has_rank()});
    });
    return result;
  }

  void note_unknown(const std::string& content) {
    if (std::ranges::count(model_.unknown_content, content) == 0) {
      model_.unknown_content.push_back(content);
    }
  }

  Op op(const schema::Operator& stored, OpId id) {
    const uint32_t code_count = codes_ == nullptr ? 0 : codes_->size();
    if (stored.opcode_index() >= code_count) {
      fail("op #{} refers to op code {}, but there are only {}", id.value, stored.opcode_index(),
           code_count);
    }
    const schema::OperatorCode& code = *codes_->Get(stored.opcode_index());
    const OptionsMember member = {static_cast<uint8_t>(stored.builtin_options_type()),
                                  static_cast<uint8_t>(stored.builtin_options_2_type())};
    if (member.first_union != 0 && member.second_union != 0) {
      note_unknown("an op with both builtin_options and builtin_options_2");
    }
    // Such an op keeps file offsets of compiled code in its own options, where we cannot move them.
    if (text(code.custom_code()) == "DISPATCH_OP") note_unknown("code compiled for an NPU");
    // Old files have only the one-byte code; new ones cap it at 127.
    return {.code = std::max(code.builtin_code(), OpCode{code.deprecated_builtin_code()}),
            .custom_code = text(code.custom_code()),
            .version = code.version(),
            .inputs = list<TensorId>(stored.inputs()),
            .outputs = list<TensorId>(stored.outputs()),
            .intermediates = list<TensorId>(stored.intermediates()),
            .options = decode_options(member, member.first_union != 0 ? stored.builtin_options()
                                                                      : stored.builtin_options_2()),
            .custom_options = buffer(stored.custom_options(), stored.large_custom_options_offset(),
                                     stored.large_custom_options_size()),
            .custom_options_format = stored.custom_options_format(),
            .mutating_variable_inputs = list<uint8_t>(stored.mutating_variable_inputs()),
            .debug_metadata_index = stored.debug_metadata_index(),
            .origin = id};
  }

  Subgraph subgraph(const schema::SubGraph& stored) {
    Subgraph result = {.name = text(stored.name()),
                       .inputs = list<TensorId>(stored.inputs()),
                       .outputs = list<TensorId>(stored.outputs()),
                       .debug_metadata_index = stored.debug_metadata_index()};
    result.tensors.reserve(flatbuffers::VectorLength(stored.tensors()));
    result.ops.reserve(flatbuffers::VectorLength(stored.operators()));
    for_each_table(stored.tensors(), [&](const schema::Tensor& item) {
      result.tensors.add(tensor(item, TensorId(std::ssize(result.tensors))));
    });
    for_each_table(stored.operators(), [&](const schema::Operator& item) {
      result.ops.add(op(item, OpId(std::ssize(result.ops))));
    });
    return result;
  }

  std::shared_ptr<const InputFile> file_;
  std::span<const std::byte> contents_;
  uint64_t budget_;
  uint64_t data_end_ = 0;
  const TableList<schema::OperatorCode>* codes_ = nullptr;
  Model model_;
};

}  // namespace

Model read_tflite(const std::filesystem::path& path) {
  const auto [file, part] = split_part_name(path);
  if (!part.empty() || is_bundle(file)) return read_bundled_model(file, part);
  return read_tflite(std::make_shared<const InputFile>(path));
}

Model read_tflite(const std::shared_ptr<const InputFile>& file) {
  Model model;
  about_file(file->path(), [&] {
    file->map([&](auto contents) { model = ModelReader(file, contents).read(); });
  });
  return model;
}

}  // namespace ql
