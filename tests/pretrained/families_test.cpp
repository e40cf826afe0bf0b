// Each family and head against `transformers`.

#include "fixtures.h"
#include "weft/optim.h"

using namespace weft;
using namespace weft::testing;

namespace {

std::vector<std::string> classes() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(PRETRAINED))
    if (entry.is_directory()) names.push_back(entry.path().filename());
  REQUIRE(names.size() == 25);
  return names;
}

/// Nothing is promised of the padding's states.
Tensor without_padding(const Tensor& output, const Tensor& cotangent) {
  const Tensor kept = output.clone();
  for (int64_t i = 0; i < kept.size(); ++i)
    if (cotangent.span<float>()[i] == 0) kept.set(i, 0);
  return kept;
}

void check_output(const Tensor& found, const TensorMap& tensors) {
  const Tensor &output = tensors.at("output"), &cotangent = tensors.at("cotangent");
  REQUIRE(found.shape() == output.shape());
  check_values(without_padding(found, cotangent), without_padding(output, cotangent), 1e-5);
}

}  // namespace

TEST_CASE("each class gives the result of transformers, and saves the tensors that it read") {
  for (const std::string& name : classes()) {
    INFO(name);
    const models::Model model = models::load(pretrained(name));
    const TensorMap tensors = case_of(name);
    check_output(output_of(model, tensors), tensors);

    const TemporaryFolder folder;
    model.save(folder / "saved");
    const TensorMap before = load_safetensors(pretrained(name) / "model.safetensors"),
                    after = load_safetensors(folder / "saved/model.safetensors");
    CHECK(after.size() == before.size());
    for (const auto& [key, weight] : before) check_values(after.at(key), weight, 0);
    CHECK(read_json(folder / "saved/config.json")["architectures"][0] == name);
  }
}

TEST_CASE("a step of training gives the weights of PyTorch, under their names") {
  int count = 0;
  for (const std::string& name : classes()) {
    const TensorMap tensors = case_of(name);
    if (tensors.lower_bound("trained/") == tensors.end()) continue;
    INFO(name);
    const models::Model model = models::load(pretrained(name), {.dtype = f64});
    const optim::SGD optimizer(model.parameters(), {.lr = 1});
    evaluate([&] { optimizer.minimize(sum(model(inputs_among(tensors)) * tensors.at("cotangent"))); });
    const TemporaryFolder folder;
    model.save(folder.path());
    for (const auto& [key, weight] : load_safetensors(folder / "model.safetensors")) {
      INFO(std::string(key));
      check_values(weight, tensors.at("trained/" + key), 1e-4);
    }
    ++count;
  }
  CHECK(count == 8);
}

TEST_CASE("lengths serve in place of a mask, at any size within the bounds") {
  for (const std::string name : {"DistilBertForTokenClassification", "RobertaForSequenceClassification",
                                 "T5EncoderModel", "LlamaForSequenceClassification", "GPT2LMHeadModel"}) {
    INFO(name);
    const models::Model model = models::load(pretrained(name));
    const TensorMap tensors = case_of(name);
    const auto run =
        jit([&](Value ids, Value lengths) { return model(with_lengths(ids, 1, lengths)); },
            {.axes = {{"batch", "tokens"}, {"batch"}}, .bounds = {{"batch", 4}, {"tokens", 22}}});
    check_output(run(tensors.at("input_ids"), Tensor::from<int64_t>({21, 9, 14})), tensors);
  }
}

TEST_CASE("dropout is off until train() is called") {
  const models::Model model = models::load(pretrained("BertForSequenceClassification"));
  const TensorMap tensors = case_of("BertForSequenceClassification");
  model.train();
  CHECK(output_of(model, tensors).to_vector<float>() != output_of(model, tensors).to_vector<float>());
  model.eval();
  check_output(output_of(model, tensors), tensors);
}

