#include "sparse_tables.h"

#include "checks.h"
#include "weft/grad.h"
#include "weft/runtime/meeting.h"

namespace weft::optim {
namespace {

using weft::detail::join_over_ranks;
using weft::detail::put_rows;

/// Of a table's type, with so many rows.
Shape rows_of(const Variable& table, int64_t count) {
  Shape shape = table.shape();
  shape.front() = count;
  return shape;
}

/// A vector of indices without its repeats.
struct Distinct {
  explicit Distinct(const Value& given) : order(argsort(given)) {
    const int64_t count = given.size();
    const Value sorted = gather(given, 0, order);
    const Value runs = cumsum(arange(count) == 0 || sorted != slice(pad(sorted, {1, 0}), 0, 0, count), 0);
    places = runs - select(runs, 0, -1) + (count - 1);
    indices = scatter(full({count}, -1), 0, places, sorted);
  }

  Value order;    ///< that sorts the vector
  Value places;   ///< in `indices`, for each element in that order
  Value indices;  ///< rising, after as many -1 as fill the vector
};

}  // namespace

Value no_gradient(const Variable& parameter) {
  const Value value = parameter;  // reading it makes `jit` watch its flag
  return parameter.sparse() ? zeros(rows_of(parameter, 0), parameter.dtype()) : zeros_like(value);
}

std::vector<bool> have_gradients(const std::vector<Variable>& parameters,
                                 const std::vector<Value>& gradients) {
  const Scope scope("update", Location::current());
  std::vector<bool> flags = is_connected(gradients);
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!parameters[i].sparse()) continue;
    const std::optional<Value> indices = weft::detail::indices_of(gradients[i]);
    flags[i] = indices.has_value();
    if (gradients[i].shape() != rows_of(parameters[i], indices ? indices->size() : 0))
      scope.fail(
          fmt::format("'{}' is sparse, so its gradient must be the rows that the optimiser's gradients() "
                      "gives, but is {}",
                      parameters[i].name(), to_string(gradients[i].type())));
  }
  return flags;
}

SparseTables::SparseTables(const GradientOptions& options)
    : period_(options.accumulate), exchange_(options.sparse_exchange) {
  expect_positive("sparse_exchange: ranks", exchange_.ranks.value_or(1));
  expect_within("sparse_exchange: rows", exchange_.rows, max_elements);
}

SparseTables::Pending::Pending(const Variable& table)
    : list(Variable::adopt(table.name() + ".pending", Tensor::full({i64, {table.shape().front()}}, -1),
                           {.trainable = false})),
      count(table.name() + ".pending_count", Tensor(i64, {}), {.trainable = false}),
      is_listed(Variable::adopt(table.name() + ".is_pending", Tensor(boolean, list.shape()),
                                {.trainable = false})) {}

void SparseTables::Table::set_capacity(int64_t rows) {
  if (std::exchange(capacity, rows) != rows) std::exchange(is_current, Mode(true)).set(false);
}

SparseTables::Table& SparseTables::find(size_t position, const Variable& table) {
  Table& found = tables_[position];
  if (period_ > 1 && !found.pending) found.pending.emplace(table);
  return found;
}

int64_t SparseTables::reach(const Table& own, const Variable& table) const {
  own.is_current.get();
  const int64_t rows = table.shape().front();
  return own.capacity > rows / period_ ? rows : own.capacity * period_;
}

