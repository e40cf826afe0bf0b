#pragma once

// The subcommands of `weft`. Each throws an `Error` for bad input or a failed check.

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "weft/compile_options.h"
#include "weft/context.h"
#include "weft/text/engine.h"

namespace weft::cli {

/// Ends a command with the status 1, once it has printed why.
struct Failed : std::exception {};

/// Which model to load, which of its entries, and how to compile it.
struct ModelOptions {
  std::filesystem::path path;
  std::string entry;
  std::map<std::string, Shape> shapes;                        ///< by input
  std::map<std::string, Shape> dims;                          ///< the sizes of each named axis
  std::map<std::string, std::pair<int64_t, int64_t>> bounds;  ///< the least and the largest of others
  CompileOptions compile;
  /// The other files that the command reads. No output may replace them, or the model's own.
  std::vector<std::filesystem::path> other_files;
  // Of an ONNX model.
  std::map<std::string, std::filesystem::path> constants;
  std::vector<std::string> padded;
  std::string lengths;
  bool is_exported = false;  ///< and so not compiled
  std::optional<int64_t> max_size;
  std::vector<std::string> outputs;  ///< the values at which it is cut, or none
  std::vector<std::string> values;   ///< returned after its outputs
};

/// What the subcommands that run an entry have in common.
struct RunOptions {
  ModelOptions model;
  std::map<std::string, std::filesystem::path> inputs;
  /// A CSV file with a column for each other input, or empty.
  std::filesystem::path table;
  /// Members of `CsvOptions`, by name.
  std::map<std::string, std::string> csv;
  ContextOptions context;
};

enum class Format : uint8_t { text, json, dot, svg, html };

struct InspectOptions {
  std::optional<Stage> stage;  ///< none for the summary
  std::string pass;            ///< after which to show the graph, if any
  Format format = Format::text;
  std::string kernel;                    ///< empty for all
  std::map<std::string, int64_t> sizes;  ///< of bounded axes, at which the work is counted
  bool details = false;
  bool gradients = false;
  bool profile = false;
  double seconds = 1;            ///< for which each entry is profiled
  std::filesystem::path output;  ///< empty for standard output
};

struct BenchOptions {
  double seconds = 1;
  bool json = false;
  bool profile = false;
  std::filesystem::path trace;  ///< empty for none
};

struct EmitOptions {
  std::filesystem::path path;
  std::string form = "artifact";
  std::string name;
  std::map<std::string, std::filesystem::path> samples;  ///< by input, if it is to be quantised
  std::vector<std::string> keep_float;
  std::filesystem::path tuning;  ///< the file to write, if it is to be tuned
};

struct TokenizeOptions {
  std::filesystem::path tokenizer, pair;
  std::vector<std::string> files;
  int64_t max_length = 0;
  bool details = false, chat = false;
};

struct GenerateOptions {
  std::filesystem::path model, prompt_file, perplexity, save;
  std::string prompt, system, print = "text";
  bool chat = false;
  text::GenerationOptions generation;
  ContextOptions place;
  // These shape the compiled code. They are empty or 0 unless given.
  std::string weights, precision, cache;
  std::filesystem::path calibration;
  int64_t context = 0, chunk = 0, sequences = 0, cache_tokens = 0;
};

void inspect_command(RunOptions run, const InspectOptions& options);
void compile_command(const RunOptions& options, const EmitOptions& emit);
void run_command(const RunOptions& options, const std::filesystem::path& folder);
void bench_command(const RunOptions& options, const BenchOptions& bench);
void check_command(const RunOptions& options);
void onnx_cases_command(const RunOptions& options, const std::filesystem::path& folder);
void generate_command(GenerateOptions request);
void tokenize_command(const TokenizeOptions& options);
void devices_command();

}  // namespace weft::cli
