#include "unit/programs.h"

namespace graphmill {

TEST_CASE("text reads back as it was written") {
  const std::string text = R"(mil 1
meta author = "A \"quoted\" name\x0a"
dim batch = 1..8
dim "two words" = 64, 128
input %"in:0": fp32[batch, "two words"]
input %"7": int64[*]

%w = const fp32[5] [nan, inf, -inf, -0.0, 1e-45] @ "stored.as"
%big = const int64[2] [9223372036854775807, -9223372036854775808]
%wide = const uint64[1] [18446744073709551615]
%0 = mul(%"in:0", 0.1) : fp32[batch, "two words"] @ Mul "/layer/Mul"
%a, %b = "com.example.Twice"(%0, none, %w, %big, %wide, table=fp16[2] [0.5, 1.0], names=["x"]) : (fp32[batch], ?)
%y = cond(bool[] [true]) {
  %t = reduce_sum(%a, axes=[0], keep_dims=true) : fp32[1]
  return %t
} {
  %t#2 = relu(%a) : fp32[batch]
  return %t#2
} : fp32[?]
print(%y, message="y is")

output %y
output again = %y
output "a constant" = int4[2] [-8, 7]
)";
  CHECK(print_program(program_from(text)) == text);
}

TEST_CASE("errors in text give the line, the column and the cause") {
  const auto fails = [](const std::string& line, const std::string& message) {
    CHECK_THROWS_WITH(program_from("input %x: fp32[2]\n" + line + "\noutput %y"), ContainsSubstring(message));
  };
  fails("%y = rleu(%x)", "test:2:6: unknown op \"rleu\" (did you mean \"relu\"?)");
  fails("%y = relu(%z)", "test:2:11: %z is not defined");
  fails("%y = softmax(%x, axes=1)", "did you mean \"axis\"?");
  fails("%y = add(%x, fp32[3] [1, 2, 3])", "do not broadcast");
  fails("%y = relu(%x) : fp32[3]", "it gives [fp32[2]], not [fp32[3]]");
  fails("%x = relu(%x)", "%x is defined twice");
  fails("%y = const int8[1] [200]", "expected a value of type int8");
  fails("%y = cond(bool[] [true]) { return %x ", "expected \"}\"");
  CHECK_THROWS_WITH(program_from("mil 3"), ContainsSubstring("needs a newer graphmill"));
}

}  // namespace graphmill
