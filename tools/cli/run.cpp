#include <fmt/format.h>

#include <algorithm>

#include "csv_output.h"
#include "escape.h"
#include "inputs.h"
#include "load.h"
#include "progress.h"
#include "weft/compile.h"
#include "weft/inspect.h"
#include "weft/io.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"

namespace weft::cli {
namespace {

// File systems allow 255 bytes, which the extension and the writer's temporary suffix share.
constexpr size_t max_stem_bytes = 200;

bool fits_npy(DType dtype) { return !is_narrow_float(dtype) || dtype == f16; }

/// A visible file directly inside the folder, and a different one for each output of an entry.
std::string file_name(const Port& port, size_t position) {
  std::string stem;
  for (std::string_view rest = port.name; !rest.empty();) {
    const size_t length = printable_length(rest);
    const char letter = rest.front();
    const bool is_unsafe = length == 0 || letter == '/' || letter == '%' || (letter == '.' && stem.empty());
    stem += is_unsafe ? fmt::format("%{:02X}", static_cast<uint8_t>(letter))
                      : std::string(rest.substr(0, length));
    rest.remove_prefix(is_unsafe ? 1 : length);
  }
  if (stem.empty() || stem.size() > max_stem_bytes) stem = fmt::format("%output{}", position);
  return stem + (fits_npy(port.type.dtype) ? ".npy" : ".safetensors");
}

std::filesystem::path csv_beside(std::filesystem::path path) { return path.replace_extension(".csv"); }

/// The model's code, which also returns the values that `--value` names, where it does not yet.
Executable executable_with_values(const Model& model, const ModelOptions& options) {
  const std::vector<Port>& outputs = model.entry().outputs;
  std::vector<std::string> names;
  for (const std::string& name : options.values)
    if (std::ranges::count(outputs, name, &Port::name) + std::ranges::count(names, name) == 0)
      names.push_back(name);
  return names.empty() ? model.executable()
                       : compile(with_values(model.graph("--value"), names), options.compile);
}

}  // namespace

void run_command(const RunOptions& options, const std::filesystem::path& folder) {
  std::string remarks;
  const TensorMap given = read_inputs(options, remarks);
  const bool may_pad = options.model.values.empty();
  const Model model = load_model(options.model, given, may_pad);
  const std::vector<Tensor> inputs = order_inputs(model.entry(), given);
  Context context = during(
      "compiling", [&] { return Context(executable_with_values(model, options.model), options.context); });
  const Executable& executable = context.executable();
  const Signature& entry = executable.entries()[executable.find_entry(model.entry().name)];
  std::vector<std::filesystem::path> paths;
  for (const Port& port : entry.outputs) {
    paths.push_back(folder / file_name(port, paths.size()));
    model.protect_from(paths.back());
    if (!port.columns.empty()) model.protect_from(csv_beside(paths.back()));
  }
  std::vector<Tensor> outputs;
  try {
    outputs = context.run(entry.name, inputs);
  } catch (const Error& error) {
    fail("{}{}", error.what(), remarks);
  }

  std::error_code error;
  create_directories(folder, error);
  if (error) fail("{}: cannot create the folder: {}", folder.string(), error.message());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = entry.outputs[i].name;
    const TensorType& type = outputs[i].type();
    if (fits_npy(type.dtype))
      save_npy(paths[i], outputs[i]);
    else
      save_safetensors(paths[i], {{name, outputs[i]}});
    std::string written = paths[i].string();
    if (!entry.outputs[i].columns.empty()) {
      files::write(csv_beside(paths[i]), csv_of(entry.outputs[i], outputs[i]));
      written += ", " + csv_beside(paths[i]).string();
    }
    fmt::print("{}: {} -> {}\n", printable(name), to_string(type), printable(written));
  }
}

}  // namespace weft::cli
