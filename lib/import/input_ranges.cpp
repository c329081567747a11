#include "import/input_ranges.h"

#include "support/text.h"

namespace graphmill {
namespace {

Dim::Bounds parse_range(std::string_view text) {
  const std::size_t dots = text.find("..");
  const std::optional<double> low = parse_real(trim(text.substr(0, dots)));
  const std::optional<double> high = dots == std::string_view::npos ? low : parse_real(trim(text.substr(dots + 2)));
  if (!low || !high || !std::isfinite(*high - *low)) fail_usage("expected NAME=LOW..HIGH, such as mask=0..1");
  if (*low > *high) fail_usage("the range is empty");
  return {*low, *high};
}

void assume_range(Model& model, const std::string& name, const Dim::Bounds& range) {
  Texts known;
  for (Program& function : model.functions) {
    const Texts inputs = map(function.inputs(), std::mem_fn(&Value::name));
    if (contains(inputs, name) && !function.input_ranges.emplace(name, range).second) fail_usage("it is given twice");
    known = joined(known, inputs);
  }
  if (!contains(known, name)) fail_usage("{}", unknown_name("input", name, known));
}

}  // namespace

void assume_ranges(Model& model, const Texts& words) {
  for (const std::string& word : words) {
    const std::size_t equals = word.rfind('=');  // a name may hold any character
    at("--range " + printable(word), [&] {
      assume_range(model, word.substr(0, equals),
                   parse_range(equals == std::string::npos ? "" : word.substr(equals + 1)));
    });
  }
}

}  // namespace graphmill
