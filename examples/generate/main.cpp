// Answers several questions at once with a chat model:
//
//     generate SmolLM2-135M-Instruct "Why does bread rise?" "What is a loom?"

#include <weft/models.h>
#include <weft/text.h>

#include <iostream>

using namespace weft;

int main(int argc, char** argv) try {
  if (argc < 3 ||
      std::any_of(argv, argv + argc, [](std::string_view word) { return word.starts_with("--"); }))
    throw Error("usage: generate MODEL QUESTION...; for options, use `weft generate`");
  text::Engine engine(models::compile(models::load(argv[1]), {.sequences = 4}));
  const std::vector<std::string> questions(argv + 2, argv + argc);
  for (const std::string& question : questions)
    engine.add(engine.tokenizer().encode_chat({{"user", question}}), {.max_tokens = 200});

  std::vector<std::string> answers(questions.size());
  while (!engine.is_idle())
    for (const text::Update& update : engine.step()) answers[update.sequence] += update.text;
  for (size_t i = 0; i < questions.size(); ++i)
    std::cout << "> " << questions[i] << '\n' << answers[i] << "\n\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
