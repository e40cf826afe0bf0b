#include "execute/selection.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "weft/runtime/artifact.h"
#include "weft/runtime/fail.h"

namespace weft {
namespace {

std::string_view name_of(const Port& port, size_t axis) {
  return axis < port.axes.size() ? std::string_view(port.axes[axis]) : "";
}

/// The first input, and its axis, with this name.
std::optional<std::pair<size_t, size_t>> find_axis(const Signature& entry, std::string_view name) {
  for (size_t input = 0; input < entry.inputs.size(); ++input)
    for (size_t axis = 0; axis < entry.inputs[input].axes.size(); ++axis)
      if (entry.inputs[input].axes[axis] == name) return std::pair(input, axis);
  return std::nullopt;
}

/// The elements of the inputs for one row of the batch.
double row_size(const Signature& entry) {
  double size = 0;
  for (const Port& port : entry.inputs)
    size += static_cast<double>(port.type.size()) /
            (std::ranges::count(port.axes, batch_axis) > 0 ? batch_of(entry) : 1);
  return size;
}

bool differ_only_in_batch(const Signature& a, const Signature& b) {
  const auto alike = [&](const Port& x, const Port& y) {
    for (size_t axis = 0; axis < x.type.shape.size(); ++axis)
      if (x.type.shape[axis] != y.type.shape[axis] && !artifact::splits(a, name_of(x, axis))) return false;
    return true;
  };
  return a.name == b.name && std::ranges::equal(a.inputs, b.inputs, alike) &&
         std::ranges::equal(a.outputs, b.outputs, alike);
}

std::string describe(const TensorView& view) {
  return fmt::format("{}{}", weft::name_of(view.dtype), to_string(view.shape));
}

void expect_count(const Signature& entry, std::string_view kind, const std::vector<Port>& ports,
                  size_t found) {
  if (found == ports.size()) return;
  std::vector<std::string> list;
  list.reserve(ports.size());
  for (const Port& port : ports) list.push_back(port.name + ": " + to_string(port.type));
  fail("{}: expected {} {}{} ({}), found {}", entry.name, ports.size(), kind, ports.size() == 1 ? "" : "s",
       fmt::join(list, ", "), found);
}

}  // namespace

int64_t batch_of(const Signature& entry) {
  const auto place = find_axis(entry, batch_axis);
  return place && artifact::splits(entry) ? entry.inputs[place->first].type.shape[place->second] : 1;
}

Selection::Selection(const Executable& executable, size_t first, Views inputs)
    : programs_(artifact::contents(executable).entries),
      entries_(executable.entries()),
      inputs_(inputs),
      chosen_(entries_.size()) {
  expect_count(entries_[first], "input", entries_[first].inputs, inputs.size());
  for (size_t i = first; i < entries_.size(); ++i)
    if ((i == first || entries_[i].name == entries_[first].name) && takes(entries_[i]) &&
        (chosen_ == entries_.size() || row_size(entries_[i]) < row_size(entry())))
      chosen_ = i;
  if (chosen_ == entries_.size()) refuse(first, programs_[first].split_refusal);
  if (const auto place = find_axis(entry(), batch_axis); place && artifact::splits(entry()))
    rows_ = inputs[place->first].shape[place->second];
  for (const Bound& bound : entry().bounds)
    if (const auto place = find_axis(entry(), bound.axis))
      lengths_[given_++] = inputs[place->first].shape[place->second];
}

bool Selection::takes(const Signature& entry) const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Port& port = entry.inputs[i];
    if (inputs_[i].dtype != port.type.dtype || inputs_[i].shape.size() != port.type.shape.size())
      return false;
    for (size_t axis = 0; axis < port.type.shape.size(); ++axis) {
      const int64_t given = inputs_[i].shape[axis], own = port.type.shape[axis];
      const std::string_view name = name_of(port, axis);
      const auto leader = name.empty() ? std::nullopt : find_axis(entry, name);
      const Bound* bound = artifact::find_bound(entry, name);
      if (leader ? given < (bound != nullptr ? bound->least : 0) ||
                       given != inputs_[leader->first].shape[leader->second] ||
                       (given > own && !artifact::splits(entry, name))
                 : given != own)
        return false;
    }
  }
  return true;
}

