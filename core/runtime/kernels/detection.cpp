// Non-max suppression, alone and as the last step of a single-shot detector.

#include <algorithm>
#include <cmath>
#include <queue>

#include "core/runtime/kernels/custom_options.h"
#include "core/runtime/kernels/numbers.h"
#include "core/runtime/kernels/ordering.h"
#include "core/runtime/kernels/view.h"

namespace ql {
namespace {

/// Intersection over union of two boxes, each given as y and x of two opposite corners.
float box_overlap(const float* a, const float* b) {
  float area_a = 1;
  float area_b = 1;
  float shared = 1;
  for (const int axis : {0, 1}) {
    const auto [a_low, a_high] = std::minmax(a[axis], a[axis + 2]);
    const auto [b_low, b_high] = std::minmax(b[axis], b[axis + 2]);
    area_a *= a_high - a_low;
    area_b *= b_high - b_low;
    shared *= std::max(std::min(a_high, b_high) - std::max(a_low, b_low), 0.0F);
  }
  return area_a > 0 && area_b > 0 ? shared / (area_a + area_b - shared) : 0;
}

struct Detection {
  float score = 0;
  int32_t box = 0;
  int32_t label = 0;
  /// How many of the boxes that were kept it has been held against.
  size_t checked = 0;

  bool operator<(const Detection& other) const {
    return score != other.score ? score < other.score : box > other.box;
  }
};

struct Suppression {
  size_t most = 0;
  /// A box goes if its overlap with a better one reaches this, or its score is not above that.
  float overlap = 0;
  float score = 0;
  /// If positive, smaller overlaps lower the score (Bodla et al., Soft-NMS).
  float sigma = 0;

