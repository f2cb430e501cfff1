#include "infer/evidence/structure.hpp"

#include <Eigen/OrderingMethods>
#include <algorithm>
#include <numeric>

namespace cuelbo::detail {
namespace {

constexpr Index kMostScales = 24;
constexpr Index kMostColours = 640;

using Mask = std::vector<bool>;

Index count_of(const Mask& mask) { return std::ranges::count(mask, true); }

/// Which unknowns' slopes each unknown moves.
struct Links {
  Mask is_hub;
  std::vector<std::vector<Index>> neighbours;  ///< Among the others, and with itself.
};

/// Gradients about a point that is in no way special.
class Prober {
 public:
  Prober(LogDensity& density, const Located& located, Random& random)
      : density_(density), base_(located.mean), steps_(located.sds) {
    for (Index j = 0; j < dim(); ++j) {
      base_[j] += 0.3 * located.sds[j] * random.normal();
      steps_[j] *= (1 + random.uniform()) * (random.uniform() < 0.5 ? -1 : 1);
    }
    slope_ = density(base_, true).slopes;
  }

  [[nodiscard]] Index dim() const { return base_.size(); }
  [[nodiscard]] bool usable() const { return slope_.allFinite(); }

  /// For each unknown, whether moving each bucket changes its slope. Unknown j is in bucket
  /// j % buckets, unless it is left out.
  std::vector<Mask> responses(Index buckets, const Mask& left_out) {
    std::vector<Mask> moved(to_size(dim()), Mask(to_size(buckets)));
    visit(
        buckets, 1, [&](Index j) { return left_out[to_size(j)] ? -1 : j % buckets; },
        [&](Index bucket, const Matrix& changes) {
          for (Index j = 0; j < dim(); ++j)
            moved[to_size(j)][to_size(bucket)] = exceeds(changes(j, 0), 1e-11 * size_at(j));
        });
    return moved;
  }

  /// Whether each unknown's slope bends when those of its colour move. Colour -1 stays still.
  Mask bends(const std::vector<Index>& colours) {
    Mask bent(to_size(dim()));
    visit(
        std::ranges::max(colours) + 1, 2, [&](Index j) { return colours[to_size(j)]; },
        [&](Index colour, const Matrix& changes) {
          for (Index j = 0; j < dim(); ++j) {
            if (colours[to_size(j)] != colour) continue;
            bent[to_size(j)] = exceeds(changes(j, 0) + changes(j, 1),
                                       1e-8 * (size_at(j) + std::abs(changes(j, 0))));
          }
        });
    return bent;
  }

 private:
  /// NaN does too.
  static bool exceeds(double change, double noise) { return !(std::abs(change) <= noise); }
  [[nodiscard]] double size_at(Index j) const {
    return std::abs(slope_[j]) + 1 / std::abs(steps_[j]);
  }

  /// Gives `use` the slopes' changes as each group takes a step, and with two `sides`, a step back.
  void visit(Index groups, Index sides, const std::function<Index(Index)>& group_of,
             const std::function<void(Index, const Matrix&)>& use) {
    const Index batch = 32 / sides;
    for (Index first = 0; first < groups; first += batch) {
      const Index count = std::min(batch, groups - first);
      Matrix points = base_.replicate(1, count * sides);
      for (Index j = 0; j < dim(); ++j) {
        const Index own = group_of(j) - first;
        for (Index side = 0; own >= 0 && own < count && side < sides; ++side)
          points(j, own * sides + side) += side == 0 ? steps_[j] : -steps_[j];
      }
      const Matrix changes = density_(points, true).slopes.colwise() - slope_;
      for (Index i = 0; i < count; ++i) use(first + i, changes.middleCols(i * sides, sides));
    }
  }

