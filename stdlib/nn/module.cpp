#include "weft/nn/module.h"

#include <functional>
#include <set>

namespace weft::nn {
namespace {

std::string joined(const std::string& path, const std::string& name) {
  return path.empty() ? name : path + "." + name;
}

}  // namespace

struct Module::State {
  std::string path;
  Mode training{true};
  std::vector<std::pair<std::string, Variable>> parameters;
  std::vector<std::pair<std::string, std::shared_ptr<State>>> children;

  void visit(const std::function<void(State&)>& action) {
    action(*this);
    for (const auto& [name, state] : children) state->visit(action);
  }

  void move_to(const std::string& new_path) {
    path = new_path;
    for (const auto& [name, variable] : parameters) variable.rename(joined(path, name));
    for (const auto& [name, state] : children) state->move_to(joined(path, name));
  }
};

Module::Module() : state_(std::make_shared<State>()) {}

std::vector<Variable> Module::parameters() const {
  std::vector<Variable> all;
  std::set<const void*> seen;
  state_->visit([&](State& state) {
    for (const auto& [name, variable] : state.parameters)
      if (seen.insert(variable.identity()).second) all.push_back(variable);
  });
  return all;
}

void Module::train(bool is_training) const {
  state_->visit([&](State& state) { state.training.set(is_training); });
}

bool Module::is_training() const { return state_->training.get(); }

const std::string& Module::path() const { return state_->path; }

Variable Module::parameter(const std::string& name, const Tensor& initial) const {
  return state_->parameters.emplace_back(name, Variable(joined(path(), name), initial)).second;
}

void Module::adopt(const std::string& name, const Module& module) const {
  state_->children.emplace_back(name, module.state_);
  module.state_->move_to(joined(path(), name));
}

Value Layer::operator()(const Operand& x) const {
  const Value input = x.value();
  const ModuleScope scope(path(), x.location());
  return forward(input);
}

}  // namespace weft::nn
