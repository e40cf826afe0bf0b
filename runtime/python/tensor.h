#pragma once

#include <pybind11/pybind11.h>

namespace weft::python {

/// Adds the class `Tensor`, which shares memory through the buffer protocol and DLPack.
void define_tensor(pybind11::module_& module);

}  // namespace weft::python
