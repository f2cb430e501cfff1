// Two nonlinear models of the age at menarche, written as traced models and compared with a
// built-in one.
#include <cuelbo/cuelbo.hpp>
#include <iomanip>
#include <iostream>

namespace {

/// The share of girls past menarche is inv_logit((age - middle) / width)^skew.
cuelbo::Model growth_curve(const cuelbo::Table& table, bool skewed) {
  using namespace cuelbo::traced;
  Builder model(skewed ? "skewed curve" : "symmetric curve");
  const Value middle = model.real("middle");
  const Value width = model.positive("width");
  const Value skew = skewed ? model.positive("skew") : 1;
  model.prior(middle, normal(13, 2));
  model.prior(width, log_normal(0, 1));
  if (skewed) model.prior(skew, log_normal(0, 1));

  const Value share = pow(inv_logit((column(table, "Age") - middle) / width), skew);
  model.observe(column(table, "Menarche"), binomial(column(table, "Total"), share));
  model.report("median age", middle + width * logit(pow(0.5, 1 / skew)));
  return model.build();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: traced_growth PATH/TO/menarche.csv\n";
    return 2;
  }
  const cuelbo::Table table = cuelbo::read_table(argv[1]);
  cuelbo::Context context;
  const cuelbo::Comparison comparison =
      cuelbo::compare(context, {growth_curve(table, false), growth_curve(table, true),
                                cuelbo::make_model(table, "probit(Menarche ~ Age, trials=Total)")});

  std::cout << std::fixed << std::setprecision(3);
  for (const cuelbo::ComparedModel& model : comparison.models) {
    const cuelbo::Evidence& evidence = model.fit.log_evidence;
    std::cout << model.fit.model.call << ": log evidence " << evidence.value << " +/- "
              << evidence.standard_error << ", probability " << model.probability << '\n';
    for (const cuelbo::Marginal& m : model.fit.posterior) {
      std::cout << "  " << m.name << ' ' << m.mean << " (sd " << m.sd << ")\n";
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
