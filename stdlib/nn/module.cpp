#include "weft/nn/module.h"

#include <cxxabi.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <typeinfo>

#include "weft/runtime/fail.h"

namespace weft::nn {
namespace {

thread_local DType dtype_of_new_layers = f32;

std::string joined(const std::string& path, const std::string& name) {
  return path.empty() ? name : path + "." + name;
}

/// Without its namespaces and template arguments.
std::string class_name(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  std::string name = text ? text.get() : type.name();
  name = name.substr(0, name.find('<'));
  return name.substr(name.rfind(':') + 1);
}

std::string title_of(const std::string& kind, const Module& module) {
  return kind.empty() ? class_name(typeid(module)) : kind;
}

std::string with_commas(int64_t number) {
  std::string text = std::to_string(number);
  for (int64_t at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(at, ",");
  return text;
}

}  // namespace

DType default_dtype() { return dtype_of_new_layers; }

DefaultDType::DefaultDType(DType dtype) : outer_(dtype_of_new_layers) {
  if (!is_float(dtype)) fail("DefaultDType: expected a float type, found {}", name_of(dtype));
  dtype_of_new_layers = dtype;
}

DefaultDType::~DefaultDType() { dtype_of_new_layers = outer_; }

struct Module::Node : std::enable_shared_from_this<Node> {
  struct Member {
    std::string name;
    Variable variable;
    bool is_parameter;
    /// Whether it was made here, and so is labelled by this module's path.
    bool is_own = true;
    Saved saved = Saved::always;
  };
  struct Child {
    std::string name, kind;
    std::shared_ptr<Node> node;
  };

  std::string kind, path;
  std::weak_ptr<Node> parent;
  Mode training{true}, synchronized{false}, is_current{true};
  bool is_mode_set = false;
  std::vector<Member> members;
  std::vector<Child> children;
  std::vector<std::weak_ptr<Node>> borrowed;  // weak, since one may be an ancestor
  std::vector<Variable> borrowed_variables;
  std::optional<LinearMap> linear;
  std::shared_ptr<const Layer> adapter;

  /// Whether `accepts` holds for this module, or for one that it owns or borrows at any depth.
  bool reaches(const std::function<bool(const Node&)>& accepts) const {
    std::set<const Node*> seen{this};
    for (std::vector<const Node*> pending{this}; !pending.empty();) {
      const Node* node = pending.back();
      pending.pop_back();
      if (accepts(*node)) return true;
      const auto add = [&](const Node* next) {
        if (next != nullptr && seen.insert(next).second) pending.push_back(next);
      };
      for (const Child& child : node->children) add(child.node.get());
      for (const std::weak_ptr<Node>& other : node->borrowed) add(other.lock().get());
    }
    return false;
  }

  bool holds(const Node& other) const {
    for (auto above = other.parent.lock(); above; above = above->parent.lock())
      if (above.get() == this) return true;
    return reaches([&](const Node& node) { return &node == &other; });
  }

  bool holds(const Variable& variable) const {
    const auto is_it = [&](const Variable& other) { return other.is(variable); };
    return reaches([&](const Node& node) {
      return std::ranges::any_of(node.members, is_it, &Member::variable) ||
             std::ranges::any_of(node.borrowed_variables, is_it);
    });
  }

  bool has_variables() const {
    return std::ranges::any_of(members, [](const Member& each) { return each.saved != Saved::never; }) ||
           std::ranges::any_of(children, [](const Child& child) { return child.node->has_variables(); });
  }

  /// Whether a module or a variable may be used here: no module is being called, or it belongs to one that
  /// is. One that is being called but belongs to none of its own callers, as a function may, counts for
  /// nothing.
  static bool is_accounted_for(const auto& part) {
    std::vector<const Node*> owners;
    const auto is_held = [&](const auto& each) {
      return owners.empty() || std::any_of(owners.rbegin(), owners.rend(),
                                           [&](const Node* owner) { return owner->holds(each); });
    };
    for (const void* module : ModuleScope::modules())
      if (const auto* caller = static_cast<const Node*>(module); is_held(*caller)) owners.push_back(caller);
    return is_held(part);
  }

  void expect_accounted_for(const std::string& title, Location call) const {
    if (is_accounted_for(*this)) return;
    Scope(title, call)
        .fail(
            "the module that calls this one does not own it, so it would be neither trained nor saved, and "
            "eval() would not reach it; add it with child(\"name\", module) or to a ModuleList, or say "
            "borrow(module) if it belongs elsewhere");
  }

  /// Calls `action` with this module and each below it, and their paths from here.
  void visit(const std::function<void(const std::string&, Node&)>& action, const std::string& prefix = {}) {
    action(prefix, *this);
    for (const Child& child : children) child.node->visit(action, joined(prefix, child.name));
  }

