#include "weft/inspect.h"

#include <algorithm>

#include "inputs.h"
#include "load.h"
#include "progress.h"
#include "report/formats.h"
#include "report/words.h"
#include "weft/compile.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"
#include "weft/runtime/lengths.h"
#include "weft/runtime/suggest.h"

namespace weft::cli {
namespace {

/// Where one of a model's selected entries lies in its executable. Entries differ in their signatures.
size_t position_of(const Signature& entry, const Executable& executable) {
  const std::vector<Signature>& all = executable.entries();
  return std::ranges::find(all, to_string(entry), [](const Signature& each) { return to_string(each); }) -
         all.begin();
}

Report report_of(const Model& model, const CompileOptions& options) {
  if (!model.is_artifact()) return report(model.graph("a report"), options);
  const Executable executable = model.executable();
  Report result = report(executable);
  const std::vector<Report::Program> all = std::exchange(result.entries, {});
  for (const Signature& entry : model.entries())
    result.entries.push_back(all.at(position_of(entry, executable)));
  return result;
}

void profile(Report& report, const Model& model, const RunOptions& options, const TensorMap& given,
             double seconds) {
  const Executable executable = during("compiling", [&] { return model.executable(); });
  ContextOptions context = options.context;
  if (!model.is_artifact()) context.device = options.model.compile.target;
  for (Report::Program& entry : report.entries)
    complete_inputs(
        artifact::visible(entry.signature), given, options.model, [&](const std::vector<Tensor>& inputs) {
          add_times(entry, executable, position_of(artifact::visible(entry.signature), executable), inputs,
                    context, seconds);
        });
}

/// Leaves the entries that take these sizes, with their work there.
void count_work(Report& report, const std::map<std::string, int64_t>& sizes) {
  for (const auto& [name, size] : sizes) {
    std::erase_if(report.entries, [&](const Report::Program& entry) {
      const Bound* bound = artifact::find_bound(entry.signature, name);
      return bound == nullptr || bound->kind != Bound::Kind::given || size < bound->least ||
             size > bound->most;
    });
    if (report.entries.empty())
      fail("no entry has an input with a bounded axis '{}' that may be {}", name, size);
  }
  for (Report::Program& entry : report.entries) count_work_at(entry, sizes);
}

void expect_kernel(const Report& report, const std::string& name) {
  std::vector<std::string> known;
  for (const auto* programs : {&report.entries, &report.prepares})
    for (const Report::Program& program : *programs)
      for (const Report::Step& step : program.steps)
        if (step.is_kernel()) known.push_back(step.name);
  if (std::ranges::count(known, name) == 0)
    fail("there is no kernel named '{}'{}", name, did_you_mean(name, known));
}

std::string stage_text(const Model& model, const InspectOptions& options, Stage stage,
                       const CompileOptions& compile) {
  const Graph& graph = model.graph("--stage");
  return during("compiling", [&] {
    return options.kernel.empty() ? inspect(graph, stage, compile)
                                  : inspect_kernel(graph, options.kernel, stage, compile);
  });
}

std::vector<Diagram> diagrams_of(const Document& document) {
  std::vector<Diagram> diagrams;
  diagrams.reserve(std::max(document.outlines.size(), document.report.entries.size()));
  for (const Outline& outline : document.outlines) diagrams.push_back(diagram_of(outline));
  if (diagrams.empty())
    for (const Report::Program& entry : document.report.entries)
      diagrams.push_back(diagram_of(document.report, entry));
  return diagrams;
}

std::string render(const Model& model, const RunOptions& run, const InspectOptions& options,
                   const TensorMap& given) {
  const CompileOptions& compile = run.model.compile;
  if (!options.pass.empty())
    return during("compiling", [&] { return inspect_after(model.graph("--after"), options.pass, compile); });
  if (options.stage && options.format == Format::text)
    return stage_text(model, options, *options.stage, compile);

  Document document{.model = run.model.path.filename().string(), .kernel = options.kernel};
  if (!model.is_artifact())
    for (const Variable& variable : model.graph("a report").variables())
      (variable.trainable() ? document.trainable : document.frozen).push_back(variable);
  const bool is_picture = options.format == Format::dot || options.format == Format::svg;
  if (options.stage) {
    const Graph& graph = model.graph("--stage");
    if (*options.stage < Stage::fused) document.outlines = outline(graph, *options.stage, compile);
    if (!is_picture) document.stage = {*options.stage, stage_text(model, options, *options.stage, compile)};
  }
  if (!is_picture || document.outlines.empty()) {
    document.report = during("compiling", [&] { return report_of(model, compile); });
    if (!options.sizes.empty()) count_work(document.report, options.sizes);
    if (!options.kernel.empty()) expect_kernel(document.report, options.kernel);
    if (options.profile) profile(document.report, model, run, given, options.seconds);
  }
  switch (options.format) {
    case Format::json: return to_json(document);
    case Format::dot: return to_dot(diagrams_of(document));
    case Format::svg: return to_svg(diagrams_of(document));
    case Format::html: return to_html(document);
    default: return to_text(document, options.details);
  }
}

}  // namespace

void inspect_command(RunOptions run, const InspectOptions& options) {
  // The source for a GPU comes with that GPU's kernels.
  if (options.stage >= Stage::cuda) {
    const std::string_view language = name_of(options.stage.value_or(Stage::cuda));
    if (!run.model.compile.target.starts_with(language)) run.model.compile.target = language;
  }
  const TensorMap given = read_inputs(run);
  Model model = load_model(run.model, given);
  model.protect_from(options.output);
  if (options.gradients) model.add_gradients();
  const std::string text = render(model, run, options, given);
  if (options.output.empty())
    fmt::print("{}", text);
  else
    files::write(options.output, text);
}

}  // namespace weft::cli
