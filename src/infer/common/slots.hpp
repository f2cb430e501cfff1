// The two slots of a fit, and what passes from one to the next:
//   Target -> Fitter -> Fitted -> EvidenceMethod -> Integral -> conclude -> Fit
#pragma once

#include <functional>

#include "core/findings.hpp"
#include "core/session.hpp"
#include "families/normal.hpp"
#include "infer/common/posterior.hpp"

namespace cuelbo::detail {

/// A model on a device, and how to fit it.
struct Job {
  Session& session;
  const Model& model;
  const FitOptions& options;
  bool tunes = true;     ///< Whether the model's own parameters move too.
  bool is_shown = true;  ///< If not, only the evidence, the ELBO and the posterior are wanted.
};

/// How an optimiser ended. The members are as in Fit.
struct Convergence {
  Stop stop = Stop::converged;
  int iterations = 0;
  std::vector<double> trace{};
};

/// The bounds of a q. The members are as in Fit.
struct Bounds {
  Estimate elbo{};
  Estimate iw_bound{};
  Index k = 1;
  std::optional<Estimate> objective{};  ///< If it is not the ELBO.
  std::vector<Figure> others{};
  std::string form{};  ///< Which of the others the ELBO is, if any.

  /// With the importance-weighted bound at K = 1. Throws if it is not finite.
  void set_elbo(const Estimate& value);
};

/// Gives this many more log weights, at independent draws.
using DrawWeights = std::function<std::vector<double>(Index count)>;

/// Draws of a q that has a model's own form.
struct DrawsOfQ {
  DrawWeights draw;
  double cost = 0;     ///< Of one, as in Density::cost.
  bool covers = true;  ///< Whether q covers the whole posterior, as a proposal must.
  /// The name of their mean log weight among the bounds. If there is none, it is the ELBO.
  const char* bound = nullptr;
  std::vector<double> log_weights{};  ///< Those made so far, which bounds and evidence share.
};

/// What an evidence method finds.
struct Integral {
  Evidence evidence{};  ///< Its `reliable` is the method's own test, and not yet the verdict.
  Posterior posterior{};
  Posterior unknowns{};  ///< The same draws before their transforms, if an audit could use them.
  Findings findings{};
  std::vector<Figure> figures{};
  std::vector<NamedTable> tables{};
  /// The posterior mean of what the density lost by approximating its latent variables, in nats.
  double slack = 0;
};

/// What a model adds to its fit. The members are as in Fit.
struct Details {
  std::vector<Figure> figures{};
  std::vector<NamedTable> tables{};
  std::vector<std::string> notes{};
  std::shared_ptr<const Autoencoder> network{};
  std::shared_ptr<const Predictive> predictive{};
  Findings findings{};
  double added_error = 0;  ///< Of the evidence, from an approximation that draws cannot show.
};

struct Fitted;

/// The part of q that has a model's own form, on a device. A fitter asks the target for one of the
/// kind that it can fit, and the evidence methods ask it for whatever it offers.
class LatentQ {
 public:
  virtual ~LatentQ() = default;

  /// The log evidence, where it has a closed form.
  [[nodiscard]] virtual std::optional<double> log_evidence() const { return {}; }
  [[nodiscard]] virtual std::optional<DrawsOfQ> draws() { return {}; }
  /// The posterior, for when the evidence's draws give none.
  [[nodiscard]] virtual Posterior posterior() const { return {}; }
  [[nodiscard]] virtual Details describe(const Fitted& fitted, const Integral& integral) = 0;
};

struct Survey;

/// A density, and roughly where its posterior is.
struct Located {
  Model model;
  Vector mean;
  Vector sds;
  /// With the posterior's correlations, whatever q's family. Very many unknowns have none.
  std::optional<Normal> normal{};
  /// Whether that is the best normal for so many data that it may be the posterior, or nearly.
  bool may_be_normal = false;
  double rounding = 0;  ///< Of its log weights in the working precision, in nats.
  /// The search for modes, once a method has asked for it.
  std::shared_ptr<const Survey> survey{};
  bool has_unreached_mode = false;  ///< Whether some method's draws have missed one of those.
};

/// What a fitter leaves.
struct Fitted {
  Approximation q = no_approximation();
  std::vector<double> tuned{};
  Convergence convergence{};
  Bounds bounds{};
  bool awaits_bounds = false;  ///< If so, q is the density's normal, and they can share its draws.
  Findings findings{};

  // What it offers to the evidence methods.
  std::optional<Located> density{};
  /// If `density` only bounds the latent variables out: an unbiased estimate of the true one.
  std::optional<Model> pseudo_marginal{};
  std::shared_ptr<LatentQ> latents{};
  std::optional<DrawsOfQ> draws{};
};

/// A way to fit q, for every target that offers what it needs.
struct Fitter {
  bool (*applies)(const Model& model, const FitOptions& options);
  /// Refuses the options that it does not take, before any work is done.
  void (*check)(const Model& model, const FitOptions& options);
  Fitted (*fit)(const Job& job);
};

/// Thrown by an evidence method that reaches the limits on time or evaluations.
struct OutOfBudget : std::exception {};

/// A way to compute the evidence, for every fit that offers what it needs.
struct EvidenceMethod {
  Evidence::Method name;
  /// Gives nothing if it does not apply. Its draws may also sharpen the bounds.
  std::optional<Integral> (*integrate)(const Job& job, Fitted& fitted);
  bool makes_bounds = false;  ///< Whether a fit has none without it.
};

/// For Fitter::applies.
template <class Offer>
bool target_offers(const Model& model, const FitOptions& /*options*/) {
  return model.target()->offers<Offer>() != nullptr;
}

}  // namespace cuelbo::detail
