#include "weft/jit.h"

#include <llvm/ADT/ScopeExit.h>

#include <list>

#include "trace.h"
#include "weft/compile.h"
#include "weft/io.h"

namespace weft::detail {
namespace {

struct Specialization {
  Executable executable;
  std::vector<std::function<bool()>> guards;
  /// One for each thread that has been running it at once.
  std::list<Context> idle;

  bool serves(const std::vector<Tensor>& inputs) const {
    const auto fits = [](const Port& port, const Tensor& input) { return port.type == input.type(); };
    return std::ranges::equal(executable.entries().front().inputs, inputs, fits) &&
           llvm::all_of(guards, [](const auto& holds) { return holds(); });
  }
};

}  // namespace

struct Specializations::State {
  JitOptions options;
  Location where;
  std::recursive_mutex mutex;  // a function may call itself on tensors while it is traced
  std::list<Specialization> all;
};

Specializations::Specializations(JitOptions options, Location where) : state_(std::make_shared<State>()) {
  state_->options = std::move(options);
  state_->where = where;
}

Graph Specializations::trace(const Function& function, const std::vector<Tensor>& inputs) const {
  const UserCode user_code;
  Graph graph("main", state_->where);
  Values values;
  for (const Tensor& input : inputs)
    values.push_back(
        graph.input(fmt::format("input{}", values.size()), input.dtype(), input.shape(), state_->where));
  for (auto [position, output] : llvm::enumerate(function(values)))
    graph.output(fmt::format("output{}", position), Operand(output, state_->where));
  graph.trace().end_entry();
  return graph;
}

std::vector<Tensor> Specializations::run(const Function& function, const std::vector<Tensor>& inputs) const {
  std::unique_lock lock(state_->mutex);
  auto found = llvm::find_if(state_->all, [&](const Specialization& each) { return each.serves(inputs); });
  if (found == state_->all.end()) {
    const Graph graph = trace(function, inputs);
    found = state_->all.insert(state_->all.end(),
                               {compile(graph, state_->options.compile), graph.trace().guards()});
  }
  if (found->idle.empty())
    found->idle.emplace_back(found->executable,
                             ContextOptions{state_->options.threads, state_->options.flush_subnormals});

  std::list<Context> mine;
  mine.splice(mine.end(), found->idle, found->idle.begin());
  lock.unlock();
  const llvm::scope_exit give_back([&] {
    lock.lock();
    found->idle.splice(found->idle.begin(), mine);
  });
  return mine.front().run(inputs);
}

void Specializations::save(const Function& function, const std::vector<Tensor>& inputs,
                           const std::filesystem::path& path) const {
  trace(function, inputs).save(path);
  for (auto [position, input] : llvm::enumerate(inputs)) {
    const std::string name = fmt::format("input{}", position);
    std::filesystem::path file = path;
    if (is_narrow_float(input.dtype()) && input.dtype() != f16)
      save_safetensors(file.replace_extension(name + ".safetensors"), {{name, input}});
    else
      save_npy(file.replace_extension(name + ".npy"), input);
  }
}

size_t Specializations::size() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->all.size();
}

}  // namespace weft::detail
