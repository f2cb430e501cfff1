#include "models/mixed/effects_field.hpp"

#include <fmt/format.h>

#include <numeric>

#include "base/interrupt.hpp"
#include "base/memory_limit.hpp"
#include "formula/group_checks.hpp"

namespace cuelbo::detail {
namespace {

/// The dense part of the factor, and so minutes of work.
constexpr Index kMostDense = 4096;
/// Beyond this, even finding that part would be slow.
constexpr Index kMostCrossedGroups = 32'768;

[[noreturn]] void refuse_crossing(Index count, Index most) {
  throw InputError(fmt::format(
      "beside the factor with the most effects and those that it is nested in, this model ties {} "
      "effects together, and the limit is {}; drop a crossed term, or use fewer of its levels",
      count, most));
}

/// Which blocks share a row, as a lower triangle. `blocks` has a column for each row.
Pattern link_blocks(const Eigen::Ref<const Eigen::MatrixXi>& blocks, Index count) {
  std::vector<Eigen::Triplet<double>> links;
  for (Index row = 0; row < blocks.cols(); ++row) {
    allow_interrupt(to_size(row));
    for (Index f = 0; f < blocks.rows(); ++f) {
      for (Index g = 0; g <= f; ++g) {
        if (row > 0 && blocks(f, row) == blocks(f, row - 1) && blocks(g, row) == blocks(g, row - 1))
          continue;
        links.emplace_back(std::max(blocks(f, row), blocks(g, row)),
                           std::min(blocks(f, row), blocks(g, row)), 1);
      }
    }
  }
  Pattern linked(count, count);
  linked.setFromTriplets(links.begin(), links.end());
  return linked;
}

}  // namespace

EffectsField::EffectsField(const GeneralRows& general, const EffectsLayout& layout,
                           std::vector<TermColumns> terms)
    : outputs(general.law->outputs()) {
  for (std::size_t t = 0; t < terms.size(); ++t) {
    auto own = std::ranges::find(groupings, terms[t].codes, &Grouping::codes);
    if (own == groupings.end() || own->levels == 1)
      own = groupings.insert(
          groupings.end(), {.codes = std::move(terms[t].codes), .levels = layout.terms[t].levels});
    own->terms.push_back(t);
    own->columns += layout.terms[t].width;
  }
  find_layers();
  groupings.push_back({.codes = std::vector<std::uint32_t>(general.seen.response.size()),
                       .columns = general.features});
  arrange_rows(general, terms);
  const Index head = order_blocks();
  find_sources(layout);
  if (size() - head > kMostDense) refuse_crossing(size() - head, kMostDense);
  find_cells(head);
}

void EffectsField::find_layers() {
  std::ranges::stable_sort(groupings, std::greater(), [](const Grouping& own) {
    return own.levels == 1 ? 0 : own.levels * own.columns;
  });
  // A factor with wider blocks may still hold a finer one.
  for (auto own = groupings.begin() + 1; own != groupings.end(); ++own) {
    if (own->levels > groupings[0].levels && is_nested(own->codes, groupings[0].codes))
      std::swap(*own, groupings[0]);
  }
  std::ranges::stable_sort(groupings.begin() + 1, groupings.end(), std::greater(),
                           &Grouping::levels);
  for (auto top = groupings.begin(); top != groupings.end() && top->levels > 1; ++top) {
    ++layers;
    const auto parent = std::find_if(top + 1, groupings.end(), [&](const Grouping& own) {
      return own.levels > 1 && is_nested(top->codes, own.codes);
    });
    if (parent == groupings.end()) break;
    top->parents.resize(to_size(top->levels));
    for (std::size_t row = 0; row < top->codes.size(); ++row)
      top->parents[top->codes[row]] = static_cast<int>(parent->codes[row]);
    std::rotate(top + 1, parent, parent + 1);
  }
}

void EffectsField::arrange_rows(const GeneralRows& general, const std::vector<TermColumns>& terms) {
  const Index count = size_of(general.seen.response);
  order.resize(to_size(count));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index row) { return groupings[0].codes[to_size(row)]; });
  Index columns = 0;
  for (Grouping& own : groupings) {
    own.first_column = std::exchange(columns, columns + own.columns);
    own.width = own.columns * outputs;
  }
  require_memory(to_size(count) * (to_size(columns) + groupings.size() * groupings.size()),
                 "the group terms");
  x.resize(columns, count);
  Index next = 0;
  const auto add = [&](std::span<const double> values) {
    const Index width = size_of(values) / count;
    x.middleRows(std::exchange(next, next + width), width) =
        as_columns(values, width)(Eigen::all, order);
  };
  for (const Grouping& own : groupings) {
    for (const std::size_t t : own.terms) add(terms[t].values);
  }
  add(general.design);
  offset.setZero(count);
  if (!general.offset.empty()) offset = as_vector(general.offset)(order);
}

