#include "nn_fixtures.h"

namespace weft::testing {
namespace {

const TensorMap& fixtures() {
  static const TensorMap tensors = load_safetensors(FIXTURES "/nn_fixtures.safetensors");
  return tensors;
}

std::vector<Tensor> numbered(const std::string& prefix) {
  std::vector<Tensor> tensors;
  while (fixtures().contains(prefix + std::to_string(tensors.size())))
    tensors.push_back(fixtures().at(prefix + std::to_string(tensors.size())));
  return tensors;
}

TensorMap named(const std::string& prefix) {
  TensorMap tensors;
  for (auto each = fixtures().lower_bound(prefix);
       each != fixtures().end() && each->first.starts_with(prefix); ++each)
    tensors[each->first.substr(prefix.size())] = each->second;
  return tensors;
}

/// The same as in make_nn_fixtures.py.
Tensor cotangent(const TensorType& type) {
  Tensor tensor = Tensor::uninitialized(type);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, (static_cast<double>(i * 7 % 11) - 4.5) / 4);
  return tensor;
}

}  // namespace

void check_module(const std::string& name, const nn::Module& module,
                  const std::function<Values(const Values&)>& call, double tolerance) {
  INFO("the case ", name);
  const std::vector<Tensor> inputs = numbered(name + "/x");
  REQUIRE(!inputs.empty());
  module.load_state_dict(named(name + "/state/"));

  std::vector<Tensor> expected = numbered(name + "/y");
  for (const Tensor& gradient : numbered(name + "/g")) expected.push_back(gradient);
  const TensorMap gradients = named(name + "/grad/");
  REQUIRE(gradients.size() == module.parameters().size());
  for (const auto& [key, parameter] : module.named_parameters()) expected.push_back(gradients.at(key));

  const std::vector<Tensor> found = jit([&](const Values& x) {
    Values results = call(x), floats;
    Value total = scalar(0.0, f64);
    for (const Value& y : results) total += sum(y * cotangent(y.type()));
    std::ranges::copy_if(x, std::back_inserter(floats),
                         [](const Value& each) { return is_float(each.dtype()); });
    for (const Variable& parameter : module.parameters()) floats.emplace_back(parameter);
    for (const Value& gradient : grad(total, floats)) results.push_back(gradient);
    return results;
  })(inputs);
  REQUIRE(found.size() == expected.size());
  for (size_t i = 0; i < found.size(); ++i) {
    INFO("result or gradient ", i, ", expected ", to_string(expected[i]));
    CHECK(found[i].dtype() == f64);
    check_values(found[i], expected[i], tolerance);
  }
  const TensorMap buffers = named(name + "/after/");
  REQUIRE(buffers.size() == module.named_buffers().size());
  for (const auto& [key, buffer] : module.named_buffers())
    check_values(buffer.value(), buffers.at(key), tolerance);
}

}  // namespace weft::testing
