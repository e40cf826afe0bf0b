// The stand-in refuses what NVIDIA documents as errors of capture, events, cuBLASLt and cuDNN.

#include <thread>

#include "cuda/fixture.h"
#include "cuda/stand_in/machine.h"
#include "gpu/cuda/common_device.h"
#include "gpu/cuda/dnn_backend.h"
#include "gpu/cuda/libraries.h"

using namespace stand_in;
using weft::testing::check_error;
using weft::testing::lacks_stand_in;
namespace artifact = weft::artifact;

namespace {

/// A current context with a stream and some memory.
struct Bench {
  Bench() {
    REQUIRE(cu.initialize(0) == 0);
    REQUIRE(cu.retain_context(&context, 0) == 0);
    REQUIRE(cu.push_context(context) == 0);
    REQUIRE(cu.create_stream(&stream, 0) + cu.allocate(&memory, 1 << 16) == 0);
    REQUIRE(cu.create_event(&first, 0) + cu.create_event(&second, 0) == 0);
  }
  ~Bench() {
    cu.destroy_event(first);
    cu.destroy_event(second);
    cu.destroy_stream(stream);
    cu.free(memory);
    cu.pop_context(&context);
  }

  void* at(Pointer offset) const { return std::bit_cast<void*>(memory + offset); }

  const DriverApi& cu = driver();
  Primary primary = static_cast<CommonDevice&>(weft::gpu::open_device("cuda:0")).primary();
  Context* context = nullptr;
  CuStream* stream = nullptr;
  CuEvent *first = nullptr, *second = nullptr;
  Pointer memory = 0;
};

}  // namespace

TEST_CASE("waiting or allocating spoils a capture") {
  if (lacks_stand_in()) return;
  const Bench b;
  Pointer pointer = 0;
  void* locked = nullptr;
  Dnn* dnn = nullptr;
  REQUIRE(b.cu.record_event(b.first, b.stream) == 0);
  const std::pair<Code, std::function<Status()>> mistakes[] = {
      {capture_unsupported, [&] { return b.cu.synchronize(b.stream); }},
      {capture_unsupported, [&] { return b.cu.allocate(&pointer, 4); }},
      {capture_unsupported, [&] { return b.cu.free(b.memory); }},
      {capture_unsupported, [&] { return b.cu.allocate_pinned(&locked, 4, 0); }},
      {capture_unsupported, [&] { return cudnn().create(&dnn); }},
      {capture_isolation, [&] { return b.cu.await_event(b.stream, b.first, 0); }},
  };
  for (const auto& [code, mistake] : mistakes) {
    Graph* graph = nullptr;
    REQUIRE(b.cu.begin_capture(b.stream, capture_thread_local) == 0);
    CHECK(mistake() == code);
    CHECK(b.cu.fill(b.memory, 0, 4, b.stream) == capture_invalidated);
    CHECK(b.cu.end_capture(b.stream, &graph) == capture_invalidated);
    CHECK(graph == nullptr);
  }
}

TEST_CASE("a capture does no work, lets other threads allocate, and ends where it began") {
  if (lacks_stand_in()) return;
  const Bench b;
  Graph* graph = nullptr;
  const auto elsewhere = [&](const auto& action) {
    std::thread([&] {
      b.cu.push_context(b.context);
      action();
    }).join();
  };
  CHECK(b.cu.end_capture(b.stream, &graph) == illegal_state);
  REQUIRE(b.cu.begin_capture(b.stream, capture_thread_local) == 0);
  CHECK(b.cu.begin_capture(b.stream, capture_thread_local) == illegal_state);
  CHECK(b.cu.fill(b.memory, 0, 4, b.stream) == 0);
  elsewhere([&] {
    Pointer pointer = 0;
    CHECK(b.cu.allocate(&pointer, 4) == 0);
    CHECK(b.cu.free(pointer) == 0);
  });
  REQUIRE(b.cu.end_capture(b.stream, &graph) == 0);
  CHECK(b.cu.destroy_graph(graph) == 0);
  int value = 0;
  REQUIRE(b.cu.download(&value, b.memory, 4, b.stream) == 0);
  REQUIRE(b.cu.synchronize(b.stream) == 0);
  CHECK(value == -1);

  REQUIRE(b.cu.begin_capture(b.stream, capture_thread_local) == 0);
  elsewhere([&] { CHECK(b.cu.end_capture(b.stream, &graph) == capture_wrong_thread); });
}

