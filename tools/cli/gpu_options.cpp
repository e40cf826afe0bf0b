#include "gpu_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <variant>

#include "weft/runtime/fail.h"
#include "weft/runtime/suggest.h"

namespace weft::cli {
namespace {

struct Member {
  std::string_view name;
  std::variant<int GpuOptions::*, bool GpuOptions::*> place;
};

constexpr Member members[] = {
    {"block_threads", &GpuOptions::block_threads},
    {"shared_bytes", &GpuOptions::shared_bytes},
    {"multiprocessors", &GpuOptions::multiprocessors},
    {"cublas", &GpuOptions::cublas},
    {"cublas_lt", &GpuOptions::cublas_lt},
    {"cudnn", &GpuOptions::cudnn},
    {"tf32", &GpuOptions::tf32},
    {"graph_capture", &GpuOptions::graph_capture},
    {"capture_libraries", &GpuOptions::capture_libraries},
    {"pinned_staging", &GpuOptions::pinned_staging},
    {"has_f64", &GpuOptions::has_f64},
    {"tensor_cores", &GpuOptions::tensor_cores},
    {"f64_attention", &GpuOptions::f64_attention},
    {"split_keys", &GpuOptions::split_keys},
    {"megakernel", &GpuOptions::megakernel},
    {"architecture", &GpuOptions::architecture},
    {"fuse_epilogues", &GpuOptions::fuse_epilogues},
    {"overlap_launches", &GpuOptions::overlap_launches},
    {"fp8", &GpuOptions::fp8},
    {"rocblas", &GpuOptions::rocblas},
    {"miopen", &GpuOptions::miopen},
    {"wavefront_threads", &GpuOptions::wavefront_threads},
    {"clblast", &GpuOptions::clblast},
};

void parse(const std::string& name, const std::string& text, bool& value) {
  if (text != "on" && text != "off") fail("expected {0}=on or {0}=off, found '{1}'", name, text);
  value = text == "on";
}

void parse(const std::string& name, const std::string& text, int& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size())
    fail("expected a whole number for {}, found '{}'", name, text);
}

}  // namespace

void set_gpu_option(GpuOptions& options, const std::string& setting) {
  const size_t equals = setting.find('=');
  const std::string name = setting.substr(0, equals);
  const std::string text = equals == std::string::npos ? "" : setting.substr(equals + 1);
  std::vector<std::string> names;
  for (const Member& member : members) {
    if (member.name == name)
      return std::visit([&](auto place) { parse(name, text, options.*place); }, member.place);
    names.emplace_back(member.name);
  }
  const std::string guess = did_you_mean(name, names);
  fail("there is no GPU option named '{}'{}", name,
       guess.empty() ? fmt::format("; expected one of: {}", fmt::join(names, ", ")) : guess);
}

bool has_defaults(const GpuOptions& options) {
  const GpuOptions defaults;
  return std::ranges::all_of(members, [&](const Member& member) {
    return std::visit([&](auto place) { return options.*place == defaults.*place; }, member.place);
  });
}

}  // namespace weft::cli
