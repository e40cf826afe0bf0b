// New heads, sentence pooling, and LoRA on a pretrained model.

#include "fixtures.h"
#include "weft/nn.h"
#include "weft/optim.h"

using namespace weft;
using namespace weft::testing;
using models::Task;

namespace {

constexpr std::string_view modules = R"([{"path": "", "type": "sentence_transformers.models.Transformer"},
    {"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"})";

}  // namespace

TEST_CASE("each mode of pooling gives the vectors of sentence-transformers") {
  const FolderCopy folder(pretrained("BertModel"));
  const TensorMap tensors = case_of("BertModel"), pooled = case_of("pooling");
  check_values(output_of(models::load(folder.path(), {.task = Task::sentence_embedding}), tensors),
               pooled.at("mean"), 1e-5);

  create_directory(folder / "1_Pooling");
  folder.write("modules.json", std::string(modules) + "]");
  for (const auto& [mode, vectors] : pooled) {
    INFO(std::string(mode));
    folder.write("1_Pooling/config.json", nlohmann::json{{"pooling_mode", mode}}.dump());
    const models::Model model = models::load(folder.path());
    check_values(output_of(model, tensors), vectors, 1e-5);
    const Tensor by_lengths = evaluate([&] {
      models::Inputs inputs = inputs_among(tensors);
      return model({.input_ids = with_lengths(tensors.at("input_ids"), 1, Tensor::from<int64_t>({21, 9, 14})),
                    .token_type_ids = inputs.token_type_ids});
    });
    check_values(by_lengths, vectors, 1e-5);
  }

  folder.write("1_Pooling/config.json",
               R"({"pooling_mode_mean_tokens": true, "pooling_mode_cls_token": true})");
  folder.write("modules.json",
               std::string(modules) + R"(, {"type": "sentence_transformers.models.Normalize"}])");
  folder.write("sentence_bert_config.json", R"({"max_seq_length": 22})");
  const TemporaryFolder copy;
  models::load(folder.path()).save(copy.path());
  const models::Model model = models::load(copy.path());
  CHECK(model.max_length() == 22);
  check_values(output_of(model, tensors), evaluate([&] {
                 const Value both = concat({pooled.at("cls"), pooled.at("mean")}, 1);
                 return both / sqrt(sum(both * both, 1, true));
               }),
               1e-5);

  folder.write("modules.json", std::string(modules) + R"(, {"type": "sentence_transformers.models.Dense"}])");
  check_error("modules.json: modules[2].type: 'sentence_transformers.models.Dense' is not",
              [&] { models::load(folder.path()); });
  check_error("modules.json: this file belongs to another model", [&] {
    std::filesystem::remove_all(copy / "1_Pooling");
    models::load(pretrained("BertModel")).save(copy.path());
  });
}

TEST_CASE("a head is new only if the task or the labels are") {
  const std::filesystem::path path = pretrained("BertForSequenceClassification");
  const TensorMap tensors = case_of("BertForSequenceClassification");
  const std::vector<std::string> own{"LABEL_0", "LABEL_1", "LABEL_2"}, other{"no", "perhaps", "yes"};
  CHECK(models::load(path).labels() == own);
  check_values(output_of(models::load(path, {.labels = own}), tensors), tensors.at("output"), 1e-5);

  const TemporaryFolder folder;
  models::load(path, {.labels = other}).save(folder.path());
  CHECK(models::load(folder.path()).labels() == other);
  const TensorMap before = load_safetensors(path / "model.safetensors"),
                  after = load_safetensors(folder / "model.safetensors");
  check_values(after.at("bert.pooler.dense.weight"), before.at("bert.pooler.dense.weight"), 0);
  check_values(after.at("classifier.bias"), {0, 0, 0}, 0);

  models::load(path, {.task = Task::features}).save(folder.path());
  CHECK(load_safetensors(folder / "model.safetensors").size() == before.size() - 2);
  CHECK(output_of(models::load(folder.path(), {.task = Task::question_answering}), tensors).shape() ==
        Shape{3, 21, 2});

  check_error("give the labels of a new one",
              [&] { models::load(path, {.task = Task::token_classification}); });
  check_error("'cls.predictions.transform.dense.weight' is missing",
              [&] { models::load(path, {.task = Task::masked_lm}); });
  check_error("'bert' has no head for causal_lm", [&] { models::load(path, {.task = Task::causal_lm}); });
  check_error("labels were given", [&] { models::load(path, {.task = Task::features, .labels = other}); });
}

