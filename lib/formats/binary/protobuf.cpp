#include "formats/binary/protobuf.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include "support/error.h"
#include "support/text.h"

namespace graphmill::wire {

std::string essence(std::string_view head) {
  std::string kept;
  for (const std::string_view line : split_text(head, '\n')) {
    std::ranges::copy_if(line.substr(0, line.find('#')), std::back_inserter(kept),
                         [](char c) { return c > ' ' && c <= '~'; });
  }
  return kept;
}

void parse_text(const std::string& text, google::protobuf::Message& message, std::string_view description,
                Coverage schema) {
  constexpr int deepest = 256;
  struct FirstError : google::protobuf::io::ErrorCollector {
    void RecordError(int line, int /*column*/, absl::string_view message) override {
      if (text.empty()) text = fmt::format("line {}: {}", line + 1, printable(message));
    }
    std::string text;
  } error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(deepest);
  parser.AllowUnknownField(schema == Coverage::Partial);
  if (!parser.ParseFromString(text, &message))
    fail("this is not valid {} in protobuf's text format: {}", description, error.text);
}

}  // namespace graphmill::wire
