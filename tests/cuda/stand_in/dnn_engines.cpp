// The stand-in's engines of cuDNN. Which graphs have any follows what the heuristics of cuDNN 9.19 offer for
// an sm_80. The list puts first all that a caller should pass over, and each note has an effect that a test
// can see.

#include <algorithm>
#include <cmath>

#include "cuda/stand_in/dnn_graph.h"
#include "cuda/stand_in/elements.h"
#include "gpu/cuda/dnn_api.h"

namespace stand_in::dnn {
namespace {

using Values = std::vector<double>;

/// The precompiled engines take a convolution alone, or with a bias of its type. A residual may come before
/// that bias, and a ReLU after it.
bool is_precompiled(const OperationGraph& graph) {
  std::string steps;
  for (const Map& map : graph.epilogue)
    steps += map.function.mode == dnn_relu                                          ? 'r'
             : map.function.mode != dnn_add || map.inputs[1].dtype != graph.dtype() ? '?'
             : map.inputs[1].shape == map.result.shape                              ? 'z'
                                                                                    : 'b';
  return std::ranges::count(std::array{"", "b", "br", "zb", "zbr"}, steps) > 0;
}

/// The sums of a convolution, in f64.
class Summation {
 public:
  Summation(const Convolution& convolution, std::array<Values, 3> values)
      : c_(convolution), values_(std::move(values)) {}

  Values run() && {
    for (int64_t example = 0; example < extent(image, 0); ++example) visit(2, {example, 0, example}, false);
    return std::move(values_[c_.result]);
  }

 private:
  using Places = std::array<int64_t, 3>;  // by role

  int64_t extent(Role role, size_t axis) const { return c_.tensors[role].shape[axis]; }

  /// Goes to each pixel of the image, tap of the filter and pixel of the features that meet.
  void visit(size_t axis, Places at, bool is_padding) {
    const Window& window = c_.window;
    if (axis == window.strides.size() + 2) return accumulate(at, is_padding);
    for (int64_t position = 0; position < extent(features, axis); ++position)
      for (int64_t tap = 0; tap < extent(filter, axis); ++tap) {
        const int64_t pixel =
            position * window.strides[axis - 2] + tap * window.dilations[axis - 2] - window.padding[axis - 2];
        visit(axis + 1,
              {at[image] * extent(image, axis) + pixel, at[filter] * extent(filter, axis) + tap,
               at[features] * extent(features, axis) + position},
              is_padding || pixel < 0 || pixel >= extent(image, axis));
      }
  }

  void accumulate(const Places& at, bool is_padding) {
    const Role result = c_.result;
    if (is_padding && result == image) return;
    const int64_t outputs = extent(filter, 0), channels = extent(filter, 1), groups = c_.groups();
    const int64_t per_output = std::ssize(values_[filter]) / outputs;
    for (int64_t k = 0; k < outputs; ++k) {
      double* x = is_padding ? zeros_.data()
                             : &values_[image][(at[image] * groups + k / (outputs / groups)) * channels];
      double* w = &values_[filter][k * per_output + at[filter] * channels];
      double& y = values_[features][at[features] * outputs + k];
      for (int64_t c = 0; c < channels; ++c) {
        if (result == features) y += x[c] * w[c];
        if (result == image) x[c] += y * w[c];
        if (result == filter) w[c] += y * x[c];
      }
    }
  }

