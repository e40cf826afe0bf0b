#pragma once

// Objects for systems that have no runtime: WebAssembly under Node, and Windows under Wine.

#include "support/devices.h"
#include "support/expectation.h"

namespace weft::testing {

/// "wasm", "windows-gnu" and "windows-msvc". They are dealt cases only if `WEFT_TEST_DEVICES` names them.
const std::vector<Device>& other_systems();
bool is_other_system(const Device& device);

/// Compiles the graph, whose entries are "case0", "case1" and so on, calls them from C on that system, and
/// checks what they return and that they write nowhere else.
void check_object(const Graph& graph, const std::vector<Expectation>& expectations, const Device& device);

}  // namespace weft::testing
