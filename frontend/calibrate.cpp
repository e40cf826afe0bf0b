#include "weft/calibrate.h"

#include <cstring>

#include "forget_axes.h"
#include "trace.h"
#include "weft/codegen/pipeline.h"
#include "weft/passes/calibration.h"
#include "weft/passes/precision.h"
#include "weft/printable.h"
#include "weft/runtime/lengths.h"

namespace weft {
namespace {

using Sample = std::vector<Tensor>;

/// `count` positions of an axis from `first` on, which start again after the last.
Tensor rows_of(const Tensor& x, int64_t axis, int64_t first, int64_t count) {
  const auto [before, along, after] = ir::split_at(x.shape(), axis);
  const size_t bytes = after * size_of(x.dtype());
  Tensor rows = Tensor::uninitialized({x.dtype(), ir::with_extent(x.shape(), axis, count)});
  for (int64_t i = 0; i < before * count; ++i)
    std::memcpy(rows.raw() + i * bytes, x.raw() + (i / count * along + (first + i % count) % along) * bytes,
                bytes);
  return rows;
}

/// A graph that measures combines its rows, so the runtime would not split a batch for it.
std::vector<Sample> in_whole_batches(const Sample& sample, const Signature& entry) {
  std::map<size_t, int64_t> axes;  // by input
  int64_t rows = 0, batch = 0;
  for (auto [position, input, port] : llvm::enumerate(sample, entry.inputs)) {
    const auto axis = llvm::find(port.axes, batch_axis) - port.axes.begin();
    if (std::cmp_equal(axis, port.axes.size()) || input.rank() != std::ssize(port.type.shape)) continue;
    if (!axes.empty() && input.shape()[axis] != rows) return {sample};  // which the run refuses
    axes[position] = axis;
    rows = input.shape()[axis];
    batch = port.type.shape[axis];
  }
  if (rows == 0) return {sample};
  std::vector<Sample> batches;
  for (int64_t first = 0; first < rows; first += batch) {
    Sample& part = batches.emplace_back(sample);
    for (const auto [position, axis] : axes)
      part[position] = rows_of(sample[position].to("cpu"), axis, first, batch);
  }
  return batches;
}

/// Combines the last output of each run into a table that starts with zeros.
template <class Number>
Tensor tabulate(ir::Module module, const std::vector<Sample>& samples, const std::string& name,
                Number (*combine)(Number, Number)) {
  std::vector<Signature> entries;
  for (const ir::Function entry : module.entries()) {
    entries.push_back(artifact::visible(ir::signature_of(entry)));
    detail::forget_axes(entry);
  }
  Context context(codegen::compile(std::move(module), {}));
  const Signature& entry = entries[context.executable().find_entry(name)];
  Tensor table = Tensor::zeros(entry.outputs.back().type);
  for (auto [number, sample] : llvm::enumerate(samples)) {
    try {
      if (sample.size() != entry.inputs.size())
        fail("{} takes {} inputs, found {}", to_string(entry), entry.inputs.size(), sample.size());
      for (const Sample& batch : in_whole_batches(sample, entry)) {
        const Tensor found = context.run(name, batch).back().to("cpu");
        std::ranges::transform(table.span<Number>(), found.span<Number>(), table.data<Number>(), combine);
      }
    } catch (const Error& error) {
      fail("calibrate: sample {}: {}", number, error.what());
    }
  }
  return table;
}

float larger_or_nan(float a, float b) { return a > b || std::isnan(a) ? a : b; }
double sum(double a, double b) { return a + b; }

}  // namespace

QuantizedGraph calibrate(const Graph& graph, const std::vector<Sample>& samples,
                         const CalibrationOptions& options) {
  if (samples.empty()) fail("calibrate: expected at least one sample");
  detail::Trace& trace = detail::Trace::of(graph);
  return trace.with_module([&](ir::Module module) {
    passes::Calibration calibration(std::move(module), options.keep_float);
    calibration.set_weights(
        Context(codegen::compile(calibration.weights(), {.prepare_weights = false})).run({}));
    calibration.set_ranges(tabulate(calibration.ranges(), samples, options.entry, larger_or_nan));
    const Tensor squares = tabulate(calibration.errors(), samples, options.entry, sum);

    QuantizedGraph result{trace.derive(calibration.quantized())};
    for (auto [row, place] : llvm::enumerate(calibration.places())) {
      const auto own = squares.span<double>().subspan(3 * row);
      const auto relative = [&](double error) { return error == 0 ? 0 : std::sqrt(error / own[0]); };
      (place.is_output ? result.outputs : result.layers)
          .push_back({place.name, place.source, relative(own[1]), relative(own[2])});
    }
    return result;
  });
}

TensorMap measure_importance(const Graph& graph, const std::vector<Sample>& samples, std::string_view entry) {
  if (samples.empty()) fail("measure_importance: expected at least one sample");
  const std::vector<Signature> entries = graph.entries();
  // Of several with the name, the last is the largest.
  const auto found = std::find_if(entries.rbegin(), entries.rend(), [&](const Signature& each) {
    return each.name == (entry.empty() ? entries[0].name : entry);
  });
  if (found == entries.rend()) fail("measure_importance: the graph has no entry '{}'", entry);
  const Graph alone = graph.with_entries({static_cast<size_t>(entries.rend() - found - 1)});
  return detail::Trace::of(alone).with_module([&](ir::Module module) {
    const std::vector<std::string> names = passes::measure_inputs(module);
    detail::forget_axes(module.entries().front());
    // Packed copies would double the memory of a large model.
    Context context(codegen::compile(std::move(module), {.prepare_weights = false}));
    TensorMap importance;
    for (const Sample& sample : samples)
      for (const Sample& batch : in_whole_batches(sample, *found)) {
        const std::vector<Tensor> results = context.run(batch);
        for (auto [name, squares] : llvm::zip(names, std::span(results).last(names.size()))) {
          const Tensor& total = importance.try_emplace(name, Tensor::zeros(squares.type())).first->second;
          if (total.type() == squares.type())
            std::ranges::transform(total.span<float>(), squares.span<float>(), total.data<float>(),
                                   std::plus());
        }
      }
    return importance;
  });
}

std::string to_string(const QuantizedGraph& quantized) {
  std::string text = fmt::format("{:>9}  {:>9}  {}\n", "own error", "total", "layer");
  for (const auto& [name, source, own, total] : quantized.layers)
    text += fmt::format("{:8.2f}%  {:8.2f}%  {}{}{}\n", 100 * own, 100 * total, printable(name),
                        source.empty() ? "" : ", at ", source);
  for (const QuantizationError& output : quantized.outputs)
    text += fmt::format("{:9}  {:8.2f}%  output {}\n", "", 100 * output.total, printable(output.name));
  return text;
}

}  // namespace weft
