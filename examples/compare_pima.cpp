// Ranks two logistic models of diabetes by their log evidence.
#include <cuelbo/cuelbo.hpp>
#include <iomanip>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: compare_pima PATH/TO/pima.csv\n";
    return 2;
  }
  const std::vector<cuelbo::Model> models =
      cuelbo::make_models(cuelbo::read_table(argv[1]),
                          {"logistic(type ~ npreg + glu + bmi + ped, prior_scale=10)",
                           "logistic(type ~ npreg + glu + bmi + ped + age, prior_scale=10)"});

  cuelbo::Context context;  // the GPU if there is one, and otherwise the CPU
  const cuelbo::Comparison comparison = cuelbo::compare(context, models);

  std::cout << std::fixed << std::setprecision(3);
  for (const cuelbo::ComparedModel& model : comparison.models) {
    const cuelbo::Evidence& evidence = model.fit.log_evidence;
    std::cout << model.fit.model.call << "\n  rank " << model.rank << ": log evidence "
              << evidence.value << " +/- " << evidence.standard_error << ", probability "
              << model.probability << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
