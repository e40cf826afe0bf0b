// Every layer gives PyTorch's results and gradients from PyTorch's state_dict.

#include "nn_fixtures.h"

using namespace weft;
using namespace weft::nn;
using namespace weft::testing;

namespace {

struct InF64 {
  DefaultDType precise{f64};
};

Values flat(const Unrolled<Value>& result) { return {result.output, result.state}; }
Values flat(const Unrolled<LSTMState>& result) { return {result.output, result.state.h, result.state.c}; }
Values flat(const LSTMState& state) { return {state.h, state.c}; }
Values flat(const Value& result) { return {result}; }

void check_call(const std::string& name, const auto& module, const auto& call) {
  check_module(name, module, [&](const Values& x) { return flat(call(module, x)); });
}

const auto on_first = [](const auto& module, const Values& x) { return module(x[0]); };
const auto on_two = [](const auto& module, const Values& x) { return module(x[0], x[1]); };
const auto on_three = [](const auto& module, const Values& x) { return module(x[0], x[1], x[2]); };

}  // namespace

TEST_CASE_FIXTURE(InF64, "plain layers and activations") {
  check_layer("Linear", Linear(3, 4));
  check_layer("Linear no bias", Linear(3, 4, {.bias = false}));
  check_layer("Embedding", Embedding(5, 3));
  check_layer("Embedding padding", Embedding(5, 3, {.padding_idx = -1}));
  const Embedding embedding(5, 3);
  check_layer("tied", Sequential(embedding, Tanh(), Linear(embedding.weight)));
  check_layer("Flatten", Flatten());
  check_layer("Dropout eval", in_eval(Dropout()));
  check_layer("PReLU", PReLU());
  check_layer("PReLU channels", PReLU(3));
  check_layer("GLU", GLU(0));
  const Sequential all(ReLU(), ReLU6(), LeakyReLU(), LeakyReLU(0.2), in_eval(RReLU()), ELU(), ELU(0.5),
                       SELU(), CELU(), CELU(2), Sigmoid(), LogSigmoid(), Tanh(), Hardtanh(), Hardtanh(-2, 3),
                       Softplus(), Softplus(2, 5), Softsign(), GELU(), GELU(Gelu::tanh), SiLU(), Hardswish(),
                       Mish(), Hardshrink(), Hardshrink(2), Softshrink(), Softshrink(2), Tanhshrink(),
                       Threshold(1, -3), Softmax(0), LogSoftmax(0));
  check_module("activations", all, [&](const Values& x) {
    Values results(all.size());
    for (size_t i = 0; i < all.size(); ++i) results[i] = all[i](x[0]);
    return results;
  });
  check_layer("Hardsigmoid", Hardsigmoid(), 1e-8);  // PyTorch's slope is 1/6 rounded to f32
}

TEST_CASE_FIXTURE(InF64, "convolutions") {
  check_layer("Conv1d", Conv1d(4, 2, 3));
  check_layer("Conv1d circular", Conv1d(4, 2, 4, {.same_padding = true, .padding_mode = PadMode::circular}));
  check_layer(
      "Conv2d",
      Conv2d(4, 6, {3, 2}, {.stride = 2, .padding = {2, 1}, .dilation = {2, 1}, .groups = 2, .bias = false}));
  check_layer("Conv2d same", Conv2d(4, 2, {2, 3}, {.same_padding = true}));
  check_layer("Conv2d reflect",
              Conv2d(4, 2, 3, {.stride = 2, .padding = {1, 2}, .padding_mode = PadMode::reflect}));
  check_layer("Conv3d", Conv3d(2, 3, 2, {.stride = 2, .padding = 1}));
  check_layer("ConvTranspose1d", ConvTranspose1d(4, 2, 3));
  check_layer("ConvTranspose2d", ConvTranspose2d(4, 2, {3, 2}, {2, 1, {1, 0}, {1, 2}, 2, false}));
  check_layer("ConvTranspose3d", ConvTranspose3d(2, 1, 2, {.stride = {1, 2, 1}}));
}

