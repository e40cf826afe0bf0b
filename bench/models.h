#pragma once

// The networks of the benchmarks, on the layer library. harness/models.py has the same ones for the peers.

#include "weft/nn.h"

namespace weft::bench {

/// A square convolution without a bias that pads by half its size, and a batch norm.
nn::Sequential convolution(int64_t inputs, int64_t outputs, int64_t size, int64_t stride = 1);

/// 784-256-64-10.
nn::Sequential mlp();

/// For [batch, 3, 224, 224] and 1,000 classes, or with `is_small` a 3x3 stem without a pool and 10 classes.
nn::Sequential resnet18(bool is_small);

/// Two convolutions with batch norm, ReLU and a pool, then a linear layer, for [batch, 1, 28, 28].
nn::Sequential small_cnn();

/// A transformer layer on [batch, tokens, width], with its norms after the sums.
nn::TransformerEncoderLayer encoder_layer(int64_t width, int64_t heads, const nn::Lambda& activation);

/// BERT with six of those at width 384, for the token numbers [batch, 128].
nn::Sequential minilm();

/// Four at width 256, and a linear layer on the mean token.
nn::Sequential encoder();

/// An LSTM from 128 to 256 on [steps, batch, 128], and a linear layer on its last output.
nn::Sequential lstm();

/// The harness's name for a parameter or buffer of one of these.
std::string array_name(std::string name);

/// Gives one of these the weights that the harness made.
void load_weights(const nn::Module& model, const TensorMap& arrays);

}  // namespace weft::bench
