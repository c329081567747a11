#include "formats/json/node.h"

#include "formats/json/writer.h"
#include "formats/text/text_file.h"
#include "support/text.h"
#include "unit/testing.h"

namespace graphmill {
namespace {

using namespace std::string_view_literals;

JsonNode parse(std::string_view text) { return JsonNode::parse(text, "f.json", ExitStatus::BadUsage); }

}  // namespace

TEST_CASE("text is decoded however it was saved") {
  const std::string expected = "a\n\xc3\xa9\xf0\x9f\x98\x80\n";
  CHECK(decode_text("\xef\xbb\xbf\x61\r\n\xc3\xa9\xf0\x9f\x98\x80\r") == expected);
  CHECK(decode_text("\xff\xfe\x61\0\r\0\n\0\xe9\0\x3d\xd8\0\xde\n\0"sv) == expected);
  CHECK(decode_text("\0a\0\n\0\xe9\xd8\x3d\xde\0\0\n"sv) == expected);
  CHECK_THROWS_WITH(decode_text("a\ncaf\xe9"), ContainsSubstring("line 2 is not UTF-8"));
  CHECK_THROWS_WITH(decode_text("ab\r\r\n\0"sv), ContainsSubstring("line 3 is not UTF-8"));
  CHECK_THROWS_WITH(decode_text("\xff\xfe\x3d\xd8\x61\0"sv), ContainsSubstring("nor whole UTF-16"));
  CHECK(decode_text("\xfe\xff").empty());
}

TEST_CASE("JSON is read as people type it") {
  const JsonNode root = parse(R"({ // a comment, with "quotes"
    "Skip-Pass": ["a,]", "// b",], /* another */ "size": " 12", "on": "TRUE", "none": null,
    "numbers": [9223372036854775807, 18446744073709551615, 1e3, 0.1, -Infinity, "NaN"], })");
  root.check_keys({"skip_pass", "size", "on", "none", "numbers"});
  CHECK(map(root["skip_pass"].items(), [](auto& item) { return item.string(); }) ==
        std::vector<std::string>{"a,]", "// b"});
  CHECK(root["size"].integer() == 12);
  CHECK(root["on"].boolean());
  CHECK(!root.find("none"));
  const auto numbers = root["numbers"].items();
  CHECK(numbers[0].integer() == INT64_MAX);
  CHECK(numbers[1].unsigned_integer() == UINT64_MAX);
  CHECK_THROWS_AS(numbers[1].integer(), Error);
  CHECK(numbers[2].integer() == 1000);
  CHECK(numbers[3].real() == 0.1);
  CHECK(numbers[4].real() == -HUGE_VAL);
  CHECK(std::isnan(numbers[5].real()));
}

TEST_CASE("JSON errors give the place") {
  const JsonNode root = parse("{\"jobs\": [\n  {}, {\"sise\": 2.5}]}");
  const JsonNode job = root["jobs"].items()[1];
  CHECK_THROWS_WITH(job["sise"].integer(),
                    "f.json:2:8: jobs[1].sise: expected a whole number of at most 64 bits, not 2.5");
  CHECK_THROWS_WITH(job.check_keys({"size"}), ContainsSubstring("did you mean \"size\"?"));
  CHECK_THROWS_WITH(job["size"], "f.json:2:7: jobs[1]: the key \"size\" is missing");
  CHECK_THROWS_WITH(job.blame([] { fail("no"); }), "f.json:2:7: jobs[1]: no");
  CHECK_THROWS_WITH(parse("{\"a\": 1,\n \"a\": 2}"), ContainsSubstring("f.json:2:2: the key \"a\" is given twice"));
  CHECK_THROWS_WITH(parse(R"({"a": 1, "A": 2})")["a"], ContainsSubstring("given twice"));
  CHECK_THROWS_WITH(parse(std::string(100'000, '[')), ContainsSubstring("nested more than 512"));
  for (const char* text : {"[1 2]", "[,]", "[1,,]", "{\"a\":,}", "[1true]", "[\"a", "[1] /* ", "{a: 1}", "// only"}) {
    CHECK_THROWS_WITH(parse(text), ContainsSubstring("f.json:1:") && ContainsSubstring("not valid JSON"));
  }
}

TEST_CASE("JSON strings and numbers read back exactly") {
  std::string ascii;
  for (int code = 0; code < 128; ++code) ascii += static_cast<char>(code);
  CHECK(parse(Json(ascii).dump()).string() == ascii);
  for (const double number : random_bits(DType::Float64, {1000}).values<double>()) {
    if (!std::isnan(number)) REQUIRE(parse(Json(number).dump()).real() == number);
  }
}

TEST_CASE("JSON is written in order, with any bytes") {
  Json json = Json::object();
  json.set("z", "\"\\\n\x01\xff").set("a", std::vector<double>{1, -0.0, 1e-7, NAN}).set("b", true).set("c", {});
  CHECK(json.dump() == R"({"z": "\"\\\n\u0001\\xff", "a": [1.0, -0.0, 1e-07, "NaN"], "b": true, "c": null})"
                       "\n");
  const std::string long_text = json.set("long", iota(0, 200)).dump();
  CHECK(parse(long_text)["long"].items()[199].integer() == 199);
  const auto lines = split_text(long_text, '\n');
  CHECK(std::ranges::max(lines, {}, &std::string_view::size).size() <= 120);
  CHECK(lines.size() < 20);
}

}  // namespace graphmill
