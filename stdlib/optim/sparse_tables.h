#pragma once

#include <map>
#include <mutex>

#include "weft/optim/optimizer.h"
#include "weft/sparse.h"

namespace weft::optim {

/// The gradient of a parameter that is skipped: zeros, of which a sparse one has no rows.
Value no_gradient(const Variable& parameter);

/// For each parameter, whether it has a gradient that the loss has made. Throws if that of a sparse one is
/// not a set of its rows.
std::vector<bool> have_gradients(const std::vector<Variable>& parameters,
                                 const std::vector<Value>& gradients);

/// What an optimiser keeps about its sparse parameters, which it knows by their position. Their gradient is a
/// `with_indices` of distinct indices, so that norms and rules see each row once.
class SparseTables {
 public:
  explicit SparseTables(const GradientOptions& options);

  /// The gradient from the lookups of all ranks.
  Value merged(size_t position, const Variable& table, const Value& indices, const Value& rows);

  /// For `accumulate`: notes the rows that this call has used, if any.
  void add_pending(size_t position, const Variable& table, const std::optional<Value>& indices);
  /// In the branch that `is_due` chooses: the rows that have been noted, which are then forgotten. There is
  /// no list while no step has used the table.
  std::optional<Value> take_pending(size_t position, const Variable& table, const Value& is_due);

  State state(const std::vector<Variable>& parameters);
  /// A `State::Adapter`, which lets a training go on with tables that were dense or sparse when it was saved.
  void adapt(TensorMap& offered, const std::vector<Variable>& parameters);

 private:
  /// The rows that have been used since the last update.
  struct Pending {
    explicit Pending(const Variable& table);

    Variable list;  ///< each once, from its end backwards, and -1 before them
    Variable count;
    Variable is_listed;  ///< for each row
  };
  struct Table {
    /// The most rows that one call has looked up, on all ranks. It sizes the messages and the list, and
    /// never falls, so that a short last batch fits what the others have left.
    int64_t capacity = 0;
    Mode is_current{true};
    /// Whether the ranks have agreed on a capacity. Only at their first call are all known to be tracing.
    bool is_agreed = false;
    std::optional<Pending> pending;

    void set_capacity(int64_t rows);
  };

  Table& find(size_t position, const Variable& table);
  /// How much of the list's end the calls between two updates can fill.
  int64_t reach(const Table& own, const Variable& table) const;

  int64_t period_;
  SparseExchange exchange_;
  std::mutex mutex_;
  std::map<size_t, Table> tables_;
};

}  // namespace weft::optim
