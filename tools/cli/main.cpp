// The command line of `weft`. CLI11 is slow to compile, so no other file includes it.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <system_error>

#include "commands.h"
#include "escape.h"
#include "file_kind.h"
#include "gpu_options.h"
#include "help.h"
#include "report/words.h"
#include "weft/kernels.h"
#include "weft/log.h"
#include "weft/runtime/artifact.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/suggest.h"

namespace weft::cli {
namespace {

enum ExitStatus { done, failed, wrong_usage };

constexpr int max_seconds = 3600;

constexpr std::pair<std::string_view, Format> format_names[] = {{"text", Format::text},
                                                                {"json", Format::json},
                                                                {"dot", Format::dot},
                                                                {"svg", Format::svg},
                                                                {"html", Format::html}};
constexpr std::pair<std::string_view, std::string_view> form_names[] = {
    {"artifact", "artifact"}, {"object", "object"}, {"shared", "shared"}, {"onnx", "onnx"}};

/// The message for a word that is none of the known ones.
std::string unknown(std::string_view noun, const std::string& word, const std::vector<std::string>& known) {
  const std::string guess = did_you_mean(word, known);
  return fmt::format("there is no {} named '{}'{}", noun, word,
                     guess.empty() ? fmt::format("; expected one of: {}", fmt::join(known, ", ")) : guess);
}

/// Its number, as in "cuda:1", is left to the library.
std::string known_device(std::string_view noun, const std::string& name) {
  std::vector<std::string> kinds{"cpu"};
  for (const std::string_view level : artifact::gpu_levels) kinds.emplace_back(level);
  const std::string kind = name.substr(0, name.find(':'));
  if (std::ranges::count(kinds, kind) == 0) throw Error(unknown(noun, kind, kinds));
  return name;
}

std::optional<Shape> parse_sizes(const std::string& text, char separator) {
  Shape shape;
  for (const char *next = text.data(), *end = next + text.size();; ++next) {
    const auto parsed = std::from_chars(next, end, shape.emplace_back());
    next = parsed.ptr;
    if (parsed.ec != std::errc() || shape.back() < 0 || (next != end && *next != separator))
      return std::nullopt;
    if (next == end) return shape;
  }
}

std::optional<Shape> parse_shape(const std::string& text) {
  return text == "scalar" ? Shape() : parse_sizes(text, 'x');
}
std::optional<Shape> parse_list(const std::string& text) { return parse_sizes(text, ','); }

std::optional<int64_t> parse_size(const std::string& text) {
  const std::optional<Shape> sizes = parse_list(text);
  return sizes && sizes->size() == 1 ? std::optional(sizes->front()) : std::nullopt;
}

std::optional<std::filesystem::path> parse_path(const std::string& text) { return text; }

/// Adds an option that is given as NAME=VALUE, once for each name. `take` says whether the value is well
/// formed.
void add_pairs(CLI::App& command, const std::string& flag, const std::string& form,
               const std::function<bool(const std::string& name, const std::string& value)>& take,
               const std::string& help) {
  const auto store = [flag, form, take](const std::vector<std::string>& items) {
    std::set<std::string> names;
    for (const std::string& item : items) {
      const size_t equals = item.find('=');
      const std::string name = item.substr(0, equals);
      if (equals == std::string::npos || equals + 1 == item.size() || !take(name, item.substr(equals + 1)))
        throw CLI::ValidationError(flag, fmt::format("expected {}, found '{}'", form, item));
      if (!names.insert(name).second)
        throw CLI::ValidationError(flag, fmt::format("'{}' is given twice", name));
    }
  };
  command.add_option_function<std::vector<std::string>>(flag, store, help)->type_name(form);
}

template <class T>
void add_map(CLI::App& command, const std::string& flag, const std::string& form,
             std::map<std::string, T>& map, std::optional<T> (*parse)(const std::string&),
             const std::string& help) {
  const auto take = [parse, &map](const std::string& name, const std::string& text) {
    const std::optional<T> value = parse(text);
    if (value) map[name] = *value;
    return value.has_value();
  };
  add_pairs(command, flag, form, take, help);
}

CLI::Option* add_path(CLI::App& command, const std::string& flag, const std::string& form,
                      std::filesystem::path& path, const std::string& help) {
  const auto store = [flag, &path](const std::string& text) {
    if (text.empty()) throw CLI::ValidationError(flag, "the path is empty");
    path = text;
  };
  return command.add_option_function<std::string>(flag, store, help)->type_name(form);
}

/// Adds an option whose value is one of a table's names.
CLI::Option* add_choice(CLI::App& command, const std::string& flag, auto& chosen, const auto& table,
                        const std::string& help) {
  std::vector<std::string> names;
  names.reserve(std::size(table));
  for (const auto& row : table) names.emplace_back(row.first);
  const auto store = [flag, names, &chosen, &table](const std::string& text) {
    const auto found = std::ranges::find(names, text);
    if (found == names.end()) throw CLI::ValidationError(flag, unknown("choice", text, names));
    chosen = table[found - names.begin()].second;
  };
  return command.add_option_function<std::string>(flag, store,
                                                  fmt::format("{}: {}", help, fmt::join(names, ", ")));
}

/// From here on, `--help` lists the command's new options under this title.
void list_under(CLI::App& command, const std::string& title = "Options") {
  command.option_defaults()->group(title);
}

void add_model_options(CLI::App& command, ModelOptions& model) {
  add_path(command, "MODEL", "FILE", model.path,
           "An ONNX model (.onnx), graph text (.mlir) or an artifact (.weft)")
      ->required();
  list_under(command, "Entries and shapes");
  command.add_option("--entry", model.entry, "Select the entry with this name")->type_name("NAME");
  add_map(command, "--shape", "INPUT=1x128", model.shapes, parse_shape,
          "Give an ONNX model's input this shape, or select the entry that has it");
  const auto store_dim = [&model](const std::string& name, const std::string& text) {
    const size_t dots = text.find("..");
    const auto sizes =
        parse_list(dots == std::string::npos ? text : text.substr(0, dots) + "," + text.substr(dots + 2));
    if (!sizes || (dots != std::string::npos && sizes->size() != 2)) return false;
    if (dots == std::string::npos)
      model.dims[name] = *sizes;
    else
      model.bounds[name] = {sizes->front(), sizes->back()};
    return true;
  };
  add_pairs(
      command, "--dim", "NAME=1,8|NAME=1..512", store_dim,
      "Give an ONNX model's symbolic size these values or this range, or select the entries that have them");
  command
      .add_option("--max-size", model.max_size,
                  "Bound each size that depends on data and has no bound of its own")
      ->type_name("N");
  command
      .add_option("--lengths", model.lengths,
                  "Add an input 'lengths' with each example's own size along this symbolic size")
      ->type_name("NAME");
  add_map(command, "--constant", "NAME=FILE", model.constants, parse_path,
          "Fix an ONNX model's input, as one that decides a shape must be");
  command
      .add_option("--pad", model.padded,
                  "Let a call be shorter along this symbolic size than the values of --dim")
      ->allow_extra_args(false)
      ->type_name("NAME");
  command.add_option("--output", model.outputs, "Cut an ONNX model at this value; may be repeated")
      ->allow_extra_args(false)
      ->type_name("NAME");
  list_under(command, "Compiling");
  command
      .add_option("--cpu", model.compile.cpu, "Compile for this processor, such as x86-64-v3 or x86-64-v4")
      ->type_name("NAME");
  const auto store_weights = [&model](const std::string& name) {
    const std::optional<WeightType> type = parse_weight_type(name);
    if (!type)
      throw CLI::ValidationError("--weights",
                                 "expected f16, bf16, fp8, fp8-e5m2, int8 or int4, found '" + name + "'");
    model.compile.weights = *type;
  };
  command
      .add_option_function<std::string>("--weights", store_weights,
                                        "Store the weights as f16, bf16, fp8, fp8-e5m2, int8 or int4")
      ->type_name("TYPE");
  const auto mix = [&model](const std::string& name) {
    if (name != "bf16" && name != "f16")
      throw CLI::ValidationError("--mixed-precision", "expected bf16 or f16, found '" + name + "'");
    model.compile.mixed_precision = name == "f16" ? f16 : bf16;
  };
  command
      .add_option_function<std::string>("--mixed-precision", mix,
                                        "Round the operands of matmuls and convolutions to bf16 or f16")
      ->type_name("TYPE");
  const auto set_gpu = [&model](const std::vector<std::string>& settings) {
    try {
      for (const std::string& setting : settings) set_gpu_option(model.compile.gpu, setting);
    } catch (const Error& error) {
      throw CLI::ValidationError("--gpu", error.what());
    }
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--gpu", set_gpu, "Set members of GpuOptions, as in tf32=on,cudnn=off,block_threads=128")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->type_name("OPTION=VALUE");
  add_path(command, "--tuning", "FILE", model.compile.tuning,
           "Use the choices that compile --tune has kept in this file");
  command.add_flag_callback(
      "--no-cache", [&model] { model.compile.cache = false; }, "Do not use the compile cache");
  command.add_flag_callback(
      "--no-optimize", [&model] { model.compile.optimize = false; }, "Simplify and fuse nothing");
  command.add_flag_callback(
      "--no-winograd", [&model] { model.compile.winograd = false; },
      "Compute every convolution from its windows");
  command.add_flag("--check-finite", model.compile.check_finite,
                   "Make a run fail at the first op that makes a NaN or an infinity");
  command.add_flag("--trust-kernels", model.compile.trust_kernels,
                   "Compile the source of custom kernels for a GPU that the graph's file holds");
  list_under(command);
}

void add_target(CLI::App& command, ModelOptions& model) {
  list_under(command, "Compiling");
  const auto choose = [&model](const std::string& name) {
    model.compile.target = known_device("target", name);
  };
  command
      .add_option_function<std::string>("--target", choose,
                                        "Compile for cpu (the default), cuda, hip or opencl")
      ->type_name("NAME");
  command
      .add_option("--triple", model.compile.triple,
                  "Compile for another system, such as aarch64-linux-gnu or wasm32")
      ->type_name("T");
  list_under(command);
}

void add_emit_options(CLI::App& command, EmitOptions& emit) {
  add_path(command, "-o", "FILE", emit.path, "The file to write; an object gets a header beside it")
      ->required();
  add_choice(command, "--emit", emit.form, form_names, "What to write, by default the first")
      ->type_name("FORM");
  command.add_option("--name", emit.name, "The prefix of an object's symbols (default: the file's name)")
      ->type_name("PREFIX");
  list_under(command, "Quantising to int8");
  add_map(command, "--calibrate", "NAME=FILE", emit.samples, parse_path,
          "Samples of an input, from .npy, .safetensors or .csv; give it for each input");
  command.add_option("--keep-float", emit.keep_float, "Leave this layer in f32; may be repeated")
      ->allow_extra_args(false)
      ->needs("--calibrate")
      ->type_name("LAYER");
  list_under(command);
}

void add_tuning_options(CLI::App& command, RunOptions& run, EmitOptions& emit) {
  list_under(command, "Tuning");
  add_path(command, "--tune", "FILE", emit.tuning,
           "Time the choices for each kernel on this machine, and keep the fastest in this file")
      ->excludes("--tuning");
  add_map(command, "--input", "NAME=FILE", run.inputs, parse_path,
          "An input to time them with, from .npy, .safetensors or .csv");
  command.get_option("--input")->needs("--tune");
  list_under(command);
}

void add_tokenize_options(CLI::App& command, TokenizeOptions& options) {
  add_path(command, "TOKENIZER", "PATH", options.tokenizer, "A tokenizer.json, or a model's folder")
      ->required();
  command.add_option("FILE", options.files, "Texts in UTF-8")->required()->type_name("");
  command.add_option("--max-length", options.max_length, "Keep at most this many tokens")
      ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""))
      ->type_name("N");
  add_path(command, "--pair", "FILE", options.pair, "The second text of a pair, for each file");
  command.add_flag("--details", options.details, "Also print each token's type, and its bytes in the text");
  command.add_flag("--chat", options.chat, "Each file is a conversation in JSON, for the chat template")
      ->excludes("--max-length")
      ->excludes("--pair")
      ->excludes("--details");
}

void add_run_options(CLI::App& command, RunOptions& run) {
  add_model_options(command, run.model);
  list_under(command, "Running");
  add_map(command, "--input", "NAME=FILE", run.inputs, parse_path,
          "An input, from .npy, .safetensors or .csv");
  add_path(command, "--table", "FILE", run.table,
           "A CSV file with a column for each other input, by its name");
  add_map(
      command, "--csv", "OPTION=VALUE", run.csv, +[](const std::string& text) { return std::optional(text); },
      "For CSV inputs: delimiter, decimal, header, skip_lines, skip_footer, missing, encoding or "
      "text_columns");
  const auto choose = [&run](const std::string& name) {
    run.model.compile.target = run.context.device = known_device("device", name);
  };
  command
      .add_option_function<std::string>(
          "--device", choose,
          "Where to run, by a name that `weft devices` lists (default: cpu, or what an artifact is for)")
      ->type_name("NAME");
  command.add_option("--threads", run.context.threads, "How many threads (default: one for each processor)")
      ->check(CLI::Range(0, std::numeric_limits<int>::max()).description(""))
      ->type_name("N");
  command
      .add_option_function<std::vector<std::string>>(
          "--kernels",
          [](const std::vector<std::string>& libraries) { std::ranges::for_each(libraries, load_kernels); },
          "A shared library with the functions of custom kernels for the CPU; may be repeated")
      ->type_name("FILE")
      ->allow_extra_args(false);
  list_under(command);
}

CLI::Option* add_seconds(CLI::App& command, double& seconds) {
  const auto store = [&seconds](const double& given) {
    if (given > 0 && given <= max_seconds)
      seconds = given;
    else
      throw CLI::ValidationError("--seconds", fmt::format("expected above 0 and at most {}", max_seconds));
  };
  return command.add_option_function<double>("--seconds", store, "How long to measure (default: 1)")
      ->type_name("S");
}

void add_inspect_options(CLI::App& command, InspectOptions& inspect) {
  add_choice(command, "--stage", inspect.stage, stage_names, "Show the graph at one stage")
      ->type_name("STAGE");
  add_choice(command, "--format", inspect.format, format_names,
             "By default the output's extension, or the first")
      ->type_name("FORMAT");
  add_path(command, "-o", "FILE", inspect.output, "Write here, not to standard output");
  command.add_option("--kernel", inspect.kernel, "Show only this kernel")->type_name("NAME");
  command.add_flag("--details", inspect.details, "Print all about each kernel, and every variable")
      ->excludes("--stage");
  command.add_flag("--grad", inspect.gradients, "Add the gradients of the sum of the float outputs");
  command.add_flag("--profile", inspect.profile, "Run each entry as bench does, and show each kernel's time");
  add_seconds(command, inspect.seconds)->needs("--profile");
  command.add_option("--after", inspect.pass, "Show the graph after one pass")
      ->type_name("PASS")
      ->excludes("--stage", "--kernel", "--details", "--profile");
  command.get_option("--threads")->needs("--profile");
  command.get_option("--device")->excludes("--target");
}

/// Chooses the format if none was given, and refuses what it cannot show.
void settle_format(const CLI::App& command, InspectOptions& inspect) {
  for (const auto& [name, format] : format_names)
    if (command.count("--format") == 0 && extension_of(inspect.output) == fmt::format(".{}", name))
      inspect.format = format;
  if (!inspect.kernel.empty() && inspect.format != Format::text && inspect.format != Format::json)
    throw CLI::ValidationError("--kernel", "it needs the format text or json");
  if (!inspect.pass.empty() && inspect.format != Format::text)
    throw CLI::ValidationError("--after", "it needs the format text");
  const bool is_picture = inspect.format == Format::dot || inspect.format == Format::svg;
  if (inspect.profile && inspect.stage &&
      (inspect.format == Format::text || (is_picture && inspect.stage < Stage::fused)))
    throw CLI::ValidationError("--profile", "this stage has no place for times in this format");
}

void add_bench_options(CLI::App& command, BenchOptions& bench) {
  add_seconds(command, bench.seconds);
  command.add_flag("--json", bench.json, "Print one JSON object");
  command.add_flag("--profile", bench.profile, "Also time each kernel");
  add_path(command, "--trace", "FILE", bench.trace, "Write one run's kernels as a Chrome trace");
}

void add_generate_options(CLI::App& command, GenerateOptions& request) {
  const auto add = [&](const char* name, const char* type, auto& value, const char* help) {
    return command.add_option(name, value, help)->type_name(type);
  };
  const auto add_count = [&](const char* name, auto& value, const char* help) {
    return add(name, "N", value, help)->check(CLI::Range(0, 1 << 24).description(""));
  };
  text::SamplingOptions& sampling = request.generation.sampling;
  add_path(command, "MODEL", "", request.model,
           "A Hugging Face folder, a GGUF file, or an artifact that --save wrote")
      ->required();
  add("--prompt", "TEXT", request.prompt, "The text to continue");
  add_path(command, "--prompt-file", "FILE", request.prompt_file, "A file with that text");
  command.add_flag("--chat", request.chat,
                   "Answer the prompt, or else each line of the standard input, in a conversation");
  add("--system", "TEXT", request.system, "The first message of that conversation");
  add("--tokens", "N", request.generation.max_tokens,
      "The most tokens to generate: 128, or no limit with --chat; 0 is no limit")
      ->check(CLI::NonNegativeNumber.description(""));
  add("--stop", "TEXT", request.generation.stop, "End before this text; may be repeated")
      ->allow_extra_args(false);
  add("--temperature", "T", sampling.temperature,
      "What the logits are divided by; 0, the default, is greedy");
  add_count("--top-k", sampling.top_k, "Draw from so many of the likeliest tokens; 0 is all");
  add("--top-p", "P", sampling.top_p, "Draw from the likeliest tokens that have this probability together");
  add("--min-p", "P", sampling.min_p,
      "Draw from the tokens with this share of the likeliest one's probability");
  command
      .add_option_function<double>(
          "--repetition-penalty",
          [&sampling](double penalty) {
            sampling.repetition_penalty = penalty == 0 ? std::nullopt : std::optional(penalty);
          },
          "For tokens that came before: 1 is none; by default the model's")
      ->type_name("P");
  add("--seed", "N", sampling.seed, "For the draws");
  add("--print", "WHAT", request.print, "text, ids or log-probabilities");
  add_path(command, "--perplexity", "FILE", request.perplexity, "Score this text instead of generating");
  add("--device", "NAME", request.place.device, "cpu, cuda, hip or opencl");
  add_count("--threads", request.place.threads, "0 is all");
  add_path(command, "--save", "FILE", request.save, "Write the artifact, and stop unless there is a prompt");
  add("--weights", "TYPE", request.weights, "Store matrices as f32, f16, bf16, fp8, fp8-e5m2, int8 or int4");
  add_path(command, "--calibrate", "FILE", request.calibration,
           "A text that int4 weights are rounded to suit");
  add("--precision", "TYPE", request.precision, "Round the factors of matmuls to f32, f16 or bf16");
  add("--cache", "TYPE", request.cache, "Store keys and values as f32, f16 or bf16");
  add_count("--context", request.context,
            "The most tokens in a sequence; 0 is the model's limit, up to 2048");
  add_count("--chunk", request.chunk, "The most tokens of a prompt in one run; 0 is 128");
  add_count("--sequences", request.sequences, "How many the artifact decodes at once, for a server");
  add_count("--cache-tokens", request.cache_tokens, "The tokens that their cache holds in all");
}

/// The parser would first report what a misspelt word leaves missing.
void expect_known_words(const CLI::App& app, std::span<char*> words) {
  const CLI::App* command = &app;
  for (size_t i = 0; i < words.size() && std::string_view(words[i]) != "--"; ++i) {
    const std::string word = words[i];
    std::vector<std::string> known;
    if (word.starts_with('-') && word.size() > 2 && word[1] != 'o') {
      const std::string flag = word.substr(0, word.find('='));
      if (const CLI::Option* option = command->get_option_no_throw(flag)) {
        i += flag == word && option->get_items_expected_min() > 0;  // its value may look like a flag
        continue;
      }
      for (const CLI::Option* option : command->get_options())
        for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
      throw CLI::ValidationError(
          fmt::format("{} has no option {}{}", command->get_name(), flag, did_you_mean(flag, known)));
    }
    if (command != &app || word.starts_with('-')) continue;
    for (const CLI::App* each : app.get_subcommands({})) known.push_back(each->get_name());
    if (std::ranges::count(known, word) == 0) throw CLI::ValidationError(unknown("subcommand", word, known));
    command = app.get_subcommand(word);
  }
}

ExitStatus dispatch(int argc, char** argv) {
  CLI::App app("Inspects, compiles, runs, times and checks weft models.", "weft");
  app.set_version_flag("--version", "weft " WEFT_VERSION);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(38);
  app.footer(help::weft);
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return fmt::format("weft: {}\nRun with --help for the options and some examples.\n",
                       printable(error.what()));
  });

  RunOptions options;
  InspectOptions inspect;
  BenchOptions bench;
  EmitOptions emit;
  std::filesystem::path output;

  app.parse_complete_callback([&] {
    for (const auto* named : {&options.inputs, &options.model.constants, &emit.samples})
      for (const auto& [name, path] : *named) options.model.other_files.push_back(path);
    for (const std::filesystem::path& path : {options.table, options.model.compile.tuning, emit.tuning})
      if (!path.empty()) options.model.other_files.push_back(path);
    // So that --constant may be added to a command that names the input already.
    for (const auto& [name, path] : options.model.constants) {
      if (options.inputs.contains(name) && options.inputs.at(name) != path)
        throw CLI::ValidationError("--constant", fmt::format("--input gives '{}' another file", name));
      options.inputs.erase(name);
    }
    const CompileOptions& compile = options.model.compile;
    if (!has_defaults(compile.gpu) && compile.target == "cpu" && inspect.stage < Stage::cuda)
      throw CLI::ValidationError("--gpu", "it needs cuda, hip or opencl as the target or the device");
  });

  CLI::App* command = app.add_subcommand("inspect", "Show what the compiler makes of a model");
  command->footer(help::inspect);
  add_run_options(*command, options);
  add_target(*command, options.model);
  add_inspect_options(*command, inspect);
  add_map(*command, "--at", "NAME=N", inspect.sizes, parse_size,
          "Count the work for this size of a bounded axis, not for its bound");
  command->callback([&, command] {
    settle_format(*command, inspect);
    inspect_command(options, inspect);
  });

  command = app.add_subcommand("compile",
                               "Compile a model to an artifact, an object or a shared library, or export it");
  command->footer(help::compile);
  add_model_options(*command, options.model);
  add_target(*command, options.model);
  add_emit_options(*command, emit);
  add_tuning_options(*command, options, emit);
  command->callback([&, command] {
    for (const char* name : {"--target", "--triple", "--cpu", "--gpu", "--weights", "--mixed-precision",
                             "--no-optimize", "--no-winograd", "--check-finite", "--tune", "--tuning"})
      if (emit.form == "onnx" && command->count(name) != 0)
        throw CLI::ValidationError(name, "it has no effect on --emit onnx, which compiles nothing");
    const bool is_object = emit.form == "object" || emit.form == "shared";
    if (!is_object && !emit.name.empty())
      throw CLI::ValidationError("--name", "it needs --emit object or --emit shared");
    const std::string extension = extension_of(emit.path);
    if ((!is_object && (extension == ".o" || extension == ".obj" || extension == ".so")) ||
        (emit.form != "shared" && extension == ".wasm") ||
        (emit.form != "artifact" && extension == ".weft") || (emit.form != "onnx" && extension == ".onnx"))
      throw CLI::ValidationError(
          "--emit", fmt::format("{} is no name for the form {}", emit.path.filename().string(), emit.form));
    if (!emit.tuning.empty() && std::filesystem::absolute(emit.tuning).lexically_normal() ==
                                    std::filesystem::absolute(emit.path).lexically_normal())
      throw CLI::ValidationError("--tune", "it needs another file than -o");
    options.model.is_exported = emit.form == "onnx";
    compile_command(options, emit);
  });

  command = app.add_subcommand("run", "Run an entry once and write its outputs");
  command->footer(help::run);
  add_run_options(*command, options);
  add_path(*command, "--output-dir", "DIR", output, "Where to write <output name>.npy")->required();
  command->add_option("--value", options.model.values, "Also write this intermediate value; may be repeated")
      ->allow_extra_args(false)
      ->type_name("NAME");
  command->callback([&] { run_command(options, output); });

  command = app.add_subcommand("bench", "Time an entry; inputs that are not given are made up");
  command->footer(help::bench);
  add_run_options(*command, options);
  add_bench_options(*command, bench);
  command->callback([&] { bench_command(options, bench); });

  command = app.add_subcommand("check", "Compare compiled code with the interpreter; inputs as for bench");
  command->footer(help::check);
  add_run_options(*command, options);
  std::filesystem::path cases;
  add_path(*command, "--onnx-cases", "DIR", cases,
           "In place of a model, run each of ONNX's test cases in this folder")
      ->excludes(command->get_option("MODEL")->required(false))
      ->excludes("--output");
  command->callback([&] {
    if (cases.empty() && options.model.path.empty()) throw CLI::RequiredError("MODEL or --onnx-cases");
    cases.empty() ? check_command(options) : onnx_cases_command(options, cases);
  });

  command = app.add_subcommand("generate", "Continue a prompt, chat or score a text with a language model");
  command->footer(help::generate);
  GenerateOptions generate;
  add_generate_options(*command, generate);
  command->callback([&, command] {
    if (generate.chat && command->count("--tokens") == 0) generate.generation.max_tokens = 0;
    generate_command(generate);
  });

  command = app.add_subcommand("tokenize", "Print a line of JSON with the tokens of each file");
  command->footer(help::tokenize);
  TokenizeOptions tokenize;
  add_tokenize_options(*command, tokenize);
  command->callback([&] { tokenize_command(tokenize); });

  app.add_subcommand("devices", "List the devices that can run models")
      ->footer(help::devices)
      ->callback(devices_command);

  try {
    expect_known_words(app, std::span(argv, argc).subspan(std::min(argc, 1)));
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? done : wrong_usage;
  }
  if (!app.get_subcommands().empty()) return done;
  fmt::print(stderr, "{}", app.help());
  return wrong_usage;
}

}  // namespace
}  // namespace weft::cli

int main(int argc, char** argv) {
  try {
    weft::set_log_callback([](weft::LogLevel level, std::string_view message) {
      if (level == weft::LogLevel::warning)
        fmt::print(stderr, "weft: warning: {}\n", weft::printable(message));
    });
    const int status = weft::cli::dispatch(argc, argv);
    if (std::fflush(stdout) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
    return status;
  } catch (const weft::cli::Failed&) {
    return weft::cli::failed;
  } catch (const std::exception& error) {
    std::fflush(stdout);
    std::fprintf(stderr, "weft: %s\n", weft::cli::printable_lines(error.what()).c_str());
    return weft::cli::failed;
  }
}
