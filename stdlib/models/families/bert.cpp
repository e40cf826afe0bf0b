#include "models/family.h"
#include "weft/nn/activations.h"

namespace weft::models {
namespace {

StackSpec bert_stack(const Json& config, const std::string& prefix) {
  StackSpec spec = bert_settings(config, /*usual_dropout=*/0.1);
  spec.prefix = prefix + "encoder.layer.";
  spec.self = {"attention.output.LayerNorm", "attention.self.query", "attention.self.key",
               "attention.self.value", "attention.output.dense"};
  spec.mlp = {.norm = "output.LayerNorm", .up = "intermediate.dense", .down = "output.dense"};
  spec.norm_first = false;
  return spec;
}

StackSpec distilbert_stack(const Json& config) {
  const int64_t width = config["dim"].size();
  return {
      .prefix = "distilbert.transformer.layer.",
      .self = {"sa_layer_norm", "attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin"},
      .mlp = {.norm = "output_layer_norm", .up = "ffn.lin1", .down = "ffn.lin2"},
      .layers = config["n_layers"].size(),
      .width = width,
      .inner = config["hidden_dim"].size(),
      .heads = config["n_heads"].size(),
      .depth = depth_of(config["n_heads"], width, "dim"),
      .activation = activation(config["activation"], "gelu"),
      .eps = 1e-12,
      .norm_first = false,
      .dropout = {.weights = probability(config["attention_dropout"], 0.1),
                  .mlp = probability(config["dropout"], 0.1)}};
}

enum class Kind : uint8_t { bert, distilbert, roberta };

struct Bert : Backbone {
  Bert(const Request& request, Kind kind, const std::string& prefix, const StackSpec& spec)
      : tokens(
            table(request, "tokens", prefix + "word_embeddings", request.config["vocab_size"].size(), spec)),
        places(table(request, "positions", prefix + "position_embeddings",
                     request.config["max_position_embeddings"].size(512), spec)),
        norm(child("norm", Norm(request.file, prefix + "LayerNorm", spec.width, spec.eps))),
        drop(child("dropout", nn::Dropout(spec.dropout.mlp))),
        stack(child("layers", Stack(request.file, spec))) {
    takes = {&Inputs::input_ids, &Inputs::attention_mask, &Inputs::token_type_ids};
    width = spec.width;
    if (kind == Kind::roberta) padding = request.config["pad_token_id"].index(1);
    positions = places.weight.shape[0] - (padding ? *padding + 1 : 0);
    if (kind != Kind::distilbert)
      types = table(request, "token_types", prefix + "token_type_embeddings",
                    request.config["type_vocab_size"].size(2), spec);
  }

  Table table(const Request& request, const char* own_name, const std::string& name, int64_t rows,
              const StackSpec& spec) const {
    return child(own_name, Table(request.file.take(name + ".weight", {rows, spec.width})));
  }

  Value states(const Inputs& inputs) const override {
    const Value& ids = given(inputs.input_ids);
    const auto scope = enter(ids);
    Value x = tokens(ids);
    if (types) x += (*types)(inputs.token_type_ids.value_or(zeros({1, 1}, i64)));
    // RoBERTa counts its tokens from the padding's number on, and gives padding that number itself.
    const Value counts = cast(ids != padding.value_or(-1), i64);
    x += places(padding ? cumsum(counts, 1) * counts + *padding : places_of(ids));
    return stack(drop(norm(x)), {.self = {.mask = key_mask(inputs.attention_mask)}});
  }

