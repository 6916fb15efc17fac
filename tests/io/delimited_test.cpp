#include <fmt/core.h>
#include <zlib.h>

#include "io/bytes.h"
#include "io/limits.h"
#include "io/table_test_helpers.h"
#include "support/files.h"
#include "support/threads.h"

namespace foldwise::testing {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;

constexpr std::string_view clean_file = "age,pain,peak\n63,mild,2.5\n67,none,\n41,mild,-1\n";
constexpr std::string_view clean_table =
    "age:number[63|67|41] pain:text[mild|none|mild] peak:number[2.5||-1]";

std::string compress_gzip(std::string_view text) {
  const TemporaryDirectory directory;
  gzFile file = gzopen(directory.get_path("t.gz").c_str(), "wb");
  gzwrite(file, text.data(), text.size());
  gzclose(file);
  return std::string(load_bytes(directory.get_path("t.gz"), "t.gz").view);
}

TEST(Delimited, EveryWayOfSavingATableGivesTheSameTable) {
  const Texts files = {
      std::string(clean_file),
      "age;pain;peak\n63;mild;2.5\n67;none;\n41;mild;-1\n",
      "age;pain;peak\n63;mild;2,5\n67;none;\n41;mild;-1\n",
      "age,pain,peak\n63,mild,\"2,5\"\n67,none,\n41,mild,-1\n",
      "age\tpain\tpeak\n63\tmild\t2.5\n67\tnone\t\n41\tmild\t-1\n",
      "age|pain|peak\n63|mild|2.5\n67|none|\n41|mild|-1\n",
      " age  pain peak\n  63  mild  2.5 \n  67\tnone   NA\n  41 \"mild\" -1\n",
      "age pain peak\n63 mild 2,5\n67 none ?\n41 mild -1\n",
      "age,pain,peak\r\n63,mild,2.5\r\n67,none,\r\n41,mild,-1\r\n",
      "age,pain,peak\r63,mild,2.5\r67,none,\r41,mild,-1",
      "age,pain,peak\r\n63,mild,2.5\n67,none,\r41,mild,-1",
      "\xEF\xBB\xBF" + std::string(clean_file),
      R"("age","pain","peak"
"63","mild","2.5"
"67","none",""
"41","mild","-1"
"","","")",
      "age , pain, peak \n 63 , \"mild\" ,\t2.5\n67,\u00A0none , \n41, mild\0\0, -1 \n"s,
      "\n\nage,pain,peak\n\n63,mild,2.5\n   \n67,none,\n,,\n41,mild,-1\n,,\n\n",
      "age,pain,peak,\n63,mild,2.5,\n67,none,,\n41,mild,-1,\n",
      "age,pain,peak\n63,mild,2.5,\n67,none,,\n41,mild,-1,\n",
      "age,pain,peak,\n63,mild,2.5\n67,none,\n41,mild,-1\n",
      ",age,pain,peak\n,63,mild,2.5\n,67,none,\n,41,mild,-1\n",
      "Heart study\n\n" + std::string(clean_file),
      "Heart study, March\n" + std::string(clean_file),
      "Heart study,,\n,,\n" + std::string(clean_file),
      "# Exported: 2024-01-31 10:00\n# Source: clinic, ward 3\n" + std::string(clean_file),
      "sep=,\n" + std::string(clean_file),
      ",Findings,\n" + std::string(clean_file),
      "age,pain,peak\nyears,,(mm)\n63,mild,2.5\n67,none,\n41,mild,-1\n",
      std::string(clean_file) + "Total,,1.5\n",
      compress_gzip(clean_file),
      compress_gzip(clean_file.substr(0, 20)) + compress_gzip(clean_file.substr(20)),
  };
  for (const std::string& file : files)
    EXPECT_EQ(get_read_error(file), "read as " + std::string(clean_table)) << file;
}

TEST(Delimited, QuotesKeepSeparatorsQuotesAndLineBreaks) {
  const Table table = parse_test_table(
      "note,n\r\n\"a, b\",1\r\n\"say \"\"hi\"\"\",2\r\n\"two\r\nlines\",3\r\n\r\n5'10\",4\r\n\"big\" box,5");
  EXPECT_THAT(format_fields(table.columns[0]),
              ElementsAre("a, b", "say \"hi\"", "two\nlines", "5'10\"", "\"big\" box"));
  EXPECT_THAT(table.lines, ElementsAre(2, 3, 4, 7, 8));
}

TEST(Delimited, SpacesAndSemicolonsInsideFieldsDoNotSeparate) {
  EXPECT_EQ(dump_table(parse_test_table("city,tags\nNew York,a;b\nSan Jose,c;d\n")),
            "city:text[New York|San Jose] tags:text[a;b|c;d]");
  EXPECT_EQ(dump_table(parse_test_table("1,5;2,5\n3,5;4,5\n")),
            "column 1:number[1.5|3.5] column 2:number[2.5|4.5]");
  EXPECT_EQ(dump_table(parse_test_table("x\n1\n2\n")), "x:number[1|2]");
}