TEST_CASE_FIXTURE(InF64, "pools, pads and resizing") {
  check_layer("MaxPool1d", MaxPool1d(2, {.ceil_mode = true}));
  check_layer("MaxPool2d", MaxPool2d(3, {.stride = 2, .padding = 1}));
  check_layer("MaxPool3d", MaxPool3d(2, {.stride = 1, .dilation = {2, 1, 1}}));
  check_layer("AvgPool1d", AvgPool1d(3));
  check_layer("AvgPool2d", AvgPool2d(3, {.stride = 2, .padding = 1, .count_include_pad = false}));
  check_layer("AvgPool3d", AvgPool3d(2, {.divisor_override = 3}));
  check_layer("AdaptiveMaxPool1d", AdaptiveMaxPool1d(3));
  check_layer("AdaptiveMaxPool2d", AdaptiveMaxPool2d({3, 2}));
  check_layer("AdaptiveMaxPool3d", AdaptiveMaxPool3d(2));
  check_layer("AdaptiveAvgPool1d", AdaptiveAvgPool1d(3));
  check_layer("AdaptiveAvgPool2d", AdaptiveAvgPool2d({3, 2}));
  check_layer("AdaptiveAvgPool3d", AdaptiveAvgPool3d(2));
  check_layer("ZeroPad2d", ZeroPad2d(1));
  check_layer("ConstantPad2d", ConstantPad2d({1, 0, -1, 2}, 2.5));
  check_layer("ReflectionPad2d", ReflectionPad2d({2, 1, 0, 1}));
  check_layer("ReplicationPad2d", ReplicationPad2d({2, 1, 0, 1}));
  check_layer("Upsample", Upsample({.scale_factor = {2}}));
  check_layer("Upsample bilinear",
              Upsample({.size = Sizes{4, 5}, .mode = Interpolation::linear, .align_corners = true}));
  check_layer("PixelShuffle", PixelShuffle(2));
  check_layer("PixelUnshuffle", PixelUnshuffle(2));
}

TEST_CASE_FIXTURE(InF64, "norms") {
  check_layer("BatchNorm1d", BatchNorm1d(4));
  check_layer("BatchNorm1d cumulative",
              BatchNorm1d(4, {.eps = 0.1, .momentum = std::nullopt, .affine = false}));
  check_layer("BatchNorm2d", BatchNorm2d(4, {.momentum = 0.3}));
  check_layer("BatchNorm2d eval", in_eval(BatchNorm2d(4)));
  check_layer("BatchNorm2d untracked", in_eval(BatchNorm2d(4, {.track_running_stats = false})));
  check_layer("BatchNorm3d", BatchNorm3d(4));
  check_layer("InstanceNorm1d", InstanceNorm1d(4));
  check_layer("InstanceNorm2d", InstanceNorm2d(4, {0.1, 0.3, true, true}));
  check_layer("InstanceNorm2d eval", in_eval(InstanceNorm2d(4, {0.1, 0.3, true, true})));
  check_layer("InstanceNorm3d", InstanceNorm3d(4));
  check_layer("GroupNorm", GroupNorm(2, 4));
  check_layer("GroupNorm plain", GroupNorm(1, 4, {.eps = 0.1, .affine = false}));
  check_layer("LayerNorm", LayerNorm(3));
  check_layer("LayerNorm two axes", LayerNorm({3, 2}, {.eps = 0.1, .bias = false}));
  check_layer("RMSNorm", RMSNorm(3));
  check_layer("RMSNorm two axes", RMSNorm({3, 2}, {.eps = 0.1, .elementwise_affine = false}));
}

TEST_CASE_FIXTURE(InF64, "recurrent layers") {
  check_call("RNNCell", RNNCell(2, 3), on_two);
  check_call("RNNCell relu", RNNCell(2, 3, {.bias = false, .nonlinearity = Recurrence::relu}), on_first);
  check_call("GRUCell", GRUCell(2, 3), on_two);
  check_call("LSTMCell", LSTMCell(2, 3),
             [](const LSTMCell& cell, const Values& x) { return cell(x[0], LSTMState{x[1], x[2]}); });
  check_call("RNN", RNN(2, 3), on_first);
  check_call("RNN deep",
             RNN(2, 3, {.num_layers = 2, .nonlinearity = Recurrence::relu, .bidirectional = true}),
             [](const RNN& rnn, const Values& x) { return rnn(x[0], {.initial = x[1]}); });
  check_call("GRU", GRU(2, 3, {.bias = false}), on_first);
  check_call(
      "GRU lengths",
      in_eval(GRU(2, 2, {.num_layers = 2, .batch_first = true, .dropout = 0.5, .bidirectional = true})),
      [](const GRU& gru, const Values& x) { return gru(x[0], {x[2], x[1]}); });
  check_call("LSTM", LSTM(2, 3), on_first);
  check_call("LSTM lengths", LSTM(2, 3, {.num_layers = 2, .bidirectional = true, .proj_size = 2}),
             [](const LSTM& lstm, const Values& x) { return lstm(x[0], {LSTMState{x[2], x[3]}, x[1]}); });
  check_call("Seq2Seq", Seq2Seq(5, 4, {.embedding_dim = 2, .hidden_size = 3, .num_layers = 2}), on_three);
  check_call("Seq2Seq plain", Seq2Seq(5, 4, {.embedding_dim = 2, .hidden_size = 3, .attention = false}),
             on_three);
}

