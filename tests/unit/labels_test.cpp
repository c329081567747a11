#include "formats/text/labels.h"

#include "ir/attribute.h"
#include "unit/testing.h"

namespace graphmill {
namespace {

Texts labels_in(std::string_view content) { return read_labels(Scratch().write("labels.txt", content)); }

TEST_CASE("labels are read beside their numbers, in whatever order") {
  for (const char* content : {
           "[\"zero\", \"one, it's\", \"two\"]",
           "['zero', \"one, it's\", 'two']",
           "[[\"two\", 2], [\"zero\", 0], [\"one, it's\", 1]]",
           "[(0, 'zero'), (1, 'one, it\\'s'), (2, 'two')]",
           "{0: 'zero',\n 1: \"one, it's\",\n 2: 'two'}",
           "{\"two\": 2, \"zero\": 0, \"one, it's\": 1}",
           "{\"label2id\": {\"zero\": 0, \"one, it's\": 1, \"two\": 2}}",
           "0,zero\n1,\"one, it's\"\n2,two\n",
           "id;name\r\n2;two\r\n0;zero\r\n1;one, it's\r\n",
           "zero\t1\none, it's\t2\ntwo\t3",
           "Digits,\nindex,mid,display_name,\n0.0,/m/0,zero,\n,,,\n1.0,/m/1,\"one, it's\",\n2.0,/m/2,two,",
           "0, zero\n1, one, it's\n2, two",
           "0: zero\n1: one, it's\n2: two",
           "0 zero\n1 one, it's\n2 two",
       }) {
    CAPTURE(content);
    CHECK(labels_in(content) == Texts{"zero", "one, it's", "two"});
  }
}

TEST_CASE("labels that only look numbered or listed are left whole") {
  for (const Texts& labels :
       {Texts{"1 star", "2 stars"}, {"0 km", "1 km"}, {"2", "0", "1"}, {"[PAD]", "[UNK]"}, {"tench, Tinca", "cat, 9"}})
    CHECK(labels_in(fmt::to_string(fmt::join(labels, "\n"))) == labels);
}

TEST_CASE("a table that does not say which column has the labels is refused") {
  CHECK_THROWS_WITH(labels_in("0,n01,tench\n1,n02,goldfish"), ContainsSubstring("it has 3 columns"));
}

TEST_CASE("numbers that do not count the classes are refused") {
  for (const char* content :
       {"1,person\n2,bicycle\n4,motorcycle", "{\"cat\": 0, \"dog\": 0}", "[[\"a\", 0], [\"b\", 5]]"})
    CHECK_THROWS_WITH(labels_in(content), ContainsSubstring("numbered, but not from 0"));
}

}  // namespace
}  // namespace graphmill
