// Parses decimal fields to correctly rounded doubles, one field in each SIMD lane.
//
// A field's digits form an integer m, and its value is m / 10^s. For s from 0 to 22 the divisor is an exact
// double, so below m = 2^53 one division rounds correctly. A larger m is held as the sum of two doubles, and
// the division's exact remainder corrects the quotient. The rare value too near a tie for that is rejected.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "io/plain_rows.h"

namespace foldwise {

// Bit flags for the forms that a column may exclude.
struct DecimalForms {
  // Unsigned, and starting as "007" does.
  static constexpr std::uint8_t zero_padded = 1;
  static constexpr std::uint8_t with_decimal_mark = 2;
  // With a sign, an exponent or more than max_exact_digits characters.
  static constexpr std::uint8_t signed_or_long = 4;
  static constexpr std::uint8_t any = 8;
};

// Parses the first `values.size()` of `fields`. An empty field is NaN. Accepted are an optional minus sign,
// up to 20 significant digits with an optional `decimal_mark`, and an optional exponent such as "e-05", in
// quotes or after one space, for magnitudes below 2^53. `excluded_forms` has DecimalForms for each field.
//
// `rejected` receives the indices of all other fields and of a few acceptable ones, whose values are
// undefined.
void parse_decimal_fields(const FieldRanges& fields, std::span<const std::uint8_t> excluded_forms,
                          char decimal_mark, std::span<double> values, std::vector<std::uint32_t>& rejected);

}  // namespace foldwise
