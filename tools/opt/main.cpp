// weft-opt: runs passes on graph text and prints the result, for tests and for work on the compiler.

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/CommandLine.h>

#include <cstdio>

#include "weft/codegen/configure.h"
#include "weft/codegen/passes.h"
#include "weft/runtime/files.h"

namespace {

using namespace weft;
namespace cl = llvm::cl;

using codegen::Pass;

constexpr llvm::StringLiteral separator = "// -----";

/// The parts between separators, each behind as many empty lines as precede it, so that errors name the
/// file's own lines.
std::vector<std::string> split_cases(llvm::StringRef text) {
  std::vector<std::string> cases;
  size_t lines = 0;
  for (const llvm::StringRef part : llvm::split(text, separator)) {
    cases.push_back(std::string(lines, '\n') + part.str());
    lines += part.count('\n');
  }
  return cases;
}

/// Prints an error in its place among the output.
void report(const std::exception& error) {
  std::fflush(stdout);
  std::fprintf(stderr, "error: %s\n", error.what());
}

int run(int argc, char** argv) {
  cl::OptionCategory category("weft-opt options");
  cl::opt<std::string> path(cl::Positional, cl::desc("FILE"), cl::init("/dev/stdin"), cl::cat(category));
  cl::opt<bool> split("split-input-file", cl::desc("Treat the parts between lines of '// -----' separately"),
                      cl::cat(category));
  cl::opt<bool> locations("print-locations", cl::desc("Print each op's source location"), cl::cat(category));
  cl::opt<std::string> target("target", cl::desc("cpu, cuda, hip or opencl"), cl::init("cpu"),
                              cl::cat(category));
  cl::opt<std::string> cpu("cpu", cl::desc("As CompileOptions::cpu"), cl::cat(category));
  cl::opt<std::string> weights("weights", cl::desc("The type for quantize-weights"), cl::init("unchanged"),
                               cl::cat(category));
  cl::opt<bool> unoptimized("no-optimize", cl::desc("As without CompileOptions::optimize"),
                            cl::cat(category));
  cl::opt<bool> unprepared("no-prepare-weights", cl::desc("As without CompileOptions::prepare_weights"),
                           cl::cat(category));
  cl::opt<bool> emit("emit", cl::desc("Print the loops of the kernels, by the schedules that they have"),
                     cl::cat(category));
  cl::list<const Pass*> passes(cl::desc("Passes, which run in the order given:"), cl::cat(category));
  for (const Pass& pass : codegen::all_passes())
    passes.getParser().addLiteralOption(pass.name, &pass, pass.summary);
  cl::HideUnrelatedOptions(category);
  if (!cl::ParseCommandLineOptions(argc, argv, "Runs passes on graph text.\n", &llvm::errs())) return 2;

  const std::optional<WeightType> weight_type = parse_weight_type(weights);
  if (!weight_type) fail("--weights: there is no type named '{}'", weights.getValue());
  const CompileOptions options{.target = target,
                               .cpu = cpu,
                               .weights = *weight_type,
                               .winograd = false,
                               .optimize = !unoptimized,
                               .prepare_weights = !unprepared};
  const std::string text = files::read(path.getValue());
  int status = 0;
  for (const std::string& part : split ? split_cases(text) : std::vector{text}) {
    try {
      codegen::Subject subject(ir::Module::parse(part, path), options);
      // Text has no weights, and a pass may look at them.
      for (ir::VariableOp variable : subject.module.op().getOps<ir::VariableOp>())
        subject.module.bind(variable, Variable::adopt(variable.getSymName().str(),
                                                      Tensor::zeros(ir::type_of(variable.getType()))));
      for (const Pass* pass : passes) {
        pass->run(subject);
        subject.module.verify();
      }
      for (const std::string& remark : subject.remarks) fmt::print("// {}\n", remark);
      fmt::print("{}", emit ? codegen::print_loops(subject.module, subject.target)
                            : subject.module.print(locations));
    } catch (const Error& error) {
      report(error);
      status = 1;
    }
  }
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    report(error);
    return 1;
  }
}