TEST_CASE("events tell the time only once they are reached") {
  if (lacks_stand_in()) return;
  const Bench b;
  float time = -1;
  CHECK(b.cu.milliseconds_between(&time, b.first, b.second) == invalid_handle);
  for (CuEvent* event : {b.first, b.second}) REQUIRE(b.cu.record_event(event, b.stream) == 0);
  CHECK(b.cu.milliseconds_between(&time, b.first, b.second) == not_ready);
  REQUIRE(b.cu.synchronize(b.stream) == 0);
  CHECK(b.cu.milliseconds_between(&time, b.first, b.second) == 0);
  CHECK(time >= 0);
}

TEST_CASE("cuBLASLt refuses misaligned operands, a short workspace, wrong types and wrong attributes") {
  if (lacks_stand_in()) return;
  const Bench b;
  const CublasLtApi& api = cublas_lt();
  const Libraries owner{b.primary};
  const auto lt = owner.make(api, api.create, api.destroy);
  const auto product = owner.make(api, api.create_product, api.destroy_product, compute_f32, real_f32);
  const auto square = owner.make(api, api.create_layout, api.destroy_layout, real_f32, 2, 2, 64);
  const auto narrow = owner.make(api, api.create_layout, api.destroy_layout, real_f16, 2, 2, 128);
  const auto tall = owner.make(api, api.create_layout, api.destroy_layout, real_f32, 3, 2, 64);
  const auto preference = owner.make(api, api.create_preference, api.destroy_preference);
  const uint64_t room = 1024;
  CHECK(api.set_preference(preference.get(), lt_most_workspace, &room, 4) == blas_invalid_value);
  REQUIRE(api.set_preference(preference.get(), lt_most_workspace, &room, 8) == 0);
  LtCandidate chosen{};
  int found = 0;
  LtLayout* s = square.get();
  REQUIRE(api.find_algorithms(lt.get(), product.get(), s, s, s, s, preference.get(), 1, &chosen, &found) ==
          0);

  const auto multiply = [&](Pointer a, LtLayout* layout, Pointer workspace, size_t bytes) {
    return api.multiply(lt.get(), product.get(), scale_factor(weft::f32, 1), b.at(a), layout, b.at(1024), s,
                        scale_factor(weft::f32, 0), b.at(2048), s, b.at(2048), s, &chosen.algorithm,
                        b.at(workspace), bytes, b.stream);
  };
  CHECK(multiply(0, s, 4096, room) == 0);
  CHECK(multiply(16, s, 4096, room) == blas_not_supported);
  CHECK(multiply(0, narrow.get(), 4096, room) == blas_not_supported);
  CHECK(multiply(0, tall.get(), 4096, room) == blas_invalid_value);
  CHECK(multiply(0, s, 4096 + 16, room) == blas_invalid_value);
  CHECK(multiply(0, s, 4096, room - 1) == blas_invalid_value);
  REQUIRE(api.set_product(product.get(), lt_epilogue, &lt_bias, 4) == 0);
  CHECK(multiply(0, s, 4096, room) == blas_invalid_value);
}

