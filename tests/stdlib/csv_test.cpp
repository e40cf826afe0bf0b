#include <fmt/ranges.h>
#include <zlib.h>

#include "runtime/expect.h"
#include "support/temporary.h"
#include "weft/data.h"

using namespace weft;
using namespace weft::data;
using namespace weft::testing;
using namespace std::string_literals;

namespace {

/// As "a: 1 2; b: x -", where "-" is a missing text.
std::string spelled(const Table& table) {
  std::vector<std::string> columns;
  for (const Column& column : table.columns) {
    std::string text = column.name + ":";
    for (const double cell : column.values.to_vector<double>())
      text += " " + (!column.is_text() ? fmt::to_string(cell)
                     : cell < 0        ? "-"
                                       : column.categories[static_cast<size_t>(cell)]);
    columns.push_back(text);
  }
  return fmt::to_string(fmt::join(columns, "; "));
}

std::string utf16(std::u16string_view text, bool is_big_endian) {
  std::string bytes;
  for (const char16_t unit : text)
    for (const bool is_high : {is_big_endian, !is_big_endian})
      bytes += static_cast<char>(is_high ? unit >> 8 : unit);
  return bytes;
}

std::string utf32(std::u32string_view text, bool is_big_endian) {
  std::string bytes;
  for (const char32_t letter : text)
    for (int byte = 0; byte < 4; ++byte)
      bytes += static_cast<char>(letter >> 8 * (is_big_endian ? 3 - byte : byte));
  return bytes;
}

struct Sample {
  std::string contents, expected;
  CsvOptions options;
};

}  // namespace

TEST_CASE("one table, saved in many ways") {
  for (const std::string& contents : {
           "a,é\n1.5,x\n-2,y\n"s,
           "a,é\r\n1.5,x\r\n-2,y"s,
           "a,é\r1.5,x\r-2,y\r"s,
           "a,é\r\r\n1.5,x\r\r\n-2,y\r\r\n\x1a"s,
           "a;é\n1,5;x\n-2;y\n"s,
           "a\té\n1,5\tx\n-2,0\ty\n"s,
           "a|é\n15e-1|x\n−2|y\n"s,
           "\"a\",\"é\"\n\"1,5\",\"x\"\n\"-2\",\"y\"\n"s,
           " a , é \n +1.5 , \"x\" \n -2 , y \n"s,
           "\xEF\xBB\xBF\"a\",é\n1.5,x\n-2,y\n"s,
           "a,\xE9\n1.5,x\n-2,y\n"s,
           utf16(u"\uFEFFa\té\r\n1.5\tx\r\n-2\ty\r\n", false),
           utf16(u"\uFEFFa,é\n1.5,x\n-2,y\n", true),
           utf16(u"a,é\n1.5,x\n-2,y\n", false),
           utf16(u"a,é\n1.5,x\n-2,y\n", true),
           utf32(U"\uFEFFa,é\n1.5,x\n-2,y\n", false),
           utf32(U"\uFEFFa,é\n1.5,x\n-2,y\n", true),
           "A title that is longer than what is looked at first\na,é\n1.5,x\n-2,y\n"s,
           "A title that is longer than what is looked at first\na,\xE9\n1.5,x\n-2,y\n"s,
           "\n\na,é\n\n1.5,x\n  \n-2,y\n\n,\n"s,
           "a,é,\n1.5,x,\n-2,y,\n"s,
           "a,é\n1.5,x,\n-2,y,\n"s,
           "sep=;\na;é\n1.5;x\n-2;y\n"s,
           "Measurements\n\na,é\n1.5,x\n-2,y\n"s,
           "Measurements,\n,\na,é\n1.5,x\n-2,y\n"s,
           "One\nTwo\nThree\nFour\na,é\n1.5,x\n-2,y\n"s,
           "Report, 2024, final\na;é\n1,5;x\n-2,0;y\n"s,
           "Report, 2024, final\na,é\n1.5,x\n-2,y\n"s,
           "# made by a script, today\n# a,é\n1.5,x\n-2,y\n"s,
       }) {
    INFO(contents);
    CHECK(error_of([&] { CHECK(spelled(parse_csv(contents)) == "a: 1.5 -2; é: x y"); }) ==
          "nothing was thrown");
  }
}

