#include "core/runtime/simd/product.h"

#include <algorithm>

#include "core/numeric/dispatch.h"
#include "core/runtime/block_pool.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/runtime/simd/product.cpp"
#include <hwy/foreach_target.h>

#include "core/numeric/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ql::simd::HWY_NAMESPACE {

// A tile of six rows by two vectors fills twelve of AVX2's sixteen registers with sums.
constexpr int kTileRows = 6;
constexpr int64_t kPanelColumns = 2 * kLanes;
static_assert(PackedMatrix::kColumnGrain % kPanelColumns == 0);

// Both products step through the depth in 32-bit words: one float, or two 16-bit integers.

struct FloatArithmetic {
  using Word = float;
  using Sums = Floats;
  static constexpr auto kTag = kFloats;
  const float* bias;
  Bounds bounds;

  HWY_INLINE Sums start(int64_t column, int64_t count) const {
    return bias == nullptr || count <= 0 ? hn::Zero(kTag) : load_lanes(kTag, bias + column, count);
  }
  static HWY_INLINE Sums add_product(Sums a, Sums b, Sums sums) { return hn::MulAdd(a, b, sums); }
  HWY_INLINE Sums finish(Sums sums) const {
    return clamped(sums, hn::Set(kTag, bounds.low), hn::Set(kTag, bounds.high));
  }
};

struct IntegerArithmetic {
  using Word = int32_t;
  using Sums = Ints;
  static constexpr auto kTag = kInts;

  static HWY_INLINE Sums start(int64_t, int64_t) { return hn::Zero(kTag); }
  static HWY_INLINE Sums add_product(Sums a, Sums b, Sums sums) {
#if HWY_TARGET == HWY_SCALAR
    const auto low = [](Sums x) { return hn::ShiftRight<16>(hn::ShiftLeft<16>(x)); };
    const Sums high_product = hn::Mul(hn::ShiftRight<16>(a), hn::ShiftRight<16>(b));
    return hn::Add(sums, hn::Add(hn::Mul(low(a), low(b)), high_product));
#else
    const hn::ScalableTag<int16_t> halves;
    Sums second = hn::Zero(kTag);
    const Sums first = hn::ReorderWidenMulAccumulate(
        kTag, hn::BitCast(halves, a), hn::BitCast(halves, b), hn::Zero(kTag), second);
    return hn::Add(sums, hn::RearrangeToOddPlusEven(first, second));
#endif
  }
  static HWY_INLINE Sums finish(Sums sums) { return sums; }
};

/// `block` starts at the tile's first row and column; `column` says where that is for the bias.
template <int kRows, class Arithmetic, class In, class Word = typename Arithmetic::Word>
HWY_NOINLINE void multiply_tile(const Arithmetic& arithmetic, const Block<In, Word>& block,
                                int64_t column, const Word* panel, int64_t words) {
  constexpr auto kTag = Arithmetic::kTag;
  typename Arithmetic::Sums left[kRows];
  typename Arithmetic::Sums right[kRows];
  const std::byte* rows[kRows];
  const auto left_start = arithmetic.start(column, block.column_count);
  const auto right_start = arithmetic.start(column + kLanes, block.column_count - kLanes);
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
    left[r] = left_start;
    right[r] = right_start;
    rows[r] = reinterpret_cast<const std::byte*>(block.rows + r * block.row_stride);
  }
#pragma GCC unroll 2
  for (int64_t k = 0; k < words; ++k, panel += kPanelColumns) {
    const auto left_weights = hn::Load(kTag, panel);
    const auto right_weights = hn::Load(kTag, panel + kLanes);
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) {
      Word word;
      std::memcpy(&word, rows[r] + k * sizeof(Word), sizeof(Word));
      const auto value = hn::Set(kTag, word);
      left[r] = Arithmetic::add_product(value, left_weights, left[r]);
      right[r] = Arithmetic::add_product(value, right_weights, right[r]);
    }
  }
  const Arithmetic last_step = arithmetic;
  const int64_t count = block.column_count;
  const int64_t stride = block.out_stride;
  Word* const out = block.out;
  Word spill[kRows * kPanelColumns];
  const bool whole = count >= kPanelColumns;
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
    Word* to = whole ? out + r * stride : spill + r * kPanelColumns;
    hn::StoreU(last_step.finish(left[r]), kTag, to);
    hn::StoreU(last_step.finish(right[r]), kTag, to + kLanes);
  }
  for (int r = 0; r < kRows && !whole; ++r) {
    const Word* from = spill + r * kPanelColumns;
    if (count >= kLanes) hn::StoreU(hn::LoadU(kTag, from), kTag, out + r * stride);
    for (int64_t c = count >= kLanes ? kLanes : 0; c < count; ++c) out[r * stride + c] = from[c];
  }
}

