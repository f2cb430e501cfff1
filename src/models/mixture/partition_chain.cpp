#include "models/mixture/partition_chain.hpp"

#include <boost/random/uniform_int_distribution.hpp>

namespace cuelbo::detail {
namespace {

Index draw_below(Index count, Random& random) {
  return boost::random::uniform_int_distribution<Index>(0, count - 1)(random);
}

/// In the order of kernels::QuadraticFeatures.
void add_features(const RowMatrix& points, Index row, double* statistics) {
  *statistics++ += 1;
  for (Index i = 0; i < points.rows(); ++i) {
    *statistics++ += points(i, row);
    for (Index j = 0; j <= i; ++j) *statistics++ += points(i, row) * points(j, row);
  }
}

}  // namespace

/// A component's posterior, in the form that a row can join or leave in O(columns^2).
class PartitionChain::Cluster {
 public:
  Cluster(const PartitionChain& chain, const Component& posterior, Index size)
      : chain_(&chain),
        size_(size),
        mean_weight_(posterior.mean_weight),
        degrees_(posterior.degrees),
        mean_(posterior.mean),
        offset_(mean_.size()),
        pull_(mean_.size()) {
    const Eigen::LLT<Matrix> root(posterior.scatter);
    log_volume_ = log_determinant(root);
    inverse_ = root.solve(Matrix::Identity(mean_.size(), mean_.size()));
  }

  [[nodiscard]] Index size() const { return size_; }

  /// The log odds of another cluster's row for this one: its size times its predictive density.
  double odds_to_join(Index row) {
    return chain_->size_terms_[size_] - 0.5 * log_volume_ -
           0.5 * (degrees_ + 1) * std::log(volume_ratio(row, 1));
  }
  /// The same for one of its own rows, as if that had left. It must have another.
  double odds_to_stay(Index row) {
    return chain_->size_terms_[size_ - 1] - 0.5 * log_volume_ +
           0.5 * (degrees_ - 1) * std::log(volume_ratio(row, -1));
  }

  /// `step` is 1 to add the row, and -1 to take it out.
  void move(Index row, int step) {
    const double ratio = volume_ratio(row, step);
    inverse_.noalias() -= (step * mean_weight_ / (mean_weight_ + step) / ratio * pull_)
                              .lazyProduct(pull_.transpose());
    log_volume_ += std::log(ratio);
    mean_ += step / (mean_weight_ + step) * offset_;
    mean_weight_ += step;
    degrees_ += step;
    size_ += step;
  }

 private:
  /// What that move would do to the scatter's determinant. It sets `offset_` and `pull_`.
  double volume_ratio(Index row, int step) {
    constexpr double kRounding = 1e-15;
    const Index dim = mean_.size();
    for (Index i = 0; i < dim; ++i) offset_[i] = chain_->points_(i, row) - mean_[i];
    double square = 0;
    for (Index i = 0; i < dim; ++i) {
      double sum = 0;
      for (Index j = 0; j < dim; ++j) sum += inverse_(j, i) * offset_[j];
      pull_[i] = sum;
      square += sum * offset_[i];
    }
    return std::max(1 + step * mean_weight_ / (mean_weight_ + step) * square, kRounding);
  }

