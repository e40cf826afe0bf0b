#include <fmt/format.h>

#include "inputs.h"
#include "model.h"
#include "weft/io.h"
#include "weft/runtime/fail.h"

namespace weft::cli {
namespace {

// File systems allow 255 bytes, which the extension and the writer's temporary suffix share.
constexpr size_t max_stem_bytes = 200;

bool fits_npy(DType dtype) { return !is_narrow_float(dtype) || dtype == f16; }

/// A visible file directly inside the folder, and a different one for each output of an entry.
std::string file_name(const Port& port, size_t position) {
  std::string stem;
  for (const unsigned char letter : port.name) {
    const bool is_unsafe = letter < ' ' || letter == '/' || letter == '%' || (letter == '.' && stem.empty());
    stem += is_unsafe ? fmt::format("%{:02X}", letter) : std::string(1, static_cast<char>(letter));
  }
  if (stem.empty() || stem.size() > max_stem_bytes) stem = fmt::format("%output{}", position);
  return stem + (fits_npy(port.type.dtype) ? ".npy" : ".safetensors");
}

}  // namespace

void run_command(const RunOptions& options, const std::filesystem::path& folder) {
  const TensorMap given = read_inputs(options);
  const Model model(options.model, given, /*may_pad=*/true);
  const Signature& entry = model.entry();
  const std::vector<Tensor> inputs = order_inputs(entry, given);
  std::vector<std::filesystem::path> paths;
  for (const Port& port : entry.outputs) {
    paths.push_back(folder / file_name(port, paths.size()));
    model.protect_from(paths.back());
  }
  const std::vector<Tensor> outputs = Context(model.executable(), options.context).run(entry.name, inputs);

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
    fmt::print("{}: {} -> {}\n", name, to_string(type), paths[i].string());
  }
}

}  // namespace weft::cli
