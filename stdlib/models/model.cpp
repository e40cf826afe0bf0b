#include "weft/models/model.h"

#include "pretrained.h"
#include "weft/runtime/fail.h"

namespace weft::models {
namespace {

constexpr std::pair<Backbone::Input, const char*> input_names[] = {
    {&Inputs::input_ids, "input_ids"},           {&Inputs::attention_mask, "attention_mask"},
    {&Inputs::token_type_ids, "token_type_ids"}, {&Inputs::pixel_values, "pixel_values"},
    {&Inputs::input_features, "input_features"}, {&Inputs::decoder_input_ids, "decoder_input_ids"}};

void expect_fitting(const Inputs& inputs, const Pretrained& model) {
  const Backbone& backbone = *model.parts.backbone;
  for (const auto& [input, name] : input_names) {
    const std::optional<Value>& value = inputs.*input;
    const bool is_needed =
        input == backbone.takes[0] || (input == &Inputs::decoder_input_ids && model.task == Task::seq2seq_lm);
    if (!value && is_needed) fail("the model needs {}", name);
    if (!value) continue;
    if (std::ranges::count(backbone.takes, input) == 0) fail("the model takes no {}", name);
    if (input == &Inputs::attention_mask || input == &Inputs::token_type_ids) {
      if (value->shape() != given(inputs.input_ids).shape())
        fail("{} is {}, but must have the shape of input_ids", name, to_string(value->type()));
    } else if (input == &Inputs::input_ids || input == &Inputs::decoder_input_ids) {
      if (!is_integer(value->dtype()) || value->rank() != 2)
        fail("{} is {}, but must be integers of [batch, tokens]", name, to_string(value->type()));
      if (backbone.is_limit_strict && value->shape(1) > backbone.positions)
        fail("{} has {} tokens, but the model takes at most {}{}; encode with a max_length", name,
             value->shape(1), backbone.positions, backbone.limited_by);
    }
  }
}

/// Which tokens are no padding.
Value real_tokens(const Inputs& inputs) {
  return cast(inputs.attention_mask ? *inputs.attention_mask : ones_like(given(inputs.input_ids)), boolean);
}

}  // namespace

Model::Model(std::shared_ptr<const Pretrained> parts)
    : Module(parts->parts.architecture), parts_(std::move(parts)) {
  child("backbone", backbone());
  child("head", parts_->parts.head);
  eval();
}

Value Model::operator()(const Inputs& inputs) const {
  expect_fitting(inputs, *parts_);
  const auto& [backbone, architecture, head, pooled] = parts_->parts;
  const auto scope = enter(given(inputs.*backbone->takes[0]));
  const Value states = backbone->states(inputs);
  if (const auto& pooling = parts_->pooling) {
    if (inputs.decoder_input_ids) fail("a sentence embedding takes no decoder_input_ids");
    return (*pooling)(states, real_tokens(inputs));
  }
  if (pooled != Pooled::last_token)
    return head(pooled == Pooled::first_token ? select(states, 1, 0) : states);
  const Json padding = parts_->source.config["pad_token_id"];
  return head(last_state(states, real_tokens(inputs) && given(inputs.input_ids) != padding.index(-1)));
}

Value Model::operator()(const Operand& input) const {
  Inputs inputs;
  inputs.*parts_->parts.backbone->takes[0] = input.value();
  return (*this)(inputs);
}

nn::Module Model::backbone() const { return static_cast<const nn::Module&>(*parts_->parts.backbone); }

Task Model::task() const { return parts_->task; }

const std::vector<std::string>& Model::labels() const { return parts_->labels; }

int64_t Model::max_length() const {
  const int64_t positions = parts_->parts.backbone->positions;
  const auto& pooling = parts_->pooling;
  if (!pooling) return positions;
  const auto& tokenizer = parts_->tokenizer;
  const int64_t trained =
      pooling->max_length > 0 || !tokenizer ? pooling->max_length : tokenizer->max_length();
  return trained > 0 ? std::min(positions, trained) : positions;
}

const text::Tokenizer& Model::tokenizer() const {
  const auto& tokenizer = parts_->tokenizer;
  if (!tokenizer) throw Error(parts_->tokenizer_fault);
  return *tokenizer;
}

}  // namespace weft::models
