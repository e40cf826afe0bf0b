#pragma once

#include <concepts>

#include "weft/ml/estimator.h"
#include "weft/ops/arithmetic.h"

namespace weft::ml {

/// Adds ops to the current graph that map rows to as many rows.
using ValueFunction = std::function<Value(const Value&)>;

namespace detail {
/// `function`, with its input first converted to the type of its parameters if it is a module.
template <class Function>
ValueFunction value_function(Function function) {
  return [function = std::move(function)](const Value& x) -> Value {
    if constexpr (requires { function.parameters(); })
      if (const auto parameters = function.parameters(); !parameters.empty())
        return function(cast(x, parameters[0].dtype()));
    return function(x);
  };
}
}  // namespace detail

/// Lets `load` restore the steps that were made from a function under this name. It sets the variables that
/// the function reads to their saved values.
void register_function(const std::string& name, ValueFunction function);
template <std::invocable<Value> Function>
void register_function(const std::string& name, Function function) {
  register_function(name, detail::value_function(std::move(function)));
}

/// A function on `Value`s, such as an `nn::Layer`, as a transformer that learns nothing. One whose rows
/// affect each other is refused, so put a network in `eval` mode. Its variables stay live. Without a function
/// it passes `x` through.
class FunctionTransformer : public Model<FunctionTransformer> {
 public:
  static constexpr std::string_view type_name = "FunctionTransformer";
  FunctionTransformer() = default;
  /// `save` needs a name.
  explicit FunctionTransformer(ValueFunction function, std::string name = {})
      : function_(std::move(function)), function_name_(std::move(name)) {}
  Traits traits() const override;
  Columns columns_out() const override { return function_ ? Columns() : columns_in(); }

 private:
  void learn(const Samples& samples) override;
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;

  ValueFunction function_;
  std::string function_name_;
};

/// A named estimator within another. It holds a copy of what it is made from, and its own copies are
/// independent.
class Step {
 public:
  /// Passes its input through.
  Step() : Step(FunctionTransformer()) {}
  /// The default name is the type's, in lower case.
  Step(const Estimator& estimator) : Step({}, estimator) {}
  Step(std::string name, const Estimator& estimator);
  template <std::invocable<Value> Function>
  Step(Function function) : Step({}, std::move(function)) {}
  template <std::invocable<Value> Function>
  Step(const std::string& name, Function function)
      : Step(name, FunctionTransformer(detail::value_function(std::move(function)), name)) {}

  Step(const Step& other) : name_(other.name_), estimator_(other.estimator_->copy()) {}
  Step(Step&&) noexcept = default;
  Step& operator=(Step other) noexcept;
  ~Step() = default;

  /// What `Composite::step` finds it by.
  const std::string& name() const { return name_; }
  /// The step's own copy, which a `Composite` fits.
  Estimator& estimator() { return *estimator_; }
  const Estimator& estimator() const { return *estimator_; }
  /// Writes or reads the name and the estimator. Reading throws if its type is not registered.
  void archive(Archive& archive);

 private:
  std::string name_;
  std::unique_ptr<Estimator> estimator_;
};

/// An estimator that is made of steps. They run on its device and threads.
class Composite : public Estimator {
 public:
  /// In the order given. A `ColumnTransformer` that passes the other columns through adds "remainder".
  const std::vector<Step>& steps() const { return steps_; }
  /// The first step of this type, or the first with this name.
  template <std::derived_from<Estimator> T = Estimator>
  const T& step(std::string_view name = {}) const {
    for (const Step& each : steps_)
      if (const auto* found = dynamic_cast<const T*>(&each.estimator());
          found && (name.empty() || each.name() == name))
        return *found;
    refuse("it has no such step" + (name.empty() ? "" : " named '" + std::string(name) + "'"));
  }

 protected:
  int64_t block_rows() const override;
  /// Fits a step. Its warnings become this estimator's.
  const Estimator& fit_step(size_t position, const Table& x, const Samples& samples,
                            const Tensor& weights = {});

