// Files on which `./dev fuzz` once found a fault. Some faults show only under the sanitizers.

#include <gmock/gmock.h>

#include "core/support/input_file.h"
#include "tests/fuzz/readers.h"
#include "tests/support/files.h"

namespace ql::test {
namespace {

/// By the file's path in tests/fuzz/finds: a part of its refusal, or nothing for a sound file.
const std::map<std::string, std::string> kRefusalsOfFinds = {
    {"model/shift_past_the_last_channel", ""},
    {"npz/stored_in_no_bytes", "claims an absurd size"},
};

TEST(FuzzFinds, AreUsedOrRefusedInGoodOrder) {
  const ScratchFolder scratch;
  const std::filesystem::path folder = project_path("tests/fuzz/finds");
  size_t tried = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_directory()) continue;
    const std::filesystem::path name = entry.path().lexically_relative(folder);
    SCOPED_TRACE(name);
    const std::string& expected = kRefusalsOfFinds.at(name);
    const std::vector<std::string> refusals =
        fuzz::try_file(*fuzz::find_reader(name.parent_path().native()),
                       InputFile(entry.path()).read_all(), scratch.path());
    if (expected.empty()) {
      EXPECT_THAT(refusals, testing::Each(testing::StrEq("cancelled")));
    } else {
      EXPECT_THAT(refusals, testing::Contains(testing::HasSubstr(expected)));
    }
    ++tried;
  }
  EXPECT_EQ(tried, kRefusalsOfFinds.size());
}

}  // namespace
}  // namespace ql::test
