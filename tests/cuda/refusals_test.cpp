// The stand-in refuses what NVIDIA documents as errors of capture, events, cuBLASLt and cuDNN.

#include <thread>

#include "cuda/fixture.h"
#include "cuda/stand_in/machine.h"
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
  const Libraries owner{{b.context, "cuda"}};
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
    Libraries libraries{{b.context, "cuda"}, b.stream};
    const weft::gpu::Address operands[] = {{b.memory, offset}, {b.memory, 1024}, {b.memory, 2048}};
    check_error(message, [&] { function_of(call).plan(libraries, call, operands)(); });
  };
  refuses("nothing was thrown", [](Call&) {});
  refuses("misaligned", [](Call&) {}, 4);
  refuses("another size", [](Call& c) { c.results[0].shape[2] = 3; });
  refuses("channels do not match", [](Call& c) { c.attributes[1].numbers[0] = 2; });
  refuses("larger than the padded image", [](Call& c) { c.attributes[0].numbers[0] = 2; });
  refuses("padding is negative", [](Call& c) { c.attributes[2].numbers[0] = -1; });
  refuses("numbers of axes differ", [](Call& c) { c.inputs[1].shape.pop_back(); });
  refuses("4 or 5 axes", [](Call& c) {
    for (weft::Shape* each : {&c.inputs[0].shape, &c.inputs[1].shape, &c.results[0].shape,
                              &c.attributes[0].numbers, &c.attributes[2].numbers, &c.attributes[3].numbers})
      each->pop_back();
  });
}
