// What each kind of model's call may hold.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace cuelbo::detail {

enum class Sides : std::uint8_t { both, response, predictors, either };

struct Grammar {
  std::string_view name;
  Sides sides;
  std::string_view example;
  std::vector<std::string_view> options;
};

/// In the order of ModelKind.
inline std::vector<Grammar> grammars() {
  using enum Sides;
  return {{"",
           both,
           "",
           {"prior_scale", "standardize", "trials", "prior", "effects", "nodes", "priors",
            "adapt_priors"}},
          {"normal", response, "y", {"mean_prior", "mean_weight", "shape", "rate", "priors"}},
          {"mixture",
           predictors,
           "a + b, k=2",
           {"k", "max_k", "starts", "weight_prior", "mean_prior", "mean_weight", "degrees",
            "covariance_prior", "adapt_priors"}},
          {"topics",
           predictors,
           "text, k=10",
           {"k", "starts", "topic_prior", "word_prior", "document", "counts"}},
          {"volatility", response, "r", {"mu", "phi", "sigma", "time", "priors"}},
          {"regimes", response, "r, k=2", {"k", "means", "sds", "transition", "time", "priors"}},
          {"gp",
           both,
           "",
           {"likelihood", "kernel", "inducing", "signal_sd", "lengthscale", "noise_sd",
            "prior_scale", "trials", "priors", "adapt_priors"}},
          {"discrete", either, "", {}},
          {"vae", predictors, "., latent=4", {"latent", "hidden", "output", "noise"}},
          {"mlp", both, "", {"hidden", "output", "prior_scale", "priors"}}};
}

}  // namespace cuelbo::detail