  NamedVariables variables(bool parameters) {
    NamedVariables all;
    std::set<const void*> seen;
    visit([&](const std::string& prefix, const Node& node) {
      for (const Member& member : node.members)
        if (member.is_parameter == parameters && seen.insert(member.variable.identity()).second)
          all.emplace_back(joined(prefix, member.name), member.variable);
    });
    return all;
  }

  void move_to(const std::string& new_path) {
    path = new_path;
    for (const Member& member : members)
      if (member.is_own) member.variable.rename(joined(path, member.name));
    for (const Child& child : children)
      if (child.node->parent.lock().get() == this) child.node->move_to(joined(path, child.name));
  }

  void outdate_traces() { std::exchange(is_current, Mode(true)).set(false); }

  void expect_new(const std::string& name) const {
    if (name.empty() || name.find('.') != std::string::npos)
      fail("a part of a module needs a name without a dot, found '{}'", name);
    if (std::ranges::count(members, name, &Member::name) + std::ranges::count(children, name, &Child::name) >
        0)
      fail("a module has two parts named '{}'", name);
  }

  Variable add(Member member) {
    expect_new(member.name);
    if (member.is_parameter && !is_float(member.variable.dtype()))
      fail("the parameter '{}' is {}, but must be floats", member.name, to_string(member.variable.type()));
    return members.emplace_back(std::move(member)).variable;
  }

