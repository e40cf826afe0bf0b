#include "core/row_function.h"

#include "weft/compile.h"
#include "weft/scope.h"

namespace weft::ml {
namespace {

// A call wastes on padding at most what the runs of one small or one middle block cost.
constexpr int64_t small_block = 4, middle_block = 128;

int64_t block_for(int64_t rows, int64_t largest) {
  return std::min(largest, rows <= 4 * small_block ? small_block : rows < largest ? middle_block : largest);
}

Executable compile_rows(const Graph& graph, const CompileOptions& options) try {
  return compile(graph, options);
} catch (const Error& error) {
  if (std::string_view(error.what()).find("assigns variables") == std::string_view::npos) throw;
  throw Error("a step assigns variables or draws random numbers; put a network in eval mode first");
}

}  // namespace

std::vector<std::string> row_axes(int64_t rank) {
  std::vector<std::string> axes(rank);
  if (rank > 0) axes[0] = batch_axis;
  return axes;
}

std::vector<Tensor> RowPrograms::run(const Function& function, const Tensor& x, int64_t block_rows,
                                     const JitOptions& options) {
  Shape shape = x.shape();
  shape[0] = block_for(shape[0], block_rows);
  const Location here = Location::current();
  std::list<Context> mine;
  std::unique_lock lock(mutex_);
  Program& program = by_rows_[shape[0]];
  if (!program.executable) {
    const Scope scope("ml", here);
    Graph graph;
    const std::vector<Value> results =
        function(graph.input("x", x.dtype(), shape, {.axes = row_axes(x.rank()), .least = shape}));
    for (size_t i = 0; i < results.size(); ++i)
      graph.output("y" + std::to_string(i), results[i], {.axes = row_axes(results[i].rank())});
    program.executable = compile_rows(graph, options.compile);
  }
  if (program.idle.empty())
    mine.emplace_back(*program.executable,
                      ContextOptions{options.threads, options.flush_subnormals, options.parallel_for});
  else
    mine.splice(mine.end(), program.idle, program.idle.begin());
  lock.unlock();
  std::vector<Tensor> results;
  try {
    results = mine.front().run({x});
  } catch (const Error& error) {
    // A failed check starts with the place where the graph was built, which is here and tells the user
    // nothing.
    const std::string message = error.what();
    if (message.starts_with(std::filesystem::path(here.file_name()).filename().string()))
      throw Error(message.substr(message.find(": ") + 2));
    throw;
  }
  lock.lock();
  program.idle.splice(program.idle.begin(), mine);
  return results;
}

}  // namespace weft::ml