Index EffectsField::order_blocks() {
  // Blocks are numbered grouping by grouping.
  std::vector<std::pair<Grouping*, Index>> blocks;
  Eigen::MatrixXi numbers(size_of(groupings), rows());
  Index layered = 0;
  Index crossed = 0;
  for (Index g = 0; Grouping& own : groupings) {
    for (Index row = 0; row < rows(); ++row)
      numbers(g, row) = static_cast<int>(blocks.size() + own.codes[to_size(order[to_size(row)])]);
    for (Index level = 0; level < own.levels; ++level) blocks.emplace_back(&own, level);
    own.firsts.resize(to_size(own.levels));
    if (g < layers) trunk += own.levels * own.width;
    (g++ < layers ? layered : crossed) += own.levels > 1 ? own.levels : 0;
  }
  if (crossed > kMostCrossedGroups) refuse_crossing(crossed, kMostCrossedGroups);

  std::vector<Index> sequence(blocks.size());
  std::iota(sequence.begin(), sequence.end(), 0);
  Index dense = layered;
  if (constexpr Index kFewGroups = 64; crossed > kFewGroups) {
    const auto grouped = numbers.topRows(
        std::ranges::count_if(groupings, [](const Grouping& own) { return own.levels > 1; }));
    std::ranges::copy_if(sparse_order(link_blocks(grouped, layered + crossed)),
                         sequence.begin() + layered,
                         [layered](Index block) { return block >= layered; });
    std::vector<int> places(sequence.size());
    for (int place = 0; const Index block : sequence) places[to_size(block)] = place++;
    const Eigen::MatrixXi moved =
        grouped.unaryExpr([&](int block) { return places[to_size(block)]; });
    dense = std::max(dense, first_dense_column(link_blocks(moved, layered + crossed)));
  }
  Index next = 0;
  for (const Index block : sequence) {
    const auto [own, level] = blocks[to_size(block)];
    own->firsts[to_size(level)] = static_cast<int>(std::exchange(next, next + own->width));
  }
  sources.resize(to_size(next));
  const auto start_of = [&](Index block) {
    const auto [own, level] = blocks[to_size(block)];
    return own->firsts[to_size(level)];
  };
  firsts = numbers.unaryExpr(start_of);
  return start_of(sequence[to_size(dense)]);
}

void EffectsField::find_sources(const EffectsLayout& layout) {
  std::iota(sources.begin() + fixed().firsts[0], sources.end(), 0);
  for (const Grouping& own : groupings) {
    for (Index level = 0; level < own.levels; ++level) {
      auto next = sources.begin() + own.firsts[to_size(level)];
      for (Index output = 0; output < outputs; ++output) {
        for (const std::size_t t : own.terms) {
          const EffectTerm& term = layout.terms[t];
          std::iota(next, next + term.width, term.effects_at(level, output));
          next += term.width;
        }
      }
    }
  }
}

void EffectsField::find_cells(Index head) {
  std::vector<Index> widths(sources.size());
  for (const Grouping& own : groupings) {
    for (const int first : own.firsts) widths[to_size(first)] = own.width;
  }
  // Blocks go by where they start. Each link then holds how far from its column's end it is.
  Pattern links = link_blocks(firsts, size());
  double cells = 0;
  for (Index first = 0; first < size(); ++first) {
    Index reach = 0;
    for (Pattern::ReverseInnerIterator link(links, first); link; --link)
      link.valueRef() = static_cast<double>(reach += widths[to_size(link.row())]);
    cells += static_cast<double>(reach * widths[to_size(first)]);
  }
  if (constexpr double kMostCells = 1 << 28; cells > kMostCells) {
    throw InputError(
        fmt::format("the effects and the coefficients meet in {:.0f} pairs, and the limit is "
                    "{:.0f}; use fewer coefficients",
                    cells, kMostCells));
  }
  Pattern all(size(), size());
  all.reserve(static_cast<Index>(cells));
  for (Index first = 0; first < size(); first += widths[to_size(first)]) {
    for (Index j = first; j < first + widths[to_size(first)]; ++j) {
      all.startVec(j);
      for (Pattern::InnerIterator link(links, first); link; ++link) {
        for (Index i = std::max(j, link.row()); i < link.row() + widths[to_size(link.row())]; ++i)
          all.insertBack(i, j) = 0;
      }
    }
  }
  all.finalize();
  plan = std::make_unique<const SparsePlan>(all, head);

  reaches_.resize(firsts.rows() * (firsts.rows() + 1) / 2, rows());
  for (Index row = 0; row < rows(); ++row) {
    for (Index f = 0, pair = 0; f < firsts.rows(); ++f) {
      for (Index g = 0; g <= f; ++g) {
        const auto [low, high] = std::minmax(firsts(f, row), firsts(g, row));
        reaches_(pair++, row) = static_cast<int>(links.coeff(high, low));
      }
    }
  }
}

