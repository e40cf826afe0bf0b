// What one process can show: the order of the steps, the shards, and what is refused.

#include <cstring>

#include "distributed/models.h"
#include "frontend/expect.h"
#include "support/temporary.h"
#include "weft/collectives.h"
#include "weft/inspect.h"
#include "weft/onnx/export.h"
#include "weft/optim.h"
#include "weft/runtime/artifact.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// A rank whose peers hold just what it holds. It notes each f32 reduction's start and wait, and each poll.
class Mirror : public Communicator {
 public:
  Mirror(int rank, int size) : Communicator(rank, size) {}

  std::string events;
  bool fails = false;

 private:
  Request start(const Transfer& transfer) override {
    const size_t part = transfer.data.size() / size();
    for (int other = 0; transfer.kind == Transfer::Kind::all_gather && other < size(); ++other)
      std::memmove(&transfer.data[other * part], &transfer.data[rank() * part], part);
    const bool is_noted = transfer.kind == Transfer::Kind::all_reduce && transfer.dtype == f32;
    if (is_noted) events += 'S';
    return is_noted;
  }
  void poll() override { events += '.'; }
  void wait(Request is_noted) override {
    if (is_noted == 0) return;
    if (fails) throw Error("the cable is cut");
    events += 'W';
  }
};

constexpr int64_t width = 32, layer_bytes = 4 * width * (width + 1);
CompileOptions one_bucket_a_layer() {
  return {.data_parallel = true, .averaging = {.bucket_bytes = layer_bytes}};
}

Graph training_graph(const nn::Sequential& model, const Shape& input) {
  Graph graph;
  const Value scores = model(graph.input("x", f32, input));
  optim::Adam(model.parameters()).minimize(nn::cross_entropy(scores, graph.input("y", i64, {input[0]})));
  return graph;
}

nn::Sequential three_layers() {
  return nn::Sequential(nn::Linear(width, width), nn::Tanh(), nn::Linear(width, width), nn::Tanh(),
                        nn::Linear(width, width));
}

/// A letter for each step: c for a contraction, S for the start of a bucket and s of a small exchange, W for
/// a wait, v for steps that write variables and = for a copy.
std::string outline_of(const Graph& graph, const CompileOptions& options) {
  const Report all = report(graph, options);
  std::string outline;
  for (const Report::Step& step : all.entries[0].steps) {
    using enum Report::Step::Action;
    const bool writes = std::ranges::any_of(step.operands, [](const Report::Operand& operand) {
      return operand.space == Report::Operand::Space::variable &&
             operand.access == Report::Operand::Access::write;
    });
    if (step.action == exchange)
      outline += step.bytes > 1000 ? "S" : "s";
    else if (step.action == wait)
      outline += 'W';
    else if (writes)
      outline += outline.ends_with('v') ? "" : "v";
    else if (step.action == copy)
      outline += '=';
    else if (step.kernel && all.kernels[*step.kernel].kind == "contraction")
      outline += 'c';
  }
  return outline;
}

}  // namespace

TEST_CASE("each bucket starts when it is ready, and is waited for after the backward pass") {
  const nn::Sequential convolutions(nn::Conv2d(16, 16, 3, {.padding = 1}), nn::ReLU(),
                                    nn::Conv2d(16, 16, 3, {.padding = 1}), nn::ReLU(), nn::Conv2d(16, 16, 3),
                                    nn::Flatten());
  for (const Graph& graph :
       {training_graph(three_layers(), {8, width}), training_graph(convolutions, {8, 16, 3, 3})}) {
    const std::string outline = outline_of(graph, one_bucket_a_layer());
    CHECK(outline.substr(outline.find('S')) == "SccScSWWWv");
    CHECK(count_in(outline, "=") == 0);
  }
}

TEST_CASE("buckets do not wait for the exchanges of earlier layers' batch norms") {
  const nn::Sequential model(nn::Linear(width, width), nn::BatchNorm1d(width), nn::Linear(width, width));
  model.synchronize_batch_norms();
  const std::string outline = outline_of(training_graph(model, {8, width}), one_bucket_a_layer());
  INFO(outline);
  CHECK(count_in(outline, "s") == 5);  // the examples, the means, the variances, the labels and the gradients
  CHECK(outline.find('S') < outline.rfind('s'));
}

TEST_CASE("a saved step polls between its kernels, and a transport that fails changes no variable") {
  const TemporaryFolder folder;
  compile(training_graph(three_layers(), {8, width}), one_bucket_a_layer()).save(folder / "step.weft");
  const Executable executable = Executable::load(folder / "step.weft");
  CHECK(executable.statistics().collectives == 5);
  CHECK(executable.statistics().exchanged_bytes == 3 * layer_bytes + sizeof(int64_t) + sizeof(float));

  const auto mirror = std::make_shared<Mirror>(0, 2);
  Context context(executable, {.communicator = mirror});
  const auto [x, y] = examples({8, width}, f32);
  context.run({x, y});
  INFO(mirror->events);
  // The counts of examples and labels have arrived by the first wait.
  const std::string backward = mirror->events.substr(mirror->events.find('W') + 1);
  CHECK(count_in(backward, "S..") == 2);
  CHECK(backward.rfind('S') < backward.find('W'));

  const Tensor before = context.variable("4.weight").value();
  mirror->fails = true;
  check_error("the cable is cut", [&] { context.run({x, y}); });
  CHECK(identical(context.variable("4.weight").value(), before));
  check_error("rank 0 can no longer reach the others: the cable is cut", [&] { context.run({x, y}); });
}

