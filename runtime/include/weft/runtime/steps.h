#pragma once

// Walks over step lists, const or not.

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

/// Calls `visit(step, depth)` on each step, and then on the steps inside it.
void for_each_step(auto& steps, const auto& visit, int depth = 0) {
  for (auto& step : steps) {
    visit(step, depth);
    if (auto* loop = std::get_if<Loop>(&step.action)) for_each_step(loop->body, visit, depth + 1);
    if (auto* branch = std::get_if<Branch>(&step.action)) {
      for_each_step(branch->if_true, visit, depth + 1);
      for_each_step(branch->if_false, visit, depth + 1);
    }
  }
}

/// Calls `visit(operand)` on the step's own operands.
void for_each_operand(auto& step, const auto& visit) {
  if (auto* launch = std::get_if<Launch>(&step.action))
    for (auto& operand : launch->operands) visit(operand);
  if (auto* gemm = std::get_if<Gemm>(&step.action))
    for (auto* operand : {&gemm->lhs, &gemm->rhs, &gemm->result}) visit(*operand);
  if (auto* copy = std::get_if<Copy>(&step.action)) {
    visit(copy->from);
    visit(copy->to);
  }
  if (auto* loop = std::get_if<Loop>(&step.action)) visit(loop->condition);
  if (auto* branch = std::get_if<Branch>(&step.action)) visit(branch->condition);
}

}  // namespace weft::artifact
