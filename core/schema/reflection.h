#pragma once

#include <flatbuffers/reflection.h>

#include <string_view>

namespace ql::schema {

/// The .fbs files of this folder, as data.
const reflection::Schema& description();

/// The table of that name, without the namespace; null if there is none.
const reflection::Object* find_table(std::string_view name);

/// "Conv2DOptions" for "ql.schema.Conv2DOptions".
std::string_view short_name(const flatbuffers::String& qualified);

/// The table that `member` selects in the union `type`; null for none or one newer than we know.
const reflection::Object* union_member(const reflection::Enum& type, int member);

}  // namespace ql::schema
