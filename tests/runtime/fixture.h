#pragma once

// Small artifacts over the kernels of kernels.cpp.

#include "runtime/expect.h"
#include "weft/runtime/artifact.h"
#include "weft/runtime/files.h"

namespace weft::testing {

using namespace artifact;
using Ints = std::vector<int32_t>;

enum KernelNumber : uint32_t { add, pack, check, count_down };

inline TensorType four() { return {i32, {4}}; }
inline Tensor ints(const Ints& values) { return Tensor::from(values); }
inline Ints ints(const Tensor& tensor) { return tensor.to_vector<int32_t>(); }

inline Operand input(uint32_t index, uint64_t bytes = 16) { return {Space::input, index, 0, bytes}; }
inline Operand output(uint32_t index, uint64_t bytes = 16) { return {Space::output, index, 0, bytes}; }
inline Operand variable(uint32_t index, uint64_t bytes = 16) { return {Space::variable, index, 0, bytes}; }
inline Operand arena(uint64_t offset, uint64_t bytes = 16) { return {Space::arena, 0, offset, bytes}; }
inline Step launch(KernelNumber kernel, std::vector<Operand> operands) {
  return {Launch{kernel, std::move(operands)}};
}
inline Step copy(Operand from, Operand to) { return {Copy{from, to}}; }

inline Code test_code() {
  const char* packed = std::getenv("WEFT_TEST_KERNELS");  // the GPU pack has its own copy
  const std::string image = files::read(packed != nullptr ? packed : WEFT_TEST_KERNELS);
  const auto bytes = std::as_bytes(std::span(image));
  return {"x86-64-v3", {{"add", 4, 4}, {"pack"}, {"check"}, {"count_down"}}, {bytes.begin(), bytes.end()}};
}

/// Two entries over a weight and a total:
///   infer(x) gives y = x + 2 * weight, through a prepared variable, and how often that was prepared;
///   train(x) adds x to the variable `trained`, unless x has a negative element.
struct Model {
  enum Index : uint32_t { weight_index, packed_index, total_index };

  explicit Model(Index trained = total_index, VariableOptions options = {})
      : weight("weight", ints({1, 2, 3, 4}), options) {
    artifact.code = {test_code()};
    artifact.variables = {{"weight", four()}, {"packed", {i32, {5}}, Role::prepared}, {"total", four()}};
    artifact.prepares = {{.steps = {launch(pack, {variable(weight_index), variable(packed_index, 20)})},
                          .reads = {weight_index},
                          .writes = {packed_index}}};
    artifact.entries = {
        {.signature = {"infer", {{"x", four()}}, {{"y", four()}, {"packs", {i32, {}}}}},
         .steps = {launch(add, {input(0), variable(packed_index), output(0)}),
                   copy({Space::variable, packed_index, 16, 4}, output(1, 4))},
         .reads = {packed_index},
         .prepares = {0}},
        {.signature = {"train", {{"x", four()}}, {}},
         .arena_bytes = 80,
         .steps = {launch(check, {input(0)}), launch(add, {input(0), variable(trained), arena(64)}),
                   copy(arena(64), variable(trained))},
         .checks = {"unused", "train.cpp:7: x is negative"},
         .reads = {trained},
         .writes = {trained}}};
  }

  Executable bind() const { return artifact::bind(artifact, {weight, std::nullopt, total}); }

  Variable weight, total{"total", Tensor(i32, {4})};
  Artifact artifact;
};

/// What "infer" adds to its input, and how often that was prepared.
inline Ints prepared(Context& context) { return ints(context.run("infer", {Tensor(i32, {4})})[0]); }
inline int packs(Context& context) { return context.run("infer", {Tensor(i32, {4})})[1].item<int>(); }

/// main(x, n, loop) gives x, added to itself n times in a loop that checks it if `loop` holds, and else 2 *
/// x.
inline Artifact control_flow() {
  const Operand counter = arena(0, 4), more = arena(4, 1);
  const Step step = launch(add, {output(0), input(0), output(0)});
  const Steps body = {launch(check, {input(0)}), step, launch(count_down, {counter, more})};
  const Steps looping = {copy(input(1, 4), counter), copy(input(2, 1), more), {Loop{more, body}}};
  return {
      .code = {test_code()},
      .entries = {
          {.signature = {"main", {{"x", four()}, {"n", {i32, {}}}, {"loop", {boolean, {}}}}, {{"y", four()}}},
           .arena_bytes = 8,
           .steps = {copy(input(0), output(0)), {Branch{input(2, 1), looping, {step}}}},
           .checks = {"unused", "x is negative"}}}};
}

}  // namespace weft::testing
