#include "diagnostics/text_profile.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "diagnostics/term_frequencies.h"

namespace foldwise {
namespace {

double compute_empty_text_fraction(const SparseBlock& text, Rows rows) {
  const double count =
      std::ranges::count_if(rows, [&](Row row) { return get_sparse_row(*text.matrix, row).size() == 0; });
  return count / rows.size();
}

}  // namespace

Record TextProfile::to_record() const {
  Record record;
  record.set("terms", terms)
      .set_numbers("fractions", term_fractions)
      .set("max_other_fraction", max_other_fraction)
      .set("empty_fraction", empty_fraction);
  return record;
}

TextProfile TextProfile::load(const Record& record) {
  const std::vector<std::string>& terms = record.get_texts("terms");
  TextProfile profile{terms, record.get_numbers("fractions", terms.size()),
                      record.get_number("max_other_fraction"), record.get_number("empty_fraction")};
  const auto is_fraction = [](double value) { return value >= 0 && value <= 1; };
  Record::require_valid_field(std::ranges::all_of(profile.term_fractions, is_fraction) &&
                                  is_fraction(profile.max_other_fraction) &&
                                  is_fraction(profile.empty_fraction),
                              "fractions");
  return profile;
}

TextProfile profile_text(const SparseBlock& text, Rows rows) {
  // Rarer terms cannot fall by a reportable amount, and may identify a row.
  constexpr double min_fraction = 0.02;
  constexpr double min_row_count = 2;
  const std::vector<std::uint32_t> counts = count_rows_per_term(text, rows);
  std::vector<Row> order = make_indices(counts.size());
  const std::size_t sorted_count = std::min(order.size(), TextProfile::max_term_count + 1);
  std::ranges::partial_sort(order, order.begin() + sorted_count, {},
                            [&](Row term) { return std::pair(rows.size() - counts[term], term); });
  TextProfile profile{.empty_fraction = compute_empty_text_fraction(text, rows)};
  for (const Row term : std::span(order).first(sorted_count)) {
    const double fraction = static_cast<double>(counts[term]) / rows.size();
    if (profile.terms.size() == TextProfile::max_term_count || fraction < min_fraction ||
        counts[term] < min_row_count) {
      profile.max_other_fraction = fraction;
      break;
    }
    profile.terms.emplace_back(text.terms->get_term(term));
    profile.term_fractions.push_back(fraction);
  }
  return profile;
}

TextShift find_largest_text_shift(const TextProfile& profile, const SparseBlock& text, Rows rows) {
  std::vector<std::uint32_t> counts = count_rows_per_term(text, rows);
  const auto get_magnitude = [](const TextShift& shift) { return std::abs(shift.after - shift.before); };
  const double row_count = rows.size();
  TextShift largest;
  for (std::size_t index = 0; index < profile.terms.size(); ++index) {
    const std::optional<std::uint32_t> term = find_term_index(text, profile.terms[index]);
    const TextShift shift{profile.terms[index], profile.term_fractions[index],
                          term ? std::exchange(counts[*term], 0) / row_count : 0};
    if (get_magnitude(shift) > get_magnitude(largest)) largest = shift;
  }
  // Only the terms that the profile lacks still have a count.
  if (const auto other = std::ranges::max_element(counts);
      other != counts.end() && *other / row_count - profile.max_other_fraction > get_magnitude(largest)) {
    largest = {std::string(text.terms->get_term(other - counts.begin())), profile.max_other_fraction,
               *other / row_count, profile.max_other_fraction > 0};
  }
  // Empty texts lower the other fractions too, so they are reported as the cause.
  const TextShift empty{"", profile.empty_fraction, compute_empty_text_fraction(text, rows)};
  return get_magnitude(empty) > 0.9 * get_magnitude(largest) ? empty : largest;
}

}  // namespace foldwise
