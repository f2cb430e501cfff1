// Trains on handwritten digits but for the 4s, and asks whether new 4s look strange.
#include <cuelbo/cuelbo.hpp>
#include <iostream>

namespace {

constexpr double kWithheld = 4;

template <class Keep>
cuelbo::Table rows_where(const cuelbo::Table& table, const Keep& keep) {
  cuelbo::Table kept;
  for (const std::string& name : table.column_names()) {
    std::vector<double> values;
    for (std::size_t row = 0; row < table.rows(); ++row) {
      if (keep(row)) values.push_back(table.numbers(name)[row]);
    }
    kept.add_numbers(name, values);
  }
  return kept;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: withheld_digit PATH/TO/digits.csv\n";
    return 2;
  }
  const cuelbo::Table digits = cuelbo::read_table(argv[1]);
  const std::vector<double>& labels = digits.numbers("label");
  const cuelbo::Table seen =
      rows_where(digits, [&](std::size_t row) { return row % 4 != 0 && labels[row] != kWithheld; });
  const cuelbo::Table fresh = rows_where(digits, [](std::size_t row) { return row % 4 == 0; });

  cuelbo::Context context({.precision = cuelbo::Precision::f32});
  const cuelbo::Fit fit = cuelbo::fit(context, cuelbo::make_model(seen, "vae(. - label)"));
  const cuelbo::Scores scores = cuelbo::score(context, fit, fresh, {.refine = true});
  for (const cuelbo::Figure& figure : scores.figures)
    std::cout << figure.name << ": " << figure.value << " +/- " << figure.standard_error << '\n';

  // The area under the ROC curve: how often a 4 scores above another digit.
  const std::vector<double>& score = scores.table.numbers("score");
  const std::vector<double>& label = scores.table.numbers("label");
  double pairs = 0;
  double ordered = 0;
  for (std::size_t i = 0; i < score.size(); ++i) {
    for (std::size_t j = 0; label[i] == kWithheld && j < score.size(); ++j) {
      pairs += label[j] != kWithheld ? 1 : 0;
      ordered += label[j] != kWithheld && score[i] > score[j] ? 1 : 0;
    }
  }
  std::cout << "AUC " << ordered / pairs << '\n';
  return ordered / pairs > 0.9 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