TEST_CASE("cells, headers and single columns") {
  const Sample samples[] = {
      {"1,2\n3,4\n", "0: 1 3; 1: 2 4"},
      {"1,5;2,5\n3,5;4,5\n", "0: 1.5 3.5; 1: 2.5 4.5"},
      {"1.0e+00  2\n 3 4\n", "0: 1 3; 1: 2 4"},
      {"5.1,setosa\n4.9,virginica\n", "0: 5.1 4.9; 1: setosa virginica"},
      {"Title\n1.5,2\n3,4\n", "0: 1.5 3; 1: 2 4"},
      {"a,b\n", "a:; b:"},
      {"kind\ncat\ndog\nNA\ncat\ndog\ncat\n", "kind: cat dog - cat dog cat"},
      {"#f00,255\n#0f0,0\n", "0: #f00 #0f0; 1: 255 0"},
      {"#id,city\nA1,Bern\n", "#id: A1; city: Bern"},
      {"ann,NA\nbob,3\n", "0: ann bob; 1: nan 3"},
      {"Title,\n,\n1.5,2\n3,4\n", "0: 1.5 3; 1: 2 4"},
      {"id,2020\n7,5\n", "id: 7; 2020: 5"},
      {"a,b\nx,1\nTotal,1\n\nSource: here\n", "a: x; b: 1", {.skip_footer = 2}},
      {"name,city\nAda,Bern\n", "name: Ada; city: Bern"},
      {"y,n\nn,n\ny,y\n", "0: y n y; 1: n n y"},
      {",0,1\n0,0.5,1.5\n1,2.5,3.5\n", ": 0 1; 0: 0.5 2.5; 1: 1.5 3.5"},
      {"a,b\n1,x\n,\nNA,?\n2,x\n", "a: 1 nan nan 2; b: x - - x"},
      {"a,b\n1,\n2,\n", "a: 1 2; b: nan nan"},
      {"a,b\nTRUE,inf\nfalse,-1e999\n", "a: 1 0; b: inf -inf"},
      {"a,b\n\"x,\"\"y\"\"\r\nz\",5\" nail\n", "a: x,\"y\"\nz; b: 5\" nail"},
      {"id,tags\n1,a;b\n2,c;d\n", "id: 1 2; tags: a;b c;d"},
      {"a;b\n1.234,5;1.234\n", "a: 1234.5; b: 1234"},
      {"a,b\n\"1,234.5\",\"1,234\"\n", "a: 1234.5; b: 1234"},
      {"a;b\n1,234;1 234\n", "a: 1.234; b: 1234"},
      {"x\n1\n1\n\n1\n\n", "x: 1 1 nan 1"},
      {"1\n\n2\n\n3\n", "0: 1 2 3"},
      {"Title\n\nx\n1\n2\n", "x: 1 2"},
      {"x\n1,5\n2\n3,5\n4,5\n", "x: 1.5 2 3.5 4.5"},
      {"city\nNew York\nSan Jose\n", "city: New York San Jose"},
      {utf16(u"\uFEFFa,b\n1,\U0001F600\n", false), "a: 1; b: \U0001F600"},
      {utf16(u"1\n2\n3\n", false), "0: 1 2 3"},
      {utf16(u"é\tb\r\n1\t2\r\n", false), "é: 1; b: 2"},
      {utf16(u"à\r\n1\r\n", true), "à: 1"},
      {"a,b\n1,caf\xE9", "a: 1; b: café"},
      {"a,\x80\n1,2\n", "a: 1; €: 2"},
      {"a,\x93\xFA\n1,2\n", "a: 1; 日: 2", {.encoding = "SHIFT_JIS"}},
      {"a,b\n-0,-0\n1.5,1\n", "a: -0 1.5; b: 0 1"},
      {"\xE0,b\n1,2\n", "\u0430: 1; b: 2", {.encoding = "WINDOWS-1251"}},
      {"x\n1,5\n2,5\n", "x: 1.5 2.5", {.decimal = ','}},
      {"x\n1,5\n2,5\n", "0: 1 2; 1: 5 5", {.delimiter = ','}},
      {"0,1\n0.5,1.5\n", "0: 0.5; 1: 1.5", {.header = true}},
      {"Sales, 2024\na,b\n1,2\n", "a: 1; b: 2", {.skip_lines = 1}},
      {"zip,b\n01234,-\n99,3\n", "zip: 01234 99; b: nan 3", {.missing = {"-"}, .text_columns = {"zip"}}},
  };
  for (const Sample& sample : samples) {
    INFO(sample.contents);
    CHECK(error_of([&] { CHECK(spelled(parse_csv(sample.contents, sample.options)) == sample.expected); }) ==
          "nothing was thrown");
  }
}

