#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace reflection {
struct Object;
}

namespace ql {

/// An op's options: any table of core/schema/options.fbs, with fields under their names there.
class Options {
 public:
  /// Integers, booleans and enumerations are int64_t. An absent string or list is monostate.
  using Value = std::variant<std::monostate, int64_t, float, std::string, std::vector<int64_t>,
                             std::vector<float>>;

  struct Field {
    std::string name;
    std::string text;  ///< The value for people: enumerations by name, lists in brackets.
  };

  /// No table. Every field then reads as zero or empty, as it does in LiteRT.
  Options() = default;
  /// The table of that name, such as "Conv2DOptions", with its defaults.
  explicit Options(std::string_view table);
  /// `values` has one entry per field, in the file's field order.
  Options(const reflection::Object& table, std::vector<Value> values);

  bool empty() const { return table_ == nullptr; }
  const reflection::Object* table() const { return table_; }
  std::string_view table_name() const;
  const std::vector<Value>& values() const { return values_; }
  bool has(std::string_view field) const;

  /// These throw Error if there is a table and it has no such field.
  int64_t integer(std::string_view field) const;
  bool flag(std::string_view field) const { return integer(field) != 0; }
  float real(std::string_view field) const;
  std::string text(std::string_view field) const;
  std::vector<int64_t> integers(std::string_view field) const;
  std::vector<float> reals(std::string_view field) const;
  template <class Enum>
  Enum choice(std::string_view field) const {
    return static_cast<Enum>(integer(field));
  }

  Options with(std::string_view field, Value value) const;

  /// Every field that has a value, in the file's order.
  std::vector<Field> describe() const;

  bool operator==(const Options&) const = default;

 private:
  size_t slot(std::string_view field) const;
  template <class T>
  T get(std::string_view field) const;

  const reflection::Object* table_ = nullptr;
  std::vector<Value> values_;
};

}  // namespace ql
