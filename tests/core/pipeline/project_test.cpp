#include "core/pipeline/project.h"

#include "core/recipe/recipe_json.h"
#include "core/support/input_file.h"
#include "core/support/output_file.h"
#include "tests/support/files.h"

namespace ql::test {
namespace {

TEST(Project, KeepsEverythingAndFollowsItsFolder) {
  const ScratchFolder folder;
  const auto project_in = [&](const std::filesystem::path& place) {
    Project project{
        place / "net.tflite",
        {{place / "photos",
          {.signature = "see", .images = ImageOptions{true, true, {1.1F, 2, 3}, {4, 5, 6.7F}}}},
         {folder / "far.npz", {.sequences = true, .feeds = {"out=in"}}}},
        {load_recipe("dynamic_wi4_afp32"), DataType::UINT8, Target::kEthosU, false}};
    project.settings.recipe.pins.push_back(
        {TensorRef{SubgraphId(0), TensorId(3)}, Range{-0.1F, 2.3F}});
    return project;
  };
  std::filesystem::create_directory(folder / "old");
  write_project(project_in(folder / "old"), folder / "old/net.qloupe");
  std::filesystem::rename(folder / "old", folder / "new");
  EXPECT_TRUE(read_project(folder / "new/net.qloupe") == project_in(folder / "new"));
  EXPECT_THAT(InputFile(folder / "new/net.qloupe").read_all(),
              testing::HasSubstr("\"../far.npz\""));
}

TEST(Project, RefusesMistakesByName) {
  const ScratchFolder folder;
  const auto reading = [&](const std::string& text) {
    write_file(folder / "p.qloupe", text);
    return [&] { read_project(folder / "p.qloupe"); };
  };
  const std::string head = R"({"format": "quantloupe-project", "model": "m", "recipe": [], )";
  EXPECT_THAT(reading("[]"), Refuses("p.qloupe: is not a Quantloupe project"));
  EXPECT_THAT(reading(head + R"("version": 2, "new": 1})"), Refuses("newer version"));
  EXPECT_THAT(reading(head + R"("version": 1, "traget": "gpu"})"), Refuses("traget"));
  EXPECT_THAT(reading(head + R"("version": 1, "io": "int4"})"), Refuses("int16"));
  EXPECT_THAT(reading(head + R"("version": 1, "data": [{"path": ""}]})"), Refuses("not a path"));
}

TEST(Project, KeepsTheFormOfItsData) {
  const ScratchFolder folder;
  Project project = {folder / "net.tflite", {{folder / "clips"}}};
  for (const FormField& field : form_fields())
    field.set(project.data[0].options.form, field.words.empty() ? "7" : field.words.back());
  write_project(project, folder / "p.qloupe");
  EXPECT_TRUE(read_project(folder / "p.qloupe").data[0].options == project.data[0].options);

  write_file(folder / "p.qloupe", R"({"format": "quantloupe-project", "version": 1, "model": "m",
    "recipe": [], "data": [{"path": "a", "form": {"HOP": 160.0, "Layout": "NCHW", "header": null,
    "channel": "both"}}]})");
  EXPECT_THAT([&] { read_project(folder / "p.qloupe"); },
              Refuses("line 3: channel must be one of mix, left, right, not 'both'"));
}

TEST(Project, NeverReplacesItsModel) {
  const ScratchFolder folder;
  write_file(folder / "net.tflite", "weights");
  EXPECT_THROW(write_project({folder / "net.tflite"}, folder / "net.tflite"), Error);
}

}  // namespace
}  // namespace ql::test
