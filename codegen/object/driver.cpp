// The runtime of an object: its step lists as code, and a few helpers. In the LLVM IR here `$` stands for the
// prefix.

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>

#include "object/dispatch.h"
#include "weft/ir/diagnostics.h"
#include "weft/runtime/lengths.h"
#include "weft/runtime/steps.h"

namespace weft::codegen::object {
namespace {

using namespace artifact;

// A `%run` is what all launches of a call share: the status word and the scratch, then the caller's
// parallel-for, its argument and its threads. A `%job` is one launch: its `%kernel` (function, tasks and
// cuts), its buffers, the run and the next task. A table has the most cuts that a kernel allows, and a job
// those that `thread_pool::cut_for` would make.
constexpr std::string_view helpers = R"(
%kernel = type { ptr, i64, i64 }
%run = type { ptr, ptr, ptr, ptr, i32 }
%job = type { %kernel, ptr, %run, i64 }

define internal void @$.work(ptr %shared, i32 %thread) nounwind {
  %fixed = load { %kernel, ptr, %run }, ptr %shared
  %function = extractvalue { %kernel, ptr, %run } %fixed, 0, 0
  %tasks = extractvalue { %kernel, ptr, %run } %fixed, 0, 1
  %cuts = extractvalue { %kernel, ptr, %run } %fixed, 0, 2
  %high = shl i64 %cuts, 32
  %buffers = extractvalue { %kernel, ptr, %run } %fixed, 1
  %status = extractvalue { %kernel, ptr, %run } %fixed, 2, 0
  %all_scratch = extractvalue { %kernel, ptr, %run } %fixed, 2, 1
  %scratch = getelementptr %scratch, ptr %all_scratch, i32 %thread
  %next = getelementptr %job, ptr %shared, i32 0, i32 3
  br label %claim
claim:
  %task = atomicrmw add ptr %next, i64 1 monotonic
  %is_left = icmp ult i64 %task, %tasks
  br i1 %is_left, label %perform, label %done
perform:
  %numbered = or i64 %high, %task
  call void %function(ptr %buffers, i64 %numbered, ptr %scratch, ptr %status)
  br label %claim
done:
  ret void
}

define internal void @$.launch(ptr %call, ptr %table, i32 %number, ptr %buffers) nounwind {
entry:
  %shared = alloca %job, align 64
  %place = getelementptr %kernel, ptr %table, i32 %number
  %whole = load %kernel, ptr %place
  %whole_tasks = extractvalue %kernel %whole, 1
  %most_cuts = extractvalue %kernel %whole, 2
  %run = load %run, ptr %call
  %parallel_for = extractvalue %run %run, 2
  %user = extractvalue %run %run, 3
  %threads = extractvalue %run %run, 4
  %signed_threads = sext i32 %threads to i64
  %wide_threads = call i64 @llvm.smax.i64(i64 %signed_threads, i64 1)
  %plenty = shl i64 %wide_threads, 2
  br label %cut
cut:
  %cuts = phi i64 [ 0, %entry ], [ %more_cuts, %cut ]
  %more_cuts = add i64 %cuts, 1
  %tasks = shl i64 %whole_tasks, %cuts
  %rest = urem i64 %tasks, %wide_threads
  %is_uneven = icmp ne i64 %rest, 0
  %is_few = icmp ult i64 %tasks, %plenty
  %may_cut = icmp ult i64 %cuts, %most_cuts
  %is_coarse = and i1 %is_uneven, %is_few
  %cuts_again = and i1 %is_coarse, %may_cut
  br i1 %cuts_again, label %cut, label %start
start:
  %with_tasks = insertvalue %kernel %whole, i64 %tasks, 1
  %kernel = insertvalue %kernel %with_tasks, i64 %cuts, 2
  %with_kernel = insertvalue %job zeroinitializer, %kernel %kernel, 0
  %with_buffers = insertvalue %job %with_kernel, ptr %buffers, 1
  %job = insertvalue %job %with_buffers, %run %run, 2
  store %job %job, ptr %shared
  %team = call i64 @llvm.smin.i64(i64 %wide_threads, i64 %tasks)
  %is_team = icmp sgt i64 %team, 1
  %has_pool = icmp ne ptr %parallel_for, null
  %is_parallel = and i1 %is_team, %has_pool
  br i1 %is_parallel, label %together, label %alone
together:
  %count = trunc i64 %team to i32
  call void %parallel_for(ptr %user, i32 %count, ptr @$.work, ptr %shared)
  ret void
alone:
  call void @$.work(ptr %shared, i32 0)
  ret void
}
)";

// The start of a `_parallel` function, up to its first step.
constexpr std::string_view prologue = R"( nounwind {{
  %call = alloca %run
  %buffers = alloca ptr, i32 {operands}
  %table = call ptr @$.table()
  %is_supported = icmp ne ptr %table, null
  %first_address = ptrtoint ptr %workspace to i64
  %second_address = ptrtoint ptr {state} to i64
  %addresses = or i64 %first_address, %second_address
  %low_bits = and i64 %addresses, 63
  %is_aligned = icmp eq i64 %low_bits, 0
  %can_run = and i1 %is_supported, %is_aligned
  br i1 %can_run, label %start, label %refuse
refuse:
  %refusal = select i1 %is_supported, i32 {misaligned}, i32 {unsupported}
  ret i32 %refusal
start:
  store i32 0, ptr %workspace
  %scratch = getelementptr i8, ptr %workspace, i64 {scratch}
  %run0 = insertvalue %run poison, ptr %workspace, 0
  %run1 = insertvalue %run %run0, ptr %scratch, 1
  %run2 = insertvalue %run %run1, ptr %parallel_for, 2
  %run3 = insertvalue %run %run2, ptr %user, 3
  %run4 = insertvalue %run %run3, i32 %threads, 4
  store %run %run4, ptr %call
)";

