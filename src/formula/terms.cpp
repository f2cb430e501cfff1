#include "formula/terms.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "base/limits.hpp"
#include "base/require.hpp"
#include "base/text.hpp"
#include "data/label_columns.hpp"
#include "formula/bases.hpp"
#include "formula/tokens.hpp"
#include "formula/variables.hpp"

namespace cuelbo::detail {
namespace {

/// Distinct terms that remember the order in which they came.
class TermSet {
 public:
  void add(Term term) { rank_.try_emplace(std::move(term), next_rank_++); }
  void remove(const Term& term) { rank_.erase(term); }
  [[nodiscard]] std::size_t size() const { return rank_.size(); }

  [[nodiscard]] std::vector<Term> in_order() const {
    std::map<std::size_t, const Term*> by_rank;
    for (const auto& [term, rank] : rank_) by_rank.emplace(rank, &term);
    std::vector<Term> terms;
    terms.reserve(size());
    for (const auto& entry : by_rank) terms.push_back(*entry.second);
    return terms;
  }

 private:
  std::map<Term, std::size_t> rank_;
  std::size_t next_rank_ = 0;
};

Term united(const Term& a, const Term& b) {
  Term both;
  both.reserve(a.size() + b.size());
  std::ranges::set_union(a, b, std::back_inserter(both));
  return both;
}

/// Empty unless the option is given, as a name.
std::string column_named_by(std::string_view option, const ModelCall& call) {
  const auto given = call.settings.find(option);
  return given == call.settings.end() ? "" : given->second.word;
}

/// The columns of the response, the trials, the offsets, the groups, and those that options name.
std::vector<std::string> columns_with_other_roles(const ModelCall& call, const Terms& terms) {
  std::vector<std::string> names;
  collect_columns(call.response, names);
  for (const auto* option : {&call.trials, &call.weights, &call.censored}) {
    if (*option) collect_columns(option->value(), names);
  }
  for (const Expression& offset : terms.offsets) collect_columns(offset, names);
  for (const GroupTerm& group : terms.groups) {
    for (const Expression& factor : group.factors) collect_columns(factor, names);
  }
  for (const std::string_view option : call.grammar->column_options) {
    if (std::string name = column_named_by(option, call); !name.empty())
      names.push_back(std::move(name));
  }
  return names;
}

class Expander {
 public:
  Expander(ModelCall call, const TableData& table) : call_(std::move(call)), table_(table) {}

  Terms run() && {
    unify_spellings(call_.response);
    unify_spellings(call_.predictors);
    check_option("trials", call_.trials);
    check_option("weights", call_.weights);
    check_option("censored", call_.censored);
    for (const std::string_view option : call_.grammar->column_options) {
      const std::string name = column_named_by(option, call_);
      if (!name.empty()) for_option(option, [&] { return &table_.column(name); });
    }
    check_arithmetic(call_.response, /*outermost=*/true);
    // The offsets come first because '.' leaves out their columns.
    collect_offsets(call_.predictors);
    for (const std::string& name : columns_with_other_roles(call_, result_))
      not_in_dot_.insert(table_.find(name));

    return std::move(*this).expand_all(call_.predictors);
  }

 private:
  Terms expand_all(const Expression& side) && {
    result_.terms = expand(side, /*removing=*/false).in_order();
    std::ranges::stable_sort(result_.terms, {}, &Term::size);
    keep_used_variables();
    return std::move(result_);
  }

  void check_option(std::string_view option, std::optional<Expression>& value) {
    if (!value) return;
    for_option(option, [&] { unify_spellings(*value); });
    check_arithmetic(*value);
  }

  [[noreturn]] void fail(const Expression& where, std::string_view problem) const {
    fail_at(call_.text, where.offset, problem);
  }

  /// A column that is named in several letter cases takes the first of them.
  void unify_spellings(Expression& e) {
    if (e.kind == Expression::Kind::column)
      e.name = spelling_of_.try_emplace(&table_.column(e.name), e.name).first->second;
    for (Expression& operand : e.operands) unify_spellings(operand);
  }

