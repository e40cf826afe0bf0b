#include "support/code_listing.h"

#include <fmt/format.h>

#include <fstream>

namespace weft::testing {
namespace {

const char* const folder = std::getenv("WEFT_CODE_LISTINGS");

}  // namespace

bool lists_code() { return folder != nullptr; }

void list_code(const std::string& name, const Graph& graph, CompileOptions options) {
  for (const std::string target : {"x86-64-v3", "x86-64-v4-bf16", "cuda", "opencl"}) {
    const bool is_cpu = target.starts_with("x86");
    options.target = is_cpu ? "cpu" : target;
    options.cpu = is_cpu ? target : "";
    const Stage stage = is_cpu ? Stage::kernel : target == "cuda" ? Stage::cuda : Stage::opencl;
    std::ofstream file(std::filesystem::path(folder) / fmt::format("{}.{}", name, target), std::ios::app);
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file << inspect(graph, stage, options);
  }
}

}  // namespace weft::testing
