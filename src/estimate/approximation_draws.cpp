// An approximation's own draws and density: the pipeline, with a model that adds nothing.
#include <algorithm>
#include <cmath>

#include "base/require.hpp"
#include "estimate/draws.hpp"
#include "families/discrete.hpp"
#include "families/inverse.hpp"

namespace cuelbo {
namespace {

using namespace detail;

class Flat final : public Density {
 public:
  Flat() : Density(ModelInfo{}) {}
  [[nodiscard]] std::unique_ptr<Evaluator> bind(Backend& /*backend*/) const override {
    return std::make_unique<Nothing>();
  }
  [[nodiscard]] double cost() const override { return 0; }

 private:
  struct Nothing final : Evaluator {
    void prepare(Workspace& /*workspace*/, const Evaluation& /*evaluation*/) override {}
    void evaluate(const Chunk& /*chunk*/) override {}
  };
};

/// The log weights are minus log q.
void visit_alone(const Distribution& q, std::size_t count, std::uint64_t seed,
                 std::span<const double> noise,
                 const std::function<void(const WeightedDraws&)>& use) {
  if (count == 0) return;
  Session session(make_host_backend());
  const EstimateOptions options{
      .gradient = Gradient::none, .samples = static_cast<Index>(count), .seed = seed};
  visit_draws(session, Model(std::make_shared<Flat>()), q, {options, 0, noise}, use);
}

}  // namespace

std::vector<double> Approximation::draw(std::size_t count, std::uint64_t seed) const {
  if (dim() == 0) throw InputError("this approximation has no dimensions to draw");
  require_between<std::size_t>("the count of draws", count, 0, (std::size_t{1} << 30) / dim());
  std::vector<double> points;
  points.reserve(count * dim());
  const std::span<const double> centre = distribution_->centre();
  visit_alone(*distribution_, count, seed, {}, [&](const WeightedDraws& chunk) {
    for (const double deviation : chunk.deviations) {
      points.push_back(centre[points.size() % centre.size()] + deviation);
    }
  });
  if (std::ranges::all_of(points, [](double z) { return std::isfinite(z); })) return points;
  throw Error("this approximation is so wide that its draws overflow");
}

std::vector<double> Approximation::log_density(std::span<const double> points) const {
  require_points(points, dim());
  if (points.empty()) return {};
  std::vector<double> densities;
  if (distribution_->is_discrete()) {
    const std::vector<Choice> choices = choices_of(*distribution_);
    for (; !points.empty(); points = points.subspan(dim()))
      densities.push_back(log_mass(choices, points));
    return densities;
  }
  visit_alone(*distribution_, points.size() / dim(), 0, noise_behind(*distribution_, points),
              [&](const WeightedDraws& chunk) {
                // A NaN comes only from a square that overflowed, far out in a tail.
                for (const double l : chunk.log_weights)
                  densities.push_back(std::isnan(l) ? -kernels::kInfinity : -l);
              });
  return densities;
}

}  // namespace cuelbo
