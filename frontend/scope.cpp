#include "weft/scope.h"

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "scope_state.h"
#include "weft/ops/axes.h"
#include "weft/runtime/fail.h"

namespace weft {
namespace {

struct ModuleCall {
  std::string path;
  Location where;
  const void* module;
  ModuleScope::OnRead on_read;
};
thread_local std::vector<ModuleCall> module_calls;
thread_local const detail::ImportedNode* imported_node = nullptr;

}  // namespace

std::optional<detail::OpenScope>& detail::open_scope() {
  thread_local std::optional<OpenScope> scope;
  return scope;
}

std::string_view detail::module_path() {
  return module_calls.empty() ? std::string_view() : module_calls.back().path;
}

void detail::tell_module_of(const Scope& read, const Variable& variable) {
  if (imported_node == nullptr && !module_calls.empty() && module_calls.back().on_read)
    module_calls.back().on_read(read, variable);
}

detail::ImportedNode::ImportedNode(std::string_view file, std::string_view name)
    : file(file), name(name), outer_(std::exchange(imported_node, this)) {}

detail::ImportedNode::~ImportedNode() { imported_node = outer_; }

const detail::ImportedNode* detail::ImportedNode::current() { return imported_node; }

Scope::Scope(std::string_view name, Location where) : is_outermost_(!detail::open_scope()) {
  if (is_outermost_) detail::open_scope() = {name, where};
}

Scope::~Scope() {
  if (is_outermost_) detail::open_scope().reset();
}

std::string Scope::label(std::string_view message) const {
  return fmt::format("{}: {}", detail::open_scope().value_or(detail::OpenScope{"weft"}).name, message);
}

void Scope::fail(std::string_view message) const {
  if (imported_node != nullptr) weft::fail("{}", message);
  const Location where = detail::open_scope().value_or(detail::OpenScope{}).where;
  const std::string_view path = detail::module_path();
  weft::fail("{}:{}{}: {}", std::filesystem::path(where.file_name()).filename().string(), where.line(),
             path.empty() ? "" : fmt::format(" ({})", path), label(message));
}

int64_t Scope::axis(const TensorType& type, int64_t axis) const {
  const int64_t rank = std::ssize(type.shape);
  if (axis < -rank || axis >= rank) fail(fmt::format("{} has no axis {}", to_string(type), axis));
  return axis < 0 ? axis + rank : axis;
}

std::vector<int64_t> Axes::resolve(const Scope& scope, const TensorType& type) const {
  std::vector<int64_t> axes(type.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (!list_) return axes;
  axes.clear();
  for (int64_t axis : *list_) axes.push_back(scope.axis(type, axis));
  std::sort(axes.begin(), axes.end());
  if (const auto twice = std::adjacent_find(axes.begin(), axes.end()); twice != axes.end())
    scope.fail(fmt::format("axis {} of {} is named twice", *twice, to_string(type)));
  return axes;
}

ModuleScope::ModuleScope(std::string path, Location call, const void* module, OnRead on_read) {
  module_calls.push_back({std::move(path), call, module, std::move(on_read)});
}

ModuleScope::~ModuleScope() { module_calls.pop_back(); }

Location ModuleScope::call(Location here) { return module_calls.empty() ? here : module_calls.back().where; }

std::vector<const void*> ModuleScope::modules() {
  std::vector<const void*> all;
  for (const ModuleCall& each : module_calls)
    if (each.module != nullptr) all.push_back(each.module);
  return all;
}

}  // namespace weft