  Table tokens, places;
  std::optional<Table> types;
  Norm norm;
  nn::Dropout drop;
  Stack stack;
  std::optional<int64_t> padding;
};

void add_masked_lm(nn::Sequential& head, const Request& request, Kind kind, const Bert& bert) {
  static constexpr std::array<std::array<const char*, 4>, 3> names{
      {{"cls.predictions.transform.dense", "cls.predictions.transform.LayerNorm", "cls.predictions.decoder",
        "cls.predictions.bias"},
       {"vocab_transform", "vocab_layer_norm", "vocab_projector", "vocab_projector.bias"},
       {"lm_head.dense", "lm_head.layer_norm", "lm_head.decoder", "lm_head.bias"}}};
  const auto [dense, norm, logits, bias] = names[static_cast<size_t>(kind)];
  Checkpoint& file = request.file;
  const bool is_tied = request.config["tie_word_embeddings"].flag(true);
  head.append("dense", Projection::load(file, dense, bert.width, bert.width, true));
  head.append("activation", kind == Kind::roberta ? nn::GELU() : bert.stack.spec.activation);
  head.append("norm", Norm(file, norm, bert.width, bert.stack.spec.eps));
  const std::string own_bias = std::string(logits) + ".bias";
  const Variable offsets =
      file.floats(!is_tied && file.has(own_bias) ? own_bias : bias, {bert.tokens.weight.shape[0]});
  head.append("logits", language_head(file, logits, bert.tokens.weight, is_tied, offsets));
}

void add_sequence_head(nn::Sequential& head, const Request& request, Kind kind, int64_t width,
                       double dropout) {
  if (kind == Kind::roberta) head.append("first_dropout", nn::Dropout(dropout));
  // BERT's is pretrained, so it stays under a new head.
  const bool has_pooler = kind == Kind::bert && request.file.has("bert.pooler.dense.weight");
  static constexpr const char* names[] = {"bert.pooler.dense", "pre_classifier", "classifier.dense"};
  const char* dense = names[static_cast<size_t>(kind)];
  head.append("dense", has_pooler ? Projection::load(request.file, dense, width, width, true)
                                  : request.head_layer(dense, width, width));
  head.append("activation", kind == Kind::distilbert ? nn::Lambda(nn::ReLU()) : nn::Tanh());
  head.append("dropout",
              nn::Dropout(kind == Kind::distilbert ? probability(request.config["seq_classif_dropout"], 0.2)
                                                   : dropout));
  head.append("logits", request.head_layer(kind == Kind::roberta ? "classifier.out_proj" : "classifier",
                                           width, request.labels));
}

}  // namespace

Parts load_bert(const Request& request) {
  const Json& config = request.config;
  if (const Json type = config["position_embedding_type"]; type.text("absolute") != "absolute")
    type.refuse("absolute");
  if (config["is_decoder"].flag(false)) config["is_decoder"].fail("this setting is not supported");
  const std::string family = config["model_type"].text();
  const Kind kind = family == "bert" ? Kind::bert : family == "distilbert" ? Kind::distilbert : Kind::roberta;
  static constexpr const char *prefixes[] = {"bert.", "distilbert.", "roberta."},
                              *stems[] = {"Bert", "DistilBert", "Roberta"};
  const std::string prefix = prefixes[static_cast<size_t>(kind)];
  const StackSpec spec = kind == Kind::distilbert ? distilbert_stack(config) : bert_stack(config, prefix);
  const auto bert = std::make_shared<Bert>(request, kind, prefix + "embeddings.", spec);

  Parts parts{bert, std::string(family == "xlm-roberta" ? "XLM" : "") + stems[static_cast<size_t>(kind)]};
  const double dropout = probability(config["classifier_dropout"], spec.dropout.mlp);
  switch (request.task) {
    case Task::features:
      parts.architecture += "Model";
      request.file.pass_over({"pooler"}, /*is_saved=*/true);
      break;
    case Task::masked_lm:
      parts.architecture += "ForMaskedLM";
      add_masked_lm(parts.head, request, kind, *bert);
      break;
    case Task::sequence_classification:
      parts.architecture += "ForSequenceClassification";
      parts.pooled = Pooled::first_token;
      add_sequence_head(parts.head, request, kind, spec.width, dropout);
      break;
    case Task::token_classification:
      parts.architecture += "ForTokenClassification";
      parts.head.append("dropout", nn::Dropout(dropout));
      parts.head.append("logits", request.head_layer("classifier", spec.width, request.labels));
      break;
    case Task::question_answering:
      parts.architecture += "ForQuestionAnswering";
      parts.head.append("dropout",
                        nn::Dropout(kind == Kind::distilbert ? probability(config["qa_dropout"], 0.1) : 0));
      parts.head.append("logits", request.head_layer("qa_outputs", spec.width, 2));
      break;
    default: request.refuse_task();
  }
  request.file.pass_over({"embeddings.position_ids", "embeddings.token_type_ids", "pooler", "cls", "lm_head",
                          "vocab_transform", "vocab_layer_norm", "vocab_projector", "pre_classifier",
                          "classifier", "qa_outputs"});
  return parts;
}

}  // namespace weft::models
