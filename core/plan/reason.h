#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "core/plan/form.h"
#include "core/recipe/edits.h"

namespace ql {

/// The kind of thing behind a decision.
enum class Cause : uint8_t {
  kNone,
  /// A rule of the recipe, or --io, asked for it.
  kRule,
  /// No rule matches, or none that the op can take.
  kNoRule,
  /// The op has nothing to quantize, or came quantized.
  kNothingToDo,
  /// The target has no kernel for it.
  kNoKernel,
  /// A range is unknown, because calibration could not reach the tensor.
  kNoStatistics,
  /// The tensor's own calibrated range or values.
  kMeasured,
  kPinned,
  /// An op needs equal parameters on several tensors.
  kSharedScale,
  /// A kernel dictates the parameters.
  kFixedScale,
  /// A producer and a consumer compute in different types.
  kTypeBoundary,
  /// Consumers want one constant in different forms.
  kSharedConstant,
  /// A step that would change nothing, or that its producer can absorb.
  kRedundant,
  /// Keeps a kernel from overflowing or aborting, or a result from being destroyed.
  kGuard,
  /// The application has no use for an output's values beyond some range.
  kRole,
};

/// What a decision costs. A negative amount is a saving.
struct Cost {
  int64_t file_bytes = 0;
  /// Of an extra or wider tensor at run time.
  int64_t memory_bytes = 0;
  /// Of precision.
  float bits = 0;
};

/// A piece of a sentence, which may lead somewhere. The op may be kInputOp or kOutputOp.
struct Phrase {
  using Link = std::variant<std::monostate, OpRef, TensorRef, RuleId>;
  std::string text;
  Link link;
};

/// Why something was decided. It keeps the things it names as ids, and becomes text only when
/// someone reads it.
class Reason {
 public:
  Reason() = default;

  /// `pattern` is a literal with a {} for each argument: an OpRef, TensorRef, RuleId, Form,
  /// number or string.
  template <class... Arguments>
  Reason(Cause why, const char* pattern, const Arguments&... arguments) : cause(why) {
    parts_.reserve(1 + sizeof...(arguments));
    then(pattern, arguments...);
  }

  /// Adds another sentence.
  template <class... Arguments>
  Reason& then(const char* pattern, const Arguments&... arguments) {
    parts_.emplace_back(Pattern{pattern});
    (add(arguments), ...);
    return *this;
  }
  /// Adds the sentences of `other`.
  Reason& then(const Reason& other);

  Reason& costing(Cost amount);
  Reason& fixed_by(RecipeEdit edit);

  bool empty() const { return parts_.empty(); }

  /// The sentences, with the cost last. Texts are plain, never markup.
  std::vector<Phrase> phrases(const Model& model) const;
  std::string text(const Model& model) const;

  Cause cause = Cause::kNone;
  Cost cost;
  /// Edits that would each remove what this is the reason for.
  std::vector<RecipeEdit> fixes;

 private:
  struct Pattern {
    const char* text;
  };
  struct ShortForm {
    DataType type;
    AffineForm affine;
  };
  /// Ends with a zero. A plan holds dozens of parts for each op, so none is larger than this.
  using ShortText = std::array<char, 16>;
  using Part = std::variant<Pattern, OpRef, TensorRef, RuleId, ShortForm, double, ShortText,
                            Boxed<std::string>>;

  void add(OpRef op);
  void add(TensorRef tensor);
  void add(RuleId rule);
  void add(const Form& form);
  void add(double number);
  void add(std::string_view text);
  static Phrase phrase_of(const Model& model, const Part& argument);

  std::vector<Part> parts_;
};

}  // namespace ql
