// Taking a part of a tensor, and finding its extremes, on the host.

#include <cmath>
#include <cstring>
#include <functional>

#include "base/native.h"
#include "weft/runtime/fail.h"
#include "weft/tensor.h"

namespace weft {
namespace {

/// The positions of one axis that a subscript takes.
struct Run {
  int64_t first = 0, count = 1, step = 1;
};

Run run_of(const Slice& slice, int64_t extent) {
  if (slice.step == 0) fail("[]: the step of a slice is 0");
  const int64_t step = std::clamp(slice.step, -max_elements, max_elements);
  const int64_t low = step > 0 ? 0 : -1, high = low + extent;
  const auto fitted = [&](std::optional<int64_t> end, int64_t furthest) {
    return end ? std::clamp(*end < 0 ? *end + extent : *end, low, high) : furthest;
  };
  const int64_t first = fitted(slice.start, step > 0 ? low : high),
                stop = fitted(slice.stop, step > 0 ? high : low);
  const int64_t distance = step > 0 ? stop - first : first - stop;
  return {first, distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0, step};
}

/// Copies what `runs` take from the outer axes of a block of `bytes`. Returns the end of the copy.
std::byte* copy_runs(const std::byte* block, size_t bytes, std::span<const int64_t> shape,
                     std::span<const Run> runs, std::byte* to) {
  if (runs.empty()) return std::copy_n(block, bytes, to);
  const auto [first, count, step] = runs.front();
  const size_t stride = bytes / shape.front();
  if (runs.size() == 1 && step == 1) return std::copy_n(block + first * stride, count * stride, to);
  for (int64_t i = 0; i < count; ++i)
    to = copy_runs(block + (first + i * step) * stride, stride, shape.subspan(1), runs.subspan(1), to);
  return to;
}

Tensor best_positions(std::string_view name, const Tensor& tensor, std::optional<int64_t> given,
                      auto is_better) {
  Shape shape;
  int64_t extent = tensor.size(), inner = 1;
  if (given) {
    if (*given < -tensor.rank() || *given >= tensor.rank())
      fail("{}: {} has no axis {}", name, to_string(tensor.type()), *given);
    const int64_t axis = (*given + tensor.rank()) % tensor.rank();
    shape = tensor.shape();
    extent = shape[axis];
    inner = element_count(std::span(shape).subspan(axis + 1));
    shape.erase(shape.begin() + axis);
  }
  if (extent == 0) fail("{}: {} has no elements to choose from", name, to_string(tensor.type()));
  const Tensor host = is_narrow_float(tensor.dtype()) ? tensor.to("cpu").to(f32) : tensor.to("cpu");
  Tensor positions(i64, shape);
  with_native_type(host.dtype(), [&]<class T>(T) {
    const T* elements = host.data<T>();
    for (int64_t line = 0; int64_t& best : positions.span<int64_t>()) {
      const T* first = elements + line / inner * inner * extent + line % inner;
      for (int64_t i = 1; i < extent && !std::isnan(first[best * inner]); ++i)
        if (std::isnan(first[i * inner]) || is_better(first[i * inner], first[best * inner])) best = i;
      ++line;
    }
  });
  return positions;
}

}  // namespace

const Tensor Tensor::operator[](std::initializer_list<Subscript> subscripts) const {
  int64_t named = 0, ellipses = 0;
  for (const Subscript& each : subscripts) {
    named += each.as<int64_t>() != nullptr || each.as<Slice>() != nullptr;
    ellipses += each.as<Ellipsis>() != nullptr;
  }
  if (named > rank()) fail("[]: there are subscripts for {} axes of {}", named, to_string(type_));
  if (ellipses > 1) fail("[]: there is more than one ellipsis");

  std::vector<Run> runs;
  Shape kept;
  const auto take = [&](const Slice& slice) {
    runs.push_back(run_of(slice, shape()[runs.size()]));
    kept.push_back(runs.back().count);
  };
  for (const Subscript& each : subscripts) {
    if (const auto* position = each.as<int64_t>()) {
      const int64_t extent = shape()[runs.size()];
      if (*position < -extent || *position >= extent)
        fail("[]: axis {} of {} has no position {}", runs.size(), to_string(type_), *position);
      runs.push_back({(*position + extent) % extent});
    } else if (const auto* slice = each.as<Slice>()) {
      take(*slice);
    } else if (each.as<NewAxis>() != nullptr) {
      kept.push_back(1);
    } else {
      for (int64_t axis = named; axis < rank(); ++axis) take({});
    }
  }
  kept.insert(kept.end(), shape().begin() + std::ssize(runs), shape().end());

  const Tensor part = uninitialized({dtype(), kept});
  if (part.size() == 0) return part.to(device());
  // Only the rows between the first and the last that are taken leave a GPU.
  Tensor source = *this;
  if (!runs.empty()) {
    Run& outer = runs.front();
    const int64_t last = outer.first + (outer.count - 1) * outer.step, least = std::min(outer.first, last);
    source = rows(least, std::max(outer.first, last) + 1);
    outer.first -= least;
  }
  source = source.to("cpu");
  copy_runs(source.raw(), source.bytes(), source.shape(), runs, part.raw());
  return part.to(device());
}

Tensor Tensor::argmax(std::optional<int64_t> axis) const {
  return best_positions("argmax", *this, axis, std::greater());
}

Tensor Tensor::argmin(std::optional<int64_t> axis) const {
  return best_positions("argmin", *this, axis, std::less());
}

}  // namespace weft
