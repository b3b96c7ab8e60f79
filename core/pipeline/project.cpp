#include "core/pipeline/project.h"

#include <nlohmann/json.hpp>

#include "core/pipeline/input_data.h"
#include "core/pipeline/optimize.h"
#include "core/recipe/recipe_json.h"
#include "core/support/input_file.h"
#include "core/support/json_reader.h"
#include "core/support/output_file.h"
#include "core/support/text.h"

namespace ql {
namespace {

using ProjectJson = nlohmann::ordered_json;

constexpr std::string_view kProjectFormat = "quantloupe-project";
constexpr int kProjectVersion = 1;
constexpr uint64_t kMostProjectBytes = 256 << 20;
constexpr std::array<std::string_view, 4> kIoWords = {"float", "int8", "uint8", "int16"};
constexpr std::array kIoTypes = {DataType::FLOAT32, DataType::INT8, DataType::UINT8,
                                 DataType::INT16};

/// With links resolved, since ".." leads out of where a folder really is.
std::filesystem::path real_folder_of(const std::filesystem::path& file) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(std::filesystem::absolute(file).parent_path(), ignored);
}

std::filesystem::path read_path(const JsonNode& node, const std::filesystem::path& folder) {
  const std::string text = node.text();
  if (text.empty() || text.find('\0') != std::string::npos) node.refuse("this is not a path");
  return (folder / text).lexically_normal();
}

std::array<float, 3> read_channels(const JsonNode& node) {
  const std::vector<JsonNode> items = node.items();
  if (items.size() != 3) node.refuse("expected three numbers");
  return {items[0].real(), items[1].real(), items[2].real()};
}

DataSource read_source(const JsonNode& node, const std::filesystem::path& folder) {
  node.allow_only({"path", "input", "signature", "sequences", "feeds", "images", "form"});
  DataSource source{read_path(node["path"], folder)};
  if (const auto input = node.find("input")) source.input = input->text();
  if (const auto signature = node.find("signature")) source.options.signature = signature->text();
  if (const auto sequences = node.find("sequences")) source.options.sequences = sequences->flag();
  if (const auto feeds = node.find("feeds")) {
    for (const JsonNode& feed : feeds->items()) source.options.feeds.push_back(feed.text());
  }
  if (const auto images = node.find("images")) {
    images->allow_only({"crop", "bgr", "mean", "deviation"});
    const ImageOptions options{(*images)["crop"].flag(), (*images)["bgr"].flag(),
                               read_channels((*images)["mean"]),
                               read_channels((*images)["deviation"])};
    if (std::ranges::count(options.deviation, 0) > 0) images->refuse("a deviation cannot be zero");
    source.options.images = options;
  }
  if (const auto form = node.find("form")) source.options.form = read_form(*form);
  return source;
}

PassStep read_pass(const JsonNode& node) {
  node.allow_only({"name", "io", "ops"});
  std::vector<std::string_view> names;
  for (const PassTraits& pass : all_passes()) names.push_back(pass.name);
  PassStep step{std::string(names[node["name"].keyword(names)])};
  if (const auto io = node.find("io")) step.io = kIoTypes.at(io->keyword(kIoWords));
  if (const auto ops = node.find("ops")) {
    for (const JsonNode& op : ops->items())
      step.ops.insert({SubgraphId(op["subgraph"].integer(0, INT32_MAX)),
                       OpId(op["index"].integer(0, INT32_MAX))});
  }
  return step;
}

/// What a project holds for each of its models.
Project read_part(const JsonNode& root, const std::filesystem::path& folder) {
  Project project{read_path(root["model"], folder)};
  if (const auto data = root.find("data")) {
    for (const JsonNode& source : data->items())
      project.data.push_back(read_source(source, folder));
  }
  if (const auto target = root.find("target")) {
    std::vector<std::string_view> keys;
    for (const TargetTraits& traits : all_targets()) keys.push_back(traits.key);
    project.settings.target = all_targets()[target->keyword(keys)].target;
  }
  if (const auto io = root.find("io")) project.settings.io = kIoTypes.at(io->keyword(kIoWords));
  if (const auto refine = root.find("refine")) project.settings.refine = refine->flag();
  project.settings.recipe = read_recipe(root["recipe"]);
  if (const auto passes = root.find("passes")) {
    for (const JsonNode& pass : passes->items()) project.passes.push_back(read_pass(pass));
  }
  return project;
}

Project parse_project(std::string_view text, const std::filesystem::path& folder) {
  const JsonNode root = JsonNode::parse(text);
  if (!root.is_object() || !root.find("format") || root["format"].text() != kProjectFormat) {
    fail("is not a Quantloupe project");
  }
  if (root["version"].integer(1, std::numeric_limits<int32_t>::max()) > kProjectVersion) {
    fail("was written by a newer version of Quantloupe");
  }
  root.allow_only({"format", "version", "model", "passes", "data", "target", "io", "refine",
                   "recipe", "other_models"});
  Project project = read_part(root, folder);
  const auto others = root.find("other_models");
  project.whole_bundle = others.has_value();
  for (const JsonNode& other : others ? others->items() : std::vector<JsonNode>()) {
    other.allow_only({"model", "passes", "data", "target", "io", "refine", "recipe"});
    project.other_models.push_back(read_part(other, folder));
  }
  return project;
}

std::string_view io_word(DataType type) {
  return kIoWords.at(std::ranges::find(kIoTypes, type) - kIoTypes.begin());
}

ProjectJson part_json(const Project& project, const std::filesystem::path& folder) {
  const auto relative = [&](const std::filesystem::path& input) {
    return (real_folder_of(input) / input.filename()).lexically_proximate(folder).generic_string();
  };
  const Settings& settings = project.settings;
  ProjectJson root = {{"model", relative(project.model)},
                      {"data", ProjectJson::array()},
                      {"target", traits_of(settings.target).key},
                      {"refine", settings.refine}};
  for (const DataSource& source : project.data) {
    ProjectJson& item = root["data"].emplace_back(ProjectJson{{"path", relative(source.path)}});
    const SampleOptions& options = source.options;
    if (!source.input.empty()) item["input"] = source.input;
    if (!options.signature.empty()) item["signature"] = options.signature;
    if (options.sequences) item["sequences"] = true;
    if (!options.feeds.empty()) item["feeds"] = options.feeds;
    if (options.form != DataForm()) item["form"] = form_json(options.form);
    if (const auto& images = options.images) {
      item["images"] = {{"crop", images->crop},
                        {"bgr", images->bgr},
                        {"mean", images->mean},
                        {"deviation", images->deviation}};
    }
  }
  for (const PassStep& step : project.passes) {
    ProjectJson& item = root["passes"].emplace_back(ProjectJson{{"name", step.name}});
    if (step.io) item["io"] = io_word(*step.io);
    for (const OpRef op : step.ops)
      item["ops"].push_back({{"subgraph", op.subgraph.value}, {"index", op.op.value}});
  }
  if (settings.io) root["io"] = io_word(*settings.io);
  root["recipe"] = ProjectJson::parse(format_recipe(settings.recipe));
  return root;
}

}  // namespace

