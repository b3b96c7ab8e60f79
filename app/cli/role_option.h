#pragma once

#include "app/cli/command.h"
#include "core/recipe/roles.h"

namespace ql::cli {

/// --role.
class RoleOption {
 public:
  void add_to(Command& command) {
    command.option("--role", texts_,
                   "OUTPUT=ROLE: raw, logits[:THRESHOLD], boxes[:SCORES], state or ignored");
  }

  std::vector<OutputRole> parsed() const {
    std::vector<OutputRole> roles;
    try {
      std::ranges::transform(texts_, std::back_inserter(roles), parse_role);
    } catch (const Error& error) {
      throw UsageError(error.what());
    }
    return roles;
  }

 private:
  std::vector<std::string> texts_;
};

}  // namespace ql::cli