namespace {

double room_in(const Signature& entry) {
  double room = 0;
  for (const Port& port : entry.inputs) room += static_cast<double>(port.type.size());
  return room;
}

/// Why the sizes of the inputs do not fit the entry's bounds, if they do not.
std::optional<std::string> misfit_of(const Signature& entry, std::span<const TensorView> inputs) {
  std::map<std::string_view, std::pair<size_t, int64_t>> seen;
  for (size_t i = 0; i < std::min(inputs.size(), entry.inputs.size()); ++i) {
    const Port& port = entry.inputs[i];
    for (size_t axis = 0; axis < port.axes.size() && inputs[i].shape.size() == port.axes.size(); ++axis) {
      const Bound* bound = artifact::find_bound(entry, port.axes[axis]);
      if (bound == nullptr) continue;
      const int64_t size = inputs[i].shape[axis];
      if (size < bound->least || size > bound->most)
        return fmt::format("'{}' is {} in '{}', but must be from {} to {}", bound->axis, size, port.name,
                           bound->least, bound->most);
      const auto [other, known] = seen.try_emplace(bound->axis, i, size).first->second;
      if (known != size)
        return fmt::format("'{}' is {} in '{}', but {} in '{}'", bound->axis, known, entry.inputs[other].name,
                           size, port.name);
    }
  }
  return std::nullopt;
}

}  // namespace

void Selection::refuse(size_t first, std::string_view split_refusal) const {
  const Signature& model = entries_[first];
  const bool is_fixed = std::ranges::count(entries_, model.name, &Signature::name) == 1 &&
                        std::ranges::all_of(model.inputs, [](const Port& port) { return port.axes.empty(); });
  std::vector<std::string> found;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    found.push_back(describe(inputs_[i]));
    if (const std::string expected = to_string(model.inputs[i].type); is_fixed && found.back() != expected)
      fail("{}: input '{}': expected {}, found {}", model.name, model.inputs[i].name, expected, found.back());
  }
  std::string list;
  size_t widest = first;
  for (size_t i = first; i < entries_.size(); ++i) {
    if (entries_[i].name != model.name) continue;
    list += "\n  " + to_string(entries_[i]);
    if (room_in(entries_[i]) > room_in(entries_[widest])) widest = i;
  }
  if (const std::optional<std::string> cause = misfit_of(entries_[widest], inputs_)) list += "\n" + *cause;
  if (!split_refusal.empty())
    list +=
        fmt::format("\nCompile for this size of the batch, because calls cannot be split: {}", split_refusal);
  fail("{}: no entry takes ({}); there are:{}", model.name, fmt::join(found, ", "), list);
}

int64_t Selection::extent(const Port& port, size_t axis) const {
  const std::string_view name = name_of(port, axis);
  const auto leader = name.empty() ? std::nullopt : find_axis(entry(), name);
  if (leader) return inputs_[leader->first].shape[leader->second];
  for (size_t formula = 0; const Bound& bound : entry().bounds) {
    if (bound.kind != Bound::Kind::derived) continue;
    // Sizes for which it leaves the bound fail a check of the run.
    if (bound.axis == name)
      return std::clamp<int64_t>(artifact::evaluate_formula(programs_[chosen_].formulas[formula], lengths()),
                                 0, bound.most);
    ++formula;
  }
  return port.type.shape[axis];
}

TensorType Selection::type_of(const Port& port) const {
  TensorType type = port.type;
  for (size_t axis = 0; axis < port.axes.size(); ++axis) type.shape[axis] = extent(port, axis);
  return type;
}

void Selection::check_outputs(Views outputs) const {
  expect_count(entry(), "output", entry().outputs, outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Port& port = entry().outputs[i];
    bool fits = outputs[i].dtype == port.type.dtype && outputs[i].shape.size() == port.type.shape.size();
    for (size_t axis = 0; fits && axis < port.type.shape.size(); ++axis)
      fits = outputs[i].shape[axis] == extent(port, axis);
    if (!fits)
      fail("{}: output '{}': expected {}, found {}", entry().name, port.name, to_string(type_of(port)),
           describe(outputs[i]));
  }
}

// A batch that is more than half full is padded; otherwise the largest that is full goes first.
size_t Selection::next(int64_t rows_left) const {
  if (entries_.size() == 1 || !artifact::splits(entry())) return chosen_;
  size_t below = entries_.size(), above = entries_.size();
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (i != chosen_ && !differ_only_in_batch(entries_[i], entry())) continue;
    const int64_t batch = batch_of(entries_[i]);
    if (batch < rows_left && (below == entries_.size() || batch > batch_of(entries_[below]))) below = i;
    if (batch >= rows_left && (above == entries_.size() || batch < batch_of(entries_[above]))) above = i;
  }
  return above < entries_.size() && (below == entries_.size() || 2 * rows_left > batch_of(entries_[above]))
             ? above
             : below;
}

