#include "artifact/call.h"

#include <algorithm>
#include <utility>

#include "weft/runtime/fail.h"

namespace weft::artifact {
namespace {

void verify_tensor(const Call& call, const StridedTensor& tensor) {
  const auto& [operand, dtype, shape, strides, first] = tensor;
  if (static_cast<size_t>(dtype) >= std::size(all_dtypes))
    fail("a tensor of {} has the element type {}", call.function, static_cast<int>(dtype));
  if (operand.offset % gpu_alignment != 0) fail("a tensor of {} is misaligned", call.function);
  if (element_count(shape) == 0 || strides.size() != shape.size())
    fail("a tensor of {} has the shape {} and the strides {}", call.function, to_string(shape),
         to_string(strides));
  __int128_t last = first;
  for (size_t axis = 0; axis < shape.size(); ++axis) last += __int128_t{shape[axis] - 1} * strides[axis];
  if (first < 0 ||
      std::ranges::any_of(
          strides, [](int64_t stride) { return stride < 0; }) ||
      last >= operand.bytes / size_of(dtype))
    fail("a tensor of {} lies outside its operand of {} bytes", call.function, operand.bytes);
}

}  // namespace

std::string Call::name() const {
  std::string text = function;
  for (const Attribute& attribute : attributes)
    if (attribute.numbers.empty()) text += "_" + attribute.name;
  return text;
}

double Call::bytes() const {
  double total = 0;
  for (const auto* tensors : {&inputs, &results})
    for (const StridedTensor& tensor : *tensors) total += static_cast<double>(tensor.operand.bytes);
  return total;
}

bool Call::has(std::string_view attribute) const {
  return std::ranges::count(attributes, attribute, &Attribute::name) > 0;
}

const Shape& Call::numbers(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &Attribute::name);
  if (found == attributes.end()) fail("a call of {} lacks '{}'", function, attribute);
  return found->numbers;
}

size_t Call::algorithm() const {
  if (!has("algorithm")) return 0;
  const Shape& given = numbers("algorithm");
  if (given.size() != 1 || given[0] < 0)
    fail("a call of {} has the algorithm {}", function, to_string(given));
  return given[0];
}

bool Call::is_declined_on(uint32_t architecture) const {
  return has("declined") &&
         (numbers("declined").empty() || std::ranges::count(numbers("declined"), architecture) > 0);
}

bool overlap(const Operand& a, const Operand& b) {
  return a.space == b.space && a.index == b.index &&
         std::max(a.offset, b.offset) < std::min(a.offset + a.bytes, b.offset + b.bytes);
}

void verify_tensors(const Call& call) {
  for (const auto* tensors : {&call.inputs, &call.results})
    for (const StridedTensor& tensor : *tensors) {
      verify_tensor(call, tensor);
      for (const StridedTensor& result : call.results)
        if (&result != &tensor && overlap(result.operand, tensor.operand))
          fail("a result of {} overlaps another of its tensors", call.function);
    }
}

bool is_dense(const StridedTensor& tensor) {
  int64_t stride = 1;
  for (size_t axis = tensor.shape.size(); axis-- > 0; stride *= tensor.shape[axis])
    if (tensor.shape[axis] > 1 && tensor.strides[axis] != stride) return false;
  return tensor.first == 0;
}

Shape channels_last_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  if (shape.size() < 2 || element_count(shape) == 0) return strides;
  strides[0] = shape[1];
  for (size_t axis = shape.size() - 1; axis > 1; --axis)
    strides[axis] = std::exchange(strides[0], strides[0] * shape[axis]);
  return strides;
}

}  // namespace weft::artifact
