#include "weft/jit.h"

#include <llvm/ADT/ScopeExit.h>

#include <chrono>
#include <future>
#include <list>
#include <thread>

#include "bounded/ports.h"
#include "trace.h"
#include "turn.h"
#include "weft/compile.h"
#include "weft/host.h"
#include "weft/io.h"
#include "weft/log.h"
#include "weft/runtime/fail.h"

namespace weft::detail {
namespace {

/// One compiled form, or one that a thread is making.
struct Specialization {
  std::vector<TensorType> types;  ///< at the bounds
  std::vector<std::vector<std::string>> axes;
  std::thread::id maker = std::this_thread::get_id();
  std::shared_future<void> made;
  std::optional<Executable> executable;
  std::vector<std::function<bool()>> guards;
  std::shared_ptr<const Constants> constants;
  Footprint footprint;
  /// One for each thread that has been running it at once.
  std::list<Context> idle;

  bool has_types_of(const std::vector<Tensor>& inputs) const {
    if (axes.empty() || types.size() != inputs.size())
      return std::ranges::equal(types, inputs, {}, {}, &Tensor::type);
    return llvm::all_of(llvm::zip(types, axes, inputs), [](const auto& each) {
      const auto& [type, names, input] = each;
      if (type.dtype != input.dtype() || type.shape.size() != input.shape().size()) return false;
      // An extent of 1 is never bounded.
      for (auto [bound, name, size] : llvm::zip(type.shape, names, input.shape()))
        if (name.empty() || bound == 1 ? size != bound : size > bound) return false;
      return true;
    });
  }

  void take_notes_of(const Trace& trace) {
    guards = trace.guards();
    constants = std::make_shared<const Constants>(trace.constants());
    for (const VariableUse& use : trace.last_uses()) {
      footprint.used.push_back(use.variable.identity());
      if (use.is_assigned()) footprint.assigned.push_back(use.variable.identity());
    }
    std::ranges::sort(footprint.used);
    std::ranges::sort(footprint.assigned);
  }
};
using Shared = std::shared_ptr<Specialization>;

}  // namespace

// A function is traced by one thread at a time, since it may have state. It is compiled under no lock,
// and run in its `Turn`.
struct Specializations::State {
  /// The form that serves the inputs, or else one that may when it is made.
  Shared find(const std::vector<Tensor>& inputs);
  /// Adds the form and returns it, or null if another thread has begun to.
  Shared make(const std::vector<Tensor>& inputs, llvm::function_ref<Graph(const Specialization&)> trace);
  /// Gives a form the types that serve the inputs. The mutex is held.
  void choose_types(Specialization& form, const std::vector<Tensor>& inputs) const;
  Graph trace(const Function& function, const Specialization& form, bool is_called);
  void log(const Specialization& fresh, const char* reason, double seconds) const;