  const Convolution& c_;
  std::array<Values, 3> values_;
  Values zeros_ = Values(extent(filter, 1));  // an implicit matmul multiplies the padding
};

double evaluate(int mode, const std::array<double, 3>& x, bool keeps_nan) {
  switch (mode) {
    case dnn_add: return x[0] + x[1];
    case dnn_relu: return keeps_nan && std::isnan(x[0]) ? x[0] : std::fmax(x[0], 0);
    case dnn_less_equal: return x[0] <= x[1];
    default: return x[2] != 0 ? x[0] : x[1];
  }
}

}  // namespace

std::vector<Engine> engines_for(const OperationGraph& graph, int mode, int architecture) {
  const DType dtype = graph.dtype();
  const Convolution& convolution = graph.convolution;
  require(dtype != weft::bf16 || architecture >= 80, dnn_not_supported, "bf16 needs sm_80");
  const bool is_depthwise = convolution.groups() > 1 && convolution.tensors[filter].shape[1] == 1;
  if (is_refused("algorithms") || (!is_precompiled(graph) && (dtype == weft::f64 || is_depthwise))) return {};

  // Enough to show a caller that forgets it, and different from one problem to the next.
  const int64_t bytes = 4 * weft::element_count(convolution.tensors[filter].shape);
  if (mode == dnn_mode_fallback)
    return {{{dnn_note_reduced_precision, dnn_note_nondeterministic}},
            {is_precompiled(graph) ? std::vector{dnn_note_strict_nan} : std::vector<int>{}}};
  std::vector<Engine> engines{{{dnn_note_nondeterministic}},
                              {{dnn_note_tensor_core, dnn_note_down_convert}},
                              {{dnn_note_tensor_core, dnn_note_reduced_precision}},
                              {{dnn_note_winograd}},
                              {{dnn_note_fft}},
                              {.can_be_planned = false},
                              {.workspace_bytes = 2 * memory_bytes}};
  if (dtype == weft::f16 || architecture >= 80) engines.push_back({{dnn_note_tensor_core}, bytes});
  return engines;
}

void compute(const OperationGraph& graph, const Engine& engine, const std::map<int64_t, std::byte*>& memory) {
  const auto has = [&](int note) { return std::ranges::count(engine.notes, note) > 0; };
  std::map<int64_t, Values> virtuals;
  const auto read = [&](const Tensor& tensor) {
    if (tensor.is_virtual) return virtuals.at(tensor.uid);
    Values values(weft::element_count(tensor.shape));
    const std::byte* data = memory.at(tensor.uid);
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = load(tensor.dtype, data + i * size_of(tensor.dtype));
    return values;
  };
  // A virtual tensor rounds to its type too.
  const auto write = [&](const Tensor& tensor, Values values) {
    if (!tensor.is_virtual) {
      std::byte* data = memory.at(tensor.uid);
      for (size_t i = 0; i < values.size(); ++i)
        store(tensor.dtype, data + i * size_of(tensor.dtype), values[i]);
      return;
    }
    std::array<std::byte, sizeof(double)> element{};
    for (double& value : values) {
      store(tensor.dtype, element.data(), value);
      value = load(tensor.dtype, element.data());
    }
    virtuals[tensor.uid] = std::move(values);
  };

  const Convolution& convolution = graph.convolution;
  std::array<Values, 3> operands;
  for (const Role role : {image, filter, features}) {
    const Tensor& tensor = convolution.tensors[role];
    operands[role] = role == convolution.result ? Values(weft::element_count(tensor.shape)) : read(tensor);
    if (graph.dtype() == weft::f32 && has(dnn_note_tensor_core))
      std::ranges::transform(operands[role], operands[role].begin(), to_tf32);
  }
  Values sums = Summation(convolution, std::move(operands)).run();
  // The errors of these are small or rare on a GPU. Here no tolerance hides them.
  if (std::ranges::any_of(std::array{dnn_note_nondeterministic, dnn_note_down_convert,
                                     dnn_note_reduced_precision, dnn_note_winograd, dnn_note_fft},
                          has))
    std::ranges::fill(sums, NAN);
  write(convolution.tensors[convolution.result], std::move(sums));

  for (const Map& map : graph.epilogue) {
    std::vector<Values> inputs(map.inputs.size());
    std::ranges::transform(map.inputs, inputs.begin(), read);
    Values results(inputs[0].size());
    for (size_t i = 0; i < results.size(); ++i) {
      std::array<double, 3> x{};
      // The channels come last, so a bias repeats.
      for (size_t j = 0; j < inputs.size(); ++j) x[j] = inputs[j][i % inputs[j].size()];
      results[i] = evaluate(map.function.mode, x, has(dnn_note_strict_nan));
    }
    write(map.result, std::move(results));
  }
}

}  // namespace stand_in::dnn
