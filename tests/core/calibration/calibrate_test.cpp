#include "core/calibration/calibrate.h"

#include <gmock/gmock.h>

#include <numeric>

#include "core/calibration/statistics_file.h"
#include "core/format/tflite.h"
#include "tests/support/files.h"
#include "tests/support/graph_builder.h"
#include "tests/support/instruction_sets.h"

namespace ql::test {
namespace {

constexpr float kInfinite = std::numeric_limits<float>::infinity();

Samples rows_of(const std::vector<std::vector<float>>& rows) {
  std::vector<std::vector<Value>> inputs;
  inputs.reserve(rows.size());
  for (const auto& row : rows)
    inputs.push_back({Value::of<float>({1, static_cast<int32_t>(row.size())}, row)});
  return Samples::of(inputs);
}

/// y = x + tanh(constant), and an op that nothing can run.
struct Calibration : testing::Test {
  GraphBuilder graph;
  TensorId x = graph.input("x", {1, 2});
  TensorId folded = graph.op(OpCode::TANH, {graph.constant("zeros", {2}, {0, 0})}, "folded", {2});
  TensorId y = graph.op(OpCode::ADD, {x, folded}, "y", {1, 2});
  TensorId unknown = graph.op(OpCode::DELEGATE, {y}, "unknown", {1, 2});
  Model model = graph.finish({y, unknown});
  Progress progress;

  static TensorRef ref(TensorId tensor) { return {SubgraphId(0), tensor}; }
};

TEST_F(Calibration, CountsInfinitiesApartAndNamesTheFirstSampleWithEachExtreme) {
  const Statistics statistics = calibrate(
      model, rows_of({{-kInfinite, -kInfinite}, {2, 7}, {3, kInfinite}, {2, 7}}), progress);
  const TensorStatistics& tensor = *statistics.find(ref(y));
  EXPECT_EQ(std::tuple(tensor.min, tensor.max, tensor.min_sample, tensor.max_sample),
            std::tuple(2, 7, 1, 1));
  EXPECT_EQ(
      std::tuple(tensor.negative_infinities, tensor.positive_infinities, tensor.histogram.total()),
      std::tuple(2, 1, 5));
  EXPECT_THAT(tensor.channels, testing::ElementsAre(Range{2, 3}, Range{7, 7}));
}

TEST_F(Calibration, SaysWhyATensorHasNoStatistics) {
  const Statistics statistics = calibrate(model, rows_of({{1, 2}}), progress);
  EXPECT_EQ(statistics.find(ref(unknown)), nullptr);
  EXPECT_EQ(statistics.why_missing(ref(unknown)),
            "DELEGATE #2 cannot be run: there is no kernel for it");
}

TEST_F(Calibration, MergesExactlyAndCountsConstantsOnce) {
  const Samples samples = rows_of({{kInfinite, kInfinite}, {5, 6}, {4, 9}});
  const std::vector<int64_t> indices{0, 1, 2};
  const auto part = [&](size_t first, size_t count) {
    return calibrate(model, samples.subset(std::span(indices).subspan(first, count)), progress);
  };
  const Statistics merged = merge(part(0, 1), part(1, 2));
  EXPECT_EQ(merged.contents().tensors, part(0, 3).contents().tensors);
  EXPECT_EQ(merged.find(ref(folded))->histogram.total(), 2);
  EXPECT_EQ(merged.sample_name(merged.find(ref(y))->min_sample), "sample[2]");
}

TEST_F(Calibration, SurvivesSavingAndLoading) {
  const ScratchFolder folder;
  write_tflite(model, folder / "model.tflite", progress);
  const Model opened = read_tflite(folder / "model.tflite");
  const Statistics statistics =
      calibrate(opened, rows_of({{-1e9F, kInfinite}, {0, kInfinite}}), progress);
  save_statistics(opened, statistics, folder / "statistics");
  EXPECT_EQ(load_statistics(opened, {folder / "statistics"}), statistics);
}

TEST_F(Calibration, HandsOutPartialResultsAndCanBeCancelledFromThem) {
  const Samples samples = rows_of(std::vector(1000, std::vector<float>{1, 2}));
  uint64_t seen = 0;
  const auto cancel = [&](const Statistics& partial) {
    seen = partial.find(ref(y))->histogram.total();
    progress.cancel();
  };
  EXPECT_THROW(calibrate(model, samples, progress, cancel), Cancelled);
  EXPECT_GE(seen, 2);
}

TEST(Calibrate, AReshapedTensorHasTheSameHistogramButItsOwnChannels) {
  GraphBuilder graph;
  const TensorId x = graph.input("x", {1, 4});
  const TensorId y =
      graph.op(OpCode::RESHAPE, {x, graph.indices("shape", {2}, {2, 2})}, "y", {2, 2});
  const std::vector<float> values{1, 2, 3, 4};
  Progress progress;
  const Statistics statistics = calibrate(graph.finish({y}), rows_of({values}), progress);
  EXPECT_EQ(statistics.find({SubgraphId(0), y})->histogram, Histogram::of(values));
  EXPECT_THAT(statistics.find({SubgraphId(0), y})->channels,
              testing::ElementsAre(Range{1, 3}, Range{2, 4}));
}

TEST(TensorStatistics, HasEachChannelsRangeAtAnyWidth) {
  for_each_instruction_set([] {
    for (const int channels : {1, 3, 16, 67, 130}) {
      std::vector<float> values(channels * 301);
      std::iota(values.begin(), values.end(), -5.0F);
      values[channels * 7] = -kInfinite;
      const TensorStatistics tensor = TensorStatistics::of(values, channels);
      EXPECT_EQ(tensor.negative_infinities, 1);
      for (int c = 0; c < channels; ++c) {
        EXPECT_EQ(tensor.channels[c], (Range{values[c], values[channels * 300 + c]}));
      }
      values[channels * 9] = std::nanf("");
      EXPECT_THAT([&] { TensorStatistics::of(values, channels); }, Refuses("NaN"));
    }
  });
}

}  // namespace
}  // namespace ql::test
