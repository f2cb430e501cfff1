#include "families/distribution.hpp"

#include <array>
#include <cmath>

#include "base/require.hpp"
#include "cuelbo/names.hpp"

namespace cuelbo::detail {
namespace {

Index count_scale_parameters(ScaleForm form, Index dim, Index size) {
  if (form == ScaleForm::none) return 0;
  if (form == ScaleForm::cholesky || form == ScaleForm::symmetric) return dim * (dim + 1) / 2;
  return form == ScaleForm::low_rank ? dim * (1 + size) : dim;
}

}  // namespace

const FamilyTraits& traits_of(Family family) {
  // The register of families, in the enumeration's order.
  static constexpr std::array<FamilyTraits, 10> kTraits{{
      {ScaleForm::log_diagonal, BaseForm::normal, 1 << 20},
      {ScaleForm::cholesky, BaseForm::normal, 4096},
      {ScaleForm::softplus_diagonal, BaseForm::normal, 1 << 20},
      {ScaleForm::symmetric, BaseForm::normal, 4096},
      {ScaleForm::low_rank, BaseForm::normal, 1 << 18, 2, 1, 64},
      {ScaleForm::cholesky, BaseForm::student, 4096, 10, 3, 256},
      {ScaleForm::cholesky, BaseForm::mixture, 1024, 2, 1, 32},
      {ScaleForm::cholesky, BaseForm::flow, 256, 2, 1, 16},
      {ScaleForm::none, BaseForm::discrete, 1 << 20},
      {ScaleForm::none, BaseForm::discrete, 1 << 20},
  }};
  return kTraits.at(static_cast<std::size_t>(family));
}

Distribution::Distribution(Family family, Index dim, Index size, std::vector<double> parameters,
                           std::vector<Index> outcomes)
    : family_(family),
      dim_(dim),
      size_(size),
      parameters_(std::move(parameters)),
      outcomes_(std::move(outcomes)),
      zeros_(is_discrete() ? to_size(dim) : 0) {}

Index Distribution::checked_size(Family family, Index dim, Index size) {
  const FamilyTraits& traits = traits_of(family);
  require_between<Index>(fmt::format("the {} family's dimension", name(family)), dim, 1,
                         traits.most_dim);
  if (size == 0) return traits.default_size;
  if (traits.default_size == 0)
    throw InputError(fmt::format("the {} family has no size", name(family)));
  require_between(fmt::format("the family_size of {}", name(family)), size, traits.least_size,
                  traits.most_size);
  return size;
}

Index Distribution::count_parameters(Family family, Index dim, Index size) {
  const FamilyTraits& traits = traits_of(family);
  const Index base = traits.base == BaseForm::mixture ? size * (1 + 2 * dim)
                     : traits.base == BaseForm::flow  ? size * dim * dim
                                                      : 0;
  return dim + count_scale_parameters(traits.scale, dim, size) + base;
}

std::span<const double> Distribution::centre() const {
  return std::span(is_discrete() ? zeros_ : parameters_).first(to_size(dim_));
}

std::span<const double> Distribution::scale_parameters() const {
  return std::span(parameters_)
      .subspan(to_size(dim_), to_size(count_scale_parameters(traits().scale, dim_, size_)));
}

std::span<const double> Distribution::base_parameters() const {
  return std::span(parameters_).subspan(to_size(dim_) + scale_parameters().size());
}

Index Distribution::noise_rows() const {
  if (traits().base == BaseForm::student) return dim_ + size_;
  return traits().base == BaseForm::mixture ? dim_ + 1 : dim_;
}

Index Distribution::working_rows() const {
  return base_parameters().empty() ? noise_rows() : dim_ * (1 + size_);
}

Approximation make_approximation(Family family, Index dim, Index size,
                                 std::vector<double> parameters, std::vector<Index> outcomes) {
  size = Distribution::checked_size(family, dim, size);
  Index covered = 0;
  for (const Index count : outcomes) {
    require_between<Index>("a choice's outcomes", count, 1, dim);
    covered += count;
  }
  if (covered != (family == Family::categorical ? dim : 0)) {
    throw InputError(
        "a categorical q needs the outcomes of its choices; make it with "
        "Approximation::categorical");
  }
  const Index count = Distribution::count_parameters(family, dim, size);
  if (size_of(parameters) != count) {
    throw InputError(fmt::format("this approximation has {} parameters, but {} were given", count,
                                 parameters.size()));
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!std::isfinite(parameters[i])) {
      throw InputError(fmt::format("the approximation's parameter {} is {}", i, parameters[i]));
    }
  }
  return Approximation(std::make_shared<Distribution>(family, dim, size, std::move(parameters),
                                                      std::move(outcomes)));
}

Approximation no_approximation() {
  return Approximation(
      std::make_shared<Distribution>(Family::mean_field, 0, 0, std::vector<double>()));
}

}  // namespace cuelbo::detail
