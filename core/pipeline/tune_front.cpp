// Goes through the ops in order and keeps the partial assignments that no other beats in both bytes
// and noise (Nemhauser and Ullmann's way with the knapsack problem). A conversion is charged when
// an op's type differs from that of an operand's producer. The survivors are then planned and
// applied, which gives their true sizes.

#include "core/pipeline/tune_front.h"

#include <cmath>

#include "core/analysis/activation_memory.h"
#include "core/apply/apply.h"
#include "core/ops/op_table.h"

namespace ql {
namespace {

/// An op and a tensor with a name, in the file.
constexpr int64_t kConversionBytes = 200;
/// For each type of the latest op.
constexpr size_t kMostPartials = 192;
constexpr size_t kShownPoints = 24;
constexpr size_t kFocusPoints = 12;

struct Assignment {
  int64_t bytes = 0;
  double noise = 0;
  std::vector<uint8_t> choices;
};

int activation_bytes(const Scheme& scheme) {
  return scheme.mode() == Mode::kStatic ? scheme.activations->bits / 8 : 4;
}

/// Sorts by size and drops what is beaten. Of the rest, it keeps about `most`: half evenly spread
/// in the logarithm of size, and half in that of noise.
template <class Point>
void keep_front(std::vector<Point>& points, size_t most) {
  std::ranges::stable_sort(points, {},
                           [](const Point& each) { return std::pair(each.bytes, each.noise); });
  std::vector<Point> front;
  for (Point& point : points) {
    if (front.empty() || point.noise < front.back().noise) front.push_back(std::move(point));
  }
  points = std::move(front);
  if (points.size() <= most) return;
  const auto size_of = [](const Point& each) {
    return std::log(static_cast<double>(each.bytes) + 1);
  };
  const auto noise_of = [&](const Point& each) {
    return std::log(each.noise + points.front().noise * 1e-5);
  };
  const double size_step =
      (size_of(points.back()) - size_of(points.front())) * 2 / static_cast<double>(most);
  const double noise_step =
      (noise_of(points.front()) - noise_of(points.back())) * 2 / static_cast<double>(most);
  std::vector<Point> kept;
  for (const Point& point : points) {
    if (kept.empty() || &point == &points.back() ||
        size_of(point) - size_of(kept.back()) >= size_step ||
        noise_of(kept.back()) - noise_of(point) >= noise_step) {
      kept.push_back(point);
    }
  }
  points = std::move(kept);
}

class FrontSearch {
 public:
  FrontSearch(const QuantizeRequest& request, const SensitivityTable& table,
              const ExportOptions& exporting)
      : request_(request), model_(request.model->model()), table_(table), exporting_(exporting) {
    for (size_t i = 0; i < table.rows.size(); ++i) row_of_[table.rows[i].op] = i;
  }

  /// An op takes no wider activations than `ram` allows if all that exist with it are as wide.
  std::vector<Assignment> assignments(int64_t ram, const Progress& progress) const {
    std::vector<Assignment> partials(1);
    for (const SensitivityTable::Row& row : table_.rows) {
      progress.check();
      partials = extended(partials, row, ram);
    }
    keep_front(partials, partials.size());
    return partials;
  }

  /// Nothing for an assignment that the planner refuses.
  std::optional<TunePoint> realise(const Assignment& assignment) const {
    std::vector<SetScheme> edits;
    for (size_t i = 0; i < table_.rows.size(); ++i) {
      const SensitivityTable::Row& row = table_.rows[i];
      Scheme scheme = row.options[assignment.choices[i]].scheme;
      if (describe(row.planned) ==
          describe(Scheme{scheme.algorithm, scheme.activations,
                          row.planned.weights ? scheme.weights : std::nullopt,
                          scheme.integer_compute})) {
        continue;
      }
      const auto same = std::ranges::find(edits, scheme, &SetScheme::scheme);
      (same != edits.end() ? *same : edits.emplace_back(SetScheme{{}, scheme}))
          .ops.push_back(row.op);
    }
    Settings settings = request_.settings;
    for (const SetScheme& edit : edits)
      settings.recipe = edited(std::move(settings.recipe), model_, edit);
    const Plan plan = make_plan(*request_.model, settings, table_.statistics.get());
    if (!plan.refusals.empty()) return std::nullopt;
    Progress quiet;
    const Model applied = apply_plan(*request_.model, plan, quiet);
    return TunePoint{std::move(settings.recipe), assignment.choices,
                     exported_size(applied, exporting_), activation_memory(applied).bytes(),
                     -10 * std::log10(assignment.noise)};
  }

