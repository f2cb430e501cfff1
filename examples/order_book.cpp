// Finds planted spoofing and liquidity gaps in a SIMULATED order book. The columns are those of a
// LOBSTER order-book file, so real snapshots can take its place: see docs/neural-models.md.
#include <array>
#include <cmath>
#include <cuelbo/cuelbo.hpp>
#include <iostream>
#include <map>
#include <random>

namespace {

constexpr int kLevels = 5;
constexpr double kTick = 100;  // LOBSTER gives dollars times 10,000

std::string column(const std::string& side, const char* what, int level) {
  return side + "_" + what + "_" + std::to_string(level);
}

/// The price wanders. Depth and imbalance drift slowly, and a thin book has wider steps. With
/// `planted`, one snapshot in 50 has a huge order behind the best price, and one a hole.
cuelbo::Table simulate(int snapshots, bool planted, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  std::map<std::string, std::vector<double>> columns;
  std::vector<std::string> kinds;
  double best_bid = 5'850'000;
  double depth = 0;
  double imbalance = 0;
  for (int t = 0; t < snapshots; ++t) {
    depth = 0.9 * depth + 0.2 * normal(random);
    imbalance = 0.8 * imbalance + 0.2 * normal(random);
    best_bid += kTick * std::round(0.6 * normal(random));
    const std::string kind = planted && t % 50 == 10   ? "spoof"
                             : planted && t % 50 == 35 ? "gap"
                                                       : "none";
    const bool on_ask = random() % 2 == 0;
    const auto at_level = static_cast<int>(2 + random() % (kLevels - 1));
    std::poisson_distribution<int> skipped(0.3 * std::exp(-depth));
    for (const bool ask : {true, false}) {
      const double sign = ask ? 1 : -1;
      double price = best_bid;
      for (int level = 1; level <= kLevels; ++level) {
        const bool here = ask == on_ask && level == at_level;
        if (ask || level > 1) price += sign * kTick * (1 + skipped(random));
        if (here && kind == "gap") price += sign * kTick * 12;
        const double size =
            std::exp(5 + 0.15 * level + depth + sign * imbalance + 0.25 * normal(random));
        columns[column(ask ? "ask" : "bid", "price", level)].push_back(price);
        columns[column(ask ? "ask" : "bid", "size", level)].push_back(
            std::ceil(here && kind == "spoof" ? 20 * size : size));
      }
    }
    columns["time"].push_back(34200 + 0.25 * t);
    kinds.push_back(kind);
  }
  cuelbo::Table table;
  table.add_numbers("time", columns["time"]);
  for (int level = 1; level <= kLevels; ++level) {
    for (const char* side : {"ask", "bid"}) {
      for (const char* what : {"price", "size"})
        table.add_numbers(column(side, what, level), columns[column(side, what, level)]);
    }
  }
  return table.add_text("simulated_anomaly", kinds);
}

/// Prices drift away from any that were trained on, so the model sees the steps between them.
std::string book_model() {
  std::string call = "vae(I(ask_price_1 - bid_price_1)";
  for (int level = 1; level <= kLevels; ++level) {
    for (const char* side : {"ask", "bid"}) {
      call += " + log(" + column(side, "size", level) + ")";
      if (level > 1)
        call += " + abs(" + column(side, "price", level) + " - " +
                column(side, "price", level - 1) + ")";
    }
  }
  return call + ", latent=2, hidden=32, output=gaussian)";
}

}  // namespace

int main(int argc, char** argv) try {
  const cuelbo::Table ordinary = simulate(10'000, false, 1);
  const cuelbo::Table watched = simulate(5'000, true, 2);
  if (argc > 1) {
    cuelbo::write_table(ordinary, std::filesystem::path(argv[1]) / "simulated_book.csv");
    cuelbo::write_table(watched, std::filesystem::path(argv[1]) / "simulated_book_watched.csv");
  }

  cuelbo::Context context({.precision = cuelbo::Precision::f32});
  const cuelbo::Fit fit = cuelbo::fit(context, cuelbo::make_model(ordinary, book_model()));
  const cuelbo::Scores scores = cuelbo::score(context, fit, watched, {.false_alarms = 0.01});

  std::map<std::string, std::array<double, 2>> counts;
  const std::vector<std::string> kinds = scores.table.text("simulated_anomaly");
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    counts[kinds[i]][0] += scores.table.numbers("alarm")[i];
    ++counts[kinds[i]][1];
  }
  std::cout << "Alarms in a simulated order book, by what was planted:\n";
  for (const auto& [kind, count] : counts)
    std::cout << "  " << kind << ": " << count[0] << " of " << count[1] << '\n';
  std::cout << "The strangest snapshot is at " << scores.strangest.numbers("time")[0]
            << " s, because of " << scores.strangest.text("column1")[0] << ".\n";
  const auto share = [&](const char* kind) { return counts[kind][0] / counts[kind][1]; };
  return share("spoof") > 0.95 && share("gap") > 0.95 && share("none") < 0.02 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
