#include "tensor.h"

#include <pybind11/stl.h>

#include "weft/dlpack.h"
#include "weft/runtime/fail.h"

namespace weft::python {
namespace {

namespace py = pybind11;
using namespace py::literals;

/// The memory of an object with the buffer protocol, as elements of the named type.
Tensor borrow(const py::object& source, const std::string& dtype, const Shape& shape, bool is_written) {
  const std::optional<DType> parsed = parse_dtype(dtype);
  if (!parsed) fail("weft has no element type '{}'", dtype);
  auto view = std::make_unique<Py_buffer>();
  if (PyObject_GetBuffer(source.ptr(), view.get(), PyBUF_C_CONTIGUOUS | (is_written ? PyBUF_WRITABLE : 0)) !=
      0)
    throw py::error_already_set();
  const std::shared_ptr<Py_buffer> owner(view.release(), [](Py_buffer* held) {
    const PyGILState_STATE state = PyGILState_Ensure();
    PyBuffer_Release(held);
    PyGILState_Release(state);
    delete held;
  });
  const TensorType type{*parsed, shape};
  if (std::cmp_not_equal(type.bytes(), owner->len))
    fail("expected {} bytes for {}, found {}", type.bytes(), to_string(type), owner->len);
  return Tensor::borrow(type, owner->buf, owner);
}

/// DLPack's names for a capsule, before and after a consumer has taken its tensor.
template <class Managed>
struct Capsule {
  static constexpr bool is_versioned = std::same_as<Managed, DLManagedTensorVersioned>;
  static constexpr const char* fresh = is_versioned ? "dltensor_versioned" : "dltensor";
  static constexpr const char* used = is_versioned ? "used_dltensor_versioned" : "used_dltensor";

  /// Null unless the capsule is of this kind and fresh.
  static Managed* contents(PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, fresh) == 0) return nullptr;
    return static_cast<Managed*>(PyCapsule_GetPointer(capsule, fresh));
  }
  static py::capsule wrap(Managed* managed) {
    return py::capsule(managed, fresh, [](PyObject* capsule) {
      if (Managed* unused = contents(capsule)) unused->deleter(unused);
    });
  }
  static Tensor take(const py::object& capsule) {
    Tensor tensor = from_dlpack(contents(capsule.ptr()));
    PyCapsule_SetName(capsule.ptr(), used);
    return tensor;
  }
};
using Plain = Capsule<DLManagedTensor>;
using Versioned = Capsule<DLManagedTensorVersioned>;

Tensor from_capsule(const py::object& capsule, bool is_written) {
  if (const DLManagedTensorVersioned* managed = Versioned::contents(capsule.ptr())) {
    if (is_written && (managed->flags & 1) != 0) fail("the tensor is read-only");
    return Versioned::take(capsule);
  }
  if (Plain::contents(capsule.ptr()) == nullptr) fail("__dlpack__ did not return an unused DLPack capsule");
  return Plain::take(capsule);
}

using Pair = std::pair<int, int>;

Pair dlpack_device(const Tensor& tensor) {
  if (tensor.is_on_host()) return {kDLCPU, 0};
  const std::string name(tensor.device());
  const DLDeviceType type = name.starts_with("cuda")  ? kDLCUDA
                            : name.starts_with("hip") ? kDLROCM
                                                      : kDLOpenCL;
  return {type, std::stoi(name.substr(name.find(':') + 1))};
}

// An export waits for the tensor's runs, so the consumer's stream does not matter.
py::capsule to_capsule(Tensor tensor, const py::object& /*stream*/, std::optional<Pair> max_version,
                       std::optional<Pair> device, std::optional<bool> copy) {
  if (device && *device != dlpack_device(tensor)) {
    if (device->first != kDLCPU || copy == false)
      throw py::buffer_error(fmt::format("the tensor is on {}; move it with to()", tensor.device()));
    tensor = tensor.to("cpu");
  } else if (copy == true) {
    tensor = tensor.clone();
  }
  return max_version && max_version->first >= 1 ? Versioned::wrap(to_dlpack_versioned(tensor))
                                                : Plain::wrap(to_dlpack(tensor));
}