Value SparseTables::merged(size_t position, const Variable& table, const Value& indices, const Value& rows) {
  const std::shared_ptr<Communicator> callers = weft::detail::calling_ranks();
  const int64_t ranks = exchange_.ranks.value_or((callers ? callers : Communicator::world())->size());
  int64_t room = std::max<int64_t>(indices.size(), 1);
  {
    const std::scoped_lock lock(mutex_);
    Table& own = find(position, table);
    if (ranks > 1) room = std::max({room, exchange_.rows, (own.capacity + ranks - 1) / ranks});
    if (ranks > 1 && callers && !own.is_agreed) {
      Meeting meeting(*callers,
                      Meeting::Purpose(fmt::format("trains the sparse variable '{}'\n", table.name())));
      room = std::ranges::max(meeting.gather(room));
      meeting.end();
      own.is_agreed = true;
    }
    own.set_capacity(std::max(own.capacity, element_count(Shape{room, ranks})));
    if (ranks > 1) own.is_current.get();  // which makes `jit` watch it
  }
  const int64_t spare = room - indices.size(), count = room * ranks;
  const DType dtype = rows.dtype() == f64 ? f64 : f32;
  const Distinct distinct(join_over_ranks(pad(indices, {0, spare}, {.value = -1}), ranks, -1));
  const Value all =
      join_over_ranks(concat({cast(rows, dtype), zeros(rows_of(table, spare), dtype)}), ranks, 0);
  const Value sums = index_add(zeros(rows_of(table, count), dtype), 0, distinct.places,
                               index_select(all, 0, distinct.order));
  const int64_t first = std::max<int64_t>(count - table.shape().front(), 0);
  return weft::detail::with_indices(slice(sums, 0, first), slice(distinct.indices, 0, first));
}

void SparseTables::add_pending(size_t position, const Variable& table, const std::optional<Value>& indices) {
  const std::scoped_lock lock(mutex_);
  const Table& own = find(position, table);
  if (!own.pending) return;
  const auto& [list, count, is_listed] = *own.pending;
  if (indices) {
    const Value is_new = *indices >= 0 && !weft::detail::take_rows(is_listed, *indices);
    const Value places = where(is_new, list.size() - count - cumsum(is_new, 0), 0);
    assign(list, index_add(list, 0, places, where(is_new, *indices + 1, 0)));
    assign(count, count + sum(is_new));
    assign(is_listed, put_rows(is_listed, *indices, *indices >= 0));
  }
  check(count <= reach(own, table),
        fmt::format("accumulate: another entry has looked up more rows of '{}' than this one has room for; "
                    "build the entry with the largest batch first",
                    table.name()));
}

std::optional<Value> SparseTables::take_pending(size_t position, const Variable& table, const Value& is_due) {
  const std::scoped_lock lock(mutex_);
  const Table& own = find(position, table);
  const int64_t size = reach(own, table);
  if (!own.pending || size == 0) return std::nullopt;
  const auto& [list, count, is_listed] = *own.pending;
  const Value places = arange(size) + (list.size() - size);
  Value indices = weft::detail::take_rows(list, places);
  assign(list, put_rows(list, places, where(is_due, -1, indices)));
  assign(count, where(is_due, 0, count));
  assign(is_listed, put_rows(is_listed, indices, indices < 0));
  return indices;
}

State SparseTables::state(const std::vector<Variable>& parameters) {
  const std::scoped_lock lock(mutex_);
  State all;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!parameters[i].sparse()) continue;
    Table& own = find(i, parameters[i]);
    all.add(
        fmt::format("{}.capacity", i), [&own] { return Tensor::scalar(own.capacity); },
        [&own](const Tensor& number) {
          expect_within("the capacity of a sparse variable", number.item<int64_t>(), max_elements);
          own.set_capacity(number.item<int64_t>());
        });
    if (!own.pending) continue;
    all.add(fmt::format("{}.pending", i), own.pending->list);
    all.add(fmt::format("{}.pending_count", i), own.pending->count);
    all.add(fmt::format("{}.is_pending", i), own.pending->is_listed);
  }
  return all;
}

// The sums of a dense table do not say which rows are pending, so under `accumulate` its list stays missing.
void SparseTables::adapt(TensorMap& offered, const std::vector<Variable>& parameters) {
  for (size_t i = 0; i < parameters.size(); ++i) {
    const std::string prefix = fmt::format("{}.", i);
    if (parameters[i].sparse()) {
      const std::scoped_lock lock(mutex_);
      offered.try_emplace(prefix + "capacity", Tensor::scalar(find(i, parameters[i]).capacity));
    } else {
      for (const char* name : {"capacity", "pending", "pending_count", "is_pending"})
        offered.erase(prefix + name);
    }
  }
}

}  // namespace weft::optim
