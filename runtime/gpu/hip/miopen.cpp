// The functions of MIOpen. Each computes one tensor of a convolution from the other two, all of f16, bf16 or
// f32:
//
//   miopen_convolution      the features, from the image and the filter
//   miopen_image_gradient   the image, from the features and the filter
//   miopen_filter_gradient  the filter, from the image and the features
//
// cuda/convolution.h has their shapes and attributes. They use MIOpen's immediate mode, which times nothing.

#include <array>

#include "gpu/cuda/convolution.h"
#include "gpu/hip/device.h"
#include "gpu/hip/library_api.h"

namespace weft::gpu::hip {
namespace {

using artifact::Call;
using cuda::Libraries;

constexpr size_t most_workspace = 1 << 30, most_offers = 32;

const MiopenApi& miopen() {
  static const MiopenApi* const loaded = new MiopenApi{rocm_library("MIOpen", {"libMIOpen.so.1"})};
  return *loaded;
}

/// The functions for a call, and the operands that they read, in their order.
struct Direction {
  FindSolutions* find;
  CompileSolution* compile;
  RunSolution* run;
  size_t first, second;
};

Direction direction_of(const MiopenApi& api, const Call& call) {
  const cuda::ConvolutionRoles roles(call);
  if (roles.result == roles.features)
    return {api.find_forward, api.compile_forward, api.run_forward, roles.filter, roles.image};
  if (roles.result == roles.image)
    return {api.find_image, api.compile_image, api.run_image, roles.features, roles.filter};
  return {api.find_filter, api.compile_filter, api.run_filter, roles.features, roles.image};
}

std::vector<int> ints_of(const Shape& numbers) { return {numbers.begin(), numbers.end()}; }

class PlannedCall {
 public:
  PlannedCall(Libraries& libraries, const Call& call, std::span<const Address> operands)
      : libraries_(libraries),
        direction_(direction_of(api_, call)),
        first_(describe(call.inputs[direction_.first], operands[direction_.first])),
        second_(describe(call.inputs[direction_.second], operands[direction_.second])),
        result_(describe(call.results[0], operands.back())),
        convolution_(libraries.make(api_, api_.create_convolution, api_.destroy_convolution)) {
    describe_window(call);
    choose_solution(call.algorithm());
  }

  void enqueue() const {
    libraries_.require(api_, "convolve", direction_.run, libraries_.dnn.get(), first_.descriptor.get(),
                       first_.start, second_.descriptor.get(), second_.start, convolution_.get(),
                       result_.descriptor.get(), result_.start, libraries_.workspace(),
                       chosen_.workspace_bytes, chosen_.id);
  }

 private:
  struct Operand {
    Handle<MiopenTensor> descriptor;
    void* start;
  };

  Operand describe(const artifact::StridedTensor& tensor, Address address) const {
    Handle<MiopenTensor> made = libraries_.make(api_, api_.create_tensor, api_.destroy_tensor);
    const int type = tensor.dtype == f16 ? miopen_f16 : tensor.dtype == bf16 ? miopen_bf16 : miopen_f32;
    libraries_.require(api_, "describe a tensor", api_.set_tensor, made.get(), type, tensor.shape.size(),
                       ints_of(tensor.shape).data(), ints_of(tensor.strides).data());
    return {std::move(made), cuda::device_pointer(address)};
  }

  void describe_window(const Call& call) const {
    const std::string_view action = "describe a convolution";
    MiopenConvolution* const own = convolution_.get();
    libraries_.require(api_, action, api_.set_window, own, call.numbers("strides").size(),
                       ints_of(call.numbers("padding")).data(), ints_of(call.numbers("strides")).data(),
                       ints_of(call.numbers("dilations")).data(), miopen_correlation);
    libraries_.require(api_, action, api_.set_groups, own, call.numbers("groups")[0]);
    libraries_.require(api_, action, api_.set_attribute, own, miopen_deterministic, 1);
    // A version that refuses this has no TF32, and an older one would print its refusal.
    std::array<size_t, 3> version{};
    libraries_.require(api_, action, api_.version, version.data(), &version[1], &version[2]);
    if (version > std::array<size_t, 3>{3, 5, 0}) api_.set_attribute(own, miopen_math, miopen_without_tf32);
  }

  /// Only implicit GEMMs will do. Winograd's algorithm and the FFT round more, the explicit GEMMs round
  /// partial sums to the result's type, and the direct kernels for this layout are MIOpen's slow references.
  void choose_solution(size_t rank) {
    const std::string_view action = "do a convolution";
    const auto with_descriptors = [&](auto function, auto... more) {
      return function(libraries_.dnn.get(), first_.descriptor.get(), second_.descriptor.get(),
                      convolution_.get(), result_.descriptor.get(), more...);
    };
    std::vector<Solution> offers(most_offers);
    size_t found = 0;
    libraries_.require(api_, action, with_descriptors, direction_.find, offers.size(), &found, offers.data());
    offers.resize(found);
    std::erase_if(offers, [](const Solution& offer) {
      return offer.algorithm != miopen_implicit_gemm || offer.workspace_bytes > most_workspace;
    });
    if (rank < offers.size()) std::swap(offers[0], offers[rank]);
    for (const Solution& offer : offers) {
      if (libraries_.primary.call(with_descriptors, direction_.compile, offer.id) != 0) continue;
      chosen_ = offer;
      return libraries_.reserve(offer.workspace_bytes);
    }
    libraries_.refuse(api_.library, action, "it has no deterministic implicit GEMM for it");
  }

  const MiopenApi& api_ = miopen();
  Libraries& libraries_;
  Direction direction_;
  Operand first_, second_, result_;
  Handle<MiopenConvolution> convolution_;
  Solution chosen_{};
};

void verify_convolution(const Call& call) {
  cuda::verify_convolution(call);
  cuda::expect(call, call.results[0].dtype != f64, "tensors of at most 32 bits");
}

Work plan_convolution(Libraries& libraries, const Call& call, std::span<const Address> operands) {
  const MiopenApi& api = miopen();
  expect_subnormals(libraries, api.library, call.results[0].dtype);
  if (!libraries.dnn) {
    libraries.dnn = libraries.make(api, api.create, api.destroy, libraries.stream);
    [[maybe_unused]] static const bool is_watched = (watch_for_exit(), true);
  }
  return [planned = std::make_shared<PlannedCall>(libraries, call, operands)] { planned->enqueue(); };
}

}  // namespace
}  // namespace weft::gpu::hip

std::span<const weft::gpu::cuda::LibraryFunction> weft::gpu::cuda::miopen_functions() {
  static const std::vector<std::string_view> window{"dilations", "groups", "padding", "strides"};
  static const LibraryFunction table[] = {
      {"miopen_convolution", window, hip::verify_convolution, hip::plan_convolution},
      {"miopen_image_gradient", window, hip::verify_convolution, hip::plan_convolution},
      {"miopen_filter_gradient", window, hip::verify_convolution, hip::plan_convolution},
  };
  return table;
}