TEST(Delimited, AFirstRowLikeTheRestIsData) {
  const Table table = parse_test_table("39, State-gov, <=50K\n50, Private, >50K\n");
  EXPECT_THAT(get_column_names(table), ElementsAre("column 1", "column 2", "column 3"));
  EXPECT_TRUE(table.columns[0].is_unnamed);
  EXPECT_THAT(table.read_summary, has_substrings("no header", "--header"));
  EXPECT_EQ(parse_test_table("p,x,s\ne,x,s\np,b,y\n").get_row_count(), 3);
  EXPECT_EQ(parse_test_table("1,,,\n2,3,4,5\n6,7,8,9\n").get_row_count(), 3);
  EXPECT_THAT(parse_test_table("Survey,,,\nbob,3,4,5\ncy,7,8,9\n").read_summary,
              has_substrings("no header: 2 rows", "Skipped 1 line"));
}

TEST(Delimited, NumbersThatNameColumnsAreAHeader) {
  EXPECT_THAT(get_column_names(parse_test_table("0,1,2\n5,3,9\n4,4,1\n")), ElementsAre("0", "1", "2"));
  EXPECT_THAT(get_column_names(parse_test_table("land,2019,2021\nChad,3,9\nPeru,4,1\n")),
              ElementsAre("land", "2019", "2021"));
  EXPECT_THAT(get_column_names(parse_test_table("7,2,label\n5,3,1\n4,4,0\n")),
              ElementsAre("7", "2", "label"));
  EXPECT_THAT(get_column_names(parse_test_table("colour,size\nred,big\nred,small\n")),
              ElementsAre("colour", "size"));
}

TEST(Delimited, OptionsOverruleWhatTheFileSuggests) {
  EXPECT_EQ(dump_table(parse_test_table("7,3\n1,2\n", {.header = true})), "7:number[1] 3:number[2]");
  EXPECT_EQ(parse_test_table("a,b\nc,d\n", {.header = false}).get_row_count(), 2);
  EXPECT_EQ(dump_table(parse_test_table("a:b,c\n1:x,y\n", {.separator = ':'})), "a:number[1] b,c:text[x,y]");
  EXPECT_THAT(get_read_error(clean_file, {.separator = '"'}), has_substrings("--separator", "quote"));
  EXPECT_THAT(get_read_error(clean_file, {.decimal = ';'}), has_substrings("--decimal", "comma"));
  EXPECT_THAT(get_read_error(clean_file, {.date_order = "ydm"}), has_substrings("--date-order", "dmy"));
  EXPECT_THAT(get_read_error(clean_file, {.sheet = "1"}), has_substrings("--sheet", "not a workbook"));
}

TEST(Delimited, RowNamesWithoutAHeaderFieldGetAColumn) {
  EXPECT_EQ(dump_table(parse_test_table("\"x\" \"y\"\n\"a\" 1 2\n\"b\" 3 4\n")),
            "column 1:text[a|b] x:number[1|3] y:number[2|4]");
}

TEST(Delimited, NamesEndUpUniqueAndExplicitOnesTakePrecedence) {
  EXPECT_THAT(get_column_names(parse_test_table("a,,a,a (2),column 2,\"two\nlines\"\n1,2,3,4,5,6\n")),
              ElementsAre("a", "column 2 (2)", "a (3)", "a (2)", "column 2", "two lines"));
}

TEST(Delimited, TotalIsKeptWhereItIsAValueOfItsColumn) {
  EXPECT_EQ(parse_test_table("part,n\nTotal,1\nMen,2\nTotal,3\n").get_row_count(), 3);
}

TEST(Delimited, ARowOfUnitsIsSkippedOnlyIfItCannotBeData) {
  const auto parse_with_row = [](const std::string& row) {
    return parse_test_table("a,b,c,d\n" + row + "\n1.5,2,3,x\n4,5,6,y\n");
  };
  const Table table = parse_with_row("kg,%,,Which kind?");
  EXPECT_THAT(table.read_summary, has_substrings("Skipped the units or descriptions on line 2."));
  EXPECT_THAT(table.lines, ElementsAre(3, 4));
  for (const char* row : {"kg,,,", "low,low,7,z", "low,low,low,x", "NA,?,,z", ",5more,more,z"})
    EXPECT_EQ(parse_with_row(row).get_row_count(), 3) << row;
}

