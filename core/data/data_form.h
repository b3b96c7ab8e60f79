#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/data_type.h"
#include "core/support/error.h"

namespace ql {

class JsonNode;

/// What data files do not say of themselves, as far as their user has stated it.
struct DataForm {
  enum class Layout : uint8_t { kChannelsFirst, kChannelsLast };
  enum class Decimal : uint8_t { kPoint, kComma };
  enum class Channel : uint8_t { kMix, kLeft, kRight };

  std::optional<Layout> layout;
  /// Of the values in a raw file; of a table's, it tells a quantized input's levels from reals.
  std::optional<DataType> type;

  std::optional<bool> header;
  std::optional<Decimal> decimal;
  /// Columns count from 1.
  std::optional<int> first_column;
  std::optional<int> label_column;

  /// The rate that the model was trained with.
  std::optional<int> sample_rate;
  /// How several channels of sound become one.
  std::optional<Channel> channel;
  /// From the start of one frame of sound to that of the next.
  std::optional<int> hop;
  /// The value of the loudest possible sound.
  std::optional<int> full_scale;

  bool operator==(const DataForm&) const = default;
};

/// A member of DataForm as text: an option of the command line, and a key of a project.
struct FormField {
  std::string_view name;
  std::string_view help;
  /// What it may be; if empty, any positive whole number.
  std::vector<std::string> words;
  /// Takes a word in any letter case. Throws Error with what was expected.
  std::function<void(DataForm&, std::string_view)> set;
  /// Empty if it is not stated.
  std::function<std::string(const DataForm&)> text;
};

std::span<const FormField> form_fields();
/// In any letter case. Throws Error if there is none of that name.
const FormField& form_field(std::string_view name);

/// In a project, it is an object with a key for each field that is stated.
DataForm read_form(const JsonNode& node);
nlohmann::ordered_json form_json(const DataForm& form);

/// Data that could be read in several ways. Its text is a refusal that names the option to give,
/// so code that cannot ask need not know of it.
class DataQuestion : public FileError {
 public:
  struct Answer {
    /// For a person to choose: "The first row holds names".
    std::string label;
    /// For the field.
    std::string text;
  };
  struct Details {
    /// A clause about the file, as FileError takes.
    std::string doubt;
    /// The field that settles it; none for the scaling of photos, which ImageOptions give.
    std::string_view field;
    std::vector<Answer> answers;
  };

  DataQuestion(const std::filesystem::path& path, Details details);

  const std::filesystem::path& path() const { return path_; }
  const Details& details() const { return details_; }

 private:
  std::filesystem::path path_;
  Details details_;
};

}  // namespace ql
