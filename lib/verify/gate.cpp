#include "verify/gate.h"

#include "support/text.h"
#include "support/unique_names.h"
#include "verify/boxes.h"

namespace graphmill {
namespace {

/// By the source's name, or by the one that Core ML makes of it. A name may itself hold a plus.
Ints outputs_named(const std::string& text, const Program& source) {
  const Texts names = map(source.outputs(), [](const Program::Output& output) { return output.name; });
  const Texts identifiers = map(names, [](const std::string& name) { return to_identifier(name, "var_"); });
  return map(contains(names, text) ? std::vector<std::string_view>{text} : split_text(text, '+'),
             [&](std::string_view spaced) -> int64_t {
               const std::string_view name = contains(names, spaced) ? spaced : trim(spaced);
               const Texts& list = contains(names, name) ? names : identifiers;
               if (!contains(list, name)) fail_usage("{}", unknown_name("output", name, names));
               return std::ranges::find(list, name) - list.begin();
             });
}

const Tensor& tokens_for(const Tensor& logits, const Tensors& inputs) {
  const auto found = std::ranges::find_if(inputs, [&](const Tensor& input) {
    return is_integer(input.dtype()) && input.rank() > 0 && input.shape() == sublist(logits.shape(), 0, -1);
  });
  require(found != inputs.end(), "no integer input has a token for each row of the logits {}; use kl in its place",
          logits.shape());
  return *found;
}

}  // namespace

std::vector<Gate> Gate::parse(const std::string& word, const Program& source) {
  return at("--gate " + printable(word), [&] {
    const std::size_t equals = word.rfind('=');
    const std::size_t start = word.rfind(':', equals) + 1;
    const std::optional<double> limit = parse_real(trim(word.substr(equals + 1)));
    if (equals == std::string::npos || !limit || !std::isfinite(*limit))
      fail_usage("expected OUTPUT:MEASURE=NUMBER, such as logits:top1=0.9");
    Gate gate;
    gate.limit = *limit;
    gate.parse_measure(std::string_view(word).substr(start, equals - start));
    if (start > 0) gate.outputs = outputs_named(std::string(trim(word.substr(0, start - 1))), source);
    const Values outputs = source.body().outputs();
    if (gate.kind_ == Kind::Boxes) {
      if (start == 0) gate.outputs = iota(0, std::ssize(outputs));
      if (gate.detail_.empty()) gate.detail_ = gate.outputs.size() == 1 ? "yolov8" : "corners";
      return std::vector{gate};
    }
    Ints chosen = gate.outputs;
    for (int64_t i = 0; start == 0 && i < std::ssize(outputs); ++i) {
      if (!outputs[i]->type().is_tensor() || is_float(outputs[i]->dtype())) chosen.push_back(i);
    }
    if (chosen.empty()) fail_usage("the model has no float output; name one, as in OUTPUT:{}", printable(word));
    return map(chosen, [&](int64_t output) {
      gate.outputs = {output};
      return gate;
    });
  });
}

void Gate::parse_measure(std::string_view text) {
  measure = lower_case(trim(text));
  const std::string name = measure.substr(0, measure.find('@'));
  detail_ = measure.substr(std::min(name.size() + 1, measure.size()));
  const Texts names{"cosine", "psnr", "top1", "kl", "perplexity", "boxes"};  // in the order of Kind
  k_ = name.starts_with("top") ? parse_integer(name.substr(3)).value_or(0) : 0;
  const auto found = std::ranges::find(names, k_ > 0 ? "top1" : name);
  if (found == names.end()) fail_usage("{}", unknown_name("measure", name, names));
  kind_ = static_cast<Kind>(found - names.begin());

  const bool is_share = kind_ == Kind::Cosine || kind_ == Kind::TopK || kind_ == Kind::Boxes;
  if (is_share && (limit < 0 || limit > 1)) fail_usage("{} runs from 0 to 1", name);
  if (kind_ == Kind::Perplexity && limit < 1) fail_usage("perplexity is a ratio to the source's: 1.1 allows 10% more");
  if (kind_ == Kind::Divergence && limit < 0) fail_usage("kl cannot be negative");
  if (detail_.empty()) return;
  if (kind_ == Kind::Boxes) {
    if (!contains(measures::box_layouts(), detail_))
      fail_usage("{}", unknown_name("layout", detail_, measures::box_layouts()));
  } else if ((kind_ != Kind::TopK && kind_ != Kind::Divergence) || !parse_integer(detail_)) {
    fail_usage("only top1 and kl take an axis after @, and only boxes a layout");
  }
}

/// By default the last that has more than one position.
int64_t Gate::class_axis(const Tensor& scores) const {
  int64_t axis = detail_.empty() ? scores.rank() - 1 : normal_axis(*parse_integer(detail_), scores.rank());
  while (detail_.empty() && axis > 0 && scores.shape()[axis] == 1) --axis;
  require(axis >= 0 && scores.shape()[axis] > k_ && scores.shape()[axis] > 1,
          "an output of the shape {} has too few classes for that", scores.shape());
  return axis;
}

void Gate::Reading::include(const Reading& other) {
  mean = {mean.sum + other.mean.sum, mean.count + other.mean.count};
  least = std::min(least, other.least);
}

Gate::Reading Gate::read(const Trial& trial, const Tensors& actual) const try {
  const Tensor& got = actual[outputs[0]];
  const Tensor& want = trial.expected[outputs[0]];
  if (!takes_any_count() && got.shape() != want.shape()) return {};
  switch (kind_) {
    case Kind::Cosine: return {.least = measures::cosine(got, want)};
    case Kind::Psnr: return {};
    case Kind::TopK: return {measures::top_k(got, want, class_axis(want), k_)};
    case Kind::Divergence: return {measures::divergence(got, want, class_axis(want))};
    case Kind::Perplexity: return {measures::extra_surprise(got, want, tokens_for(want, trial.inputs))};
    default:
      return {
          measures::matched_boxes(picked<Tensor>(actual, outputs), picked<Tensor>(trial.expected, outputs), detail_)};
  }
} catch (const Error& error) {
  fail_usage("--gate {}: {}", measure, error.what());
}

double Gate::value(const Reading& reading, const Difference& difference) const {
  if (kind_ == Kind::Psnr) return difference.psnr();
  if (kind_ == Kind::Cosine) return std::isinf(reading.least) ? NAN : reading.least;
  const double mean = reading.mean.count > 0 ? reading.mean.sum / reading.mean.count : NAN;
  return kind_ == Kind::Perplexity ? std::exp(mean) : mean;
}

}  // namespace graphmill
