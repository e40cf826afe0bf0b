#include <mutex>

#include "core/catalogue.h"
#include "core/loaded_weights.h"
#include "core/validation.h"
#include "weft/ml/pipeline.h"
#include "weft/runtime/fail.h"

namespace weft::ml {
namespace {

struct Functions {
  std::mutex mutex;
  std::map<std::string, ValueFunction> by_name;
};

Functions& functions() {
  static Functions instance;
  return instance;
}

ValueFunction registered_function(const std::string& name) {
  const std::scoped_lock lock(functions().mutex);
  const auto found = functions().by_name.find(name);
  if (found == functions().by_name.end())
    fail("the step '{}' is a function; call ml::register_function with that name first", name);
  return found->second;
}

}  // namespace

void register_function(const std::string& name, ValueFunction function) {
  const std::scoped_lock lock(functions().mutex);
  functions().by_name[name] = std::move(function);
}

Traits FunctionTransformer::traits() const {
  return {.methods = {Method::transform},
          .allows_nan = true,
          .allows_unseen_categories = true,
          .checks_elements = false};
}

Value FunctionTransformer::apply(Method, const Value& x) const {
  // Later steps could not tell an unseen category from a number any more.
  if (function_) check_categories(name(), x, columns_in());
  Value y = function_ ? function_(x) : x;
  if (y.rank() == 0 || y.shape(0) != x.shape(0))
    refuse(fmt::format("the function must keep the rows, but maps {} to {}", to_string(x.type()),
                       to_string(y.type())));
  return y;
}

void FunctionTransformer::learn(const Samples&) { graph({.rows = {2}}); }

void FunctionTransformer::members(Archive& archive) {
  require(!function_ || !function_name_.empty(),
          "a function is saved by its name, and this one has none: make the step as {\"name\", function}");
  archive("function", function_name_);
  if (function_name_.empty()) return;
  if (archive.is_loading()) function_ = registered_function(function_name_);
  if (!is_fitted()) return;
  const std::vector<Variable> variables = graph({.rows = {2}}).variables();
  std::vector<Tensor> values;
  values.reserve(variables.size());
  for (const Variable& variable : variables) values.push_back(variable.storage());
  archive("variables", values);
  if (!archive.is_loading()) return;
  require(std::ranges::equal(values, variables, {}, &Tensor::type, &Variable::type),
          fmt::format("the function '{}' does not have the variables that were saved", function_name_));
  function_ = [function = std::move(function_),
               claim = WeightLoader::request({function_name_, variables, std::move(values)})](
                  const Value& x) { return function(x); };
}

Step::Step(std::string name, const Estimator& estimator)
    : name_(std::move(name)), estimator_(estimator.copy()) {
  if (!name_.empty()) return;
  for (const char letter : estimator.name())
    name_ += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

Step& Step::operator=(Step other) noexcept {
  name_ = std::move(other.name_);
  estimator_ = std::move(other.estimator_);
  return *this;
}

void Step::archive(Archive& archive) {
  std::string type(estimator_->name());
  archive("name", name_)("type", type);
  if (archive.is_loading()) estimator_ = make_estimator(type);
  archive("estimator", *estimator_);
}

const Estimator& Composite::fit_step(size_t position, const Table& x, const Samples& samples,
                                     const Tensor& weights) {
  Estimator& estimator = steps_[position].estimator();
  estimator.set_jit_options(jit_options());
  adopt_warnings(estimator.fit(x, samples.targets, weights));
  return estimator;
}

int64_t Composite::block_rows() const {
  int64_t rows = std::numeric_limits<int64_t>::max();
  for (const Step& each : steps_)
    if (each.estimator().is_fitted()) rows = std::min(rows, each.estimator().block_rows());
  return std::min(rows, Estimator::block_rows());
}

}  // namespace weft::ml
