#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "weft/column_info.h"
#include "weft/tensor.h"

namespace weft::data {
struct Table;
}

namespace weft::ml {

/// The name and the categories of each column, in order.
using Columns = std::vector<ColumnInfo>;

/// What `predict` gives. As a `Table` it keeps the texts of its labels, so a metric compares the right
/// classes even if the true labels lack one.
struct Prediction : Tensor {
  /// Shares the elements of `values`.
  Prediction(Tensor values = {}, ColumnInfo target = {})
      : Tensor(std::move(values)), target(std::move(target)) {}

  ColumnInfo target;  ///< with categories if the labels are their positions
};

/// Samples in rows, and optionally what their columns mean. A vector is one column. A `Tensor` converts to a
/// table without names.
struct Table {
  Table() = default;
  /// Shares the elements of `values`.
  Table(Tensor values) : values(std::move(values)) {}
  /// A column of labels, with their categories if they have any.
  Table(const Prediction& labels) : values(labels) {
    if (!labels.target.categories.empty()) columns = {labels.target};
  }
  /// Throws unless there are no `columns`, or one with a name of its own for each of `values`.
  Table(Tensor values, Columns columns);

  /// The columns of a CSV file, but for any without a name. Text becomes categories.
  explicit Table(const data::Table& csv, DType dtype = f64);

  /// One column of texts, such as class labels. Its categories are sorted.
  static Table of_texts(std::string name, const std::vector<std::string>& texts);

  /// The length of the first axis; 0 for a scalar.
  int64_t rows() const { return values.rank() == 0 ? 0 : values.shape()[0]; }
  /// The position of the column of this name, or else of the only one that has it in another letter case.
  /// Throws if there is none.
  int64_t find(std::string_view name) const;
  /// The same for each of several names.
  std::vector<int64_t> find_all(const std::vector<std::string>& names) const;
  /// One column, as a vector.
  Table column(std::string_view name) const;
  /// These columns, in this order.
  Table select(const std::vector<std::string>& names) const;
  /// The other columns.
  Table drop(const std::vector<std::string>& names) const;
  /// The rows at these positions.
  Table take(const std::vector<int64_t>& positions) const;
  /// Where a row is, for a message: "line 5 of iris.csv" if it came from a file, and else "row 3".
  std::string place_of(int64_t row) const;

  Tensor values;    ///< [rows, columns] or [rows]; a category is stored as its position
  Columns columns;  ///< empty, or one for each column of `values`

 private:
  /// The file, and the line of each row. It is shared, since tables are copied freely.
  struct Origin;
  std::shared_ptr<const Origin> origin_;
};

}  // namespace weft::ml
