#include <unistd.h>

#include <cmath>
#include <future>
#include <thread>

#include "support/log.h"
#include "support/parallel.h"
#include "support/platform/processes.h"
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

TEST_CASE("of several parallel jobs that fail, the first in order is reported") {
  const auto work = [](int64_t i) {
    if (i == 3) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    require(i < 3, "job {} failed", i);
  };
  CHECK_THROWS_WITH(parallel_for(100, work), "job 3 failed");
}

TEST_CASE("what would steer a terminal or break XML is spelled byte by byte") {
  CHECK(printable("\xc2\x9b") == R"(\xc2\x9b)");                               // CSI
  CHECK(printable(std::string{'\xe2', '\x80', '\xae'}) == R"(\xe2\x80\xae)");  // right-to-left override
  CHECK(quote("\xef\xbf\xbf") == R"("\xef\xbf\xbf")");
  CHECK(printable("\u00a0\u05d0\ufffd") == "\u00a0\u05d0\ufffd");
  CHECK(well_formed("\n\xc2\x9b\xff") == "\n\xc2\x9b\\xff");
}

TEST_CASE("each log has its own sink, which gets every message as it is") {
  std::vector<std::pair<Log::Level, std::string>> seen;
  const Log log([&](Log::Level level, const std::string& message) { seen.emplace_back(level, message); });
  log.detail("{}", "{} %v");
  Log().info("dropped");
  Log(Log::Sink()).info("dropped");
  Log(log).warn("{} left", 2);
  CHECK(seen == decltype(seen){{Log::Level::Detail, "{} %v"}, {Log::Level::Warning, "2 left"}});
  CHECK_THROWS_WITH(Log([](Log::Level, const std::string&) { fail("stop"); }).info("x"), "stop");
}

TEST_CASE("a child process gives its output and how it ended") {
  const Scratch scratch;
  scratch.write("here", "out ");
  const auto result = platform::run_process({"sh", "-c", "cat here; printf err >&2; exit 3"}, scratch.folder());
  CHECK(result.status == 3);
  CHECK(result.output == "out err");
  CHECK(platform::run_process({"sh", "-c", "kill -ALRM $$"}).is_timed_out());
  CHECK(platform::run_process({scratch / "absent"}).is_program_missing());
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
  const std::string vast(1'000'000, 'a');  // comparing two of these would take an hour
  CHECK_THAT(unknown_name("value", vast + "b", std::vector{vast}), !ContainsSubstring("did you mean"));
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

TEST_CASE("an output that cannot be closed is an error") {
  const Scratch scratch;
  const auto write = [&] {
    const int next_descriptor = ::dup(STDERR_FILENO);
    ::close(next_descriptor);
    const OutputFile file(scratch / "out");
    ::close(next_descriptor);
  };
  CHECK_THROWS_WITH(write(), ContainsSubstring("cannot write"));
}

TEST_CASE("a stage that is being made survives the sweeps of others") {
  const Scratch scratch;
  const auto write_often = [&](const char* name) {
    for (int i = 0; i < 200; ++i) replace_file(scratch / name, std::to_string(i));
  };
  auto other = std::async(std::launch::async, write_often, "a");
  write_often("b");
  other.get();
  CHECK(read_file(scratch / "a") + read_file(scratch / "b") == "199199");
  CHECK(std::distance(std::filesystem::directory_iterator(scratch.folder()), {}) == 2);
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
