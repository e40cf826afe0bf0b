#pragma once

// What the optimisers need to train a sparse variable at the cost of the rows that are used. Rows are named
// by a vector of i64s, in which -1 stands for no row. Nothing here adds a check, since a branch with one
// cannot update a variable in place.

#include <functional>
#include <optional>
#include <vector>

#include "weft/communicator.h"
#include "weft/value.h"

namespace weft::detail {

/// A variable's gradient.
struct RowGradient {
  /// Of a sparse variable, the rows that were looked up, with repeats. There are none if it has no lookup.
  std::optional<Value> indices;
  /// One row for each of those, or the whole gradient of a variable that is not sparse.
  Value rows;
};
/// As `grad`. Fails if `output` depends on a sparse variable other than through `index_select` of its rows.
std::vector<RowGradient> grad_by_rows(const Operand& output, const std::vector<Variable>& variables);

/// While a `data_parallel` function is traced for a call, the ranks that all make that call. Otherwise null.
std::shared_ptr<Communicator> calling_ranks();

/// Under `data_parallel`, the `x` of all `ranks`, joined along the first axis. Otherwise `filler` stands for
/// that of the others.
Value join_over_ranks(const Value& x, int64_t ranks, Scalar filler);

/// `rows` with zeros where there is no row, as a value from which `indices_of` finds `indices` again.
Value with_indices(const Value& rows, const Value& indices);
/// The indices of the rows that `rows` is computed from, element by element. Fails if there are several.
std::optional<Value> indices_of(const Value& rows);

/// Rows of a table. The first one stands in for no row.
Value take_rows(const Value& table, const Value& indices);
/// The table with rows replaced. Every -1 must come before the other indices.
Value put_rows(const Value& table, const Value& indices, const Value& rows);

/// Calls `body` with variables that start as `initial`, and returns what they hold afterwards. They are no
/// part of the graph's state.
std::vector<Value> with_local_variables(const std::vector<Value>& initial,
                                        const std::function<void(const std::vector<Variable>&)>& body);

}  // namespace weft::detail
