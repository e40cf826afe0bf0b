#include <set>

#include "pretrained.h"
#include "weft/runtime/fail.h"

namespace weft::models {
namespace {

struct Family {
  std::string_view model_type;
  const char* prefix;
  Parts (*load)(const Request&);
};

constexpr Family families[] = {{"bert", "bert.", load_bert},
                               {"distilbert", "distilbert.", load_bert},
                               {"gpt2", "transformer.", load_gpt2},
                               {"llama", "model.", load_llama},
                               {"mistral", "model.", load_llama},
                               {"qwen2", "model.", load_llama},
                               {"qwen3", "model.", load_llama},
                               {"roberta", "roberta.", load_bert},
                               {"t5", "", load_t5},
                               {"vit", "vit.", load_vit},
                               {"whisper", "model.", load_whisper},
                               {"xlm-roberta", "roberta.", load_bert}};

/// By `Task`.
constexpr std::string_view task_names[] = {"features",
                                           "sentence_embedding",
                                           "sequence_classification",
                                           "token_classification",
                                           "question_answering",
                                           "masked_lm",
                                           "causal_lm",
                                           "seq2seq_lm",
                                           "image_classification"};

/// The endings of the classes of `transformers`. The first that fits counts.
constexpr std::pair<std::string_view, Task> endings[] = {
    {"ForSequenceClassification", Task::sequence_classification},
    {"ForTokenClassification", Task::token_classification},
    {"ForQuestionAnswering", Task::question_answering},
    {"ForMaskedLM", Task::masked_lm},
    {"ForPreTraining", Task::masked_lm},
    {"ForCausalLM", Task::causal_lm},
    {"LMHeadModel", Task::causal_lm},
    {"ForConditionalGeneration", Task::seq2seq_lm},
    {"ForImageClassification", Task::image_classification},
    {"Model", Task::features}};

const Family& family_of(const Json& type) {
  const Family* found = std::ranges::find(families, type.text(), &Family::model_type);
  if (found != std::end(families)) return *found;
  std::string known;
  for (const Family& family : families)
    known += fmt::format("{}{}", known.empty() ? "one of " : ", ", family.model_type);
  type.refuse(known);
}

/// The task that a source was saved for, unless it is one that weft lacks.
std::optional<Task> saved_task(const Source& source) {
  const Json classes = source.config["architectures"];
  const std::string name = classes && !classes.items().empty() ? classes.items()[0].text() : "Model";
  for (const auto& [ending, task] : endings) {
    if (!name.ends_with(ending)) continue;
    const bool is_pretraining = task == Task::features || task == Task::masked_lm || task == Task::causal_lm;
    return is_pretraining && source.side_files.contains("modules.json") ? Task::sentence_embedding : task;
  }
  return std::nullopt;
}

/// The last matrix of each head that could also be made new.
constexpr std::pair<Task, const char*> head_tensors[] = {
    {Task::sequence_classification, "classifier.weight"},
    {Task::sequence_classification, "classifier.out_proj.weight"},
    {Task::sequence_classification, "score.weight"},
    {Task::token_classification, "classifier.weight"},
    {Task::question_answering, "qa_outputs.weight"},
    {Task::image_classification, "classifier.weight"}};

/// Whether the source has a trained head for a task. Two heads may have tensors of one name, and then only
/// the class that it was `saved` from tells them apart.
bool has_head(const Source& source, Task task, std::optional<Task> saved) {
  return task == saved || std::ranges::any_of(head_tensors, [&](const auto& head) {
           const auto is_saved_head = [&](const auto& other) {
             return other.first == saved && std::string_view(other.second) == head.second;
           };
           return head.first == task && source.tensors.contains(head.second) &&
                  std::ranges::none_of(head_tensors, is_saved_head);
         });
}

std::vector<std::string> saved_labels(const Json& config) {
  const Json names = config["id2label"];
  std::vector<std::string> labels(names ? names.members().size() : config["num_labels"].size(2));
  for (size_t id = 0; id < labels.size(); ++id)
    labels[id] = names ? names[std::to_string(id)].text() : fmt::format("LABEL_{}", id);
  return labels;
}

/// Settles the task, the labels and whether the head is new.
void choose_head(Pretrained& model, const LoadOptions& options) {
  const Json& config = model.source.config;
  const std::optional<Task> saved = saved_task(model.source), task = options.task ? options.task : saved;
  if (!task)
    config["architectures"].fail("weft has no head for this class; give a task, such as Task::features");
  model.task = *task;
  const bool has_labels = task == Task::sequence_classification || task == Task::token_classification ||
                          task == Task::image_classification;
  const std::string_view name = task_names[static_cast<size_t>(*task)];
  if (!has_labels && !options.labels.empty())
    fail("{}: labels were given, but the task is {}", model.source.path.string(), name);
  const bool is_trained = has_head(model.source, *task, saved);
  if (has_labels && !is_trained && options.labels.empty())
    fail("{}: the model has no head for {}; give the labels of a new one", model.source.path.string(), name);
  if (std::set(options.labels.begin(), options.labels.end()).size() != options.labels.size())
    fail("two labels have one name");
  if (has_labels) model.labels = options.labels.empty() ? saved_labels(config) : options.labels;
  model.is_head_new = !is_trained || (has_labels && model.labels != saved_labels(config));
}

void load_tokenizer(Pretrained& model) {
  const std::filesystem::path& path = model.source.path;
  model.tokenizer_fault = fmt::format("{}: there is no {}", path.string(),
                                      is_directory(path) ? "tokenizer.json" : "tokenizer.ggml.tokens");
  try {
    if (model.source.has_tokenizer) model.tokenizer = text::Tokenizer::load(path);
  } catch (const Error& error) {
    model.tokenizer_fault = error.what();  // the model is still of use with tokens from elsewhere
  }
}

}  // namespace

Projection Request::head_layer(const std::string& name, int64_t inputs, int64_t outputs,
                               bool lacks_bias) const {
  if (!is_head_new) return Projection::load(file, name, inputs, outputs, !lacks_bias);
  const Weight weight =
      file.create(name + ".weight", {outputs, inputs}, config["initializer_range"].positive(0.02));
  return {weight,
          lacks_bias ? std::nullopt : std::optional(file.create(name + ".bias", {outputs}, 0).data())};
}

void Request::refuse_task() const {
  config["model_type"].fail(fmt::format("'{}' has no head for {}", config["model_type"].text(),
                                        task_names[static_cast<size_t>(task)]));
}

Model load(const std::filesystem::path& path, const LoadOptions& options) {
  if (!exists(path)) fail("{}: there is no such folder or file; weft downloads nothing", path.string());
  if (options.dtype && (!is_float(*options.dtype) || size_of(*options.dtype) < 2))
    fail("the weights can be f16, bf16, f32 or f64, but not {}", name_of(*options.dtype));
  if (is_directory(path))
    family_of(Json::read(path / "config.json")["model_type"]);  // before gigabytes are read
  const auto model = std::make_shared<Pretrained>(Pretrained{
      is_directory(path) ? Source::of_folder(path, options.copy) : Source::of_gguf(path, options.copy)});
  const Json& config = model->source.config;
  const Family& family = family_of(config["model_type"]);
  choose_head(*model, options);
  if (model->task == Task::sentence_embedding) model->pooling.emplace(model->source);

  model->prefix = family.prefix;
  Checkpoint file(model->source, family.prefix, options.dtype);
  model->parts = family.load({file, config, model->pooling ? Task::features : model->task,
                              std::ssize(model->labels), model->is_head_new});
  if (model->pooling && model->parts.backbone->takes[0] != &Inputs::input_ids)
    Request{file, config, model->task}.refuse_task();
  file.expect_all_taken();
  model->tensors = file.taken();
  load_tokenizer(*model);
  return Pretrained::wrap(model);
}

}  // namespace weft::models
