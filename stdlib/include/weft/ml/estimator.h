#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/jit.h"
#include "weft/ml/archive.h"
#include "weft/ml/table.h"

namespace weft::ml {

/// What an estimator does with the `y` of `fit`.
enum class Task : uint8_t { classification, regression, unsupervised };

/// The functions of a fitted estimator. Each maps rows to rows.
enum class Method : uint8_t {
  predict,
  predict_proba,
  decision_function,
  score_samples,
  transform,
  inverse_transform
};
/// As it is spelt above, which is also the name of its output in `Estimator::graph`.
std::string_view name_of(Method method);

/// What an estimator takes and gives.
struct Traits {
  Task task = Task::unsupervised;         ///< what `fit` makes of `y`
  std::vector<Method> methods;            ///< calling any other throws
  bool allows_nan = false;                ///< in `x`; an infinity is refused either way
  bool allows_unseen_categories = false;  ///< whether `x` may have categories that `fit` did not see
  bool takes_sample_weight = false;       ///< otherwise `fit` refuses weights
  /// Whether a regressor's `y` may be a matrix.
  bool is_multi_output = false;
  int64_t min_samples = 1, min_classes = 1;  ///< the fewest rows and classes that `fit` takes
  /// False for an estimator that leaves the checks in its graphs to its parts.
  bool checks_elements = true;
  /// Whether a vector stands for a matrix of one column.
  bool takes_vector = false;
};

/// The checked arguments of `fit`.
struct Samples {
  /// A matrix of f32 or f64 that is not empty, and finite but for NaN where the traits allow it.
  Tensor x;
  /// For a classifier, i64 positions in `classes()`. For a regressor, finite numbers of the type of `x`.
  Tensor y;
  /// Empty, or f64 weights that are not negative and not all zero.
  Tensor weights;
  /// `x` and `y` as they were given.
  Table inputs, targets;

  /// The first dimension of `x`.
  int64_t rows() const { return x.shape()[0]; }
  /// The second dimension of `x`.
  int64_t features() const { return x.shape()[1]; }
  /// Whether `fit` got a `sample_weight`.
  bool is_weighted() const { return weights.size() > 0; }
};

/// The entries and the outputs of `Estimator::graph`.
struct GraphOptions {
  /// There is an entry for each of these numbers of rows, and a call is split among them.
  std::vector<int64_t> rows = {1, 16, 256};
  /// There is an output for each. By default they are `predict` and `predict_proba` as far as the estimator
  /// has them, or else `transform`.
  std::vector<Method> methods;
};

/// What all estimators have. A copy is independent of the original. Threads may share a fitted estimator.
///
///     ml::Ridge model({.alpha = 0.5});
///     Tensor predictions = model.fit(x, y).predict(new_x);  // compiled once, for any number of rows
///     Value in_a_graph = model.predict(graph.input("x", f32, {1, 10}));
///
/// It works in f32 if `fit` got f32, and else in f64. Later inputs are converted to that type.
class Estimator {
 public:
  virtual ~Estimator() = default;

  /// The type's name, which starts its errors and identifies it in a saved file.
  virtual std::string_view name() const = 0;
  /// Known before `fit`, whose arguments are checked against them.
  virtual Traits traits() const = 0;
  /// Whether the traits list this method.
  bool has(Method method) const;

  /// Class labels are integers, or categories of `y`'s column. If the arguments are refused, the estimator is
  /// as it was; after any other error it is not fitted.
  Estimator& fit(const Table& x, const Table& y = {}, const Tensor& sample_weight = {});
  /// `fit`, then `transform` of the same rows. `TSNE` gives its embedding.
  Tensor fit_transform(const Table& x, const Table& y = {}) { return fit_and_call(Method::transform, x, y); }
  /// `fit`, then `predict` of the same rows. A `Clusterer` gives its `labels`.
  Tensor fit_predict(const Table& x, const Table& y = {}) { return fit_and_call(Method::predict, x, y); }

