#include "lbfgs_history.h"

#include <algorithm>

#include "master.h"
#include "weft/control_flow.h"

namespace weft::optim {
namespace {

/// A bool for each parameter. A state without it covers all.
constexpr const char* covered_slot = "covered";

Value row(const Variable& table, const Value& position) {
  return squeeze(dynamic_slice(table, 0, position, 1), 0);
}

void set_row(const Variable& table, const Value& position, const Value& next) {
  assign(table, dynamic_update(table, 0, position, unsqueeze(next, 0)));
}

}  // namespace

History::History(std::vector<Variable> all, std::vector<bool> covers, int64_t capacity)
    : all_(std::move(all)),
      covers_(std::move(covers)),
      dtype_(std::ranges::count(all_, f64, &Variable::dtype) > 0 ? f64 : f32),
      size_(size_of(covers_)),
      moves(make("moves", dtype_, {capacity, size_})),
      changes(make("changes", dtype_, {capacity, size_})),
      curvatures(make("curvatures", dtype_, {capacity})),
      scale(make("scale", dtype_, {})),
      pairs(make("pairs", i64, {})),
      iterations(make("iterations", i64, {})),
      last_move(make("last_move", dtype_, {size_})),
      last_gradient(make("last_gradient", dtype_, {size_})) {
  scale.set(Tensor::full(scale.type(), 1));
  if (std::ranges::any_of(parameters(), is_narrow_float, &Variable::dtype))
    master = make(master_slot, dtype_, {size_});
  if (std::ranges::count(covers_, false) > 0)
    state_.add(covered_slot, [flags = covers_] { return Tensor::from(flags); }, [](const Tensor&) {});
}

Variable History::make(const std::string& name, DType dtype, const Shape& shape) {
  const Variable variable = Variable::adopt("optimizer." + name, Tensor(dtype, shape), {.trainable = false});
  state_.add(name, variable);
  return variable;
}

int64_t History::size_of(const std::vector<bool>& covered) const {
  int64_t size = 0;
  for (size_t i = 0; i < all_.size(); ++i) size += covered[i] ? all_[i].size() : 0;
  return size;
}

bool History::covers(const std::vector<bool>& wanted) const {
  return std::ranges::equal(covers_, wanted, [](bool has, bool wants) { return has || !wants; });
}

History History::widened(const std::vector<bool>& wanted) const {
  std::vector<bool> both = covers_;
  for (size_t i = 0; i < both.size(); ++i) both[i] = both[i] || wanted[i];
  History wider(all_, both, curvatures.size());
  TensorMap saved = state_.view();
  wider.fit(saved);
  wider.state_.load(std::move(saved));
  return wider;
}

std::vector<Variable> History::parameters() const {
  std::vector<Variable> covered;
  for (size_t i = 0; i < all_.size(); ++i)
    if (covers_[i]) covered.push_back(all_[i]);
  return covered;
}

std::vector<bool> History::covered_by(const TensorMap& saved) const {
  std::vector<bool> flags(all_.size(), true);
  const auto found = saved.find(covered_slot);
  if (found == saved.end() || found->second.type() != TensorType{boolean, {std::ssize(all_)}}) return flags;
  for (int64_t i = 0; i < std::ssize(flags); ++i) flags[i] = found->second.get(i).as<bool>();
  return flags;
}

std::vector<bool> History::moved_in(const TensorMap& saved) const {
  const std::vector<bool> covered = covered_by(saved);
  std::vector<bool> moved(all_.size());
  for (const char* name : {"moves", "changes", "last_move", "last_gradient"}) {
    const auto found = saved.find(name);
    if (found == saved.end() || found->second.rank() == 0 || found->second.shape().back() != size_of(covered))
      continue;
    const Tensor& rows = found->second;
    for (int64_t at = 0; at < rows.size();)
      for (size_t i = 0; i < all_.size(); ++i)
        for (const int64_t end = at + (covered[i] ? all_[i].size() : 0); at < end; ++at)
          moved[i] = moved[i] || rows.get(at).as<double>() != 0;
  }
  return moved;
}

void History::fit(TensorMap& saved) const {
  const std::vector<bool> covered = covered_by(saved);
  for (const char* name : {"moves", "changes", "last_move", "last_gradient", master_slot}) {
    const auto found = saved.find(name);
    if (covered == covers_ || found == saved.end()) continue;
    Shape shape = found->second.shape();
    if (shape.empty() || shape.back() != size_of(covered)) continue;  // for the load to report
    shape.back() = size_;
    const Tensor wide(found->second.dtype(), shape);
    const std::byte* from = found->second.raw();
    for (std::byte* to = wide.raw(); to != wide.raw() + wide.bytes();)
      for (size_t i = 0; i < all_.size(); ++i) {
        const size_t bytes = all_[i].size() * weft::size_of(wide.dtype());
        if (covered[i] && covers_[i]) std::copy_n(from, bytes, to);
        if (covered[i]) from += bytes;
        if (covers_[i]) to += bytes;
      }
    found->second = wide;
  }
  saved.erase(covered_slot);
  if (std::ranges::count(covers_, false) > 0) saved.emplace(covered_slot, Tensor::from(covers_));
  if (master) saved.try_emplace(master_slot, dtype_, Shape{size_});
}

void History::learn(const Value& gradient) const {
  const Value change = gradient - last_gradient, curvature = dot(change, last_move);
  const auto keep = [&] {
    const Value position = pairs % curvatures.shape()[0];
    set_row(moves, position, last_move);
    set_row(changes, position, change);
    set_row(curvatures, position, curvature);
    assign(scale, curvature / dot(change, change));
    assign(pairs, pairs + 1);
  };
  cond(curvature > 1e-10, keep, [] {});
  assign(last_gradient, gradient);
  assign(iterations, iterations + 1);
}

Value History::direction(const Value& gradient) const {
  using Loop = std::array<Value, 3>;  // a count of pairs, the vector, and a weight for each pair
  const int64_t capacity = curvatures.shape()[0];
  const Value newest = pairs, oldest = maximum(pairs - capacity, 0);
  Loop loop = while_loop([&](const Loop& now) { return now[0] > oldest; },
                         [&](const Loop& now) {
                           const Value at = (now[0] - 1) % capacity,
                                       weight = dot(row(moves, at), now[1]) / row(curvatures, at);
                           return Loop{now[0] - 1, now[1] - weight * row(changes, at),
                                       dynamic_update(now[2], 0, at, unsqueeze(weight, 0))};
                         },
                         Loop{newest, -gradient, zeros_like(curvatures)});
  loop[1] *= scale;
  return while_loop(
      [&](const Loop& now) { return now[0] < newest; },
      [&](const Loop& now) {
        const Value at = now[0] % capacity, weight = dot(row(changes, at), now[1]) / row(curvatures, at);
        return Loop{now[0] + 1, now[1] + (dynamic_slice(now[2], 0, at, 1) - weight) * row(moves, at), now[2]};
      },
      loop)[1];
}

}  // namespace weft::optim
