#include "core/format/options_codec.h"

#include <map>

#include "core/schema/reflection.h"

namespace ql {
namespace {

const reflection::Enum& options_union(bool second) {
  static const auto* enums = schema::description().enums();
  static const auto* first_union = enums->LookupByKey("ql.schema.BuiltinOptions");
  static const auto* second_union = enums->LookupByKey("ql.schema.BuiltinOptions2");
  return second ? *second_union : *first_union;
}

/// Calls `use` with a zero of the C++ type that stores the integer type `type`.
template <class Use>
auto with_integer_type(reflection::BaseType type, Use use) {
  switch (type) {
    case reflection::Byte: return use(int8_t{});
    case reflection::Int: return use(int32_t{});
    case reflection::UInt: return use(uint32_t{});
    case reflection::Long: return use(int64_t{});
    default: return use(uint8_t{});  // The options use only bool and uint8 besides.
  }
}

template <class Wide, class Stored>
Options::Value decode_list(const flatbuffers::Table& table, const reflection::Field& field) {
  const auto* list = flatbuffers::GetFieldAnyV(table, field);
  std::vector<Stored> values(list->size());
  if (!values.empty()) std::memcpy(values.data(), list->Data(), values.size() * sizeof(Stored));
  return std::vector<Wide>(values.begin(), values.end());
}

Options::Value decode_field(const flatbuffers::Table& table, const reflection::Field& field) {
  const reflection::Type& type = *field.type();
  if (type.base_type() == reflection::Float) return flatbuffers::GetFieldF<float>(table, field);
  if (flatbuffers::IsScalar(type.base_type())) return flatbuffers::GetAnyFieldI(table, field);
  if (!table.CheckField(field.offset())) return {};
  if (type.base_type() == reflection::String) return flatbuffers::GetFieldS(table, field)->str();
  if (type.element() == reflection::Float) return decode_list<float, float>(table, field);
  return with_integer_type(type.element(),
                           [&]<class T>(T) { return decode_list<int64_t, T>(table, field); });
}

/// Strings and lists are stored outside the table, so they are written before it. 0 for others.
flatbuffers::uoffset_t encode_child(flatbuffers::FlatBufferBuilder& builder,
                                    const reflection::Field& field, const Options::Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return builder.CreateString(*text).o;
  if (const auto* reals = std::get_if<std::vector<float>>(&value)) {
    return builder.CreateVector(*reals).o;
  }
  const auto* integers = std::get_if<std::vector<int64_t>>(&value);
  if (integers == nullptr) return 0;
  return with_integer_type(field.type()->element(), [&]<class T>(T) {
    return builder.CreateVector(std::vector<T>(integers->begin(), integers->end())).o;
  });
}

}  // namespace

Options decode_options(OptionsMember member, const void* table) {
  const bool second = member.first_union == 0;
  const reflection::Object* type = schema::union_member(
      options_union(second), second ? member.second_union : member.first_union);
  if (type == nullptr || table == nullptr) return {};
  std::vector<Options::Value> values(type->fields()->size());
  for (const reflection::Field* field : *type->fields()) {
    values[field->id()] = decode_field(*static_cast<const flatbuffers::Table*>(table), *field);
  }
  return {*type, std::move(values)};
}

OptionsMember member_of(const Options& options) {
  static const auto members = [] {
    std::map<const reflection::Object*, OptionsMember> found = {{nullptr, {}}};
    for (const bool second : {false, true}) {
      for (uint8_t i = 1; const auto* type = schema::union_member(options_union(second), i); ++i) {
        (second ? found[type].second_union : found[type].first_union) = i;
      }
    }
    return found;
  }();
  return members.at(options.table());
}

flatbuffers::Offset<void> encode_options(flatbuffers::FlatBufferBuilder& builder,
                                         const Options& options) {
  if (options.empty()) return {};
  const auto& fields = *options.table()->fields();
  std::vector<flatbuffers::Offset<void>> children(fields.size());
  for (const reflection::Field* field : fields) {
    children[field->id()] = encode_child(builder, *field, options.values()[field->id()]);
  }
  const flatbuffers::uoffset_t start = builder.StartTable();
  for (const reflection::Field* field : fields) {
    const Options::Value& value = options.values()[field->id()];
    if (const auto* real = std::get_if<float>(&value)) {
      builder.AddElement(field->offset(), *real, static_cast<float>(field->default_real()));
    } else if (const auto* integer = std::get_if<int64_t>(&value)) {
      with_integer_type(field->type()->base_type(), [&]<class T>(T) {
        builder.AddElement(field->offset(), static_cast<T>(*integer),
                           static_cast<T>(field->default_integer()));
      });
    } else {
      builder.AddOffset(field->offset(), children[field->id()]);
    }
  }
  return builder.EndTable(start);
}

}  // namespace ql
