#pragma once

#include <cmath>

#include "app/cli/role_option.h"
#include "app/cli/sample_arguments.h"
#include "core/pipeline/bundle.h"
#include "core/pipeline/project.h"

namespace ql::cli {

/// --io.
class IoOption {
 public:
  void add_to(Command& command, const std::string& help);
  std::optional<DataType> type() const;

 private:
  std::string word_;
};

/// The model and the SETTINGS that `quantize` and `explain` share.
class SettingsOptions {
 public:
  void add_to(Command& command);

  /// Opens and reads everything that the options name.
  QuantizeRequest load() const;
  /// The same for each model of a bundle that the recipe is for, by its section. A model gets the
  /// data and the statistics that fit it. Adds the recipe files that it read to `inputs`.
  std::map<size_t, QuantizeRequest> load(const Bundle& bundle,
                                         std::vector<std::filesystem::path>& inputs) const;
  /// The bundle that MODEL is, or that it is the project of.
  std::optional<Bundle> bundle() const;
  /// Those files, none of which an output may replace.
  std::vector<std::filesystem::path> input_files() const;

 private:
  /// The project that MODEL names, or one for that model, with all options but the recipe.
  Project project() const;
  /// With all options but the recipe.
  Project overridden(Project project) const;
  QuantizeRequest request_for(std::shared_ptr<const PreparedModel> model,
                              const Project& chosen) const;

  std::filesystem::path model_;
  std::string recipe_;
  SampleArguments samples_;
  std::vector<std::filesystem::path> statistics_;
  std::string ranges_;
  IoOption io_;
  RoleOption roles_;
  std::string target_;
  bool no_refine_ = false;
  double most_ram_ = NAN;
};

/// Adds --target, whose value is a key for target_named().
void add_target_option(Command& command, std::string& key);

/// The value of an option that limits a size; 0 if it is NaN, for not given.
int64_t byte_limit(double value, std::string_view option);

/// Prints what deserves attention but does not stop an export, to standard error.
void print_warnings(const Model& model, const Plan& plan);

}  // namespace ql::cli