TEST_CASE("cuDNN refuses shapes that do not fit and misaligned operands") {
  if (lacks_stand_in()) return;
  const Bench b;
  using artifact::Call;
  const auto refuses = [&](std::string_view message, void (*spoil)(Call&), Pointer offset = 0) {
    Call call{
        .function = "cudnn_convolution",
        .inputs = {{.shape = {1, 2, 4, 4}}, {.shape = {2, 2, 3, 3}}},
        .results = {{.shape = {1, 2, 2, 2}}},
        .attributes = {{"dilations", {1, 1}}, {"groups", {1}}, {"padding", {0, 0}}, {"strides", {1, 1}}}};
    spoil(call);
    Libraries libraries{b.primary, b.stream};
    const weft::gpu::Address operands[] = {
        {b.memory, offset}, {b.memory, 1024}, {b.memory, 2048}, {b.memory, 3072}};
    const auto used = std::span(operands).first(call.inputs.size() + 1);
    check_error(message, [&] { function_of("cuda", call).plan(libraries, call, used)(); });
  };
  refuses("nothing was thrown", [](Call&) {});
  refuses("misaligned", [](Call&) {}, 4);
  refuses("another size", [](Call& c) { c.results[0].shape[2] = 3; });
  refuses("channels do not match", [](Call& c) { c.inputs[1].shape[1] = 3; });
  refuses("larger than the padded image", [](Call& c) { c.attributes[0].numbers[0] = 2; });
  refuses("padding is negative", [](Call& c) { c.attributes[2].numbers[0] = -1; });
  refuses("element types differ", [](Call& c) { c.inputs[1].dtype = weft::f16; });
  refuses("only the second input is broadcast", [](Call& c) {
    c.attributes.push_back({"residual"});
    c.inputs.push_back({.shape = {1, 2, 2, 1}});
  });
  refuses("numbers of axes differ", [](Call& c) { c.inputs[1].shape.pop_back(); });
  refuses("4 or 5 axes", [](Call& c) {
    for (weft::Shape* each : {&c.inputs[0].shape, &c.inputs[1].shape, &c.results[0].shape,
                              &c.attributes[0].numbers, &c.attributes[2].numbers, &c.attributes[3].numbers})
      each->pop_back();
  });
}

TEST_CASE("cuDNN refuses wrong attributes, and descriptors that are used out of order") {
  if (lacks_stand_in()) return;
  const CudnnApi& api = cudnn();
  DnnDescriptors descriptors(api);
  DnnDescriptor pointwise = descriptors.create(dnn_pointwise), map = descriptors.create(dnn_map);
  const int two[] = {dnn_add, dnn_add};
  CHECK(api.set(pointwise, dnn_tensor_type, dnn_type_data_type, 1, &dnn_f32) == dnn_bad_parameter);
  CHECK(api.set(pointwise, dnn_pointwise_mode, dnn_type_data_type, 1, two) == dnn_bad_parameter);
  CHECK(api.set(pointwise, dnn_pointwise_mode, dnn_type_pointwise_mode, 2, two) == dnn_bad_parameter);
  REQUIRE(api.set(pointwise, dnn_pointwise_mode, dnn_type_pointwise_mode, 1, two) == 0);
  CHECK(api.finalize(pointwise) == dnn_bad_parameter);
  const auto set_in_map = [&] {
    return api.set(map, dnn_map_pointwise, dnn_type_descriptor, 1, static_cast<const void*>(&pointwise));
  };
  CHECK(set_in_map() == dnn_bad_parameter);
  REQUIRE(api.set(pointwise, dnn_pointwise_type, dnn_type_data_type, 1, &dnn_f32) == 0);
  REQUIRE(api.finalize(pointwise) == 0);
  CHECK(set_in_map() == 0);
  CHECK(api.set(pointwise, dnn_pointwise_type, dnn_type_data_type, 1, &dnn_f32) == dnn_not_initialized);
  check_error("not finalised", [&] {
    descriptors.count(descriptors.create(dnn_heuristics), dnn_heuristics_results, dnn_type_descriptor);
  });
}