TEST_CASE("a process that is alone needs no communicator") {
  Graph graph;
  const Value x = graph.input("x", f32, {2});
  const Value y =
      all_reduce(x, Combine::max) * all_gather(x) * broadcast_from(x) * rank_count() + this_rank();
  graph.output("gradient", grad(sum(y), x));
  const Tensor input = Tensor::from({2.0F, 3.0F});
  check_values(Context(compile(graph)).run({input})[0], {12, 27});
  check_values(interpret(graph, {input})[0], {12, 27});

  const TemporaryFolder folder;
  graph.save(folder / "graph.mlir");
  check_values(interpret(Graph::load(folder / "graph.mlir"), {input})[0], {12, 27});

  const auto three = std::make_shared<Mirror>(2, 3);
  check_values(evaluate([] { return all_gather(this_rank() * rank_count(), 3); }, {.communicator = three}),
               {6, 6, 6});
}

TEST_CASE("the ranks' shards make up each batch") {
  const data::Dataset all{Tensor::from({0, 1, 2, 3, 4, 5, 6}), Tensor(i64, {7})};
  const auto shards = [&](data::Sharding sharding, int ranks, int64_t batch, int64_t prefetch) {
    std::string text;
    for (int rank = 0; rank < ranks; ++rank) {
      const data::DataLoader loader(all, {.batch_size = batch,
                                          .prefetch = prefetch,
                                          .sharding = sharding,
                                          .communicator = std::make_shared<Mirror>(rank, ranks)});
      for (const auto& [x, y] : loader) {
        text += to_string(x).substr(to_string(x).rfind('['));
        CHECK(y.type() == TensorType{i64, {x.size()}});
      }
      text += ' ';
    }
    return text;
  };
  for (const int64_t prefetch : {0, 2}) {
    CHECK(shards(data::Sharding::uneven, 3, 5, prefetch) == "[0, 1][5] [2, 3][6] [4][] ");
    CHECK(shards(data::Sharding::even, 3, 6, prefetch) == "[0, 1][6] [2, 3][0] [4, 5][1] ");
  }
  CHECK(shards(data::Sharding::none, 2, 5, 0) == "[0, 1, 2, 3, 4][5, 6] [0, 1, 2, 3, 4][5, 6] ");
  check_error("a batch_size of 5 cannot be shared evenly among 3 ranks",
              [&] { shards(data::Sharding::even, 3, 5, 0); });
}

TEST_CASE("what cannot involve other ranks refuses to") {
  const TemporaryFolder folder;
  Graph graph;
  graph.output("y", all_reduce(graph.input("x", f32, {4}, {{batch_axis}})), {{batch_axis}});
  check_error("all_reduce: an object has no runtime to reach other ranks",
              [&] { compile_object(graph, folder / "model.o"); });
  check_error("all_reduce involves the ranks of a job", [&] { onnx::save(graph, folder / "model.onnx"); });
  CHECK(std::filesystem::is_empty(folder.path()));
  check_error("calls cannot be split", [&] { Context(compile(graph)).run({Tensor(f32, {5})}); });
  check_error("a job cannot have 0 ranks", [] { all_gather(ones({}), 0); });
  check_error("-1 is not a rank", [] { broadcast_from(ones({}), -1); });

  const Graph step = training_graph(three_layers(), {8, width});
  const auto refuses = [&](std::string_view message, const AveragingOptions& averaging) {
    check_error(message, [&] { compile(step, {.data_parallel = true, .averaging = averaging}); });
  };
  refuses("expected a bucket_bytes of 1 or more", {.bucket_bytes = 0});
  refuses("batch_input is 2, but 'main' has 2 inputs", {.batch_input = 2});
  refuses("input 'y' is i64[8], which has no axis 1", {.batch_input = 1, .batch_axis = 1});
}

TEST_CASE("an artifact with unsound exchanges is refused") {
  using namespace artifact;
  const artifact::Operand data{Space::arena, 0, 0, 8};
  const Exchange sound{.input = data, .result = data};
  const auto changed = [&](const auto& change) {
    Exchange exchange = sound;
    change(exchange);
    return Steps{{exchange}, {Wait{}}};
  };
  const std::pair<Steps, const char*> cases[] = {
      {{{sound}}, "no step waits for exchange 0"},
      {{{Wait{}}}, "exchange 0 is not under way"},
      {{{sound}, {sound}}, "two exchanges have the number 0"},
      {{{sound}, {Loop{data, {{Wait{}}}}}}, "exchange 0 is not under way"},
      {changed([](Exchange& e) { e.kind = Exchange::Kind::all_gather; }), "makes 8 bytes from 8"},
      {changed([](Exchange& e) { e.kind = Exchange::Kind::membership; }), "makes 8 bytes from 8"},
      {changed([](Exchange& e) { e.dtype = i16; }), "cannot combine 8 bytes at offset 0 as i16"},
      {changed([](Exchange& e) {
         e.dtype = f16;
         e.combine = Combine::max;
       }),
       "cannot combine 8 bytes at offset 0 as f16"},
      {changed([](Exchange& e) { e.result.offset = 64; }), "lies outside its buffer"},
  };
  for (const auto& [steps, message] : cases)
    check_error(message,
                [&] { bind({.entries = {{.signature = {"main"}, .arena_bytes = 16, .steps = steps}}}, {}); });
  const Variable state("state", Tensor(f32, {2}));
  check_error("an exchange follows a write", [&] {
    bind({.variables = {{"state", state.type()}},
          .entries = {{.arena_bytes = 16, .steps = {{sound}, {Wait{}}}, .writes = {0}}}},
         {state});
  });
}