class Driver {
 public:
  explicit Driver(const Interface& interface) : interface_(interface), artifact_(interface.artifact) {}

  std::string write(std::span<const Level> levels) && {
    line("%scratch = type [{} x i8]", interface_.scratch_bytes);
    text_ += helpers;
    for (auto [index, place] : llvm::enumerate(interface_.variables))
      if (place.home != Interface::Home::workspace)
        line("@{} = external constant i8", interface_.data_symbol(index));
    for (const std::string& name : interface_.custom_functions) line("declare void @{}(ptr)", name);
    write_tables(levels);
    if (interface_.has_state) write_reset();
    for (auto [program, entry] : llvm::zip(artifact_.entries, interface_.entries))
      write_entry(program, entry);
    return llvm::join(llvm::to_vector(llvm::split(text_, '$')), interface_.prefix);
  }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...) + "\n";
  }
  /// Adds an instruction, and returns the name of its result.
  template <class... Args>
  std::string value(fmt::format_string<Args...> format, Args&&... args) {
    std::string name = fmt::format("%v{}", count_++);
    line("{} = {}", name, fmt::format(format, std::forward<Args>(args)...));
    return name;
  }

  /// `@$.table` gives the best kernels that the processor runs, or null.
  void write_tables(std::span<const Level> levels) {
    for (auto [number, level] : llvm::enumerate(levels)) {
      std::vector<std::string> rows;
      for (auto [index, kernel] : llvm::enumerate(level.kernels.table)) {
        const std::string symbol = "@" + interface_.kernel_prefix(number) + kernel.symbol;
        if (interface_.kernels.contains(index)) line("declare void {}(ptr, i64, ptr, ptr)", symbol);
        rows.push_back(fmt::format("%kernel {{ ptr {}, i64 {}, i64 {} }}",
                                   interface_.kernels.contains(index) ? symbol : "null", kernel.tasks,
                                   kernel.cuts));
      }
      line("@$.table{} = internal constant [{} x %kernel] [{}]", number, rows.size(), fmt::join(rows, ", "));
    }
    text_ += choice_of_table(levels);
  }

  void write_reset() {
    line("define void @$_reset(ptr %state) nounwind {{");
    line("call void @llvm.memset.p0.i64(ptr %state, i8 0, i64 {}, i1 false)", interface_.state_bytes);
    for (auto [index, place] : llvm::enumerate(interface_.variables))
      if (place.home == Interface::Home::state)
        copy("@" + interface_.data_symbol(index), address({Space::variable, static_cast<uint32_t>(index)}),
             artifact_.variables[index].type.bytes());
    line("ret void\n}}");
  }

  void write_entry(const Program& program, const Interface::Entry& entry) {
    using namespace fmt::literals;
    std::string parameters = interface_.has_state ? ", ptr %state" : "";
    for (size_t i = 0; i < program.signature.inputs.size(); ++i)
      parameters += fmt::format(", ptr %input{}", i);
    for (size_t i = 0; i < program.signature.outputs.size(); ++i)
      parameters += fmt::format(", ptr %output{}", i);
    const Signature seen = visible(program.signature);
    std::string own = interface_.has_state ? ", ptr %state" : "";
    for (size_t i = 0; i < seen.inputs.size(); ++i) own += fmt::format(", ptr %input{}", i);
    for (size_t i = 0; i < seen.outputs.size(); ++i) own += fmt::format(", ptr %output{}", i);
    line("define i32 @{}(ptr %workspace{}) nounwind {{", entry.function, own);
    line("ret i32 {}\n}}",
         value("call i32 @{}_parallel(ptr %workspace, ptr null, ptr null, i32 1{})", entry.function, own));
    if (!entry.with_lengths.empty()) {
      // A call without lengths is one at the bounds.
      line(
          "define i32 @{}_parallel(ptr %workspace, ptr %parallel_for, ptr %user, i32 %threads{}) nounwind {{",
          entry.function, own);
      for (size_t i = seen.inputs.size(); i < program.signature.inputs.size(); ++i)
        line("%input{0} = alloca i64\nstore i64 {1}, ptr %input{0}", i,
             seen.bounds[i - seen.inputs.size()].most);
      for (size_t i = seen.outputs.size(); i < program.signature.outputs.size(); ++i)
        line("%output{} = alloca i64", i);
      line("ret i32 {}\n}}",
           value("call i32 @{}(ptr %workspace, ptr %parallel_for, ptr %user, i32 %threads{})",
                 entry.with_lengths, parameters));
    }

    // The state may have changed since the last call, so what is prepared from it is made anew.
    Steps steps;
    for (const uint32_t prepare : program.prepares)
      llvm::append_range(steps, artifact_.prepares[prepare].steps);
    llvm::append_range(steps, program.steps);
    size_t operands = 1;
    for_each_step(steps, [&](const Step& step, int) {
      if (const auto* launch = std::get_if<Launch>(&step.action))
        operands = std::max(operands, launch->operands.size() + 1);
    });
    text_ += fmt::format("define i32 @{}(ptr %workspace, ptr %parallel_for, ptr %user, i32 %threads{})",
                         entry.with_lengths.empty() ? entry.function + "_parallel" : entry.with_lengths,
                         parameters);
    text_ +=
        fmt::format(fmt::runtime(prologue), "operands"_a = operands,
                    "state"_a = interface_.has_state ? "%state" : "null", "misaligned"_a = misaligned_memory,
                    "unsupported"_a = unsupported_processor, "scratch"_a = interface_.scratch_offset);
    write_steps(steps);
    const std::string failure =
        value("add i32 {}, {}", value("load i32, ptr %workspace"), entry.first_check - 1);
    line("ret i32 {}\n}}", value("select i1 {}, i32 0, i32 {}", all_is_well(), failure));
  }

  std::string address(const Operand& operand) {
    const auto within = [&](const std::string& base, uint64_t offset) {
      return value("getelementptr i8, ptr {}, i64 {}", base, offset + operand.offset);
    };
    if (operand.space == Space::arena) return within("%workspace", interface_.arena_offset);
    if (operand.space != Space::variable)
      return within(fmt::format("%{}put{}", operand.space == Space::input ? "in" : "out", operand.index), 0);
    const auto [home, offset] = interface_.variables[operand.index];
    if (home == Interface::Home::object) return within("@" + interface_.data_symbol(operand.index), 0);
    return within(home == Interface::Home::state ? "%state" : "%workspace", offset);
  }

  std::string all_is_well() { return value("icmp eq i32 {}, 0", value("load i32, ptr %workspace")); }
  std::string holds(const Operand& condition) {
    return value("icmp ne i8 {}, 0", value("load i8, ptr {}", address(condition)));
  }

  void copy(const std::string& from, const std::string& to, uint64_t bytes) {
    line("call void @llvm.memcpy.p0.p0.i64(ptr {}, ptr {}, i64 {}, i1 false)", to, from, bytes);
  }

  void branch(const std::string& condition, llvm::function_ref<void()> if_true,
              llvm::function_ref<void()> if_false) {
    const int id = count_++;
    line("br i1 {0}, label %then{1}, label %else{1}\nthen{1}:", condition, id);
    if_true();
    line("br label %end{0}\nelse{0}:", id);
    if_false();
    line("br label %end{0}\nend{0}:", id);
  }

  void write_steps(const Steps& steps) {
    for (const Step& step : steps) std::visit([&](const auto& action) { write_step(action); }, step.action);
  }

  void write_step(const Launch& launch) {
    for (auto [i, operand] : llvm::enumerate(launch.operands)) {
      const std::string place = value("getelementptr ptr, ptr %buffers, i64 {}", i);
      line("store ptr {}, ptr {}", address(operand), place);
    }
    if (const std::string& custom = artifact_.code[0].kernels[launch.kernel].custom; !custom.empty())
      line("store ptr @{}, ptr {}", custom_symbol(custom),
           value("getelementptr ptr, ptr %buffers, i64 {}", launch.operands.size()));
    line("call void @$.launch(ptr %call, ptr %table, i32 {}, ptr %buffers)", launch.kernel);
  }

  static void write_step(const Call&) { ir::internal_error("an object cannot call a library"); }
  void write_step(const Choice& choice) { write_steps(choice.fallback); }

  static void write_step(const Exchange&) { ir::internal_error("an object cannot reach other ranks"); }
  static void write_step(const Wait&) { ir::internal_error("an object cannot reach other ranks"); }

  void write_step(const Copy& step) {
    const std::string from = address(step.from), to = address(step.to);
    branch(
        step.to.space == Space::variable ? all_is_well() : "true", [&] { copy(from, to, step.to.bytes); },
        [] {});
  }

  void write_step(const Loop& loop) {
    const int id = count_++;
    line("br label %test{0}\ntest{0}:", id);
    const std::string is_wanted = holds(loop.condition);
    line("br i1 {0}, label %body{1}, label %after{1}\nbody{1}:",
         value("and i1 {}, {}", is_wanted, all_is_well()), id);
    write_steps(loop.body);
    line("br label %test{0}\nafter{0}:", id);
  }

  void write_step(const Branch& step) {
    branch(holds(step.condition), [&] { write_steps(step.if_true); }, [&] { write_steps(step.if_false); });
  }

  const Interface& interface_;
  const Artifact& artifact_;
  std::string text_;
  int count_ = 0;
};

}  // namespace

std::string driver_of(const Interface& interface, std::span<const Level> levels) {
  return Driver(interface).write(levels);
}

}  // namespace weft::codegen::object