  const PartitionChain* chain_;
  Index size_;
  double mean_weight_;
  double degrees_;
  double log_volume_ = 0;  ///< The log determinant of the scatter.
  Vector mean_;
  Matrix inverse_;  ///< Of the scatter.
  Vector offset_;
  Vector pull_;
};

PartitionChain::PartitionChain(const RowMatrix& points, std::span<const Component> priors,
                               Index least_k, const RowMatrix& responsibilities, Random random)
    : points_(points),
      priors_(priors),
      least_k_(least_k),
      size_terms_(points.cols() + 1),
      random_(random) {
  const auto dim = static_cast<double>(points.rows());
  for (Index size = 0; size < size_terms_.size(); ++size) {
    const auto n = static_cast<double>(size);
    const double degrees = priors[0].degrees + n + 1;
    size_terms_[size] = std::log(priors[0].concentration + n) -
                        0.5 * dim * std::log1p(1 / (priors[0].mean_weight + n)) +
                        kernels::log_gamma(degrees / 2) - kernels::log_gamma((degrees - dim) / 2);
  }
  draw_labels(responsibilities);
}

void PartitionChain::draw_labels(const RowMatrix& responsibilities) {
  k_ = responsibilities.rows();
  labels_.clear();
  for (const auto& shares : responsibilities.colwise())
    labels_.push_back(choose(shares.array().log()));
  count_clusters();
}

void PartitionChain::step() {
  constexpr int kJumps = 3;
  reassign_rows();
  count_clusters();
  for (int jump = 0; jump < kJumps; ++jump) split_or_merge();
  draw_k();
}

// In one pass, each entry replaces the choice so far with its share of the running total.
Index PartitionChain::choose(const Vector& logs) {
  constexpr double kNegligible = -30;
  Index chosen = 0;
  const double peak = logs.maxCoeff(&chosen);
  double total = 1;
  for (Index i = 0, best = chosen; i < logs.size(); ++i) {
    if (i == best || logs[i] - peak < kNegligible) continue;
    const double odds = std::exp(logs[i] - peak);
    total += odds;
    if (random_.uniform() * total < odds) chosen = i;
  }
  return chosen;
}

void PartitionChain::count_clusters() {
  std::vector<Index> renamed(to_size(k_), -1);
  Index clusters = 0;
  for (Index& label : labels_) {
    if (renamed[to_size(label)] < 0) renamed[to_size(label)] = clusters++;
    label = renamed[to_size(label)];
  }
  statistics_.setZero(clusters, count_features(points_.rows()));
  for (Index row = 0; const Index label : labels_)
    add_features(points_, row++, &statistics_(label, 0));
}

void PartitionChain::reassign_rows() {
  if (k_ == 1) return;
  Cluster empty(*this, prior(k_), 0);
  std::vector<Cluster> clusters;
  for (const auto& own : statistics_.rowwise())
    clusters.emplace_back(*this, posterior_of(prior(k_), own), std::llround(own[0]));
  clusters.resize(to_size(k_), empty);
  Vector logs(k_);
  for (Index row = 0; row < points_.cols(); ++row) {
    Index& label = labels_[to_size(row)];
    Cluster& home = clusters[to_size(label)];
    for (Index j = 0; j < k_; ++j) {
      logs[j] = j != label         ? clusters[to_size(j)].odds_to_join(row)
                : home.size() == 1 ? empty.odds_to_join(row)
                                   : home.odds_to_stay(row);
    }
    const Index chosen = choose(logs);
    if (chosen == label) continue;
    if (home.size() == 1) {
      home = empty;
    } else {
      home.move(row, -1);
    }
    clusters[to_size(chosen)].move(row, 1);
    label = chosen;
  }
}

double PartitionChain::allocate(std::span<const Index> members, Index k, bool draws,
                                std::vector<bool>& second) {
  std::vector<Cluster> parts(2, Cluster(*this, prior(k), 0));
  double log_chance = 0;
  for (std::size_t i = 0; i < members.size(); ++i) {
    if (i >= parts.size()) {
      const double lead = parts[1].odds_to_join(members[i]) - parts[0].odds_to_join(members[i]);
      const double odds_against = std::exp(-std::abs(lead));
      if (draws) second[i] = (random_.uniform() * (1 + odds_against) < 1) == (lead > 0);
      log_chance -= std::log1p(odds_against) + (second[i] == (lead > 0) ? 0 : std::abs(lead));
    }
    parts[second[i] ? 1 : 0].move(members[i], 1);
  }
  return log_chance;
}

// Unless k is fixed it moves with the clusters, since it is seldom above their number when there
// are many rows.
void PartitionChain::split_or_merge() {
  const Index rows = points_.cols();
  const Index first = draw_below(rows, random_);
  const Index other = (first + 1 + draw_below(rows - 1, random_)) % rows;
  const Index a = labels_[to_size(first)];
  const Index b = labels_[to_size(other)];
  const bool splits = a == b;
  const Index clusters = statistics_.rows();
  const Index new_k = priors_.size() == 1 ? k_ : k_ + (splits ? 1 : -1);
  if (new_k < least_k_ || new_k >= least_k_ + size_of(priors_) || (splits && clusters == new_k))
    return;
  const double needed = log_joint(statistics_, k_) + std::log(random_.uniform());

  RowMatrix proposed = statistics_;
  double merged = 0;
  if (!splits) {
    proposed.row(a) += proposed.row(b);
    proposed.row(b) = proposed.row(clusters - 1);
    proposed.conservativeResize(clusters - 1, Eigen::NoChange);
    merged = log_joint(proposed, new_k);
    // The chance of the split that would undo it can only lower that.
    if (merged <= needed) return;
  }

  std::vector<Index> members{first, other};
  for (Index row = 0; const Index label : labels_) {
    if ((label == a || label == b) && row != first && row != other) {
      members.push_back(row);
      std::swap(members.back(), members[to_size(2 + draw_below(size_of(members) - 2, random_))]);
    }
    ++row;
  }
  std::vector<bool> second(members.size());
  for (std::size_t i = 1; i < members.size(); ++i) second[i] = labels_[to_size(members[i])] == b;
  const double log_chance = allocate(members, splits ? new_k : k_, splits, second);
  if (splits) {
    proposed.conservativeResize(clusters + 1, Eigen::NoChange);
    proposed.row(a).setZero();
    proposed.row(clusters).setZero();
    for (std::size_t i = 0; i < members.size(); ++i)
      add_features(points_, members[i], &proposed(second[i] ? clusters : a, 0));
  }
  if ((splits ? log_joint(proposed, new_k) - log_chance : merged + log_chance) <= needed) return;

  for (std::size_t i = 0; i < members.size(); ++i)
    labels_[to_size(members[i])] = splits && second[i] ? clusters : a;
  k_ = std::max(k_, new_k);
  count_clusters();
  k_ = new_k;
}

// The clusters can take k! / (k - clusters)! sets of labels.
double PartitionChain::log_joint(const RowMatrix& statistics, Index k) const {
  return kernels::log_gamma(static_cast<double>(k + 1)) -
         kernels::log_gamma(static_cast<double>(k - statistics.rows() + 1)) +
         log_marginal(prior(k), statistics, k);
}

void PartitionChain::draw_k() {
  Vector logs = Vector::Constant(size_of(priors_), -kernels::kInfinity);
  for (Index i = std::max<Index>(statistics_.rows() - least_k_, 0); i < logs.size(); ++i)
    logs[i] = log_joint(statistics_, least_k_ + i);
  k_ = least_k_ + choose(logs);
  chances_ = (logs.array() - log_sum_exp(logs)).unaryExpr([](double l) { return std::exp(l); });
}

}  // namespace cuelbo::detail