  void check_arithmetic(const Expression& e, bool outermost = false) const {
    if (e.kind == Expression::Kind::dot)
      fail(e, "'.' can only stand for predictors, outside functions");
    if (e.is_call_of("offset")) fail(e, "offset() can only be added to the predictors");
    if (e.is_group_term() || e.is_call_of("s"))
      fail(e, label_of(e) + " can only be added to the predictors");
    if (e.is_call_of("cbind")) fail(e, "cbind() can only be the response of a model with trials");
    if ((e.makes_levels() || is_basis(e)) && !outermost)
      fail(e, e.name + "() cannot be used in arithmetic");
    check_arguments(e);
    if (e.operators.starts_with(':'))
      fail(e, "':' cannot be used in arithmetic; multiply with '*'");
    for (const Expression& operand : e.operands)
      check_arithmetic(operand, e.makes_levels() && operand.makes_levels());
  }

  void check_arguments(const Expression& e) const {
    if (const std::string problem = fault_in_arguments(e); !problem.empty()) fail(e, problem);
  }

  /// The combinations of factors that the right side of a bar stands for: a/b is a, and a:b.
  std::vector<std::vector<Expression>> expand_groups(const Expression& e) const {
    if (e.kind == Expression::Kind::column || e.makes_levels()) {
      check_arithmetic(e, /*outermost=*/true);
      return {{e}};
    }
    if (e.kind == Expression::Kind::group) return expand_groups(e.operands[0]);
    if (e.kind != Expression::Kind::chain ||
        e.operators.find_first_not_of("/:") != std::string::npos)
      fail(e, "the groups after '|' are a column, or columns joined by ':' or '/'");
    std::vector<std::vector<Expression>> all = expand_groups(e.operands[0]);
    for (std::size_t i = 0; i < e.operators.size(); ++i) {
      const std::vector<Expression> outer = all.back();
      if (e.operators[i] == ':') all.pop_back();
      for (std::vector<Expression>& inner : expand_groups(e.operands[i + 1])) {
        inner.insert(inner.begin(), outer.begin(), outer.end());
        if (inner.size() > kMaxGroupTerms) fail_on_groups(e);
        all.push_back(std::move(inner));
      }
    }
    return all;
  }

  [[noreturn]] void fail_on_groups(const Expression& e) const {
    fail(e, fmt::format("a model takes up to {} group terms and smooths", kMaxGroupTerms));
  }

  void add_group_term(const Expression& e, GroupTerm term) {
    if (result_.groups.size() == kMaxGroupTerms) fail_on_groups(e);
    result_.groups.push_back(std::move(term));
  }

  void add_groups(const Expression& bar) {
    const Expression& left = bar.operands[0];
    if (has_dot(left)) fail(left, "'.' cannot stand for effects that vary by group; name them");
    const Terms effects = Expander(call_, table_).expand_all(left);
    if (!effects.intercept && effects.terms.empty()) fail(left, "nothing here varies by group");
    for (std::vector<Expression>& factors : expand_groups(bar.operands[1]))
      add_group_term(bar, {std::move(factors), effects, bar.name == "|"});
  }

  /// Follows only what is added, so expand() can refuse an offset, (x | g) or s(x) anywhere else.
  void collect_offsets(const Expression& e) {
    if (e.is_call_of("offset")) {
      check_arithmetic(e.operands[0]);
      added_offsets_.insert(&e);
      if (offset_labels_.insert(label_of(e)).second) result_.offsets.push_back(e.operands[0]);
    } else if (e.is_group_term()) {
      added_offsets_.insert(&e);
      add_groups(e);
    } else if (e.is_call_of("s")) {
      check_arguments(e);
      check_arithmetic(e.operands[0]);
      added_offsets_.insert(&e);
      add_group_term(e, {{}, {{e}, {{0}}, {}, /*intercept=*/false, {}}, /*correlated=*/false});
    } else if (e.kind == Expression::Kind::group ||
               (e.kind == Expression::Kind::sign && e.operators == "+")) {
      collect_offsets(e.operands[0]);
    } else if (is_sum(e)) {
      for (std::size_t i = 0; i < e.operands.size(); ++i) {
        if (i == 0 || e.operators[i - 1] == '+') collect_offsets(e.operands[i]);
      }
    }
  }

  static bool is_sum(const Expression& e) {
    return e.kind == Expression::Kind::chain && (e.operators[0] == '+' || e.operators[0] == '-');
  }

  void add(TermSet& set, Term term) {
    steps_ += term.size();
    set.add(std::move(term));
    if (set.size() > kMaxDesignColumns) {
      fail(call_.predictors,
           fmt::format("the formula expands to more than {} terms", kMaxDesignColumns));
    }
    if (steps_ > kMaxExpansionSteps) {
      fail(call_.predictors,
           fmt::format("the formula takes more than {} steps to expand", kMaxExpansionSteps));
    }
  }