  /// Throws if it lacks the method or is not fitted. If `x` and the table of `fit` both have names, columns
  /// and categories are matched by them.
  Tensor call(Method method, const Table& x) const;
  /// A label or a number for each row; [rows, targets] for a regressor of several targets.
  Prediction predict(const Table& x) const;
  /// [rows, classes], in the order of `classes()`; for a mixture, [rows, components].
  Tensor predict_proba(const Table& x) const { return call(Method::predict_proba, x); }
  /// A classifier's scores, as [rows, classes]. For two classes, a vector that is positive for the second.
  Tensor decision_function(const Table& x) const { return call(Method::decision_function, x); }
  /// A number for each row, which is lower the less the row is like those of `fit`.
  Tensor score_samples(const Table& x) const { return call(Method::score_samples, x); }
  /// The new features of each row, which `columns_out` describes.
  Tensor transform(const Table& x) const { return call(Method::transform, x); }
  /// Maps results of `transform` back, as far as they allow. Columns are taken by position.
  Tensor inverse_transform(const Table& x) const { return call(Method::inverse_transform, x); }
  /// A classifier's accuracy, or a regressor's R². Others say what they give.
  virtual double score(const Table& x, const Table& y = {}) const;

  /// Adds a method to the current graph. An element that the estimator cannot take fails the run.
  Value call(Method method, const Value& x, Location where = Location::current()) const;
  /// `predict` as ops of the current graph.
  Value predict(const Value& x, Location where = Location::current()) const {
    return call(Method::predict, x, where);
  }
  /// `predict_proba` as ops of the current graph.
  Value predict_proba(const Value& x, Location where = Location::current()) const {
    return call(Method::predict_proba, x, where);
  }
  /// `decision_function` as ops of the current graph.
  Value decision_function(const Value& x, Location where = Location::current()) const {
    return call(Method::decision_function, x, where);
  }
  /// `score_samples` as ops of the current graph.
  Value score_samples(const Value& x, Location where = Location::current()) const {
    return call(Method::score_samples, x, where);
  }
  /// `transform` as ops of the current graph.
  Value transform(const Value& x, Location where = Location::current()) const {
    return call(Method::transform, x, where);
  }
  /// `inverse_transform` as ops of the current graph.
  Value inverse_transform(const Value& x, Location where = Location::current()) const {
    return call(Method::inverse_transform, x, where);
  }

  /// A graph from an input "x" to an output named after each method. Its ports carry the column names, the
  /// categories and the class labels.
  Graph graph(const GraphOptions& options = {}, Location where = Location::current()) const;

  /// Until it is, asking for anything that `fit` finds throws.
  bool is_fitted() const { return fit_ != nullptr; }
  /// The type that it works in: f32 or f64.
  DType dtype() const;
  /// How many columns `x` had in `fit`.
  int64_t n_features_in() const;
  /// The columns of the table that it was fitted on; empty if they had no names.
  const Columns& columns_in() const;
  /// The columns of `transform`; empty if they have no names.
  virtual Columns columns_out() const { return {}; }
  /// The column of `y`. If it has categories, a predicted label is a position in them.
  const ColumnInfo& target() const;
  /// A classifier's labels in ascending order, which is that of the columns of `predict_proba`.
  const Tensor& classes() const;
  /// The size of `classes()`, which throws if there are none.
  int64_t n_classes() const { return classes().size(); }

  /// False if `fit` stopped at a limit before it met its tolerance.
  bool converged() const;
  /// What `fit` had to say, such as why it did not converge. Each is logged too.
  const std::vector<std::string>& warnings() const;

  /// The device and the threads of `fit` and of the methods on tensors.
  void set_jit_options(JitOptions options);
  /// What `set_jit_options` set. `save` does not keep them.
  const JitOptions& jit_options() const { return jit_options_; }

  /// A copy that is not fitted.
  std::unique_ptr<Estimator> clone() const;
  /// A copy that keeps what `fit` found.
  virtual std::unique_ptr<Estimator> copy() const = 0;

  /// Writes a fitted estimator with its options, as a safetensors file. It appears whole or not at all.
  void save(const std::filesystem::path& path) const;
  /// Writes or reads all that `save` keeps.
  void archive(Archive& archive);

 protected:
  Estimator() = default;
  Estimator(const Estimator&) = default;
  Estimator& operator=(const Estimator&) = default;

