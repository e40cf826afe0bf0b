// The functions of cuDNN. Each computes one tensor of a convolution from the other two:
//
//   cudnn_convolution      the features, from the image and the filter
//   cudnn_image_gradient   the image, from the features and the filter
//   cudnn_filter_gradient  the filter, from the image and the features
//
// convolution.h has their shapes and attributes. `tf32` allows rounding f32 factors.
//
// cudnn_convolution has three more flags. With `bias` the next input is a dense [feature channels], of f32 or
// of the features' type. With `residual` the last input is a tensor like the features. Both are added to the
// sums, which are f32, or f64 for f64. Then `relu` clips them at 0 and keeps a NaN, and they are rounded
// once.

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "artifact/call.h"
#include "gpu/cuda/dnn_convolution.h"
#include "gpu/cuda/libraries.h"

namespace weft::gpu::cuda {

/// What came of planning a call. Equal calls share it, and so a refusal too costs its time only once.
struct SharedDnnPlan {
  DnnDescriptors descriptors{cudnn()};
  DnnPlan plan;
  std::string refusal;
};

namespace {

using artifact::Call;
using artifact::StridedTensor;

void start(Libraries& libraries) {
  const CudnnApi& api = cudnn();
  load_dependencies(api);
  Handle<Dnn> dnn = libraries.make(api, api.create, api.destroy);
  [[maybe_unused]] static const bool is_watched = (watch_for_exit(), true);
  libraries.require(api, "start", api.set_stream, dnn.get(), libraries.stream);
  libraries.dnn = std::move(dnn);
}

/// All that a plan depends on. Every operand has the same alignment, and its shape gives its strides.
std::string key_of(const Call& call) {
  std::string key = call.function;
  for (const auto* tensors : {&call.inputs, &call.results})
    for (const StridedTensor& tensor : *tensors)
      key += fmt::format(" {}{}", name_of(tensor.dtype), to_string(tensor.shape));
  for (const auto& [name, numbers] : call.attributes) key += fmt::format(" {}{}", name, to_string(numbers));
  return key;
}

// A plan may load kernels, so it is made and destroyed with the context current.
std::shared_ptr<const SharedDnnPlan> new_plan(const Libraries& libraries, const Call& call) {
  Handle<SharedDnnPlan> made =
      libraries.primary.own(new SharedDnnPlan, [](SharedDnnPlan* plan) { return delete plan, 0; });
  libraries.primary.require("plan a convolution", [&] {
    try {
      DnnDescriptors& descriptors = made->descriptors;
      DnnDescriptor device =
          descriptors.make(dnn_device, {{dnn_device_handle, dnn_type_handle, libraries.dnn.get()}});
      made->plan = plan_graph(descriptors, describe_convolution(descriptors, call), device, call.algorithm());
    } catch (const std::exception& error) {
      made->refusal = error.what();
    }
    return 0;
  });
  return made;
}

/// The addresses of one call, as the variant pack that cuDNN takes them in.
class Arguments {
 public:
  Arguments(const Libraries& libraries, std::span<const Address> operands) : libraries_(libraries) {
    for (const Address operand : operands) {
      uids_.push_back(uid_of(pointers_.size()));
      pointers_.push_back(device_pointer(operand));
    }
    bind();
  }

  /// Makes the pack anew, with the workspace where it is now.
  void bind() {
    DnnDescriptors descriptors(cudnn());
    pack_ = descriptors.make(dnn_pack, {{dnn_pack_uids, dnn_type_int64, uids_},
                                        {dnn_pack_pointers, dnn_type_pointer, pointers_},
                                        {dnn_pack_workspace, dnn_type_pointer, libraries_.workspace()}});
    descriptors_ = std::move(descriptors);
  }

  DnnDescriptor pack() const { return pack_; }

 private:
  const Libraries& libraries_;
  std::vector<int64_t> uids_;
  std::vector<void*> pointers_;
  DnnDescriptors descriptors_{cudnn()};
  DnnDescriptor pack_ = nullptr;
};

Work plan_convolution(Libraries& libraries, const Call& call, std::span<const Address> operands) {
  const CudnnApi& api = cudnn();
  if (!libraries.dnn) start(libraries);
  std::shared_ptr<const SharedDnnPlan>& shared = libraries.dnn_plans[key_of(call)];
  if (!shared) shared = new_plan(libraries, call);
  const DnnPlan plan = shared->plan;
  if (plan.descriptor == nullptr) libraries.refuse(api.library, "do a convolution", shared->refusal);

  libraries.reserve(plan.workspace_bytes);
  const auto arguments = std::make_shared<Arguments>(libraries, operands);
  libraries.on_workspace_moved.emplace_back([arguments] { arguments->bind(); });
  return [&libraries, &api, plan, arguments] {
    libraries.require(api, "convolve", api.execute, libraries.dnn.get(), plan.descriptor, arguments->pack());
  };
}

}  // namespace

std::span<const LibraryFunction> cudnn_functions() {
  static const std::vector<std::string_view> plain{"dilations", "groups", "padding", "strides", "tf32"};
  static const std::vector<std::string_view> fused{"bias", "dilations", "groups",  "padding",
                                                   "relu", "residual",  "strides", "tf32"};
  static const LibraryFunction table[] = {
      {"cudnn_convolution", fused, verify_convolution, plan_convolution},
      {"cudnn_image_gradient", plain, verify_convolution, plan_convolution},
      {"cudnn_filter_gradient", plain, verify_convolution, plan_convolution},
  };
  return table;
}

}  // namespace weft::gpu::cuda