  JitOptions options;
  Location where;
  bool runs_once = false;
  std::recursive_mutex tracing;    // a function may call itself on tensors while it is traced
  std::mutex mutex;                // for `all` and their members
  std::list<Shared> all;           // last used first
  std::vector<Tensor> prefetched;  // for the next call to pass on; under the mutex too
};

Shared Specializations::State::find(const std::vector<Tensor>& inputs) {
  Shared unfinished;
  for (auto each = all.begin(); each != all.end(); ++each) {
    if (!(*each)->has_types_of(inputs)) continue;
    if (!(*each)->executable) {
      unfinished = *each;
    } else if (llvm::all_of((*each)->guards, [](const auto& holds) { return holds(); })) {
      all.splice(all.begin(), all, each);
      return all.front();
    }
  }
  return unfinished;
}

void Specializations::State::choose_types(Specialization& form, const std::vector<Tensor>& inputs) const {
  for (const Tensor& input : inputs) form.types.push_back(input.type());
  if (options.axes.empty()) return;
  const Scope scope("jit", where);
  if (options.axes.size() > inputs.size())
    scope.fail(fmt::format("there are names for the axes of {} arguments, but the call has {}",
                           options.axes.size(), inputs.size()));
  form.axes = options.axes;
  form.axes.resize(inputs.size());
  std::map<std::string, int64_t> earlier, sizes;
  for (const Shared& other : all)
    for (auto [names, type] : llvm::zip(other->axes, other->types))
      for (auto [name, bound] : llvm::zip(names, type.shape)) earlier[name] = std::max(earlier[name], bound);
  for (auto [names, type] : llvm::zip(form.axes, form.types)) {
    if (names.size() > type.shape.size())
      scope.fail(fmt::format("there are {} names for the axes of {}", names.size(), to_string(type)));
    names.resize(type.shape.size());
    for (auto [name, size] : llvm::zip(names, type.shape)) {
      if (name.empty()) continue;
      if (const int64_t first = sizes.try_emplace(name, size).first->second; first != size)
        scope.fail(fmt::format("'{}' is {} in one argument, and {} in another", name, first, size));
      const auto given = options.bounds.find(name);
      if (given != options.bounds.end() && size > given->second)
        scope.fail(fmt::format("'{}' is {}, which is past its bound of {}", name, size, given->second));
      const int64_t known = earlier[name], least = size == 0 ? 2 : 1;
      size = std::max(least, given != options.bounds.end() ? given->second : std::max(size, known));
    }
  }
}

Shared Specializations::State::make(const std::vector<Tensor>& inputs,
                                    llvm::function_ref<Graph(const Specialization&)> trace) {
  const NoFork no_fork;
  std::unique_lock traced_here(tracing);
  const auto start = std::chrono::steady_clock::now();
  std::promise<void> promise;
  Shared fresh = std::make_shared<Specialization>();

  fresh->made = promise.get_future();
  const char* reason = nullptr;
  {
    const Lock lock(mutex);
    if (find(inputs)) return nullptr;
    choose_types(*fresh, inputs);
    const bool is_known = llvm::any_of(all, [&](const Shared& each) { return each->has_types_of(inputs); });
    reason = all.empty() ? "the first call"
             : is_known  ? "a mode or a trainable flag has changed"
                         : "new input types";
    all.push_front(fresh);
  }
  // If this thread fails, those that wait try for themselves.
  std::list<Shared> dropped;
  const llvm::scope_exit announce([&] {
    const Lock lock(mutex);
    if (!fresh->executable) all.remove(fresh);
    size_t kept = 0;
    for (auto each = all.begin(); each != all.end();)
      if (const auto one = each++;
          (*one)->executable && *one != fresh && ++kept >= options.max_specializations)
        dropped.splice(dropped.end(), all, one);
    promise.set_value();
  });
  const Graph graph = trace(*fresh);
  traced_here.unlock();
  const Executable executable = compile(graph, options.compile);
  {
    const Lock lock(mutex);
    fresh->take_notes_of(Trace::of(graph));
    fresh->executable = executable;
  }
  log(*fresh, reason, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return {fresh};  // a copy, since `announce` still needs it
}

void Specializations::State::log(const Specialization& fresh, const char* reason, double seconds) const {
  const auto types = llvm::map_range(fresh.types, [](const TensorType& type) { return to_string(type); });
  log_message(LogLevel::info, fmt::format("{}:{}: jit: compiled for ({}) in {:.0f} ms: {}",
                                          std::filesystem::path(where.file_name()).filename().string(),
                                          where.line(), fmt::join(types, ", "), 1000 * seconds, reason));
}

Specializations::Specializations(JitOptions options, Location where, bool runs_once)
    : state_(std::make_shared<State>()) {
  if (options.max_specializations == 0) Scope("jit", where).fail("max_specializations is 0");
  for (const auto& [name, bound] : options.bounds)
    if (bound < 1 ||
        llvm::none_of(options.axes, [&](const auto& names) { return llvm::is_contained(names, name); }))
      Scope("jit", where)
          .fail(fmt::format("the bound of '{}' is {}, but must be positive and belong to one of the axes",
                            name, bound));
  state_->options = std::move(options);
  state_->where = where;
  state_->runs_once = runs_once;
}

Graph Specializations::State::trace(const Function& function, const Specialization& form, bool is_called) {
  const NoFork no_fork;
  const std::scoped_lock traced_here(tracing);
  const UserCode user_code;
  std::optional<JitTracing> is_traced;
  if (!runs_once) is_traced.emplace(true);
  Graph graph("main", where);
  {
    // Captured tensors are then held, and prepared, once for all forms.
    const Lock lock(mutex);
    for (const Shared& other : all)
      if (other->constants) Trace::of(graph).share(other->constants);
  }
  if (is_called && options.compile.data_parallel)
    Trace::of(graph).callers = options.communicator ? options.communicator : Communicator::world();
  if (!form.axes.empty()) keep_batch_whole(graph);
  Values values;
  for (auto [position, type] : llvm::enumerate(form.types))
    values.push_back(graph.input(fmt::format("input{}", position), type.dtype, type.shape,
                                 form.axes.empty() ? PortOptions() : PortOptions{form.axes[position]},
                                 where));
  const Values results = function(values);
  std::vector<Port> ports;
  while (ports.size() < results.size()) ports.push_back({fmt::format("output{}", ports.size())});
  Trace::of(graph).activate(Scope("output", where));
  add_outputs(Call("output", where), ports, results);
  Trace::of(graph).end_entry();
  return graph;
}

Graph Specializations::trace(const Function& function, const std::vector<Tensor>& inputs) const {
  Specialization form;
  {
    const Lock lock(state_->mutex);
    state_->choose_types(form, inputs);
  }
  return state_->trace(function, form, /*is_called=*/false);
}

std::vector<Tensor> Specializations::run(const Function& function, const std::vector<Tensor>& inputs) const {
  Shared form;
  std::list<Context> mine;
  std::vector<Tensor> prefetched;
  for (bool is_ready = false; !is_ready;) {
    {
      const Lock lock(state_->mutex);
      if (!state_->prefetched.empty()) prefetched = std::exchange(state_->prefetched, {});
      form = state_->find(inputs);
      is_ready = form && form->executable;
      if (is_ready && !form->idle.empty()) mine.splice(mine.end(), form->idle, form->idle.begin());
    }
    if (!form) {
      form = state_->make(inputs, [&](const Specialization& fresh) {
        return state_->trace(function, fresh, /*is_called=*/true);
      });
      is_ready = form != nullptr;
    } else if (!is_ready) {
      if (form->maker == std::this_thread::get_id())
        Scope("jit", state_->where).fail("the function calls itself with the same types while it is traced");
      form->made.wait();
    }
  }
  const Turn turn(form->footprint);
  const JitOptions& options = state_->options;
  if (const std::optional<Executable>& executable = form->executable; executable && mine.empty())
    mine.emplace_back(*executable, ContextOptions{.threads = options.threads,
                                                  .flush_subnormals = options.flush_subnormals,
                                                  .parallel_for = options.parallel_for,
                                                  .communicator = options.communicator,
                                                  .stream = options.stream});
  const llvm::scope_exit give_back([&] {
    const Lock lock(state_->mutex);
    form->idle.splice(form->idle.begin(), mine);
  });
  if (!std::ranges::all_of(inputs, &Tensor::is_on_host)) return mine.front().enqueue(inputs);
  // Arguments of other types go to another context, which is not running.
  if (!prefetched.empty() && form->has_types_of(prefetched)) mine.front().prefetch(prefetched);
  return mine.front().run(inputs);
}

void Specializations::prefetch(std::vector<Tensor> inputs) const {
  const Lock lock(state_->mutex);
  state_->prefetched.swap(inputs);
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
  const Lock lock(state_->mutex);
  return state_->all.size();
}

}  // namespace weft::detail