template <class Arithmetic, class In, class Word = typename Arithmetic::Word>
void multiply_block(const Arithmetic& arithmetic, const Block<In, Word>& block,
                    const PackedMatrix& matrix, int64_t first_word, int64_t words) {
  constexpr int64_t kPerWord = 4 / sizeof(In);
  const int64_t panel_words = (matrix.depth() + kPerWord - 1) / kPerWord;
  for (int64_t column = 0; column < block.column_count; column += kPanelColumns) {
    const Word* panel = static_cast<const Word*>(matrix.panels()) +
                        (block.first_column + column) * panel_words + first_word * kPanelColumns;
    Block<In, Word> tile = block;
    tile.column_count = block.column_count - column;
    for (int64_t row = 0; row < block.row_count;) {
      tile.rows = block.rows + row * block.row_stride + first_word * kPerWord;
      tile.out = block.out + row * block.out_stride + column;
      // Few rows cannot hide the latency of an addition, so seven or eight go as four and the rest.
      const int64_t left = block.row_count - row;
      const int64_t rows = left > 8 || left == 6 ? 6 : left >= 4 ? 4 : left == 3 ? 3 : 1;
      if (rows == 6) multiply_tile<kTileRows>(arithmetic, tile, column, panel, words);
      if (rows == 4) multiply_tile<4>(arithmetic, tile, column, panel, words);
      if (rows == 3) multiply_tile<3>(arithmetic, tile, column, panel, words);
      if (rows == 1) multiply_tile<1>(arithmetic, tile, column, panel, words);
      row += rows;
    }
  }
}

void multiply_floats(const Block<float, float>& block, const PackedMatrix& matrix,
                     const float* bias, Bounds bounds) {
  multiply_block(FloatArithmetic{bias, bounds}, block, matrix, 0, matrix.depth());
}

void multiply_integers(const Block<int16_t, int32_t>& block, const PackedMatrix& matrix,
                       int64_t first, int64_t last) {
  multiply_block(IntegerArithmetic(), block, matrix, first / 2, (last - first + 1) / 2);
}

int64_t panel_columns() { return kPanelColumns; }

}  // namespace ql::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ql::simd {

HWY_EXPORT(multiply_floats);
HWY_EXPORT(multiply_integers);
HWY_EXPORT(panel_columns);

namespace {

template <class T>
std::shared_ptr<std::byte> pack_panels(const T* elements, const MatrixLayout& layout) {
  constexpr int64_t kPerWord = 4 / sizeof(T);
  const int64_t width = HWY_DYNAMIC_DISPATCH(panel_columns)();
  const int64_t words = (layout.depth + kPerWord - 1) / kPerWord;
  const int64_t panels = (layout.columns + width - 1) / width;
  std::shared_ptr<std::byte> packed = allocate_block(panels * words * width * kPerWord * sizeof(T));
  T* out = reinterpret_cast<T*>(packed.get());
  for (int64_t first = 0; first < layout.columns; first += width) {
    const int64_t count = std::min(width, layout.columns - first);
    if (count < width || layout.depth % kPerWord != 0) {
      std::fill_n(out, words * width * kPerWord, T{0});
    }
    // Where a column's elements follow each other, they move a word at a time.
    const int64_t whole = layout.depth_stride == 1 ? layout.depth / kPerWord * kPerWord : 0;
    for (int64_t k = 0; k < whole; k += kPerWord) {
      const T* from = elements + first * layout.column_stride + k;
      const int64_t stride = layout.column_stride;
      T* to = out + k * width;
#pragma GCC unroll 8
      for (int64_t c = 0; c < count; ++c) std::memcpy(to + c * kPerWord, from + c * stride, 4);
    }
    for (int64_t k = whole; k < layout.depth; ++k) {
      const T* from = elements + first * layout.column_stride + k * layout.depth_stride;
      T* to = out + k / kPerWord * width * kPerWord + k % kPerWord;
      for (int64_t c = 0; c < count; ++c) to[c * kPerWord] = from[c * layout.column_stride];
    }
    out += words * width * kPerWord;
  }
  return packed;
}

}  // namespace

PackedMatrix::PackedMatrix(const float* elements, const MatrixLayout& layout)
    : depth_(layout.depth), panels_(pack_panels(elements, layout)) {}

PackedMatrix::PackedMatrix(const int16_t* elements, const MatrixLayout& layout)
    : depth_(layout.depth), panels_(pack_panels(elements, layout)) {}

void multiply(const Block<float, float>& block, const PackedMatrix& matrix, const float* bias,
              Bounds bounds) {
  HWY_DYNAMIC_DISPATCH(multiply_floats)(block, matrix, bias, bounds);
}

void multiply(const Block<int16_t, int32_t>& block, const PackedMatrix& matrix, int64_t first,
              int64_t last) {
  HWY_DYNAMIC_DISPATCH(multiply_integers)(block, matrix, first, last);
}

}  // namespace ql::simd
#endif