 private:
  /// While the op runs, if all activations are as wide as its own. Static kernels unpack 4-bit
  /// weights first.
  int64_t ram_of(OpRef ref, const Scheme& scheme) const {
    const Op& op = model_.op(ref);
    const TensorId weights = op.input(find_traits(op.code)->weights.operand);
    const bool unpacks = weights.valid() && scheme.mode() == Mode::kStatic && scheme.weights &&
                         scheme.weights->bits < 8;
    return activation_bytes(scheme) * elements_[ref.subgraph][ref.op] +
           (unpacks ? model_.tensor({ref.subgraph, weights}).elements() : 0);
  }

  std::vector<Assignment> extended(const std::vector<Assignment>& partials,
                                   const SensitivityTable::Row& row, int64_t ram) const {
    struct Step {
      int64_t bytes;
      double noise;
      const Assignment* from;
      uint8_t choice;
    };
    std::vector<size_t> producers;
    for (const TensorId input : model_.op(row.op).inputs) {
      if (!input.valid()) continue;
      const auto found = row_of_.find(
          {row.op.subgraph, request_.model->connectivity(row.op.subgraph).producer(input)});
      if (found != row_of_.end() && found->first < row.op) producers.push_back(found->second);
    }
    int64_t least = std::numeric_limits<int64_t>::max();
    for (const auto& option : row.options) least = std::min(least, ram_of(row.op, option.scheme));
    std::map<int, std::vector<Step>> by_width;
    for (size_t choice = 0; choice < row.options.size(); ++choice) {
      const SensitivityTable::Option& option = row.options[choice];
      const int width = activation_bytes(option.scheme);
      if (ram > 0 && ram_of(row.op, option.scheme) > std::max(ram, least)) continue;
      for (const Assignment& partial : partials) {
        const int64_t conversions = std::ranges::count_if(producers, [&](size_t producer) {
          return activation_bytes(
                     table_.rows[producer].options[partial.choices[producer]].scheme) != width;
        });
        by_width[width].push_back({partial.bytes + option.bytes + conversions * kConversionBytes,
                                   partial.noise + option.noise, &partial,
                                   static_cast<uint8_t>(choice)});
      }
    }
    std::vector<Assignment> result;
    for (auto& [width, steps] : by_width) {
      keep_front(steps, kMostPartials);
      for (const Step& step : steps)
        result.emplace_back(Assignment{step.bytes, step.noise, step.from->choices})
            .choices.push_back(step.choice);
    }
    return result;
  }

  const QuantizeRequest& request_;
  const Model& model_;
  const SensitivityTable& table_;
  const ExportOptions& exporting_;
  IdVector<SubgraphId, IdVector<OpId, int64_t>> elements_ = live_elements(model_);
  std::map<OpRef, size_t> row_of_;
};

/// A spread over all of `front`, and the points around where its true size passes `focus_bytes`.
std::vector<Assignment> worth_planning(const FrontSearch& search, std::vector<Assignment> front,
                                       int64_t focus_bytes) {
  const auto beyond = std::ranges::partition_point(front, [&](const Assignment& each) {
    const std::optional<TunePoint> point = focus_bytes > 0 ? search.realise(each) : std::nullopt;
    return point && point->bytes <= focus_bytes;
  });
  const int64_t reach = focus_bytes > 0 ? kFocusPoints / 2 : 0;
  const std::vector<Assignment> near(beyond - std::min(reach, beyond - front.begin()),
                                     beyond + std::min(reach, front.end() - beyond));
  keep_front(front, focus_bytes > 0 ? kShownPoints : 2 * kShownPoints);
  front.insert(front.end(), near.begin(), near.end());
  return front;
}

}  // namespace

std::vector<TunePoint> size_error_front(const QuantizeRequest& request,
                                        const SensitivityTable& table, int64_t most_ram,
                                        int64_t focus_bytes, Progress& progress,
                                        const ExportOptions& exporting) {
  const FrontSearch search(request, table, exporting);
  std::vector<TunePoint> points;
  // A conversion holds its tensor twice, so an assignment may need more than its ops' widths say.
  for (const int64_t ram : most_ram > 0 ? std::vector<int64_t>{most_ram, most_ram * 2 / 3 + 1, 1}
                                        : std::vector<int64_t>{0}) {
    for (const Assignment& each :
         worth_planning(search, search.assignments(ram, progress), focus_bytes)) {
      progress.check();
      if (std::optional<TunePoint> point = search.realise(each))
        points.push_back(*std::move(point));
    }
  }
  std::ranges::stable_sort(points, {}, [](const TunePoint& each) {
    return std::pair(each.bytes, -each.foretold_snr_db);
  });
  std::vector<TunePoint> front;
  for (const TunePoint& point : points) {
    if ((most_ram == 0 || point.ram_bytes <= most_ram) &&
        (front.empty() || point.foretold_snr_db > front.back().foretold_snr_db)) {
      front.push_back(point);
    }
  }
  if (front.empty() && !points.empty())
    front.push_back(std::ranges::min(points, {}, &TunePoint::ram_bytes));
  return front;
}

}  // namespace ql
