#include <algorithm>
#include <cmath>
#include <set>

#include "base/memory_limit.hpp"
#include "base/require.hpp"
#include "base/text.hpp"
#include "core/comparable.hpp"
#include "core/options.hpp"
#include "formula/variables.hpp"
#include "models/catalogue.hpp"
#include "models/regression/job_size.hpp"
#include "parallel/fingerprints.hpp"
#include "sweep/call_text.hpp"
#include "sweep/space.hpp"
#include "sweep/subset_list.hpp"

namespace cuelbo::detail {
namespace {

/// The log prior of a model with 0, 1, ... of the free terms.
std::vector<double> log_priors_by_size(const ModelPrior& prior, std::size_t free) {
  if (prior.kind == ModelPrior::Kind::bernoulli && !(prior.a > 0 && prior.a < 1)) {
    throw InputError(fmt::format(
        "a Bernoulli model prior needs a probability between 0 and 1, not {}", prior.a));
  }
  if (prior.kind == ModelPrior::Kind::beta_binomial) {
    for (const double shape : {prior.a, prior.b})
      require_between("a beta-binomial model prior's shape", shape, 1e-9, 1e9);
  }
  std::vector<double> logs(free + 1);
  for (std::size_t size = 0; size < free && prior.kind != ModelPrior::Kind::uniform; ++size) {
    const double odds = prior.kind == ModelPrior::Kind::bernoulli
                            ? prior.a / (1 - prior.a)
                            : (prior.a + static_cast<double>(size)) /
                                  (prior.b + static_cast<double>(free - size - 1));
    logs[size + 1] = logs[size] + std::log(odds);
  }
  return logs;
}

class SubsetSpace final : public Space {
 public:
  SubsetSpace(const TableData& table, const Subsets& subsets, const ModelOptions& options)
      : table_(table),
        formula_(parse_model_call(subsets.call), table),
        rows_(table, columns_in_use(formula_.call, formula_.terms), options.drop_missing) {
    check_options(subsets);
    if (!is_regression(formula_.call)) {
      throw InputError(
          "only a regression has subsets of terms; list other models with --models (sweep_calls)");
    }
    if (formula_.terms.terms.size() > TermBits::kMost) {
      throw InputError(fmt::format("a sweep takes up to {} terms, but the formula has {}",
                                   TermBits::kMost, formula_.terms.terms.size()));
    }
    require_whole_smooths(formula_.terms);
    terms = term_labels(formula_.terms);
    find_needs();
    force(subsets);
    require_fixed_coding();
    if (subsets.max_terms)
      require_between("max_terms", *subsets.max_terms, static_cast<int>(forced_.count()), 1 << 30);
    most_terms_ = std::min(terms.size(), to_size(subsets.max_terms.value_or(1 << 30)));
    log_priors_ = log_priors_by_size(subsets.model_prior, terms.size() - forced_.count());
    search = subsets.search;
    make_grid(subsets);
    list_subsets();
    require_fittable(formula_, table, rows_);
    make_problems();
  }

  [[nodiscard]] Index first_key_count() const override {
    // Terms that matter only together are found on the way down from the full model.
    const bool with_full = search > 0 && most_terms_ == terms.size() && most_terms_ > forced_count_;
    return size_of(grid_) * listed_.count() + (with_full ? 1 : 0);
  }

  void visit_first_keys(std::span<const Index> numbers, const KeyVisitor& visit) const override {
    for (std::size_t base = 0; base < grid_.size(); ++base) {
      listed_.visit(static_cast<Index>(base) * listed_.count(), numbers,
                    [&](const TermBits& chosen) { visit({base, chosen}); });
    }
    if (numbers.empty()) return;
    Key full;
    for (std::size_t term = 0; term < terms.size(); ++term) full.terms.add(term);
    visit(full);
  }

  [[nodiscard]] std::shared_ptr<const Problem> problem(std::size_t base) const override {
    return problems_[base];
  }

  [[nodiscard]] Model model(const Key& key) const override {
    if (is_plain_regression(formula_)) return make_regression_model(specify(key));
    Formula own = formula_of(key);
    own.call.priors = priors_of(key);
    own.call.text = write_call(own.call, own.terms, term_labels(own.terms));
    return make_model(own, table_, rows_);
  }