TEST_CASE("weights stay in their stored type, and old names are understood") {
  const FolderCopy folder(pretrained("BertModel"));
  TensorMap renamed{{"embeddings.position_ids", Tensor(i64, {1, 24})}};
  for (const auto& [name, weight] : load_safetensors(folder / "model.safetensors")) {
    const std::string stem = "bert." + name.substr(0, name.rfind('.'));
    renamed[stem.ends_with("LayerNorm") ? stem + (name.ends_with("bias") ? ".beta" : ".gamma")
                                        : "bert." + name] = weight.to(f16);
  }
  save_safetensors(folder / "model.safetensors", renamed);
  const models::Model model = models::load(folder.path(), {.copy = false});
  for (const Variable& parameter : model.parameters()) CHECK(parameter.dtype() == f16);
  const TensorMap tensors = case_of("BertModel");
  const Tensor narrow = output_of(model, tensors);
  CHECK(narrow.dtype() == f32);
  check_values(narrow, output_of(models::load(folder.path(), {.dtype = f32}), tensors), 1e-6);
  check_values(narrow, tensors.at("output"), 1e-2);

  model.save(folder.path());  // over the file that it maps
  CHECK(read_json(folder / "config.json")["dtype"] == "float16");
  check_values(output_of(models::load(folder.path()), tensors), narrow, 0);
}

TEST_CASE("a fault in a folder is named, with its file and its member") {
  struct Case {
    const char *name, *changes, *message;
  };
  for (const auto& [name, changes, message] : std::vector<Case>{
           {"BertModel", R"({"model_type": "mpnet"})", "config.json: model_type: 'mpnet' is not supported"},
           {"BertModel", R"({"num_attention_heads": 3})",
            "num_attention_heads: 3 does not divide hidden_size, 8"},
           {"BertModel", R"({"num_hidden_layers": 1})",
            "'encoder.layer.1.attention.output.LayerNorm.bias' has no place"},
           {"BertModel", R"({"position_embedding_type": "relative_key"})",
            "position_embedding_type: 'relative_key' is not"},
           {"BertModel", R"({"hidden_dropout_prob": 2})", "hidden_dropout_prob: expected a probability"},
           {"BertModel", R"({"architectures": ["BertForMultipleChoice"]})",
            "architectures: weft has no head"},
           {"BertModel", R"({"architectures": ["BertForQuestionAnswering"]})",
            "model.safetensors: 'qa_outputs.weight' is missing"},
           {"BertForTokenClassification", R"({"id2label": {"1": null}})", "id2label.1: expected a string"},
           {"DistilBertModel", R"({"hidden_dim": 13})", "is f32[12,8], but config.json asks for [13,8]"},
           {"T5Model", R"({"feed_forward_proj": "gated-mish"})", "feed_forward_proj: 'gated-mish' is not"},
           {"T5Model", R"({"relative_attention_max_distance": 1})",
            "relative_attention_max_distance: expected more"},
           {"ViTModel", R"({"image_size": [8]})", "image_size: expected one size or two"},
           {"WhisperForConditionalGeneration", R"({"decoder_layers": "2"})",
            "decoder_layers: expected an integer"}}) {
    const FolderCopy folder(pretrained(name));
    folder.patch("config.json", changes);
    check_error(message, [&] { models::load(folder.path()); });
  }
}

TEST_CASE("inputs that a model does not take are refused") {
  const models::Model bert = models::load(pretrained("RobertaModel")),
                      vit = models::load(pretrained("ViTModel")),
                      t5 = models::load(pretrained("T5ForConditionalGeneration"));
  const Graph graph;
  const Value ids = zeros({1, 4}, i64);
  check_error("input_ids has 23 tokens, but the model takes at most 22", [&] { bert(zeros({1, 23}, i64)); });
  check_error("must be integers of [batch, tokens]", [&] { bert(zeros({4}, i64)); });
  check_error("must have the shape of input_ids",
              [&] { bert({.input_ids = ids, .attention_mask = zeros({1, 5})}); });
  check_error("the model takes no pixel_values", [&] { bert({.input_ids = ids, .pixel_values = ids}); });
  check_error("pixel_values of [batch,3,8,12], but got u8", [&] { vit(zeros({1, 3, 8, 12}, u8)); });
  check_error("the model needs decoder_input_ids", [&] { t5(ids); });
  check_error("there is no tokenizer.json", [&] { bert.tokenizer(); });
}
