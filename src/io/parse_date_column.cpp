#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/rows.h"
#include "core/string_format.h"
#include "io/dates.h"
#include "io/parse_column.h"

namespace foldwise {
namespace {

std::string_view get_first_field_name(DateOrder order) {
  constexpr std::array fields = {"day", "month", "year"};
  return fields[static_cast<std::size_t>(order)];
}

// The count and range of the ambiguous dates that are valid in `order`.
struct DateOrderFit {
  DateOrder order = DateOrder::day_first;
  std::size_t match_count = 0;
  double earliest = std::numeric_limits<double>::infinity();
  double latest = -std::numeric_limits<double>::infinity();

  [[nodiscard]] double get_range() const { return latest - earliest; }
};

// Empty if no date is ambiguous.
std::vector<DateOrder> find_plausible_orders(std::span<const std::optional<ParsedDate>> dates,
                                             std::span<const std::size_t> counts) {
  std::vector<DateOrderFit> fits = {
      {DateOrder::day_first}, {DateOrder::month_first}, {DateOrder::year_first}};
  bool all_dotted = true;
  for (std::size_t index = 0; index < dates.size(); ++index) {
    if (!dates[index] || dates[index]->fixed_order) continue;
    all_dotted &= dates[index]->is_dotted;
    for (DateOrderFit& fit : fits) {
      const std::optional<double> days = dates[index]->to_days(fit.order);
      if (!days) continue;
      fit.match_count += counts[index];
      fit.earliest = std::min(fit.earliest, *days);
      fit.latest = std::max(fit.latest, *days);
    }
  }
  const std::size_t max_match_count = std::ranges::max(fits, {}, &DateOrderFit::match_count).match_count;
  std::erase_if(fits, [&](const DateOrderFit& fit) {
    return fit.match_count == 0 || fit.match_count < max_match_count;
  });
  if (all_dotted && fits.size() > 1 && fits[0].order == DateOrder::day_first) {
    std::erase_if(fits, [](const DateOrderFit& fit) { return fit.order == DateOrder::month_first; });
  }
  // Nearly any 31/01/11 could be a day in 2031. Year-first is rare, so keep it only if it narrows the range.
  if (fits.size() == 2 && fits[1].order == DateOrder::year_first &&
      fits[1].get_range() >= fits[0].get_range()) {
    fits.pop_back();
  }
  std::vector<DateOrder> orders;
  orders.reserve(fits.size());
  for (const DateOrderFit& fit : fits) orders.push_back(fit.order);
  return orders;
}

std::optional<ParseResult::Ambiguity> find_ambiguity(std::span<const std::optional<ParsedDate>> dates,
                                                     std::span<const DateOrder> orders) {
  for (std::size_t index = 0; index < dates.size(); ++index) {
    if (!dates[index]) continue;
    const auto dates_differ = [&](DateOrder one, DateOrder other) {
      return dates[index]->to_days(one) != dates[index]->to_days(other);
    };
    if (std::ranges::adjacent_find(orders, dates_differ) == orders.end()) continue;
    std::vector<std::string> alternatives;
    std::vector<std::string> flags;
    for (const DateOrder order : orders) {
      flags.push_back(fmt::format("--date-order {}", get_date_order_name(order)));
      const std::optional<double> days = dates[index]->to_days(order);
      if (days && std::ranges::count(alternatives, format_date(*days)) == 0)
        alternatives.push_back(format_date(*days));
    }
    if (alternatives.size() < 2) continue;
    return {{.text_index = index,
             .cause = fmt::format("could be {}, and no other date resolves the order",
                                  format_list(alternatives, "or")),
             .hint = fmt::format("Say which with {}.", format_list(flags, "or"))}};
  }
  return std::nullopt;
}

}  // namespace

std::string describe_date_order(DateOrder order) {
  return fmt::format("dates with the {} first", get_first_field_name(order));
}

std::optional<DateOrder> get_expected_order(const ColumnDeclaration& declaration, bool is_dotted) {
  if (declaration.expected == nullptr) return std::nullopt;
  // Dotted dates have their own convention, which slash-separated training dates do not determine.
  if (is_dotted && !declaration.expected->parse.has_dotted_dates) return std::nullopt;
  return parse_date_order(declaration.expected->date_order);
}

ParseResult parse_date_column(std::span<const std::string_view> texts, std::span<const std::size_t> counts,
                              const ParseContext& parse_context) {
  ParseResult result{.values = std::vector(texts.size(), missing)};
  std::vector<std::optional<ParsedDate>> dates;
  for (std::size_t index = 0; index < texts.size(); ++index) {
    const std::optional<ParsedDate> date = counts[index] > 0 ? parse_date_fields(texts[index]) : std::nullopt;
    if (!date) continue;
    dates.resize(texts.size());  // Deferred, so that numeric columns allocate nothing.
    dates[index] = date;
    result.format.has_dotted_dates |= date->is_dotted;
    if (!date->utc_offset) continue;
    result.format.time_zone = unnamed_time_zone;
    result.utc_offsets.resize(texts.size());
    result.utc_offsets[index] = *date->utc_offset;
  }
  std::vector<DateOrder> orders = find_plausible_orders(dates, counts);
  if (!orders.empty()) {
    const std::optional<DateOrder> expected =
        get_expected_order(parse_context.declaration, result.format.has_dotted_dates);
    const auto fits_expected = [&](const std::optional<ParsedDate>& date) {
      return !date || date->fixed_order || date->to_days(*expected);
    };
    if (expected && std::ranges::all_of(dates, fits_expected)) orders = {*expected};
    if (parse_context.date_order) orders = {*parse_context.date_order};
    if (orders.size() > 1) result.ambiguity = find_ambiguity(dates, orders);
    result.date_order = orders.front();
    result.note = describe_date_order(orders.front());
  }
  const DateOrder order = orders.empty() ? DateOrder::year_first : orders.front();
  for (std::size_t index = 0; index < dates.size(); ++index) {
    if (!dates[index]) continue;
    std::optional<double> days = dates[index]->to_days(order);
    const bool fits_order = days.has_value();
    // A date in another order still shows that this is a column of dates, however many such there are.
    for (const DateOrder other : date_orders) {
      if (!days) days = dates[index]->to_days(other);
    }
    result.values[index] = days.value_or(missing);
    if (days && !fits_order && !result.ambiguity) {
      result.ambiguity = {
          .text_index = index,
          .cause = fmt::format("is not a date if the {} comes first", get_first_field_name(order)),
          .hint = "Write all dates in one order, and name it with --date-order."};
    }
  }
  return result;
}

}  // namespace foldwise
