#include "core/schema/reflection.h"

#include <string>
#include <vector>

#include "schema/tflite_bfbs_generated.h"

namespace ql::schema {

const reflection::Schema& description() {
  // The generated array has no alignment of its own, and the schema holds 64-bit numbers.
  static const std::vector<uint8_t> bytes(ModelBinarySchema::data(),
                                          ModelBinarySchema::data() + ModelBinarySchema::size());
  return *reflection::GetSchema(bytes.data());
}

const reflection::Object* find_table(std::string_view name) {
  return description().objects()->LookupByKey(("ql.schema." + std::string(name)).c_str());
}

std::string_view short_name(const flatbuffers::String& qualified) {
  const std::string_view name = qualified.string_view();
  return name.substr(name.rfind('.') + 1);
}

const reflection::Object* union_member(const reflection::Enum& type, int member) {
  if (member <= 0 || member >= static_cast<int>(type.values()->size())) return nullptr;
  return description().objects()->Get(type.values()->Get(member)->union_type()->index());
}

}  // namespace ql::schema