  LogDensity& density_;
  Vector base_;
  Vector steps_;
  Vector slope_;
};

/// With few unknowns, each is moved alone. Hubs go one by one, as each that goes may leave the
/// rest sparse.
Links probe_each(Prober& prober) {
  const auto dim = to_size(prober.dim());
  Links links{.is_hub = Mask(dim), .neighbours = std::vector<std::vector<Index>>(dim)};
  const std::vector<Mask> moved = prober.responses(prober.dim(), links.is_hub);
  for (std::size_t i = 0; i < dim; ++i) {
    for (std::size_t j = 0; j < dim; ++j) {
      if (i == j || moved[i][j] || moved[j][i])
        links.neighbours[i].push_back(static_cast<Index>(j));
    }
  }
  for (std::size_t left = dim;; --left) {
    const auto widest = std::ranges::max_element(links.neighbours, {}, &std::vector<Index>::size);
    if (widest->size() <= std::max<std::size_t>(3, left / 4)) return links;
    const Index hub = widest - links.neighbours.begin();
    links.is_hub[to_size(hub)] = true;
    widest->clear();
    for (std::vector<Index>& own : links.neighbours) std::erase(own, hub);
  }
}

/// With many, they move in buckets, under moduli that share no factor. Two are linked if each moved
/// the other under every modulus, which takes about 2 sqrt(dim) gradients in all.
std::optional<Links> probe_in_buckets(Prober& prober) {
  constexpr Index kFirstModulus = 127;
  const Index dim = prober.dim();
  Links links{.is_hub = Mask(to_size(dim)),
              .neighbours = std::vector<std::vector<Index>>(to_size(dim))};
  const std::vector<Mask> first = prober.responses(kFirstModulus, links.is_hub);
  for (std::size_t j = 0; j < first.size(); ++j)
    links.is_hub[j] = 2 * count_of(first[j]) > kFirstModulus;
  if (count_of(links.is_hub) > kMostColours) return {};

  const auto root = static_cast<Index>(std::sqrt(dim)) + 1;
  const std::vector<Mask> second = prober.responses(root, links.is_hub);
  const std::vector<Mask> third = prober.responses(root + 1, links.is_hub);
  const auto moves = [&](Index i, Index j) {
    return third[to_size(i)][to_size(j % (root + 1))] && second[to_size(i)][to_size(j % root)] &&
           first[to_size(i)][to_size(j % kFirstModulus)];
  };
  for (Index i = 0; i < dim; ++i) {
    for (Index bucket = 0; bucket < root && !links.is_hub[to_size(i)]; ++bucket) {
      if (!second[to_size(i)][to_size(bucket)] && bucket != i % root) continue;
      for (Index j = bucket; j < dim; j += root) {
        if (i == j || (!links.is_hub[to_size(j)] && moves(i, j) && moves(j, i)))
          links.neighbours[to_size(i)].push_back(j);
      }
    }
  }
  return links;
}

/// Greedily. Those that are left out get -1, and do not count as neighbours.
std::vector<Index> colour_links(const Links& links, const Mask& left_out) {
  std::vector<Index> colours(links.is_hub.size(), -1);
  std::vector<std::size_t> barred_for;  // the last unknown that each colour was barred for
  for (std::size_t j = 0; j < colours.size(); ++j) {
    if (left_out[j] || links.is_hub[j]) continue;
    for (const Index row : links.neighbours[j]) {
      for (const Index other : links.neighbours[to_size(row)]) {
        const Index colour = colours[to_size(other)];
        if (colour >= 0 && !left_out[to_size(row)]) barred_for[to_size(colour)] = j;
      }
    }
    colours[j] = std::ranges::find_if(barred_for, [j](std::size_t own) { return own != j; }) -
                 barred_for.begin();
    if (colours[j] == size_of(barred_for)) barred_for.push_back(j);
  }
  Index next = size_of(barred_for);
  for (std::size_t j = 0; j < colours.size(); ++j) {
    if (!left_out[j] && links.is_hub[j]) colours[j] = next++;
  }
  return colours;
}

/// The effects' links, in the order given.
Sparse pattern_of(const Links& links, const std::vector<Index>& effects) {
  std::vector<Index> place(links.is_hub.size(), -1);
  for (Index i = 0; const Index effect : effects) place[to_size(effect)] = i++;
  std::vector<Eigen::Triplet<double, Index>> entries;
  for (const Index effect : effects) {
    for (const Index other :
         links.is_hub[to_size(effect)] ? effects : links.neighbours[to_size(effect)]) {
      const auto [row, column] = std::minmax(place[to_size(effect)], place[to_size(other)]);
      if (row >= 0) entries.emplace_back(row, column, 1);
    }
  }
  Sparse pattern(size_of(effects), size_of(effects));
  pattern.setFromTriplets(entries.begin(), entries.end());
  return pattern;
}

Mask either(Mask one, const Mask& other) {
  for (std::size_t j = 0; j < one.size(); ++j) one[j] = one[j] || other[j];
  return one;
}

}  // namespace

std::optional<Structure> find_structure(LogDensity& density, const Located& located,
                                        Random random) {
  Prober prober(density, located, random);
  const auto dim = to_size(prober.dim());
  if (!prober.usable()) return {};
  const std::optional<Links> links =
      prober.dim() <= kMostColours ? probe_each(prober) : probe_in_buckets(prober);
  if (!links) return {};
  const std::vector<Index> all_colours = colour_links(*links, Mask(dim));
  if (std::ranges::max(all_colours) >= kMostColours) return {};

  const Mask curved = prober.bends(all_colours);
  Mask positive(dim);
  for (std::size_t j = 0; j < dim; ++j) positive[j] = located.model.info().parameters[j].positive;
  const auto leaves_normal = [&](const Mask& scales) {
    std::vector<Index> together(dim);
    for (std::size_t j = 0; j < dim; ++j) together[j] = scales[j] ? -1 : 0;
    return count_of(prober.bends(together)) == 0;
  };
  const auto are_few = [&](const Mask& scales) {
    return count_of(scales) <= std::min(kMostScales, prober.dim() - 2);
  };
  // The first choices leave normal effects if anything does. The others leave them sparse, or at
  // least with no scale among them.
  const std::vector<Mask> choices{curved, either(curved, links->is_hub),
                                  either(positive, links->is_hub), links->is_hub, positive};
  auto chosen = std::ranges::find_if(
      choices, [&](const Mask& own) { return are_few(own) && leaves_normal(own); });
  Structure structure;
  structure.normal = chosen != choices.end();
  if (!structure.normal) chosen = std::find_if(choices.begin() + 2, choices.end(), are_few);
  if (chosen == choices.end()) return {};
  Mask is_scale = *chosen;
  if (count_of(is_scale) == 0) is_scale[0] = true;  // the proposal needs a coordinate

  std::vector<Index> effects;
  for (std::size_t j = 0; j < dim; ++j)
    (is_scale[j] ? structure.scales : effects).push_back(static_cast<Index>(j));
  Eigen::AMDOrdering<int>::PermutationType order;
  Eigen::AMDOrdering<int>()(pattern_of(*links, effects), order);
  const std::vector<Index> colours = colour_links(*links, is_scale);
  for (const int place : order.indices()) {
    const Index effect = structure.effects.emplace_back(effects[to_size(place)]);
    structure.colours.push_back(colours[to_size(effect)]);
    structure.is_hub.push_back(links->is_hub[to_size(effect)]);
  }
  structure.colour_count = std::ranges::max(colours) + 1;
  structure.pattern = pattern_of(*links, structure.effects);
  return structure;
}

}  // namespace cuelbo::detail
