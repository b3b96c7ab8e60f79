// Document's searches: what each op costs, and the recipe that meets a goal.

#include "app/gui/document.h"
#include "core/support/text.h"
#include "widgets/common/tuning.h"
#include "widgets/common/wording.h"

namespace ql::ui {

QuantizeRequest Document::search_request() const {
  QuantizeRequest request = quantize_request();
  // A search leaves alone what the recipe keeps float, which must not include its own last choices.
  if (snapshot_.tuning && snapshot_.tuning->point_of(request.settings))
    request.settings = snapshot_.tuning->settings;
  return request;
}

void Document::measure_sensitivity() {
  measuring_.start(
      [request = search_request()](Progress& progress) {
        return std::make_shared<const Sensitivity>(
            Sensitivity{request.settings, tabulate_sensitivity(request, progress)});
      },
      [this](std::shared_ptr<const Sensitivity> sensitivity) {
        snapshot_.sensitivity = std::move(sensitivity);
        Q_EMIT changed();
      });
}

void Document::tune(const TuneGoal& goal) {
  if (!snapshot_.samples) return start_tuning(goal);
  tuning_.start(
      [model = snapshot_.prepared](Progress& progress) {
        progress.begin("Looking for dead channels", 1);
        return std::ranges::any_of(prune_channels(model->model()).notes, &PassNote::changed);
      },
      [this, goal](bool dead) {
        if (!dead) return start_tuning(goal);
        apply_pass_then({kPruningPass}, [this, goal] { waiting_goal_ = goal; });
      });
}

void Document::start_tuning(const TuneGoal& goal) {
  struct Found {
    std::shared_ptr<const Sensitivity> sensitivity;
    std::shared_ptr<const Tuning> tuning;
    std::shared_ptr<const Outcome> outcome;
  };
  tuning_.start(
      [request = search_request(), goal](Progress& progress) {
        progress.begin("Tuning", 1);
        Tuned tuned = ql::tune(request, goal, progress);
        auto tuning = std::make_shared<const Tuning>(
            Tuning{request.settings, goal, std::move(tuned.front), std::move(tuned.trials),
                   tuned.chosen, tuned.shortfall.empty()});
        return Found{std::make_shared<const Sensitivity>(
                         Sensitivity{request.settings, std::move(tuned.table)}),
                     tuning,
                     make_outcome(*request.model, tuning->settings_at(tuned.chosen.point),
                                  std::move(tuned.result))};
      },
      [this, before = snapshot_.settings](Found found) {
        snapshot_.sensitivity = std::move(found.sensitivity);
        snapshot_.tuning = found.tuning;
        // An edit that was made meanwhile stands.
        if (!found.tuning->goal_met || *before != project_.settings) return Q_EMIT changed();
        set_settings(found.outcome->settings,
                     "Use the tuned recipe of " + shown(format_bytes(found.outcome->bytes)));
        quantizing_.cancel();
        take_outcome(std::move(found.outcome));
      });
}

}  // namespace ql::ui
