#pragma once

// cuDNN's descriptors, and the way from an operation graph to an execution plan. Nothing here makes a context
// current. Each function throws an `Error` that holds only cuDNN's reason.

#include <vector>

#include "gpu/cuda/dnn_api.h"

namespace weft::gpu::cuda {

/// It points at its elements, which must outlive it.
struct DnnAttribute {
  template <class Element>
  DnnAttribute(int name, int type, const Element& element)
      : name(name), type(type), elements(static_cast<const void*>(&element)) {}
  template <class Element>
  DnnAttribute(int name, int type, const std::vector<Element>& all)
      : name(name), type(type), count(std::ssize(all)), elements(static_cast<const void*>(all.data())) {}

  int name, type;
  int64_t count = 1;
  const void* elements;
};

/// Makes descriptors, which live as long as it does.
class DnnDescriptors {
 public:
  explicit DnnDescriptors(const CudnnApi& api) : api_(&api) {}

  /// An empty one, for `get` to fill.
  DnnDescriptor create(int kind);
  /// A finalised one.
  DnnDescriptor make(int kind, const std::vector<DnnAttribute>& attributes);

  /// The most elements that `get` can give.
  int64_t count(DnnDescriptor descriptor, int name, int type) const;
  /// Fills `room` with an attribute's elements, and cuts it to those that there are.
  template <class Element>
  std::vector<Element> get(DnnDescriptor descriptor, int name, int type, std::vector<Element> room) const {
    int64_t found = 0;
    if (!room.empty())
      require(api_->get(descriptor, name, type, std::ssize(room), &found, static_cast<void*>(room.data())));
    if (found < std::ssize(room)) room.resize(found);
    return room;
  }

 private:
  void require(Status status) const;

  const CudnnApi* api_;
  std::vector<Handle<void>> owned_;
};

/// An operation graph, and what its engine may do.
struct DnnGraph {
  DnnDescriptor descriptor;
  bool allows_tensor_cores;
};

struct DnnPlan {
  DnnDescriptor descriptor = nullptr;
  size_t workspace_bytes = 0;
};

/// The engine configurations that a mode of the heuristics offers, best first. It leaves out those that use
/// atomics, round their factors or their sums, or multiply by a transform, which would spread a NaN.
std::vector<DnnDescriptor> suitable_configs(DnnDescriptors& descriptors, const DnnGraph& graph,
                                            DnnDescriptor device, int mode);

/// Of the first suitable configuration that can be planned with at most 1 GiB of workspace. The search starts
/// at the one of this `rank`, if there are so many.
DnnPlan plan_graph(DnnDescriptors& descriptors, const DnnGraph& graph, DnnDescriptor device, size_t rank = 0);

}  // namespace weft::gpu::cuda
