#include "io/dates.h"
#include "io/numbers.h"
#include "io/table_test_helpers.h"

namespace foldwise::testing {
namespace {

using ::testing::ElementsAre;

// The fields as column "x" of a table, from line 2 on.
Table make_column_table(const Texts& fields, const ReadOptions& options = {}, char separator = ',') {
  std::string text = std::string("x") + separator + "y\n";
  for (const std::string& field : fields) text += "\"" + field + "\"" + separator + "1\n";
  Table table = parse_test_table(text, options);
  table.columns.pop_back();
  return table;
}

std::string format_typed_column(const Texts& fields, const ReadOptions& options = {}, char separator = ',') {
  return dump_table(make_column_table(fields, options, separator)).substr(2);
}

std::string get_type_error(const Texts& fields, char separator = ',') {
  return make_column_table(fields, {}, separator).columns[0].type_error;
}

// More fields than the reader samples to plan its first pass.
Texts make_fields_ending_with(const std::string& repeated, const std::string& last) {
  Texts fields(500, repeated);
  fields.push_back(last);
  return fields;
}

TEST(Missing, TheDefaultTokensAreMissingInAnyColumn) {
  for (const char* token : {"", "NA", "N/A", "n/a", "?", "null", "NULL", "NaN", "#N/A", " NA "}) {
    EXPECT_EQ(format_typed_column({"1", token}), "number[1|]");
    EXPECT_EQ(format_typed_column({"a", token}), "text[a|]");
    EXPECT_EQ(format_typed_column({"2020-01-31", token}), "date[2020-01-31|]");
  }
  EXPECT_EQ(format_typed_column({"NA", ""}), "number[|]");
}

TEST(Missing, NoneIsMissingOnlyAmongNumbers) {
  EXPECT_EQ(format_typed_column({"1", "None", "."}), "number[1||]");
  EXPECT_EQ(format_typed_column({"Brick", "None", "Na"}), "text[Brick|None|Na]");
}

TEST(Missing, TheUserCanAddTokens) {
  const ReadOptions options{.missing = {"-999", "unknown", "9999-12-31"}};
  EXPECT_EQ(format_typed_column({"1", "-999", "-999.0", "unknown"}, options), "number[1|||]");
  EXPECT_EQ(format_typed_column({"$1", "-999.0"}, options), "number[1|]");
  EXPECT_EQ(format_typed_column({"a", "unknown"}, options), "text[a|]");
  EXPECT_EQ(format_typed_column({"2020-01-31", "9999-12-31"}, options), "date[2020-01-31|]");
}

TEST(Numbers, PlainNumbersAreFiniteAndNothingElse) {
  EXPECT_EQ(parse_number("-0.5"), -0.5);
  EXPECT_EQ(parse_number("+1e-3"), 0.001);
  for (const char* text : {"", "-", "--1", "1 ", "1,000", "12%", "inf", "nan", "1e999", "0x10"}) {
    EXPECT_EQ(parse_number(text), std::nullopt) << text;
  }
}

TEST(Numbers, MarksSignsAndUnitsAreUnderstood) {
  EXPECT_EQ(format_typed_column({"1,234.5", "12,34,567", "1'234", "1 234", "+3", ".5"}),
            "number[1234.5|1234567|1234|1234|3|0.5]");
  EXPECT_EQ(format_typed_column({"1.234,5", "1\u00A0234,5", "0,5", "1.234"}),
            "number[1234.5|1234.5|0.5|1234]");
  EXPECT_EQ(format_typed_column({"$1,200", "-$3", "$-4", "($5.50)", "$ (6)", "7"}),
            "number[1200|-3|-4|-5.5|-6|7]");
  EXPECT_EQ(format_typed_column({"1,5 €", "2€"}), "number[1.5|2]");
  EXPECT_EQ(format_typed_column({"12%", "0.5 %", "0"}), "number[12|0.5|0]");
  EXPECT_EQ(format_typed_column({"70 kg", "81.5 kg"}), "number[70|81.5]");
  EXPECT_EQ(format_typed_column({"\u22122", "3-", "1e300"}), "number[-2|-3|1e+300]");
  EXPECT_EQ(format_typed_column({"1st", "2nd", "3rd"}), "text[1st|2nd|3rd]");
}

TEST(Numbers, AmountsInDifferentUnitsAreNotMixed) {
  EXPECT_THAT(get_type_error({"$1", "$2", "€3"}), has_substrings("line 4", "€3"));
  EXPECT_THAT(get_type_error({"10%", "20%", "0.3"}), has_substrings("line 4", "0.3"));
  EXPECT_THAT(get_type_error({"1.5", "2.5", "3,5"}), has_substrings("line 4", "3,5"));
}

TEST(Numbers, OtherColumnsResolveTheDecimalMark) {
  EXPECT_THAT(format_fields(parse_test_table("a;b\n1.234;0,5\n987;2\n").columns[0]),
              ElementsAre("1234", "987"));
  EXPECT_THAT(format_fields(parse_test_table("a;b\n1.234;0.5\n987;2\n").columns[0]),
              ElementsAre("1.234", "987"));
  EXPECT_THAT(format_fields(parse_test_table("a\tb\n1,234\t0,5\n987\t2\n").columns[0]),
              ElementsAre("1.234", "987"));
  EXPECT_EQ(format_typed_column({"1,234", "987"}), "number[1234|987]");
}

TEST(Numbers, AnAmbiguousDecimalMarkIsATypeError) {
  EXPECT_THAT(get_type_error({"987", "1,234"}, '\t'),
              has_substrings("t.csv, line 3", "1234 or 1.234", "--decimal"));
  EXPECT_THAT(get_type_error({"987", "1.234"}, ';'), has_substrings("line 3", "--decimal"));
  EXPECT_EQ(format_typed_column({"1.234"}, {.decimal = ','}, ';'), "number[1234]");
  EXPECT_EQ(format_typed_column({"1.234"}, {.decimal = '.'}, ';'), "number[1.234]");
}

TEST(Numbers, OneTypoDoesNotScaleAColumnByAThousand) {
  EXPECT_THAT(parse_test_table("a;b\n1.234;0.5\n2.345;1\n3,5;2\n").columns[0].type_error,
              has_substrings("line 4", "3,5"));
  EXPECT_THAT(parse_test_table("a,b\n1.234,1\n2.345,1\n3.456,1\n\"3,5\",2\n").columns[0].type_error,
              has_substrings("line 5", "3,5"));
  EXPECT_THAT(parse_test_table("a,b\n1.234,1\n2.345,1\n\"1 003,5\",2\n").columns[0].type_error,
              has_substrings("line 4", "1 003,5"));
}

TEST(Numbers, OneNumberWithTwoPointsShowsThatPointsMarkThousands) {
  for (const char separator : {';', ',', '\t'}) {
    EXPECT_EQ(format_typed_column({"210.200", "393.100", "1.002.600", "906.600"}, {}, separator),
              "number[210200|393100|1002600|906600]");
  }
}

TEST(Numbers, AWordAmongNumbersIsATypeErrorThatNamesTheField) {
  EXPECT_EQ(
      get_type_error({"1", "2", "about 3", "4"}),
      "t.csv, line 4: \"about 3\" in column \"x\" is not a number, unlike 3 other cells. Correct it, or use "
      "--missing \"about 3\" to read it as missing, --categorical \"x\" or --drop \"x\".");
  EXPECT_THAT(get_type_error(make_fields_ending_with("1.50", "#DIV/0!")),
              has_substrings("line 502", "#DIV/0!"));
  EXPECT_EQ(format_typed_column({"1.50", "007", "x"}), "type_error[1.50|007|x]");
}

TEST(Numbers, AnInfiniteNumberIsATypeError) {
  for (const char* field : {"inf", "-Infinity", "1e999"}) {
    EXPECT_THAT(get_type_error({"1", field}), has_substrings("line 3", "not a finite number"));
  }
}

TEST(Categories, CodesOfWhichSomeAreDigitsAreTextAndReported) {
  const Table table = make_column_table({"101", "102", "103", "104", "105", "A 1", "B 2", "C 3", "D 4"});
  EXPECT_EQ(table.columns[0].kind, ColumnKind::category);
  EXPECT_EQ(table.columns[0].type_error, "");
  EXPECT_THAT(table.read_summary, has_substrings("mix of numbers and words", "\"x\""));
}

TEST(Categories, IdentifiersThatADoubleWouldMergeStayDistinct) {
  EXPECT_EQ(format_typed_column({"9007199254740992", "9007199254740993"}),
            "text[9007199254740992|9007199254740993]");
}

TEST(Categories, EquivalentTextsAreMerged) {
  EXPECT_EQ(format_typed_column({"TRUE", "false", "True", "FALSE"}), "text[TRUE|false|TRUE|false]");
  EXPECT_THAT(make_column_table({"caf\u00E9", "cafe\u0301", " caf\u00E9"}).columns[0].levels,
              ElementsAre("caf\u00E9"));
}

TEST(Categories, SimilarLevelsStayDistinct) {
  for (const std::string other : {"yes", "Yes.", "\uFF39es"})
    EXPECT_EQ(make_column_table({"Yes", "No", other}).columns[0].levels.size(), 3);
}

TEST(Dates, TheCommonFormatsGiveTheSameDay) {
  constexpr double days = 42 * 365 + 10 + 31 + 29 + 29;  // Ten leap days lie between 1970 and 2012.
  for (const char* text : {"2012-03-30", "2012/3/30", "2012.03.30", "30/03/2012", "3/30/2012", "3/30/12",
                           "30.03.2012", "30-03-2012", "30 Mar 2012", "30-MAR-12", "30Mar2012",
                           "March 30th, 2012", "Fri, 30 Mar 2012", "2012-Mar-30", "2012-03-30T00:00:00Z"}) {
    EXPECT_EQ(parse_date(text), days) << text;
    EXPECT_EQ(format_typed_column({text}), "date[2012-03-30]") << text;
  }
  EXPECT_EQ(format_typed_column({"2012-03", "Apr 2012", "05/2012"}),
            "date[2012-03-01|2012-04-01|2012-05-01]");
  EXPECT_EQ(format_typed_column({"12/31/69", "12/31/68"}), "date[1969-12-31|2068-12-31]");
}

// A weekday prefix bypasses the fixed-width fast path.
TEST(Dates, FixedWidthsAreReadLikeAnyOthers) {
  EXPECT_EQ(parse_date("1970-01-02 06:00:00"), 1.25);
  for (const std::string day :
       {"2012-02-29", "2011-02-29", "2012-13-01", "30/03/2012", "03/30/2012", "03/04/2012"}) {
    for (const char* time :
         {"", "T23:59:59", " 24:00:00", " 12:60:00", " 12:00:60", "_12:00:00", " 01:02:03 PM", "1"})
      EXPECT_EQ(parse_date(day + time), parse_date("Fri " + day + time)) << day << time;
  }
}

TEST(Dates, ALateFieldResolvesOrInvalidatesTheOrder) {
  const auto format_first_date = [](const Texts& fields, const ReadOptions& options = {}) {
    const Column column = make_column_table(fields, options).columns[0];
    return column.type_error.empty() ? column.format_field(0) + " " + column.date_order : "type_error";
  };
  EXPECT_EQ(format_first_date(make_fields_ending_with("03/04/2005", "13/04/2005")), "2005-04-03 dmy");
  EXPECT_EQ(format_first_date(make_fields_ending_with("03/04/2005", "04/13/2005")), "2005-03-04 mdy");
  EXPECT_EQ(format_first_date(make_fields_ending_with("2005-04-03", "04/13/2005")), "2005-04-03 mdy");
  EXPECT_EQ(format_first_date(make_fields_ending_with("03/04/2005", "05/04/2005"), {.date_order = "mdy"}),
            "2005-03-04 mdy");
  EXPECT_EQ(format_first_date(make_fields_ending_with("03/04/2005", "13/04/2005"), {.date_order = "mdy"}),
            "type_error");
  for (const char* last : {"04/13/2005", "31/04/2005", "soon", "12"})
    EXPECT_EQ(format_first_date(make_fields_ending_with("13/04/2005", last)), "type_error") << last;
}

TEST(Dates, ASpreadsheetsSerialDatesAreReported) {
  const Table table = parse_test_table("Start date,day,salary\n,1,40998\n40998,2,40999\n41000,3,41000\n");
  EXPECT_EQ(table.columns[0].numbers[1], 40998);
  EXPECT_THAT(table.read_summary,
              has_substrings("\"Start date\" is read as numbers. If 40998 is a spreadsheet's 2012-03-30"));
  EXPECT_THAT(table.read_summary, ::testing::Not(::testing::ContainsRegex("day\"|salary")));
}

TEST(Dates, TimesAreHeldInUtc) {
  for (const char* text :
       {"2012-03-30 14:05", "2012-03-30T14:05:00.000", "3/30/2012 2:05 PM", "2012-03-30 14:05:00 UTC",
        "2012-03-30T19:35:00+05:30", "2012-03-30 09:05:00 -0500", "2012-03-30T15:05+01"}) {
    EXPECT_EQ(format_typed_column({text}), "date[2012-03-30 14:05:00]") << text;
  }
  EXPECT_EQ(parse_date("1970-01-01 12:00 AM"), 0);
  EXPECT_EQ(parse_date("1970-01-01 12:00 PM"), 0.5);
}

TEST(Dates, AFlagMustBeAValidUnambiguousDate) {
  for (const char* text : {"", "2012", "03/04/2005", "2011-02-29", "2012-13-01", "2012-03-30x",
                           "2012-03-30 25:00", "1.2.10", "2012-03/30", "20120-03-30"}) {
    EXPECT_EQ(parse_date(text), std::nullopt) << text;
  }
}

TEST(Dates, OneFieldResolvesTheOrderForItsColumn) {
  EXPECT_EQ(format_typed_column({"03/04/2005", "13/04/2005"}), "date[2005-04-03|2005-04-13]");
  EXPECT_EQ(format_typed_column({"03/04/05", "03/14/05"}), "date[2005-03-04|2005-03-14]");
  EXPECT_EQ(format_typed_column({"03/04/05", "23/04/05"}), "date[2005-04-03|2005-04-23]");
  EXPECT_EQ(format_typed_column({"99/04/05", "01/04/05"}), "date[1999-04-05|2001-04-05]");
  EXPECT_EQ(format_typed_column({"03.04.2005"}), "date[2005-04-03]");
  EXPECT_EQ(
      make_column_table(make_fields_ending_with("2020-01-01", "31/01/2020")).columns[0].format_field(500),
      "2020-01-31");
}

TEST(Dates, AnAmbiguousOrderIsATypeError) {
  EXPECT_THAT(
      get_type_error({"01/01/2005", "03/04/2005"}),
      has_substrings("t.csv, line 3", "2005-04-03 or 2005-03-04", "--date-order dmy or --date-order mdy"));
  EXPECT_THAT(get_type_error({"15-04-01", "15-04-20"}), has_substrings("line 2", "--date-order ymd"));
  EXPECT_EQ(format_typed_column({"03/04/05"}, {.date_order = "dmy"}), "date[2005-04-03]");
  EXPECT_EQ(format_typed_column({"03/04/05"}, {.date_order = "mdy"}), "date[2005-03-04]");
  EXPECT_EQ(format_typed_column({"03/04/05"}, {.date_order = "ymd"}), "date[2003-04-05]");
}

TEST(Dates, AnImpossibleDayIsATypeError) {
  EXPECT_THAT(get_type_error({"2011-02-27", "2011-02-28", "2011-02-29"}),
              has_substrings("line 4", "not a date"));
  EXPECT_THAT(get_type_error({"13/01/2011", "14/01/2011", "01/15/2011"}),
              has_substrings("line 4", "not a date"));
}

TEST(Dates, DatesOfTwoOrdersAreATypeErrorEvenInEqualFractions) {
  EXPECT_THAT(get_type_error({"13/01/2011", "14/01/2011", "15/01/2011", "16/01/2011", "01/13/2011",
                              "01/14/2011", "01/15/2011", "01/16/2011"}),
              has_substrings("line 6", "not a date"));
  EXPECT_THAT(make_column_table({"01/13/2011", "01/14/2011"}, {.date_order = "dmy"}).columns[0].type_error,
              has_substrings("line 2", "--date-order"));
}

}  // namespace
}  // namespace foldwise::testing
