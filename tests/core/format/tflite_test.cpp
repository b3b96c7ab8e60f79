#include "core/format/tflite.h"

#include <fstream>
#include <random>

#include "core/model/constants.h"
#include "core/support/input_file.h"
#include "core/support/output_file.h"
#include "tests/support/files.h"
#include "tests/support/graph_builder.h"

namespace ql::test {
namespace {

class Tflite : public testing::Test {
 protected:
  static Model two_layers(int width = 8) {
    GraphBuilder g;
    return g.finish({g.dense(g.dense(g.input("x", {1, width}), "hidden", width + 1), "y", 3)});
  }

  Model saved_and_read(const Model& model, uint64_t inline_limit = kMostInlineBytes) {
    write_tflite(model, path_, progress_, inline_limit);
    return read_tflite(path_);
  }

  ScratchFolder folder_;
  std::filesystem::path path_ = folder_ / "model.tflite";
  Progress progress_;
};

TEST_F(Tflite, BuffersSurviveInlineAndByOffsetAcrossPieces) {
  const Model model = two_layers(701);
  for (const uint64_t limit : {kMostInlineBytes, uint64_t{0}}) {
    const Model read = saved_and_read(model, limit);
    ASSERT_EQ(read.buffers.size(), model.buffers.size());
    for (const BufferId id : model.buffers.ids()) {
      EXPECT_TRUE(read.buffers[id].read_all() == model.buffers[id].read_all());
    }
  }
}

TEST_F(Tflite, LargeCustomOptionsSurviveInlineAndByOffset) {
  Model model = two_layers();
  const std::vector<int32_t> options(300'000, 7);
  model.subgraphs.front().ops.front().custom_options = Buffer::of(options);
  for (const uint64_t limit : {kMostInlineBytes, uint64_t{0}}) {
    const Model read = saved_and_read(model, limit);
    EXPECT_TRUE(read.subgraphs.front().ops.front().custom_options.read_all<int32_t>() == options);
  }
}

TEST_F(Tflite, PredictsItsSize) {
  const Model model = two_layers();
  EXPECT_EQ(write_tflite(model, path_, progress_), tflite_size(model));
  EXPECT_EQ(std::filesystem::file_size(path_), tflite_size(model));
}

TEST_F(Tflite, RefusesIndicesOutOfRange) {
  Model model = two_layers();
  model.subgraphs.front().ops.front().inputs[0] = TensorId(99);
  EXPECT_THAT([&] { saved_and_read(model); },
              Refuses("model.tflite: FULLY_CONNECTED #0 refers to tensor 99"));

  model = two_layers();
  model.subgraphs.front().ops.front().options =
      Options("WhileOptions").with("body_subgraph_index", 4);
  EXPECT_THAT([&] { saved_and_read(model); }, Refuses("refers to subgraph 4"));

  model = two_layers();
  model.subgraphs.front().tensors[TensorId(1)].shape = {9, 9};
  EXPECT_THAT([&] { saved_and_read(model); }, Refuses("needs 324 bytes, but its buffer has 288"));
}

TEST_F(Tflite, SaysWhatOtherFilesAre) {
  for (const auto& [contents, kind] :
       {std::pair{"", "is empty"},
        {"GGUF\x03 and more", "is a GGUF model"},
        {"\x08\x07\x12\x07pytorch", "is an ONNX model"},
        {"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"},
        {"just some text", "is not a LiteRT"}}) {
    write_file(path_, contents);
    EXPECT_THAT([&] { read_tflite(path_); }, Refuses(kind));
  }
}

TEST_F(Tflite, DamageGivesAnErrorOrAModelThatCanBeRead) {
  write_tflite(two_layers(), path_, progress_);
  const std::string whole = InputFile(path_).read_all();
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string damaged = whole;
    damaged[random() % damaged.size()] = static_cast<char>(random());
    if (round % 4 == 0) damaged.resize(random() % damaged.size());
    std::ofstream(path_, std::ios::binary) << damaged;
    try {
      const Model model = read_tflite(path_);
      for (const Buffer& buffer : model.buffers) buffer.read_all();
    } catch (const FileError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 250);
}

TEST_F(Tflite, NoticesAFileRewrittenUnderIt) {
  const Model model = saved_and_read(two_layers());
  std::ofstream(path_) << "something else";
  EXPECT_THAT([&] { model.buffers.back().read_all(); }, Refuses("changed by another program"));
}

TEST_F(Tflite, ACancelledWriteLeavesTheOldFile) {
  write_file(path_, "old");
  Progress cancelling([&](const std::string&, double done) {
    if (done > 0) cancelling.cancel();
  });
  EXPECT_THROW(write_tflite(two_layers(701), path_, cancelling), Cancelled);
  EXPECT_EQ(InputFile(path_).read_all(), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_.path()), {}), 1);
}

TEST_F(Tflite, EveryConstantOfTheCorpusDecodes) {
  if (corpus_models().empty()) GTEST_SKIP() << "no corpus";
  for (const auto& path : corpus_models()) {
    const Model model = saved_and_read(read_tflite(path));
    const Subgraph& graph = model.subgraphs.front();
    for (const TensorId id : graph.tensors.ids()) {
      if (!model.is_constant(graph.tensors[id])) continue;
      EXPECT_EQ(std::ssize(real_data(model, {SubgraphId(0), id}).read_all<float>()),
                graph.tensors[id].elements());
    }
  }
}

}  // namespace
}  // namespace ql::test
