// How a row's response depends on its linear predictors: by a listed likelihood, or by something
// that is composed from one. models/laws has the implementations.
#pragma once

#include "core/pointwise.hpp"
#include "cuelbo/traced.hpp"
#include "formula/likelihood_traits.hpp"

namespace cuelbo::detail {

/// All that tells one law from another.
struct ResponseForm {
  Likelihood likelihood = Likelihood::gaussian;
  bool zero_inflated = false;
  /// Student's degrees of freedom, if a call gives them. 0 makes them an unknown.
  std::optional<double> degrees{};
  Index classes = 0;
  bool ordered = false;
};

/// Its nuisances are the gaps between any cuts, and then its extras.
class ResponseLaw {
 public:
  struct NamedExtra : Extra {
    Interval support = kAboveZero;
  };
  using Values = std::span<const traced::Value>;

  explicit ResponseLaw(const ResponseForm& own) : form(own), traits(traits_of(own.likelihood)) {}
  virtual ~ResponseLaw() = default;

  /// The linear predictors of a row.
  [[nodiscard]] Index outputs() const {
    return form.classes == 0 || form.ordered ? 1 : form.classes - 1;
  }
  [[nodiscard]] Index gaps() const { return form.ordered ? form.classes - 2 : 0; }
  [[nodiscard]] Index nuisances() const { return gaps() + std::ssize(extras); }

  /// Of each row, counted once. The nuisances are unconstrained.
  [[nodiscard]] virtual traced::Value log_density(const ObservedRows& rows, Values etas,
                                                  Values nuisances) const = 0;

  // The rest take the nuisances on their own scales. These three are as in a likelihood's file,
  [[nodiscard]] virtual double mean(double eta, const double* nuisances) const {
    return traits.mean(eta, nuisances);
  }
  [[nodiscard]] virtual double draw(double eta, const double* nuisances, double trials,
                                    kernels::Variates& random) const {
    return traits.draw(eta, nuisances, trials, random);
  }
  [[nodiscard]] virtual double cdf(double y, double eta, const double* nuisances, double trials,
                                   const kernels::Cumulatives& below) const {
    return traits.cdf(y, eta, nuisances, trials, below);
  }
  /// and a law of classes has this in their place, with a row for each draw.
  [[nodiscard]] virtual Matrix probabilities(const Matrix& /*etas*/,
                                             const Matrix& /*nuisances*/) const {
    return {};
  }

  ResponseForm form;
  const LikelihoodTraits& traits;  ///< Whose link, support and default priors it has.
  std::vector<NamedExtra> extras;
  bool is_concave = true;  ///< In the linear predictors.
};

}  // namespace cuelbo::detail
