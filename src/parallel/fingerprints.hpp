// Hashes of a job's inputs, by which processes and checkpoints know that it is the same job.
#pragma once

#include "base/records.hpp"
#include "data/table_data.hpp"
#include "models/regression/target.hpp"

namespace cuelbo::detail {

Hash hash_table(const TableData& table);

/// What a formula makes of its columns that hash_table does not show, such as the days of dates.
/// It adds nothing for plain numbers and levels. `groups` may name a column whose levels split the
/// rows.
void add_readings(Hash& hash, const Formula& formula, const TableData& table,
                  const std::string& groups = {});

/// All that can be known of a model without running it.
inline void add_description(Hash& hash, const Model& model, const ModelInfo& info) {
  hash.add_text(info.call).add(info.observations.fingerprint).add_all(model.tuned());
  for (const Parameter& parameter : info.parameters)
    hash.add_text(parameter.name).add_text(parameter.prior);
  const Regression* r = regression_of(model);
  if (r == nullptr) return;
  // The same numbers give the same hash, however they are kept.
  hash.add(to_size(r->rows * r->features) * sizeof(double));
  const auto add_numbers = [&](std::span<const double> numbers) {
    for (const double number : numbers) hash.add_number(number);
  };
  r->coded.empty() ? add_numbers(r->design) : r->coded.for_each_band(add_numbers);
  hash.add_all(r->shift).add_all(r->observed).add_all(r->prior_mean).add_all(r->prior_sd);
}
inline void add_description(Hash& hash, const Model& model) {
  add_description(hash, model, model.info());
}

}  // namespace cuelbo::detail