  std::vector<Step> steps_;  ///< for the constructor to set
};

/// Transformers, each fitted on the result of the one before, and a last estimator whose methods it has. Each
/// method is one graph.
///
///     ml::Pipeline model({ml::StandardScaler(), ml::PCA({.n_components = 20}), ml::LogisticRegression()});
class Pipeline : public Model<Pipeline, Composite> {
 public:
  static constexpr std::string_view type_name = "Pipeline";
  Pipeline() = default;
  /// `fit` throws if there are no steps, or if one before the last has no `transform`.
  explicit Pipeline(std::vector<Step> steps) { steps_ = std::move(steps); }
  explicit Pipeline(std::initializer_list<Step> steps) : Pipeline(std::vector(steps)) {}
  /// `sample_weight` goes to the last step.
  Traits traits() const override;
  Columns columns_out() const override { return last().columns_out(); }
  double score(const Table& x, const Table& y = {}) const override;

 private:
  void learn(const Samples& samples) override;
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;
  int64_t n_features_out() const override { return last().n_features_out(); }
  std::optional<Tensor> own_result(Method method) const override { return last().own_result(method); }
  const Estimator& last() const;
  /// What the last step gets.
  Value features(Value x) const;
};

/// Columns by name or by position.
struct ColumnSelection {
  ColumnSelection() = default;
  /// In the order given. A negative position counts from the end.
  ColumnSelection(std::vector<std::string> names) : names(std::move(names)) {}
  ColumnSelection(std::initializer_list<const char*> names) : names(names.begin(), names.end()) {}
  ColumnSelection(std::vector<int64_t> positions) : positions(std::move(positions)) {}
  ColumnSelection(std::initializer_list<int> positions) : positions(positions.begin(), positions.end()) {}
  /// All that have categories.
  static ColumnSelection categorical() { return of_kind(Kind::categorical); }
  /// All that have none.
  static ColumnSelection numeric() { return of_kind(Kind::numeric); }

  /// The positions in `x` of the columns that it selects. Throws if `x` lacks one.
  std::vector<int64_t> resolve(const Table& x) const;
  /// Writes or reads every member.
  void archive(Archive& archive) { archive("names", names)("positions", positions)("kind", kind); }

  /// `listed` takes only `positions` and `names`; the others add every column of their kind.
  enum class Kind : uint8_t { listed, categorical, numeric };
  std::vector<std::string> names;  ///< `fit` throws if `x` lacks one
  std::vector<int64_t> positions;  ///< these come before the named columns
  Kind kind = Kind::listed;        ///< resolved against the table of `fit`

 private:
  static ColumnSelection of_kind(Kind kind) {
    ColumnSelection selection;
    selection.kind = kind;
    return selection;
  }
};

/// A transformer of a `ColumnTransformer`, with the columns that it gets.
struct ColumnStep {
  std::string name;         ///< unique; it replaces the step's own and starts its columns' names
  Step transformer;         ///< it must have `transform`
  ColumnSelection columns;  ///< if there are none, the step is left out and not fitted
};

/// What becomes of the columns that no transformer takes.
enum class Remainder : uint8_t { drop, passthrough };

/// For `ColumnTransformer`.
struct ColumnTransformerOptions {
  Remainder remainder = Remainder::drop;  ///< columns that pass through come last
};

/// Gives each transformer some of the columns, and puts the results side by side.
///
///     ml::ColumnTransformer columns({{"scaled", ml::StandardScaler(), {"age", "income"}},
///                                    {"encoded", ml::OneHotEncoder(), ml::ColumnSelection::categorical()}});
class ColumnTransformer : public Model<ColumnTransformer, Composite> {
 public:
  static constexpr std::string_view type_name = "ColumnTransformer";
  ColumnTransformer() = default;
  /// Copies the transformers. Their results come in this order, and several may take the same column.
  explicit ColumnTransformer(const std::vector<ColumnStep>& transformers,
                             ColumnTransformerOptions options = {});
  Traits traits() const override;
  /// Each is named "transformer__column".
  Columns columns_out() const override { return fitted(columns_out_); }

 private:
  void learn(const Samples& samples) override;
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;

  /// One for each step, but for a last that passes the remainder through.
  std::vector<ColumnSelection> selections_;
  std::vector<std::vector<int64_t>> positions_;
  Columns columns_out_;
};

}  // namespace weft::ml