  /// Sets every fitted member. `dtype`, `classes` and the like already answer. Copies of the estimator share
  /// its tensors, so it must replace them and not write into them.
  virtual void learn(const Samples& samples) = 0;
  /// One of the methods in the traits, on a checked matrix of `dtype()`.
  virtual Value apply(Method method, const Value& x) const;
  /// Hands each option and each fitted member to the archive.
  virtual void members(Archive& archive) = 0;
  /// The most rows that the methods on tensors take in one run.
  virtual int64_t block_rows() const { return 2048; }
  /// How many columns `inverse_transform` takes.
  virtual int64_t n_features_out() const { return n_features_in(); }
  /// The i64 labels or the embedding that `fit` gave its own rows, where `predict` or `transform` cannot.
  virtual std::optional<Tensor> own_result(Method) const { return std::nullopt; }

  /// The label with the largest score in each row. For a vector, the second class where it is positive.
  Value best_class(const Value& scores) const;
  /// A fitted member; throws if there has been no `fit`.
  template <class T>
  T& fitted(T& member) const {
    expect_fitted();
    return member;  // NOLINT(bugprone-return-const-ref-from-parameter): it is a member, not a temporary
  }
  /// Throws if there has been no `fit`.
  void expect_fitted() const;
  /// Throws an `Error` that starts with the estimator's name.
  [[noreturn]] void refuse(std::string_view message) const;
  /// Calls `refuse` unless the condition holds.
  void require(bool condition, std::string_view message) const {
    if (!condition) refuse(message);
  }
  /// For `learn`: sets what `classes` gives. `fit` does so itself for a classifier.
  void set_classes(Tensor classes);
  /// For `learn`: logs a message and adds it to `warnings`.
  void warn(std::string_view message);
  /// For `learn`: warns, and makes `converged` false.
  void report_no_convergence(std::string_view message);
  /// For `learn`: takes over the warnings of a part.
  void adopt_warnings(const Estimator& part);
  /// Runs a further function of rows as the methods on tensors run. It is compiled once for each `key`.
  std::vector<Tensor> run_rows(const std::string& key, const Table& x,
                               const std::function<std::vector<Value>(const Value&)>& function) const;
  /// `x` as the matrix that the methods on tensors run on.
  Tensor conform(const Table& x) const;
  /// Calls `task(index, thread)` for each index below `count`, on the threads of `jit_options`. `thread` is
  /// below `threads()`.
  void parallel_for(int64_t count, const std::function<void(int64_t index, int thread)>& task) const;
  /// How many threads `parallel_for` may use.
  int threads() const;

 private:
  friend class Composite;
  friend class Pipeline;
  struct Fit;
  Tensor fit_and_call(Method method, const Table& x, const Table& y);
  const Fit& record() const;
  void expect_method(Method method) const;
  Shape matrix_shape(Method method, const TensorType& type) const;
  Value checked(const Value& x) const;

  JitOptions jit_options_;
  std::shared_ptr<Fit> fit_;
};

/// The base of an estimator `Self`, which has a `static constexpr std::string_view type_name`.
template <class Self, class Base = Estimator>
class Model : public Base {
 public:
  using Base::Base;
  /// `Estimator::fit`, but it returns the derived type, so that its own functions can follow.
  Self& fit(const Table& x, const Table& y = {}, const Tensor& sample_weight = {}) {
    Base::fit(x, y, sample_weight);
    return static_cast<Self&>(*this);
  }
  std::string_view name() const final { return Self::type_name; }
  std::unique_ptr<Estimator> copy() const final {
    return std::make_unique<Self>(static_cast<const Self&>(*this));
  }
};

/// Makes an estimator with its default options, for `load` to fill.
using Factory = std::unique_ptr<Estimator> (*)();
/// Lets `load` make estimators of a type of your own: `register_estimator(make<MyModel>)`.
void register_estimator(Factory factory);
/// The `Factory` of `T`.
template <class T>
std::unique_ptr<Estimator> make() {
  return std::make_unique<T>();
}

/// Reads what `save` wrote. With an `expected` name, it refuses any other type.
std::unique_ptr<Estimator> load(const std::filesystem::path& path, std::string_view expected = {});
template <std::derived_from<Estimator> T>
T load(const std::filesystem::path& path) {
  return dynamic_cast<const T&>(*load(path, T::type_name));
}

}  // namespace weft::ml
