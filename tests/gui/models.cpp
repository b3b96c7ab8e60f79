#include "tests/gui/models.h"

#include <flatbuffers/flatbuffers.h>

#include "core/support/output_file.h"
#include "tests/gui/user.h"
#include "tests/support/graph_builder.h"

namespace ql::test {

Model model_with_dead_ops() {
  GraphBuilder g;
  const TensorId x = g.input("x", {1, 32});
  g.dense(g.dense(x, "dead_a", 32), "dead_b", 32);
  g.op(OpCode::CUSTOM, {x}, "logged", {1, 32});
  g.graph().ops.back().custom_code = "Log";
  return g.finish({g.dense(g.dense(g.dense(x, "first", 64), "twin", 64), "twin", 64)});
}

void save_bundle(const std::vector<BundleSection>& sections, const std::filesystem::path& file) {
  using Table = flatbuffers::Offset<void>;
  constexpr uint64_t kBlock = 16 << 10;
  flatbuffers::FlatBufferBuilder builder;
  const auto slot = flatbuffers::FieldIndexToOffset;
  const auto table = [&](const auto& add_fields) {
    const auto start = builder.StartTable();
    add_fields();
    return Table(builder.EndTable(start));
  };
  std::string bytes(kBlock, '\0');
  std::vector<Table> entries;
  for (const BundleSection& section : sections) {
    const auto key = builder.CreateString("model_type");
    const auto name = builder.CreateString(section.model_type);
    const Table value = table([&] { builder.AddOffset(slot(0), name); });
    const auto items = builder.CreateVector({table([&] {
      builder.AddOffset(slot(0), key);
      builder.AddElement<uint8_t>(slot(1), 9);
      builder.AddOffset(slot(2), value);
    })});
    bytes.resize((bytes.size() + kBlock - 1) / kBlock * kBlock);
    entries.push_back(table([&] {
      builder.AddOffset(slot(0), items);
      builder.AddElement<uint64_t>(slot(1), bytes.size());
      builder.AddElement<uint64_t>(slot(2), bytes.size() + section.contents.size());
      builder.AddElement<uint8_t>(slot(3), section.model_type.empty() ? 4 : 3);
    }));
    bytes += section.contents;
  }
  const auto listed = builder.CreateVector(entries);
  const Table list = table([&] { builder.AddOffset(slot(0), listed); });
  builder.Finish(table([&] { builder.AddOffset(slot(1), list); }));
  const std::array<uint64_t, 3> version_and_end = {1, 0, 32 + builder.GetSize()};
  bytes.replace(0, 8, "LITERTLM");
  std::memcpy(&bytes[8], version_and_end.data(), sizeof(version_and_end));
  std::memcpy(&bytes[32], builder.GetBufferPointer(), builder.GetSize());
  write_file(file, bytes);
}

void save_example_bundle(const std::filesystem::path& file) {
  GraphBuilder g;
  save_model(g.finish({g.dense(g.input("x", {1, 256}), "logits", 128)}), file);
  save_bundle({{"tf_lite_decoder", contents_of(file)},
               {"", "the tokenizer's own bytes"},
               {"tf_lite_embedder", contents_of(project_path("resources/example/digits.tflite"))}},
              file);
}

}  // namespace ql::test
