#pragma once

// The figures and phrases that every format of a report shares. Names in them are still the model's own
// bytes.

#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/report.h"

namespace weft::cli {

inline constexpr std::array<std::pair<std::string_view, Stage>, 10> stage_names{
    {{"graph", Stage::graph},
     {"autodiff", Stage::autodiff},
     {"optimized", Stage::optimized},
     {"fused", Stage::fused},
     {"kernel", Stage::kernel},
     {"llvm", Stage::llvm},
     {"asm", Stage::assembly},
     {"cuda", Stage::cuda},
     {"opencl", Stage::opencl},
     {"hip", Stage::hip}}};

std::string_view name_of(Stage stage);
std::string_view name_of(Report::Data::Role role);
std::string_view name_of(Report::Operand::Space space);

/// "256 bytes", "1.50 MiB".
std::string bytes_text(double bytes);
/// "12", "11.7 M", or with a unit "3.63 GFLOP".
std::string count_text(double count, std::string_view unit = {});
/// "412 µs", "1.25 ms".
std::string time_text(double seconds);
/// "1 kernel", "2 kernels".
std::string counted(uint64_t count, std::string_view noun);

/// The variables of one role, added up.
struct Totals {
  Totals(const Report& report, Report::Data::Role role);
  Totals& operator+=(const Totals& other);

  uint64_t tensors = 0, elements = 0, bytes = 0;
};

/// That of its kernel, or "library call", "copy", "loop" or "branch".
std::string kind_of(const Report& report, const Report::Step& step);
/// Its name, and a loop's trips.
std::string title_of(const Report::Step& step);
/// Its name, with a prime if it is a gradient, and a remark if its arithmetic is elsewhere.
std::string title_of(const Report::Op& op);
/// The ops that say what a step is for: those that do more than index, or else all.
std::vector<const Report::Op*> main_ops(const Report::Step& step);
/// Their titles, as in "matmul, add x2, relu".
std::string ops_text(const Report::Step& step);
/// The type of its first result, and how many more it has.
std::string result_text(const Report::Step& step);
/// The target, or each level that an artifact has code for.
std::string targets_text(const Report& report);
/// Its tasks or blocks, and its scratch.
std::string grid_text(const Report& report, const Report::Kernel& kernel);
/// Its share of a profiled entry's time, its calls and its rates.
std::string speed_text(const Report::Program& program, const Report::Step& step);
/// The name of the port or the variable, or the offset in the arena.
std::string name_of(const Report& report, const Report::Program& program, const Report::Operand& operand);
/// "reads", "writes" or "uses".
std::string_view verb_of(const Report::Operand& operand);

/// Why a step and another that it reads from, or that reads from it, are two kernels.
struct Refusal {
  size_t other;
  std::string reason;

  bool operator==(const Refusal&) const = default;
};
/// By step.
std::vector<std::vector<Refusal>> refusals_of(const Report::Program& program);

}  // namespace weft::cli
