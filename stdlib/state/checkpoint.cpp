#include "weft/checkpoint.h"

#include "weft/io.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/printable.h"

namespace weft {
namespace {

constexpr const char *version_key = "weft_checkpoint", *version = "1";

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
  save_safetensors(path_, state_.view(), {.metadata = {{version_key, version}}});
}

LoadResult Checkpoint::load(const LoadStateOptions& options) const {
  const SafetensorsMetadata metadata = load_safetensors_metadata(path_);
  const auto found = metadata.find(version_key);
  if (found == metadata.end())
    fail("{}: this is not a checkpoint; read plain weights with model.state().load_file(path)",
         path_.string());
  if (found->second != version)
    fail("{}: the checkpoint has format {}, but this weft reads format {}", path_.string(),
         printable(found->second), version);
  return state_.load_file(path_, options);
}

bool Checkpoint::resume() const {
  // Any other fault must not pass for a fresh start, whose first save would replace the file.
  if (std::error_code error; status(path_, error).type() == std::filesystem::file_type::not_found)
    return false;
  load();
  return true;
}

}  // namespace weft