Matrix EffectsField::product(const Vector& u) const {
  Matrix etas = Matrix::Zero(outputs, rows());
  for (Index g = 0; const Grouping& own : groupings) {
    for (Index row = 0; row < rows(); ++row) {
      const double* values = &x(own.first_column, row);
      const double* effect = u.data() + firsts(g, row);
      for (Index output = 0; output < outputs; ++output, effect += own.columns)
        etas(output, row) += std::inner_product(values, values + own.columns, effect, 0.0);
    }
    ++g;
  }
  return etas;
}

Vector EffectsField::gather_slopes(const Matrix& slopes) const {
  Vector sums = Vector::Zero(size());
  for (Index g = 0; const Grouping& own : groupings) {
    for (Index row = 0; row < rows(); ++row) {
      for (Index output = 0; output < outputs; ++output) {
        sums.segment(firsts(g, row) + output * own.columns, own.columns) +=
            slopes(output, row) * x.col(row).segment(own.first_column, own.columns);
      }
    }
    ++g;
  }
  return sums;
}

/// Calls visit(cell, pair, scale, values, count, on_diagonal) for each run of the row's entries in
/// the lower triangle. They are `scale` times `values`, and belong to that pair of outputs.
template <class Visit>
void EffectsField::for_each_run(Index row, const Visit& visit) const {
  const int* ends = pattern().outerIndexPtr() + 1;
  const double* values = x.col(row).data();
  for (Index f = 0, pair = 0; f < firsts.rows(); ++f) {
    for (Index g = 0; g <= f; ++g, ++pair) {
      const Index earlier = firsts(f, row) < firsts(g, row) ? f : g;
      const Grouping& low = groupings[to_size(earlier)];
      const Grouping& high = groupings[to_size(f + g - earlier)];
      for (Index a = 0, j = firsts(earlier, row); a < outputs; ++a) {
        for (Index c = 0; c < low.columns; ++c, ++j) {
          const Index start = ends[j] - reaches_(pair, row);
          for (Index b = f == g ? a : 0; b < outputs; ++b) {
            const bool on_diagonal = f == g && b == a;
            const Index skipped = on_diagonal ? c : 0;
            visit(start + b * high.columns + skipped, a * outputs + b, values[low.first_column + c],
                  values + high.first_column + skipped, high.columns - skipped, on_diagonal);
          }
        }
      }
    }
  }
}

Vector EffectsField::gather_curvatures(const Matrix& curvatures) const {
  Vector sums = Vector::Zero(pattern().nonZeros());
  for (Index row = 0; row < rows(); ++row) {
    allow_interrupt(to_size(row));
    for_each_run(
        row, [&](Index first, Index pair, double scale, const double* values, Index count, bool) {
          sums.segment(first, count) +=
              scale * curvatures(pair, row) * as_vector({values, to_size(count)});
        });
  }
  return sums;
}

Matrix EffectsField::spread_covariance(const Vector& covariance) const {
  Matrix all = Matrix::Zero(outputs * outputs, rows());
  for (Index row = 0; row < rows(); ++row) {
    allow_interrupt(to_size(row));
    for_each_run(row, [&](Index first, Index pair, double scale, const double* values, Index count,
                          bool on_diagonal) {
      const double* cells = covariance.data() + first;
      all(pair, row) += scale * std::inner_product(values, values + count, cells,
                                                   on_diagonal ? -values[0] * cells[0] / 2 : 0);
    });
    for (Index a = 0; a < outputs; ++a) {
      for (Index b = 0; b <= a; ++b)
        all(a * outputs + b, row) = all(b * outputs + a, row) += all(a * outputs + b, row);
    }
  }
  return all;
}

Vector EffectsField::times(const Vector& values, const Vector& u) const {
  const Eigen::Map<const Pattern> matrix(size(), size(), values.size(), pattern().outerIndexPtr(),
                                         pattern().innerIndexPtr(), values.data());
  return matrix.selfadjointView<Eigen::Lower>() * u;
}

}  // namespace cuelbo::detail
