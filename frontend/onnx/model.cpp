#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "batch.h"
#include "binding.h"
#include "extent.h"
#include "importer.h"
#include "scope_state.h"
#include "weft/runtime/suggest.h"

namespace weft::onnx {

std::string to_string(const Declaration& declaration) {
  std::vector<std::string> axes;
  for (const auto& [size, symbol] : declaration.shape.value_or(std::vector{Dimension{{}, "..."}}))
    axes.push_back(size ? std::to_string(*size) : symbol.empty() ? "?" : symbol);
  return fmt::format("{}: {}[{}]", declaration.name, declaration.dtype ? name_of(*declaration.dtype) : "?",
                     fmt::join(axes, ","));
}

Model Model::load(const std::filesystem::path& path, ImportOptions options) {
  const auto definition = std::make_shared<Definition>(read_definition(path));
  for (const auto& [name, lowering] : options.lowerings)
    if (!lowering) fail("the lowering of '{}' is empty", name);
  definition->lowerings = std::move(options.lowerings);
  expect_within_limits(*definition);
  adopt_weights(*definition);
  return Model(definition);
}

const std::vector<Declaration>& Model::inputs() const { return definition_->inputs; }
const std::vector<Declaration>& Model::outputs() const { return definition_->outputs; }
const std::vector<std::filesystem::path>& Model::files() const { return definition_->files; }
const std::vector<Variable>& Model::variables() const { return definition_->variables; }

Variable Model::variable(std::string_view name) const {
  std::vector<std::string> names;
  for (const Variable& each : variables()) {
    if (each.name() == name) return each;
    names.push_back(each.name());
  }
  fail("{}: there is no variable '{}'{}", files()[0].string(), name, did_you_mean(name, names));
}

std::vector<Variable> Model::parameters() const {
  std::vector<Variable> trainable;
  std::ranges::copy_if(variables(), std::back_inserter(trainable), &Variable::trainable);
  return trainable;
}

std::vector<Value> Model::operator()(const Operands& inputs, const std::vector<std::string>& outputs) const {
  const Importer importer(*definition_);
  const std::string file = files()[0].filename().string();
  const Scope scope(file, inputs.location());
  if (inputs.size() != definition_->inputs.size()) {
    std::string list;
    for (const Declaration& input : definition_->inputs) list += "\n  " + to_string(input);
    scope.fail(fmt::format("it was given {} inputs, but takes {}:{}", inputs.size(),
                           definition_->inputs.size(), list));
  }
  Data data;
  for (const Operand& input : inputs) {
    const Declaration& declaration = definition_->inputs[data.size()];
    if (const auto reason = misfit(declaration, input.type())) scope.fail(*reason);
    const auto known = input.is_traced()
                           ? std::nullopt
                           : importer.fold([&] { return std::vector{input.value()}; }, max_folded_size);
    data.push_back(known ? Datum{known->front()} : Datum{input.value(), {declaration.name}});
  }
  return importer.run_main(data, outputs.empty() ? definition_->graph.outputs : outputs);
}

namespace {

Graph import_entries(const Definition& definition, const Importer& importer, const Binding& binding,
                     const GraphOptions& options) {
  Graph graph;
  const detail::ImportedNode place(definition.files[0].native(), "");
  for (const std::map<std::string, Shape>& shapes : binding.entries()) {
    graph.add_entry("main");
    Data data;
    for (const Declaration& input : definition.inputs) {
      if (const auto fixed = options.constants.find(input.name); fixed != options.constants.end())
        data.push_back({fixed->second});
      else
        data.push_back(
            {graph.input(input.name, input.dtype.value_or(f32), shapes.at(input.name), binding.port(input)),
             {input.name}});
    }
    const std::vector<Value> values = importer.run_main(data, binding.output_names());
    for (size_t i = 0; i < values.size(); ++i) {
      const Declaration& output = binding.outputs()[i];
      const bool is_as_declared = output.shape && std::ssize(*output.shape) == values[i].rank();
      graph.output(output.name, values[i], is_as_declared ? binding.port(output) : PortOptions());
    }
  }
  // The copy is finished, so later ops on this thread go to the caller's own graph.
  std::vector<size_t> all(binding.entries().size());
  std::iota(all.begin(), all.end(), 0);
  return graph.with_entries(all);
}

}  // namespace

Graph Model::graph(const GraphOptions& options) const {
  const Importer importer(*definition_);
  const std::string file = files()[0].string();
  const auto bind = [&] {
    try {
      return Binding(*definition_, options);
    } catch (const Error& error) {
      const std::string unknown = importer.unknown_ops();
      throw ImportError(fmt::format("{}: {}{}{}", file, error.what(),
                                    unknown.empty() ? "" : "\nAlso, weft cannot import:", unknown),
                        {});
    }
  };
  const Binding binding = bind();
  Graph graph = import_entries(*definition_, importer, binding, options);
  if (binding.batch().empty()) return graph;
  return with_batch_proved(graph, *definition_, [&] {
    GraphOptions samples = options;
    for (auto& [symbol, sizes] : samples.dims) sizes = {std::ranges::max(sizes)};
    samples.dims[binding.batch()].assign(std::begin(sample_batches), std::end(sample_batches));
    importer.decisions.clear();
    Graph both = import_entries(*definition_, importer, Binding(*definition_, samples), samples);
    expect_no_threshold(importer.decisions);
    return both;
  });
}

}  // namespace weft::onnx
