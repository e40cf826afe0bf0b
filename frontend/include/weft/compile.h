#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "weft/compile_options.h"
#include "weft/executable.h"
#include "weft/graph.h"

namespace weft {

/// Compiles every entry of a graph. The result works on the graph's own variables until it is saved.
Executable compile(const Graph& graph, const CompileOptions& options = {});

/// Writes the graph, its weights and its steps as an object file or a shared library that needs no runtime,
/// and a C header beside it with the extension `.h`.
void compile_object(const Graph& graph, const std::filesystem::path& path, const ObjectOptions& object = {},
                    const CompileOptions& options = {});

/// The graph as text, at one stage of `compile`.
std::string inspect(const Graph& graph, Stage stage, const CompileOptions& options = {});

/// Why `compile` leaves alone what nearly fits a faster kernel, such as a softmax that is not quite
/// attention.
std::vector<std::string> remarks(const Graph& graph, const CompileOptions& options = {});

/// Runs an entry with the reference interpreter, which is slow and shares no arithmetic with compiled code.
/// Like a compiled run, it assigns the graph's variables. An empty name means the only entry.
std::vector<Tensor> interpret(const Graph& graph, const std::vector<Tensor>& inputs,
                              std::string_view entry = {});

}  // namespace weft
