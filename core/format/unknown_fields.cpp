#include "core/format/unknown_fields.h"

#include <fmt/format.h>

#include <set>

#include "core/schema/reflection.h"

namespace ql {
namespace {

// Recursion is as deep as the schema, which has no cycles.
void visit_table(const reflection::Object& type, const flatbuffers::Table& table,
                 std::set<std::string>& found) {
  const reflection::Schema& all = schema::description();
  const auto vtable_bytes = flatbuffers::ReadScalar<flatbuffers::voffset_t>(table.GetVTable());
  const int slots = vtable_bytes / 2 - 2;
  for (auto slot = static_cast<int>(type.fields()->size()); slot < slots; ++slot) {
    if (table.CheckField(flatbuffers::FieldIndexToOffset(slot))) {
      found.insert(fmt::format("field {} of {}", slot, schema::short_name(*type.name())));
    }
  }

  for (const reflection::Field* field : *type.fields()) {
    const reflection::Type& field_type = *field->type();
    if (field_type.index() < 0 || !table.CheckField(field->offset())) continue;
    if (field_type.base_type() == reflection::Obj) {
      visit_table(*all.objects()->Get(field_type.index()), *flatbuffers::GetFieldT(table, *field),
                  found);
    } else if (field_type.element() == reflection::Obj) {
      using Item = flatbuffers::Offset<flatbuffers::Table>;
      for (const auto* item :
           *table.GetPointer<const flatbuffers::Vector<Item>*>(field->offset())) {
        visit_table(*all.objects()->Get(field_type.index()), *item, found);
      }
    } else if (field_type.base_type() == reflection::Union) {
      // A union's member number is in the slot before it.
      const int member = table.GetField<uint8_t>(field->offset() - 2, 0);
      const reflection::Enum& members = *all.enums()->Get(field_type.index());
      if (const reflection::Object* member_type = schema::union_member(members, member)) {
        visit_table(*member_type, *flatbuffers::GetFieldT(table, *field), found);
      } else if (member != 0) {
        found.insert(fmt::format("member {} of {}", member, schema::short_name(*members.name())));
      }
    }
  }
}

}  // namespace

std::vector<std::string> find_unknown_fields(const void* flatbuffer) {
  std::set<std::string> found;
  visit_table(*schema::description().root_table(),
              *flatbuffers::GetAnyRoot(static_cast<const uint8_t*>(flatbuffer)), found);
  return {found.begin(), found.end()};
}

}  // namespace ql
