// What each op says of bad shapes, axes, types and arguments.

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <cmath>

#include "weft/weft.h"

using namespace weft;

namespace {

struct Samples {
  Value m = zeros({2, 3}), v = zeros({4}), none = zeros({2, 0});
  Value i = zeros({2, 3}, i32), flags = zeros({2, 3}, boolean), u = zeros({2, 3}, u64);
};

struct Mistake {
  void (*call)(const Samples&);
  const char* message;
  int line;
};

// Each stays on one line, which is the one that its error must name.
#define MISTAKE(expression, message)                                    \
  {[](const Samples& operands) {                                        \
     [[maybe_unused]] const auto& [m, v, none, i, flags, u] = operands; \
     static_cast<void>(expression);                                     \
   },                                                                   \
   message, __LINE__}

// clang-format off
const Mistake mistakes[] = {
    MISTAKE(m + v, "add: cannot broadcast f32[2,3] with f32[4]"),
    MISTAKE(m - v, "sub: cannot broadcast f32[2,3] with f32[4]"),
    MISTAKE(m * v, "mul: cannot broadcast f32[2,3] with f32[4]"),
    MISTAKE(m / v, "div: cannot broadcast f32[2,3] with f32[4]"),
    MISTAKE(m % v, "remainder: cannot broadcast f32[2,3] with f32[4]"),
    MISTAKE(floor_divide(m, v), "floor_divide: cannot broadcast f32[2,3] with f32[4]"),
    MISTAKE(trunc_divide(m, v), "trunc_divide: cannot broadcast f32[2,3] with f32[4]"),
    MISTAKE(fmod(m, v), "fmod: cannot broadcast f32[2,3] with f32[4]"),
    MISTAKE(pow(m, v), "pow: cannot broadcast f32[2,3] with f32[4]"),
    MISTAKE(atan2(m, v), "atan2: cannot broadcast f32[2,3] with f32[4]"),
    MISTAKE(maximum(m, v), "maximum: cannot broadcast f32[2,3] with f32[4]"),
    MISTAKE(minimum(m, v), "minimum: cannot broadcast f32[2,3] with f32[4]"),
    MISTAKE(m == v, "eq: cannot broadcast f32[2,3] with f32[4]"),
    MISTAKE(m != v, "ne: cannot broadcast f32[2,3] with f32[4]"),
    MISTAKE(m < v, "lt: cannot broadcast f32[2,3] with f32[4]"),
    MISTAKE(m <= v, "le: cannot broadcast f32[2,3] with f32[4]"),
    MISTAKE(m > v, "gt: cannot broadcast f32[2,3] with f32[4]"),
    MISTAKE(m >= v, "ge: cannot broadcast f32[2,3] with f32[4]"),
    MISTAKE(m && v, "logical_and: cannot broadcast bool[2,3] with bool[4]"),
    MISTAKE(m || v, "logical_or: cannot broadcast bool[2,3] with bool[4]"),
    MISTAKE(logical_xor(m, v), "logical_xor: cannot broadcast bool[2,3] with bool[4]"),
    MISTAKE(clip(m, v, 1), "clip: cannot broadcast f32[2,3] with f32[4]"),
    MISTAKE(where(flags, m, v), "where: cannot broadcast bool[2,3] with f32[2,3] with f32[4]"),
    MISTAKE(where(m, 1, 0), "where: the condition must be bools, but is f32[2,3]"),
    MISTAKE(i + u, "add: no type holds both u64 and i32; cast one of them"),
    MISTAKE(u + -1, "add: -1 does not fit in u64"),
    MISTAKE(i * (int64_t{1} << 31), "mul: 2147483648 does not fit in i32"),
    MISTAKE(-flags, "neg: it is not defined for bools; cast them, or use ~ and ^"),
    MISTAKE(flags - flags, "sub: it is not defined for bools; cast them, or use ~ and ^"),
    MISTAKE(abs(flags), "abs: it is not defined for bools; cast them, or use ~ and ^"),
    MISTAKE(relu(flags), "relu: it is not defined for bools; cast them, or use ~ and ^"),
    MISTAKE(~m, "bitwise_not: expected integers or bools, found f32"),
    MISTAKE(m & i, "bitwise_and: expected integers or bools, found f32"),
    MISTAKE(i | 1.5, "bitwise_or: expected integers or bools, found f32"),
    MISTAKE(m ^ m, "bitwise_xor: expected integers or bools, found f32"),
    MISTAKE(m << 1, "shift_left: expected integers, found f32"),
    MISTAKE(flags >> flags, "shift_right: expected integers, found bool"),
    MISTAKE(bitcast(m, i64), "bitcast: cannot read f32 as i64: both must be numbers of one width"),
    MISTAKE(bitcast(flags, u8), "bitcast: cannot read bool as u8: both must be numbers of one width"),
    MISTAKE(saturate_cast(m, i8), "saturate_cast: expected a float type, found i8"),
    MISTAKE(exp(Value()), "exp: a Value is used before anything was assigned to it"),
    MISTAKE(sinh(Value()), "sinh: a Value is used before anything was assigned to it"),

    MISTAKE(matmul(m, m), "matmul: cannot contract f32[2,3] with f32[2,3]: 3 != 2"),
    MISTAKE(matmul(m, 2), "matmul: cannot contract f32[2,3] with i64[]: each needs at least one axis"),
    MISTAKE(matmul(flags, flags), "matmul: cannot contract bool[2,3] with bool[2,3]: cast the bools to numbers"),
    MISTAKE(matmul(ones({2, 1, 1}), ones({3, 1, 1})), "matmul: cannot contract f32[2,1,1] with f32[3,1,1]: the leading axes do not broadcast"),
    MISTAKE(einsum("ij,jk", {m}), "einsum: \"ij,jk\" names 2 operands, but 1 were given"),
    MISTAKE(einsum("ij,jk", {m, m}), "einsum: the axes 'j' have the extents 3 and 2"),
    MISTAKE(einsum("ii", {m}), "einsum: the axes 'i' have the extents 2 and 3"),
    MISTAKE(einsum("ijk", {m}), "einsum: \"ijk\" does not name the axes of f32[2,3]"),
    MISTAKE(einsum("i1", {m}), "einsum: '1' is not a letter, \",\", \"...\" or \"->\""),
    MISTAKE(einsum("ij->k", {m}), "einsum: 'k' must stand once in the output, and in some operand"),
    MISTAKE(einsum("ij->ii", {m}), "einsum: 'i' must stand once in the output, and in some operand"),
    MISTAKE(einsum("ij,ij", {i, u}), "einsum: no type holds both u64 and i32; cast one of them"),

    MISTAKE(zeros({2, -1}), "full: the shape [2,-1] has a negative extent"),
    MISTAKE(full({2}, 300, u8), "full: 300 does not fit in u8"),
    MISTAKE(arange(-1), "arange: the shape [-1] has a negative extent"),
    MISTAKE(arange(0, 5, 0), "arange: cannot go from 0 to 5 in steps of 0"),
    MISTAKE(arange(5, 0), "arange: cannot go from 5 to 0 in steps of 1"),
    MISTAKE(linspace(0, 1, -2), "linspace: the shape [-2] has a negative extent"),
    MISTAKE(eye(2, -3), "eye: the shape [-3] has a negative extent"),
    MISTAKE(one_hot(m, 3), "one_hot: indices must be integers, but are f32[2,3]"),
    MISTAKE(one_hot(i, 0), "one_hot: an index is outside [0, 0)"),
    MISTAKE(uniform({2}, 1, 0), "uniform: [1, 0) is not a finite range"),
    MISTAKE(uniform({2}, 0, NAN), "uniform: [0, nan) is not a finite range"),
    MISTAKE(uniform({2}, 0, 1e6, {f16}), "uniform: [0, 1000000) is not a finite range in f16"),
    MISTAKE(uniform({2}, 0, 1, {i32}), "uniform: expected a float type, found i32"),
    MISTAKE(randn({2}, {boolean}), "randn: expected a float type, found bool"),
    MISTAKE(randn({-2}), "randn: the shape [-2] has a negative extent"),
    MISTAKE(randint(3, 3, {2}), "randint: [3, 3) is empty"),
    MISTAKE(randint(0, 300, {2}, {u8}), "randint: 299 does not fit in u8"),

    MISTAKE(sum(m, 2), "sum: f32[2,3] has no axis 2"),
    MISTAKE(sum(m, {1, -1}), "sum: axis 1 of f32[2,3] is named twice"),
    MISTAKE(mean(i, -3), "mean: i32[2,3] has no axis -3"),
    MISTAKE(sum(i, 2), "sum: i32[2,3] has no axis 2"),
    MISTAKE(prod(m, 2), "prod: f32[2,3] has no axis 2"),
    MISTAKE(any(m, 2), "any: f32[2,3] has no axis 2"),
    MISTAKE(all(m, 2), "all: f32[2,3] has no axis 2"),
    MISTAKE(var(i, 2), "var: i32[2,3] has no axis 2"),
    MISTAKE(stddev(i, 2), "stddev: i32[2,3] has no axis 2"),
    MISTAKE(logsumexp(i, 2), "logsumexp: i32[2,3] has no axis 2"),
    MISTAKE(max(none, 1), "max: f32[2,0] has no element to choose"),
    MISTAKE(min(none), "min: f32[2,0] has no element to choose"),
    MISTAKE(argmax(none), "argmax: f32[2,0] has no element to choose"),
    MISTAKE(argmin(m, 2), "argmin: f32[2,3] has no axis 2"),
    MISTAKE(cumsum(m, 2), "cumsum: f32[2,3] has no axis 2"),
    MISTAKE(cumprod(m, 2), "cumprod: f32[2,3] has no axis 2"),
    MISTAKE(linear_recurrence(flags, flags, 0), "linear_recurrence: it is not defined for bools"),
    MISTAKE(sort(m, 2), "sort: f32[2,3] has no axis 2"),
    MISTAKE(argsort(m, 2), "argsort: f32[2,3] has no axis 2"),
    MISTAKE(topk(m, 4), "topk: cannot take 4 elements from axis -1 of f32[2,3]"),
    MISTAKE(topk(m, -1), "topk: cannot take -1 elements from axis -1 of f32[2,3]"),

    MISTAKE(reshape(m, {4}), "reshape: cannot reshape f32[2,3] to [4]"),
    MISTAKE(reshape(m, {4, -1}), "reshape: cannot reshape f32[2,3] to [4,-1]"),
    MISTAKE(reshape(none, {0, -1}), "reshape: cannot reshape f32[2,0] to [0,-1]"),
    MISTAKE(reshape(m, {-1, -1}), "reshape: only one extent may be -1, but the shape is [-1,-1]"),
    MISTAKE(flatten(m, 1, 0), "flatten: axis 1 comes after axis 0"),
    MISTAKE(squeeze(m, 2), "squeeze: f32[2,3] has no axis 2"),
    MISTAKE(unsqueeze(m, 3), "unsqueeze: a new axis of f32[2,3] cannot be at position 3"),
    MISTAKE(expand(m, {4, 3}), "expand: cannot broadcast f32[2,3] to [4,3]"),
    MISTAKE(expand(m, {3}), "expand: cannot broadcast f32[2,3] to [3]"),
    MISTAKE(transpose(v), "transpose: f32[4] has no axis -2"),
    MISTAKE(permute(m, {0}), "permute: expected all axes of f32[2,3], found [0]"),
    MISTAKE(permute(m, {0, 0}), "permute: axis 0 of f32[2,3] is named twice"),
    MISTAKE(slice(m, 0, 0, 1, 0), "slice: the step is 0"),
    MISTAKE(slice(m, 2, 0), "slice: f32[2,3] has no axis 2"),
    MISTAKE(select(m, 0, 2), "select: axis 0 of f32[2,3] has no position 2"),
    MISTAKE(split(m, 0), "split: the size of a piece is 0, but must be positive"),
    MISTAKE(split(m, {1, 1}, 1), "split: the sizes [1,1] do not add up to axis 1 of f32[2,3]"),
    MISTAKE(flip(m, 2), "flip: f32[2,3] has no axis 2"),
    MISTAKE(concat({}), "concat: there is nothing to join"),
    MISTAKE(concat({m, none}), "concat: cannot join f32[2,3] with f32[2,0] along axis 0"),
    MISTAKE(concat({m, v}, 1), "concat: cannot join f32[2,3] with f32[4] along axis 1"),
    MISTAKE(stack({m, v}), "stack: cannot stack f32[2,3] with f32[4]"),
    MISTAKE(stack({}), "stack: there is nothing to join"),
    MISTAKE(tile(m, {-1}), "tile: the counts [-1] must not be negative"),
    MISTAKE(pad(m, {1}), "pad: expected two widths for each of the last axes of f32[2,3], found [1]"),
    MISTAKE(pad(m, {-2, -2}), "pad: the widths [-2,-2] cut more than axis 1 of f32[2,3] has"),
    MISTAKE(pad(m, {3, 0}, {PadMode::reflect}), "pad: axis 1 of f32[2,3] is too short to give a margin of 3"),
    MISTAKE(pad(m, {0, 4}, {PadMode::circular}), "pad: axis 1 of f32[2,3] is too short to give a margin of 4"),
    MISTAKE(pad(none, {1, 0}, {PadMode::replicate}), "pad: axis 1 of f32[2,0] is too short to give a margin of 1"),
    MISTAKE(tril(v), "tril: f32[4] has no axis -2"),
    MISTAKE(triu(v), "triu: f32[4] has no axis -2"),

    MISTAKE(gather(m, 0, m), "gather: indices must be integers, but are f32[2,3]"),
    MISTAKE(gather(v, 0, i), "gather: the indices i32[2,3] need the rank of f32[4]"),
    MISTAKE(gather(m, 0, transpose(tile(i, {2, 1}))), "gather: the indices i32[3,4] are larger than f32[2,3] along axis 1"),
    MISTAKE(index_select(m, 0, flags), "index_select: indices must be integers, but are bool[2,3]"),
    MISTAKE(index_select(m, 0, 2), "index_select: an index is outside [0, 2)"),
    MISTAKE(index_select(none, 1, i), "index_select: an index is outside [0, 0)"),
    MISTAKE(scatter(m, 0, i, i), "scatter: the updates are i32[2,3], but go into f32[2,3]"),
    MISTAKE(scatter(m, 0, i, none), "scatter: the indices i32[2,3] are larger than f32[2,0] along axis 1"),
    MISTAKE(scatter_add(flags, 0, i, flags), "scatter_add: cannot add bools"),
    MISTAKE(dynamic_slice(m, 0, i, 1), "dynamic_slice: the start must be one integer, but is i32[2,3]"),
    MISTAKE(dynamic_slice(m, 0, 0, 3), "dynamic_slice: a window of 3 does not fit in axis 0 of f32[2,3]"),
    MISTAKE(dynamic_slice(m, 1, 2, 2), "dynamic_slice: the start is outside [0, 2)"),
    MISTAKE(dynamic_update(m, 0, 0, v), "dynamic_update: f32[4] is not a window along axis 0 of f32[2,3]"),

    MISTAKE(hardtanh(m, 1, -1), "hardtanh: the lower bound 1 is above the upper bound -1"),
    MISTAKE(celu(m, 0), "celu: alpha is 0"),
    MISTAKE(softplus(m, 0), "softplus: beta is 0"),
    MISTAKE(softshrink(m, -1), "softshrink: lambda is -1, which is negative"),
    MISTAKE(rrelu(m, {0.5, 0.25}), "rrelu: the lower bound 0.5 is above the upper bound 0.25"),
    MISTAKE(softmax(m, 2), "softmax: f32[2,3] has no axis 2"),
    MISTAKE(log_softmax(m, 2), "log_softmax: f32[2,3] has no axis 2"),
    MISTAKE(standardize(m, 2), "standardize: f32[2,3] has no axis 2"),
    MISTAKE(layer_norm(m, v, v), "layer_norm: the weight f32[4] and the bias f32[4] must both have the shape of the last axes of f32[2,3]"),

    MISTAKE(windows(m, 1, 2, 1, 3), "windows: a window of 2 with a dilation of 3 does not fit in axis 1 of f32[2,3]"),
    MISTAKE(windows(m, 1, 2, 0), "windows: the size 2, the step 0 and the dilation 1 must be positive"),
    MISTAKE(conv2d(m, m), "conv2d: cannot convolve the input f32[2,3] and the weight f32[2,3]: the input needs 4 axes, or 3 without a batch"),
    MISTAKE(conv1d(m, m), "conv1d: cannot convolve the input f32[2,3] and the weight f32[2,3]: the weight needs 3 axes"),
    MISTAKE(conv1d(i, i), "conv1d: cannot convolve the input i32[2,3] and the weight i32[2,3]: they must be floats"),
    MISTAKE(conv1d(m, ones({4, 3, 1})), "conv1d: cannot convolve the input f32[2,3] and the weight f32[4,3,1]: the weight is for 3 channels in 1 group, but the input has 2"),
    MISTAKE(conv1d(m, ones({3, 1, 1}), {.groups = 2}), "conv1d: cannot convolve the input f32[2,3] and the weight f32[3,1,1]: 2 groups do not divide the weight's first axis"),
    MISTAKE(conv1d(m, ones({4, 2, 3}), {.dilation = 2}), "conv1d: cannot convolve the input f32[2,3] and the weight f32[4,2,3]: the taps span 5, but the padded input has only 3"),
    MISTAKE(conv1d(m, ones({4, 2, 3}), {.stride = {1, 2}}), "conv1d: stride is [1,2], but must be one number or 1"),
    MISTAKE(conv1d(m, ones({4, 2, 3}), {.padding = -1}), "conv1d: padding is [-1], but must be from 0 to 2147483647"),
    MISTAKE(conv1d(m, ones({4, 2, 3}), {.padding = 1, .same_padding = true}), "conv1d: give padding or same_padding, not both"),
    MISTAKE(conv1d(m, ones({3, 2, 3}), {.bias = v}), "conv1d: the bias is f32[4], but there are 3 output channels"),
    MISTAKE(conv_transpose1d(m, ones({2, 2, 1}), {.output_padding = 1}), "conv_transpose1d: output_padding is 1, but must be less than the stride or the dilation"),
    MISTAKE(conv_transpose1d(m, ones({2, 2, 1}), {.padding = 2}), "conv_transpose1d: cannot convolve the input f32[2,3] and the weight f32[2,2,1]: a padding of 2 leaves no result"),
    MISTAKE(batch_norm(m, {.weight = v, .training = true}), "batch_norm: weight is f32[4], but the input f32[2,3] has 3 channels"),
    MISTAKE(batch_norm(m, {}), "batch_norm: outside training it needs running_mean and running_var"),
    MISTAKE(batch_norm(m, {.running_mean = ones({3}), .training = true}), "batch_norm: training updates the running statistics, so they must be variables"),
    MISTAKE(batch_norm(ones({1, 3}), {.training = true}), "batch_norm: training needs several values for each channel, but the input is f32[1,3]"),
    MISTAKE(max_pool2d(m, 2), "max_pool2d: expected numbers with 3 or 4 axes and an element along each spatial one, found f32[2,3]"),
    MISTAKE(max_pool1d(m, 4), "max_pool1d: a window spans 4, but the padded input has only 3"),
    MISTAKE(avg_pool1d(m, 3, {.padding = 2}), "avg_pool1d: a padding of 2 is more than half a window of 3"),
    MISTAKE(avg_pool1d(m, 3, {.divisor_override = 0}), "avg_pool1d: divisor_override is 0"),
    MISTAKE(adaptive_avg_pool1d(m, 0), "adaptive_avg_pool1d: the output size is [0], but must be from 1 to 2147483647"),
    MISTAKE(interpolate(unsqueeze(m, 0), {}), "interpolate: give either size or scale_factor"),
    MISTAKE(interpolate(unsqueeze(m, 0), {.scale_factor = {0.25}}), "interpolate: scale_factor would make 0.75 elements of 3"),
    MISTAKE(interpolate(unsqueeze(m, 0), {.size = 2, .align_corners = true}), "interpolate: align_corners is only for linear and cubic"),
    MISTAKE(scaled_dot_product_attention(m, none, m), "scaled_dot_product_attention: the query f32[2,3], the key f32[2,0] and the value f32[2,3] do not fit: the query and the key need the same last axis"),
    MISTAKE(scaled_dot_product_attention(ones({3, 1, 3}), ones({2, 2, 3}), m), "scaled_dot_product_attention: the query f32[3,1,3], the key f32[2,2,3] and the value f32[2,3] do not fit: the leading axes must broadcast, or the key's heads divide the query's"),
    MISTAKE(scaled_dot_product_attention(m, m, m, {.mask = flags}), "scaled_dot_product_attention: cannot broadcast the mask bool[2,3] to [2,2]"),
    MISTAKE(scaled_dot_product_attention(m, m, m, {.mask = 1}), "scaled_dot_product_attention: the mask must be bools or floats, but is i64[]"),
    MISTAKE(scaled_dot_product_attention(m, m, m, {.key_length = 1.5}), "scaled_dot_product_attention: key_length must be integers, but is f32[]"),
    MISTAKE(scaled_dot_product_attention(m, m, m, {.query_offset = 1}), "scaled_dot_product_attention: query_offset means nothing unless it is causal"),
    MISTAKE(scaled_dot_product_attention(m, m, m, {.dropout = 2}), "scaled_dot_product_attention: dropout is 2, but must be in [0, 1]"),
};
// clang-format on

}  // namespace

TEST_CASE("a mistake is reported with the caller's line, the op and what was found") {
  Graph graph;
  const Samples operands;
  for (const auto& [call, message, line] : mistakes) {
    std::string found = "nothing was thrown";
    try {
      call(operands);
    } catch (const Error& error) {
      found = error.what();
    }
    CHECK(found == fmt::format("errors_test.cpp:{}: {}", line, message));
  }
  // None of them has spoilt the graph.
  graph.output("y", sum(operands.m + 1));
  CHECK(Context(compile(graph, {.verify_passes = true})).run({})[0].item<float>() == 6);
}
