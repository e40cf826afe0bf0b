// What the compiler makes of the GPU benchmarks' whole models, by its own report. It needs no GPU.

#include <doctest/doctest.h>

#include "bench/gpu/rows.h"

using namespace weft;

namespace {

struct Cost {
  size_t kernels;
  double moved_megabytes, arena_megabytes;
};

// A change that lowers a figure lowers its bound too. `weft-bench-gpu report` prints them.
const std::map<std::string, Cost> bounds = {
    {"gpt2_train", {344, 49'540, 9'085}},        {"resnet50_train", {581, 46'290, 5'322}},
    {"resnet50_infer", {57, 3'728, 205.6}},      {"resnet50_infer-b1", {57, 109.2, 4.797}},
    {"bert_infer", {87, 4'135, 75.51}},          {"bert_infer-b1", {87, 237.5, 1.181}},
    {"llama_decode-bf16", {117, 2'546, 0.1479}}, {"llama_decode-int8", {117, 1'574, 0.1479}},
    {"llama_decode-int4", {117, 916.9, 0.1479}},
};

}  // namespace

TEST_CASE("no whole model takes more kernels, moves more bytes or needs a larger arena on CUDA") {
  for (const bench::Row& row : bench::model_rows(bench::Scale::full)) {
    INFO(row.name);
    const bench::Workload workload = row.make();
    const Report::Program step = report(workload.graph, workload.options("cuda")).entries.at(0);
    const Cost& bound = bounds.at(row.name);
    CHECK(step.kernels == bound.kernels);
    CHECK(step.bytes <= 1e6 * bound.moved_megabytes);
    CHECK(step.arena_bytes <= 1e6 * bound.arena_megabytes);
    // A bound that is left slack would let a gain be lost again.
    CHECK(step.bytes > 0.98e6 * bound.moved_megabytes);
    CHECK(step.arena_bytes > 0.98e6 * bound.arena_megabytes);
  }
}