  void add_products(TermSet& set, const std::vector<Term>& left, const std::vector<Term>& right) {
    for (const Term& a : left) {
      for (const Term& b : right) add(set, united(a, b));
    }
  }

  void add_variable(TermSet& set, const Expression& e) {
    const auto [entry, is_new] =
        index_of_label_.try_emplace(label_of(e), static_cast<std::uint32_t>(variables_.size()));
    if (is_new) {
      check_arithmetic(e, /*outermost=*/true);
      variables_.push_back(e);
    }
    add(set, {entry->second});
  }

  /// `removing` is true under an odd number of minus signs, where 1 and 0 swap meanings.
  TermSet expand(const Expression& e, bool removing) {
    TermSet set;
    switch (e.kind) {
      case Expression::Kind::number:
        if (e.value != 0 && e.value != 1)
          fail(e, "only 0 and 1 can be terms; put arithmetic inside I()");
        result_.intercept = (e.value == 1) != removing;
        break;
      case Expression::Kind::dot:
        for (const auto& column : table_.columns) {
          if (not_in_dot_.contains(column.get())) continue;
          if (call_.grammar->dot_skips_labels && labels_rows(*column)) {
            result_.labels.push_back(column->name);
            continue;
          }
          const auto named = spelling_of_.find(column.get());
          add_variable(set, {.kind = Expression::Kind::column,
                             .offset = e.offset,
                             .name = named == spelling_of_.end() ? column->name : named->second});
        }
        break;
      case Expression::Kind::column:
      case Expression::Kind::word:
      case Expression::Kind::function:
        if (!added_offsets_.contains(&e)) {
          add_variable(set, e);
        } else if (e.is_call_of("s")) {
          add_variable(set, e.operands[0]);  // a straight line has no penalty
        }
        break;
      case Expression::Kind::group:
        return expand(e.operands[0], removing);
      case Expression::Kind::sign:
        if (e.operators == "+") return expand(e.operands[0], removing);
        if (expand(e.operands[0], !removing).size() > 0 && !has_dot(call_.predictors))
          fail_on_removal(e.operands[0], label_of(e));
        break;
      case Expression::Kind::chain:
        if (is_sum(e)) return expand_sum(e, removing);
        return e.operators == "^" ? expand_power(e, removing) : expand_product(e, removing);
    }
    return set;
  }

  /// '.' stands for whatever a table has, so a formula with it may well name a term in vain.
  static bool has_dot(const Expression& e) {
    return e.kind == Expression::Kind::dot || std::ranges::any_of(e.operands, has_dot);
  }

  [[noreturn]] void fail_on_removal(const Expression& removed, std::string_view arithmetic) const {
    fail(removed, fmt::format("'-' removes a term, and {} is not among those before it; to "
                              "subtract, write I({})",
                              label_of(removed), arithmetic));
  }

  /// Terms are sets of variables, so a variable's product with itself would be lost.
  [[noreturn]] void fail_on_square(const Expression& where, const Term& term, double power) const {
    std::string base;
    for (const std::uint32_t index : term)
      base += (base.empty() ? "" : " * ") + label_of(variables_[index]);
    const bool has_levels = std::ranges::any_of(
        term, [&](std::uint32_t index) { return is_factor(variables_[index], table_); });
    if (has_levels) fail(where, fmt::format("{} interacts with itself; name it once", base));
    const Expression& first = variables_[term[0]];
    const bool is_arithmetic = term.size() == 1 && first.is_call_of("I");
    const std::string operand =
        term.size() > 1 ? "(" + base + ")" : base.substr(is_arithmetic ? 1 : 0);
    fail(where, fmt::format("in a formula, {} times itself adds no term; for the power, write "
                            "I({}^{})",
                            base, operand, label_of(power)));
  }

  TermSet expand_sum(const Expression& sum, bool removing) {
    TermSet set = expand(sum.operands[0], removing);
    for (std::size_t i = 0; i < sum.operators.size(); ++i) {
      const bool minus = sum.operators[i] == '-';
      const Expression& operand = sum.operands[i + 1];
      std::vector<Term> terms = expand(operand, removing != minus).in_order();
      const std::size_t before = set.size();
      for (Term& term : terms) {
        if (minus) {
          set.remove(term);
        } else {
          add(set, std::move(term));
        }
      }
      if (minus && !terms.empty() && set.size() == before && !has_dot(call_.predictors))
        fail_on_removal(operand, label_of(sum.operands[i]) + " - " + label_of(operand));
    }
    return set;
  }

