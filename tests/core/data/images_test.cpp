#include "core/data/images.h"

#include "core/format/tflite.h"
#include "core/support/output_file.h"
#include "tests/support/files.h"
#include "tests/support/graph_builder.h"

namespace ql::test {
namespace {

using testing::ElementsAre;

Model taking(const Shape& shape) {
  GraphBuilder g;
  return g.finish({g.op(OpCode::NEG, {g.input("photo", shape)}, "y", shape)});
}

/// Two rows, each with the colours (10 * x, 100, 200).
void write_photo(const std::filesystem::path& path, int width) {
  std::string text = fmt::format("P3 {} 2 255\n", width);
  for (int i = 0; i < 2 * width; ++i) text += fmt::format("{} 100 200\n", 10 * (i % width));
  write_file(path, text);
}

std::vector<float> first_sample(const Model& model, const std::filesystem::path& path,
                                const ImageOptions& options) {
  const Value value = load_samples(model, {path}, {.images = options}).inputs(0).at(0);
  return {value.as<float>().begin(), value.as<float>().end()};
}

TEST(Photos, AreCroppedOrderedAndScaledAsAsked) {
  const ScratchFolder folder;
  write_photo(folder / "wide.ppm", 6);
  const ImageOptions options{
      .crop = true, .bgr = true, .mean = {0, 50, 0}, .deviation = {100, 50, 10}};
  EXPECT_THAT(first_sample(taking({1, 2, 2, 3}), folder.path(), options),
              ElementsAre(2, 1, 2, 2, 1, 3, 2, 1, 2, 2, 1, 3));
  EXPECT_THAT(first_sample(taking({1, 3, 2, 2}), folder.path(), options),
              ElementsAre(2, 2, 2, 2, 1, 1, 1, 1, 2, 3, 2, 3));
}

TEST(Photos, AreFoundInSubfoldersAndNamedByTheirFiles) {
  const ScratchFolder folder;
  std::filesystem::create_directory(folder / "cats");
  for (const char* name : {"dog.PPM", "cats/one.ppm", ".hidden.ppm", "notes.txt"})
    write_photo(folder / name, 2);
  const Samples samples =
      load_samples(taking({1, 2, 2, 1}), {folder.path()}, {.images = ImageOptions()});
  ASSERT_EQ(samples.size(), 2);
  EXPECT_THAT(samples.name(0), testing::HasSubstr("one.ppm"));
}

TEST(Photos, FillAQuantizedInputsLevels) {
  Model model = taking({1, 2, 2, 3});
  Tensor& input = model.subgraphs.front().tensors.front();
  input.type = DataType::INT8;
  input.quantization = Quantization::per_tensor(1.0F / 128, -1);
  const ImageOptions options =
      declared_image_options(model, SubgraphId(0)).value_or(ImageOptions());
  EXPECT_EQ(options.mean[2], 127);
  EXPECT_EQ(options.deviation[2], 128);
}

TEST(Photos, TakeTheirScalingFromMetadata) {
  for (const auto& path : corpus_models()) {
    if (path.filename() != "deeplabv3_257.tflite") continue;
    const auto options = declared_image_options(read_tflite(path), SubgraphId(0));
    EXPECT_THAT(options.value_or(ImageOptions()).mean, ElementsAre(127.5, 127.5, 127.5));
    return;
  }
  GTEST_SKIP() << "there is no corpus";
}

TEST(Photos, AreRefusedRatherThanGuessedAt) {
  const ScratchFolder folder;
  write_file(folder / "torn.png", "not a picture");
  EXPECT_THAT(
      [&] {
        load_samples(taking({1, 2, 2, 3}), {folder.path()});
      },
      Refuses("does not say how to scale"));
  EXPECT_THAT(
      [&] {
        first_sample(taking({1, 16}), folder.path(), {});
      },
      Refuses("does not take one image"));
  EXPECT_THAT(
      [&] {
        first_sample(taking({1, 2, 2, 3}), folder.path(), {});
      },
      Refuses("torn.png: cannot be read"));
}

}  // namespace
}  // namespace ql::test
