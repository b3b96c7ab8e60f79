#include "core/analysis/comparison_report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace ql {
namespace {

using ReportJson = nlohmann::ordered_json;

constexpr int64_t kReportedPeriods = 100;

double finite_db(double snr_db) { return std::clamp(snr_db, -999.0, 999.0); }

ReportJson with_deviation(ReportJson item, const Deviation& deviation) {
  item["snr_db"] = finite_db(deviation.snr_db());
  item["mse"] = deviation.mse();
  item["cosine"] = deviation.cosine();
  item["largest_error"] = deviation.largest_error();
  return item;
}

ReportJson tensor_item(const TensorComparison& tensor, const std::string& name) {
  ReportJson item = with_deviation({{"subgraph", tensor.tensor.subgraph.value},
                                    {"index", tensor.tensor.tensor.value},
                                    {"name", name},
                                    {"reference_index", tensor.reference.tensor.value}},
                                   tensor.deviation);
  if (tensor.rmse_over_scale) item["rmse_over_scale"] = *tensor.rmse_over_scale;
  return item;
}

ReportJson counts_item(Detections::Counts counts) {
  return {{"float", counts.expected}, {"missed", counts.missed}, {"extra", counts.extra}};
}

std::string csv_text(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string csv_row(const char* kind, SubgraphId subgraph, int index, std::string_view name,
                    const Deviation& deviation, std::optional<double> rmse_over_scale = {}) {
  return fmt::format("{},{},{},{},{},{},{},{},{}\n", kind, subgraph.value, index, csv_text(name),
                     deviation.snr_db(), deviation.mse(), deviation.cosine(),
                     deviation.largest_error(),
                     rmse_over_scale ? fmt::to_string(*rmse_over_scale) : "");
}

}  // namespace

ReportJson comparison_json(const Comparison& comparison, const Model& quantized,
                           const Samples& samples) {
  ReportJson report = {{"samples", comparison.samples},
                       {"snr_db", finite_db(comparison.worst_output_snr_db())}};
  if (comparison.agreement) report["agreement"] = *comparison.agreement;
  if (comparison.reference_top1) report["float_top1"] = *comparison.reference_top1;
  if (comparison.top1) report["top1"] = *comparison.top1;
  for (const char* list : {"outputs", "tensors", "ops"}) report[list] = ReportJson::array();
  for (const OutputComparison& output : comparison.outputs) {
    ReportJson item = tensor_item(output, output.name);
    item["median_snr_db"] = finite_db(output.median_snr_db());
    item["worst_snr_db"] = finite_db(std::ranges::min(output.sample_snr_db));
    item["worst_sample"] = samples.name(output.worst_sample);
    item["role"] = kRoleNames.at(static_cast<size_t>(output.role));
    if (output.dominant_sample >= 0) {
      item["dominant_sample"] = samples.name(output.dominant_sample);
      item["dominant_share"] = output.dominant_share;
    }
    if (output.detections) {
      item["detections"] = counts_item(output.detections->values);
      item["samples_with_detections"] = counts_item(output.detections->samples);
    }
    for (const auto& [first, last, deviation] : output.periods(kReportedPeriods))
      item["over_time"].push_back({{"first_step", first},
                                   {"steps", last - first},
                                   {"snr_db", finite_db(deviation.snr_db())}});
    report["outputs"].push_back(std::move(item));
  }
  for (const TensorComparison& tensor : comparison.tensors) {
    report["tensors"].push_back(tensor_item(tensor, quantized.tensor(tensor.tensor).name));
  }
  for (const OpComparison& op : comparison.ops) {
    report["ops"].push_back(
        {{"subgraph", op.op.subgraph.value},
         {"index", op.op.op.value},
         {"type", quantized.op(op.op).type_name()},
         {"reference_index", op.reference.op.value},
         {"own", op.own.count() > 0 ? with_deviation({}, op.own) : ReportJson()},
         {"total", with_deviation({}, op.total)}});
  }
  return report;
}

std::string comparison_csv(const Comparison& comparison, const Model& quantized) {
  std::string table = "kind,subgraph,index,name,snr_db,mse,cosine,largest_error,rmse_over_scale\n";
  const auto add_tensor = [&](const char* kind, const TensorComparison& tensor,
                              const std::string& name) {
    table += csv_row(kind, tensor.tensor.subgraph, tensor.tensor.tensor.value, name,
                     tensor.deviation, tensor.rmse_over_scale);
  };
  for (const OutputComparison& output : comparison.outputs)
    add_tensor("output", output, output.name);
  for (const TensorComparison& tensor : comparison.tensors)
    add_tensor("tensor", tensor, quantized.tensor(tensor.tensor).name);
  for (const OpComparison& op : comparison.ops) {
    const std::string type = quantized.op(op.op).type_name();
    if (op.own.count() > 0)
      table += csv_row("op_own", op.op.subgraph, op.op.op.value, type, op.own);
    table += csv_row("op_total", op.op.subgraph, op.op.op.value, type, op.total);
  }
  return table;
}

}  // namespace ql
