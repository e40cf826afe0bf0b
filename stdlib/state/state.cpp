#include "weft/state.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "weft/host.h"
#include "weft/io.h"
#include "weft/printable.h"
#include "weft/runtime/fail.h"

namespace weft {
namespace {

bool converts(const TensorType& from, const TensorType& to) {
  return from.shape == to.shape && (from.dtype == to.dtype || (is_float(from.dtype) && is_float(to.dtype)));
}

Tensor converted(const Tensor& tensor, DType dtype) {
  return tensor.dtype() == dtype ? tensor : tensor.to(dtype);
}

/// Whether a conversion has taken a finite number out of range.
bool has_overflowed(const Tensor& from, const Tensor& to) {
  if (from.dtype() == to.dtype() || size_of(to.dtype()) > size_of(from.dtype())) return false;
  for (int64_t i = 0; i < to.size(); ++i)
    if (!std::isfinite(to.get(i).as<double>()) && std::isfinite(from.get(i).as<double>())) return true;
  return false;
}

std::string joined(const std::string& prefix, const std::string& name) {
  return prefix + (prefix.empty() || name.empty() ? "" : ".") + name;
}

std::string listed(std::string_view heading, const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) text += fmt::format("\n  {}: {}", heading, printable(item));
  return text;
}

/// The names in a checkpoint start with that of their part, which is easily left out when one part is loaded.
std::string hint_at_prefix(const LoadResult& result) {
  if (result.missing.empty()) return "";
  const std::string ending = "." + result.missing[0];
  const auto longer =
      std::ranges::find_if(result.extra, [&](const auto& name) { return name.ends_with(ending); });
  if (longer == result.extra.end()) return "";
  return fmt::format(
      "\nTo load one part of several, name it, as in State{{{{\"{}\", part}}}}, and pass {{.strict = "
      "false}}.",
      printable(longer->substr(0, longer->size() - ending.size())));
}

}  // namespace

State::State(std::initializer_list<std::pair<std::string, State>> parts) {
  for (const auto& [prefix, part] : parts) add(prefix, part);
}

State State::live(std::function<State()> current, Adapter adapter) {
  State state;
  state.slots_.push_back({.part = std::move(current), .adapter = std::move(adapter)});
  return state;
}

void State::add(std::string name, Variable variable, bool required) {
  slots_.push_back({.name = std::move(name), .variable = std::move(variable), .required = required});
}

void State::add(std::string name, Getter get, Setter set) {
  slots_.push_back({.name = std::move(name), .get = std::move(get), .set = std::move(set)});
}

void State::add(const std::string& prefix, const State& part) {
  slots_.push_back({.name = prefix, .part = [part] { return part; }});
}

void State::collect(const std::string& prefix, std::vector<Slot>& all) const {
  for (const Slot& slot : slots_) {
    const std::string name = joined(prefix, slot.name);
    if (slot.part)
      slot.part().collect(name, all);
    else
      all.emplace_back(slot).name = name;
  }
}

void State::adapt(const std::string& prefix, TensorMap& tensors) const {
  for (const Slot& slot : slots_) {
    if (!slot.part) continue;
    const std::string name = joined(prefix, slot.name), start = name.empty() ? name : name + ".";
    if (slot.adapter) {
      TensorMap own;
      for (auto each = tensors.lower_bound(start); each != tensors.end() && each->first.starts_with(start);
           each = tensors.erase(each))
        own.emplace(each->first.substr(start.size()), each->second);
      slot.adapter(own);
      for (const auto& [key, tensor] : own) tensors.emplace(start + key, tensor);
    }
    slot.part().adapt(name, tensors);
  }
}

std::vector<State::Slot> State::slots() const {
  std::vector<Slot> all;
  collect("", all);
  for (std::set<std::string_view> names; const Slot& slot : all)
    if (!names.insert(slot.name).second) fail("State: two slots are named '{}'", slot.name);
  return all;
}

TensorMap State::view() const {
  TensorMap tensors;
  for (const Slot& slot : slots()) tensors[slot.name] = slot.variable ? slot.variable->storage() : slot.get();
  return tensors;
}

