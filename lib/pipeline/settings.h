#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ir/attribute.h"

namespace graphmill {

/// Something that users may set: an option of a pass, or a flag of a conversion.
struct Setting {
  std::string name;
  Attribute fallback;  // it also gives the kind; a flag that is a list of strings may be repeated
  std::string description;
  Texts choices;                                 // for a string, matched in any letter case
  std::map<std::string, std::string> spellings;  // other names for choices, in lower case
  bool names_inputs = false;  // its values are files that the conversion reads, or folders of `input_N.pb`

  /// `value` as this setting's kind. A string may spell another kind, as on a command line. A misfit is a usage error.
  Attribute accept(const Attribute& value) const;
};

/// A value for each of some settings.
class Settings {
 public:
  Settings() = default;
  explicit Settings(std::vector<Setting> declared);

  /// An unknown name or a misfit is a usage error.
  void set(std::string_view name, const Attribute& value);
  const Attributes& given() const { return given_; }
  bool is_given(std::string_view name) const { return find_attribute(given_, name) != nullptr; }

  /// The files that the given settings name as inputs.
  Texts input_paths() const;

  const Attribute& get(std::string_view name) const;
  bool flag(std::string_view name) const { return get(name).get<bool>(); }
  int64_t integer(std::string_view name) const { return get(name).get<int64_t>(); }
  double real(std::string_view name) const { return get(name).get<double>(); }
  const std::string& text(std::string_view name) const { return get(name).get<std::string>(); }
  const Texts& texts(std::string_view name) const { return get(name).get<Texts>(); }
  const Reals& reals(std::string_view name) const { return get(name).get<Reals>(); }

 private:
  std::vector<Setting> declared_;
  Attributes given_;
};

}  // namespace graphmill