TEST(Delimited, WordsAboveWholeNumbersAreUnitsOnlyIfThoseAreTooManyToBeCodes) {
  std::string text = "a,b\nyears,kg\n";
  for (int value = 1; value <= 10; ++value) text += std::to_string(value) + ",2\n";
  EXPECT_EQ(parse_test_table(text).lines.front(), 2);
  EXPECT_EQ(parse_test_table(text + "11,2\n").lines.front(), 3);
  EXPECT_EQ(parse_test_table(text + "11,2\nA12,2\n").lines.front(), 2);
}

TEST(Delimited, ARaggedRowIsRejectedByLine) {
  EXPECT_THAT(get_read_error("a,b,c\n1,2,3\n\n4,5\n6,7,8\n"),
              has_substrings("t.csv, line 4", "2 cells", "header has 3"));
  EXPECT_THAT(get_read_error("a,b\n1,x\n2,Smith, J\n3,y\n"), has_substrings("line 3", "3 cells", "quotes"));
  EXPECT_THAT(get_read_error("a,b,c\n1,2,3,4,5\n6,7,8,9,0\n"), has_substrings("line 2", "5 cells"));
  EXPECT_THAT(get_read_error("a,b,c,d,e,f\n1,2,3,4,5,6\n1\n1\n1\n1\n1\n1\n1\n1\n1\n"),
              has_substrings("line 3", "1 cell,"));
  EXPECT_THAT(get_read_error("x\n1,5\n2,5\n"), has_substrings("line 2", "2 cells", "--separator"));
  EXPECT_THAT(get_read_error("a,b\n1,x\n2,\"y\n3,z\n"), has_substrings("line 3", "never closed"));
}

TEST(Delimited, AFileWithoutRowsIsRejected) {
  EXPECT_EQ(get_read_error(""), "t.csv is empty.");
  EXPECT_EQ(get_read_error("\n ,, \n"), "t.csv is empty.");
  EXPECT_EQ(get_read_error("a,b\n"), "t.csv has a header but no rows.");
}

TEST(Delimited, TheReadSummarySaysWhatWasAssumedAndSkipped) {
  EXPECT_EQ(parse_test_table(clean_file).read_summary,
            "Read t.csv as comma-separated text with a header: 3 rows; 2 columns of numbers and 1 of text.");
  EXPECT_EQ(
      parse_test_table("Sales\nday;sum\n30/1/2020;1,5 €\n31/1/2020;2 €\nTotal;3,5 €\n").read_summary,
      "Read t.csv as semicolon-separated text with decimal commas and a header: 2 rows; 1 column of numbers "
      "and 1 of dates.\nSkipped 1 line above the table. Skipped the totals on line 5. Read dates with the "
      "day first in \"day\" and numbers in \"€\" in \"sum\".");
}

// Most line ends lie inside quotes, in front of text that looks like a row, so most chunks start wrongly.
TEST(Delimited, ALargeFileIsSplitOnlyBetweenRows) {
  constexpr std::size_t row_count = 30'000;
  const auto make_note = [](std::size_t row) {
    return fmt::format("n{}\n1,2,3\n4,5,6\n7,8,9\n\n1,2,3\nend", row * 7 % 5003);
  };
  std::string text = "id,note,late\r\n";
  for (std::size_t row = 0; row < row_count; ++row) {
    text += fmt::format("{},\"{}\",{}\r\n", row, make_note(row), row + 1 == row_count ? "$5" : "1");
  }
  for (const std::size_t thread_count : {1, 2}) {
    Table table;
    run_with_exact_threads(thread_count, [&] { table = parse_test_table(text); });
    ASSERT_EQ(table.get_row_count(), row_count);
    EXPECT_TRUE(std::ranges::is_sorted(table.columns[1].levels));
    for (std::size_t row = 0; row < row_count; ++row) {
      ASSERT_EQ(table.columns[0].numbers[row], row);
      ASSERT_EQ(table.columns[1].format_field(row), make_note(row));
      ASSERT_EQ(table.columns[2].numbers[row], row + 1 == row_count ? 5 : 1);
      ASSERT_EQ(table.lines[row], 2 + 7 * row);
    }
  }
}

