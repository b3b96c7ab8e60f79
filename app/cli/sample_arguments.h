#pragma once

#include <map>

#include "app/cli/command.h"
#include "core/data/samples.h"

namespace ql::cli {

/// The options that say which samples a command runs on.
class SampleArguments {
 public:
  std::vector<std::filesystem::path> data;

  void add_to(Command& command, Command::Need need);

  /// Throws UsageError for a value that makes no sense.
  SampleOptions options() const;
  /// Also prints their notes.
  Samples load(const Model& model) const;

  /// The data's files and `others`: what an output must not replace.
  std::vector<std::filesystem::path> with(std::vector<std::filesystem::path> others) const;

 private:
  SampleOptions options_;
  ImageOptions images_;
  std::string mean_;
  std::string deviation_;
  /// By the name of the field.
  std::map<std::string_view, std::string> form_;
};

void print_notes(const Samples& samples);

}  // namespace ql::cli
