#include "gpu/cuda/dnn_backend.h"

#include <algorithm>

#include "weft/runtime/fail.h"

namespace weft::gpu::cuda {
namespace {

/// Beyond this the generated kernel runs, which needs none.
constexpr int64_t most_workspace = int64_t{1} << 30;

// It names the notes that are harmless, so that one which a later cuDNN adds rules its engine out.
bool is_suitable(DnnDescriptors& descriptors, const DnnGraph& graph, DnnDescriptor config) {
  DnnDescriptor engine =
      descriptors
          .get(config, dnn_config_engine, dnn_type_descriptor, std::vector{descriptors.create(dnn_engine)})
          .at(0);
  constexpr size_t most_notes = 64;  // cuDNN 9.19 defines 10
  const std::vector<int> notes =
      descriptors.get(engine, dnn_engine_notes, dnn_type_note, std::vector<int>(most_notes));
  return std::ranges::all_of(notes, [&](int note) {
    return note == dnn_note_strict_nan || (note == dnn_note_tensor_core && graph.allows_tensor_cores);
  });
}

}  // namespace

void DnnDescriptors::require(Status status) const {
  if (status != 0) fail("{}", api_->error_text(status));
}

DnnDescriptor DnnDescriptors::create(int kind) {
  DnnDescriptor descriptor = nullptr;
  require(api_->create_descriptor(kind, &descriptor));
  return owned_.emplace_back(own(descriptor, api_->destroy_descriptor)).get();
}

DnnDescriptor DnnDescriptors::make(int kind, const std::vector<DnnAttribute>& attributes) {
  DnnDescriptor descriptor = create(kind);
  for (const auto& [name, type, count, elements] : attributes)
    require(api_->set(descriptor, name, type, count, elements));
  require(api_->finalize(descriptor));
  return descriptor;
}

int64_t DnnDescriptors::count(DnnDescriptor descriptor, int name, int type) const {
  int64_t found = 0;
  require(api_->get(descriptor, name, type, 0, &found, nullptr));
  return found;
}

std::vector<DnnDescriptor> suitable_configs(DnnDescriptors& descriptors, const DnnGraph& graph,
                                            DnnDescriptor device, int mode) {
  DnnDescriptor heuristics =
      descriptors.make(dnn_heuristics, {{dnn_heuristics_graph, dnn_type_descriptor, graph.descriptor},
                                        {dnn_heuristics_device, dnn_type_descriptor, device},
                                        {dnn_heuristics_mode, dnn_type_heuristics_mode, mode}});
  std::vector<DnnDescriptor> configs(
      descriptors.count(heuristics, dnn_heuristics_results, dnn_type_descriptor));
  for (DnnDescriptor& config : configs) config = descriptors.create(dnn_config);
  configs = descriptors.get(heuristics, dnn_heuristics_results, dnn_type_descriptor, std::move(configs));
  std::erase_if(configs, [&](DnnDescriptor config) { return !is_suitable(descriptors, graph, config); });
  return configs;
}

// The heuristics promise nothing: a mode may fail or offer no engine, and an engine may fail to compile.
DnnPlan plan_graph(DnnDescriptors& descriptors, const DnnGraph& graph, DnnDescriptor device, size_t rank) {
  std::string reason = "it has no deterministic engine that multiplies directly and at full precision";
  const auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (const Error& error) {
      reason = error.what();
    }
  };
  for (const int mode : {dnn_mode_a, dnn_mode_fallback}) {
    std::vector<DnnDescriptor> configs;
    attempt([&] { configs = suitable_configs(descriptors, graph, device, mode); });
    if (rank < configs.size()) std::ranges::rotate(configs, configs.begin() + static_cast<ptrdiff_t>(rank));
    for (DnnDescriptor config : configs) {
      DnnPlan plan;
      attempt([&] {
        DnnDescriptor made = descriptors.make(dnn_plan, {{dnn_plan_config, dnn_type_descriptor, config},
                                                         {dnn_plan_device, dnn_type_descriptor, device}});
        const int64_t bytes =
            descriptors.get(made, dnn_plan_workspace_bytes, dnn_type_int64, std::vector<int64_t>(1)).at(0);
        if (bytes > most_workspace) fail("it needs more than 1 GiB of workspace");
        plan = {made, static_cast<size_t>(bytes)};
      });
      if (plan.descriptor != nullptr) return plan;
    }
  }
  fail("{}", reason);
}

}  // namespace weft::gpu::cuda
