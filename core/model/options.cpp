#include "core/model/options.h"

#include "core/schema/reflection.h"
#include "core/support/error.h"

namespace ql {
namespace {

const reflection::Field* find_field(const reflection::Object& table, std::string_view name) {
  for (const reflection::Field* field : *table.fields()) {
    if (field->name()->string_view() == name) return field;
  }
  return nullptr;
}

std::string describe_integer(const reflection::Type& type, int64_t value) {
  if (type.base_type() == reflection::Bool || type.element() == reflection::Bool) {
    return value != 0 ? "true" : "false";
  }
  if (type.index() >= 0) {
    const auto* members = schema::description().enums()->Get(type.index())->values();
    if (const auto* member = members->LookupByKey(value)) return member->name()->str();
  }
  return std::to_string(value);
}

std::string describe_value(const reflection::Type& type, const Options::Value& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return describe_integer(type, *integer);
  if (const auto* real = std::get_if<float>(&value)) return fmt::format("{}", *real);
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* reals = std::get_if<std::vector<float>>(&value)) {
    return fmt::format("[{}]", fmt::join(*reals, ", "));
  }
  const auto& integers = std::get<std::vector<int64_t>>(value);
  if (type.element() == reflection::UByte) return fmt::format("{} bytes", integers.size());
  std::vector<std::string> items;
  items.reserve(integers.size());
  for (const int64_t item : integers) items.push_back(describe_integer(type, item));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

}  // namespace

Options::Options(std::string_view table) : table_(schema::find_table(table)) {
  if (table_ == nullptr) fail("there are no options called {}", table);
  values_.resize(table_->fields()->size());
  for (const reflection::Field* field : *table_->fields()) {
    const reflection::BaseType type = field->type()->base_type();
    if (flatbuffers::IsFloat(type)) {
      values_[field->id()] = static_cast<float>(field->default_real());
    } else if (flatbuffers::IsScalar(type)) {
      values_[field->id()] = field->default_integer();
    }
  }
}

Options::Options(const reflection::Object& table, std::vector<Value> values)
    : table_(&table), values_(std::move(values)) {}

std::string_view Options::table_name() const {
  return empty() ? std::string_view() : schema::short_name(*table_->name());
}

bool Options::has(std::string_view field) const {
  return !empty() && find_field(*table_, field) != nullptr;
}

size_t Options::slot(std::string_view field) const {
  const reflection::Field* found = empty() ? nullptr : find_field(*table_, field);
  if (found == nullptr) fail("its options are {}, which have no {}", table_name(), field);
  return found->id();
}

template <class T>
T Options::get(std::string_view field) const {
  if (empty()) return {};
  const Value& value = values_[slot(field)];
  if (std::holds_alternative<std::monostate>(value)) return {};
  if (!std::holds_alternative<T>(value)) fail("its option {} has an unexpected type", field);
  return std::get<T>(value);
}

int64_t Options::integer(std::string_view field) const { return get<int64_t>(field); }
float Options::real(std::string_view field) const { return get<float>(field); }
std::string Options::text(std::string_view field) const { return get<std::string>(field); }

std::vector<int64_t> Options::integers(std::string_view field) const {
  return get<std::vector<int64_t>>(field);
}

std::vector<float> Options::reals(std::string_view field) const {
  return get<std::vector<float>>(field);
}

Options Options::with(std::string_view field, Value value) const {
  Options changed = *this;
  changed.values_[slot(field)] = std::move(value);
  return changed;
}

std::vector<Options::Field> Options::describe() const {
  if (empty()) return {};
  std::vector<Field> fields(values_.size());
  for (const reflection::Field* field : *table_->fields()) {
    const Value& value = values_[field->id()];
    if (std::holds_alternative<std::monostate>(value)) continue;
    fields[field->id()] = {field->name()->str(), describe_value(*field->type(), value)};
  }
  std::erase_if(fields, [](const Field& field) { return field.name.empty(); });
  return fields;
}

}  // namespace ql
