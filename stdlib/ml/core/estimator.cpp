#include "weft/ml/estimator.h"

#include <mutex>

#include "core/host.h"
#include "core/row_function.h"
#include "core/validation.h"
#include "weft/log.h"
#include "weft/ml/metrics.h"
#include "weft/ops.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/parallel.h"

namespace weft::ml {
namespace {

constexpr std::array<std::string_view, 6> method_names{"predict",       "predict_proba", "decision_function",
                                                       "score_samples", "transform",     "inverse_transform"};

/// What the columns of a method's result mean.
Columns columns_of(const Estimator& estimator, Method method, const Value& result) {
  if (method == Method::transform) return estimator.columns_out();
  if (method == Method::predict && result.rank() == 1 && estimator.traits().task != Task::unsupervised)
    return {estimator.target()};
  Columns columns;
  if (estimator.traits().task != Task::classification || result.rank() != 2) return columns;
  const std::vector<std::string>& categories = estimator.target().categories;
  for (const int64_t label : estimator.classes().to_vector<int64_t>())
    columns.push_back({categories.empty() ? std::to_string(label) : categories.at(label)});
  return columns;
}

}  // namespace

/// What `fit` records for every estimator. Copies share it, and it does not change after `fit`.
struct Estimator::Fit {
  struct Facts {
    DType dtype = f64;
    int64_t features = 0;
    Columns columns;
    ColumnInfo target{"y"};
    Tensor classes;
    bool converged = true;
    std::vector<std::string> warnings;
  } facts;

