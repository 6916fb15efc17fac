#include <fmt/core.h>

#include "io/dates.h"
#include "io/level_matching.h"
#include "io/table_test_helpers.h"

namespace foldwise::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::Not;

// `row_count` lines that cycle through `lines`, with each line's number for "{0}".
std::string repeat_lines(const Texts& lines, std::size_t row_count = 60) {
  std::string text;
  for (std::size_t row = 0; row < row_count; ++row)
    text += fmt::format(fmt::runtime(lines[row % lines.size()]), 100 + row) + "\n";
  return text;
}

std::string parse_fields(const std::string& fields, const ReadOptions& options = {}) {
  return dump_table(parse_test_table("x\n" + fields, options)).substr(2);
}

TEST(ClockTimes, TimesOfDayAndDurationsAreSeconds) {
  const ReadOptions options{.separator = ';'};
  EXPECT_EQ(parse_fields("00:01\n2:05 PM\n12:00 AM\n0:00:01.250\n", options), "number[60|50700|0|1.25]");
  EXPECT_EQ(parse_fields("36:00:00\n-01:30:00\n1 day, 0:00:05\n-1 days +23:00:00\n", options),
            "number[129600|-5400|86405|-3600]");
  EXPECT_EQ(parse_test_table("x\n" + repeat_lines({"16:10", "16:10", "4:3"})).columns[0].type_error, "");
}

TEST(Periods, APeriodIsItsFirstDay) {
  for (const char* text : {"2020Q2", "2020-Q2", "2020 q2", "Q2 2020", "2020M04", "2020-04-01/2020-04-07"})
    EXPECT_EQ(parse_date(text), parse_date("2020-04-01")) << text;
  // ISO 8601's week 1 of 2020 began in 2019.
  EXPECT_EQ(parse_date("2020-W01"), parse_date("2019-12-30"));
  for (const char* text : {"2020Q5", "4711Q1", "Q1", "2020M13", "2020W00", "W1 2020"})
    EXPECT_EQ(parse_date(text), std::nullopt) << text;
}

TEST(TimeZones, AnOffsetAfterTheSampledRowsIsKept) {
  const std::string text = "x\n" + repeat_lines({"2022-03-01 00:00"}, 300) + "2022-06-01 00:00+02:00\n";
  const Column column = parse_test_table(text, {.separator = ','}).columns[0];
  EXPECT_EQ(column.format_field(300), "2022-05-31 22:00:00");
  EXPECT_EQ(column.get_local_times()[300], parse_date("2022-06-01"));
}

TEST(Codes, ZeroPaddingMakesACategoryWhereverItOccurs) {
  EXPECT_EQ(parse_fields("00501\n10001\n"), "text[00501|10001]");
  EXPECT_EQ(parse_test_table("x\n" + repeat_lines({"90{0}"}, 300) + "00501\n").columns[0].format_field(300),
            "00501");
  EXPECT_EQ(parse_fields("0\n07.5\n10\n"), "number[0|7.5|10]");
  EXPECT_EQ(parse_test_table("x\n" + repeat_lines({"{0}", "7"}) + "05\n").columns[0].kind,
            ColumnKind::number);
  EXPECT_EQ(parse_fields("007\n012\n", {.roles = {{"x", Role::value}}}), "number[7|12]");
}

TEST(Codes, ARoleMayNameColumnsByCaseByPositionOrInAList) {
  for (const char* reference : {"b", "B", "2", "a, b"}) {
    const Table table = parse_test_table(",a,b\n,1,1.1\n,2,1.10\n", {.roles = {{reference, Role::text}}});
    EXPECT_THAT(table.get_column("b").levels, ElementsAre("1.1", "1.10")) << reference;
  }
}

TEST(Codes, ALateLabelThatIsNoPlainIntegerKeepsItsText) {
  for (const std::string label : {"1e2", "100.0", "NA", "0100"}) {
    const Table table =
        parse_test_table("x\n" + repeat_lines({"100"}, 300) + label + "\n", {.roles = {{"x", Role::text}}});
    EXPECT_THAT(table.columns[0].levels, ::testing::UnorderedElementsAre("100", label));
  }
}