TEST_CASE("what is ambiguous or broken is named with its line") {
  const Sample samples[] = {
      {"", "the file holds no table"},
      {"\n \n", "the file holds no table"},
      {"a,b\n1,2\n3\n4,5\n", "line 3: it has 1 cell, but the table has 2 columns"},
      {"a,b\n\"x\ny\",2\n3,4,5\n6,7\n", "line 4: it has 3 cells"},
      {"1,2\n1,2,3\n4,5,6\n",
       "line 1: it has 2 cells, but the table has 3 columns; if it is not part of the table, set "
       "`skip_lines`"},
      {"a,b\n1,2,3\n4,5,6\n", "line 1: it has 2 cells"},
      {"a,b\n1,2\n3,\"x\n4,5\n", "line 3: a quote is opened and never closed"},
      {"a,b\n1,\"x\"y\n", "line 2: text follows the closing quote"},
      {"a,b\n1,2\n3,oops\n5,6\n", "line 3: the column 'b' has 'oops' among numbers"},
      {"a,b\nkg,cm\n1,2\n3,4\n", "line 2: the column 'a' has 'kg' among numbers"},
      {"a;b\n1.5;2\n3;4,5\n", "line 3: '4,5' has a decimal comma, but '1.5' on line 2 has a decimal point"},
      {"a\tb\n1\t1,234\n", "line 2: the comma in '1,234' may mark decimals or thousands; set `decimal`"},
      {"x\n1,5\n2,5\n", "line 2: '1,5' may be one number with a decimal comma, or two numbers below a title"},
      {"a,b;c\nx,y;z\n", "line 1: both ';' and ',' may be the delimiter"},
      {"0,1,2\n0.5,1.5,2.5\n", "line 1: its numbers count up, so they may be names or data; set `header`"},
      {"country,2020,2021\nChile,5,9\n", "line 1: its numbers count up"},
      {"#DIV/0!,2,3\n4,5,6\n", "line 1: it is mostly numbers, so '#DIV/0!' may be a name or a faulty value"},
      {"a,b\nx,1\ny,2\nTotal,3\n", "line 4: it may be a row of totals; set `skip_footer`"},
      {"100 200\n300 400\n", "line 1: its spaces may part columns or groups of thousands"},
      {"0,1,2\n5,9,3\n", "line 1: its numbers count up"},
      {"w,ids\n3.142,\"1,2\"\n", "line 2: the point in '3.142' may mark decimals or thousands"},
      {"a,b,a\n1,2,3\n", "line 1: the columns 1 and 3 are both named 'a'"},
      {"a,é\n1,\xE9\n", "line 2: the text is not valid UTF-8"},
      {"first,second\n1,\0\n"s, "line 2: there is a zero byte"},
      {utf16(u"\uFEFFa\n1", false) + "x", "line 2: the text is not valid UTF-16"},
      {"a\n1\n", "there is no encoding named 'runes'", {.encoding = "runes"}},
      {"a\n" + std::string(50'000, '\n') + "\x93\n",
       "line 50002: the text is not valid",
       {.encoding = "SHIFT_JIS"}},
      {"é\n" + std::string(50'000, '\n') + "\xE9\n", "line 50002: the text is not valid UTF-8"},
      {"PK\3\4", "this is a workbook"},
      {"price\n1\n", "there is no column 'prise'; did you mean 'price'?", {.text_columns = {"prise"}}},
  };
  for (const Sample& sample : samples)
    check_error(sample.expected, [&] { parse_csv(sample.contents, sample.options); });
}

TEST_CASE("a table becomes tensors without losing a value") {
  const Table table = parse_csv(",x,id,kind\nr1,0.5,9007199254740993,dog\nr2,,2,cat\n");
  const auto [inputs, targets] = table.dataset("kind", f64);
  CHECK(inputs.type() == TensorType{f64, {2, 2}});
  CHECK(targets.to_vector<int>() == std::vector{1, 0});
  CHECK(table.tensor({"id"}, i64).get(0).as<int64_t>() == 9007199254740993);
  check_error("line 2: the column 'kind' has the text 'dog' where numbers are needed",
              [&] { table.dataset("id"); });
  check_error("line 3: the column 'x' is the target, but has a missing value", [&] { table.dataset("x"); });
  check_error("line 2: the column 'x' has 0.5, which i64 cannot hold", [&] { table.tensor({"x"}, i64); });
  check_error("which i32 cannot hold", [&] { table.tensor({"id"}, i32); });
  check_error("which f16 cannot hold", [&] { table.tensor({"id"}, f16); });
}

TEST_CASE("a large table keeps every cell in its place") {
  constexpr int rows = 150, columns = 70;
  std::string text = "kind";
  for (int column = 0; column < columns; ++column) text += fmt::format(";ç{}", column);
  std::vector<double> expected;
  for (int row = 0; row < rows; ++row) {
    text += fmt::format("\nk{}", 9 - row % 10);
    expected.push_back(9 - row % 10);
    for (int column = 0; column < columns; ++column) {
      const bool has_half = row == 2 * column + 20;
      text += fmt::format(";{}{}", row * columns + column, has_half ? ",5" : "");
      expected.push_back(row * columns + column + (has_half ? 0.5 : 0));
    }
  }
  const Table table = parse_csv(text);
  std::vector<std::string> names = table.numeric_names({"kind"});
  names.insert(names.begin(), "kind");
  CHECK((table.tensor(names).to_vector<double>() == expected));
  CHECK(table["ç64"].values.dtype() == f64);
  CHECK(table["ç65"].values.dtype() == i64);
}

TEST_CASE("names and categories may have another letter case, where only one fits") {
  const std::vector<ColumnInfo> wanted{{"größe"}, {"Ort", {"Köln", "mW", "MW", "NA"}}};
  const Table table = parse_csv("ORT,GRÖSSE\nKÖLN,1\nmW,2\nMW,3\nmw,4\nNA,5\nBonn,6\n", options_for(wanted));
  CHECK(table.matched(wanted).to_vector<int>() == std::vector{1, 0, 2, 1, 3, 2, 4, -1, 5, 3, 6, -1});
  CHECK(table.dataset("ort").inputs.shape() == Shape{6, 1});

  const Table twins = parse_csv("ab,AB,c\n1,2,3\n");
  CHECK(twins.tensor({"AB", "ab", "C"}).to_vector<int>() == std::vector{2, 1, 3});
  check_error("there is no column 'Ab'", [&] { twins["Ab"]; });
  check_error("there is no column 'C'", [&] { twins.matched({{"c"}, {"C"}}); });
}

TEST_CASE("a column knows whether it was written as true and false") {
  const Table table = parse_csv("a,b,c\nTrue,1,true\nNA,0,0\nFALSE,1,false\n");
  CHECK(table["a"].is_boolean);
  CHECK_FALSE(table["b"].is_boolean);
  CHECK_FALSE(table["c"].is_boolean);
}

TEST_CASE("a file may be compressed, within a limit") {
  const TemporaryFolder folder;
  const auto path = folder / "table.csv.gz";
  gzFile file = gzopen(path.c_str(), "wb");
  for (int row = 0; row < 50'000; ++row) gzputs(file, "1.5,2\n");
  gzclose(file);
  CHECK(read_csv(path).rows() == 50'000);
  check_error("table.csv.gz: the file holds more than the limit of 1000 bytes",
              [&] { read_csv(path, {.max_bytes = 1000}); });
  resize_file(path, file_size(path) - 5);
  check_error("the gzip data is truncated", [&] { read_csv(path); });
  check_error("absent.csv: cannot read the file", [&] { read_csv(folder / "absent.csv"); });
}

TEST_CASE("a name is found however its accents are stored") {
  CHECK(NameIndex(std::vector<std::string>{"tea", "caf\u00E9"}).find("cafe\u0301") == 1);
}

TEST_CASE("a category that is spelled like a gap is one only in its own column") {
  const std::vector<ColumnInfo> wanted{{"region", {"EU", "NA"}}, {"plan", {"a", "b"}}, {"age"}};
  const Tensor rows =
      parse_csv("region,plan,age\nNA,NA,NA\nEU,b,3\n", options_for(wanted)).matched(wanted, f64);
  CHECK(fmt::to_string(fmt::join(rows.to_vector<double>(), " ")) == "1 nan nan 0 1 3");
}