  [[nodiscard]] std::shared_ptr<const Problem> own_problem(const Key& key) const override {
    const SpecialPriors& special = special_[key.base];
    bool is_special = special.intercept;
    special.terms.for_each([&](std::size_t term) { is_special |= key.terms.has(term); });
    return is_special ? std::make_shared<Problem>(make_problem(specify(key), false)) : nullptr;
  }

  [[nodiscard]] Hash hash_inputs(const Respell& respell) const override {
    Hash hash = hash_table(table_);
    for (const ModelCall& point : grid_) hash.add_text(respell(point.text_without_priors, table_));
    hash.add(Key{most_terms_, forced_}.hash()).add_all(log_priors_).add(to_size(search));
    add_readings(hash, formula_, table_);
    return hash;
  }

  [[nodiscard]] Hash hash_priors() const override {
    Hash hash;
    for (const ModelCall& point : grid_) hash.add_text(point.text);
    return hash;
  }

  [[nodiscard]] FirstReleasePriors compare_priors() const override {
    FirstReleasePriors first;
    for (std::size_t base = 0; base < grid_.size(); ++base)
      first.compare(grid_[base], special_[base].adapted);
    return first;
  }

  [[nodiscard]] std::string call(const Key& key) const override {
    std::vector<std::string> chosen;
    key.terms.for_each([&](std::size_t term) { chosen.push_back(terms[term]); });
    return call_with(key, std::move(chosen));
  }

  [[nodiscard]] std::string outline(const Key& key) const override {
    return call_with(key, {"..."});
  }

  [[nodiscard]] double log_prior(const Key& key) const override {
    return log_priors_[key.terms.count() - forced_count_];
  }

  [[nodiscard]] std::vector<Key> neighbours(const Key& key) const override {
    std::vector<Key> found;
    const auto add_larger = [&](const TermBits& from) {
      for (std::size_t term = 0; term < terms.size(); ++term) {
        TermBits more = from;
        more.add(needs_[term]);
        more.add(term);
        if (!from.has(term) && more.count() <= most_terms_) found.push_back({key.base, more});
      }
    };
    add_larger(key.terms);
    key.terms.for_each([&](std::size_t term) {
      if (forced_.has(term)) return;
      TermBits fewer = key.terms;
      key.terms.for_each([&](std::size_t other) {
        if (other == term || needs_[other].has(term)) fewer.flip(other);
      });
      found.push_back({key.base, fewer});
      // At the cap there is no larger model through which to swap one term for another.
      if (key.terms.count() == most_terms_ && most_terms_ < terms.size()) add_larger(fewer);
    });
    for (std::size_t base = 0; base < grid_.size(); ++base) found.push_back({base, key.terms});
    return found;
  }

 private:
  /// What sets a grid point's priors apart from the plain ones that its subsets share.
  struct SpecialPriors {
    TermBits terms;  ///< With a prior that was widened, or is not normal.
    bool intercept = false;
    bool adapted = false;  ///< As in RegressionSpec.
  };

  static SpecialPriors find_special_priors(const RegressionSpec& spec) {
    SpecialPriors special{.terms = {}, .adapted = spec.adapted};
    std::vector<std::size_t> columns = spec.widened;
    for (const kernels::CoefficientPrior& other : spec.other_priors)
      columns.push_back(to_size(other.column));
    for (const std::size_t column : columns) {
      if (spec.terms[column] < 0) {
        special.intercept = true;
      } else {
        special.terms.add(to_size(spec.terms[column]));
      }
    }
    return special;
  }

  /// Built from the full formula's own terms, whose order names the columns.
  [[nodiscard]] Formula formula_of(const Key& key) const {
    Formula own = formula_;
    own.call = grid_[key.base];
    own.terms.terms.clear();
    key.terms.for_each(
        [&](std::size_t term) { own.terms.terms.push_back(formula_.terms.terms[term]); });
    own.terms = without_stray_smooths(own.terms);
    return own;
  }

  [[nodiscard]] RegressionSpec specify(const Key& key) const {
    Formula own = formula_of(key);
    own.call.text = call(key);
    return specify_regression(own, table_, rows_, SparePriors::ignored);
  }