  /// An operand of '*', '/', ':' or '^'. With no terms it would wipe out its partner's.
  std::vector<Term> expand_operand(const Expression& e, bool removing) {
    std::vector<Term> terms = expand(e, removing).in_order();
    if (terms.empty()) fail(e, "this has no terms to interact; put arithmetic inside I()");
    return terms;
  }

  TermSet expand_product(const Expression& product, bool removing) {
    TermSet set;
    for (std::size_t i = 0; i < product.operators.size(); ++i) {
      std::vector<Term> left =
          i == 0 ? expand_operand(product.operands[0], removing) : set.in_order();
      const std::vector<Term> right = expand_operand(product.operands[i + 1], removing);
      const char op = product.operators[i];
      Term shared;
      std::ranges::set_intersection(all_variables_of(left), all_variables_of(right),
                                    std::back_inserter(shared));
      if (!shared.empty() && !has_dot(product))
        fail_on_square(product.operands[i + 1], {shared[0]}, 2);
      set = {};
      if (op != ':') add_products(set, left, {Term()});
      if (op == '*') add_products(set, right, {Term()});
      if (op == '/') left = {all_variables_of(left)};
      add_products(set, left, right);
    }
    return set;
  }

  static Term all_variables_of(const std::vector<Term>& terms) {
    std::set<std::uint32_t> all;
    for (const Term& term : terms) all.insert(term.begin(), term.end());
    return {all.begin(), all.end()};
  }

  TermSet expand_power(const Expression& power, bool removing) {
    const Expression& exponent = power.operands[1];
    if (exponent.kind != Expression::Kind::number || exponent.value < 1 ||
        exponent.value != std::floor(exponent.value)) {
      fail(exponent,
           "the order of interactions must be a whole number from 1; put arithmetic inside I()");
    }
    const std::vector<Term> base = expand_operand(power.operands[0], removing);
    if (base.size() == 1 && exponent.value > 1 && !has_dot(power))
      fail_on_square(power, base[0], exponent.value);
    // No product has more distinct factors than the base has terms.
    const auto order =
        static_cast<std::size_t>(std::min(exponent.value, static_cast<double>(base.size())));
    TermSet set;
    for (std::size_t i = 0; i < order; ++i) {
      const std::vector<Term> lower = i == 0 ? std::vector<Term>(1) : set.in_order();
      set = {};
      add_products(set, base, lower);
    }
    return set;
  }

  void keep_used_variables() {
    const std::string response = label_of(call_.response);
    std::vector<std::uint32_t> new_index(variables_.size());
    for (const std::uint32_t index : all_variables_of(result_.terms)) {
      if (label_of(variables_[index]) == response) {
        fail(variables_[index],
             fmt::format("the response {} cannot also be a predictor", in_quotes(response)));
      }
      new_index[index] = static_cast<std::uint32_t>(result_.variables.size());
      result_.variables.push_back(std::move(variables_[index]));
    }
    for (Term& term : result_.terms) {
      for (std::uint32_t& index : term) index = new_index[index];
    }
  }

  ModelCall call_;
  const TableData& table_;
  Terms result_;
  std::vector<Expression> variables_;  ///< Those of removed terms too.
  std::map<std::string, std::uint32_t> index_of_label_;
  std::set<const Expression*> added_offsets_;
  std::set<std::string> offset_labels_;
  std::set<const Column*> not_in_dot_;
  std::map<const Column*, std::string> spelling_of_;
  std::size_t steps_ = 0;
};

}  // namespace

bool Terms::has_lone_intercepts() const {
  return groups.size() == 1 && groups[0].factors.size() == 1 && groups[0].effects.terms.empty();
}

Formula::Formula(ModelCall parsed, const TableData& table)
    : call(std::move(parsed)), terms(Expander(call, table).run()) {}

std::vector<std::string> columns_in_use(const ModelCall& call, const Terms& terms) {
  std::vector<std::string> names = columns_with_other_roles(call, terms);
  for (const Expression& variable : terms.variables) collect_columns(variable, names);
  for (const GroupTerm& group : terms.groups) {
    for (const Expression& variable : group.effects.variables) collect_columns(variable, names);
  }
  return names;
}

}  // namespace cuelbo::detail
