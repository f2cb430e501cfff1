// Lists of formulas, in which every model has a design of its own, built when it is wanted.
#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "base/require.hpp"
#include "base/text.hpp"
#include "formula/variables.hpp"
#include "models/catalogue.hpp"
#include "models/regression/job_size.hpp"
#include "parallel/fingerprints.hpp"
#include "sweep/call_text.hpp"
#include "sweep/list_space.hpp"
#include "sweep/row_groups.hpp"

namespace cuelbo::detail {
namespace {

class FormulaSpace : public ListSpace {
 public:
  [[nodiscard]] std::shared_ptr<const Problem> problem(std::size_t base) const override {
    {
      const std::scoped_lock lock(mutex_);
      if (const auto known = kept_.find(base); known != kept_.end()) return known->second;
    }
    const Matched own = match(base);
    auto made = std::make_shared<const Problem>(
        is_plain_regression(own.formula) ? make_problem(specify(own), false) : Problem());
    const std::scoped_lock lock(mutex_);
    kept_numbers_ += made->footprint();
    if (kept_numbers_ <= kMostKeptNumbers) kept_.emplace(base, made);
    return made;
  }
  [[nodiscard]] bool has_room() const override {
    const std::scoped_lock lock(mutex_);
    return kept_numbers_ < kMostKeptNumbers;
  }
  [[nodiscard]] Model model(const Key& key) const override {
    const Matched own = match(key.base);
    return is_plain_regression(own.formula) ? make_regression_model(specify(own))
                                            : make_model(own.formula, own.table, own.rows);
  }
  [[nodiscard]] FirstReleasePriors compare_priors() const override {
    FirstReleasePriors first;
    for (const Key& key : first_keys()) {
      try {
        const Matched own = match(key.base);
        if (is_plain_regression(own.formula))
          first.compare(parse_model_call(call(key)), specify(own).adapted);
      } catch (const InputError&) {
        continue;  // it has no result to keep
      }
    }
    return first;
  }

 protected:
  struct Matched {
    Formula formula;
    const TableData& table;
    Rows rows;
  };

  [[nodiscard]] RegressionSpec specify(const Matched& own) const {
    return specify_regression(own.formula, own.table, own.rows,
                              repeats ? SparePriors::ignored : SparePriors::refused);
  }

 private:
  [[nodiscard]] virtual Matched match(std::size_t base) const = 0;

  /// A model is screened, refined and reported, and a small one takes as long to build as to fit.
  static constexpr Index kMostKeptNumbers = Index{1} << 23;
  mutable std::mutex mutex_;
  mutable std::map<std::size_t, std::shared_ptr<const Problem>> kept_;
  mutable Index kept_numbers_ = 0;
};

/// With the spaces around it kept. A call that cannot be read is left as it is.
std::string without_priors(std::string call) try {
  const std::string_view trimmed = trim(call);
  const std::string plain = parse_model_call(trimmed).text_without_priors;
  return call.replace(to_size(trimmed.data() - call.data()), trimmed.size(), plain);
} catch (const InputError&) {
  return call;
}

class CallSpace final : public FormulaSpace {
 public:
  CallSpace(const TableData& table, const std::vector<std::string>& calls,
            const ModelOptions& options)
      : table_(table), calls_(calls), rows_(table.rows) {
    number_models(calls.size());
    std::set<std::string> columns;
    if (std::set<std::string_view>(calls.begin(), calls.end()).size() < calls.size()) {
      findings.add(doubt::kRepeatedModels);
    }
    for (std::size_t base = 0; base < calls.size(); ++base) {
      try {
        const Formula formula(parse_model_call(calls[base]), table);
        for (std::string& name : columns_in_use(formula.call, formula.terms))
          columns.insert(std::move(name));
        set_terms(base, term_labels(formula.terms));
      } catch (const InputError&) {
        continue;  // it fails again when it is scored, and is named then
      }
    }
    rows_ = Rows(table, {columns.begin(), columns.end()}, options.drop_missing);
    if (rows_.dropped() > 0) findings.add(doubt::kDroppedRows, {{"rows", rows_.dropped()}});
  }

  [[nodiscard]] std::string call(const Key& key) const override {
    return std::string(trim(calls_[key.base]));
  }

  [[nodiscard]] Hash hash_inputs(const Respell& respell) const override {
    Hash hash = hash_table(table_);
    for (const std::string& call : calls_) {
      hash.add_text(respell(without_priors(call), table_));
      failure_of([&] { add_readings(hash, Formula(parse_model_call(call), table_), table_); });
    }
    return hash;
  }

  [[nodiscard]] Hash hash_priors() const override {
    Hash hash;
    for (const std::string& call : calls_) hash.add_text(call);
    return hash;
  }

 private:
  [[nodiscard]] Matched match(std::size_t base) const override {
    Formula formula(parse_model_call(calls_[base]), table_);
    require_fittable(formula, table_, rows_);
    return {std::move(formula), table_, rows_};
  }

