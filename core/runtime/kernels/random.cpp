// Random numbers from the counter-based generators of Salmon et al., "Parallel Random Numbers: As
// Easy as 1, 2, 3". A seeded op gives LiteRT's numbers; one without a seed gives the same every
// time.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/runtime/kernels/numbers.h"
#include "core/runtime/kernels/view.h"

namespace ql {
namespace {

std::array<uint32_t, 2> halves_of(uint64_t x) {
  return {static_cast<uint32_t>(x), static_cast<uint32_t>(x >> 32)};
}

/// Philox-4x32 with ten rounds. `counter` and `stream` are the halves of its 128-bit counter.
std::array<uint32_t, 4> philox(uint64_t key, uint64_t counter, uint64_t stream) {
  auto [k0, k1] = halves_of(key);
  auto [a, b] = halves_of(counter);
  auto [c, d] = halves_of(stream);
  for (int round = 0; round < 10; ++round, k0 += 0x9E3779B9, k1 += 0xBB67AE85) {
    const auto [low_a, high_a] = halves_of(uint64_t{0xD2511F53} * a);
    const auto [low_c, high_c] = halves_of(uint64_t{0xCD9E8D57} * c);
    a = high_c ^ std::exchange(b, low_c) ^ k0;
    c = high_a ^ std::exchange(d, low_a) ^ k1;
  }
  return {a, b, c, d};
}

/// Threefry-2x32 with twenty rounds.
std::array<uint32_t, 2> threefry(uint64_t key, uint64_t counter) {
  constexpr std::array kRotations{13, 15, 26, 6, 17, 29, 16, 24};
  const auto [k0, k1] = halves_of(key);
  const std::array<uint32_t, 3> keys{k0, k1, k0 ^ k1 ^ 0x1BD11BDA};
  auto [a, b] = halves_of(counter);
  for (int round = 0;; ++round) {
    if (round % 4 == 0) {
      a += keys[round / 4 % 3];
      b += keys[(round / 4 + 1) % 3] + round / 4;
    }
    if (round == 20) return {a, b};
    a += b;
    b = std::rotl(b, kRotations[round % 8]) ^ a;
  }
}

/// LiteRT keeps 32 bits of a seed, and extends their sign.
int64_t seed_of(const Call& call, const char* option) {
  return static_cast<int32_t>(call.options().integer(option));
}

/// The words of an op's stream, from where its last run left it.
class RandomWords {
 public:
  /// The op's next run starts `blocks` blocks of four words further on.
  RandomWords(Call& call, int64_t blocks)
      : key_(seed_of(call, "seed")), stream_(seed_of(call, "seed2")) {
    int64_t& position = call.state().counters[call.ref()];
    counter_ = std::exchange(position, wrapping_sum(position, blocks));
    // Ops without a seed must still differ from each other.
    if (key_ == 0 && stream_ == 0) {
      stream_ = static_cast<uint64_t>(call.ref().subgraph.value) << 32 | call.ref().op.value;
    }
  }

  /// In [0, 1), with as many random bits as the type's fraction has.
  float next_float() { return static_cast<float>(next() & 0x7FFFFF) * 0x1p-23F; }
  double next_double() {
    const uint64_t high = next() & 0xFFFFF;
    return static_cast<double>(high << 32 | next()) * 0x1p-52;
  }

 private:
  uint32_t next() {
    if (used_ % 4 == 0) block_ = philox(key_, counter_++, stream_);
    return block_[used_++ % 4];
  }

  uint64_t key_;
  uint64_t stream_;
  uint64_t counter_ = 0;
  uint64_t used_ = 0;
  std::array<uint32_t, 4> block_{};
};

void random_floats(Call& call) {
  Value out(DataType::FLOAT32, to_shape(call.input(0).integers()));
  const std::span<float> values = out.writable<float>();
  RandomWords words(call, (out.size() + 3) / 4);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = words.next_float();
    if (call.op().code == OpCode::RANDOM_UNIFORM) continue;
    // Box and Muller's transform makes two at a time.
    const float radius = std::sqrt(-2 * std::log(std::max(values[i], 1e-7F)));
    const auto angle = static_cast<float>(2 * std::numbers::pi * words.next_float());
    values[i] = radius * std::sin(angle);
    if (++i < values.size()) values[i] = radius * std::cos(angle);
  }
  call.set_output(0, std::move(out));
}

void multinomial(Call& call) {
  const Value& logits = call.input(0);
  expect_rank(logits.shape(), 2, "logits");
  const int64_t classes = logits.shape()[1];
  const int64_t draws = to_length(integer_input(call, 1));
  if (classes == 0) fail("it has no classes");
  Value out(DataType::INT64, {logits.shape()[0], to_length(draws)});
  // TensorFlow reserves this much of the stream for one run.
  RandomWords words(call, logits.shape()[0] * ((draws + 3) / 4 * 4) * 512);
  std::vector<double> cumulative(classes);
  for (int64_t row = 0; row < logits.shape()[0]; ++row) {
    const auto values = logits.as<float>().subspan(row * classes, classes);
    double largest = -HUGE_VAL;
    for (const float x : values) largest = std::isfinite(x) && x > largest ? x : largest;
    double total = 0;
    for (int64_t i = 0; i < classes; ++i) {
      cumulative[i] = total += std::isfinite(values[i]) ? std::exp(values[i] - largest) : 0;
    }
    for (int64_t& drawn : out.writable<int64_t>().subspan(row * draws, draws)) {
      drawn =
          std::ranges::upper_bound(cumulative, words.next_double() * total) - cumulative.begin();
    }
  }
  call.set_output(0, converted(out, call.output_tensor(0).type));
}

/// The state is a key and a counter, and for Philox perhaps the counter's upper half.
void random_bits(Call& call) {
  Value state = call.stored_input(0).clone();
  const std::span<uint64_t> words = state.writable<uint64_t>();
  if (words.size() != 2 && words.size() != 3) fail("its state has {} words", words.size());
  const Tensor& declared = call.output_tensor(1);
  if (!is_integer(declared.type) || type_bits(declared.type) < 32) {
    unsupported("it cannot make {} values", type_name(declared.type));
  }
  Value out(declared.type, declared.shape);
  std::span<std::byte> left = out.writable_bytes();
  const auto append = [&](const auto& block) {
    const size_t length = std::min(sizeof(block), left.size());
    std::memcpy(left.data(), block.data(), length);
    left = left.subspan(length);
  };
  const auto algorithm = call.options().integer("algorithm");
  constexpr int64_t kThreefry = 2;
  for (; !left.empty(); ++words[1]) {
    if (algorithm == kThreefry) {
      append(threefry(words[0], words[1]));
    } else {
      append(philox(words[0], words[1], words[2 % words.size()]));
    }
  }
  call.set_output(0, std::move(state));
  call.set_output(1, std::move(out));
}

}  // namespace

void add_random_kernels(KernelTable& table) {
  table.add(OpCode::RANDOM_UNIFORM, random_floats, Kernel::kStateful);
  table.add(OpCode::RANDOM_STANDARD_NORMAL, random_floats, Kernel::kStateful);
  table.add(OpCode::MULTINOMIAL, multinomial, Kernel::kStateful);
  table.add(OpCode::STABLEHLO_RNG_BIT_GENERATOR, random_bits);
}

}  // namespace ql
