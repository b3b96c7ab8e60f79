#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/model/buffer.h"
#include "core/model/ids.h"
#include "core/model/options.h"
#include "core/model/tensor.h"
#include "core/numeric/affine.h"

namespace ql {

using OpCode = schema::BuiltinOperator;

struct Op {
  OpCode code = OpCode::ADD;
  /// The name of a CUSTOM op.
  std::string custom_code;
  int32_t version = 1;
  /// An invalid id is an optional operand that was left out.
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  std::vector<TensorId> intermediates;
  Options options;
  Buffer custom_options;
  schema::CustomOptionsFormat custom_options_format = schema::CustomOptionsFormat::FLEXBUFFERS;
  std::vector<uint8_t> mutating_variable_inputs;
  int32_t debug_metadata_index = -1;
  /// The op of the opened file that this one is; none for an inserted op. Not saved.
  OpId origin;

  /// The operand at `index`; none if it is left out or past the end.
  TensorId input(int index) const {
    return index >= 0 && index < std::ssize(inputs) ? inputs[index] : TensorId();
  }
  /// "CONV_2D", or a custom op's own name.
  std::string type_name() const;
  /// The subgraphs that it runs, in the order of its options.
  std::vector<SubgraphId> called_subgraphs() const;
};

/// Makes a float tensor behave in a run as its integers will: values beyond a range saturate.
struct Limit {
  /// One, or one for each index of the last axis.
  std::vector<Range> ranges;
  /// Above 0, values are also rounded to so many steps over the one range.
  int32_t steps = 0;
};

struct Subgraph {
  std::string name;
  IdVector<TensorId, Tensor> tensors;
  /// In execution order.
  IdVector<OpId, Op> ops;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  int32_t debug_metadata_index = -1;
  /// Only in the models that refinement tries. Not saved.
  std::map<TensorId, Limit> limits;
};

struct Signature {
  struct Port {
    std::string name;
    TensorId tensor;
  };
  std::string key;
  SubgraphId subgraph{0};
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::string legacy_tag;
};

struct Metadata {
  std::string name;
  BufferId buffer;
};

/// Constant data in another file. The reference is kept; the data is never read.
struct ExternalBuffer {
  uint32_t id = 0;
  uint32_t group = 0;
  uint64_t offset = 0;
  uint64_t length = 0;
  std::string packing;
};

/// The zip that follows the model in its file, with labels, vocabularies and the like.
struct Attachments {
  struct File {
    std::string name;
    uint64_t size = 0;
  };
  /// A position in `archive` that holds a 32-bit offset, and where in `archive` that leads.
  struct Pointer {
    uint64_t position = 0;
    uint64_t target = 0;
  };
  Buffer archive;
  std::vector<File> files;
  std::vector<Pointer> pointers;
};

/// A .tflite model. In one that was read from a file, every id is in range, no dimension is
/// negative, and every dense constant's buffer is long enough. Nothing is promised about ops'
/// operand counts, types or order.
struct Model {
  uint32_t version = 3;
  std::string description;
  IdVector<SubgraphId, Subgraph> subgraphs;
  IdVector<BufferId, Buffer> buffers = {Buffer()};
  std::vector<Signature> signatures;
  std::vector<Metadata> metadata;
  std::vector<BufferId> legacy_metadata_buffers;
  std::vector<std::string> external_buffer_groups;
  std::vector<ExternalBuffer> external_buffers;
  Attachments attachments;
  /// What the file holds that we could not save again, by name. While any is listed, saving fails.
  std::vector<std::string> unknown_content;
  /// The file that it, or the model it was made from, was read from; null for one built in memory.
  std::shared_ptr<const InputFile> file;

  const Tensor& tensor(TensorRef ref) const { return subgraphs[ref.subgraph].tensors[ref.tensor]; }
  const Op& op(OpRef ref) const { return subgraphs[ref.subgraph].ops[ref.op]; }
  /// Whether its values are stored in this model. A variable's initial value does not count.
  bool is_constant(const Tensor& tensor) const {
    return !tensor.is_variable && !buffers[tensor.buffer].empty();
  }
  /// The path of `file`, or an empty one.
  std::filesystem::path path() const;
};

/// The name of a builtin op, such as "CONV_2D"; "OP_215" for one newer than we know.
std::string op_code_name(OpCode code);

/// How messages name things: "CONV_2D #7"; "'conv/bias'", or "tensor #3" for one without a name.
std::string op_label(const Subgraph& subgraph, OpId op);
std::string tensor_label(const Subgraph& subgraph, TensorId tensor);

}  // namespace ql