  const TableData& table_;
  const std::vector<std::string>& calls_;
  Rows rows_;
};

/// The table without some columns, so that '.' leaves them out.
TableData without(const TableData& table, const std::set<const Column*>& hidden) {
  TableData rest{table.rows, {}, {}, table.origin};
  for (const auto& column : table.columns) {
    if (hidden.contains(column.get())) continue;
    rest.names.add(column->name);
    rest.columns.push_back(column);
  }
  return rest;
}

class RepeatSpace final : public FormulaSpace {
 public:
  RepeatSpace(const TableData& table, const Repeats& given, const ModelOptions& options)
      : table_(table),
        formula_(formula_of(table, given)),
        responses_(given.responses),
        by_(given.by),
        drop_missing_(options.drop_missing) {
    repeats = true;
    if (!given.by.empty()) groups_ = group_rows(table, given.by, drop_missing_);
    if (groups_.dropped > 0) findings.add(doubt::kRowsInNoGroup, {{"rows", groups_.dropped}});
    number_models(given.by.empty() ? responses_.size() : groups_.rows.size());
    if (is_regression(formula_.call)) require_whole_smooths(formula_.terms);
    labels_ = term_labels(formula_.terms);
    for (std::size_t base = 0; base < std::max(responses_.size(), groups_.rows.size()); ++base)
      set_terms(base, labels_);
    check_priors();
  }

  [[nodiscard]] Hash hash_inputs(const Respell& respell) const override {
    Hash hash = hash_table(table_);
    hash.add_text(respell(formula_.call.text_without_priors, table_)).add_text(by_);
    for (const std::string& response : responses_) hash.add_text(response);
    add_readings(hash, formula_, table_, by_);
    return hash;
  }
  [[nodiscard]] Hash hash_priors() const override { return Hash().add_text(formula_.call.text); }

  [[nodiscard]] std::string call(const Key& key) const override { return call_at(key.base).text; }
  [[nodiscard]] std::string group(const Key& key) const override {
    return by_.empty() ? "" : groups_.names[key.base];
  }

 private:
  static Formula formula_of(const TableData& table, const Repeats& given) {
    if (given.responses.empty() == given.by.empty())
      throw InputError("give either responses, or by with a column of groups");
    std::set<const Column*> others;
    for (const std::string& name : given.responses)
      others.insert(for_option("responses", [&] { return &table.column(name); }));
    if (!given.by.empty()) others.insert(for_option("by", [&] { return &table.column(given.by); }));
    std::vector<std::string> own;
    const ModelCall call = parse_model_call(given.call);
    if (!given.responses.empty() && call.response.kind != Expression::Kind::column) {
      throw InputError(
          fmt::format("each response would replace all of {}; give a plain column there",
                      in_quotes(call.response_text)));
    }
    // The others are kept from '.', unless the formula names them, perhaps to remove them.
    std::set<const Column*> hidden = others;
    collect_columns(call.predictors, own);
    collect_columns(call.response, own);
    for (const std::string& name : own) hidden.erase(&table.column(name));
    Formula formula(call, without(table, hidden));
    if (!given.responses.empty() && !is_regression(call))
      throw InputError(
          "only a regression takes responses; list other models with --models (sweep_calls)");
    own.clear();
    for (const Expression& variable : formula.terms.variables) collect_columns(variable, own);
    for (const Expression& offset : formula.terms.offsets) collect_columns(offset, own);
    for (const std::string& name : own) {
      if (!others.contains(table.find(name))) continue;
      throw InputError(fmt::format("{} is {}, so it cannot be in the formula's predictors",
                                   in_quotes(name),
                                   given.by.empty() ? "a response" : "the column of groups"));
    }
    return formula;
  }

  [[nodiscard]] ModelCall call_at(std::size_t base) const {
    ModelCall own = formula_.call;
    if (!responses_.empty()) {
      own.response = {.kind = Expression::Kind::column, .name = responses_[base]};
      own.response_text = label_of(own.response);
    }
    if (is_regression(own)) own.text = write_call(own, formula_.terms, labels_);
    return own;
  }

  [[nodiscard]] Matched match(std::size_t base) const override {
    return match(base, call_at(base));
  }

  [[nodiscard]] Matched match(std::size_t base, ModelCall call) const {
    Formula own = formula_;
    own.call = std::move(call);
    const std::vector<std::string> columns = columns_in_use(own.call, own.terms);
    Rows rows = by_.empty() ? Rows(table_, columns, drop_missing_)
                            : Rows(table_, groups_.rows[base], columns, drop_missing_);
    require_fittable(own, table_, rows);
    return {std::move(own), table_, std::move(rows)};
  }

  /// A level may be missing from some groups, so a name need only be in one.
  void check_priors() const {
    const std::vector<NamedPrior>& priors = formula_.call.priors;
    if (priors.empty() || !is_plain_regression(formula_)) return;
    std::vector<Parameter> parameters;
    std::set<std::string> seen;
    for (const Key& key : first_keys()) {
      if (priors_among(priors, parameters).size() == priors.size()) break;
      ModelCall plain = call_at(key.base);
      plain.priors.clear();
      plain.adapt_priors = false;
      try {
        RegressionSpec spec = specify(match(key.base, std::move(plain)));
        for (Parameter& parameter : spec.info.parameters) {
          if (seen.insert(parameter.name).second) parameters.push_back(std::move(parameter));
        }
      } catch (const InputError&) {
        continue;  // it fails again when it is scored, and is named then
      }
    }
    if (!parameters.empty()) require_known_priors(priors, parameters);
  }

  const TableData& table_;
  Formula formula_;
  std::vector<std::string> responses_;
  std::string by_;
  bool drop_missing_;
  std::vector<std::string> labels_;
  RowGroups groups_;
};

}  // namespace

std::unique_ptr<Space> repeat_space(const TableData& table, const Repeats& repeats,
                                    const ModelOptions& options) {
  return std::make_unique<RepeatSpace>(table, repeats, options);
}

std::unique_ptr<Space> call_space(const TableData& table, const std::vector<std::string>& calls,
                                  const ModelOptions& options) {
  return std::make_unique<CallSpace>(table, calls, options);
}

}  // namespace cuelbo::detail
