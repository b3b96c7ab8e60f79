#include <map>

#include "app/cli/command.h"
#include "app/cli/json_output.h"
#include "core/analysis/activation_memory.h"
#include "core/analysis/file_shares.h"
#include "core/format/litertlm.h"
#include "core/format/tflite.h"
#include "core/support/input_file.h"
#include "core/support/text.h"

namespace ql::cli {
namespace {

std::map<std::string, int> count_ops(const Model& model) {
  std::map<std::string, int> counts;
  for (const Subgraph& subgraph : model.subgraphs) {
    for (const Op& op : subgraph.ops) ++counts[op.type_name()];
  }
  return counts;
}

/// A buffer that several tensors share counts once.
std::map<std::string, uint64_t> constant_bytes_by_type(const Model& model) {
  std::map<std::string, uint64_t> bytes;
  IdVector<BufferId, bool> counted(model.buffers.size());
  for (const Subgraph& subgraph : model.subgraphs) {
    for (const Tensor& tensor : subgraph.tensors) {
      if (!model.is_constant(tensor) || counted[tensor.buffer]) continue;
      counted[tensor.buffer] = true;
      bytes[type_name(tensor.type)] += model.buffers[tensor.buffer].size();
    }
  }
  return bytes;
}

Json ids_json(const std::vector<TensorId>& ids) {
  Json list = Json::array();
  for (const TensorId id : ids) list.push_back(id.value);
  return list;
}

Json tensor_json(const Model& model, const Tensor& tensor, TensorId id) {
  Json item = {{"index", id.value},
               {"name", tensor.name},
               {"type", type_name(tensor.type)},
               {"shape", tensor.declared_shape()},
               {"constant", model.is_constant(tensor)}};
  if (model.is_constant(tensor)) item["buffer"] = tensor.buffer.value;
  if (!tensor.is_quantized()) return item;
  const Quantization& parameters = tensor.quantization;
  item["quantization"] = parameters.blocks ? Json{{"block_size", parameters.blocks->block_size},
                                                  {"scale_tensor", parameters.blocks->scales.value}}
                                           : Json{{"scales", parameters.scales},
                                                  {"zero_points", parameters.zero_points},
                                                  {"axis", parameters.axis}};
  return item;
}

Json subgraph_json(const Model& model, const Subgraph& subgraph) {
  Json ops = Json::array();
  for (const OpId id : subgraph.ops.ids()) {
    const Op& op = subgraph.ops[id];
    Json options = Json::object();
    for (const Options::Field& field : op.options.describe()) options[field.name] = field.text;
    ops.push_back({{"index", id.value},
                   {"type", op.type_name()},
                   {"version", op.version},
                   {"inputs", ids_json(op.inputs)},
                   {"outputs", ids_json(op.outputs)},
                   {"options", std::move(options)}});
  }
  Json tensors = Json::array();
  for (const TensorId id : subgraph.tensors.ids()) {
    tensors.push_back(tensor_json(model, subgraph.tensors[id], id));
  }
  return {{"name", subgraph.name},
          {"inputs", ids_json(subgraph.inputs)},
          {"outputs", ids_json(subgraph.outputs)},
          {"ops", std::move(ops)},
          {"tensors", std::move(tensors)}};
}

Json ports_json(const std::vector<Signature::Port>& ports) {
  Json object = Json::object();
  for (const Signature::Port& port : ports) object[port.name] = port.tensor.value;
  return object;
}

Json memory_json(const Model& model) {
  const ActivationMemory memory = activation_memory(model);
  Json result = {{"bytes", memory.bytes()},
                 {"arena_bytes", memory.arena_bytes},
                 {"state_bytes", memory.state_bytes},
                 {"op", nullptr},
                 {"tensors", Json::array()}};
  if (memory.op.op.valid()) {
    result["op"] = {{"subgraph", memory.op.subgraph.value},
                    {"index", memory.op.op.value},
                    {"type", model.op(memory.op).type_name()}};
  }
  for (const TensorRef tensor : memory.tensors)
    result["tensors"].push_back(
        {{"subgraph", tensor.subgraph.value}, {"index", tensor.tensor.value}});
  return result;
}

Json model_json(const Model& model) {
  Json result = {
      {"bytes", model.file->size()},    {"description", model.description},
      {"op_counts", count_ops(model)},  {"constant_bytes", constant_bytes_by_type(model)},
      {"memory", memory_json(model)},   {"unknown_content", model.unknown_content},
      {"signatures", Json::array()},    {"metadata", Json::array()},
      {"attached_files", Json::array()}};
  for (const FileShare& share : file_shares(model, model.file->size()))
    result["size"][std::string(share.key)] = share.bytes;
  for (const Signature& signature : model.signatures) {
    result["signatures"].push_back({{"key", signature.key},
                                    {"subgraph", signature.subgraph.value},
                                    {"inputs", ports_json(signature.inputs)},
                                    {"outputs", ports_json(signature.outputs)}});
  }
  for (const Metadata& entry : model.metadata) {
    result["metadata"].push_back(
        {{"name", entry.name}, {"bytes", model.buffers[entry.buffer].size()}});
  }
  for (const Attachments::File& file : model.attachments.files) {
    result["attached_files"].push_back({{"name", file.name}, {"bytes", file.size}});
  }
  for (const Subgraph& subgraph : model.subgraphs) {
    result["subgraphs"].push_back(subgraph_json(model, subgraph));
  }
  return result;
}

void print_port(const char* kind, const std::string& name, const Tensor& tensor) {
  fmt::print("  {:<6} {}  {} {}", kind, printable(name), type_name(tensor.type),
             format_shape(tensor.declared_shape()));
  const Quantization& parameters = tensor.quantization;
  if (tensor.is_quantized() && parameters.scales.size() == 1 && !parameters.zero_points.empty()) {
    fmt::print("  scale {:g}, zero point {}", parameters.scales[0], parameters.zero_points[0]);
  }
  fmt::print("\n");
}

void print_interface(const Model& model) {
  for (const Signature& signature : model.signatures) {
    fmt::print("\nSignature {}\n", printable(signature.key));
    const auto& tensors = model.subgraphs[signature.subgraph].tensors;
    for (const auto& port : signature.inputs) print_port("input", port.name, tensors[port.tensor]);
    for (const auto& port : signature.outputs)
      print_port("output", port.name, tensors[port.tensor]);
  }
  if (!model.signatures.empty()) return;
  fmt::print("\nMain graph (no signature)\n");
  const Subgraph& main = model.subgraphs.front();
  for (const TensorId id : main.inputs)
    print_port("input", main.tensors[id].name, main.tensors[id]);
  for (const TensorId id : main.outputs) {
    print_port("output", main.tensors[id].name, main.tensors[id]);
  }
}

void print_size(uint64_t bytes, const std::string& name) {
  fmt::print("  {:>9}  {}\n", format_bytes(bytes), printable(name));
}

void print_memory(const Model& model) {
  constexpr size_t kMostTensors = 4;
  const ActivationMemory memory = activation_memory(model);
  if (!memory.op.op.valid()) return;
  const int subgraph = memory.op.subgraph.value;
  fmt::print("\nMemory\n");
  print_size(memory.arena_bytes,
             fmt::format("Activations, at their peak in {}{}",
                         op_label(model.subgraphs[memory.op.subgraph], memory.op.op),
                         subgraph > 0 ? fmt::format(" of subgraph {}", subgraph) : ""));
  for (size_t i = 0; i < std::min(memory.tensors.size(), kMostTensors); ++i) {
    const auto [graph, id] = memory.tensors[i];
    const Tensor& tensor = model.tensor(memory.tensors[i]);
    fmt::print("{:15}{} {} {}\n", "", type_name(tensor.type), format_shape(tensor.shape),
               printable(tensor_label(model.subgraphs[graph], id)));
  }
  if (memory.tensors.size() > kMostTensors)
    fmt::print("{:15}and {} more\n", "", memory.tensors.size() - kMostTensors);
  if (memory.state_bytes > 0) print_size(memory.state_bytes, "State");
}

void print_model(const Model& model) {
  int64_t ops = 0;
  int64_t tensors = 0;
  for (const Subgraph& subgraph : model.subgraphs) {
    ops += std::ssize(subgraph.ops);
    tensors += std::ssize(subgraph.tensors);
  }
  fmt::print("{}: {}, {}, {}, {}\n", printable(model.path().string()),
             format_bytes(model.file->size()), count_of(std::ssize(model.subgraphs), "subgraph"),
             count_of(ops, "op"), count_of(tensors, "tensor"));
  print_interface(model);
  fmt::print("\nOps\n");
  for (const auto& [type, count] : count_ops(model)) {
    fmt::print("  {:>9}  {}\n", count, printable(type));
  }
  fmt::print("\nSize\n");
  for (const FileShare& share : file_shares(model, model.file->size()))
    print_size(share.bytes, std::string(share.title));
  print_memory(model);
  fmt::print("\nConstants\n");
  for (const auto& [type, bytes] : constant_bytes_by_type(model)) print_size(bytes, type);
  if (!model.metadata.empty()) fmt::print("\nMetadata\n");
  for (const auto& entry : model.metadata)
    print_size(model.buffers[entry.buffer].size(), entry.name);
  if (!model.attachments.files.empty()) fmt::print("\nAttached files\n");
  for (const auto& file : model.attachments.files) print_size(file.size, file.name);
  if (!model.unknown_content.empty()) {
    fmt::print("\nUnknown to this version, so it cannot be exported: {}\n",
               fmt::join(model.unknown_content, ", "));
  }
}

Json bundle_json(const Bundle& bundle) {
  Json sections = Json::array();
  for (const Bundle::Section& section : bundle.sections) {
    Json entry = {{"kind", section.kind()},
                  {"model_type", section.model_type},
                  {"bytes", section.end - section.begin}};
    if (section.is_model()) entry["model"] = model_json(bundle.read_model(sections.size()));
    sections.push_back(std::move(entry));
  }
  return {{"bundle_version", bundle.version}, {"sections", std::move(sections)}};
}

void print_bundle(const Bundle& bundle) {
  std::map<size_t, Model> models;
  for (const size_t section : bundle.models()) models[section] = bundle.read_model(section);
  fmt::print("A bundle of version {}\n\nSections\n", bundle.version);
  for (const Bundle::Section& section : bundle.sections) {
    print_size(section.end - section.begin,
               section.kind() + (section.model_type.empty() ? "" : " " + section.model_type));
  }
  for (const auto& [section, model] : models) {
    fmt::print("\nModel {}\n", printable(bundle.name_of(section)));
    print_model(model);
  }
}

}  // namespace

void add_inspect(CLI::App& program) {
  struct Arguments {
    std::filesystem::path model;
    bool json = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  Command command(program, "inspect", "Show a model's inputs, outputs, ops, size and memory");
  command.option("MODEL", arguments->model,
                 "A .tflite file, a .litertlm bundle, or BUNDLE#MODEL_TYPE", Command::kRequired);
  command.flag("--json", arguments->json, "Print every op and tensor as JSON");
  command.run([arguments](Progress&) {
    if (is_bundle(arguments->model)) {
      const Bundle bundle = read_bundle(arguments->model);
      return arguments->json ? print_json(bundle_json(bundle)) : print_bundle(bundle);
    }
    const Model model = read_tflite(arguments->model);
    if (arguments->json) {
      print_json(model_json(model));
    } else {
      print_model(model);
    }
  });
}

}  // namespace ql::cli
