#pragma once

#include <memory>
#include <utility>
#include <variant>

namespace ql {

/// A value that lives on the heap, so that a variant which seldom holds it stays small. It is
/// copied and compared as the value is. One that was moved from may only be assigned or destroyed.
template <class T>
class Boxed {
 public:
  Boxed(T value) : value_(std::make_unique<T>(std::move(value))) {}
  Boxed(const Boxed& other) : Boxed(*other) {}
  Boxed(Boxed&&) noexcept = default;
  Boxed& operator=(Boxed other) noexcept {
    value_.swap(other.value_);
    return *this;
  }
  ~Boxed() = default;

  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }

  bool operator==(const Boxed& other) const { return **this == *other; }
  auto operator<=>(const Boxed& other) const { return **this <=> *other; }

 private:
  std::unique_ptr<T> value_;
};

/// The T that `variant` holds in a box; null if it holds something else.
template <class T, class Variant>
auto* unboxed(Variant& variant) {
  auto* box = std::get_if<Boxed<T>>(&variant);
  return box != nullptr ? &**box : nullptr;
}

}  // namespace ql
