#include "io/plain_rows.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <cstdlib>

#include "core/random.h"
#include "io/decimal_fields.h"
#include "io/scanner.h"
#include "io/table_test_helpers.h"
#include "support/vector_targets.h"

namespace foldwise::testing {
namespace {

struct DecimalResults {
  std::vector<double> values;
  std::vector<std::uint32_t> rejected;
};

DecimalResults parse_decimal_row(const Texts& fields, std::uint8_t excluded_forms = 0,
                                 char decimal_mark = '.') {
  std::string text(FieldRanges::margin_bytes, '9');
  for (const std::string& field : fields) text += field + ';';
  text.back() = '\n';
  text.append(100, '9');
  FieldRanges ranges;
  EXPECT_EQ(split_plain_rows(text, ';', FieldRanges::margin_bytes, fields.size(), 1, ranges).row_count, 1U);
  DecimalResults results{.values = std::vector<double>(fields.size())};
  parse_decimal_fields(ranges, std::vector(fields.size(), excluded_forms), decimal_mark, results.values,
                       results.rejected);
  return results;
}

void expect_values_of_strtod(const Texts& fields, std::size_t max_rejected) {
  for_each_vector_target([&] {
    const DecimalResults results = parse_decimal_row(fields);
    EXPECT_LE(results.rejected.size(), max_rejected);
    for (std::size_t i = 0; i < fields.size(); ++i) {
      if (std::ranges::binary_search(results.rejected, i)) continue;
      ASSERT_EQ(std::bit_cast<std::uint64_t>(results.values[i]),
                std::bit_cast<std::uint64_t>(std::strtod(fields[i].c_str(), nullptr)))
          << fields[i];
    }
  });
}

Texts draw_decimals(std::size_t max_digits) {
  Random random(max_digits, "decimals");
  Texts fields(3001);
  for (std::string& field : fields) {
    const std::size_t digit_count = 1 + random.draw_below(max_digits);
    for (std::size_t i = 0; i < digit_count; ++i) field += static_cast<char>('0' + random.draw_below(10));
    if (random.draw_below(8) > 0) field.insert(random.draw_below(digit_count + 1), ".");
    if (random.draw_below(2) > 0) field.insert(0, "-");
    if (random.draw_below(8) == 0) field += fmt::format("e-0{}", random.draw_below(8));
  }
  return fields;
}

TEST(DecimalFields, AcceptsAndCorrectlyRoundsUpToFifteenDigits) {
  for (const std::size_t max_digits : {7, 15}) expect_values_of_strtod(draw_decimals(max_digits), 0);
  expect_values_of_strtod({"-0", "1.5E+01", "2.e+00", "1e-22", "9007199254740991"}, 0);
}

TEST(DecimalFields, CorrectlyRoundsLongNumbersThatItAccepts) {
  expect_values_of_strtod(draw_decimals(26), 1500);
  // Midpoints of adjacent doubles, exactly or to 17 to 20 digits.
  Random random(1, "midpoints");
  Texts fields;
  for (int i = 0; i < 4000; ++i) {
    const long double low = std::ldexp(1 + random.draw_uniform(), i / 4 % 64 - 10);
    const long double high = std::nextafter(static_cast<double>(low), 1e300);
    fields.push_back(fmt::format("{:.{}g}", (low + high) / 2, 17 + i % 4));
  }
  expect_values_of_strtod(fields, fields.size());
}

TEST(DecimalFields, RejectsEveryOtherField) {
  const Texts fields = {"-",
                        ".",
                        "-.",
                        "1.2.3",
                        "1..2",
                        "1.2345678.9",
                        "--1",
                        "+1",
                        "1-",
                        "1 2",
                        "e+01",
                        ".e+01",
                        "1e+0x",
                        "1e*01",
                        "1e",
                        "1,5",
                        "NA",
                        "inf",
                        "1\u00E9",
                        "\" 1\"",
                        "1e+99",
                        "1e-23",
                        "1/2",
                        "12:30",
                        "9007199254740992",
                        "x1234567890123456789012345"};
  for_each_vector_target([&] { EXPECT_EQ(parse_decimal_row(fields).rejected.size(), fields.size()); });
}

TEST(DecimalFields, RejectsTheFormsThatAColumnExcludes) {
  using ::testing::ElementsAre;
  const Texts fields = {"0", "\"07\"", "0,5", " -3", "1e+00", "1234567890123456", "\"12\"", ""};
  for_each_vector_target([&] {
    EXPECT_THAT(parse_decimal_row(fields, 0, ',').values,
                ElementsAre(0, 7, 0.5, -3, 1, 1234567890123456, 12, ::testing::IsNan()));
    EXPECT_THAT(parse_decimal_row(fields, DecimalForms::zero_padded, ',').rejected, ElementsAre(1));
    EXPECT_THAT(parse_decimal_row(fields, DecimalForms::with_decimal_mark, ',').rejected, ElementsAre(2));
    EXPECT_THAT(parse_decimal_row(fields, DecimalForms::signed_or_long, ',').rejected, ElementsAre(3, 4, 5));
    EXPECT_EQ(parse_decimal_row(fields, DecimalForms::any, ',').rejected.size(), 7U);
  });
}

// Rows of about three fields, a few of them with misplaced quotes or no content.
std::string draw_irregular_text(char separator) {
  const Texts fields = {"a",
                        "12.5",
                        "\"b\"",
                        fmt::format("\"c{}d\"", separator),
                        std::string(70, 'e'),
                        "",
                        "\"\"",
                        " f",
                        "g\t",
                        "5'10\"",
                        "\"h\"\"i\"",
                        "\"j\nk\"",
                        " \"l\"",
                        "\"m\" ",
                        "\"",
                        " "};
  const Texts line_ends = {"\n", "\r\n", "\r"};
  Random random(1, "irregular");
  std::string text;
  while (text.size() < 30'000) {
    for (std::size_t count = random.draw_below(10) > 0 ? 3 : 1 + random.draw_below(5); count > 0; --count) {
      text += fields[random.draw_below(random.draw_below(4) > 0 ? 7 : fields.size())];
      text += count > 1 ? std::string(1, separator) : line_ends[random.draw_below(3)];
    }
  }
  return text;
}

TEST(PlainRows, HaveTheFieldsThatTheScannerReads) {
  for (const char separator : {',', '\t', ' '}) {
    const std::string text = draw_irregular_text(separator);
    for_each_vector_target([&] {
      std::size_t plain_row_count = 0;
      FieldRanges fields;
      for (FieldScanner rows(text, 0, separator); rows.get_offset() < text.size(); rows.skip_row()) {
        const RowRun split = split_plain_rows(text, separator, rows.get_offset(), 3, 4, fields);
        FieldScanner scanner(text, rows.get_offset(), separator);
        for (std::size_t field = 0; field < 3 * split.row_count; ++field) {
          ASSERT_FALSE(field % 3 == 0 && scanner.skip_blank_row());
          ASSERT_EQ(scanner.strip_field(fields.get_field(field)), scanner.read_field());
          ASSERT_EQ(scanner.has_row_ended(), field % 3 == 2);
        }
        ASSERT_EQ(scanner.get_offset(), split.end);
        plain_row_count += split.row_count;

        const RowRun counted = count_plain_rows(text, separator, rows.get_offset(), rows.get_offset() + 100);
        scanner.move_to(rows.get_offset());
        for (std::size_t row = 0; row < counted.row_count; ++row) {
          ASSERT_LT(scanner.get_offset(), rows.get_offset() + 100);
          ASSERT_FALSE(scanner.skip_blank_row());
          scanner.skip_row();
        }
        ASSERT_EQ(scanner.get_offset(), counted.end);
        ASSERT_EQ(scanner.get_line_count(), split.row_count + counted.row_count);
      }
      EXPECT_GT(plain_row_count, 100U);
    });
  }
}

TEST(PlainRows, GiveTheSameTableAsOtherRows) {
  // A trailing separator keeps a row from being plain.
  const auto make_file = [](std::string_view line_end) {
    const Texts numbers = {"1.5", "", "NA", "-999", " 2 ", "\"3.25\"", "1e5", "0.30000000000000004", "-0"};
    const Texts words = {"a", " a ", "\"b,c\"", "", "\" d\"", "\u00E9"};
    std::string text = "x,word,count,day,code,late\n";
    for (std::size_t row = 0; row < 500; ++row) {
      text += fmt::format("{},{},{},2020-01-{:02},{}{},{}{}", numbers[row % numbers.size()],
                          words[row % words.size()], row % 7, 1 + row % 28, row < 300 ? "1" : "0", row % 10,
                          row < 400 ? "0.5" : "word", line_end);
    }
    return text;
  };
  const ReadOptions options{.missing = {"-999"}};
  const Table expected = parse_test_table(make_file(",\n"), options);
  for (const std::string_view line_end : {"\n", "\r\n"}) {
    const Table table = parse_test_table(make_file(line_end), options);
    EXPECT_EQ(dump_table(table), dump_table(expected));
    EXPECT_EQ(table.lines, expected.lines);
    EXPECT_EQ(table.read_summary, expected.read_summary);
  }
}

}  // namespace
}  // namespace foldwise::testing