  /// The best first.
  std::vector<Detection> apply(std::span<const float> boxes, std::span<const float> scores) const {
    std::priority_queue<Detection> waiting;
    for (int32_t i = 0; i < std::ssize(scores); ++i) {
      if (scores[i] > score) waiting.push({scores[i], i});
    }
    std::vector<Detection> kept;
    while (!waiting.empty() && kept.size() < most) {
      Detection next = waiting.top();
      waiting.pop();
      const float before = next.score;
      for (; next.checked < kept.size() && next.score > score; ++next.checked) {
        const float shared = box_overlap(&boxes[4 * next.box], &boxes[4 * kept[next.checked].box]);
        if (sigma > 0) next.score *= std::exp(-0.5F / sigma * shared * shared);
        if (shared >= overlap) next.score = NAN;
      }
      if (next.score == before) {
        kept.push_back(next);
      } else if (next.score > score) {
        waiting.push(next);
      }
    }
    return kept;
  }
};

void non_max_suppression(Call& call) {
  const bool soft = call.op().code == OpCode::NON_MAX_SUPPRESSION_V5;
  const auto number = [&](int index) { return single_input(call, index).as<float>()[0]; };
  const Value& scores = call.input(1);
  expect_rank(scores.shape(), 1, "scores");
  expect_shape(call.input_shape(0), {scores.shape()[0], 4}, "boxes");
  const int32_t most = to_length(integer_input(call, 2));
  const Suppression rule{static_cast<size_t>(most), number(3), number(4), soft ? number(5) : 0};
  const std::vector<Detection> kept = rule.apply(call.input(0).as<float>(), scores.as<float>());
  Value indices = Value::zeros(DataType::INT32, {most});
  Value kept_scores = Value::zeros(DataType::FLOAT32, {most});
  for (size_t i = 0; i < kept.size(); ++i) {
    indices.writable<int32_t>()[i] = kept[i].box;
    kept_scores.writable<float>()[i] = kept[i].score;
  }
  call.set_output(0, std::move(indices));
  if (soft) call.set_output(1, std::move(kept_scores));
  set_integers(call, soft ? 2 : 1, {}, {std::ssize(kept)});
}

/// From a centre and a size, both relative to an anchor's, to corners.
std::vector<float> decoded_boxes(const Value& codes, const Value& anchors,
                                 const CustomOptions& options) {
  const std::array<double, 4> scales{options.real("y_scale"), options.real("x_scale"),
                                     options.real("h_scale"), options.real("w_scale")};
  std::vector<float> boxes(anchors.size());
  for (int64_t i = 0; i < anchors.shape()[0]; ++i) {
    const float* code = &codes.as<float>()[i * codes.shape()[2]];
    const float* anchor = &anchors.as<float>()[4 * i];
    for (const int axis : {0, 1}) {
      const double size = anchor[axis + 2];
      const auto centre = static_cast<float>(code[axis] / scales[axis] * size + anchor[axis]);
      const auto half = static_cast<float>(std::exp(code[axis + 2] / scales[axis + 2]) * size / 2);
      boxes[4 * i + axis] = centre - half;
      boxes[4 * i + axis + 2] = centre + half;
    }
  }
  return boxes;
}

/// The regular form: each class is suppressed on its own. `scores` has a row for each box.
std::vector<Detection> best_of_each_class(std::span<const float> boxes, const Value& scores,
                                          Suppression rule, size_t most_of_a_class) {
  const size_t most = std::exchange(rule.most, std::min(rule.most, most_of_a_class));
  std::vector<Detection> all;
  for (int32_t label = 0; label < scores.shape()[1] && !boxes.empty(); ++label) {
    const Value column = collect(scores, View(scores.shape()).narrow(1, label, 1));
    for (const Detection& found : rule.apply(boxes, column.as<float>())) {
      all.push_back({found.score, found.box, label});
    }
  }
  std::ranges::stable_sort(all, std::greater(), &Detection::score);
  all.resize(std::min(all.size(), most));
  return all;
}

/// The fast form: boxes compete by their best score, and each winner is listed `labels` times.
std::vector<Detection> best_of_each_box(std::span<const float> boxes, const Value& scores,
                                        const Suppression& rule, int32_t labels) {
  const int64_t classes = scores.shape()[1];
  const auto row = [&](int64_t box) { return scores.as<float>().subspan(box * classes, classes); };
  std::vector<float> best(scores.shape()[0]);
  for (int64_t box = 0; box < std::ssize(best); ++box) best[box] = std::ranges::max(row(box));
  std::vector<Detection> all;
  for (const Detection& found : rule.apply(boxes, best)) {
    for (const int64_t label : largest_first(row(found.box), std::min<int64_t>(labels, classes))) {
      all.push_back({row(found.box)[label], found.box, static_cast<int32_t>(label)});
    }
  }
  return all;
}

void detection_post_process(Call& call) {
  const CustomOptions& options = call.prepared([&] { return CustomOptions(call.op()); });
  const Shape& codes = call.input_shape(0);
  const Shape& predictions = call.input_shape(1);
  expect_rank(codes, 3, "boxes");
  expect_rank(predictions, 3, "scores");
  const int32_t classes = options.count("num_classes");
  const int32_t labels = options.count("max_classes_per_detection");
  if (classes == 0 || labels == 0) fail("it has no classes");
  // The first class may be the background, which is not counted.
  const bool background = predictions[2] > classes;
  expect_shape(codes, {1, codes[1], std::max(codes[2], 4)}, "boxes");
  expect_shape(predictions, {1, codes[1], classes + background}, "scores");
  expect_shape(call.input_shape(2), {codes[1], 4}, "anchors");
  const Value scores = collect(call.input(1), View(predictions).narrow(2, background, classes))
                           .reshaped({codes[1], classes});
  const std::vector<float> boxes = decoded_boxes(call.input(0), call.input(2), options);

  // This op keeps a box that is exactly at either threshold.
  const int64_t most = options.count("max_detections");
  const Suppression rule{static_cast<size_t>(most),
                         std::nextafter(options.real("nms_iou_threshold"), INFINITY),
                         std::nextafter(options.real("nms_score_threshold"), -INFINITY)};
  const bool regular = options.real("use_regular_nms", 0) != 0;
  const std::vector<Detection> found =
      regular ? best_of_each_class(boxes, scores, rule, options.count("detections_per_class", 100))
              : best_of_each_box(boxes, scores, rule, labels);

  const int32_t slots = to_length(most * labels);
  const size_t listed = regular ? 1 : std::min(labels, classes);
  Value out_boxes = Value::zeros(DataType::FLOAT32, {1, slots, 4});
  Value out_labels = Value::zeros(DataType::FLOAT32, {1, slots});
  Value out_scores = out_labels.clone();
  for (size_t i = 0; i < found.size(); ++i) {
    const size_t slot = regular ? i : i / listed * labels + i % listed;
    std::copy_n(&boxes[4 * found[i].box], 4, &out_boxes.writable<float>()[4 * slot]);
    out_labels.writable<float>()[slot] = static_cast<float>(found[i].label);
    out_scores.writable<float>()[slot] = found[i].score;
  }
  const size_t count = found.size() / listed;
  call.set_output(0, std::move(out_boxes));
  call.set_output(1, std::move(out_labels));
  call.set_output(2, std::move(out_scores));
  call.set_output(3, Value::of<float>({1}, {static_cast<float>(count)}));
}

}  // namespace

void add_detection_kernels(KernelTable& table) {
  table.add(OpCode::NON_MAX_SUPPRESSION_V4, non_max_suppression);
  table.add(OpCode::NON_MAX_SUPPRESSION_V5, non_max_suppression);
  table.add_custom("TFLite_Detection_PostProcess", detection_post_process);
}

}  // namespace ql