  /// Without those of the terms that it lacks.
  [[nodiscard]] std::vector<NamedPrior> priors_of(const Key& key) const {
    std::vector<NamedPrior> priors = grid_[key.base].priors;
    if (priors.empty()) return priors;
    const Problem& whole = *problems_[key.base];
    if (whole.is_plain) return priors_among(priors, whole.parameters_of(key));
    Formula bare = formula_of(key);
    bare.call.priors.clear();
    bare.call.adapt_priors = false;
    // If it cannot be built, that is named when it is scored.
    failure_of([&] {
      const Model own = make_model(bare, table_, rows_);
      std::erase_if(priors, [&](const NamedPrior& given) {
        return priors_among({&given, 1}, own.info().parameters).size() <
               priors_among({&given, 1}, whole.info.parameters).size();
      });
    });
    return priors;
  }

  [[nodiscard]] std::string call_with(const Key& key, std::vector<std::string> chosen) const {
    if (grid_[key.base].priors.empty())
      return write_call(grid_[key.base], formula_.terms, std::move(chosen));
    ModelCall own = grid_[key.base];
    own.priors = priors_of(key);
    return write_call(own, formula_.terms, std::move(chosen));
  }

  void find_needs() {
    const std::vector<Term>& all = formula_.terms.terms;
    needs_.resize(all.size());
    for (std::size_t term = 0; term < all.size(); ++term) {
      for (std::size_t part = 0; part < term; ++part) {
        if (std::ranges::includes(all[term], all[part])) needs_[term].add(part);
      }
    }
  }

  [[nodiscard]] Expression as_in_table(Expression e) const {
    if (e.kind == Expression::Kind::column) e.name = table_.column(e.name).name;
    for (Expression& operand : e.operands) operand = as_in_table(std::move(operand));
    return e;
  }

  /// The same whatever the order of an interaction's variables, and the letter case of their names.
  [[nodiscard]] std::size_t find_term(const std::string& text) const {
    const auto variables = [this](const Terms& of, const Term& term) {
      std::set<std::string> labels;
      for (const std::uint32_t variable : term)
        labels.insert(label_of(as_in_table(of.variables[variable])));
      return labels;
    };
    const bool is_column = table_.find(text) != nullptr;
    const std::string spelled =
        is_column ? label_of(Expression{.kind = Expression::Kind::column, .name = text}) : text;
    Terms given;
    try {
      given = Formula(parse_model_call("gaussian(0 ~ " + spelled + ")"), table_).terms;
    } catch (const InputError&) {
      given = {};  // the message below is about what the user wrote
    }
    for (std::size_t term = 0; given.terms.size() == 1 && term < terms.size(); ++term) {
      if (variables(given, given.terms[0]) == variables(formula_.terms, formula_.terms.terms[term]))
        return term;
    }
    const std::vector<std::string_view> choices(terms.begin(), terms.end());
    throw InputError(fmt::format("cannot force {}, which is not one of the formula's terms{}",
                                 in_quotes(text), suggest(text, choices)));
  }

  void force(const Subsets& subsets) {
    for (const std::string& text : subsets.force) {
      const std::size_t term = find_term(text);
      forced_.add(term);
      forced_.add(needs_[term]);
    }
    for (std::size_t term = 0; subsets.force_all && term < terms.size(); ++term) forced_.add(term);
    forced_count_ = forced_.count();
  }

  /// A factor drops a level if an earlier term holds the rest of its own. Every model with its term
  /// must then have such a one, or the columns would not be those of that model's formula.
  void require_margin(std::size_t term, std::uint32_t factor) const {
    const std::vector<Term>& all = formula_.terms.terms;
    Term rest = all[term];
    std::erase(rest, factor);
    bool sometimes = false;
    for (std::size_t earlier = 0; earlier < term && !rest.empty(); ++earlier) {
      if (!std::ranges::includes(all[earlier], rest)) continue;
      if (needs_[term].has(earlier) || forced_.has(earlier)) return;
      sometimes = true;
    }
    if (!sometimes) return;
    Terms margin = formula_.terms;
    margin.terms = {rest};
    throw InputError(fmt::format(
        "the columns of {} would depend on which other terms are in; add {} to the formula",
        in_quotes(terms[term]), in_quotes(term_labels(margin)[0])));
  }

