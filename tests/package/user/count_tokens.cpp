// Prints how many tokens a text has, with no compiler.

#include <weft/text.h>

#include <iostream>

int main(int count, char** arguments) try {
  if (count != 3) return 2;
  std::cout << weft::text::Tokenizer::load(arguments[1]).encode(arguments[2]).ids.size() << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
