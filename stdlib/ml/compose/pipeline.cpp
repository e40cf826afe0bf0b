#include "weft/ml/pipeline.h"

#include <fmt/core.h>

#include <numeric>

#include "core/host.h"
#include "weft/ops.h"
#include "weft/runtime/fail.h"

namespace weft::ml {
namespace {

/// The steps know what they can take, and check it.
Traits lenient(Traits traits) {
  traits.allows_nan = traits.allows_unseen_categories = true;
  traits.checks_elements = false;
  return traits;
}

/// A step that gives a vector, or an image for each row, gives columns to the next.
Shape matrix_of(const Shape& shape) {
  return {shape[0], std::reduce(shape.begin() + 1, shape.end(), int64_t{1}, std::multiplies())};
}

Value as_matrix(const Value& x) { return reshape(x, matrix_of(x.shape())); }

Tensor as_matrix(const Tensor& x) { return x.reshape(matrix_of(x.shape())); }

/// The columns of a fitted transformer's result, with numbers for names where it has none.
Columns named_columns(const Estimator& transformer) {
  if (Columns own = transformer.columns_out(); !own.empty()) return own;
  Columns numbered(
      transformer.graph({.rows = {1}, .methods = {Method::transform}}).entries()[0].outputs[0].type.size());
  for (size_t j = 0; j < numbered.size(); ++j) numbered[j].name = std::to_string(j);
  return numbered;
}

}  // namespace

const Estimator& Pipeline::last() const {
  require(!steps_.empty(), "it has no steps");
  return steps_.back().estimator();
}

Traits Pipeline::traits() const {
  Traits traits = lenient(last().traits());
  traits.takes_vector = steps_[0].estimator().traits().takes_vector;
  if (!std::ranges::all_of(steps_,
                           [](const Step& each) { return each.estimator().has(Method::inverse_transform); }))
    std::erase(traits.methods, Method::inverse_transform);
  return traits;
}

void Pipeline::learn(const Samples& samples) {
  for (size_t i = 0; i + 1 < steps_.size(); ++i)
    require(steps_[i].estimator().has(Method::transform),
            fmt::format("the step '{}' has no transform, so it can only be the last", steps_[i].name()));
  // A copy of the table keeps the lines of its rows, for errors.
  Table x = samples.inputs;
  x.values = samples.x;
  for (size_t i = 0; i + 1 < steps_.size(); ++i) {
    const Estimator& transformer = fit_step(i, x, samples);
    x.values = as_matrix(transformer.transform(x));
    x.columns = transformer.columns_out();
  }
  fit_step(steps_.size() - 1, x, samples, samples.weights);
}

Value Pipeline::features(Value x) const {
  for (size_t i = 0; i + 1 < steps_.size(); ++i) x = as_matrix(steps_[i].estimator().transform(x));
  return x;
}

Value Pipeline::apply(Method method, const Value& x) const {
  if (method != Method::inverse_transform) return last().call(method, features(x));
  Value y = x;
  for (size_t i = steps_.size(); i-- > 0;) y = steps_[i].estimator().inverse_transform(y);
  return y;
}

double Pipeline::score(const Table& x, const Table& y) const {
  if (traits().task != Task::unsupervised) return Estimator::score(x, y);
  return last().score(
      run_rows("features", x, [&](const Value& rows) { return std::vector{features(rows)}; })[0], y);
}

void Pipeline::members(Archive& archive) { archive("steps", steps_); }

ColumnTransformer::ColumnTransformer(const std::vector<ColumnStep>& transformers,
                                     ColumnTransformerOptions options) {
  for (const auto& [name, transformer, columns] : transformers) {
    steps_.emplace_back(name, transformer.estimator());
    selections_.push_back(columns);
  }
  if (options.remainder == Remainder::passthrough) steps_.emplace_back("remainder", FunctionTransformer());
}

Traits ColumnTransformer::traits() const { return lenient({.methods = {Method::transform}}); }

std::vector<int64_t> ColumnSelection::resolve(const Table& x) const {
  const int64_t width = x.values.rank() < 2 ? 1 : x.values.shape()[1];
  std::vector<int64_t> found;
  for (const int64_t position : positions) {
    if (position < -width || position >= width) fail("x has no column {}", position);
    found.push_back(position < 0 ? position + width : position);
  }
  std::ranges::copy(x.find_all(names), std::back_inserter(found));
  for (int64_t j = 0; j < width && kind != Kind::listed; ++j)
    if ((x.columns.empty() || x.columns[j].categories.empty()) == (kind == Kind::numeric)) found.push_back(j);
  return found;
}

void ColumnTransformer::learn(const Samples& samples) {
  positions_.clear();
  std::vector<bool> is_selected(samples.features());
  try {
    for (const ColumnSelection& selection : selections_)
      for (const int64_t position : positions_.emplace_back(selection.resolve(samples.inputs)))
        is_selected[position] = true;
  } catch (const Error& error) {
    refuse(error.what());
  }
  std::vector<int64_t> remainder;
  for (int64_t j = 0; j < samples.features(); ++j)
    if (!is_selected[j]) remainder.push_back(j);
  if (steps_.size() > selections_.size()) positions_.push_back(remainder);
  require(!std::ranges::all_of(positions_, &std::vector<int64_t>::empty), "no transformer has a column");

  columns_out_.clear();
  for (size_t i = 0; i < steps_.size(); ++i) {
    const std::string& name = steps_[i].name();
    require(steps_[i].estimator().has(Method::transform),
            fmt::format("the step '{}' has no transform", name));
    require(std::ranges::count(steps_, name, &Step::name) == 1,
            fmt::format("two transformers are named '{}'", name));
    if (positions_[i].empty()) continue;
    Columns columns;
    for (size_t j = 0; j < positions_[i].size() && !columns_in().empty(); ++j)
      columns.push_back(columns_in()[positions_[i][j]]);
    Table own = samples.inputs;
    own.values = take_columns(samples.x, positions_[i]);
    own.columns = columns;
    const Estimator& transformer = fit_step(i, own, samples);
    if (columns.empty()) continue;
    for (const ColumnInfo& column : named_columns(transformer))
      columns_out_.push_back({name + "__" + column.name, column.categories});
  }
}

Value ColumnTransformer::apply(Method, const Value& x) const {
  std::vector<Value> parts;
  for (size_t i = 0; i < steps_.size(); ++i) {
    const std::vector<int64_t>& positions = positions_.at(i);
    if (positions.empty()) continue;
    const bool is_range = std::ranges::adjacent_find(
                              positions, [](int64_t a, int64_t b) { return b != a + 1; }) == positions.end();
    const Value own = is_range ? slice(x, 1, positions.front(), positions.back() + 1)
                               : index_select(x, 1, Tensor::from(positions));
    parts.push_back(cast(as_matrix(steps_[i].estimator().transform(own)), dtype()));
  }
  return concat(parts, 1);
}

void ColumnTransformer::members(Archive& archive) {
  archive("steps", steps_)("selections", selections_)("positions", positions_)("columns_out", columns_out_);
  if (!is_fitted()) return;
  require(positions_.size() == steps_.size() && steps_.size() - selections_.size() <= 1,
          "its steps are damaged");
}

}  // namespace weft::ml