TEST_CASE("a model that is tuned with LoRA gives the same once it is merged and saved") {
  for (const std::string name : {"DistilBertForMaskedLM", "GPT2LMHeadModel"}) {
    INFO(name);
    const TensorMap tensors = case_of(name);
    const models::Model model =
        models::load(pretrained(name), {.task = Task::sequence_classification, .labels = {"no", "yes"}});
    const nn::LoRA lora(model.backbone(), {.rank = 2});
    const optim::Adam optimizer(model.parameters(), {.lr = 0.02});
    const auto step = jit([&](Value labels) {
      const Value loss = nn::cross_entropy(model(inputs_among(tensors)), labels);
      optimizer.minimize(loss);
      return loss;
    });
    double loss = 0;
    for (int i = 0; i < 60; ++i) loss = step(Tensor::from<int64_t>({1, 0, 1})).item<double>();
    CHECK(loss < 0.02);

    const Tensor adapted = output_of(model, tensors);
    const TemporaryFolder folder;
    check_error("is not merged", [&] { model.save(folder.path()); });
    lora.merge();
    model.save(folder.path());
    check_values(output_of(models::load(folder.path()), tensors), adapted, 1e-4);
  }
}

TEST_CASE("merging into narrow weights loses nothing, nor does saving them") {
  for (const DType dtype : {bf16, f16}) {
    for (const std::string name : {"BertModel", "GPT2LMHeadModel"}) {
      INFO(name, " in ", name_of(dtype));
      const TensorMap tensors = case_of(name);
      const models::Model model = models::load(pretrained(name), {.dtype = dtype});
      const nn::LoRA lora(model.backbone(),
                          {.rank = 2, .targets = {name == "BertModel" ? "value" : "query_key_value", "up"}});
      for (const Variable& each : lora.parameters()) nn::init::normal(each, 0, 0.02);
      const auto run = jit([&] { return model(inputs_among(tensors)); });
      const Tensor adapted = run();
      lora.merge();
      check_values(run(), adapted, 1e-5);
      const TemporaryFolder folder;
      model.save(folder.path());
      check_values(output_of(models::load(folder.path()), tensors), adapted, 1e-5);
      CHECK(read_json(folder / "config.json")["dtype"] == "float32");
    }
  }
}

TEST_CASE("a trained head is found by its tensors where the configuration does not name it") {
  for (const auto& [name, task] : {std::pair{"BertForQuestionAnswering", Task::question_answering},
                                   {"BertForTokenClassification", Task::token_classification},
                                   {"DistilBertForSequenceClassification", Task::sequence_classification},
                                   {"RobertaForSequenceClassification", Task::sequence_classification},
                                   {"LlamaForSequenceClassification", Task::sequence_classification},
                                   {"ViTForImageClassification", Task::image_classification}}) {
    const TensorMap tensors = case_of(name);
    const FolderCopy folder(pretrained(name));
    for (const std::string classes : {"null", R"(["Custom"])", R"(["BertModel"])"}) {
      INFO(std::string(name), " as ", classes);
      folder.patch("config.json", R"({"architectures": )" + classes + "}");
      check_values(output_of(models::load(folder.path(), {.task = task}), tensors), tensors.at("output"),
                   1e-5);
    }
  }
}

TEST_CASE("saving to a snapshot of links leaves the files that they share") {
  const FolderCopy blobs("gpt2");
  const TemporaryFolder snapshot;
  std::map<std::filesystem::path, std::string> before;
  for (const std::filesystem::path& blob : std::filesystem::directory_iterator(blobs.path())) {
    before[blob] = files::read(blob);
    create_symlink(blob, snapshot / blob.filename());
  }
  const models::Model model =
      models::load(snapshot.path(), {.task = Task::sequence_classification, .labels = {"no", "yes"}});
  model.tokenizer().save(snapshot.path());
  std::filesystem::remove(snapshot / "tokenizer_config.json");
  model.save(snapshot.path());
  CHECK(models::load(snapshot.path()).labels() == model.labels());
  for (const auto& [blob, contents] : before) CHECK(files::read(blob) == contents);
}
