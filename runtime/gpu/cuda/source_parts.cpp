#include "gpu/cuda/source_parts.h"

#include <functional>

namespace weft::gpu::cuda {

std::vector<SourcePart> parts_of(const artifact::Code& code) {
  // NVRTC takes about as long to start as to compile a few kilobytes.
  constexpr uint64_t usual_bytes = 16 << 10;
  const std::string_view source(reinterpret_cast<const char*>(code.image.data()), code.image.size());
  const auto start_of = [&](size_t kernel) {
    return kernel < code.kernels.size()
               ? std::min<uint64_t>(code.kernels[kernel].source_offset, source.size())
               : source.size();
  };
  std::vector<SourcePart> parts;
  for (size_t first = 0, end = 1; end <= code.kernels.size(); ++end) {
    // Each kernel's own text decides whether a part ends with it, so a change to one moves no other boundary.
    const std::string_view last = source.substr(start_of(end - 1), start_of(end) - start_of(end - 1));
    if (std::hash<std::string_view>()(last) % usual_bytes >= last.size() && end < code.kernels.size())
      continue;
    const uint64_t bytes = start_of(end) - start_of(first);
    parts.push_back(
        {first, end, std::string(source.substr(0, start_of(0))).append(source, start_of(first), bytes)});
    first = end;
  }
  return parts;
}

}  // namespace weft::gpu::cuda
