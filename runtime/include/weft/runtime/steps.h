#pragma once

// Walks over step lists, const or not.

#include <span>
#include <variant>

#include "weft/runtime/artifact.h"

namespace weft::artifact {

/// Joins lambdas into one visitor.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

/// Calls `visit(step, depth)` on each step, and then on the steps inside it. Loops and branches add depth.
void for_each_step(auto& steps, const auto& visit, int depth = 0) {
  for (auto& step : steps) {
    visit(step, depth);
    if (auto* loop = std::get_if<Loop>(&step.action)) for_each_step(loop->body, visit, depth + 1);
    if (auto* branch = std::get_if<Branch>(&step.action)) {
      for_each_step(branch->if_true, visit, depth + 1);
      for_each_step(branch->if_false, visit, depth + 1);
    }
    if (auto* choice = std::get_if<Choice>(&step.action)) {
      for_each_step(choice->preferred, visit, depth);
      for_each_step(choice->fallback, visit, depth);
    }
  }
}

/// Calls `visit(operand)` on the step's own operands.
void for_each_operand(auto& step, const auto& visit) {
  if (auto* launch = std::get_if<Launch>(&step.action))
    for (auto& operand : launch->operands) visit(operand);
  if (auto* call = std::get_if<Call>(&step.action))
    for (auto* tensors : {&call->inputs, &call->results})
      for (auto& tensor : *tensors) visit(tensor.operand);
  if (auto* copy = std::get_if<Copy>(&step.action)) {
    visit(copy->from);
    visit(copy->to);
  }
  if (auto* loop = std::get_if<Loop>(&step.action)) visit(loop->condition);
  if (auto* branch = std::get_if<Branch>(&step.action)) visit(branch->condition);
  if (auto* exchange = std::get_if<Exchange>(&step.action)) {
    visit(exchange->input);
    visit(exchange->result);
  }
}

/// Whether there is an exchange among the steps, at any depth.
inline bool has_exchanges(std::span<const Step> steps) {
  bool found = false;
  for_each_step(steps,
                [&](const Step& step, int) { found |= std::holds_alternative<Exchange>(step.action); });
  return found;
}

/// Whether there is one that sends something.
inline bool involves_others(std::span<const Step> steps) {
  bool found = false;
  for_each_step(steps, [&](const Step& step, int) {
    const auto* exchange = std::get_if<Exchange>(&step.action);
    found |= exchange != nullptr && exchange->kind != Exchange::Kind::membership;
  });
  return found;
}

}  // namespace weft::artifact