  void require_fixed_coding() const {
    const auto& all = formula_.terms.terms;
    std::optional<std::size_t> first_factor;
    for (std::size_t term = 0; term < all.size(); ++term) {
      for (const std::uint32_t variable : all[term]) {
        if (!is_factor(formula_.terms.variables[variable], table_)) continue;
        require_margin(term, variable);
        first_factor = first_factor.value_or(term);
      }
    }
    // With no intercept, the first factor takes its place.
    if (!formula_.terms.intercept &&
        (forced_count_ == 0 || (first_factor && !forced_.has(*first_factor)))) {
      throw InputError(
          "with no intercept, a sweep needs a forced term, and its first factor must be forced");
    }
  }

  void make_grid(const Subsets& subsets) {
    const ModelCall& own = formula_.call;
    std::vector<std::optional<double>> scales(subsets.prior_scales.begin(),
                                              subsets.prior_scales.end());
    if (scales.empty()) scales.push_back(own.prior_scale);
    require_between<std::size_t>(
        "the size of the grid",
        scales.size() * std::max<std::size_t>(subsets.likelihoods.size(), 1), 1, 1024);
    std::set<std::string> seen;
    for (const Likelihood likelihood :
         subsets.likelihoods.empty() ? std::vector{own.likelihood} : subsets.likelihoods) {
      for (const std::optional<double>& scale : scales) {
        ModelCall point = own;
        point.likelihood = likelihood;
        point.prior_scale = scale;
        // Parsing it again refuses options that do not go together.
        grid_.push_back(parse_model_call(write_call(point, formula_.terms, terms)));
        if (!seen.insert(grid_.back().text).second)
          throw InputError("the grid has " + grid_.back().text + " twice");
      }
    }
  }

  void list_subsets() {
    const std::size_t room = most_terms_ - forced_count_;
    possible =
        static_cast<double>(grid_.size()) * count_subsets(terms.size() - forced_count_, room);
    const Index most = kMostSweptModels / size_of(grid_);
    listed_ = SubsetList(needs_, forced_, search > 0 ? 0 : room, most);
    if (listed_.count() <= most) return;
    throw InputError(
        fmt::format("there are up to {:.3g} models, and a sweep lists at most {}. Search them with "
                    "--search N (Subsets::search), or cap their size with --max-terms",
                    possible, kMostSweptModels));
  }

  void make_problems() {
    std::vector<Parameter> parameters;
    for (const ModelCall& point : grid_) {
      Formula own = formula_;
      own.call = point;
      if (is_plain_regression(own)) {
        RegressionSpec spec = specify_regression(own, table_, rows_, SparePriors::ignored);
        parameters.insert(parameters.end(), spec.info.parameters.begin(),
                          spec.info.parameters.end());
        special_.push_back(find_special_priors(spec));
        problems_.push_back(std::make_shared<Problem>(make_problem(std::move(spec), true)));
      } else {
        special_.emplace_back();
        problems_.push_back(
            std::make_shared<Problem>(make_subsets_problem(make_model(own, table_, rows_), point)));
      }
      require_memory(problems_.front()->numbers.size() * grid_.size(),
                     "a design for each point of the grid");
      require_comparable(problems_.front()->info, problems_.back()->info);
    }
    if (is_plain_regression(formula_)) require_known_priors(formula_.call.priors, parameters);
    model_warnings = problems_.front()->info.warnings;
    if (rows_.dropped() > 0) findings.add(doubt::kDroppedRows, {{"rows", rows_.dropped()}});
  }

  const TableData& table_;
  Formula formula_;
  Rows rows_;
  std::vector<TermBits> needs_;
  TermBits forced_;
  std::size_t forced_count_ = 0;
  std::size_t most_terms_ = 0;
  std::vector<double> log_priors_;
  std::vector<ModelCall> grid_;
  std::vector<std::shared_ptr<const Problem>> problems_;
  std::vector<SpecialPriors> special_;
  SubsetList listed_;  ///< For each point of the grid.
};

}  // namespace

std::unique_ptr<Space> subset_space(const TableData& table, const Subsets& subsets,
                                    const ModelOptions& options) {
  return std::make_unique<SubsetSpace>(table, subsets, options);
}

}  // namespace cuelbo::detail
