#include "frontends/pytorch/script/sources.h"

#include "support/text.h"

namespace graphmill::from_pytorch {

const Syntax* Sources::find(const std::string& name) {
  constexpr std::uint64_t longest_file = 64'000'000;
  const std::string module = name.substr(0, name.rfind('.'));
  std::string file = "code/" + module;
  std::ranges::replace(file, '.', '/');
  file += ".py";
  if (archive_->has(file) && !files_.contains(file)) {
    const ZipEntry& entry = (*archive_)[file];
    require(entry.size <= longest_file, "{} has more than {} of code", quote(file), human_bytes(longest_file));
    for (const Syntax& definition :
         (files_[file] = at(printable(file), [&] { return parse_source(entry.content()); })).parts) {
      const std::string whole = module + "." + definition.text;
      if (definition.kind == Syntax::Kind::Function || definition.kind == Syntax::Kind::Class)
        definitions_[whole] = &definition;
      if (definition.kind != Syntax::Kind::Class) continue;
      for (const Syntax& member : definition.parts[0].parts) {
        const bool is_attribute = member.kind == Syntax::Kind::Declare || member.kind == Syntax::Kind::Assign;
        if (is_attribute || member.kind == Syntax::Kind::Function)
          definitions_[whole + ":" + (is_attribute ? member.parts[0].text : member.text)] = &member;
      }
    }
  }
  return definitions_.contains(name) ? definitions_.at(name) : nullptr;
}

const Syntax* Sources::member(const std::string& class_name, const std::string& name) {
  const std::string key = class_name + ":" + name;
  return definitions_.contains(key) || (find(class_name) && definitions_.contains(key)) ? definitions_.at(key)
                                                                                        : nullptr;
}

}  // namespace graphmill::from_pytorch
