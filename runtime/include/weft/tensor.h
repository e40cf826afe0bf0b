#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/error.h"
#include "weft/scalar.h"
#include "weft/shape.h"
#include "weft/subscript.h"

namespace weft {

namespace detail {
class DeviceMemory;
}

/// A place in a GPU's memory, as its driver names it.
struct DeviceAddress {
  void* memory = nullptr;  ///< a device pointer of CUDA or HIP, or a `cl_mem` of OpenCL
  size_t offset = 0;       ///< in bytes from there
};

/// Dense row-major data, on the host or on a GPU. A `Tensor` is a handle: copies share their elements, and
/// `clone` makes new ones. It has no arithmetic; that is what graphs are for.
///
///     Tensor m = Tensor::from<float>({1, 2, 3, 4}, {2, 2});
///     float last = m.span<float>()[3];
///     Tensor on_gpu = m.to("cuda");
///
/// On a GPU, `raw`, `raw_span`, `data` and `span` throw. What reads elements waits for the queued run that
/// writes them, and throws if that run has failed.
class Tensor {
 public:
  /// Memory that weft allocates starts at a multiple of this.
  static constexpr size_t alignment = 64;

  /// An f32[0].
  Tensor();
  /// Zeros.
  Tensor(DType dtype, Shape shape);

  /// A tensor whose elements are left as the allocator gave them.
  static Tensor uninitialized(TensorType type);
  static Tensor uninitialized(TensorType type, std::string_view device);
  /// A tensor of zeros.
  static Tensor zeros(TensorType type) { return {type.dtype, std::move(type.shape)}; }
  /// A tensor with `value` in every element.
  static Tensor full(TensorType type, Scalar value);
  /// A view of the caller's memory, which must be aligned for the element type.
  /// `owner` is kept alive with it.
  static Tensor borrow(TensorType type, void* data, std::shared_ptr<void> owner = nullptr);
  /// The same for memory of a GPU, such as "cuda:0". Without an `owner`, the memory must also outlast the
  /// wait for the queued runs that use it. Throws if it is not that device's.
  static Tensor borrow_device(TensorType type, std::string_view device, DeviceAddress address,
                              std::shared_ptr<void> owner = nullptr);

  /// A copy of `values`, as a vector or in a shape.
  template <Element T>
  static Tensor from(const std::vector<T>& values) {
    Tensor tensor = uninitialized({dtype_of<T>(), {static_cast<int64_t>(values.size())}});
    std::copy(values.begin(), values.end(), tensor.data<T>());
    return tensor;
  }
  template <Element T>
  static Tensor from(std::initializer_list<T> values) {
    return from(std::vector<T>(values));
  }
  template <Element T>
  static Tensor from(const std::vector<T>& values, Shape shape) {
    return from(values).reshape(std::move(shape));
  }
  template <Element T>
  static Tensor from(std::initializer_list<T> values, Shape shape) {
    return from(values).reshape(std::move(shape));
  }
  /// A tensor of rank 0.
  template <Element T>
  static Tensor scalar(T value) {
    return full({dtype_of<T>(), {}}, value);
  }

  /// The element type and the shape together.
  const TensorType& type() const { return type_; }
  /// The type of the elements.
  DType dtype() const { return type_.dtype; }
  /// The extent of each axis, outermost first.
  const Shape& shape() const { return type_.shape; }
  /// The number of axes.
  int64_t rank() const { return static_cast<int64_t>(type_.shape.size()); }
  /// The number of elements.
  int64_t size() const { return size_; }
  /// The memory that they take.
  size_t bytes() const { return static_cast<size_t>(size_) * size_of(dtype()); }

  /// Where the elements are: "cpu", or a GPU such as "cuda:0".
  std::string_view device() const;
  /// Whether that is "cpu".
  bool is_on_host() const { return memory_ == nullptr; }
  /// The first byte on a GPU, once the queued runs that use the tensor have ended. Only OpenCL has an offset.
  /// Throws for a tensor on the host.
  DeviceAddress device_address() const;

  /// The first byte. Throws for a tensor on a GPU.
  std::byte* raw() const {
    if (!is_on_host()) refuse_host_access();
    return data_.get();
  }
  /// All bytes.
  std::span<std::byte> raw_span() const { return {raw(), bytes()}; }
  /// The first element. Throws unless `T` is the element type.
  template <Element T>
  T* data() const {
    expect_dtype(dtype_of<T>());
    return reinterpret_cast<T*>(raw());
  }
  /// All elements in row-major order. Throws unless `T` is the element type.
  template <Element T>
  std::span<T> span() const {
    return {data<T>(), static_cast<size_t>(size_)};
  }

  /// The element at a row-major position, whatever the type. Throws if there is none.
  Scalar get(int64_t position) const;
  /// Converts `value` to the element type and stores it at a row-major position.
  void set(int64_t position, Scalar value) const;

  /// The only element, converted to `T`. Throws if there is not exactly one.
  template <Element T>
  T item() const {
    return only_element().as<T>();
  }
  /// A copy of the elements, converted to `T`.
  template <Element T>
  std::vector<T> to_vector() const {
    std::vector<T> values(static_cast<size_t>(size_));
    const Tensor host = to("cpu");
    for (int64_t i = 0; i < size_; ++i) values[i] = host.get(i).as<T>();
    return values;
  }

  /// A copy with elements of its own, on the same device.
  Tensor clone() const;
  /// A copy with each element converted as by `Scalar::to`, on the same device. The host converts them.
  Tensor to(DType dtype) const;
  /// A copy on a device, such as "cuda", "opencl:1" or "cpu", or the tensor itself if it is there already.
  Tensor to(std::string_view device) const;
  /// A view of the same elements under another shape.
  Tensor reshape(Shape shape) const;
  /// A view of the positions `[begin, end)` of the first axis.
  Tensor rows(int64_t begin, int64_t end) const;

  /// A copy of a part, on the same device, as PyTorch's brackets choose it. Throws for a position that is out
  /// of range.
  ///
  ///     Tensor last_row = m[-1], first_column = m[{Slice{}, 0}];
  ///
  /// The result is const because assigning to it would not change this tensor.
  const Tensor operator[](const Subscript& subscript) const { return (*this)[{subscript}]; }
  const Tensor operator[](std::initializer_list<Subscript> subscripts) const;

  /// The i64 position of the first largest element, or of the first NaN, along an axis, which is removed.
  /// Without an axis it is a row-major position among all elements. The result is on the host.
  Tensor argmax(std::optional<int64_t> axis = {}) const;
  /// The same for the first smallest element.
  Tensor argmin(std::optional<int64_t> axis = {}) const;

 private:
  friend detail::DeviceMemory;
  Tensor(TensorType type, std::shared_ptr<std::byte> data);
  void expect_dtype(DType expected) const;
  Scalar only_element() const;
  [[noreturn]] void refuse_host_access() const;

  TensorType type_;
  int64_t size_ = 0;
  std::shared_ptr<std::byte> data_;               // on the host
  std::shared_ptr<detail::DeviceMemory> memory_;  // on a GPU
  size_t offset_ = 0;                             // into that
};

/// Tensors by name.
using TensorMap = std::map<std::string, Tensor>;

/// The type and the elements in nested brackets on one line, with the middle of long axes left out.
std::string to_string(const Tensor& tensor);
/// Writes the same for people to read: a line for each row, in aligned columns, with floats in the stream's
/// precision.
std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

}  // namespace weft
