#include "models.h"

#include <cmath>

#include "weft/ops.h"

namespace weft::bench {
namespace {

Value linear(const Weights& w, const std::string& name, const Value& x, int64_t outputs) {
  return matmul(x, transpose(w(name + ".weight", {outputs, x.shape(-1)}))) + w(name + ".bias", {outputs});
}

/// Convolutions without a bias, each followed by a batch norm.
struct Convolutions {
  Value operator()(const std::string& name, const Value& x, int64_t channels, int64_t size,
                   int64_t stride = 1) const {
    const Value y = conv2d(x, w(name + ".weight", {channels, x.shape(1), size, size}),
                           {.stride = stride, .padding = size / 2});
    return batch_norm(y, {.running_mean = w(name + ".running_mean", {channels}),
                          .running_var = w(name + ".running_var", {channels}),
                          .weight = w(name + ".gamma", {channels}),
                          .bias = w(name + ".beta", {channels}),
                          .training = is_training});
  }

  const Weights& w;
  bool is_training;
};

}  // namespace

Value mlp(const Weights& weights, Value x) {
  return linear(weights, "2", relu(linear(weights, "1", relu(linear(weights, "0", x, 256)), 64)), 10);
}

Value resnet18(const Weights& weights, Value x, bool is_small, bool is_training) {
  const Convolutions conv{weights, is_training};
  x = is_small ? relu(conv("stem", x, 64, 3))
               : max_pool2d(relu(conv("stem", x, 64, 7, 2)), 3, {.stride = 2, .padding = 1});
  for (int block = 0; block < 8; ++block) {
    const std::string name = "block" + std::to_string(block);
    const int64_t channels = 64 << (block / 2), stride = channels == x.shape(1) ? 1 : 2;
    const Value skip = stride == 1 ? x : conv(name + ".skip", x, channels, 1, stride);
    x = relu(conv(name + ".second", relu(conv(name + ".first", x, channels, 3, stride)), channels, 3) + skip);
  }
  return linear(weights, "head", flatten(adaptive_avg_pool2d(x, 1), 1), is_small ? 10 : 1000);
}

Value small_cnn(const Weights& weights, Value x) {
  const Convolutions conv{weights, true};
  x = max_pool2d(relu(conv("first", x, 32, 3)), 2);
  x = max_pool2d(relu(conv("second", x, 64, 3)), 2);
  return linear(weights, "head", flatten(x, 1), 10);
}

Value encoder_layer(const Weights& weights, const std::string& name, Value x, int64_t heads, bool has_gelu) {
  const int64_t width = x.shape(-1), depth = width / heads;
  const auto norm = [&](const std::string& which, const Value& sum) {
    return layer_norm(sum, weights(which + ".gamma", {width}), weights(which + ".beta", {width}));
  };
  std::vector<Value> qkv = split(linear(weights, name + ".qkv", x, 3 * width), width, -1);
  for (Value& each : qkv) each = transpose(reshape(each, {x.shape(0), x.shape(1), heads, depth}), 1, 2);
  const Value mixed = matmul(softmax(matmul(qkv[0], transpose(qkv[1])) / std::sqrt(depth), -1), qkv[2]);
  x = norm(name + ".norm1",
           x + linear(weights, name + ".out", reshape(transpose(mixed, 1, 2), x.shape()), width));
  const Value hidden = linear(weights, name + ".up", x, 4 * width);
  return norm(name + ".norm2",
              x + linear(weights, name + ".down", has_gelu ? gelu(hidden) : relu(hidden), width));
}

Value minilm(const Weights& weights, const Value& ids) {
  constexpr int64_t width = 384;
  const Value tokens = index_select(weights("embedding.tokens", {30522, width}), 0, flatten(ids));
  Value x =
      reshape(tokens, {ids.shape(0), -1, width}) + weights("embedding.positions", {ids.shape(1), width});
  x = layer_norm(x, weights("embedding.gamma", {width}), weights("embedding.beta", {width}));
  for (int layer = 0; layer < 6; ++layer)
    x = encoder_layer(weights, "layer" + std::to_string(layer), x, 12, true);
  return x;
}

Value encoder(const Weights& weights, Value x) {
  for (int layer = 0; layer < 4; ++layer) x = encoder_layer(weights, "layer" + std::to_string(layer), x);
  return linear(weights, "head", mean(x, 1), 10);
}

}  // namespace weft::bench
