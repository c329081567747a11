#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/attribute.h"

// Python source as text. A binary operator always has a space on each side, which is how precedence is read back.
namespace graphmill::python {

using Code = std::string;
using Codes = std::vector<Code>;

/// Appends `piece` to `text`, in parentheses if it binds more loosely than the end of `text` or the start of `rest`.
void splice(Code& text, std::string_view piece, std::string_view rest);
/// Splices in what `lookup` gives for each `{key}`.
Code expand(std::string_view pattern, const std::function<Code(std::string_view key)>& lookup);
/// Splices in the pieces, one for each `{}`.
Code fill(std::string_view pattern, const Codes& pieces);

/// With commas between. Empty items are left out, here and below.
Code listed(const Codes& items);
Code invocation(std::string_view function, const Codes& arguments);
Code tuple(const Codes& items);
/// `name=value`, or nothing if `value` is the `usual` one.
Code keyword(std::string_view name, const Code& value, std::string_view usual = "None");

/// In ASCII, whatever the text holds.
Code string_literal(std::string_view text);
Code real_literal(double value);
Code bool_literal(bool value);
Codes integer_literals(const Ints& values);
Codes element_literals(const Tensor& tensor);
/// The elements of a tensor as nested lists.
Code nested_lists(const Codes& elements, const Ints& shape);
Code attribute_literal(const Attribute& attribute);

bool is_keyword(std::string_view name);
/// A short name of ASCII letters, digits and single underscores, or nothing if `text` has no letter or digit.
std::string to_name(std::string_view text);
/// Visits the names outside of strings, other than those after a dot.
void for_each_name(std::string_view code, const std::function<void(std::string_view)>& visit);

/// A statement at `depth` levels of indentation, broken at brackets if it is long. It ends with a newline.
Code laid_out(std::string_view statement, int depth);

/// Stands in code for something that is spelled later. No literal holds these characters.
enum class Mark : char { Variable = 1, Member, Setting };

Code marked(Mark mark, std::string_view content);
Code marked(Mark mark, int id);
std::vector<int> marked_ids(std::string_view code, Mark mark);
Code replace_marks(std::string_view code, Mark mark, const std::function<Code(std::string_view content)>& spell);
Code replace_ids(std::string_view code, Mark mark, const std::function<Code(int id)>& spell);

}  // namespace graphmill::python
