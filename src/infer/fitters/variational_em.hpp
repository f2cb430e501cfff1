// Variational EM, for a few unknowns and a latent variable for each row or group: the q of the
// unknowns and that of the latents given them move in turn.
#pragma once

#include "infer/common/slots.hpp"

namespace cuelbo::detail {

/// q(latents | unknowns).
class ConditionalQ {
 public:
  virtual ~ConditionalQ() = default;

  /// Of the unknowns alone, with the latents integrated out or bounded out under this q.
  [[nodiscard]] virtual Model density() const = 0;
  /// Moves to the best for this q of the unknowns, and returns the ELBO's gain.
  virtual double improve(const Distribution& /*unknowns*/) { return 0; }
  /// Of its ELBO among the fit's bounds. One with no name is not listed.
  [[nodiscard]] virtual std::string name() const { return {}; }
};

/// Another form that the latents' q can take.
struct Alternative {
  std::unique_ptr<ConditionalQ> conditional;
  Distribution start;   ///< For the unknowns.
  bool wanted = false;  ///< Whether the user chose it. Otherwise it must win clearly.
};

class LocalQ : public LatentQ, public ConditionalQ {
 public:
  /// For the unknowns. One that is informed needs no turns.
  [[nodiscard]] virtual Guess start() = 0;
  /// Chooses how finely to integrate, before the last fit, which starts from this q.
  virtual void calibrate(const Distribution& /*unknowns*/) {}
  /// Whether that leaves the density with no error that matters.
  [[nodiscard]] virtual bool is_accurate() const { return false; }
  /// As in Fitted, with the latents drawn from this seed.
  [[nodiscard]] virtual std::optional<Model> pseudo_marginal(std::uint64_t /*seed*/) const {
    return {};
  }
  /// Given the unknowns' final q.
  [[nodiscard]] virtual std::vector<Alternative> alternatives(const Distribution& /*unknowns*/) {
    return {};
  }
};

/// What a target offers if its latent variables are local.
class LocalLatents {
 public:
  virtual ~LocalLatents() = default;
  /// The job must outlive the q.
  [[nodiscard]] virtual std::unique_ptr<LocalQ> localise(const Job& job) const = 0;
};

}  // namespace cuelbo::detail
