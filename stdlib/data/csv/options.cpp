#include "weft/data/csv.h"
#include "weft/runtime/fail.h"

namespace weft::data {

void CsvOptions::set(const std::string& name, const std::string& value) {
  const auto expect = [&](bool holds, std::string_view form) {
    if (!holds) fail("the CSV option {}: expected {}, found '{}'", name, form, value);
  };
  if (name == "delimiter" || name == "decimal") {
    expect(value.size() == 1 || value == "tab" || value == "none", "one character, tab or none");
    (name == "decimal" ? decimal : delimiter) = value == "tab" ? '\t' : value == "none" ? '\n' : value[0];
  } else if (name == "header") {
    expect(value == "yes" || value == "no", "yes or no");
    header = value == "yes";
  } else if (name == "skip_lines" || name == "skip_footer") {
    expect(!value.empty() && value.size() < 10 && value.find_first_not_of("0123456789") == std::string::npos,
           "a count");
    (name == "skip_lines" ? skip_lines : skip_footer) = std::stoi(value);
  } else if (name == "missing") {
    missing.push_back(value);
  } else if (name == "text_columns") {
    text_columns.push_back(value);
  } else if (name == "encoding") {
    encoding = value;
  } else {
    fail(
        "there is no option '{}' for CSV; they are header, delimiter, decimal, skip_lines, skip_footer, "
        "missing, text_columns and encoding",
        name);
  }
}

}  // namespace weft::data
