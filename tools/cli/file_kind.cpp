#include "file_kind.h"

#include <algorithm>
#include <cctype>

#include "weft/runtime/files.h"

namespace weft::cli {
namespace {

using namespace std::string_view_literals;

/// Empty unless it is a regular file.
std::string start_of(const std::filesystem::path& path) {
  if (std::error_code absent; !is_regular_file(path, absent)) return {};
  return files::parse(
      path, [](const files::Reader& file) { return file.read(0, std::min<uint64_t>(file.size(), 16)); });
}

}  // namespace

std::string extension_of(const std::filesystem::path& path) {
  std::string extension = path.extension();
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  return extension;
}

ModelKind model_kind(const std::filesystem::path& path) {
  const std::string start = start_of(path), extension = extension_of(path);
  if (start.starts_with("\x89WEFT")) return ModelKind::artifact;
  // Protobuf writes fields in order, and this is the tag of the first, `ir_version`.
  if (start.starts_with('\x08')) return ModelKind::onnx;
  for (const std::string_view opening : {"module", "func.func", "#loc", "//"})
    if (start.starts_with(opening)) return ModelKind::graph_text;
  return extension == ".onnx"   ? ModelKind::onnx
         : extension == ".weft" ? ModelKind::artifact
                                : ModelKind::graph_text;
}

InputKind input_kind(const std::filesystem::path& path) {
  const std::string start = start_of(path), extension = extension_of(path);
  if (start.starts_with("\x93NUMPY")) return InputKind::npy;
  // The high half of the header's length, and the header's first byte.
  if (start.size() > 8 && start.substr(4, 5) == "\0\0\0\0{"sv) return InputKind::safetensors;
  if (extension == ".safetensors") return InputKind::safetensors;
  if (extension == ".npy" || extension == ".npz") return InputKind::npy;
  const bool is_named_as_text =
      extension == ".csv" || extension == ".tsv" || extension == ".txt" || extension == ".gz";
  return start.empty() && !is_named_as_text ? InputKind::npy : InputKind::csv;
}

}  // namespace weft::cli
