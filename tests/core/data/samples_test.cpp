#include "core/data/samples.h"

#include <gmock/gmock.h>

#include "core/data/sample_runner.h"
#include "tests/support/files.h"

namespace ql::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

/// Four independent labelled samples "a", then a sequence "b" of six.
Samples mixed_samples() {
  const auto read = [](int64_t index) { return std::vector{Value::of<int64_t>({}, {index})}; };
  return Samples({{.name = "a", .count = 4, .read = read, .labels = {5, 6, 7, 8}},
                  {.name = "b", .count = 6, .read = read, .is_sequence = true}});
}

TEST(Samples, ASubsetKeepsNamesLabelsAndUnbrokenSequences) {
  const Samples subset = mixed_samples().subset(std::vector<int64_t>{3, 4, 5, 8});
  EXPECT_EQ(subset.label(0), 8);
  EXPECT_FALSE(subset.has_labels());
  EXPECT_EQ(subset.name(3), "b[4]");
  EXPECT_THAT(subset.inputs(3)[0].integers(), ElementsAre(4));
  EXPECT_THAT(subset.sequences(), ElementsAre(FieldsAre(0, 1), FieldsAre(1, 3), FieldsAre(3, 4)));
}

TEST(Samples, SpreadingTakesSamplesFromAllOverAndTheStartOfASequence) {
  const Samples two = mixed_samples().spread(2);
  EXPECT_THAT((std::array{two.name(0), two.name(1)}), ElementsAre("a[0]", "a[2]"));
  const Samples start = mixed_samples().subset(std::vector<int64_t>{4, 5, 6, 7}).spread(3);
  EXPECT_THAT(start.sequences(), ElementsAre(FieldsAre(0, 3)));
}

TEST(Samples, SequencesFinishInOrderUpToTheFirstThatFails) {
  std::vector<int64_t> finished;
  const auto work = [&](Samples::Sequence sequence) -> InOrder {
    if (sequence.first >= 3) fail("sequence {} failed", sequence.first);
    return [&finished, sequence] { finished.push_back(sequence.first); };
  };
  EXPECT_THAT([&] { for_each_sequence(mixed_samples(), work); }, Refuses("sequence 3 failed"));
  EXPECT_THAT(finished, ElementsAre(0, 1, 2));
}

}  // namespace
}  // namespace ql::test
