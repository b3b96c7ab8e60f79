#include "app/cli/command.h"
#include "core/recipe/aeq_export.h"
#include "core/recipe/presets.h"
#include "core/recipe/recipe_json.h"
#include "core/support/text.h"

namespace ql::cli {

void add_recipe(CLI::App& program) {
  struct Arguments {
    std::string recipe;
    bool for_aeq = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  Command command(program, "recipe", "List the presets, or print a recipe as JSON");
  command.option("RECIPE", arguments->recipe, "A preset or a JSON file");
  command.flag("--for-aeq", arguments->for_aeq,
               "Keep what AI Edge Quantizer can take, and list the rest on standard error");
  command.run([arguments](Progress&) {
    if (arguments->recipe.empty()) {
      for (const Preset& preset : all_presets())
        fmt::print("{:<28} {}\n", preset.name, preset.summary);
      return;
    }
    const Recipe recipe = load_recipe(arguments->recipe);
    const AeqExport result =
        arguments->for_aeq ? export_for_aeq(recipe) : AeqExport{format_recipe(recipe)};
    fmt::print("{}", result.json);
    for (const std::string& item : result.left_out)
      fmt::print(stderr, "left out: {}\n", printable(item));
  });
}

}  // namespace ql::cli