std::vector<std::filesystem::path> Project::inputs() const {
  std::vector<std::filesystem::path> paths = {model};
  for (const DataSource& source : data) paths.push_back(source.path);
  for (const Project& other : other_models) {
    for (const DataSource& source : other.data) paths.push_back(source.path);
  }
  return paths;
}

bool is_project_path(const std::filesystem::path& path) {
  return equal_ignoring_case(path.extension().string(), ".qloupe");
}

Project read_project(const std::filesystem::path& path) {
  const InputFile file(path);
  if (file.size() > kMostProjectBytes) throw FileError(path, "is too large to be a project");
  return about_file(path, [&] { return parse_project(file.read_all(), real_folder_of(path)); });
}

void write_project(const Project& project, const std::filesystem::path& path) {
  refuse_to_overwrite(path, project.inputs());
  const std::filesystem::path folder = real_folder_of(path);
  ProjectJson root = {{"format", kProjectFormat}, {"version", kProjectVersion}};
  root.update(part_json(project, folder));
  if (project.whole_bundle) root["other_models"] = ProjectJson::array();
  for (const Project& other : project.other_models)
    root["other_models"].push_back(part_json(other, folder));
  try {
    write_file(path, root.dump(2) + '\n');
  } catch (const ProjectJson::type_error&) {
    throw FileError(path, "cannot hold a path or a name that is not valid UTF-8");
  }
}

Samples load_data(const Model& model, const std::vector<DataSource>& data) {
  std::vector<SampleSource> sources = joined_input_sources(model, data);
  for (const DataSource& source : data) {
    if (!source.input.empty()) continue;
    const Samples own = load_samples(model, {source.path}, source.options);
    for (const Samples::Piece& piece : own.pieces()) sources.push_back(*piece.source);
  }
  return Samples(std::move(sources));
}

}  // namespace ql
