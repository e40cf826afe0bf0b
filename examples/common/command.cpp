#include "command.h"

#include <CLI/CLI.hpp>

namespace example {

std::vector<Flag> Settings::flags(const std::vector<Flag>& more) {
  std::vector<Flag> all{{"--device", &device, "cpu, cuda, hip or opencl"},
                        {"--precision", &precision, "Of matmuls and convolutions: f32, bf16 or f16"},
                        {"--epochs", &epochs, "Passes over the training set"},
                        {"--batch", &batch, "Examples in a step"},
                        {"--lr", &lr, "The first learning rate"},
                        {"--seed", &seed, "For the first weights and the order of the examples"}};
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

weft::JitOptions Settings::jit_options() const {
  weft::JitOptions options{.compile = {.target = device}};
  if (precision == "bf16" || precision == "f16")
    options.compile.mixed_precision = precision == "f16" ? weft::f16 : weft::bf16;
  else if (precision != "f32")
    throw weft::Error("the precision must be f32, bf16 or f16, not " + precision);
  return options;
}

weft::optim::GradientOptions Settings::gradient_options(weft::optim::GradientOptions others) const {
  if (precision == "f16") others.loss_scaling = weft::optim::LossScaling{};
  return others;
}

int run(int argc, char** argv, const std::string& description, const std::vector<Flag>& flags,
        const std::function<void()>& work) try {
  CLI::App app(description);
  app.option_defaults()->always_capture_default();
  for (const Flag& flag : flags) {
    CLI::Option* option =
        std::visit([&](auto* value) { return app.add_option(flag.name, *value, flag.help); }, flag.value);
    option->required(!flag.name.starts_with('-'));
    if (std::holds_alternative<int64_t*>(flag.value)) option->check(CLI::Range(1, 1 << 30));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  work();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s: %s\n", std::filesystem::path(argv[0]).filename().c_str(), error.what());
  return 1;
}

}  // namespace example
