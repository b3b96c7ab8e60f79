#include "core/plan/reason.h"

#include <fmt/format.h>

#include <cctype>

#include "core/recipe/operations.h"
#include "core/support/text.h"

namespace ql {
namespace {

std::string describe_cost(const Cost& cost) {
  std::vector<std::string> spent;
  std::vector<std::string> saved;
  const auto note = [&](double amount, std::string text) {
    if (amount != 0) (amount > 0 ? spent : saved).push_back(std::move(text));
  };
  note(std::round(cost.bits * 10), fmt::format("{:.1f} bits of precision", std::abs(cost.bits)));
  note(static_cast<double>(cost.file_bytes),
       format_bytes(std::abs(cost.file_bytes)) + " in the file");
  note(static_cast<double>(cost.memory_bytes),
       format_bytes(std::abs(cost.memory_bytes)) + " of memory");
  std::string text;
  if (!spent.empty()) text += fmt::format(" Costs {}.", fmt::join(spent, " and "));
  if (!saved.empty()) text += fmt::format(" Saves {}.", fmt::join(saved, " and "));
  return text;
}

}  // namespace

void Reason::add(OpRef op) { parts_.emplace_back(op); }
void Reason::add(TensorRef tensor) { parts_.emplace_back(tensor); }
void Reason::add(RuleId rule) { parts_.emplace_back(rule); }
void Reason::add(double number) { parts_.emplace_back(number); }

void Reason::add(std::string_view text) {
  if (ShortText letters{};
      text.size() < letters.size() && text.find('\0') == std::string_view::npos) {
    std::ranges::copy(text, letters.begin());
    parts_.emplace_back(letters);
  } else {
    parts_.emplace_back(Boxed(std::string(text)));
  }
}

void Reason::add(const Form& form) {
  if (const AffineForm* affine = form.affine()) {
    parts_.emplace_back(ShortForm{form.type, *affine});
  } else {
    add(describe(form));
  }
}

Reason& Reason::then(const Reason& other) {
  parts_.insert(parts_.end(), other.parts_.begin(), other.parts_.end());
  return *this;
}

Reason& Reason::costing(Cost amount) {
  cost = amount;
  return *this;
}

Reason& Reason::fixed_by(RecipeEdit edit) {
  fixes.push_back(std::move(edit));
  return *this;
}

Phrase Reason::phrase_of(const Model& model, const Part& argument) {
  if (const auto* op = std::get_if<OpRef>(&argument)) {
    return {site_label(model.subgraphs[op->subgraph], op->op), *op};
  }
  if (const auto* tensor = std::get_if<TensorRef>(&argument)) {
    return {tensor_label(model.subgraphs[tensor->subgraph], tensor->tensor), *tensor};
  }
  if (const auto* rule = std::get_if<RuleId>(&argument)) {
    return {fmt::format("rule {}", rule->value), *rule};
  }
  if (const auto* form = std::get_if<ShortForm>(&argument)) {
    return {describe(Form{form->type, form->affine})};
  }
  if (const auto* number = std::get_if<double>(&argument)) {
    const bool whole = *number == std::floor(*number) && std::abs(*number) < 1e6;
    return {whole ? fmt::format("{:.0f}", *number + 0.0) : fmt::format("{:.3g}", *number)};
  }
  if (const auto* letters = std::get_if<ShortText>(&argument)) return {letters->data()};
  return {*std::get<Boxed<std::string>>(argument)};
}

std::vector<Phrase> Reason::phrases(const Model& model) const {
  std::vector<Phrase> result;
  bool sentence_start = true;
  const auto append = [&](Phrase phrase) {
    if (phrase.text.empty()) return;
    if (std::exchange(sentence_start, false)) {
      phrase.text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(phrase.text[0])));
    }
    if (phrase.link.index() == 0 && !result.empty() && result.back().link.index() == 0) {
      result.back().text += phrase.text;
    } else {
      result.push_back(std::move(phrase));
    }
  };
  for (size_t next = 0; next < parts_.size();) {
    if (next > 0) append({" "});
    sentence_start = true;
    std::string_view rest = std::get<Pattern>(parts_[next++]).text;
    for (size_t hole = rest.find("{}"); hole != std::string_view::npos; hole = rest.find("{}")) {
      append({std::string(rest.substr(0, hole))});
      append(phrase_of(model, parts_.at(next++)));
      rest.remove_prefix(hole + 2);
    }
    append({std::string(rest)});
  }
  append({describe_cost(cost)});
  return result;
}

std::string Reason::text(const Model& model) const {
  std::string joined;
  for (const Phrase& phrase : phrases(model)) joined += phrase.text;
  return joined;
}

}  // namespace ql