/// The letter of the `struct` module, or 0.
char format_of(DType dtype) {
  switch (dtype) {
    case boolean: return '?';
    case u8: return 'B';
    case u16: return 'H';
    case u32: return 'I';
    case u64: return 'L';
    case i8: return 'b';
    case i16: return 'h';
    case i32: return 'i';
    case i64: return 'l';
    case f16: return 'e';
    case f32: return 'f';
    case f64: return 'd';
    default: return 0;
  }
}

/// A tensor on the host whose type has a letter. Older pybind11 cannot refuse a buffer, so `Tensor` has none.
struct Buffer {
  Tensor tensor;

  py::buffer_info info() const {
    const auto width = static_cast<py::ssize_t>(size_of(tensor.dtype()));
    Shape strides(tensor.rank());
    for (size_t axis = 0; axis < strides.size(); ++axis)
      strides[axis] = width * element_count(std::span(tensor.shape()).subspan(axis + 1));
    return {tensor.raw(),  width,          std::string(1, format_of(tensor.dtype())),
            tensor.rank(), tensor.shape(), strides};
  }
};

py::object to_numpy(const Tensor& tensor) {
  const Tensor host = tensor.to("cpu");
  return py::module_::import("numpy").attr("asarray")(
      Buffer{format_of(host.dtype()) != 0 ? host : host.to(f32)});
}

py::object as_array(const Tensor& tensor, const py::object& dtype, std::optional<bool> copy) {
  if (copy == false && (!tensor.is_on_host() || format_of(tensor.dtype()) == 0))
    throw py::value_error(
        fmt::format("NumPy cannot share {} on {}", to_string(tensor.type()), tensor.device()));
  const py::object array = to_numpy(tensor);
  py::object result = py::module_::import("numpy").attr(copy == true ? "array" : "asarray")(array, dtype);
  if (copy == false && !result.is(array)) throw py::value_error("another element type needs a copy");
  return result;
}

}  // namespace

void define_tensor(py::module_& module) {
  py::class_<Buffer>(module, "_Buffer", py::buffer_protocol()).def_buffer(&Buffer::info);
  py::class_<Tensor>(module, "Tensor", "Elements that NumPy cannot hold: those on a GPU, bf16 and FP8.")
      .def_property_readonly("dtype", [](const Tensor& tensor) { return name_of(tensor.dtype()); })
      .def_property_readonly("shape",
                             [](const Tensor& tensor) { return py::tuple(py::cast(tensor.shape())); })
      .def_property_readonly("device", &Tensor::device)
      .def(
          "to", [](const Tensor& tensor, std::string_view device) { return tensor.to(device); }, "device"_a,
          py::call_guard<py::gil_scoped_release>(), "A copy on a device, or the same memory if it is there.")
      .def(
          "astype",
          [](const Tensor& tensor, const std::string& dtype) {
            const std::optional<DType> parsed = parse_dtype(dtype);
            if (!parsed) fail("weft has no element type '{}'", dtype);
            return tensor.to(*parsed);
          },
          "dtype"_a, py::call_guard<py::gil_scoped_release>(),
          "A copy with elements of a type such as 'bf16'.")
      .def("numpy", &to_numpy, "The elements on the host, shared if they are there. bf16 and FP8 become f32.")
      .def("__array__", &as_array, "dtype"_a = py::none(), "copy"_a = py::none())
      .def("__dlpack__", &to_capsule, py::kw_only(), "stream"_a = py::none(), "max_version"_a = py::none(),
           "dl_device"_a = py::none(), "copy"_a = py::none())
      .def("__dlpack_device__", &dlpack_device)
      .def("__repr__", [](const Tensor& tensor) {
        return fmt::format("<weft.Tensor {} on {}>", to_string(tensor.type()), tensor.device());
      });
  module.def("borrow", &borrow);
  module.def("from_capsule", &from_capsule);
}

}  // namespace weft::python
