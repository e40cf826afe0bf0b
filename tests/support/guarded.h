#pragma once

#include <memory>
#include <span>

#include "weft/tensor.h"

namespace weft::testing {

/// Zeroed pages that take memory only once they are written.
std::shared_ptr<std::byte> map_pages(size_t bytes);

/// A copy of a tensor between two pages that fault on any access. It touches one of them, and the gap to the
/// other holds a pattern.
class Guarded {
 public:
  enum class Side : uint8_t { front, back };
  Guarded(const Tensor& contents, Side touching);

  const Tensor& tensor() const { return tensor_; }
  /// Whether nothing has been written outside the tensor.
  bool is_intact() const;

 private:
  std::shared_ptr<std::byte> pages_;
  Tensor tensor_;
  std::span<std::byte> gap_;
};

}  // namespace weft::testing
