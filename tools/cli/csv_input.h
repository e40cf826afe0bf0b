#pragma once

// A CSV file has no types and no shape beyond rows and columns, so the model's input supplies them.

#include <filesystem>

#include "commands.h"

namespace weft::cli {

/// An input of the model. An extent that a symbol leaves open is -1.
Port declared_input(const ModelOptions& options, const std::string& name);

/// A row of the file is a position of the first axis, and its cells fill the other axes. If the port names
/// its columns, those are taken from the file by name, and `remarks` gains a line for each cell that a model
/// may refuse.
Tensor read_csv_input(const std::filesystem::path& path, const Port& port,
                      const std::map<std::string, std::string>& settings, std::string& remarks);

/// The inputs that no other option gives, from the columns of `--table` that have their names.
TensorMap read_table_inputs(const RunOptions& options, std::string& remarks);

}  // namespace weft::cli
