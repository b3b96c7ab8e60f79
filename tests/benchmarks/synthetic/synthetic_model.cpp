// Writes a float model of any size for measuring speed, without holding its weights in memory.
//
//   synthetic_model OUT BLOCKS WIDTH HIDDEN
//
// Each block is seven ops, x = tanh(x + down(sigmoid(gate(x)) * up(x))), with three matrices of
// WIDTH by HIDDEN seeded weights. The input is called "x".

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <map>
#include <random>

#include "core/format/tflite.h"
#include "tests/support/graph_builder.h"

namespace ql::test {
namespace {

/// Matrices for rows of one length. Each goes round the same ring of normal numbers from a start
/// of its own, which is much quicker than drawing billions of them.
class MatrixSource {
 public:
  explicit MatrixSource(int32_t depth) : depth_(depth) {
    std::mt19937 engine(depth);
    std::normal_distribution<float> normal(0, 1 / std::sqrt(static_cast<float>(depth)));
    std::ranges::generate(*ring_, [&] { return normal(engine); });
  }

  TensorId add(GraphBuilder& g, const std::string& name, int32_t rows) {
    start_ += kStride * sizeof(float);
    const auto read = [ring = ring_, start = start_](uint64_t offset, std::span<std::byte> out) {
      const auto bytes = std::as_bytes(std::span(*ring));
      for (size_t at = (start + offset) % bytes.size(); !out.empty(); at = 0) {
        const size_t count = std::min(out.size(), bytes.size() - at);
        std::memcpy(out.data(), &bytes[at], count);
        out = out.subspan(count);
      }
    };
    return g.constant(name, {rows, depth_}, DataType::FLOAT32,
                      {sizeof(float) * rows * depth_, read});
  }

 private:
  /// Both are prime, so neither matrices nor the rows of one repeat.
  static constexpr size_t kRingLength = 1'000'003;
  static constexpr size_t kStride = 7'919;

  int32_t depth_;
  uint64_t start_ = 0;
  std::shared_ptr<std::vector<float>> ring_ = std::make_shared<std::vector<float>>(kRingLength);
};

Model gated_blocks(int blocks, int32_t width, int32_t hidden) {
  GraphBuilder g;
  std::map<int32_t, MatrixSource> sources;
  const TensorId input = g.input("x", {1, width});
  TensorId x = input;
  for (int block = 0; block < blocks; ++block) {
    const std::string scope = fmt::format("stage_{}/block_{}/", block / 32, block);
    const auto dense = [&](TensorId from, const char* name, int32_t units) {
      const int32_t depth = g[from].shape.back();
      MatrixSource& source = sources.try_emplace(depth, depth).first->second;
      const TensorId weights = source.add(g, scope + name + "/weights", units);
      return g.op(OpCode::FULLY_CONNECTED, {from, weights, TensorId()}, scope + name, {1, units},
                  Options("FullyConnectedOptions"));
    };
    const auto each = [&](OpCode code, const std::vector<TensorId>& from, const char* name,
                          Options options = {}) {
      return g.op(code, from, scope + name, g[from.front()].shape, std::move(options));
    };
    const TensorId gate = each(OpCode::LOGISTIC, {dense(x, "gate", hidden)}, "sigmoid");
    const TensorId gated =
        each(OpCode::MUL, {gate, dense(x, "up", hidden)}, "gated", Options("MulOptions"));
    const TensorId sum =
        each(OpCode::ADD, {x, dense(gated, "down", width)}, "sum", Options("AddOptions"));
    x = each(OpCode::TANH, {sum}, "tanh");
  }
  Model model = g.finish({x});
  model.signatures = {{"serving_default", SubgraphId(0), {{"x", input}}, {{"y", x}}}};
  return model;
}

}  // namespace
}  // namespace ql::test

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("usage: synthetic_model OUT BLOCKS WIDTH HIDDEN");
  ql::Progress progress;
  ql::write_tflite(
      ql::test::gated_blocks(std::stoi(argv[2]), std::stoi(argv[3]), std::stoi(argv[4])), argv[1],
      progress);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
