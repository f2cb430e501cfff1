#include "infer/fitters/network.hpp"

#include "infer/fitters/fitters.hpp"

namespace cuelbo::detail {
namespace {

class Trained final : public LatentQ {
 public:
  explicit Trained(Fit fit) : fit_(std::move(fit)) {}
  [[nodiscard]] Posterior posterior() const override { return Posterior(fit_.posterior); }
  [[nodiscard]] Details describe(const Fitted& /*fitted*/, const Integral& /*integral*/) override {
    fit_.notes.insert(fit_.notes.end(), fit_.warnings.begin(), fit_.warnings.end());
    return {.figures = fit_.figures,
            .tables = fit_.tables,
            .notes = fit_.notes,
            .network = fit_.network};
  }

 private:
  Fit fit_;
};

Fitted fit_network(const Job& job) {
  Fit fit = job.model.target()->offers<Network>()->train_all(job.session, job.model, job.options);
  Fitted fitted;
  fitted.convergence = {.stop = fit.stop, .iterations = fit.iterations, .trace = fit.trace};
  fitted.bounds.set_elbo(fit.elbo);
  if (fit.k > 1) fitted.bounds.iw_bound = fit.iw_bound, fitted.bounds.k = fit.k;
  fitted.latents = std::make_shared<Trained>(std::move(fit));
  return fitted;
}

}  // namespace

const Fitter kTraining{
    .applies = target_offers<Network>,
    .check =
        [](const Model& model, const FitOptions& options) {
          take_options(model, options,
                       {OptionGroup::bound, OptionGroup::optimiser, OptionGroup::minibatches,
                        OptionGroup::training, OptionGroup::encoder});
        },
    .fit = fit_network};

}  // namespace cuelbo::detail