Piece::Piece(const Signature& entry, const Port& port, const TensorView& whole, int64_t first_row,
             int64_t rows)
    : entry_(entry), port_(port), whole_(whole.shape), whole_data_(static_cast<std::byte*>(whole.data)) {
  for (size_t axis = 0; axis < whole_.size(); ++axis) {
    extents_[axis] = is_batch(axis) ? rows : whole_[axis];
    if (is_batch(axis))
      offset_ += first_row * element_count(whole_.subspan(axis + 1)) * size_of(port.type.dtype);
  }
}

bool Piece::is_batch(size_t axis) const { return artifact::splits(entry_, name_of(port_, axis)); }

bool Piece::is_in_place() const {
  int64_t outer = 1;
  for (size_t axis = 0; axis < whole_.size(); outer *= extents_[axis++])
    if (extents_[axis] != port_.type.shape[axis] || (extents_[axis] != whole_[axis] && outer > 1))
      return false;
  return true;
}

bool Piece::has_gaps() const {
  for (size_t axis = 0; axis < whole_.size(); ++axis)
    if (extents_[axis] < port_.type.shape[axis] && !is_batch(axis)) return port_.type.size() > 0;
  return false;
}

// A `std::function` holds two pointers without allocating.
void Piece::pad_into(const Tensor& padded, bool is_used) const {
  std::byte* const room = padded.raw();
  if (has_gaps() && (!is_used || entry_.bounds.empty())) {
    padded.set(0, port_.pad_value);
    for (size_t filled = size_of(padded.dtype()); filled < padded.bytes(); filled *= 2)
      std::memcpy(room + filled, room, std::min(filled, padded.bytes() - filled));
  }
  for_each_stretch([this, room](size_t from, size_t to, size_t bytes) {
    std::memcpy(room + to, whole_data_ + from, bytes);
  });
  for_each_repeat(
      [room](size_t from, size_t to, size_t bytes) { std::memcpy(room + to, room + from, bytes); });
}

void Piece::trim_from(const Tensor& padded) const {
  for_each_stretch([this, room = padded.raw()](size_t to, size_t from, size_t bytes) {
    std::memcpy(whole_data_ + to, room + from, bytes);
  });
}

void Piece::for_each_stretch(const Ranges& visit) const {
  if (element_count(std::span(extents_).first(whole_.size())) == 0) return;
  is_in_place() ? visit(offset_, 0, port_.type.bytes()) : walk(offset_, 0, 0, visit);
}

// Rows that the batch lacks repeat its last, since made-up ones might fail a check.
void Piece::for_each_repeat(const Ranges& visit) const {
  const size_t axis = std::ranges::find(port_.axes, batch_axis) - port_.axes.begin();
  if (axis == port_.axes.size() || !is_batch(axis)) return;
  const std::span<const int64_t> shape = port_.type.shape;
  const size_t row = element_count(shape.subspan(axis + 1)) * size_of(port_.type.dtype);
  const size_t all = shape[axis] * row, last = (extents_[axis] - 1) * row;
  for (size_t start = 0, end = port_.type.bytes(); start < end; start += all)
    for (size_t filled = row; last + filled < all; filled *= 2)
      visit(start + last, start + last + filled, std::min(filled, all - last - filled));
}

void Piece::walk(size_t whole, size_t padded, size_t axis, const Ranges& visit) const {
  const auto inner = whole_.subspan(axis + 1), padded_inner = std::span(port_.type.shape).subspan(axis + 1);
  const size_t width = size_of(port_.type.dtype), pitch = element_count(inner) * width,
               padded_pitch = element_count(padded_inner) * width;
  if (std::ranges::equal(inner, padded_inner) &&
      std::equal(inner.begin(), inner.end(), extents_.begin() + axis + 1))
    return visit(whole, padded, extents_[axis] * pitch);
  for (int64_t i = 0; i < extents_[axis]; ++i)
    walk(whole + i * pitch, padded + i * padded_pitch, axis + 1, visit);
}

}  // namespace weft
