#include "widgets/recipe/scheme_choices.h"

#include "core/recipe/support.h"
#include "widgets/common/wording.h"

namespace ql::ui {
namespace {

/// The position of a scheme among modes().
int mode_index(const Scheme& scheme) {
  switch (scheme.mode()) {
    case Mode::kFloat: return 0;
    case Mode::kStatic: return scheme.activations && scheme.activations->bits == 16 ? 2 : 1;
    case Mode::kDynamic: return 3;
    default: return 4;
  }
}

template <class Change>
Scheme with_weights(Scheme scheme, Change change) {
  if (scheme.weights) change(*scheme.weights);
  return scheme;
}

}  // namespace

SchemeChoices::SchemeChoices(const Snapshot& snapshot, std::vector<OpRef> ops, Request request)
    : prepared_(snapshot.prepared),
      target_(snapshot.assessment->settings.target),
      ops_(std::move(ops)),
      request_(std::move(request)) {
  const Plan& plan = snapshot.assessment->plan;
  scheme_ = plan.op(ops_.front()).scheme;
  for (const OpRef op : ops_) {
    const Scheme& own = plan.op(op).scheme;
    mixed_ |= mode_index(own) != mode_index(scheme_);
    if (weighted_ || !own.weights) continue;
    weighted_ = true;
    scheme_ = own;
  }
  if (!weighted_ && scheme_.mode() == Mode::kStatic)
    scheme_.weights = Scheme::make_static().weights;
}

Choice SchemeChoices::choice(const QString& text, const Scheme& scheme, bool current,
                             const QString& help) const {
  const auto obstacle = [prepared = prepared_, target = target_, scheme](OpRef op) {
    return why_unsupported(prepared->model().subgraphs[op.subgraph], op.op, scheme, target);
  };
  const auto take = [ops = ops_, request = request_, obstacle, scheme] {
    SetScheme edit{ops, scheme};
    std::erase_if(edit.ops, [&](OpRef op) { return obstacle(op).has_value(); });
    request(edit);
  };
  const bool open = std::ranges::any_of(ops_, [&](OpRef op) { return !obstacle(op); });
  return {text, take, current, open ? QString() : shown(obstacle(ops_.front()).value_or("")), help};
}

std::vector<Choice> SchemeChoices::modes() const {
  std::vector<Choice> choices;
  const auto add = [&](const QString& text, const Scheme& plain, const QString& help) {
    const bool current = !mixed_ && mode_index(plain) == mode_index(scheme_);
    // The weights' settings carry over to the new mode where it can take them.
    Scheme keeping = plain;
    if (plain.weights && has_integer_weights()) {
      keeping.weights = scheme_.weights;
      keeping.algorithm = scheme_.algorithm;
    }
    const Choice kept = choice(text, keeping, current, help);
    choices.push_back(kept.obstacle.isEmpty() ? kept : choice(text, plain, current, help));
  };
  add("Float", {}, "Leave it as it is");
  add("int8", Scheme::make_static(8, 8), "Integer weights and int8 activations");
  add("int16", Scheme::make_static(8, 16), "Integer weights and int16 activations");
  add("Dynamic", Scheme::make_dynamic(),
      "Integer weights; the float input is quantized on each call");
  add("Weight-only", Scheme::make_weight_only(), "Narrow weights in the file, float arithmetic");
  return choices;
}

bool SchemeChoices::has_integer_weights() const {
  return weighted_ && !mixed_ && scheme_.algorithm != Algorithm::kFloatCasting;
}

std::vector<Choice> SchemeChoices::weight_bits() const {
  if (!weighted_ || mixed_) return {};
  const Scheme base = has_integer_weights() ? scheme_ : Scheme::make_weight_only();
  std::vector<Choice> choices;
  for (const int bits : {8, 4, 2}) {
    const Scheme scheme = with_weights(base, [&](TensorConfig& config) { config.bits = bits; });
    choices.push_back(choice(QString("%1 bits").arg(bits), scheme, scheme == scheme_));
  }
  if (scheme_.mode() == Mode::kWeightOnly) {
    choices.push_back(choice("float16", Scheme::make_float16(), !has_integer_weights()));
  }
  return choices;
}

std::vector<Choice> SchemeChoices::granularities() const {
  if (!has_integer_weights()) return {};
  std::vector<Choice> choices;
  const auto add = [&](const QString& text, Granularity granularity, int block_size) {
    const Scheme scheme = with_weights(scheme_, [&](TensorConfig& config) {
      config.granularity = granularity;
      config.block_size = block_size;
    });
    choices.push_back(choice(text, scheme, scheme == scheme_));
  };
  add("per tensor", Granularity::kTensor, 0);
  add("per channel", Granularity::kChannel, 0);
  for (const int size : {32, 64, 128, 256}) {
    add(QString("per block of %1").arg(size), Granularity::kBlock, size);
  }
  return choices;
}

std::vector<Choice> SchemeChoices::weight_symmetries() const {
  if (!has_integer_weights()) return {};
  std::vector<Choice> choices;
  for (const bool symmetric : {true, false}) {
    const Scheme scheme =
        with_weights(scheme_, [&](TensorConfig& config) { config.symmetric = symmetric; });
    choices.push_back(choice(symmetric ? "symmetric" : "asymmetric", scheme, scheme == scheme_));
  }
  return choices;
}

std::vector<Choice> SchemeChoices::algorithms() const {
  if (!has_integer_weights()) return {};
  std::vector<Choice> choices;
  for (const AlgorithmTraits& traits : all_algorithms()) {
    if (traits.algorithm == Algorithm::kNone || traits.algorithm == Algorithm::kFloatCasting) {
      continue;
    }
    Scheme scheme = scheme_;
    scheme.algorithm = traits.algorithm;
    choices.push_back(choice(shown(traits.title), scheme, scheme == scheme_));
  }
  return choices;
}

std::vector<Choice> SchemeChoices::activation_symmetries() const {
  if (mixed_ || !scheme_.activations) return {};
  std::vector<Choice> choices;
  for (const bool symmetric : {true, false}) {
    Scheme scheme = scheme_;
    if (scheme.activations) scheme.activations->symmetric = symmetric;
    choices.push_back(choice(symmetric ? "symmetric" : "asymmetric", scheme, scheme == scheme_));
  }
  return choices;
}

std::vector<Scheme> usual_schemes() {
  return {{},
          Scheme::make_static(8, 8),
          Scheme::make_static(8, 16),
          Scheme::make_static(4, 8),
          Scheme::make_static(4, 16),
          Scheme::make_dynamic(8),
          Scheme::make_dynamic(4),
          Scheme::make_dynamic(4, 32),
          Scheme::make_dynamic(2),
          Scheme::make_weight_only(8),
          Scheme::make_weight_only(4),
          Scheme::make_float16()};
}

}  // namespace ql::ui
