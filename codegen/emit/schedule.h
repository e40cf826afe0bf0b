#pragma once

// A kernel's schedule is a struct of choices, which `configure` makes and writes into the op's attribute. The
// emitter gets the struct back from there, and chooses nothing.

#include <fmt/core.h>

#include "emit/kernel_view.h"

namespace weft::codegen {

/// Reads or writes a schedule's attribute. A schedule's `members` passes it each choice, with its name.
class ScheduleFields {
 public:
  /// For writing.
  explicit ScheduleFields(mlir::MLIRContext* context) : context_(context) {}
  /// For reading. A field that is missing or of another type is an error at the kernel's location.
  explicit ScheduleFields(ir::KernelOp kernel);

  void operator()(llvm::StringRef name, int64_t& value);
  void operator()(llvm::StringRef name, int& value);
  void operator()(llvm::StringRef name, bool& value);
  void operator()(llvm::StringRef name, Shape& values);
  void operator()(llvm::StringRef name, std::string& text);
  /// `names` are those of the enumerators.
  template <class Enum>
  void operator()(llvm::StringRef name, Enum& value, llvm::ArrayRef<llvm::StringRef> names) {
    value = static_cast<Enum>(choice(name, static_cast<size_t>(value), names));
  }

  /// Refuses a schedule that has been edited into one which no code can follow.
  void expect(bool holds, std::string_view what) const;
  /// Refuses one with fields that have not been read.
  void expect_no_more() const;

  mlir::DictionaryAttr attribute() const { return fields_.getDictionary(context_); }

 private:
  template <class Attribute>
  Attribute exchange(llvm::StringRef name, Attribute written);
  size_t choice(llvm::StringRef name, size_t number, llvm::ArrayRef<llvm::StringRef> names);

  mlir::MLIRContext* context_;
  ir::KernelOp read_from_;
  mlir::NamedAttrList fields_;  ///< those written, or not yet read
};

/// One way to write a kind of kernel. `Launch` is what the back end must know of the code.
template <class Launch>
struct Algorithm {
  using Offer = llvm::function_ref<void(llvm::function_ref<void(ScheduleFields&)> members)>;

  /// `choose(view, target)` gives a `Schedule`, or none where the algorithm does not apply, and
  /// `emit(view, kernel, schedule)` writes its code. A schedule may take its sizes from the view.
  /// `vary(view, target, chosen)` gives others that are worth timing.
  template <class Schedule, auto choose, auto emit, auto vary = nullptr>
  static constexpr Algorithm of(std::string_view name) noexcept {
    return {name,
            [](const KernelView& view, const Target& target, bool with_others, Offer offer) {
              std::optional<Schedule> chosen = choose(view, target);
              if (!chosen) return;
              offer([&](ScheduleFields& fields) { chosen->members(fields); });
              if constexpr (!std::is_null_pointer_v<decltype(vary)>)
                if (with_others)
                  for (Schedule other : vary(view, target, *chosen))
                    offer([&](ScheduleFields& fields) { other.members(fields); });
            },
            [](const KernelView& view, KernelBuilder& kernel, ScheduleFields& fields) -> Launch {
              Schedule schedule = blank<Schedule>(view);
              schedule.members(fields);
              fields.expect_no_more();
              return emit(view, kernel, schedule);
            }};
  }

  /// The chosen schedule and, if asked for, the others. There is none where the algorithm does not apply.
  std::vector<mlir::DictionaryAttr> schedules(const KernelView& view, const Target& target,
                                              bool with_others) const {
    std::vector<mlir::DictionaryAttr> all;
    propose(view, target, with_others, [&](llvm::function_ref<void(ScheduleFields&)> members) {
      ScheduleFields fields(view.op->getContext());
      std::string own(name);
      fields("algorithm", own);
      members(fields);
      if (!llvm::is_contained(all, fields.attribute())) all.push_back(fields.attribute());
    });
    return all;
  }

  std::string_view name;
  void (*propose)(const KernelView&, const Target&, bool with_others, Offer);
  Launch (*write)(const KernelView&, KernelBuilder&, ScheduleFields&);

 private:
  template <class Schedule>
  static Schedule blank(const KernelView& view) {
    if constexpr (std::is_aggregate_v<Schedule>)
      return {};
    else
      return Schedule(view);
  }
};

/// Gives a kernel the schedule of the first algorithm that applies.
template <class Launch>
void configure_with(const std::vector<const Algorithm<Launch>*>& algorithms, const KernelView& view,
                    const Target& target) {
  ir::KernelOp op = view.op;
  for (const Algorithm<Launch>* algorithm : algorithms)
    if (const auto chosen = algorithm->schedules(view, target, /*with_others=*/false); !chosen.empty())
      return op.setScheduleAttr(chosen[0]);
  ir::internal_error("no algorithm applies to a kernel");
}

/// Writes a kernel's code by its schedule.
template <class Launch>
Launch emit_with(const std::vector<const Algorithm<Launch>*>& algorithms, const KernelView& view,
                 KernelBuilder& kernel) {
  ScheduleFields fields(view.op);
  std::string name;
  fields("algorithm", name);
  for (const Algorithm<Launch>* algorithm : algorithms)
    if (algorithm->name == name) return algorithm->write(view, kernel, fields);
  ir::fail_at(view.op->getLoc(), "the target has no algorithm '{}' for this kind of kernel", name);
}

/// The attribute of a kernel's function that says its schedule in words, for reports.
inline constexpr llvm::StringLiteral schedule_marker = "weft.schedule";

template <class... Args>
void note_schedule(KernelBuilder& kernel, fmt::format_string<Args...> format, Args&&... args) {
  kernel.function()->setAttr(
      schedule_marker, kernel.builder().getStringAttr(fmt::format(format, std::forward<Args>(args)...)));
}

}  // namespace weft::codegen
