// Times cuelbo::estimate on the logistic problem that compare.py writes, and prints JSON.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <limits>
#include <nlohmann/json.hpp>
#include <numeric>
#include <string>
#include <vector>

#include "cuelbo/cuelbo.hpp"
#include "traced_logistic.hpp"

namespace {

using namespace cuelbo;
using Json = nlohmann::json;

std::vector<double> read_doubles(std::istream& in, std::size_t count) {
  std::vector<double> values(count);
  in.read(reinterpret_cast<char*>(values.data()),
          static_cast<std::streamsize>(count * sizeof(double)));
  if (!in) throw InputError("the problem file ends early");
  return values;
}

template <class Choice>
Choice choice(const Json& settings, const char* key) {
  Choice chosen{};
  parse(settings.at(key).get<std::string>(), chosen);
  return chosen;
}

std::string device_name(Device device) {
  for (const DeviceInfo& info : devices()) {
    if (info.device == device) return info.name;
  }
  throw Error("the device in use is not listed");
}

/// The file is one line of JSON settings, then native doubles: the design row after row, the
/// response, and q's parameters.
Json time_problem(const std::filesystem::path& path) {
  std::ifstream in(path, std::ios::binary);
  std::string header;
  if (!std::getline(in, header)) throw InputError("cannot read " + path.string());
  const Json settings = Json::parse(header);
  const std::size_t rows = settings.at("rows");
  const std::size_t features = settings.at("features");
  const std::vector<double> design = read_doubles(in, rows * features);
  const std::vector<double> response = read_doubles(in, rows);
  const Approximation standard = choice<Family>(settings, "family") == Family::mean_field
                                     ? Approximation::mean_field(features)
                                     : Approximation::full_rank(features);
  const Approximation q = standard.with_parameters(read_doubles(in, standard.parameters().size()));
  const double prior_scale = settings.at("prior_scale");
  const Model model = settings.at("traced") ? bench::traced_logistic(design, response, prior_scale)
                                            : make_regression({.likelihood = Likelihood::logistic,
                                                               .predictors = design,
                                                               .response = response,
                                                               .intercept = false,
                                                               .standardize = false,
                                                               .prior_scale = prior_scale});

  Context context({.device = choice<Device>(settings, "device"),
                   .precision = choice<Precision>(settings, "precision")});
  const EstimateOptions options{.samples = settings.at("samples"), .seed = settings.at("seed")};
  Estimate result = estimate(context, model, q, options);  // warms up
  double fastest = std::numeric_limits<double>::infinity();
  for (int left = settings.at("repeats"); left > 0; --left) {
    const auto start = std::chrono::steady_clock::now();
    result = estimate(context, model, q, options);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    fastest = std::min(fastest, taken.count());
  }
  const std::vector<double>& gradient = result.gradient;
  const double squares =
      std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0);
  return {{"device", device_name(context.device())},
          {"seconds", fastest},
          {"estimate", result.value},
          {"standard_error", result.standard_error},
          {"gradient_norm", std::sqrt(squares)}};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw InputError("usage: cuelbo_time_glm PROBLEM_FILE");
  std::cout << time_problem(argv[1]) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
