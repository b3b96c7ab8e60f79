#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ql {

/// Counts of finite floats by sign, exponent and the top seven bits of the mantissa. The bins are
/// the same for all data, so histograms add exactly and in any order, and each bin is under 0.8%
/// of its values wide however far the outliers are. Zero has a bin of its own.
class Histogram {
 public:
  /// The upper half of a float's bits without the sign, negated for a negative one.
  using Key = int16_t;

  struct Bin {
    /// The edge nearer to zero belongs to the bin. Both are zero for the bin of zeros.
    float low = 0;
    float high = 0;
    uint64_t count = 0;
  };

  Histogram() = default;
  /// Throws unless the keys rise and are in range, with a count above zero for each.
  Histogram(std::vector<Key> keys, std::vector<uint64_t> counts);
  /// Of those that are finite.
  static Histogram of(std::span<const float> values);

  bool empty() const { return keys_.empty(); }
  uint64_t total() const;
  /// The bins that are not empty, from the most negative up.
  std::vector<Bin> bins() const;
  /// The value below which that share of all values lies, to a bin's width; 0 if it is empty.
  float quantile(double share) const;
  const std::vector<Key>& keys() const { return keys_; }
  const std::vector<uint64_t>& counts() const { return counts_; }

  friend Histogram operator+(const Histogram& a, const Histogram& b);
  bool operator==(const Histogram&) const = default;

 private:
  std::vector<Key> keys_;
  std::vector<uint64_t> counts_;
};

/// Counts values at about a cycle each. Its memory follows the span of their exponents, not their
/// number.
class HistogramBuilder {
 public:
  /// Values that are not finite are left out.
  void add(std::span<const float> values);
  Histogram histogram() const;

 private:
  void count(std::span<const uint16_t> codes);
  void carry(int64_t slot, uint64_t amount);
  Histogram histogram_of_waiting() const;

  uint64_t zeros_ = 0;
  /// The keys seen, without their signs.
  int lowest_ = INT16_MAX;
  int highest_ = 0;
  /// The first codes wait here, which is smaller than a table while they are few.
  std::vector<uint16_t> waiting_;
  /// The low bits of a count for each code from `first_code_` on.
  std::vector<uint16_t> table_;
  /// The rest of those counts; empty until one needs it.
  std::vector<uint64_t> carried_;
  int first_code_ = 0;
};

}  // namespace ql