  RowPrograms& programs_for(const std::string& key) {
    const std::scoped_lock lock(mutex);
    return programs[key];
  }
  std::mutex mutex;
  std::map<std::string, RowPrograms> programs;
};

std::string_view name_of(Method method) { return method_names.at(static_cast<size_t>(method)); }

bool Estimator::has(Method method) const { return std::ranges::count(traits().methods, method) > 0; }

Estimator& Estimator::fit(const Table& x, const Table& y, const Tensor& sample_weight) {
  auto fresh = std::make_shared<Fit>();
  Samples samples;
  try {
    samples = check_samples(x, y, sample_weight, traits(), jit_options_, fresh->facts.classes);
  } catch (const Error& error) {
    refuse(error.what());
  }
  fresh->facts.dtype = samples.x.dtype();
  fresh->facts.features = samples.features();
  fresh->facts.columns = x.columns;
  if (y.columns.size() == 1) fresh->facts.target = y.columns[0];
  fit_ = std::move(fresh);
  try {
    learn(samples);
  } catch (...) {
    fit_.reset();
    throw;
  }
  return *this;
}

Tensor Estimator::fit_and_call(Method method, const Table& x, const Table& y) {
  const std::optional<Tensor> own = fit(x, y).own_result(method);
  return own ? own->clone() : call(method, x);
}

Tensor Estimator::conform(const Table& x) const {
  Tensor values = x.values;
  if (!columns_in().empty() && !x.columns.empty() && x.columns != columns_in()) {
    try {
      values = align(x, columns_in());
    } catch (const Error& error) {
      refuse(error.what());
    }
  }
  return as_type(values.reshape(matrix_shape(Method::predict, values.type())), dtype());
}

std::vector<Tensor> Estimator::run_rows(
    const std::string& key, const Table& x,
    const std::function<std::vector<Value>(const Value&)>& function) const {
  const Tensor input = conform(x);
  try {
    return fit_->programs_for(key).run([&](const Value& rows) { return function(checked(rows)); }, input,
                                       block_rows(), jit_options_);
  } catch (const Error& failure) {
    // A check in a graph cannot say which element failed it.
    try {
      expect_usable(input, columns_in(), x, traits(), jit_options_);
    } catch (const Error& error) {
      refuse(error.what());
    }
    fail("{}{}", failure.what(), list_unseen_categories(input, columns_in(), x));
  }
}

Tensor Estimator::call(Method method, const Table& x) const {
  expect_method(method);
  const std::string key(name_of(method));
  const auto function = [&](const Value& rows) { return std::vector{apply(method, rows)}; };
  if (method != Method::inverse_transform) return run_rows(key, x, function)[0];
  const Tensor input = as_type(x.values.reshape(matrix_shape(method, x.values.type())), dtype());
  return fit_->programs_for(key).run(function, input, block_rows(), jit_options_)[0];
}

Value Estimator::call(Method method, const Value& x, Location where) const {
  const Scope scope(name_of(method), where);
  Shape shape;
  try {
    expect_method(method);
    shape = matrix_shape(method, x.type());
  } catch (const Error& error) {
    scope.fail(error.what());
  }
  const Value input = cast(reshape(x, shape), dtype());
  return apply(method, method == Method::inverse_transform ? input : checked(input));
}

Value Estimator::apply(Method method, const Value&) const {
  refuse(fmt::format("it has no {}", name_of(method)));
}

Value Estimator::checked(const Value& x) const { return checked_input(*this, x); }

Prediction Estimator::predict(const Table& x) const {
  return {call(Method::predict, x), traits().task == Task::classification ? target() : ColumnInfo()};
}

double Estimator::score(const Table& x, const Table& y) const {
  const Task task = traits().task;
  if (task == Task::unsupervised) refuse("it has no score");
  const Prediction predictions = predict(x);
  const auto kind = [](const ColumnInfo& column) {
    return column.categories.empty() ? "numbers" : "categories";
  };
  if (y.columns.size() == 1 && !target().name.empty() &&
      y.columns[0].categories.empty() != target().categories.empty())
    refuse(fmt::format("y had {} in fit, and has {} now", kind(target()), kind(y.columns[0])));
  return task == Task::regression ? r2_score(y, predictions) : accuracy_score(y, predictions);
}

Graph Estimator::graph(const GraphOptions& options, Location where) const {
  expect_fitted();
  std::vector<Method> methods = options.methods;
  if (methods.empty()) methods = {has(Method::predict) ? Method::predict : Method::transform};
  if (options.methods.empty() && has(Method::predict_proba)) methods.push_back(Method::predict_proba);
  if (options.rows.empty() || std::ranges::min(options.rows) < 1)
    refuse("a graph needs positive numbers of rows");
  const bool is_inverse = methods[0] == Method::inverse_transform;

  Graph result("main", where);
  for (const int64_t rows : options.rows) {
    result.add_entry("main", where);
    const Value x = result.input(
        "x", dtype(), {rows, is_inverse ? n_features_out() : n_features_in()},
        {.axes = row_axes(2), .columns = is_inverse ? columns_out() : columns_in(), .least = {rows, 0}},
        where);
    for (const Method method : methods) {
      const Value y = call(method, x, where);
      result.output(name_of(method), Operand(y, where),
                    {.axes = row_axes(y.rank()), .columns = columns_of(*this, method, y)});
    }
  }
  // A graph that is being built would take the ops of the caller's own.
  std::vector<size_t> all(options.rows.size());
  for (size_t i = 0; i < all.size(); ++i) all[i] = i;
  return result.with_entries(all);
}

const Estimator::Fit& Estimator::record() const {
  expect_fitted();
  return *fit_;
}

DType Estimator::dtype() const { return record().facts.dtype; }
int64_t Estimator::n_features_in() const { return record().facts.features; }
const Columns& Estimator::columns_in() const { return record().facts.columns; }
const ColumnInfo& Estimator::target() const { return record().facts.target; }
bool Estimator::converged() const { return record().facts.converged; }
const std::vector<std::string>& Estimator::warnings() const { return record().facts.warnings; }

const Tensor& Estimator::classes() const {
  if (record().facts.classes.size() == 0) refuse("it is not a classifier");
  return fit_->facts.classes;
}

void Estimator::set_jit_options(JitOptions options) {
  jit_options_ = std::move(options);
  if (!fit_) return;
  auto uncompiled = std::make_shared<Fit>();
  uncompiled->facts = fit_->facts;
  fit_ = std::move(uncompiled);
}

std::unique_ptr<Estimator> Estimator::clone() const {
  std::unique_ptr<Estimator> result = copy();
  result->fit_.reset();
  return result;
}

void Estimator::archive(Archive& archive) {
  // A step that got no columns is not fitted, and keeps its options for the next `fit`.
  bool has_fit = is_fitted();
  archive.within("fit")("is_set", has_fit);
  if (!has_fit) {
    fit_.reset();
    members(archive);
    return;
  }
  auto fresh = std::make_shared<Fit>();
  if (!archive.is_loading()) fresh->facts = record().facts;
  Fit::Facts& facts = fresh->facts;
  archive.within("fit")("dtype", facts.dtype)("features", facts.features)("columns", facts.columns)(
      "target", facts.target)("classes", facts.classes)("converged", facts.converged)("warnings",
                                                                                      facts.warnings);
  const auto is_label = [&](int64_t label) {
    return facts.target.categories.empty() || (label >= 0 && label < std::ssize(facts.target.categories));
  };
  if ((facts.dtype != f32 && facts.dtype != f64) || facts.features < 1 ||
      (!facts.columns.empty() && std::ssize(facts.columns) != facts.features) ||
      !std::ranges::all_of(facts.classes.to_vector<int64_t>(), is_label))
    refuse("the description of its input is damaged");
  if (archive.is_loading()) fit_ = std::move(fresh);
  members(archive);
}

Value Estimator::best_class(const Value& scores) const {
  const Value labels = constant(classes());
  if (scores.rank() == 1) return where(scores > 0, select(labels, 0, -1), select(labels, 0, 0));
  return index_select(labels, 0, argmax(scores, 1));
}

void Estimator::expect_fitted() const {
  if (!fit_) refuse("it is not fitted; call fit first");
}

void Estimator::expect_method(Method method) const {
  if (!has(method)) refuse(fmt::format("it has no {}", name_of(method)));
}

Shape Estimator::matrix_shape(Method method, const TensorType& type) const {
  expect_fitted();
  const int64_t width = method == Method::inverse_transform ? n_features_out() : n_features_in();
  if (type.shape.size() == 1 && width == 1 && traits().takes_vector) return {type.shape[0], 1};
  if (type.shape.size() != 2 || type.shape[1] != width)
    refuse(fmt::format("expected a matrix with {} features in each row, found {}", width, to_string(type)));
  return type.shape;
}

void Estimator::refuse(std::string_view message) const { fail("{}: {}", name(), message); }

void Estimator::set_classes(Tensor classes) { fit_->facts.classes = std::move(classes); }

void Estimator::warn(std::string_view message) {
  log_message(LogLevel::warning, fit_->facts.warnings.emplace_back(fmt::format("{}: {}", name(), message)));
}

void Estimator::report_no_convergence(std::string_view message) {
  fit_->facts.converged = false;
  warn(fmt::format("did not converge: {}", message));
}

void Estimator::adopt_warnings(const Estimator& part) {
  fit_->facts.converged &= part.converged();
  std::ranges::copy(part.warnings(), std::back_inserter(fit_->facts.warnings));
}

int Estimator::threads() const { return thread_count(jit_options_.threads); }

void Estimator::parallel_for(int64_t count, const std::function<void(int64_t, int)>& task) const {
  run_in_parallel(count, jit_options_.threads, jit_options_.parallel_for, task);
}

}  // namespace weft::ml