TEST(Levels, OnlyWhatExportsChangeIsIgnored) {
  const Texts known = {"007", "1.1", "2,5", "True", "caf\u00E9", "042", "0042"};
  const Texts levels = {"7", "07", "1.10", "2.5", "1", " cafe\u0301", "42", "0042"};
  EXPECT_THAT(match_levels(known, levels, {}),
              ElementsAre(0, unmatched_level, unmatched_level, 2, 3, 4, ambiguous_level, 6));
  EXPECT_THAT(match_levels(known, Texts{"07", "1.10"}, {.compares_values = true}), ElementsAre(0, 1));
}

TEST(Header, AFirstRowOfTextIsDataIfAnyColumnRepeatsIt) {
  const std::string rows = repeat_lines({"Ann{0},Town{0},Street{0},yes", "Bo{0},City{0},Road{0},no"});
  EXPECT_EQ(parse_test_table(rows).get_row_count(), 60);
  EXPECT_THAT(get_column_names(parse_test_table("name,town,street,yes\n" + rows)),
              ElementsAre("name", "town", "street", "yes"));
}

TEST(Header, ANumberMayBeANameAmongNamesOfCategories) {
  const Table table = parse_test_table("colour,size,2020\n" + repeat_lines({"red,big,{0}", "blue,small,7"}));
  EXPECT_THAT(get_column_names(table), ElementsAre("colour", "size", "2020"));
}

TEST(Header, AnUncertainHeaderNamesTheFlag) {
  const Table table = parse_test_table("Ann,Oslo\nBo,Rome\nCy,Bern\n");
  EXPECT_THAT(table.read_summary, has_substrings("--no-header"));
  EXPECT_THAT([&] { (void)table.get_column_index("city"); },
              ::testing::ThrowsMessage<InputError>(has_substrings("--no-header")));
  EXPECT_THAT(parse_test_table("name,ok\n" + repeat_lines({"Ann{0},yes", "Bo{0},no"})).read_summary,
              Not(has_substrings("--no-header")));
}

TEST(Header, ASurveysFurtherHeaderRowsAreSkipped) {
  const std::string rows = repeat_lines({"{0},Yes,Often,Tea", "{0},No,Never,"});
  for (const std::string subheader :
       {",Response,Response,Tea\n", "Response ID,Do you smoke?,How often?,Drink\n{a},{b},{c},{d}\n"}) {
    const std::string text = fmt::format("id,smokes,sport,drink\n{}{}", subheader, rows);
    EXPECT_EQ(parse_test_table(text).get_row_count(), 60) << subheader;
    EXPECT_THAT(parse_test_table(text).read_summary, has_substrings("Skipped", "line 2"));
    EXPECT_GT(parse_test_table(text, {.header = true}).get_row_count(), 60);
  }
  for (const char* row : {"7,Maybe,Seldom,\n", ",Maybe,Often,\n", ",,,Tea\n"})
    EXPECT_EQ(parse_test_table("id,smokes,sport,drink\n" + (row + rows)).get_row_count(), 61) << row;
}

TEST(EmptyRecords, AreListedOrKeptAcrossChunks) {
  const std::string text = "a,b\n" + repeat_lines({"{0},x", ",", "{0},y"}, 300'000);
  const Table table = parse_test_table(text);
  EXPECT_EQ(table.empty_records.size(), 100'000);
  const Table records = parse_test_table(text, {.keeps_empty_records = true});
  ASSERT_EQ(records.get_row_count(), 300'000);
  for (std::size_t row = 0; row < table.get_row_count(); ++row) {
    const std::size_t record = get_record_index(table.empty_records, row);
    ASSERT_EQ(table.columns[0].numbers[row], 100 + record);
    ASSERT_EQ(records.columns[0].numbers[record], 100 + record);
    ASSERT_EQ(records.lines[record], record + 2);
  }
}

}  // namespace
}  // namespace foldwise::testing
