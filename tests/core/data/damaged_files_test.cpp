#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include "core/calibration/calibrate.h"
#include "core/calibration/range_choice.h"
#include "core/calibration/statistics_file.h"
#include "core/data/npy.h"
#include "core/format/tflite.h"
#include "core/support/input_file.h"
#include "tests/support/files.h"
#include "tests/support/graph_builder.h"

namespace ql::test {
namespace {

/// Changes a few bytes, often to ones that mean something in a header, and sometimes cuts the end.
std::string mangled(std::string bytes, std::mt19937& random) {
  constexpr std::string_view kTelling = "0129-,()'<>fiu8TF \xff";
  for (uint32_t changes = 1 + random() % 3; changes > 0; --changes) {
    bytes[random() % bytes.size()] =
        random() % 2 == 0 ? kTelling[random() % kTelling.size()] : static_cast<char>(random());
  }
  if (random() % 8 == 0) bytes.resize(random() % bytes.size());
  return bytes;
}

std::string text_of(const Buffer& buffer) {
  const std::vector<char> bytes = buffer.read_all<char>();
  return {bytes.begin(), bytes.end()};
}

struct DamagedFiles : testing::Test {
  static constexpr int kRounds = 150;

  DamagedFiles() {
    GraphBuilder graph;
    write_tflite(graph.finish({graph.dense(graph.input("x", {1, 3}), "y", 2)}), folder / "model",
                 progress);
    model = read_tflite(folder / "model");
  }

  /// `work` must succeed, or throw an Error that names a file; it must do the latter sometimes.
  void expect_orderly(const std::function<void()>& work) {
    int refused = 0;
    for (int round = 0; round < kRounds; ++round) {
      try {
        work();
      } catch (const FileError&) {
        ++refused;
      }
    }
    EXPECT_GT(refused, 0);
  }

  ScratchFolder folder;
  std::filesystem::path path = folder / "damaged";
  Progress progress;
  Model model;
  std::mt19937 random{1};
  Array data = Array::of("x", Value::of<float>({2, 3}, {1, 2, 3, 4, 5, 6}));
};

TEST_F(DamagedFiles, OfSamplesAreReadOrRefused) {
  write_npz(path, {data, Array::of("labels", Value::of<int64_t>({2}, {0, 1}))});
  for (const std::string& sound : {InputFile(path).read_all(), text_of(encode_npy(data))}) {
    expect_orderly([&] {
      std::ofstream(path, std::ios::binary) << mangled(sound, random);
      calibrate(model, load_samples(model, {path}), progress);
    });
  }
}

TEST_F(DamagedFiles, OfStatisticsAreReadOrRefused) {
  write_npz(path, {data});
  save_statistics(model, calibrate(model, load_samples(model, {path}), progress), folder / "sound");
  const std::vector<Array> sound = read_arrays(folder / "sound");
  // The arrays are changed and saved again, because the archive's checksums would catch the rest.
  expect_orderly([&] {
    std::vector<Array> arrays = sound;
    Array& victim = arrays[random() % (arrays.size() - 1)];
    std::string bytes = mangled(text_of(victim.bytes), random);
    bytes.resize(victim.bytes.size());
    victim.bytes = Buffer::of(std::vector(bytes.begin(), bytes.end()));
    write_npz(path, arrays);
    const Statistics loaded = load_statistics(model, {path, path});
    for (const auto& [ref, tensor] : loaded.contents().tensors) {
      for (const auto method :
           {RangeMethod::kPercentile, RangeMethod::kLeastSquares, RangeMethod::kEntropy}) {
        const Range range = choose_range(tensor, {method});
        EXPECT_TRUE(range.min >= tensor.min && range.min <= range.max && range.max <= tensor.max);
      }
    }
  });
}

}  // namespace
}  // namespace ql::test
