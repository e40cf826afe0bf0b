#include "entries.h"

#include <algorithm>

#include "weft/runtime/fail.h"

namespace weft::text {
namespace {

Tensor tensor_of(std::span<const int64_t> tokens) {
  return Tensor::from(std::vector(tokens.begin(), tokens.end()));
}

bool has_entry(const Executable& executable, std::string_view name) {
  return std::ranges::count(executable.entries(), name, &Signature::name) > 0;
}

/// Throws unless there is such an entry, with at least so many ports.
const Signature& entry_of(const Executable& executable, std::string_view name, size_t inputs,
                          size_t outputs) {
  for (const Signature& entry : executable.entries())
    if (entry.name == name && entry.inputs.size() >= inputs && entry.outputs.size() >= outputs) return entry;
  fail("the artifact is not a language model: it lacks the entry '{}'", name);
}

ContextOptions with_own_cache(ContextOptions options) {
  options.copy_assigned = true;
  return options;
}

}  // namespace

Entries::Entries(const Executable& executable, const ContextOptions& options)
    : context_(executable, with_own_cache(options)) {
  const Signature& decode = entry_of(executable, "decode", 2, 1);
  logits_ = Tensor::uninitialized(decode.outputs[0].type);
  const std::vector<Tensor> facts = context_.run(entry_of(executable, "describe", 0, 4).name, {});
  facts_ = {.capacity = facts[0].item<int64_t>(),
            .vocabulary = logits_.size() / decode.inputs[0].type.size(),
            .start_tokens = facts[1].to_vector<int64_t>(),
            .end_tokens = facts[2].to_vector<int64_t>(),
            .tokenizer = std::string(reinterpret_cast<const char*>(facts[3].raw()), facts[3].bytes()),
            .repetition_penalty = facts.size() > 4 ? facts[4].item<double>() : 1,
            .sequences = decode.inputs[0].type.size(),
            .has_encoder = has_entry(executable, "encode")};
  pages_ = facts_.capacity;
  if (decode.inputs.size() > 2) {
    entry_of(executable, "describe", 0, 7);
    pages_ = facts[5].item<int64_t>();
    page_size_ = facts[6].item<int64_t>();
    table_size_ = decode.inputs[2].type.size() / facts_.sequences;
  }
  entry_of(executable, "prefill", 2, 1);
  for (const Signature& entry : executable.entries())
    if (entry.name == "prefill") chunks_.push_back(entry.inputs.at(0).type.size());
  std::ranges::sort(chunks_);
  picks_tokens_ = has_entry(executable, "draw");
}

void Entries::expect_fit(std::span<const int64_t> tokens, int64_t position, int64_t count) const {
  if (tokens.empty()) fail("expected a token or more, found none");
  if (position + count > facts_.capacity)
    fail("{} tokens do not fit in a context of {}", position + count, facts_.capacity);
  for (const int64_t token : tokens)
    if (token < 0 || token >= facts_.vocabulary)
      fail("token {} is not among the model's {}", token, facts_.vocabulary);
}

void Entries::expect_source(std::span<const int64_t> tokens) const {
  const TensorType& source = entry_of(context_.executable(), "encode", 1, 0).inputs[0].type;
  if (source.dtype != i64) fail("the model's encoder takes sound, not text");
  if (std::ssize(tokens) > source.size())
    fail("{} tokens do not fit in an encoder for {}", tokens.size(), source.size());
  expect_fit(tokens, 0, 0);
}

// An artifact of version 1 has several sizes, and pads a call to the next. That must fit in the cache too.
int64_t Entries::next_chunk(int64_t position, int64_t remaining) const {
  const auto larger = std::ranges::upper_bound(chunks_, remaining);
  if (larger == chunks_.begin()) return remaining;
  const int64_t full = larger[-1];
  if (larger == chunks_.end() || full == remaining || position + *larger > facts_.capacity) return full;
  // Padding wastes arithmetic, but each further run reads all the weights again.
  return full == 1 || 2 * remaining > *larger ? remaining : full;
}

Tensor Entries::table_of(std::span<const Place> places) const {
  const Tensor table(i64, {std::ssize(places), table_size_});
  for (int64_t row = 0; const Place& place : places)
    std::ranges::copy(place.pages, table.data<int64_t>() + table_size_ * row++);
  return table;
}

void Entries::encode(const Tensor& source) {
  if (!facts_.has_encoder) fail("the model has no encoder");
  context_.run("encode", {source});
  has_source_ = true;
}

Tensor Entries::prefill(std::span<const int64_t> tokens, const Place& place) {
  if (facts_.has_encoder && !has_source_) fail("the model has an encoder, which needs its source first");
  std::vector inputs{tensor_of(tokens.first(next_chunk(place.position, std::ssize(tokens)))),
                     Tensor::scalar(place.position)};
  if (is_paged()) inputs.push_back(table_of({&place, 1}));
  return context_.run("prefill", inputs)[0];
}

Tensor Entries::head(const Tensor& states, bool stays_on_gpu) {
  const std::vector last{states.rows(states.shape()[0] - 1, states.shape()[0])};
  return stays_on_gpu ? context_.enqueue("head", last)[0] : context_.run("head", last)[0];
}

Tensor Entries::decode(std::span<const int64_t> tokens, std::span<const Place> places, bool stays_on_gpu) {
  if (facts_.has_encoder && !has_source_) fail("the model has an encoder, which needs its source first");
  std::vector inputs{tensor_of(tokens), Tensor(i64, is_paged() ? Shape{std::ssize(places)} : Shape())};
  std::ranges::transform(places, inputs[1].data<int64_t>(), &Place::position);
  if (is_paged()) inputs.push_back(table_of(places));
  if (stays_on_gpu) return context_.enqueue("decode", inputs)[0];
  const Tensor logits = logits_.rows(0, std::ssize(places));
  context_.run_into("decode", inputs, {&logits, 1});
  return logits;
}

Tensor Entries::score(const Tensor& states, std::span<const int64_t> next) {
  return context_.run("score", {states, tensor_of(next)})[0];
}

}  // namespace weft::text
