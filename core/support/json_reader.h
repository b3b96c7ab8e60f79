#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ql {

/// A place in a JSON document that a person wrote. Keys and keywords match in any letter case, and
/// every method throws an Error that gives the line and says what was expected there.
class JsonNode {
 public:
  static JsonNode parse(std::string_view text);

  bool is_list() const;
  bool is_object() const;
  bool is_text() const;

  std::vector<JsonNode> items() const;
  std::vector<std::pair<std::string, JsonNode>> members() const;
  /// Nothing if the member is missing or null.
  std::optional<JsonNode> find(std::string_view key) const;
  JsonNode operator[](std::string_view key) const;
  /// Refuses a member with another key, which is most often a typing mistake.
  void allow_only(std::initializer_list<std::string_view> keys) const;

  std::string text() const;
  int64_t integer(int64_t least, int64_t most) const;
  /// Within the range of a float.
  float real() const;
  bool flag() const;
  /// The position of this text among `words`.
  size_t keyword(std::span<const std::string_view> words) const;

  const nlohmann::ordered_json& raw() const { return *value_; }
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  struct Document;

  JsonNode(std::shared_ptr<const Document> document, const nlohmann::ordered_json& value,
           std::string name);
  [[noreturn]] void expected(std::string_view what) const;

  std::shared_ptr<const Document> document_;
  const nlohmann::ordered_json* value_;
  std::string name_;
};

}  // namespace ql
