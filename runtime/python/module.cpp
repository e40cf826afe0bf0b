// `weft._runtime`: the runtime's classes as they are. The package's Python files give them their interface.

#include <fmt/format.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <bit>

#include "tensor.h"
#include "weft/runtime.h"

namespace weft::python {
namespace {

namespace py = pybind11;
using Tensors = std::vector<Tensor>;
using WithoutGil = py::call_guard<py::gil_scoped_release>;

void define_signature(py::module_& module) {
  py::class_<ColumnInfo>(module, "Column", "What one column of a matrix means.")
      .def_readonly("name", &ColumnInfo::name)
      .def_readonly("categories", &ColumnInfo::categories);
  py::class_<Port>(module, "Port", "An input or output of an entry.")
      .def_readonly("name", &Port::name)
      .def_property_readonly("dtype", [](const Port& port) { return name_of(port.type.dtype); })
      .def_property_readonly("shape", [](const Port& port) { return py::tuple(py::cast(port.type.shape)); })
      .def_readonly("axes", &Port::axes)
      .def_readonly("columns", &Port::columns)
      .def("__repr__",
           [](const Port& port) { return fmt::format("{}: {}", port.name, to_string(port.type)); });
  py::class_<Signature>(module, "Entry", "A function of a model, at one set of shapes.")
      .def_readonly("name", &Signature::name)
      .def_readonly("inputs", &Signature::inputs)
      .def_readonly("outputs", &Signature::outputs)
      .def_property_readonly("bounds",
                             [](const Signature& entry) {
                               std::map<std::string, std::pair<int64_t, int64_t>> bounds;
                               for (const Bound& bound : entry.bounds)
                                 bounds[bound.axis] = {bound.least, bound.most};
                               return bounds;
                             })
      .def("__repr__", [](const Signature& entry) { return to_string(entry); });
}

void define_profile(py::module_& module) {
  py::class_<Profile::Kernel>(module, "Kernel",
                              "One launch of an entry, with its figures for an average run.")
      .def_readonly("name", &Profile::Kernel::name)
      .def_readonly("source", &Profile::Kernel::source)
      .def_readonly("calls", &Profile::Kernel::calls)
      .def_readonly("seconds", &Profile::Kernel::seconds)
      .def_readonly("flops", &Profile::Kernel::flops)
      .def_readonly("bytes", &Profile::Kernel::bytes);
  py::class_<Profile>(module, "Profile", "Where the time of an entry goes. It prints as a table.")
      .def_readonly("kernels", &Profile::kernels)
      .def("chrome_trace", &Profile::chrome_trace, "The last run as JSON for Perfetto or chrome://tracing.")
      .def("__str__", &Profile::table);
}

Context make_context(const Executable& executable, int threads, const std::string& device,
                     std::optional<uintptr_t> stream) {
  ContextOptions options{.threads = threads, .device = device};
  if (stream) options.stream = std::bit_cast<void*>(*stream);
  return Context(executable, std::move(options));
}

void define_context(py::module_& module) {
  py::class_<Executable>(module, "Executable")
      .def(py::init([](const std::filesystem::path& path, bool copy) {
        const py::gil_scoped_release unlocked;
        return Executable::load(path, {.copy = copy});
      }))
      .def_property_readonly("entries", &Executable::entries)
      .def("find_entry", &Executable::find_entry);
  py::class_<Variable>(module, "Variable")
      .def_property_readonly("name", &Variable::name)
      .def_property_readonly("dtype", [](const Variable& variable) { return name_of(variable.dtype()); })
      .def("is_same", &Variable::is)
      .def("value", &Variable::value, WithoutGil())
      .def("set", &Variable::set, WithoutGil());
  py::class_<Context>(module, "Context")
      .def(py::init([](const Executable& executable, int threads, const std::string& device,
                       std::optional<uintptr_t> stream) {
        const py::gil_scoped_release unlocked;
        return make_context(executable, threads, device, stream);
      }))
      .def("run", py::overload_cast<std::string_view, const Tensors&>(&Context::run), WithoutGil())
      .def(
          "run_into",
          [](Context& context, std::string_view entry, const Tensors& inputs, const Tensors& outputs) {
            context.run_into(entry, inputs, outputs);
            std::vector<Shape> shapes(outputs.size());
            for (size_t i = 0; i < shapes.size(); ++i)
              shapes[i].assign(context.result_shape(i).begin(), context.result_shape(i).end());
            return shapes;
          },
          WithoutGil())
      .def("profile", &Context::profile, WithoutGil())
      .def("cancel", &Context::cancel)
      .def("variables", &Context::variables)
      .def("variable", &Context::variable)
      .def("reset", py::overload_cast<>(&Context::reset), WithoutGil())
      .def("reset", py::overload_cast<std::string_view>(&Context::reset), WithoutGil())
      .def("save", &Context::save, WithoutGil());
}

/// A message may quote a path or a damaged file, whose bytes need not be UTF-8.
template <class Exception>
py::handle define_exception(py::module_& module, const char* name, py::handle base) {
  static py::handle type;
  type = py::exception<Exception>(module, name, base).release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const Exception& error) {
      PyErr_SetObject(type.ptr(), py::bytes(error.what()).attr("decode")("utf-8", "backslashreplace").ptr());
    }
  });
  return type;
}

}  // namespace

PYBIND11_MODULE(_runtime, module) {
  module.attr("version") = WEFT_VERSION;
  define_exception<Cancelled>(module, "Cancelled",
                              define_exception<Error>(module, "Error", PyExc_RuntimeError));
  define_tensor(module);
  define_signature(module);
  define_profile(module);
  define_context(module);
  module.def("load_kernels", &load_kernels, py::arg("library"),
             "Loads a shared library of custom kernels, for the rest of the process.");
}

}  // namespace weft::python