TEST_CASE_FIXTURE(InF64, "attention and transformers") {
  using Attention = MultiHeadAttention;
  check_layer("RoPE", RoPE());
  check_layer("RoPE interleaved", RoPE({.base = 100, .interleaved = true}));
  const auto causal = [](const Attention& attention, const Values& x) {
    return attention(x[0], {.is_causal = true});
  };
  check_call("attention", Attention(4, 2), on_first);
  check_call("attention single", Attention(4, 2, {.bias = false}), causal);
  check_call("attention masks", Attention(4, 2),
             [](const Attention& attention, const Values& x) { return attention(x[0], {x[1], x[2]}); });
  check_call("attention cross", Attention(4, 2), [](const Attention& attention, const Values& x) {
    return attention(x[0], x[1], x[2], {x[3], x[4]});
  });
  check_call("attention widths", Attention(4, 2, {.kdim = 3, .vdim = 2, .batch_first = true}), on_three);
  check_call("attention grouped",
             Attention(8, 4, {.bias = false, .batch_first = true, .num_kv_heads = 2, .rope = RoPEOptions()}),
             causal);

  check_layer("TransformerEncoderLayer", in_eval(TransformerEncoderLayer(4, 2, {.dim_feedforward = 6})));
  check_call("TransformerEncoder",
             TransformerEncoder({4, 2, {6, 0, GELU(), 1e-3, true, true, false}}, 2, LayerNorm(4)),
             [](const TransformerEncoder& encoder, const Values& x) {
               return encoder(x[0], {.key_padding_mask = x[1], .is_causal = true});
             });
  check_call("TransformerDecoderLayer", in_eval(TransformerDecoderLayer(4, 2, {.dim_feedforward = 6})),
             on_two);
  check_call(
      "TransformerDecoder",
      TransformerDecoder({4, 2, {.dim_feedforward = 6, .dropout = 0, .norm_first = true}}, 2, LayerNorm(4)),
      [](const TransformerDecoder& decoder, const Values& x) {
        return decoder(x[0], x[1], {.tgt = {.is_causal = true}, .memory = {.key_padding_mask = x[2]}});
      });
}

TEST_CASE("a recurrent layer is a loop with one matmul in it, however long the sequence") {
  const LSTM lstm(8, 16);
  const auto graph_of = [&](int64_t steps) {
    return jit([&](Value x) { return lstm(x).output; }).graph(Tensor(f32, {steps, 4, 8}));
  };
  const std::string text = inspect(graph_of(500), Stage::graph);
  CHECK(count_in(text, "\n") == count_in(inspect(graph_of(5), Stage::graph), "\n"));
  CHECK(count_in(text.substr(0, text.find("weft.scan")), "weft.matmul") == 1);
  CHECK(count_in(text, "weft.matmul") == 2);
}

TEST_CASE("what lies past a sequence's length reaches no result and no gradient") {
  const GRU gru(2, 3, {.bidirectional = true});
  const auto run = jit([&](Value x, Value lengths) {
    const auto [output, h] = gru(x, {.lengths = lengths});
    return concat({flatten(output), flatten(grad(sum(output) + sum(h), gru.weights[1].weight_ih))});
  });
  const Tensor x = noise({3, 2, 2}, 1), lengths = Tensor::from<int>({3, 0}), clean = run(x, lengths);
  x.set(x.size() - 1, NAN);
  CHECK(identical(run(x, lengths), clean));
  check_error("GRU: a length is outside [0, 3]", [&] { run(x, Tensor::from<int>({4, 1})); });
}

TEST_CASE("generate writes what the model would choose after each of its own tokens") {
  const Seq2Seq model(6, 5, {.embedding_dim = 4, .hidden_size = 8, .num_layers = 2});
  const Tensor source = Tensor::from<int>({1, 2, 3, 5, 4, 0}, {2, 3}), lengths = Tensor::from<int>({3, 2});
  const auto run = jit([&] {
    const Value tokens = model.generate(source, 6, {.start_token = 1, .source_lengths = lengths});
    const Value has_ended = cumsum(tokens == 2, 1) > 0;
    return std::array{tokens, argmax(model(source, pad(tokens, {1, -1}, {.value = 1}), lengths), -1),
                      model.generate(source, 6, {1, 2, lengths}), where(has_ended, 2, tokens)};
  });
  manual_seed(0);
  int cut_short = 0;
  for (int round = 0; round < 20; ++round) {
    for (const Variable& parameter : model.parameters()) init::normal(parameter);
    const auto [written, chosen, ended, expected] = run();
    CHECK(identical(written, chosen));
    CHECK(identical(ended, expected));
    cut_short += !identical(ended, written);
  }
  CHECK(cut_short > 0);
}
