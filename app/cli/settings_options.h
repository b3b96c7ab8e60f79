#pragma once

#include "app/cli/sample_arguments.h"
#include "core/pipeline/project.h"
#include "core/pipeline/quantize.h"

namespace ql::cli {

/// The model and the SETTINGS that `quantize` and `explain` share.
class SettingsOptions {
 public:
  void add_to(Command& command);

  /// Opens and reads everything that the options name.
  QuantizeRequest load() const;
  /// Those files, none of which an output may replace.
  std::vector<std::filesystem::path> input_files() const;

 private:
  /// The project that MODEL names, or one for that model, with the options laid over it.
  Project project() const;

  std::filesystem::path model_;
  std::string recipe_;
  SampleArguments samples_;
  std::vector<std::filesystem::path> statistics_;
  std::string ranges_;
  std::string io_;
  std::string target_;
  bool no_refine_ = false;
};

/// Adds --target, whose value is a key for target_named().
void add_target_option(Command& command, std::string& key);

/// Prints what deserves attention but does not stop an export, to standard error.
void print_warnings(const Model& model, const Plan& plan);

}  // namespace ql::cli
