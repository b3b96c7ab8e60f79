#pragma once

#include "app/cli/command.h"
#include "core/data/samples.h"

namespace ql::cli {

/// The options that say which samples a command runs on.
struct SampleArguments {
  std::vector<std::filesystem::path> data;
  SampleOptions options;

  void add_to(Command& command, Command::Need need) {
    command.option("--data", data, "Samples: a .npy or .npz file, or a folder of them or of photos",
                   need);
    command.flag("--sequences", options.sequences,
                 "Each file is a sequence: carry the model's state from sample to sample");
    command.option("--feed", options.feeds,
                   "OUTPUT=INPUT: that output is the next sample's input; implies --sequences");
    command.option("--signature", options.signature, "Use the data for this signature only");
  }

  Samples load(const Model& model) const { return load_samples(model, data, options); }

  /// The data's paths and `others`: what an output must not replace.
  std::vector<std::filesystem::path> with(std::vector<std::filesystem::path> others) const {
    for (const std::filesystem::path& path : data) {
      for (std::filesystem::path& file : sample_files_at(path)) others.push_back(std::move(file));
    }
    return others;
  }
};

}  // namespace ql::cli