  using Rows = std::vector<std::array<std::string, 3>>;
  void describe(const std::string& title, size_t depth, Rows& rows) {
    std::vector<std::string> own;
    for (const Member& member : members)
      if (member.is_parameter)
        own.push_back(fmt::format("{} {}{}{}", member.name, to_string(member.variable.type()),
                                  member.is_own ? "" : " (tied)",
                                  member.variable.trainable() ? "" : " (frozen)"));
    int64_t count = 0;
    for (const auto& [name, variable] : variables(true)) count += variable.type().size();
    rows.push_back({std::string(2 * depth, ' ') + title, count > 0 ? with_commas(count) : "",
                    fmt::to_string(fmt::join(own, ", "))});
    for (const Child& child : children) child.node->describe(child.name + ": " + child.kind, depth + 1, rows);
  }
};

Module::Module(std::string kind) : node_(std::make_shared<Node>()) { node_->kind = std::move(kind); }

Module& Module::operator=(const Module& other) {
  if (this == &other || node_ == other.node_) return *this;
  if (!node_->parent.expired())
    fail(
        "'{0}' is part of a module, which would not see this assignment; assign the result of that module's "
        "replace()",
        path());
  node_->outdate_traces();
  node_ = other.node_;
  return *this;
}

std::vector<Variable> Module::parameters() const {
  std::vector<Variable> all;
  for (const auto& [name, variable] : named_parameters()) all.push_back(variable);
  return all;
}

Module::NamedVariables Module::named_parameters() const { return node_->variables(true); }

Module::NamedVariables Module::named_buffers() const { return node_->variables(false); }

std::vector<std::pair<std::string, Module>> Module::named_modules() const {
  std::vector<std::pair<std::string, Module>> all;
  node_->visit([&](const std::string& path, Node& node) {
    all.emplace_back(path, *this).second.node_ = node.shared_from_this();
  });
  return all;
}

void Module::freeze(bool is_frozen) const {
  for (const Variable& parameter : parameters()) parameter.set_trainable(!is_frozen);
}

void Module::train(bool is_training) const {
  node_->visit([&](const std::string&, Node& node) {
    node.training.set(is_training);
    node.is_mode_set = true;
  });
}

bool Module::is_training() const {
  const std::string title = title_of(kind(), *this);
  node_->expect_accounted_for(title, ModuleScope::call());
  if (!node_->is_mode_set)
    ModuleScope::forbid_saving_unless_training(
        title +
        " is in training mode, as a new module is, but the graph trains nothing, so it is not saved; call "
        "eval() on the model before you build the graph, or train() if that mode is meant");
  return node_->training.get();
}

void Module::synchronize_batch_norms(bool is_on) const {
  node_->visit([&](const std::string&, const Node& node) { node.synchronized.set(is_on); });
}

bool Module::synchronizes_batch_norms() const { return node_->synchronized.get(); }

State Module::state() const {
  return State::live([root = node_] {
    State state;
    root->visit([&](const std::string& prefix, const Node& node) {
      for (const Node::Member& member : node.members)
        if (member.saved != Saved::never)
          state.add(joined(prefix, member.name), member.variable, member.saved == Saved::always);
    });
    return state;
  });
}

std::string Module::summary() const {
  Node::Rows rows;
  node_->describe(title_of(kind(), *this), 0, rows);
  size_t title_width = 0;
  for (const auto& row : rows) title_width = std::max(title_width, row[0].size());
  std::string text;
  for (const auto& [title, count, own] : rows) {
    const std::string line =
        fmt::format("{:{}}  {:>{}}  {}", title, title_width, count, rows[0][1].size() + 1, own);
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  int64_t count = 0, frozen = 0, bytes = 0;
  for (const Variable& parameter : parameters()) {
    const int64_t size = parameter.type().size();
    count += size;
    frozen += parameter.trainable() ? 0 : size;
    bytes += size * size_of(parameter.dtype());
  }
  return text + fmt::format("{} parameters, {} frozen, {:.1f} MB\n", with_commas(count), with_commas(frozen),
                            bytes / 1e6);
}

const std::string& Module::path() const { return node_->path; }

const std::string& Module::kind() const { return node_->kind; }

Variable Module::parameter(const std::string& name, const Tensor& initial) const {
  return node_->add({name, Variable(joined(path(), name), initial), true});
}

Variable Module::parameter(const std::string& name, const Variable& shared) const {
  return node_->add({name, shared, true, false});
}

Variable Module::own(const std::string& name, const Variable& variable, Saved saved) const {
  variable.rename(joined(path(), name));
  return node_->add({name, variable, variable.trainable(), true, saved});
}

Variable Module::buffer(const std::string& name, const Tensor& initial, Saved saved) const {
  return node_->add(
      {name, Variable(joined(path(), name), initial, {.trainable = false}), false, true, saved});
}

Variable Module::borrow(const Variable& variable) const {
  if (!node_->holds(variable)) node_->borrowed_variables.push_back(variable);
  return variable;
}

void Module::note_borrowed(const Module& module) const {
  if (node_->holds(*module.node_)) return;
  std::erase_if(node_->borrowed, [](const std::weak_ptr<Node>& other) { return other.expired(); });
  node_->borrowed.push_back(module.node_);
}

ModuleScope Module::enter(const Operand& input) const { return enter(input, {}); }

ModuleScope Module::enter(const Operand& input, ModuleScope::OnRead on_read) const {
  watch_children();
  if (node_->has_variables()) node_->expect_accounted_for(title_of(kind(), *this), input.location());
  return {path(), input.location(), node_.get(), std::move(on_read)};
}

void Module::watch_children() const { node_->is_current.get(); }

size_t Module::position_of(const std::string& name) const {
  const auto found = std::ranges::find(node_->children, name, &Node::Child::name);
  if (found == node_->children.end()) fail("the module has no child named '{}'", name);
  return found - node_->children.begin();
}

void Module::adopt(const std::string& name, const Module& module, bool replaces) const {
  module.node_->visit([&](const std::string&, const Node& node) {
    if (&node == node_.get()) fail("a module cannot contain itself, as '{}' would", name);
  });
  const Node::Child child{name, title_of(module.kind(), module), module.node_};
  if (replaces) {
    const auto old = std::exchange(node_->children[position_of(name)], child).node;
    if (old->parent.lock() == node_) old->parent.reset();
  } else {
    node_->expect_new(name);
    node_->children.push_back(child);
  }
  node_->outdate_traces();
  if (!module.node_->parent.expired()) return;
  module.node_->parent = node_;
  module.node_->move_to(joined(path(), name));
}

void Module::declare_linear(const LinearMap& map) const { node_->linear = map; }

const std::optional<Module::LinearMap>& Module::linear_map() const { return node_->linear; }

bool Module::is_adapted() const {
  watch_children();
  return node_->adapter != nullptr;
}

void Module::replace_weight(const Variable& weight) const {
  std::ranges::find(node_->members, "weight", &Node::Member::name)->variable = weight;
  if (const std::optional<LinearMap>& map = node_->linear) map->use_weight(weight);
  node_->outdate_traces();
}

void Module::set_adapter(std::shared_ptr<const Layer> adapter) const {
  if (adapter) {
    adopt("lora", *adapter);
    adapter->node_->visit([&](const std::string&, Node& node) {
      node.training.set(node_->training.get());
      node.is_mode_set = node_->is_mode_set;
    });
  } else {
    node_->children.erase(node_->children.begin() + position_of("lora"));
    node_->outdate_traces();
  }
  node_->adapter = std::move(adapter);
}

Value Layer::operator()(const Operand& x) const {
  const Value input = x.value();
  // Its only argument has been read, so any other variable is a member or a capture.
  const ModuleScope scope = enter(x, [](const Scope& read, const Variable& variable) {
    if (variable.trainable() && is_float(variable.dtype()) && !Node::is_accounted_for(variable))
      read.fail(fmt::format(
          "the layer reads the trainable variable '{}' and does not own it, so it would be neither trained "
          "nor saved; make it with parameter(\"name\", ...), or say borrow(variable) if it belongs elsewhere",
          variable.name()));
  });
  const Value result = forward(input);
  return node_->adapter ? result + cast((*node_->adapter)(x), result.dtype()) : result;
}

Value Lambda::forward(Value x) const {
  if (kind() == "Lambda") return function_(x);  // its ops point at the function's own lines
  const Scope scope(kind(), ModuleScope::call());
  return function_(x);
}

}  // namespace weft::nn
