#include "core/data/data_form.h"

#include <charconv>
#include <nlohmann/json.hpp>

#include "core/support/json_reader.h"
#include "core/support/text.h"

namespace ql {
namespace {

template <class T>
FormField word_field(std::string_view name, std::string_view help,
                     std::optional<T> DataForm::*member, const std::vector<std::string>& words,
                     const std::vector<T>& values) {
  const auto set = [=](DataForm& form, std::string_view text) {
    const auto word = std::ranges::find_if(
        words, [&](const std::string& each) { return equal_ignoring_case(each, text); });
    if (word == words.end())
      fail("{} must be one of {}, not '{}'", name, fmt::join(words, ", "), text);
    form.*member = values[word - words.begin()];
  };
  const auto text = [=](const DataForm& form) {
    const auto value = std::find(values.begin(), values.end(), form.*member);
    return value == values.end() ? std::string() : words[value - values.begin()];
  };
  return {name, help, words, set, text};
}

FormField number_field(std::string_view name, std::string_view help,
                       std::optional<int> DataForm::*member) {
  const auto set = [=](DataForm& form, std::string_view text) {
    int number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc() || end != text.end() || number < 1)
      fail("{} must be a whole number from 1 on, not '{}'", name, text);
    form.*member = number;
  };
  const auto text = [=](const DataForm& form) {
    const std::optional<int> number = form.*member;
    return number ? std::to_string(*number) : "";
  };
  return {name, help, {}, set, text};
}

FormField type_field() {
  using enum schema::TensorType;
  const std::vector types = {FLOAT32, FLOAT16, FLOAT64, INT8,  UINT8,  INT16,
                             UINT16,  INT32,   UINT32,  INT64, UINT64, BOOL};
  std::vector<std::string> names;
  std::ranges::transform(types, std::back_inserter(names), type_name);
  return word_field("data-type", "The type of the values in raw files and tables", &DataForm::type,
                    names, types);
}

std::string with_advice(const DataQuestion::Details& details) {
  if (details.field.empty()) return details.doubt + "; give --mean and --std";
  std::vector<std::string_view> texts;
  texts.reserve(details.answers.size());
  for (const DataQuestion::Answer& answer : details.answers) texts.push_back(answer.text);
  return fmt::format("{}; give --{} {}", details.doubt, details.field, fmt::join(texts, " or "));
}

}  // namespace

std::span<const FormField> form_fields() {
  using Form = DataForm;
  static const std::vector<FormField> fields = {
      word_field("layout", "The order of the data's axes, if the input has the other",
                 &Form::layout, {"nchw", "nhwc"},
                 {Form::Layout::kChannelsFirst, Form::Layout::kChannelsLast}),
      type_field(),
      word_field("header", "Whether a table's first row of numbers holds names", &Form::header,
                 {"yes", "no"}, {true, false}),
      word_field("decimal", "A table's decimal mark", &Form::decimal, {"point", "comma"},
                 {Form::Decimal::kPoint, Form::Decimal::kComma}),
      number_field("first-column", "The column in which a table's values start, counting from 1",
                   &Form::first_column),
      number_field("label-column", "The column of a table that holds labels, counting from 1",
                   &Form::label_column),
      number_field("sample-rate", "The rate of sound that the model was trained with, in Hz",
                   &Form::sample_rate),
      word_field("channel", "How several channels of sound become one", &Form::channel,
                 {"mix", "left", "right"},
                 {Form::Channel::kMix, Form::Channel::kLeft, Form::Channel::kRight}),
      number_field("hop", "The step between frames of sound (default: a frame's length)",
                   &Form::hop),
      number_field("full-scale", "The value of the loudest sound (default: 1; 32768 for int16)",
                   &Form::full_scale)};
  return fields;
}

const FormField& form_field(std::string_view name) {
  std::vector<std::string_view> names;
  for (const FormField& field : form_fields()) {
    if (equal_ignoring_case(field.name, name)) return field;
    names.push_back(field.name);
  }
  fail("\"{}\" is not a known key here; expected {}", name, fmt::join(names, ", "));
}

DataForm read_form(const JsonNode& node) {
  DataForm form;
  for (const auto& [name, value] : node.members()) {
    if (value.raw().is_null()) continue;
    const std::string text =
        value.raw().is_number() ? std::to_string(value.integer(1, INT32_MAX)) : value.text();
    try {
      form_field(name).set(form, text);
    } catch (const Error& error) {
      value.refuse(error.what());
    }
  }
  return form;
}

nlohmann::ordered_json form_json(const DataForm& form) {
  nlohmann::ordered_json object;
  for (const FormField& field : form_fields()) {
    const std::string text = field.text(form);
    if (text.empty()) continue;
    object[std::string(field.name)] = field.words.empty() ? nlohmann::ordered_json(std::stoi(text))
                                                          : nlohmann::ordered_json(text);
  }
  return object;
}

DataQuestion::DataQuestion(const std::filesystem::path& path, Details details)
    : FileError(path, with_advice(details)), path_(path), details_(std::move(details)) {}

}  // namespace ql
