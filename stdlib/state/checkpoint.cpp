#include "weft/checkpoint.h"

#include "weft/host.h"
#include "weft/io.h"
#include "weft/printable.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/meeting.h"

namespace weft {
namespace {

constexpr const char *version_key = "weft_checkpoint", *version = "1";

LoadResult read(const std::filesystem::path& path, const State& state, const LoadStateOptions& options) {
  const SafetensorsMetadata metadata = load_safetensors_metadata(path);
  const auto found = metadata.find(version_key);
  if (found == metadata.end())
    fail("{}: this is not a checkpoint; read plain weights with model.state().load_file(path)",
         path.string());
  if (found->second != version)
    fail("{}: the checkpoint has format {}, but this weft reads format {}", path.string(),
         printable(found->second), version);
  return state.load_file(path, options);
}

void broadcast(Meeting& meeting, std::vector<std::string>& names) {
  names.resize(meeting.gather(names.size())[0]);
  for (std::string& name : names) name = meeting.broadcast(name, 0);
}

/// Gives every rank the tensors of rank 0, whose optimisers may have grown state while it loaded.
void broadcast(Meeting& meeting, TensorMap& tensors) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) names.push_back(name);
  broadcast(meeting, names);
  for (const std::string& name : names) {
    Tensor& tensor = tensors[name];
    Shape shape = tensor.shape();
    std::array<int64_t, 2> dtype_and_rank{static_cast<int64_t>(tensor.dtype()), std::ssize(shape)};
    meeting.broadcast(std::as_writable_bytes(std::span(dtype_and_rank)), 0);
    shape.resize(dtype_and_rank[1]);
    meeting.broadcast(std::as_writable_bytes(std::span(shape)), 0);
    if (meeting.rank() != 0) tensor = Tensor::uninitialized({static_cast<DType>(dtype_and_rank[0]), shape});
    meeting.broadcast(tensor.raw_span(), 0);
  }
}

/// Only rank 0 need see the file. The others get what it then holds.
LoadResult read_for_all(Communicator& ranks, const std::filesystem::path& path, const State& state,
                        const LoadStateOptions& options) {
  std::string purpose = "loads a checkpoint\n";
  for (const auto& [name, tensor] : state.view())
    purpose += fmt::format("has '{}' of {} in its checkpoint\n", name, to_string(tensor.type()));
  Meeting meeting(ranks, Meeting::Purpose(purpose));
  LoadResult result;
  meeting.on_first_rank([&] { result = read(path, state, options); });
  broadcast(meeting, result.missing);
  broadcast(meeting, result.extra);
  TensorMap tensors = ranks.rank() == 0 ? state.read() : TensorMap();
  broadcast(meeting, tensors);
  meeting.end();
  if (ranks.rank() != 0) state.load(tensors);
  return result;
}

}  // namespace

State state_of(const Generator& generator) {
  State state;
  state.add("seed", generator.seed());
  state.add("draws", generator.draws());
  return state;
}

Checkpoint::Checkpoint(std::filesystem::path path, State parts)
    : path_(std::move(path)), state_(std::move(parts)) {
  state_.add("random", state_of(Generator::global()));
}

void Checkpoint::save() const {
  expect_outside_jit("saving a checkpoint");
  if (Communicator::world()->rank() == 0)
    save_safetensors(path_, state_.view(), {.metadata = {{version_key, version}}});
}

LoadResult Checkpoint::load(const LoadStateOptions& options) const {
  const std::shared_ptr<Communicator> ranks = Communicator::world();
  return ranks->size() == 1 ? read(path_, state_, options) : read_for_all(*ranks, path_, state_, options);
}

bool Checkpoint::resume() const {
  // Any other fault must not pass for a fresh start, whose first save would replace the file.
  std::error_code error;
  const bool exists = status(path_, error).type() != std::filesystem::file_type::not_found;
  if (!Communicator::world()->broadcast(Tensor::scalar(exists)).item<bool>()) return false;
  load();
  return true;
}

}  // namespace weft
