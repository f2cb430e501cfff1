// Student-t errors whose degrees of freedom are given, or are an unknown after sigma.
#include "models/laws/listed.hpp"

namespace cuelbo::detail {
namespace {

class StudentLaw final : public ListedLaw {
 public:
  explicit StudentLaw(const ResponseForm& own) : ListedLaw(own), given_(own.degrees.value()) {
    // Juarez and Steel's (2010).
    const auto prior = [](const kernels::ResponseScale&) {
      return kernels::DefaultPrior{"gamma", 2, 0.1};
    };
    if (given_ == 0) extras.push_back({{"df", Extra::Role::limiting, prior}});
  }

  [[nodiscard]] Value log_density(const ObservedRows& rows, Values etas,
                                  Values nuisances) const override {
    return student_t(given_ > 0 ? Value(given_) : exp(nuisances[1]), etas[0], exp(nuisances[0]))
        .log_density(traced::data("response", rows.response));
  }

  [[nodiscard]] double draw(double eta, const double* nuisances, double /*trials*/,
                            kernels::Variates& random) const override {
    return eta + nuisances[0] * random.student(degrees(nuisances));
  }
  [[nodiscard]] double cdf(double y, double eta, const double* nuisances, double /*trials*/,
                           const kernels::Cumulatives& below) const override {
    return below.student((y - eta) / nuisances[0], degrees(nuisances));
  }

 private:
  [[nodiscard]] double degrees(const double* nuisances) const {
    return given_ > 0 ? given_ : nuisances[1];
  }

  double given_;
};

}  // namespace

LawPointer make_student_law(const ResponseForm& form) { return std::make_shared<StudentLaw>(form); }

}  // namespace cuelbo::detail
