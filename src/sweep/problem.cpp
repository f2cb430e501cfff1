#include "sweep/problem.hpp"

#include "base/linear_algebra.hpp"
#include "formula/likelihood_traits.hpp"

namespace cuelbo::detail {
namespace {

using kernels::SweepMethod;

constexpr Index kMostGramColumns = 2048;

bool suits_kernels(const Regression& r) {
  return r.features <= most_swept_columns(r.traits().has_normal_errors()) && r.coded.empty() &&
         r.other_priors.empty();
}

class Packer {
 public:
  Packer(const Regression& r, Problem& problem)
      : r_(r), design_(problem.design), numbers_(problem.numbers) {}

  /// `intercept_variances` is as in RegressionSpec.
  void pack(const std::vector<double>& intercept_variances) {
    const bool linear = r_.traits().has_normal_errors();
    design_ = {.method = r_.g_prior ? SweepMethod::g_prior
                         : linear   ? SweepMethod::linear
                                    : SweepMethod::sampled,
               .kernel = r_.kernel->compiled,
               .extras = static_cast<int>(r_.extras()),
               .has_scale = r_.traits().has_scale(),
               .rows = r_.rows,
               .stride = kernels::round_up(r_.rows, kernels::kWarpLanes),
               .columns = r_.features,
               .constant = r_.constant,
               .log_jacobian = r_.log_jacobian,
               .extra_priors = r_.extra_priors};
    // The anchors are where each row alone would put its predictor.
    Vector start = Vector::Zero(r_.features);
    if (r_.intercept) start[0] = -as_vector(r_.shift).mean();
    const Vector residual = -(as_vector(r_.shift).array() + start[0]);
    if (design_.has_scale)
      design_.start_log_scale =
          0.5 * std::log(residual.squaredNorm() / static_cast<double>(r_.rows));

    Vector variances = as_vector(r_.prior_sd).cwiseAbs2();
    if (!intercept_variances.empty()) variances[0] = intercept_variances[0];
    design_.prior_mean = add(as_vector(r_.prior_mean));
    design_.prior_variance = add(variances);
    design_.intercept_variance = intercept_variances.empty() ? add(Vector::Zero(r_.features))
                                                             : add(as_vector(intercept_variances));
    design_.start = add(start);
    linear ? add_gram(residual) : add_rows();
  }

 private:
  /// Pads with zeros, and returns the place.
  Index add(const Vector& values) {
    const Index place = size_of(numbers_);
    numbers_.insert(numbers_.end(), values.begin(), values.end());
    numbers_.resize(to_size(kernels::round_up(size_of(numbers_), kernels::kWarpLanes)));
    return place;
  }

  void add_gram(const Vector& residual) {
    const auto x = as_rows(r_.design, r_.features);
    const Vector cross = x.transpose() * residual;
    Matrix gram(r_.features + 1, r_.features + 1);
    gram << x.transpose() * x, cross, cross.transpose(), residual.squaredNorm();
    design_.gram = add(gram.reshaped());
  }

  void add_rows() {
    design_.design = size_of(numbers_);
    for (Index j = 0; j < r_.features; ++j) add(as_rows(r_.design, r_.features).col(j));
    design_.shift = add(as_vector(r_.shift));
    design_.first = add(as_rows(r_.observed, 2).col(0));
    design_.second = add(as_rows(r_.observed, 2).col(1));
    design_.live = add(Vector::Ones(r_.rows));
    design_.distinct = size_of(r_.counts);
    Vector counts(2 * design_.distinct);
    counts << as_vector(r_.counts), as_vector(r_.repeats);
    design_.counts = add(counts);
  }

  const Regression& r_;
  kernels::SweptDesign& design_;
  std::vector<double>& numbers_;
};

/// The kernels climb to one mode and sample about it. Only a full fit searches for others.
bool has_one_mode(const Regression& r) { return r.traits().concavity != kernels::Concavity::none; }

}  // namespace

void Problem::choose_columns(const Key& key, std::vector<std::int32_t>& columns) const {
  // Without a branch, which would be mispredicted for every other column.
  std::size_t end = columns.size();
  columns.resize(end + features);
  for (std::size_t j = 0; j < features; ++j) {
    columns[end] = static_cast<std::int32_t>(j);
    end += terms.empty() || terms[j] < 0
               ? 1
               : static_cast<std::size_t>(key.terms.has(to_size(terms[j])));
  }
  columns.resize(end);
}

std::vector<Parameter> Problem::parameters_of(const Key& key) const {
  std::vector<std::int32_t> columns;
  choose_columns(key, columns);
  std::vector<Parameter> chosen;
  chosen.reserve(columns.size() + kernels::kMostExtras);
  for (const std::int32_t column : columns) chosen.push_back(info.parameters[to_size(column)]);
  const auto extras = std::span(info.parameters).subspan(features);
  chosen.insert(chosen.end(), extras.begin(), extras.end());
  return chosen;
}

kernels::SweptDesign Problem::moved_to(Index origin) const {
  kernels::SweptDesign d = design;
  for (Index* place : {&d.prior_mean, &d.prior_variance, &d.intercept_variance, &d.start, &d.design,
                       &d.shift, &d.first, &d.second, &d.live, &d.counts, &d.gram}) {
    *place += origin;
  }
  return d;
}

Problem make_problem(RegressionSpec spec, bool subsets) {
  const Regression r = make_kernel_form(spec);
  Problem problem{std::move(spec.info), r.likelihood, spec.features,
                  subsets ? std::move(spec.terms) : std::vector<int>()};
  problem.is_plain = true;
  if (has_one_mode(r) && (subsets ? r.features <= kMostGramColumns : suits_kernels(r)))
    Packer(r, problem).pack(spec.intercept_variances);
  return problem;
}

Problem make_problem(const Model& model) {
  const Regression* r = regression_of(model);
  Problem problem{model.info()};
  if (r == nullptr) return problem;
  problem.likelihood = r->likelihood;
  problem.features = to_size(r->features);
  problem.is_plain = true;
  if (has_one_mode(*r) && suits_kernels(*r)) Packer(*r, problem).pack({});
  return problem;
}

Problem make_subsets_problem(const Model& whole, const ModelCall& call) {
  Problem problem{whole.info()};
  if (!call.is_named_by_likelihood()) return problem;
  problem.likelihood = call.likelihood;
  problem.features = problem.info.design->columns.size();
  for (const DesignColumn& column : problem.info.design->columns)
    problem.terms.push_back(column.term);
  return problem;
}

}  // namespace cuelbo::detail
