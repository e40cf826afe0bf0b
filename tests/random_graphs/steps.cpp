// The kinds of step. Each keeps numbers near 1, so that few graphs drown in infinities.

#include "random_graphs/builder.h"

namespace weft::testing {
namespace {

Value numbers(Builder& b) {
  const Value x = b.any();
  return x.dtype() == boolean ? cast(x, b.precision()) : x;
}

Shape with_extent(Shape shape, int64_t axis, int64_t extent) {
  shape[axis] = extent;
  return shape;
}

std::vector<int64_t> some_axes(Builder& b, const Value& x) {
  if (b.one_in(2)) return {x.rank() - 1};
  Shape axes = b.permutation(x.rank());
  axes.resize(1 + b.below(x.rank()));
  return axes;
}

Value source(Builder& b) {
  if (b.one_in(8)) return uniform(b.shape(), -1, 1, {b.precision(), b.generator()});
  if (b.one_in(8)) return cast(arange(b.extent()), b.precision()) * 0.125;
  return b.one_in(2) ? Value(b.state()) : b.fresh({b.precision(), b.shape()});
}

Value function(Builder& b) {
  const Value x = b.floats();
  switch (b.below(12)) {
    case 0: return b.inexact(tanh(x));
    case 1: return b.inexact(exp(-x * x));
    case 2: return b.inexact(log(x * x + 1));
    case 3: return b.inexact(sin(x));
    case 4: return b.inexact(sigmoid(x));
    case 5: return b.inexact(gelu(x, b.choose({Gelu::erf, Gelu::tanh})));
    case 6: return sqrt(abs(x) + 0.5);
    case 7: return floor(x * 3) * 0.25;
    case 8: return clip(x, -0.5, 1);
    case 9: return x * b.choose({1.0, 0.5, -1.0, 0.0, 0.3}) + b.choose({0.0, 0.1});
    default: return relu(x);
  }
}

Value arithmetic(Builder& b) {
  const Value x = numbers(b), y = b.beside(x.type());
  switch (b.below(8)) {
    case 0: return y - x;
    case 1: return maximum(x, y);
    case 2: return is_float(x.dtype()) ? x / (y * y + 1) : floor_divide(x, y);
    case 3: return where(x < y, b.beside(x.type()), x);
    case 4:
    case 5: return x * y;
    default: return x + y;
  }
}

Value conversion(Builder& b) {
  const Value x = b.any();
  if (!is_float(x.dtype()) || is_narrow_float(x.dtype())) return cast(x, b.precision());
  if (b.one_in(3)) return x > b.beside(x.type());
  return b.precision() == f64 ? cast(x * 3, b.choose({i8, i32, i64}))
                              : cast(x, b.choose({f16, bf16, f32, f64, i16, u8}));
}

Value movement(Builder& b) {
  const Value x = b.any(1);
  const int64_t axis = b.below(x.rank()), extent = x.shape()[axis];
  switch (b.below(9)) {
    case 0: return slice(x, axis, b.below(extent), std::nullopt, b.choose({1, 1, 2, 3, -1, -2}));
    case 1: return slice(x, axis, 0, 1 + b.below(extent));
    case 2:
      return concat(
          {x, b.of_type({x.dtype(), with_extent(x.shape(), axis, b.one_in(2) ? extent : 1 + b.below(9))})},
          axis);
    case 3:
      return pad(x, {b.below(3), b.below(10)},
                 {.mode = b.choose({PadMode::constant, PadMode::replicate}), .value = b.below(2)});
    case 4: return tile(unsqueeze(x, axis), with_extent(Shape(x.rank() + 1, 1), axis, 1 + b.below(4)));
    case 5: {
      Shape shape{x.size()};
      for (int tries = 0; tries < 4; ++tries) {
        const int64_t factor = b.extent();
        if (shape.back() % factor != 0) continue;
        shape.push_back(shape.back() / factor);
        shape.end()[-2] = factor;
      }
      return reshape(x, shape);
    }
    case 6: return flatten(x, axis);
    default: return permute(x, b.permutation(x.rank()));
  }
}

Value reduction(Builder& b) {
  const Value x = b.one_in(4) ? b.any(1) : b.floats(1);
  const std::vector<int64_t> axes = some_axes(b, x);
  const bool keepdim = b.one_in(2);
  switch (b.below(is_float(x.dtype()) ? 11 : 4)) {
    case 0: return max(x, axes, keepdim);
    case 1: return b.inexact(sum(x, axes, keepdim));
    case 2: return argmin(x, axes, keepdim);
    case 3: return b.inexact(cumsum(x, axes[0]));
    case 4: return b.inexact(prod(1 + clip(x, -1, 1) * 0.03125, axes, keepdim));
    case 5: return b.inexact(softmax(x, axes[0]));
    case 6: return b.inexact(log_softmax(x, axes[0]));
    case 7: return b.inexact(standardize(x, axes, 0.1));
    case 8: return x - b.inexact(mean(x, axes, true));
    default: return b.inexact(mean(x, axes, keepdim));
  }
}

Value product(Builder& b) {
  const Value x = b.floats(1);
  const bool is_left = x.rank() == 1 || !b.one_in(3);
  const int64_t depth = x.shape(is_left ? -1 : -2),
                width = x.size() / depth > 600 ? 1 + b.below(4) : b.extent();
  Shape shape(x.shape().begin(), x.shape().begin() + (x.rank() > 2 && b.one_in(2) ? x.rank() - 2 : 0));
  const bool is_transposed = b.one_in(2);
  shape.insert(shape.end(),
               {is_left == is_transposed ? width : depth, is_left == is_transposed ? depth : width});
  Value other = b.of_type({x.dtype(), shape});
  if (is_transposed) other = transpose(other);
  return b.inexact(is_left ? matmul(x, other) : matmul(other, x)) * (depth > 8 ? 0.125 : 1);
}

/// An earlier result if one is small enough, so that layouts meet, or else a new image.
Value image(Builder& b) {
  const auto found = b.find([](const TensorType& type) {
    return is_float(type.dtype) && type.shape.size() >= 3 && type.shape.size() <= 4 && type.size() <= 1500;
  });
  return found ? *found
               : b.fresh({b.precision(),
                          {1 + b.below(2), b.choose({1, 3, 4, 16}), 1 + b.below(7), 1 + b.below(7)}});
}

Value convolution(Builder& b) {
  Value x = image(b);
  const int64_t channels = x.shape(1), groups = b.one_in(4)                        ? channels
                                                : channels % 2 == 0 && b.one_in(3) ? 2
                                                                                   : 1;
  const int64_t results = groups > 2 ? 1 + b.below(2) : b.choose({1, 2, 5, 16});
  const bool is_transposed = b.one_in(4);
  Shape filter = is_transposed ? Shape{channels, results} : Shape{groups * results, channels / groups},
        strides, padding, dilations;
  for (int64_t axis = 2; axis < x.rank(); ++axis) {
    filter.push_back(1 + b.below(3));
    strides.push_back(b.choose({1, 1, 2, 3}));
    dilations.push_back(b.choose({1, 1, 2}));
    const int64_t span = (filter.back() - 1) * dilations.back() + 1;
    padding.push_back(is_transposed ? b.below((span + 1) / 2)
                                    : std::max(b.below(3), (span - x.shape(axis) + 1) / 2));
  }
  const Value weight = b.of_type({x.dtype(), filter});
  const bool is_exempt = b.has_real_cudnn() && std::ranges::max(padding) > 0;
  if (b.has_real_cudnn() && groups > 1) x = b.finite(x);
  const Value y = is_transposed
                      ? (x.rank() == 3 ? conv_transpose1d : conv_transpose2d)(
                            x, b.finite(weight), {{}, strides, padding, 0, dilations, groups})
                      : (x.rank() == 3 ? conv1d : conv2d)(x, is_exempt ? b.finite(weight) : weight,
                                                          {{}, strides, padding, false, dilations, groups});
  return b.inexact(y) * 0.125;
}

Value pooling(Builder& b) {
  const Value x = image(b);
  const bool is_line = x.rank() == 3;
  const int64_t size = 2 + b.below(2), stride = 1 + b.below(3);
  switch (b.below(6)) {
    case 0:
      return (is_line ? max_pool1d : max_pool2d)(x, size,
                                                 {.stride = stride, .padding = 1, .ceil_mode = b.one_in(2)});
    case 1:
      return b.inexact((is_line ? avg_pool1d : avg_pool2d)(x, size, {stride, 1, b.one_in(2), b.one_in(2)}));
    case 2: return b.inexact((is_line ? adaptive_avg_pool1d : adaptive_avg_pool2d)(x, stride));
    case 3:
      return b.inexact(interpolate(
          x, {.size = size + stride, .mode = b.choose({Interpolation::nearest, Interpolation::linear})}));
    default: {
      const Value scale = b.fresh({x.dtype(), {x.shape(1)}});
      if (x.size() > x.shape(1) && b.one_in(2))
        return b.inexact(batch_norm(x, {.weight = scale, .training = true, .eps = 0.1}));
      return b.inexact(
          batch_norm(x, {.running_mean = scale, .running_var = scale * scale + 1, .bias = scale}));
    }
  }
}

Value attention(Builder& b) {
  const auto found = b.find([](const TensorType& type) {
    return is_float(type.dtype) && type.shape.size() >= 2 && type.size() <= 600;
  });
  Value query = found ? *found : b.fresh({b.precision(), {2, b.extent(), 1 + b.below(6)}});
  // Tensor cores take more than 8 queries, in rows of a multiple of 8 elements.
  const bool is_aligned = b.one_in(4);
  if (is_aligned) {
    // Fused attention does not round its scores, so where plain ops would overflow f16 it does not.
    const DType narrow = b.choose({b.numbers() == Recipe::Numbers::wide ? bf16 : f16, bf16});
    const DType dtype = b.precision() == f64 ? f64 : narrow;
    query = b.of_type({dtype, {1 + b.below(2), b.choose({9, 16, 33}), b.choose({8, 16, 24})}});
  }
  const int64_t last = query.rank() - 1, keys = b.one_in(3) ? query.shape(-2) : b.extent();
  Value key = b.of_type({query.dtype(), with_extent(query.shape(), last - 1, keys)});
  const int64_t width = is_aligned ? b.choose({8, 16}) : 1 + b.below(20);
  Value value = b.of_type({query.dtype(), with_extent(key.shape(), last, width)});
  const Shape scores = with_extent(query.shape(), last, keys);
  AttentionOptions options{.is_causal = b.one_in(2), .generator = b.generator()};
  if (b.one_in(2)) options.mask = b.beside({b.one_in(2) ? boolean : query.dtype(), scores});
  if (b.one_in(3)) options.key_length = b.indices({}, keys + 1);
  if (options.is_causal || options.key_length || (options.mask && options.mask->type().dtype == boolean))
    std::tie(key, value) = std::pair{b.finite(key), b.finite(value)};
  if (b.one_in(3)) {
    Value logits = b.inexact(matmul(query, transpose(key))) * 0.25;
    if (options.mask)
      logits =
          options.mask->type().dtype == boolean ? where(*options.mask, logits, -30) : logits + *options.mask;
    return b.inexact(matmul(softmax(logits, -1), value), b.attention_rounding());
  }
  if (b.one_in(6)) options.dropout = 0.25;
  return b.inexact(scaled_dot_product_attention(query, key, value, options), b.attention_rounding());
}

Value indexing(Builder& b) {
  const Value x = numbers(b);
  if (x.rank() == 0) return -x;
  const int64_t axis = b.below(x.rank()), extent = x.shape()[axis], window = 1 + b.below(extent);
  const Shape picked = with_extent(x.shape(), axis, 1 + b.below(5));
  const auto write = [&](auto op) {
    const Value indices = b.indices(picked, extent);
    return op(x, axis, indices, b.of_type({x.dtype(), picked}));
  };
  switch (b.below(7)) {
    case 0: return gather(x, axis, b.indices(picked, extent));
    case 1: return index_select(x, axis, b.indices({picked[axis]}, extent));
    case 2: return write(scatter);
    case 3: return b.inexact(write(scatter_add));
    case 4: return dynamic_slice(x, axis, b.indices({}, extent - window + 1), window);
    case 5: return topk(x, window, axis, b.one_in(2)).values;
    default: {
      const Value start = b.indices({}, extent - window + 1);
      return dynamic_update(x, axis, start, b.of_type({x.dtype(), with_extent(x.shape(), axis, window)}));
    }
  }
}

Value assignment(Builder& b) {
  const Variable& variable = b.state();
  Value old = variable;
  switch (b.below(old.rank() > 0 ? 5 : 2)) {
    case 0: assign(variable, b.of_type(old.type())); break;
    case 1: assign(variable, old * 0.5 + b.beside(old.type())); break;
    case 2: assign(variable, reshape(permute(old, b.permutation(old.rank())), old.shape())); break;
    case 3: assign(variable, old - b.inexact(mean(old, some_axes(b, old), true))); break;
    default: {
      const Value start = b.indices({}, old.shape()[0]);
      assign(variable,
             dynamic_update(old, 0, start, b.of_type({old.dtype(), with_extent(old.shape(), 0, 1)})));
    }
  }
  return b.one_in(2) ? old : Value(variable);
}

Value gradient(Builder& b) {
  // Fresh steps on top of the input make sure that the output depends on it.
  const Value x = b.floats();
  const Value y = b.one_in(2) ? b.floats() : b.body({x}, {x.type()})[0] * x;
  const Value cotangent = b.fresh(y.type());
  // As a variable, the state would be refused if `y` came only from before an assignment to it.
  return b.inexact(grad(y, b.one_in(4) ? Value(b.state()) : x, cotangent), b.attention_rounding());
}

Value control_flow(Builder& b) {
  using Values = std::vector<Value>;
  const Value x = b.floats();
  switch (b.below(5)) {
    case 0: {
      const auto side = [&] { return b.body({x}, {x.type()})[0]; };
      return cond(b.of_type({boolean, {}}), side, side);
    }
    case 1: return checkpoint([&] { return b.body({x}, {x.type()})[0]; })();
    case 2: {
      // It assigns no variable, since a later gradient could not pass through the loop.
      const Value other = stop_gradient(b.of_type(x.type())), steps = b.indices({}, 4);
      const bool swaps = b.one_in(2);
      const Values last =
          while_loop([&](const Values& s) { return s[0] < steps; },
                     [&](const Values& s) {
                       const Value next = x.rank() > 0 ? flip(s[1], 0) * 0.5 + s[2] : s[1] - s[2];
                       return swaps ? Values{s[0] + 1, s[2], next} : Values{s[0] + 1, next, s[2]};
                     },
                     Values{scalar(0), stop_gradient(x), other});
      return last[1 + b.below(2)];
    }
    default: {
      Value sequence = b.floats(1);
      sequence = slice(sequence, 0, 0, 5);
      const Values initial{x, b.floats()};
      const auto [last, stacked] = scan(
          [&](const Values& carry, const Value& slice) {
            const Values next =
                b.body({carry[1], slice, carry[0]}, {carry[0].type(), carry[1].type(), slice.type()});
            return std::pair{Values{clip(next[0], -4, 4), next[1]}, next[2]};
          },
          initial, sequence, {.reverse = b.one_in(3)});
      return b.one_in(2) ? stacked : last[0];
    }
  }
}

struct Kind {
  Value (*add)(Builder&);
  int weight;
  bool has_body = false;
};

constexpr Kind kinds[] = {{source, 3},         {function, 6},          {arithmetic, 9}, {conversion, 2},
                          {movement, 8},       {reduction, 5},         {product, 4},    {indexing, 3},
                          {convolution, 3},    {pooling, 2},           {attention, 2},  {assignment, 2},
                          {gradient, 2, true}, {control_flow, 2, true}};

}  // namespace

Value take_step(Builder& builder) {
  for (;;) {
    const Kind& kind = kinds[builder.below(std::ssize(kinds))];
    if (builder.below(9) < kind.weight && (!kind.has_body || builder.depth() < 2)) return kind.add(builder);
  }
}

}  // namespace weft::testing
