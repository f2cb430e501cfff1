// Every option of every command and model gets every kind of bad value. scripts/test-bare runs this
// against a program that has GCC's address sanitizer.
#include <fmt/format.h>

#include <regex>
#include <set>

#include "cli/program.hpp"
#include "models/catalogue.hpp"

namespace cuelbo::test {
namespace {

using Words = std::vector<std::string>;

enum class Takes { count, number, word, column, input, output, priors };

struct OptionCase {
  std::string name;
  Takes takes;
  std::string good;
  /// What else the option needs: arguments, or the other options of a call.
  std::string with{};
  /// Whether it may be negative.
  bool is_signed = false;
};

struct Subject {
  std::string name;
  /// A command's arguments, or a model's call without its closing parenthesis.
  std::string start;
  std::vector<OptionCase> options;
};

/// Values that are always wrong.
Words bad_values(const OptionCase& option, bool in_call) {
  Words bad{"", "nonsense", "1e999", "nan", "-inf", "c(1,2,3,4,5,6,7,8,9,10,11)"};
  if (option.takes == Takes::count || option.takes == Takes::number) {
    if (!option.is_signed) bad.emplace_back("-1");
    if (option.takes == Takes::count) bad.insert(bad.end(), {"1.5", "99999999999999999999999"});
    return bad;
  }
  if (option.takes == Takes::input) return {"", "absent/file", "."};
  if (option.takes == Takes::output) return {"", "absent/file", ".", "-"};
  bad.insert(bad.end(), {"0", "-1"});
  if (in_call) bad.emplace_back("\"\"");
  if (option.takes == Takes::priors)
    bad.insert(bad.end(), {"c(nonsense=normal(0,1))", "c(x=nonsense(1))", "c(x=normal(0,-1))"});
  return bad;
}

/// Values that some options take and others refuse.
Words edge_values(const OptionCase& option) {
  if (option.good.empty()) return {};
  if (option.takes == Takes::count) return {"0", "4611686018427387904"};
  return option.takes == Takes::number ? Words{"0", "1e308", "1e-308"} : Words{};
}

using enum Takes;

std::vector<OptionCase> joined(std::initializer_list<std::vector<OptionCase>> parts) {
  std::vector<OptionCase> all;
  for (const auto& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

std::vector<Subject> commands() {
  const std::vector<OptionCase> any{{"--device", word, "cpu"},
                                    {"--precision", word, "f32"},
                                    {"--seed", count, "1"},
                                    {"--threads", count, "1"}};
  const std::vector<OptionCase> reading{{"--report", output, "page.html"},
                                        {"--encoding", word, "latin1"}};
  const std::vector<OptionCase> bounds{{"--bound", word, "iw"},
                                       {"--k", count, "2"},
                                       {"--alpha", number, "0.5", "--bound renyi"},
                                       {"--beta", number, "0.5", "--bound ciwae"},
                                       {"--steps", count, "2", "--bound tvo"},
                                       {"--order", number, "2", "--bound cubo"},
                                       {"--batch-rows", count, "4"}};
  const std::vector<OptionCase> fitting{
      {"--family", word, "meanfield"},  {"--family-size", count, "1", "--family lowrank"},
      {"--optimiser", word, "adam"},    {"--target-error", number, "1"},
      {"--max-samples", count, "1024"}, {"--max-iterations", count, "1"},
      {"--coverage", number, "0.5"},    {"--method", word, "bound"},
      {"--max-seconds", number, "100"}, {"--max-evaluations", count, "100000"}};
  const OptionCase gpus{"--gpus", count, ""};
  return {
      {"fit", "fit data.csv gaussian(y~x)",
       joined({any,
               reading,
               bounds,
               fitting,
               {{"--save", output, "saved"}, {"--draws", output, "draws.csv"}}})},
      {"fit_network",
       "fit data.csv vae(x+y,latent=1,hidden=2) --round-steps 1 --batch-rows 4 --k 2",
       {{"--rate", number, "0.01"},
        {"--round-steps", count, "1"},
        {"--gradient", word, "reparam"},
        {"--warm-up", count, "1"},
        {"--validation", number, "0.2"},
        {"--checkpoint", output, "training"},
        {"--checkpoint-seconds", number, "1"},
        {"--batch-rows", count, "4"},
        {"--k", count, "2"},
        {"--csv", output, "out.csv"},
        {"--table", word, "columns", "--csv out.csv"}}},
      {"fit_process",
       "fit data.csv gp(y~x,lengthscale=1,signal_sd=1,noise_sd=1)",
       {{"--predict", input, "data.csv"}}},
      {"compare", "compare data.csv gaussian(y~x) gaussian(y~1)",
       joined({any, reading, bounds, fitting, {{"--prior-factor", number, "1"}}})},
      {"predict", "predict data.csv --q q.json",
       joined({any,
               reading,
               {{"--q", input, "q.json"},
                {"--coverage", number, "0.5"},
                {"--csv", output, "out.csv"}}})},
      {"sweep", "sweep data.csv gaussian(y~x+z)",
       joined({any,
               reading,
               {gpus,
                {"--force", column, "x"},
                {"--max-terms", count, "1"},
                {"--likelihoods", word, "gaussian"},
                {"--prior-scales", number, "1"},
                {"--model-prior", word, "uniform"},
                {"--search", count, "2"},
                {"--responses", column, "y"},
                {"--by", column, "g"},
                {"--top", count, "1"},
                {"--target-error", number, "1"},
                {"--csv", output, "out.csv"},
                {"--checkpoint", output, "swept"},
                {"--checkpoint-seconds", number, "1", "--checkpoint timed"}}})},
      {"sweep_list", "sweep data.csv", {{"--models", input, "models.txt"}}},
      {"estimate", "estimate data.csv gaussian(y~x) --q q.json --samples 128",
       joined({any,
               reading,
               bounds,
               {gpus,
                {"--q", input, "q.json"},
                {"--samples", count, "64"},
                {"--gradient", word, "stl"},
                {"--batches", count, "2", "--batch-rows 4"},
                {"--sampling", word, "rqmc"},
                {"--scrambles", count, "2", "--sampling rqmc"}}})},
      {"estimate_discrete",
       "estimate choice.csv discrete(joint~z) --probabilities 0.5,0.5 --samples 64",
       {{"--probabilities", number, "0.5,0.5"},
        {"--temperature", number, "1", "--gradient gumbel"}}},
      {"variance", "variance data.csv gaussian(y~x) --samples 32 --repeats 8 --k 1 --gradient stl",
       joined({any,
               reading,
               {{"--q", input, "q.json"},
                {"--family", word, "meanfield"},
                {"--gradient", word, "stl"},
                {"--k", count, "1"},
                {"--sampling", word, "iid"},
                {"--samples", count, "32"},
                {"--repeats", count, "8"}}})},
      {"score", "score data.csv --q vae.json --k 2",
       joined({any,
               reading,
               {{"--q", input, "vae.json"},
                {"--k", count, "2"},
                {"--false-alarms", number, "0.4"},
                {"--columns", count, "1"},
                {"--top", count, "1"},
                {"--csv", output, "out.csv"}}})},
      {"weights", "weights data.csv x", joined({any, reading, {{"--k", count, "2"}}})},
      {"devices", "devices", any}};
}

std::vector<Subject> models() {
  const std::string regimes = "means=c(-1,1),sds=c(1,1),transition=c(0.9,0.1,0.1,0.9)";
  const std::string path = "mu=0,phi=0.5,sigma=0.5";
  const std::string process = "lengthscale=1,signal_sd=1,noise_sd=1";
  const OptionCase scale{"prior_scale", number, "1"};
  const OptionCase adapt{"adapt_priors", word, "false"};
  const std::vector<OptionCase> classes{scale,
                                        adapt,
                                        {"standardize", word, "false"},
                                        {"priors", priors, "c()"},
                                        {"weights", column, "n"}};
  return {
      {"regression",
       "gaussian(y~x",
       {scale,
        adapt,
        {"standardize", word, "false"},
        {"prior", word, "g"},
        {"priors", priors, "c(x=normal(0,1))"}}},
      {"regression_trials", "logistic(s~x", {{"trials", column, "n"}}},
      {"regression_rows", "gaussian(y~x", {{"weights", column, "n"}, {"censored", column, "n-5"}}},
      {"regression_zeros", "poisson(s~x", {{"zero_inflated", word, "true"}}},
      {"regression_degrees", "student(y~x", {{"df", number, "3"}}},
      {"regression_reference", "logistic(pair~x", {{"ref", word, "p1"}}},
      {"ordinal", "ordinal(s~x", joined({classes, {{"levels", word, "c(4,1,0)"}}})},
      {"multinomial", "multinomial(g~x",
       joined({classes, {{"levels", word, "c(g2,g1,g0)"}, {"ref", word, "g1"}}})},
      {"regression_groups",
       "poisson(s~x+(1|g)",
       {scale, {"effects", word, "integrated"}, {"nodes", count, "3"}}},
      {"normal",
       "normal(y",
       {{"mean_prior", number, "0", "", true},
        {"mean_weight", number, "1"},
        {"shape", number, "1"},
        {"rate", number, "1"},
        {"priors", priors, ""}}},
      {"mixture",
       "mixture(y",
       {{"k", count, "2", "starts=1"},
        {"max_k", count, "2", "starts=1"},
        {"starts", count, "1", "k=2"},
        {"weight_prior", number, "1", "k=2,starts=1"},
        {"mean_prior", number, "0", "k=2,starts=1", true},
        {"mean_weight", number, "1", "k=2,starts=1"},
        {"degrees", number, "3", "k=2,starts=1"},
        {"covariance_prior", number, "1", "k=2,starts=1"},
        {"adapt_priors", word, "false", "k=2,starts=1"}}},
      {"topics",
       "topics(s+n",
       {{"k", count, "2"},
        {"starts", count, "1", "k=2"},
        {"topic_prior", number, "1", "k=2"},
        {"word_prior", number, "1", "k=2"}}},
      {"topics_long",
       "topics(word",
       {{"document", column, "g", "k=2"}, {"counts", column, "n", "k=2,document=g"}}},
      {"volatility",
       "volatility(z",
       {{"mu", number, "0", path, true},
        {"phi", number, "0.5", path},
        {"sigma", number, "0.5", path},
        {"time", column, "t", path},
        {"priors", priors, ""}}},
      {"regimes",
       "regimes(z",
       {{"k", count, "2"},
        {"means", number, "c(-1,1)", regimes},
        {"sds", number, "c(1,1)", regimes},
        {"transition", number, "c(0.9,0.1,0.1,0.9)", regimes},
        {"time", column, "t", regimes},
        {"priors", priors, ""}}},
      {"gp",
       "gp(y~x",
       {{"likelihood", word, "gaussian", process},
        {"kernel", word, "matern32", process},
        {"inducing", count, "4", process},
        {"signal_sd", number, "1", process},
        {"lengthscale", number, "1", process},
        {"noise_sd", number, "1", process},
        {"prior_scale", number, "1", process},
        {"adapt_priors", word, "false", process},
        {"priors", priors, "", process}}},
      {"gp_trials",
       "gp(s~x",
       {{"trials", column, "n", "likelihood=logistic,lengthscale=1,signal_sd=1"}}},
      {"vae",
       "vae(x+y",
       {{"latent", count, "1", "hidden=2"},
        {"hidden", count, "2", "latent=1"},
        {"output", word, "gaussian", "latent=1,hidden=2"},
        {"noise", word, "shared", "latent=1,hidden=2"}}},
      {"mlp",
       "mlp(y~x",
       {{"hidden", count, "2"},
        {"output", word, "gaussian", "hidden=2"},
        {"prior_scale", number, "1", "hidden=2"},
        {"priors", priors, "", "hidden=2"}}}};
}

Words split(const std::string& text, const std::regex& separator = std::regex(" ")) {
  if (text.empty()) return {};
  return {std::sregex_token_iterator(text.begin(), text.end(), separator, -1), {}};
}

std::string kind_of(const Subject& subject) { return split(subject.name, std::regex("_"))[0]; }

class BadOptions : public Program, public testing::WithParamInterface<Subject> {
 protected:
  BadOptions() {
    launcher_ = "cd '" + file("") + "' && timeout 60";
    std::string rows = "y,x,z,s,n,g,word,t,pair\n";
    for (int i = 0; i < 24; ++i) {
      rows += fmt::format("{:.3f},{:.3f},{:.3f},{},5,g{},w{},{},p{}\n",
                          std::sin(i) + std::sin(7.7 * i * i), std::sin(i), std::sin(2.3 * i * i),
                          i * i % 5, i % 3, i % 4, i, i % 2);
    }
    folder_.write("data.csv", rows);
    folder_.write("choice.csv", "z,joint\na,0.3\nb,0.1\n");
    folder_.write("models.txt", "gaussian(y ~ x)\n");
  }

  /// Gives the option this value, in place of any that the arguments have.
  static Words with(Words words, const std::string& flag, const std::string& value) {
    const auto given = std::ranges::find(words, flag);
    if (given != words.end()) words.erase(given, given + 2);
    words.insert(words.end(), {flag, value});
    return words;
  }

  static Words briefly(Words words) {
    if (words[0] != "fit" && words[0] != "compare") return words;
    words = with(with(words, "--max-iterations", "1"), "--max-samples", "1024");
    return with(words, "--target-error", "1");
  }

  /// `attempt` runs the program with a value. An empty good value stands for none that works here.
  template <class Attempt>
  void try_values(const OptionCase& option, bool in_call, const Attempt& attempt) const {
    if (!option.good.empty()) {
      const Result control = attempt(option.good);
      ASSERT_EQ(control.status, 0) << option.name << ": " << control.err;
    }
    // The library spells --max-samples as max_samples.
    const std::regex named(
        "\\b" + std::regex_replace(option.name.substr(in_call ? 0 : 2), std::regex("-"), "[-_]") +
        "\\b");
    const Words edges = edge_values(option);
    for (const Words& values : {bad_values(option, in_call), edges}) {
      for (const std::string& value : values) {
        const Result result = attempt(value);
        if (result.status == 0 && values == edges) continue;
        // The lines after the message only quote the call.
        const std::size_t start = std::min(result.err.find("error: "), result.err.size());
        const std::string message = result.err.substr(start, result.err.find('\n', start) - start);
        EXPECT_TRUE(result.status == 2 && result.out.empty() && std::regex_search(message, named))
            << option.name << " = '" << value << "' gave status " << result.status << ": "
            << result.err;
      }
    }
  }
};

using BadCommandOptions = BadOptions;
using BadModelOptions = BadOptions;

TEST_P(BadCommandOptions, AreRefusedByName) {
  const Words start = briefly(split(GetParam().start));
  if (start[0] == "estimate" || start[0] == "variance" || start[0] == "predict") {
    ASSERT_EQ(run(briefly({"fit", "data.csv", "gaussian(y~x)", "--save", "q.json"})).status, 0);
  } else if (start[0] == "score") {
    const Words training = split("fit data.csv vae(x+y,hidden=2) --round-steps 1 --save vae.json");
    ASSERT_EQ(run(briefly(training)).status, 0);
  }
  for (const OptionCase& option : GetParam().options) {
    Words words = start;
    std::ranges::copy(split(option.with), std::back_inserter(words));
    if (option.name == "--gpus") words = with(words, "--device", "auto");
    try_values(option, false,
               [&](const std::string& value) { return run(with(words, option.name, value)); });
  }
}

TEST_P(BadModelOptions, AreRefusedByName) {
  const bool trains = GetParam().name == "vae" || GetParam().name == "mlp";
  for (const OptionCase& option : GetParam().options) {
    std::string call = GetParam().start;
    for (const std::string& other : split(option.with, std::regex(",(?=[a-z])"))) {
      if (!other.starts_with(option.name + "=")) call += "," + other;
    }
    try_values(option, true, [&](const std::string& value) {
      const Words words =
          briefly({"fit", "data.csv", fmt::format("{},{}={})", call, option.name, value)});
      return run(trains ? with(words, "--round-steps", "1") : words);
    });
  }
}

const auto kSubjectName = [](const auto& info) { return info.param.name; };
INSTANTIATE_TEST_SUITE_P(Every, BadCommandOptions, testing::ValuesIn(commands()), kSubjectName);
INSTANTIATE_TEST_SUITE_P(Every, BadModelOptions, testing::ValuesIn(models()), kSubjectName);

std::map<std::string, std::set<std::string>> names_tried(const std::vector<Subject>& subjects) {
  std::map<std::string, std::set<std::string>> tried;
  for (const Subject& subject : subjects) {
    for (const OptionCase& option : subject.options) tried[kind_of(subject)].insert(option.name);
  }
  return tried;
}

using EveryOption = Program;

TEST_F(EveryOption, OfACommandGetsBadValues) {
  const auto matches = [](const std::string& text, const char* pattern) {
    const std::regex expression(pattern);
    return std::set<std::string>(
        std::sregex_token_iterator(text.begin(), text.end(), expression, 1), {});
  };
  std::map<std::string, std::set<std::string>> offered;
  for (const std::string& command : matches(run({"--help"}).out, "\n  ([a-z]+)  "))
    offered[command] = matches(run({command, "--help"}).out, "\n  (--[a-z-]+) [A-Z]");
  EXPECT_EQ(names_tried(commands()), offered);
}

TEST_F(EveryOption, OfAModelGetsBadValues) {
  std::map<std::string, std::set<std::string>> offered;
  for (const detail::Grammar& model : detail::grammars()) {
    for (const std::string_view option : model.options)
      offered[model.name.empty() ? "regression" : std::string(model.name)].emplace(option);
  }
  EXPECT_EQ(names_tried(models()), offered);
}

}  // namespace
}  // namespace cuelbo::test