TEST_CASE(
    "cuDNN refuses a graph whose tensors do not connect, and a variant pack that does not fit its plan") {
  if (lacks_stand_in()) return;
  const Bench b;
  const CudnnApi& api = cudnn();
  const auto dnn = Libraries{b.primary}.make(api, api.create, api.destroy);
  REQUIRE(api.set_stream(dnn.get(), b.stream) == 0);
  /// relu(x * w), on one element.
  struct Recipe {
    int64_t sums_uid = 4, read_uid = 4;
    bool are_sums_virtual = true, is_result_virtual = false;
    std::vector<int64_t> packed{1, 2, 3};
    Pointer workspace = 4096;
  };
  const auto run = [&](const Recipe& recipe) {
    DnnDescriptors d(api);
    const weft::Shape ones(4, 1), steps(2, 1), zeros(2, 0);
    const auto tensor = [&](int64_t uid, bool is_virtual) {
      return d.make(dnn_tensor, {{dnn_tensor_uid, dnn_type_int64, uid},
                                 {dnn_tensor_type, dnn_type_data_type, dnn_f32},
                                 {dnn_tensor_shape, dnn_type_int64, ones},
                                 {dnn_tensor_strides, dnn_type_int64, ones},
                                 {dnn_tensor_alignment, dnn_type_int64, int64_t{16}},
                                 {dnn_tensor_is_virtual, dnn_type_bool, is_virtual}});
    };
    DnnDescriptor window =
        d.make(dnn_convolution, {{dnn_convolution_type, dnn_type_data_type, dnn_f32},
                                 {dnn_convolution_mode, dnn_type_convolution_mode, dnn_correlation},
                                 {dnn_convolution_axes, dnn_type_int64, int64_t{2}},
                                 {dnn_convolution_padding_before, dnn_type_int64, zeros},
                                 {dnn_convolution_padding_after, dnn_type_int64, zeros},
                                 {dnn_convolution_dilations, dnn_type_int64, steps},
                                 {dnn_convolution_strides, dnn_type_int64, steps}});
    DnnDescriptor relu = d.make(dnn_pointwise, {{dnn_pointwise_mode, dnn_type_pointwise_mode, dnn_relu},
                                                {dnn_pointwise_type, dnn_type_data_type, dnn_f32}});
    const std::vector operations{
        d.make(dnn_map,
               {{dnn_map_pointwise, dnn_type_descriptor, relu},
                {dnn_map_first, dnn_type_descriptor, tensor(recipe.read_uid, recipe.are_sums_virtual)},
                {dnn_map_result, dnn_type_descriptor, tensor(3, recipe.is_result_virtual)}}),
        d.make(dnn_forward,
               {{dnn_forward_convolution, dnn_type_descriptor, window},
                {dnn_forward_image, dnn_type_descriptor, tensor(1, false)},
                {dnn_forward_filter, dnn_type_descriptor, tensor(2, false)},
                {dnn_forward_features, dnn_type_descriptor, tensor(recipe.sums_uid, recipe.are_sums_virtual)},
                {dnn_forward_alpha, dnn_type_float, 1.0F},
                {dnn_forward_beta, dnn_type_float, 0.0F}})};
    const DnnPlan plan =
        plan_graph(d, {d.make(dnn_graph, {{dnn_graph_operations, dnn_type_descriptor, operations}}), true},
                   d.make(dnn_device, {{dnn_device_handle, dnn_type_handle, dnn.get()}}));
    std::vector<void*> pointers(recipe.packed.size());
    std::ranges::transform(recipe.packed, pointers.begin(), [&](int64_t uid) { return b.at(16 * uid); });
    DnnDescriptor pack = d.make(dnn_pack, {{dnn_pack_uids, dnn_type_int64, recipe.packed},
                                           {dnn_pack_pointers, dnn_type_pointer, pointers},
                                           {dnn_pack_workspace, dnn_type_pointer, b.at(recipe.workspace)}});
    if (const Status status = api.execute(dnn.get(), plan.descriptor, pack); status != 0)
      throw weft::Error(api.error_text(status));
  };
  const std::pair<const char*, Recipe> cases[] = {
      {"nothing was thrown", {}},
      {"have one UID", {.sums_uid = 2, .read_uid = 2}},
      {"nothing writes a virtual tensor", {.read_uid = 5}},
      {"is not virtual", {.are_sums_virtual = false}},
      {"nothing reads a virtual tensor", {.is_result_virtual = true}},
      {"lacks a tensor", {.packed = {1, 2}}},
      {"virtual or unknown", {.packed = {1, 2, 3, 4}}},
      {"comes twice", {.packed = {1, 2, 3, 3}}},
      {"misaligned", {.workspace = 4100}}};
  for (const auto& each : cases) check_error(each.first, [&] { run(each.second); });
}
