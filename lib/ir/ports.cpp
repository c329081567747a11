#include "ir/ports.h"

#include "support/text.h"

namespace graphmill {
namespace {

/// The fields of a port: those that are given, over the defaults and of their kinds.
class Fields {
 public:
  Fields(Attributes defaults, const Attributes& given) : values_(std::move(defaults)) {
    const Texts known = map(values_, std::mem_fn(&NamedAttribute::name));
    for (const NamedAttribute& field : given) {
      const auto slot = std::ranges::find(values_, field.name, &NamedAttribute::name);
      if (slot == values_.end()) fail("{}", unknown_name("field", field.name, known));
      slot->value = at(field.name, [&] { return field.value.as_kind_of(slot->value); });
    }
  }

  template <class T>
  const T& get(std::string_view name) const {
    return find_attribute(values_, name)->get<T>();
  }

 private:
  Attributes values_;
};

template <class Item>
const Item* find(const std::map<std::string, Item>& items, const std::string& name) {
  const auto found = items.find(name);
  return found == items.end() ? nullptr : &found->second;
}

const State* find(const std::vector<State>& states, const std::string& name, std::string State::* end) {
  const auto found = std::ranges::find(states, name, end);
  return found == states.end() ? nullptr : &*found;
}

}  // namespace

Attributes Image::attributes() const {
  return {{"colours", colours},
          {"channels_last", channels_last},
          {"scale", scale},
          {"mean", mean},
          {"deviation", deviation}};
}

Image Image::from(const Attributes& attributes) {
  const Fields fields(Image().attributes(), attributes);
  Image image{fields.get<std::string>("colours"), fields.get<bool>("channels_last"), fields.get<double>("scale"),
              fields.get<Reals>("mean"), fields.get<Reals>("deviation")};
  const Texts orders{"RGB", "BGR", "grey"};
  if (!contains(orders, image.colours)) fail("{}", unknown_name("colour order", image.colours, orders));
  require(!image.mean.empty() && !image.deviation.empty(), "mean and deviation need at least one number each");
  return image;
}

Attributes Classifier::attributes() const {
  return {
      {"label", label_name}, {"dictionary", dictionary_name}, {"numeric", has_numeric_classes}, {"classes", classes}};
}

Classifier Classifier::from(const Attributes& attributes) {
  const Fields fields(Classifier().attributes(), attributes);
  Classifier classifier{fields.get<std::string>("label"), fields.get<std::string>("dictionary"),
                        fields.get<Texts>("classes"), fields.get<bool>("numeric")};
  for (const std::string& label : classifier.classes)
    require(!classifier.has_numeric_classes || parse_integer(label), "the class {} is not a number", quote(label));
  return classifier;
}

const Image* Ports::image(const std::string& input) const { return find(images, input); }

const Classifier* Ports::classifier(const std::string& output) const { return find(classifiers, output); }

const State* Ports::state_read_by(const std::string& input) const { return find(states, input, &State::input); }

const State* Ports::state_written_by(const std::string& output) const { return find(states, output, &State::output); }

}  // namespace graphmill
