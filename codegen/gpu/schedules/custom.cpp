#include "gpu/schedules/custom.h"

#include <fmt/format.h>

#include "gpu/print/language.h"
#include "weft/ir/custom_kernel.h"

namespace weft::codegen::gpu {
namespace {

/// The user has chosen.
struct Schedule {
  void members(ScheduleFields& /*fields*/) {}
};

std::optional<Schedule> choose(const KernelView& /*view*/, const Target& /*target*/) { return Schedule(); }

/// Narrow floats are their bits.
std::string_view c_type(DType dtype, const Target& target) {
  switch (dtype) {
    case f32: return "float";
    case f64: return "double";
    case i8: return target.level == "opencl" ? "char" : "signed char";
    case i16: return "short";
    case i32: return "int";
    case i64: return "int64";
    case u32: return "uint";
    case u64: return "uint64";
    default: return size_of(dtype) == 1 ? "uchar" : "ushort";
  }
}

/// The names by which the source knows its tensors. Fixed extents are constants to the device's compiler.
std::string declarations(ir::CustomCallOp call, const Target& target) {
  const std::string_view global = language_of(target.level).global;
  std::string text;
  int64_t axes = 0;
  const auto declare = [&](std::string_view side, std::string_view qualifier, mlir::ValueRange values) {
    for (auto [number, value] : llvm::enumerate(values)) {
      const std::string name = fmt::format("{}put{}", side, number);
      text += fmt::format("  typedef {0} {1}_t;\n  {2}{3}{1}_t* {1} = ({2}{3}{1}_t*){4}{5};\n",
                          c_type(ir::dtype_of(value), target), name, global, qualifier, side, number);
      std::vector<std::string> extents;
      for (const int64_t extent : ir::shape_of(value)) {
        extents.push_back(llvm::is_contained(call.getBounded(), axes)
                              ? fmt::format("(int64)in{}[{}]", call.getInputs().size(), axes)
                              : std::to_string(extent));
        ++axes;
      }
      if (!extents.empty())
        text += fmt::format("  const int64 {}_shape[] = {{{}}};\n", name, fmt::join(extents, ", "));
    }
  };
  declare("in", "const ", call.getInputs());
  declare("out", "", call.getResults());
  return text;
}

Grid emit(const KernelView& view, KernelBuilder& kernel, const Schedule& /*schedule*/) {
  auto call = llvm::cast<ir::CustomCallOp>(view.dominant.front());
  const auto implementation = ir::Implementation::of(call.getImplementation());
  // The device's compiler then counts lines as the user does.
  const auto attach = [&](llvm::StringRef marker, std::string_view before, std::string_view part,
                          std::string_view text) {
    kernel.function()->setAttr(
        marker, kernel.builder().getStringAttr(fmt::format("{}\n#line 1 \"{}.{}\"\n{}\n#line 1 \"weft\"\n",
                                                           before, call.getKernel().str(), part, text)));
  };
  attach(source_marker, declarations(call, kernel.target()), "source", implementation.source);
  attach(helpers_marker, "", "helpers", implementation.helpers);
  note_schedule(kernel, "the source of '{}', in blocks of {} threads", call.getKernel().str(),
                implementation.threads);
  return {implementation.tasks, static_cast<int>(implementation.threads)};
}

}  // namespace

const Algorithm custom_source = Algorithm::of<Schedule, choose, emit>("custom_source");

}  // namespace weft::codegen::gpu
