#include "c_api/bound_options.hpp"

namespace cuelbo::c_api {
namespace {

struct Setting {
  std::string_view option;
  double otherwise = 0;
};

Setting setting_of(Bound::Kind kind) {
  using enum Bound::Kind;
  if (kind == renyi) return {"alpha", 0.5};
  if (kind == ciwae || kind == beta_weighted || kind == annealed) return {"beta", 0.5};
  if (kind == thermodynamic) return {"steps", 8};
  if (kind == cubo) return {"order", 2};
  return {};
}

}  // namespace

Bound read_bound(OptionReader& reader, Bound::Kind otherwise) {
  using enum Bound::Kind;
  const Bound::Kind kind = reader.find<Bound::Kind>("bound").value_or(otherwise);
  const bool grouped = kind != elbo && kind != beta_weighted && kind != annealed && kind != cubo;
  const Setting own = setting_of(kind);
  Bound bound{kind, reader.find<std::int64_t>("k").value_or(grouped ? 64 : 1), own.otherwise};
  for (const std::string_view option : {"alpha", "beta", "steps", "order"}) {
    const auto value = reader.find<double>(option);
    if (!value) continue;
    if (option != own.option) {
      throw InputError(fmt::format("'{}' does not apply to the {} bound", option, name(kind)));
    }
    bound.parameter = *value;
  }
  return bound;
}

}  // namespace cuelbo::c_api
