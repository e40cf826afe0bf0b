#include "execute/preparation.h"

#include <fmt/format.h>

#include <map>
#include <tuple>

#include "weft/runtime/fork.h"

namespace weft {
namespace {

Variable result_on_host(const artifact::VariableInfo& info) {
  return Variable::adopt(info.name, Tensor(info.type.dtype, info.type.shape), {.trainable = false});
}

std::unique_ptr<gpu::Buffer> result_on(gpu::Device& device, const artifact::VariableInfo& info) {
  return device.allocate(info.type.bytes(), fmt::format("the prepared value '{}'", info.name));
}

/// A program's fingerprint, the device, and the identities of the sources.
using Key = std::tuple<uint64_t, const void*, std::vector<const void*>>;

/// The copies that some executable holds. That one holds their sources too, so no identity is used again.
struct Table {
  std::mutex mutex;
  std::map<Key, std::weak_ptr<Prepared>> copies;
};

Table& table() {
  static auto* const instance = new Table;  // executables may be static too
  return *instance;
}

/// A copy that leaves the table when its last holder has gone.
struct Listed : Prepared {
  ~Listed() {
    const Lock lock(table().mutex);
    if (const auto found = table().copies.find(key); found != table().copies.end() && found->second.expired())
      table().copies.erase(found);
  }

  Key key;
};

std::shared_ptr<Prepared> find(const Key& key) {
  const Lock lock(table().mutex);
  const auto found = table().copies.find(key);
  return found == table().copies.end() ? nullptr : found->second.lock();
}

}  // namespace

std::shared_ptr<Prepared> Prepared::of(const artifact::Artifact& artifact, const artifact::Program& prepare,
                                       const artifact::Bindings& variables, gpu::Device* device) {
  std::vector<const void*> sources;
  sources.reserve(prepare.reads.size());
  for (uint32_t index : prepare.reads)
    if (const std::optional<Variable>& source = variables[index]) sources.push_back(source->identity());
  const Key key{prepare.fingerprint, device, std::move(sources)};
  if (std::shared_ptr<Prepared> known = find(key)) return known;

  // No lock is held around a driver's calls, so another thread may be doing the same.
  const auto fresh = std::make_shared<Listed>();
  fresh->key = key;
  for (uint32_t index : prepare.writes) {
    if (device == nullptr)
      fresh->on_host.push_back(result_on_host(artifact.variables[index]));
    else
      fresh->on_device.push_back(result_on(*device, artifact.variables[index]));
  }
  if (prepare.fingerprint == 0) return fresh;
  const Lock lock(table().mutex);
  std::weak_ptr<Prepared>& place = table().copies[key];
  if (std::shared_ptr<Prepared> first = place.lock()) return first;
  place = fresh;
  return fresh;
}

void allocate_results(const artifact::Artifact& artifact, const artifact::Program& prepare,
                      std::span<Variable> variables) {
  for (uint32_t index : prepare.writes) variables[index] = result_on_host(artifact.variables[index]);
}

void allocate_results(const artifact::Artifact& artifact, const artifact::Program& prepare,
                      gpu::Device& device, std::span<std::unique_ptr<gpu::Buffer>> buffers) {
  for (uint32_t index : prepare.writes) buffers[index] = result_on(device, artifact.variables[index]);
}

}  // namespace weft
