#include "core/support/json_reader.h"

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "core/support/error.h"
#include "core/support/text.h"

namespace ql {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kMostJsonDepth = 64;
/// An object keeps the order of its keys, and so finds each by a search.
constexpr size_t kMostJsonKeys = 1000;

/// Counts the values that start before `wanted`. Returns whether it was found.
bool count_until(const Json& value, const Json* wanted, size_t& count) {
  if (&value == wanted) return true;
  ++count;
  return value.is_structured() && std::ranges::any_of(value, [&](const Json& child) {
           return count_until(child, wanted, count);
         });
}

}  // namespace

struct JsonNode::Document {
  std::string text;
  Json root;
  /// For each value in reading order, an offset in `text` on the line where it starts.
  std::vector<size_t> offsets;

  int64_t line_at(size_t offset) const {
    return 1 + std::ranges::count(std::string_view(text).substr(0, offset), '\n');
  }
};

JsonNode::JsonNode(std::shared_ptr<const Document> document, const Json& value, std::string name)
    : document_(std::move(document)), value_(&value), name_(std::move(name)) {}

JsonNode JsonNode::parse(std::string_view text) {
  const auto document = std::make_shared<Document>();
  document->text = text;
  std::istringstream stream(document->text);
  std::vector<std::set<std::string>> keys;
  const auto note = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    using Event = Json::parse_event_t;
    // The parser has read one character past a number, which may be the line's end.
    const auto read =
        static_cast<size_t>(stream.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
    const size_t offset = std::max<size_t>(read, 1) - 1;
    if (depth > kMostJsonDepth) fail("is nested more than {} levels deep", kMostJsonDepth);
    if (event == Event::object_start) keys.emplace_back();
    if (event == Event::object_end) keys.pop_back();
    if (event == Event::key && !keys.back().insert(parsed.get<std::string>()).second) {
      fail("line {}: {} is given twice", document->line_at(offset), parsed.dump());
    }
    if (event == Event::key && keys.back().size() > kMostJsonKeys)
      fail("line {}: an object has more than {} keys", document->line_at(offset), kMostJsonKeys);
    if (event == Event::object_start || event == Event::array_start || event == Event::value) {
      document->offsets.push_back(offset);
    }
    return event != Event::object_end;
  };
  try {
    // A parser with a callback searches the whole list after each of its objects. So this pass
    // drops them, and a plain one builds the document.
    std::ignore = Json::parse(stream, note, true, /*ignore_comments=*/true);
    document->root = Json::parse(document->text, nullptr, true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail("is not valid JSON: {}", message.substr(message.find("] ") + 2));
  }
  return {document, document->root, "the file"};
}

void JsonNode::refuse(std::string_view cause) const {
  size_t position = 0;
  count_until(document_->root, value_, position);
  fail("line {}: {}", document_->line_at(document_->offsets.at(position)), cause);
}

void JsonNode::expected(std::string_view what) const {
  std::string found = is_list() ? "a list" : "an object";
  if (!value_->is_structured()) found = value_->dump().substr(0, 80);
  refuse(fmt::format("{} must be {}, not {}", name_, what, found));
}

bool JsonNode::is_list() const { return value_->is_array(); }
bool JsonNode::is_object() const { return value_->is_object(); }
bool JsonNode::is_text() const { return value_->is_string(); }

std::vector<JsonNode> JsonNode::items() const {
  if (!is_list()) expected("a list");
  std::vector<JsonNode> nodes;
  for (const Json& item : *value_) nodes.push_back({document_, item, "each item of " + name_});
  return nodes;
}

std::vector<std::pair<std::string, JsonNode>> JsonNode::members() const {
  if (!is_object()) expected("an object");
  std::vector<std::pair<std::string, JsonNode>> nodes;
  for (const auto& member : value_->items()) {
    nodes.emplace_back(member.key(), JsonNode(document_, member.value(), member.key()));
  }
  return nodes;
}

std::optional<JsonNode> JsonNode::find(std::string_view key) const {
  std::optional<JsonNode> found;
  for (const auto& [name, node] : members()) {
    if (!equal_ignoring_case(name, key) || node.value_->is_null()) continue;
    if (found) node.refuse(fmt::format("\"{}\" is given twice", key));
    found = node;
  }
  return found;
}

JsonNode JsonNode::operator[](std::string_view key) const {
  std::optional<JsonNode> found = find(key);
  if (!found) refuse(fmt::format("\"{}\" is missing", key));
  return *std::move(found);
}

void JsonNode::allow_only(std::initializer_list<std::string_view> keys) const {
  for (const auto& member : members()) {
    if (std::ranges::none_of(keys,
                             [&](auto key) { return equal_ignoring_case(key, member.first); })) {
      member.second.refuse(fmt::format("\"{}\" is not a known key here; expected {}", member.first,
                                       fmt::join(keys, ", ")));
    }
  }
}

std::string JsonNode::text() const {
  if (!is_text()) expected("text in quotes");
  return value_->get<std::string>();
}

int64_t JsonNode::integer(int64_t least, int64_t most) const {
  const double number = value_->is_number() ? value_->get<double>() : 0.5;
  if (number != std::floor(number) || number < static_cast<double>(least) ||
      number > static_cast<double>(most)) {
    expected(fmt::format("a whole number from {} to {}", least, most));
  }
  return value_->get<int64_t>();
}

float JsonNode::real() const {
  if (!value_->is_number() || std::abs(value_->get<double>()) > std::numeric_limits<float>::max()) {
    expected("a number");
  }
  return value_->get<float>();
}

bool JsonNode::flag() const {
  if (!value_->is_boolean()) expected("true or false");
  return value_->get<bool>();
}

size_t JsonNode::keyword(std::span<const std::string_view> words) const {
  for (size_t i = 0; i < words.size() && is_text(); ++i) {
    if (equal_ignoring_case(words[i], text())) return i;
  }
  expected(fmt::format("one of {}", fmt::join(words, ", ")));
}

}  // namespace ql