TEST(Delimited, AFieldMaySpanAWholeChunk) {
  std::string long_field;
  while (long_field.size() < 990'000) long_field += "1,2\n";
  std::string text = "a,b\n";
  for (int row = 0; row < 100'000; ++row) text += "1,x\n";
  const Table table = parse_test_table(text + "2,\"" + long_field + "end\"\n3,y\n");
  ASSERT_EQ(table.get_row_count(), 100'002);
  EXPECT_EQ(table.columns[1].format_field(100'000), long_field + "end");
  EXPECT_EQ(table.columns[0].numbers[100'001], 3);
}

TEST(Encoding, OtherEncodingsAreReadWhenNamed) {
  EXPECT_EQ(dump_table(parse_test_table("a,b\ncaf\xE9,1\n", {.encoding = "windows-1252"})),
            "a:text[café] b:number[1]");
  EXPECT_EQ(dump_table(parse_test_table("\xFF\xFEx\0\n\0\x31\0"s, {.encoding = "UTF-16"})), "x:number[1]");
  EXPECT_THAT(get_read_error(clean_file, {.encoding = "elvish"}), has_substrings("--encoding", "elvish"));
}

TEST(Encoding, InvalidTextIsRejectedByLine) {
  EXPECT_THAT(get_read_error("a,b\r\nx,1\r\ncaf\xE9,2\r\n"),
              has_substrings("t.csv, line 3", "not UTF-8", "--encoding"));
  EXPECT_THAT(get_read_error("\xFF\xFEx\0\n\0\x31\0"s), has_substrings("line 1", "--encoding UTF-16"));
  EXPECT_THAT(get_read_error("x\0\n\0\x31\0"s), has_substrings("line 1", "--encoding UTF-16"));
}

TEST(Encoding, ALargeFileIsCheckedToItsEnd) {
  std::string text = "a,b\n";
  for (int row = 0; row < 40'000; ++row) text += "€€€€€,1\n";
  EXPECT_EQ(parse_test_table(text).get_row_count(), 40'000);
  EXPECT_THAT(get_read_error(text + "\xE2\x82"), has_substrings("line 40002", "--encoding"));
}

TEST(Limits, ExceedingOneGivesAnErrorThatNamesIt) {
  const std::string long_field(max_field_bytes + 1, 'x');
  EXPECT_THAT(get_read_error("a,b\n1," + long_field), has_substrings("line 2", "1,000,000 bytes"));
  EXPECT_THAT(get_read_error("a," + long_field + "\n1,2"), has_substrings("line 1", "1,000,000 bytes"));
  EXPECT_THAT(get_read_error("a" + std::string(max_table_columns, '\t') + "b\n"),
              has_substrings("t.csv", "1,000,000 columns"));
  EXPECT_THROW(check_table_size("t.csv", max_table_rows + 1, 1), InputError);
  const std::string compressed = compress_gzip(std::string(5000, '1'));
  EXPECT_EQ(decompress_gzip(compressed, "t.gz", 5000).view.size(), 5000);
  EXPECT_THROW((void)decompress_gzip(compressed, "t.gz", 4999), InputError);
}

TEST(Files, CorruptAndUnsupportedFilesAreRejected) {
  EXPECT_THAT(get_read_error(compress_gzip(clean_file).substr(0, 30)), has_substrings("gzip", "cut short"));
  EXPECT_THAT(get_read_error("\xD0\xCF\x11\xE0\xA1\xB1"), has_substrings(".xls", "Save it as"));
  EXPECT_THAT(get_read_error("PAR1\x15\x04"), has_substrings("t.csv", "Parquet"));
}

TEST(Files, APathIsReadOrRejectedWithTheCause) {
  const TemporaryDirectory directory;
  EXPECT_EQ(dump_table(read_table(directory.write_file("t.csv", clean_file))), clean_table);
  EXPECT_THAT([&] { (void)read_table(directory.get_path("absent.csv")); },
              ::testing::ThrowsMessage<InputError>(has_substrings("absent.csv", "no such file")));
  EXPECT_THAT([&] { (void)read_table(directory.get_path("")); },
              ::testing::ThrowsMessage<InputError>(has_substrings("cannot read", "directory")));
}

TEST(Files, RealTablesHaveTheirPublishedShapes) {
  struct Shape {
    const char* file;
    std::size_t row_count, column_count, text_column_count;
  };
  for (const auto& [file, row_count, column_count, text_column_count] : {Shape{"adult.csv", 32'561, 15, 9},
                                                                         {"auto.csv", 397, 9, 1},
                                                                         {"bike-hour.csv", 17'379, 17, 0},
                                                                         {"default.xlsx", 10'000, 5, 2},
                                                                         {"heart.csv", 303, 15, 3},
                                                                         {"parkinsons.data", 5'875, 22, 0},
                                                                         {"spambase.csv", 4'601, 59, 0},
                                                                         {"titanic.csv", 891, 12, 5},
                                                                         {"walmart.csv", 6'435, 8, 0},
                                                                         {"wine-white.csv", 4'898, 12, 0}}) {
    SKIP_WITHOUT_SHARED(file);
    const Table table = read_table(get_shared_data_path(file));
    EXPECT_EQ(table.get_row_count(), row_count) << file;
    EXPECT_EQ(table.columns.size(), column_count) << file;
    EXPECT_EQ(std::ranges::count(table.columns, ColumnKind::category, &Column::kind), text_column_count)
        << file;
    for (const Column& column : table.columns) EXPECT_EQ(column.type_error, "");
  }
}

}  // namespace
}  // namespace foldwise::testing
