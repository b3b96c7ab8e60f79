#include "app/cli/sample_arguments.h"

#include "core/data/data_files.h"
#include "core/data/table_cells.h"
#include "core/support/text.h"

namespace ql::cli {
namespace {

std::array<float, 3> channel_values(std::string_view option, const std::string& text) {
  const std::vector<std::string> cells = split_cells(text, ',');
  std::array<float, 3> values{};
  for (size_t i = 0; i < values.size(); ++i) {
    const auto value = cells.size() == 1 || cells.size() == values.size()
                           ? parse_number(cells[i % cells.size()], '.')
                           : std::nullopt;
    if (!value || !(std::abs(*value) <= std::numeric_limits<float>::max()))
      throw UsageError(fmt::format("{} takes one number, or three with commas between", option));
    values[i] = static_cast<float>(*value);
  }
  return values;
}

}  // namespace

void SampleArguments::add_to(Command& command, Command::Need need) {
  command.option("--data", data,
                 "Samples: arrays (.npy, .npz), a table, raw values, sound, a photo, or a folder",
                 need);
  command.flag("--sequences", options_.sequences,
               "Each file is a sequence: carry the model's state from sample to sample");
  command.option("--feed", options_.feeds,
                 "OUTPUT=INPUT: that output is the next sample's input; implies --sequences");
  command.option("--signature", options_.signature, "Use the data for this signature only");
  command.option("--mean", mean_, "For photos: subtracted from pixels of 0 to 255; M or M1,M2,M3");
  command.option("--std", deviation_, "For photos: what pixels are then divided by");
  command.flag("--crop", images_.crop, "For photos: keep the middle, instead of stretching");
  command.flag("--bgr", images_.bgr, "For photos: the input's channels are blue, green, red");
  for (const FormField& field : form_fields()) {
    const std::string name = fmt::format("--{}", field.name);
    if (field.words.empty()) {
      command.option(name, form_[field.name], std::string(field.help));
    } else {
      command.choice(name, form_[field.name], field.words, std::string(field.help));
    }
  }
}

SampleOptions SampleArguments::options() const {
  SampleOptions options = options_;
  try {
    for (const auto& [name, text] : form_) {
      if (!text.empty()) form_field(name).set(options.form, text);
    }
  } catch (const Error& error) {
    throw UsageError(fmt::format("--{}", error.what()));
  }
  if (mean_.empty() && deviation_.empty() && images_ == ImageOptions()) return options;
  if (mean_.empty() || deviation_.empty())
    throw UsageError("the options for photos need both --mean and --std");
  const ImageOptions images = {images_.crop, images_.bgr, channel_values("--mean", mean_),
                               channel_values("--std", deviation_)};
  if (std::ranges::count(images.deviation, 0) > 0) throw UsageError("--std cannot be zero");
  options.images = images;
  return options;
}

Samples SampleArguments::load(const Model& model) const {
  Samples samples = load_samples(model, data, options());
  print_notes(samples);
  return samples;
}

std::vector<std::filesystem::path> SampleArguments::with(
    std::vector<std::filesystem::path> others) const {
  for (const std::filesystem::path& path : data)
    std::ranges::copy(data_files_at(path).files, std::back_inserter(others));
  return others;
}

void print_notes(const Samples& samples) {
  for (const std::string& note : samples.notes()) fmt::print(stderr, "note: {}\n", printable(note));
}

}  // namespace ql::cli
