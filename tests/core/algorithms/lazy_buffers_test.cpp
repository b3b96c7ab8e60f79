#include <gmock/gmock.h>

#include "core/algorithms/by_product.h"
#include "core/algorithms/lazy_map.h"

namespace ql::test {
namespace {

Bytes stretch_of(const Bytes& all, size_t first, size_t count) {
  const auto part = std::span(all).subspan(first, count);
  return {part.begin(), part.end()};
}

TEST(LazyUpdate, GivesTheSameBytesForAnyRange) {
  const Buffer reversed = lazy_update(Buffer::of<float>({1, 2, 3, 4, 5, 6}), 3, [](auto rows) {
    for (size_t i = 0; i < rows.size(); i += 3) std::ranges::reverse(rows.subspan(i, 3));
  });
  const Bytes expected = Buffer::of<float>({3, 2, 1, 6, 5, 4}).read_all();
  for (size_t first = 0; first < expected.size(); ++first) {
    for (size_t count = 1; first + count <= expected.size(); ++count) {
      Bytes got(count);
      reversed.read(first, got);
      EXPECT_EQ(got, stretch_of(expected, first, count));
    }
  }
}

class ByProductTest : public testing::Test {
 protected:
  ByProductTest() {
    for (size_t i = 0; i < all_.size(); ++i) all_[i] = static_cast<std::byte>(i);
  }

  void offer(size_t first, size_t count) { bytes_.offer(first, stretch_of(all_, first, count)); }

  /// Checks what is read, and returns how much of it had to be computed.
  size_t computed_to_read(size_t first, size_t count) {
    Bytes got(count);
    bytes_.read(first, got);
    EXPECT_EQ(got, stretch_of(all_, first, count));
    return std::exchange(computed_, 0);
  }

 private:
  Bytes all_ = Bytes(100);
  size_t computed_ = 0;
  ByProduct bytes_{{100, [this](uint64_t offset, std::span<std::byte> out) {
                      computed_ += out.size();
                      Buffer(all_).read(offset, out);
                    }}};
};

TEST_F(ByProductTest, ComputesOnlyWhatWasNotOffered) {
  offer(10, 20);
  offer(15, 5);
  offer(25, 15);
  offer(50, 30);
  EXPECT_EQ(computed_to_read(0, 60), 20);
}

TEST_F(ByProductTest, KeepsNothingOnceItWasRead) {
  offer(0, 50);
  EXPECT_EQ(computed_to_read(0, 50), 0);
  offer(50, 50);
  EXPECT_EQ(computed_to_read(0, 100), 100);
}

}  // namespace
}  // namespace ql::test
