#pragma once

#include "weft/ml/estimator.h"

namespace weft::ml {

/// For `GaussianNB`.
struct GaussianNBOptions {
  /// One for each class; by default their shares of the samples.
  std::vector<double> priors;
  /// This share of the largest variance of a feature is added to every variance.
  double var_smoothing = 1e-9;
};

/// Naive Bayes with a normal distribution for each class and feature.
class GaussianNB : public Model<GaussianNB> {
 public:
  static constexpr std::string_view type_name = "GaussianNB";
  explicit GaussianNB(GaussianNBOptions options = {}) : options_(std::move(options)) {}
  Traits traits() const override;

  /// The means, as [classes, features].
  const Tensor& theta() const { return fitted(theta_); }
  /// The variances, as [classes, features], with the smoothing added.
  const Tensor& var() const { return fitted(var_); }
  /// The options' `priors`, or else the classes' shares of the total weight.
  const Tensor& class_prior() const { return fitted(class_prior_); }

 private:
  void learn(const Samples& samples) override;
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;

  GaussianNBOptions options_;
  Tensor theta_, var_, class_prior_;
};

/// For `MultinomialNB`.
struct MultinomialNBOptions {
  /// What is added to every count.
  double alpha = 1;
  /// Without it and without `class_prior`, all classes are equally likely.
  bool fit_prior = true;
  std::vector<double> class_prior;  ///< if given, one for each class; they must add up to 1
};

/// For `BernoulliNB`.
struct BernoulliNBOptions {
  double alpha = 1;  ///< what is added to the counts of both presence and absence
  /// A feature is present where it is larger. Without it, the features of `fit` must be from 0 to 1.
  std::optional<double> binarize = 0;
  bool fit_prior = true;            ///< without it and `class_prior`, all classes are equally likely
  std::vector<double> class_prior;  ///< if given, one for each class; they must add up to 1
};

/// Naive Bayes from how often each feature occurs in each class.
class CountingNB : public Estimator {
 public:
  Traits traits() const override;

  /// With a row for each class.
  const Tensor& feature_log_prob() const { return fitted(feature_log_prob_); }
  /// The natural logarithm of each class's prior.
  const Tensor& class_log_prior() const { return fitted(class_log_prior_); }

 protected:
  /// With `is_binary` it is Bernoulli's model, in which an absent feature counts too, and else multinomial.
  CountingNB(BernoulliNBOptions options, bool is_binary)
      : options_(std::move(options)), is_binary_(is_binary) {}

 private:
  void learn(const Samples& samples) override;
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;
  Value counts_in(const Value& x) const;

  BernoulliNBOptions options_;
  bool is_binary_;
  Tensor feature_log_prob_, class_log_prior_, coef_, intercept_;
};

/// For counts, such as of words. No feature may be negative.
class MultinomialNB : public Model<MultinomialNB, CountingNB> {
 public:
  static constexpr std::string_view type_name = "MultinomialNB";
  explicit MultinomialNB(MultinomialNBOptions options = {})
      : Model(BernoulliNBOptions{options.alpha, std::nullopt, options.fit_prior,
                                 std::move(options.class_prior)},
              false) {}
};

/// For features that are present or absent.
class BernoulliNB : public Model<BernoulliNB, CountingNB> {
 public:
  static constexpr std::string_view type_name = "BernoulliNB";
  explicit BernoulliNB(BernoulliNBOptions options = {}) : Model(std::move(options), true) {}
};

}  // namespace weft::ml
