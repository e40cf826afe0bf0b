#include "models/family.h"
#include "models/speech/frames.h"
#include "weft/models/speech.h"
#include "weft/runtime/fail.h"

namespace weft::models {
namespace {

StackSpec stack_of(const Json& config, const std::string& half) {
  const auto attention = [](const std::string& name) {
    return AttentionNames{name + "_layer_norm", name + ".q_proj", name + ".k_proj", name + ".v_proj",
                          name + ".out_proj"};
  };
  const int64_t width = config["d_model"].size();
  const double dropout = probability(config["dropout"], 0);
  return {.prefix = "model." + half + ".layers.",
          .self = attention("self_attn"),
          .cross = half == "decoder" ? attention("encoder_attn") : AttentionNames(),
          .mlp = {.norm = "final_layer_norm", .up = "fc1", .down = "fc2"},
          .layers = config[half + "_layers"].size(),
          .width = width,
          .inner = config[half + "_ffn_dim"].size(),
          .heads = config[half + "_attention_heads"].size(),
          .depth = depth_of(config[half + "_attention_heads"], width, "d_model"),
          .activation = activation(config["activation_function"], "gelu"),
          .eps = 1e-5,
          .bias = {.key = false},
          .dropout = {probability(config["attention_dropout"], 0), dropout,
                      probability(config["activation_dropout"], 0), dropout}};
}

/// The encoder or the decoder, after its tokens or its convolutions.
struct Half : nn::Module {
  Half(const Request& request, const std::string& name, int64_t positions)
      : stack(child("layers", Stack(request.file, stack_of(request.config, name)))),
        table(child("positions", Table(request.file.take("model." + name + ".embed_positions.weight",
                                                         {positions, stack.spec.width})))),
        drop(child("dropout", nn::Dropout(stack.spec.dropout.mlp))),
        norm(child("norm",
                   Norm(request.file, "model." + name + ".layer_norm", stack.spec.width, stack.spec.eps))) {}

  Value operator()(const Value& x, const Value& places, const Pass& pass) const {
    const auto scope = enter(x);
    return norm(stack(drop(x + table(places)), pass));
  }

  Stack stack;
  Table table;
  nn::Dropout drop;
  Norm norm;
};

struct Convolution : nn::Layer {
  Convolution(Checkpoint& file, const std::string& name, int64_t inputs, int64_t outputs, int64_t stride)
      : weight(own("weight", file.floats(name + ".weight", {outputs, inputs, 3}))),
        bias(own("bias", file.floats(name + ".bias", {outputs}))),
        stride(stride) {}

  Value forward(Value x) const override {
    return gelu(conv1d(widened(x), widened(weight), {.bias = widened(bias), .stride = stride, .padding = 1}));
  }

  Variable weight, bias;
  int64_t stride;
};

struct Whisper : Generative {
  Whisper(const Request& request, const Json& config, int64_t own_width)
      : bins(config["num_mel_bins"].size(80)),
        first(child("conv1", Convolution(request.file, "model.encoder.conv1", bins, own_width, 1))),
        second(child("conv2", Convolution(request.file, "model.encoder.conv2", own_width, own_width, 2))),
        tokens(
            child("tokens", Table(request.file.take_table(
                                "model.decoder.embed_tokens.weight", {config["vocab_size"].size(), own_width},
                                "proj_out.weight", config["tie_word_embeddings"].flag(true))))),
        listener(child("encoder", Half(request, "encoder", config["max_source_positions"].size(1500)))),
        writer(child("decoder", Half(request, "decoder", config["max_target_positions"].size(448)))),
        frames(2 * listener.table.weight.shape[0]) {
    takes = {&Inputs::input_features, &Inputs::decoder_input_ids};
    width = own_width;
    positions = decoder_positions = writer.table.weight.shape[0];
    source = TensorType{f32, {frames * frame_step}};
    listener.table.freeze();  // they are sines
  }

  Value encoded(const Value& features) const {
    const auto scope = enter(features);
    if (!is_float(features.dtype()) || features.rank() != 3 ||
        features.shape() != Shape{features.shape(0), bins, frames})
      fail("the model takes input_features of [batch,{},{}], but got {}", bins, frames,
           to_string(features.type()));
    const Value x = transpose(second(first(features)));
    return listener(x, places_of(x), {});
  }

  Value states(const Inputs& inputs) const override {
    Value memory = encoded(given(inputs.input_features));
    if (!inputs.decoder_input_ids) return memory;
    const Value& ids = *inputs.decoder_input_ids;
    return decode(ids, places_of(ids), ids.shape(1),
                  {.self = {.is_causal = true}, .memory = decoder().memory(memory)});
  }

  Value encode(const Value& samples) const override {
    return encoded(log_mel_spectrogram(unsqueeze(samples, 0), bins));
  }
  Value decode(const Value& ids, const Value& places, int64_t /*keys*/, Pass pass) const override {
    const auto scope = enter(ids);
    return writer(tokens(ids), places, pass);
  }
  const Stack& decoder() const override { return writer.stack; }
  // Four bits change whisper-tiny's encoded sound by 30%.
  std::vector<nn::Module> sensitive_parts() const override { return {first, second, listener}; }

  int64_t bins;
  Convolution first, second;
  Table tokens;
  Half listener, writer;
  int64_t frames;
};

}  // namespace

Parts load_whisper(const Request& request) {
  const Json& config = request.config;
  if (request.task != Task::features && request.task != Task::seq2seq_lm) request.refuse_task();
  const auto whisper = std::make_shared<Whisper>(request, config, config["d_model"].size());
  Parts parts{whisper, "WhisperModel"};
  if (request.task == Task::seq2seq_lm) {
    parts.architecture = "WhisperForConditionalGeneration";
    parts.head.append("logits", language_head(request.file, "proj_out", whisper->tokens.weight,
                                              config["tie_word_embeddings"].flag(true)));
  }
  request.file.pass_over({"proj_out"});
  return parts;
}

}  // namespace weft::models
