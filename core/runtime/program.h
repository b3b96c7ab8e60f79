#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/model/model.h"
#include "core/runtime/value.h"

namespace ql {

struct Kernel;

/// A model made ready to run: its ops' kernels, and its constants, which are decoded, folded and
/// packed when first needed. Making one reads no weights. Any number of threads may share it.
class Program {
 public:
  enum Form { kStored, kReal };

  /// Past this many bytes of constants, the rest are read again for each use.
  static constexpr uint64_t kMostCachedBytes = uint64_t{3} << 29;

  /// `model` must outlive the program.
  explicit Program(const Model& model);
  explicit Program(Model&&) = delete;
  ~Program();
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  const Model& model() const { return model_; }
  /// Null for an op that we cannot run.
  const Kernel* kernel(OpRef op) const;

  /// Whether it is a pure op of constants, whose results are constants too. A run skips it.
  bool is_folded(OpRef op) const;
  bool is_constant(TensorRef tensor) const;
  /// With `keep`, later calls get the same value without reading it again.
  Value constant(TensorRef tensor, Form form, bool keep = true) const;
  const Shape& constant_shape(TensorRef tensor) const;

  /// The tensors that nothing reads after this op.
  std::span<const TensorId> last_used_by(OpRef op) const;

  /// The op's prepared data, from `make` the first time.
  std::shared_ptr<const void> prepared(
      OpRef op, const std::function<std::shared_ptr<const void>()>& make) const;

 private:
  struct TensorSlot;
  struct OpSlot;
  struct Graph;

  void analyse(SubgraphId id);
  TensorSlot& slot(TensorRef tensor) const;
  OpSlot& slot(OpRef op) const;
  Value evaluate(TensorRef tensor, Form form) const;
  bool reserve(uint64_t bytes) const;

  const Model& model_;
  std::vector<Graph> graphs_;
  mutable std::atomic<uint64_t> cached_bytes_ = 0;
};

}  // namespace ql
