#pragma once

#include <fmt/format.h>

#include "core/analysis/verify.h"
#include "core/numeric/affine.h"
#include "core/ops/kernel_limits.h"

// What the verifier's rules share. Nothing outside core/analysis includes this.

namespace ql {

/// One op, with its operands sorted by role, and the list that findings about it go to.
struct CheckedOp {
  CheckedOp(const Model& checked, OpRef where, Target for_target, std::vector<Finding>& list);

  const Model& model;
  OpRef ref;
  const Subgraph& graph;
  const Op& op;
  Target target;
  /// Null for an op that is not in the table.
  const OpTraits* traits;
  /// The operands and results that hold real values, as float32 or as integers of up to 16 bits.
  std::vector<TensorId> data;
  std::vector<TensorId> results;
  TensorId weights;
  TensorId bias;

  const Tensor& operator[](TensorId id) const { return graph.tensors[id]; }
  std::string name(TensorId id) const { return tensor_label(graph, id); }
  /// `data`, then `results`.
  std::vector<TensorId> activations() const;
  /// Of the first activation; FLOAT32 if there is none.
  DataType type() const;
  /// Whether it computes on quantized activations.
  bool is_static() const;
  /// Whether it has quantized weights and float activations.
  bool is_dynamic() const;
  /// The table's name for its types; none for a float op, for uint8 and for unheard-of mixtures.
  Kernels kernel() const;
  KernelUse kernel_use() const;
  /// 0 if its options have no such field.
  int64_t option(std::string_view field) const;

  /// The first scale and zero point of a tensor; 0 if it has none.
  double scale(TensorId id) const;
  int64_t zero_point(TensorId id) const;

  /// The text is what follows the op's name in a sentence.
  template <class... Args>
  void error(std::string_view rule, fmt::format_string<Args...> text, Args&&... args) const {
    report(Severity::kError, rule, fmt::format(text, std::forward<Args>(args)...));
  }
  template <class... Args>
  void warn(std::string_view rule, fmt::format_string<Args...> text, Args&&... args) const {
    report(Severity::kWarning, rule, fmt::format(text, std::forward<Args>(args)...));
  }
  void report(Severity severity, std::string_view rule, const std::string& predicate) const;

 private:
  std::vector<Finding>& findings_;
};

/// The integers of a type of up to 16 bits.
inline Grid grid_for(DataType type) { return Grid::of(type_bits(type), is_signed_integer(type)); }

/// "int8 with scale 0.5 and zero point 3".
std::string describe_stored(const Tensor& tensor);

/// Whether one set of integers means the same under both tensors' parameters, to a fraction of a
/// step. Types must be equal too.
bool same_meaning(const Tensor& a, const Tensor& b);

/// Whether LiteRT has a kernel for the op's types. If not, the other rules mean nothing.
bool check_kernel(const CheckedOp& checked);
/// These two expect an op whose quantized tensors all have sound parameters.
void check_scales(const CheckedOp& checked);
void check_weights(const CheckedOp& checked);
/// Takes the place of those two for LSTM, SVDF and RNN.
void check_recurrent(const CheckedOp& checked);
/// The rules of targets other than plain LiteRT.
void check_target(const CheckedOp& checked);
/// Adds the ops that follow those which `findings` already leaves to the CPU.
void check_edge_tpu_partition(const Model& model, std::vector<Finding>& findings);
/// Tensors that are copied without rescaling: into and out of subgraphs, and through variables.
void check_copies(const Model& model, Target target, std::vector<Finding>& findings);

}  // namespace ql