TensorMap State::read() const {
  TensorMap tensors;
  for (const Slot& slot : slots())
    tensors[slot.name] = slot.variable ? slot.variable->value() : slot.get().clone();
  return tensors;
}

LoadResult State::load(TensorMap tensors, const LoadStateOptions& options) const {
  struct Change {
    const Slot* slot;
    Tensor next, before;
  };
  adapt("", tensors);
  const std::vector<Slot> all = slots();
  std::vector<Change> on_host;
  std::map<const void*, Change> of_variables;
  std::set<const void*> named;
  std::set<std::string_view> known;
  for (const Slot& slot : all) {
    known.insert(slot.name);
    if (slot.variable && tensors.contains(slot.name)) named.insert(slot.variable->identity());
  }

  LoadResult result;
  std::vector<std::string> misshapen, too_large, conflicting;
  for (const Slot& slot : all) {
    const auto given = tensors.find(slot.name);
    if (given == tensors.end()) {
      const bool has_other_name = slot.variable && named.contains(slot.variable->identity());
      if (slot.required && !has_other_name) result.missing.push_back(slot.name);
      continue;
    }
    const Tensor before = slot.variable ? Tensor() : slot.get().clone();
    const TensorType& type = slot.variable ? slot.variable->type() : before.type();
    if (!converts(given->second.type(), type)) {
      misshapen.push_back(fmt::format("{} is {}, but must be {}", slot.name, to_string(given->second.type()),
                                      to_string(type)));
      continue;
    }
    const Change change{&slot, converted(given->second, type.dtype), before};
    if (has_overflowed(given->second, change.next))
      too_large.push_back(fmt::format("{} has a number that {} cannot hold", slot.name, name_of(type.dtype)));
    if (!slot.variable) {
      on_host.push_back(change);
    } else if (const auto [first, is_new] = of_variables.emplace(slot.variable->identity(), change);
               !is_new && !std::ranges::equal(first->second.next.raw_span(), change.next.raw_span())) {
      conflicting.push_back(
          fmt::format("{} and {} are tied, but differ", first->second.slot->name, slot.name));
    }
  }
  for (const auto& [name, tensor] : tensors)
    if (!known.contains(name)) result.extra.push_back(name);

  std::string faults =
      options.strict ? listed("missing", result.missing) + listed("extra", result.extra) : "";
  faults +=
      listed("misshapen", misshapen) + listed("too large", too_large) + listed("conflicting", conflicting);
  if (!faults.empty())
    fail("the state does not match, so nothing was loaded:{}{}", faults, hint_at_prefix(result));

  // Only a setter can still refuse, so those go first.
  for (size_t done = 0; done < on_host.size(); ++done) {
    try {
      on_host[done].slot->set(on_host[done].next);
    } catch (const std::exception& error) {
      for (size_t i = done; i-- > 0;) on_host[i].slot->set(on_host[i].before);
      fail("the state does not match, so nothing was loaded:\n  refused: {}: {}", on_host[done].slot->name,
           error.what());
    }
  }
  for (const auto& [identity, change] : of_variables)
    if (const auto& variable = change.slot->variable) variable->set(change.next);
  return result;
}

void State::save_file(const std::filesystem::path& path) const {
  expect_outside_jit("saving a state");
  save_safetensors(path, view());
}

LoadResult State::load_file(const std::filesystem::path& path, const LoadStateOptions& options) const {
  std::set<std::string> known;
  for (const Slot& slot : slots()) known.insert(slot.name);
  std::vector<std::string> unread;
  TensorMap tensors = load_safetensors_if(path, [&](const std::string& name, bool is_readable) {
    const bool is_wanted = is_readable || options.strict || known.contains(name);
    if (!is_wanted) unread.push_back(name);
    return is_wanted;
  });
  try {
    LoadResult result = load(std::move(tensors), options);
    result.extra.insert(result.extra.end(), unread.begin(), unread.end());
    return result;
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

}  // namespace weft
