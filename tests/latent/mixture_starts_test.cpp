// A mixture's starts share their passes on a GPU, and must end as they do in turn on the CPU.
#include "latent/latent.hpp"
#include "latent/stand_in_card.hpp"
#include "models/mixture/mixture_modes.hpp"

namespace cuelbo::test {
namespace {

struct Searched {
  std::vector<Values> traces;  ///< Of each mode.
  std::vector<bool> confirmed;
  kernels::Index updates = 0;
};

/// Three components for five clusters, which leaves several modes.
Searched search_modes(detail::Session& session, int starts, const FitOptions& options = {}) {
  detail::RowMatrix points = 0.05 * detail::as_rows(normals(150, 4), 75);
  for (Eigen::Index i = 0; i < points.cols(); ++i) {
    const double angle = 0.4 * std::acos(-1) * static_cast<double>(i);
    points.col(i) += Eigen::Vector2d(std::cos(angle), std::sin(angle));
  }
  const Model model = make_model(Table().add_numbers("y", {0, 1}), "mixture(y)");
  const detail::Job job{session, model, options};
  const detail::Backend::InDouble precision(session.backend());
  detail::MixtureRows rows(session, points);
  detail::MixtureModes modes(
      job, rows, {1, detail::Vector::Zero(2), 0.01, 4, detail::Matrix::Identity(2, 2)}, 3);
  session.limit({}, {});
  modes.start_at_random(starts);
  Searched found{{}, {}, session.evaluations()};
  for (const detail::Clustering& mode : modes.all()) {
    found.traces.push_back(mode.ascent.convergence.trace);
    found.confirmed.push_back(mode.confirmed);
  }
  return found;
}

void expect_same_modes(const Searched& ours, const Searched& in_turn) {
  ASSERT_EQ(ours.confirmed, in_turn.confirmed);
  for (std::size_t mode = 0; mode < ours.traces.size(); ++mode)
    EXPECT_THAT(ours.traces[mode],
                testing::Pointwise(testing::DoubleNear(1e-9), in_turn.traces[mode]));
}

TEST_P(Latent, AMixturesStartsFindTheModesThatTheyWouldInTurn) {
  detail::Session cpu(detail::make_host_backend());
  detail::Session card(std::make_shared<StandInCard>());
  for (const FitOptions& options : {FitOptions{}, FitOptions{.max_iterations = 2}}) {
    const Searched in_turn = search_modes(cpu, 8, options);
    EXPECT_GT(in_turn.traces.size(), 1);
    expect_same_modes(search_modes(on_gpu() ? context().session() : card, 8, options), in_turn);
  }
}

TEST(MixtureStarts, ShareTheirPassesOnACard) {
  detail::Session cpu(detail::make_host_backend());
  const Searched in_turn = search_modes(cpu, 32);
  const auto backend = std::make_shared<StandInCard>();
  detail::Session card(backend);
  expect_same_modes(search_modes(card, 32), in_turn);
  EXPECT_LT(4 * backend->launches<kernels::NormaliseComponents>(), in_turn.updates);
}

}  // namespace
}  // namespace cuelbo::test
