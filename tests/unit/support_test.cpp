#include <cmath>

#include "support/text.h"
#include "support/unique_names.h"
#include "unit/testing.h"

namespace graphmill {

TEST_CASE("text from a model is made safe") {
  CHECK(printable("a\n\x1b[0m\xff\xc3\xa9") == "a\\x0a\\x1b[0m\\xff\xc3\xa9");
  CHECK(quote("say \"hi\"\\") == R"("say \"hi\"\\")");
  CHECK(utf8_length("\xf0\x9f\x98\x80") == 4);
  for (const char* malformed : {"\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82", "\x80"}) {
    CHECK(utf8_length(malformed) == 0);
  }
}

TEST_CASE("a number must be the whole text") {
  CHECK(parse_integer("-9223372036854775808") == INT64_MIN);
  for (const char* text : {"", "1.5", "12 ", "9223372036854775808"}) CHECK(!parse_integer(text));
  CHECK(parse_real("1e-3") == 0.001);
  CHECK(!parse_real("1,5"));
}

TEST_CASE("text splits and trims") {
  CHECK(split_text("a,,b,", ',') == std::vector<std::string_view>{"a", "", "b", ""});
  CHECK(trim(" \ta b\r\n") == "a b");
  CHECK(trim("  ").empty());
  CHECK(human_bytes(44'700'000) == "44.7 MB");
}

TEST_CASE("an unknown name gets the nearest, unless none is near") {
  const std::vector<std::string> choices{"onnx", "program"};
  CHECK_THAT(unknown_name("backend", "Progam", choices), ContainsSubstring("did you mean \"program\"?"));
  CHECK_THAT(unknown_name("backend", "tflite", choices), !ContainsSubstring("did you mean"));
}

TEST_CASE("a name is handed out once") {
  UniqueNames names;
  CHECK(names.claim("x_1") == "x_1");
  CHECK(names.claim("x") == "x");
  CHECK(names.claim("x") == "x_2");
  CHECK(to_identifier("0/a.b", "v") == "v0_a_b");
}

TEST_CASE("lists slice as Python's do") {
  CHECK(sublist(iota(0, 5), -3, -1) == Ints{2, 3});
  CHECK(sublist(iota(0, 5), 4, 2).empty());
  CHECK(sublist(iota(0, 5), -9) == iota(0, 5));
}

TEST_CASE("a path in a model stays inside its folder") {
  CHECK(path_inside("m", "data/w..bin") == Path("m/data/w..bin"));
  CHECK_THROWS_WITH(path_inside("m", "data/../../w.bin"), ContainsSubstring("outside"));
  CHECK_THROWS_WITH(path_inside("m", "/w.bin"), ContainsSubstring("outside"));
}

TEST_CASE("a file that shrinks under its reader is an error") {
  const Scratch scratch;
  const InputFile file(scratch.write("weights", "0123456789"));
  CHECK(file.text(8, 100) == "89");
  resize_file(file.path(), 4);
  CHECK_THROWS_WITH(file.text(), ContainsSubstring("cut short at byte 4"));
}

TEST_CASE("a staged output appears whole or not at all") {
  const Scratch scratch;
  create_directory(scratch / "out");
  scratch.write("out/old", "old");
  const auto stage_and = [&](bool commit) {
    StagedOutput stage(scratch / "out/");
    create_directory(stage.path());
    write_file(stage.path() / "new", "new");
    write_file(stage.folder() / "out.data", "side");
    if (commit) stage.commit();
    return std::distance(std::filesystem::directory_iterator(scratch / "out"), {});
  };
  CHECK(stage_and(false) == 1);
  CHECK(size_on_disk(scratch.folder()) == 3);
  CHECK(stage_and(true) == 1);
  CHECK(read_file(scratch / "out/new") == "new");
  CHECK(read_file(scratch / "out.data") == "side");
  CHECK(size_on_disk(scratch.folder()) == 7);
}

}  // namespace graphmill
