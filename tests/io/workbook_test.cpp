#include <fmt/core.h>
#include <zip.h>

#include <map>

#include "io/bytes.h"
#include "io/sheet.h"
#include "io/table_test_helpers.h"
#include "support/files.h"

namespace foldwise::testing {
namespace {

std::string make_zip(const std::map<std::string, std::string>& parts) {
  const TemporaryDirectory directory;
  zip_t* const archive = zip_open(directory.get_path("t.zip").c_str(), ZIP_CREATE, nullptr);
  for (const auto& [name, text] : parts) {
    zip_file_add(archive, name.c_str(), zip_source_buffer(archive, text.data(), text.size(), 0), 0);
  }
  zip_close(archive);
  return std::string(load_bytes(directory.get_path("t.zip"), "t.zip").view);
}

// The sheets are called S1, S2 ... Styles 1 and 2 are dates; 3 only looks like one.
std::string make_workbook(const Texts& sheets, std::string_view properties = "") {
  std::map<std::string, std::string> parts = {
      {"xl/strings.xml",
       "<sst><si><t>day</t></si><si><r><t>R&amp;</t></r><r><t>D</t></r><rPh><t>sound</t></rPh></si></sst>"},
      {"xl/styles.xml", R"(<styleSheet><numFmts><numFmt numFmtId="164" formatCode="[$-409]d\-mmm\-yy"/>
         <numFmt numFmtId="165" formatCode="[Red]0.0 &quot;days&quot;"/></numFmts>
         <cellStyleXfs><xf numFmtId="14"/></cellStyleXfs>
         <cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="164"/><xf numFmtId="165"/>
         </cellXfs></styleSheet>)"}};
  std::string list;
  std::string relationships = R"(<Relationship Id="a" Type="x/sharedStrings" Target="strings.xml"/>
                         <Relationship Id="b" Type="x/styles" Target="/xl/styles.xml"/>)";
  for (std::size_t number = 1; number <= sheets.size(); ++number) {
    list += fmt::format(R"(<sheet name="S{0}" r:id="s{0}"/>)", number);
    relationships += fmt::format(R"(<Relationship Id="s{0}" Type="x/worksheet" Target="s{0}.xml"/>)", number);
    parts[fmt::format("xl/s{}.xml", number)] = fmt::format(
        R"(<worksheet><dimension ref="A1"/><sheetData>{}</sheetData></worksheet>)", sheets[number - 1]);
  }
  parts["xl/workbook.xml"] =
      fmt::format("<workbook><workbookPr {}/><sheets>{}</sheets></workbook>", properties, list);
  parts["xl/_rels/workbook.xml.rels"] = "<Relationships>" + relationships + "</Relationships>";
  return make_zip(parts);
}

std::string make_text_cell(std::string_view content, std::string_view reference = "") {
  return fmt::format(R"(<c r="{}" t="inlineStr"><is><t>{}</t></is></c>)", reference, content);
}

std::string make_value_cell(std::string_view stored, std::string_view attributes = "") {
  return fmt::format("<c {}><v>{}</v></c>", attributes, stored);
}

std::string make_row(const std::string& cells) { return "<row>" + cells + "</row>"; }

// A sheet of one column, "x".
std::string make_column(const Texts& cells) {
  std::string sheet = make_row(make_text_cell("x"));
  for (const std::string& cell : cells) sheet += make_row(cell);
  return sheet;
}

TEST(Workbook, EveryTypeOfCellIsRead) {
  const std::string sheet =
      make_row(make_value_cell("0", "t='s'") + make_text_cell("team") + make_text_cell("ok") +
               make_text_cell("sum")) +
      make_row(make_value_cell("40909", "s='1'") + make_value_cell("1", "t='s'") +
               make_value_cell("1", "t='b'") + "<c><f>1+1</f><v>2</v></c>") +
      make_row(make_value_cell("40909.75", "s='2'") + make_text_cell("a, \"b\"\nc") +
               make_value_cell("0", "t='b'") + make_value_cell("#N/A", "t='e'")) +
      make_row(make_value_cell("2012-01-03T00:00:00", "t='d'") + make_value_cell("z", "t='str'") + "<c/>" +
               make_value_cell("0.10000000000000001"));
  EXPECT_EQ(
      dump_table(parse_test_table(make_workbook({sheet}))),
      "day:date[2012-01-01|2012-01-01 18:00:00|2012-01-03] team:text[R&D|a, \"b\" c|z] ok:text[TRUE|FALSE|] "
      "sum:number[2||0.1]");
}

TEST(Workbook, OnlyADateStyleMakesADate) {
  EXPECT_EQ(dump_table(parse_test_table(
                make_workbook({make_column({make_value_cell("5"), make_value_cell("6", "s='3'")})}))),
            "x:number[5|6]");
}

TEST(Workbook, BothDateSystemsAreRead) {
  const std::string sheet = make_column({make_value_cell("1", "s='1'"), make_value_cell("61", "s='1'")});
  EXPECT_EQ(dump_table(parse_test_table(make_workbook({sheet}))), "x:date[1900-01-01|1900-03-01]");
  EXPECT_EQ(dump_table(parse_test_table(make_workbook({sheet}, "date1904='1'"))),
            "x:date[1904-01-02|1904-03-02]");
}

TEST(Workbook, AStoredNumberNeverTakesTheMarksOfTypedOnes) {
  const std::string file = make_workbook({make_row(make_text_cell("a") + make_text_cell("b")) +
                                          make_row(make_value_cell("1.234") + make_text_cell("2,5"))});
  EXPECT_EQ(dump_table(parse_test_table(file)), "a:number[1.234] b:number[2.5]");
  EXPECT_EQ(dump_table(parse_test_table(file, {.decimal = ','})), "a:number[1.234] b:number[2.5]");
}

TEST(Workbook, ATableMayLieAnywhereAndKeepsItsRowNumbers) {
  const Table table = parse_test_table(
      make_workbook({make_row(make_text_cell("Report", "B1")) + "<row r='4'>" + make_text_cell("a", "B4") +
                     make_text_cell("b") + make_text_cell("c") + "</row>" +
                     make_row(make_value_cell("1", "r='B5'") + make_value_cell("3", "r='D5'")) +
                     "<row r='9'>" + make_value_cell("4", "r='B9'") + make_value_cell("5") + "</row>"}));
  EXPECT_EQ(dump_table(table), "a:number[1|4] b:number[|5] c:number[3|]");
  EXPECT_THAT(table.lines, ::testing::ElementsAre(5, 9));
}

TEST(Workbook, TheFirstSheetWithATableIsReadUnlessOneIsNamed) {
  const auto sheet = [](const char* number) {
    return make_row(make_text_cell("a") + make_text_cell("b")) +
           make_row(make_value_cell(number) + make_value_cell("0"));
  };
  const std::string file = make_workbook({make_column({make_text_cell("Notes")}), sheet("2"), sheet("3")});
  EXPECT_EQ(parse_test_table(file).columns[0].format_field(0), "2");
  EXPECT_THAT(parse_test_table(file).read_summary, has_substrings("sheet \"S2\"", "--sheet"));
  EXPECT_EQ(parse_test_table(file, {.sheet = "s3"}).columns[0].format_field(0), "3");
  EXPECT_EQ(parse_test_table(file, {.sheet = "3"}).columns[0].format_field(0), "3");
  EXPECT_THAT(get_read_error(file, {.sheet = "4"}),
              has_substrings("no sheet \"4\"", "\"S1\", \"S2\" or \"S3\""));
}

std::string make_merged_range(std::string_view reference) {
  return fmt::format("<mergeCell ref='{}'/>", reference);
}

TEST(Workbook, EveryCellOfAMergedRangeHoldsItsValue) {
  const std::string sheet =
      make_row(make_text_cell("id") + make_text_cell("a") + make_text_cell("b") + make_text_cell("c")) +
      make_row(make_text_cell("p") + make_value_cell("1") + make_value_cell("2", "r='D2'")) +
      make_row(make_value_cell("3", "r='D3'")) +
      make_row(make_text_cell("q") + make_value_cell("4") + make_value_cell("5", "r='D4'"));
  EXPECT_EQ(dump_table(parse_test_table(
                make_workbook({sheet + make_merged_range("A2:A3") + make_merged_range("$B$2:$C$3")}))),
            "id:text[p|p|q] a:number[1|1|4] b:number[1|1|] c:number[2|3|5]");
}

TEST(Workbook, MergedTitlesAndHeadingBandsDoNotBecomeTheHeader) {
  const std::string sheet =
      make_row(make_text_cell("Report")) +
      make_row(make_text_cell("Before") + make_text_cell("After", "C2")) +
      make_row(make_text_cell("a") + make_text_cell("b") + make_text_cell("c") + make_text_cell("d")) +
      make_row(make_value_cell("1") + make_value_cell("2") + make_value_cell("3") + make_value_cell("5")) +
      make_row(make_value_cell("8") + make_value_cell("7") + make_value_cell("6") + make_value_cell("4"));
  EXPECT_EQ(
      dump_table(parse_test_table(make_workbook(
          {sheet + make_merged_range("A1:D1") + make_merged_range("A2:B2") + make_merged_range("C2:D2")}))),
      "a:number[1|8] b:number[2|7] c:number[3|6] d:number[5|4]");
}

TEST(Workbook, AMergedRangeAddsNoRowsOrColumns) {
  const std::string sheet = make_row(make_text_cell("a") + make_text_cell("b")) +
                            make_row(make_value_cell("1") + make_value_cell("2")) +
                            make_row(make_value_cell("3"));
  EXPECT_EQ(dump_table(parse_test_table(make_workbook({sheet + make_merged_range("B2:XFD1048576")}))),
            "a:number[1|3] b:number[2|2]");
  EXPECT_THAT(get_read_error(make_workbook({sheet + make_merged_range("B2:7")})),
              has_substrings("damaged", "merged range"));
}

TEST(Workbook, SpacerColumnsKeepTheirNumbersButADistantCellAddsOneColumn) {
  const auto read_names = [](std::string_view position) {
    return get_column_names(parse_test_table(make_workbook(
        {make_row(make_text_cell("a") + make_text_cell("b") + make_text_cell("note", position)) +
         make_row(make_value_cell("1") + make_value_cell("2")) +
         make_row(make_value_cell("4") + make_value_cell("3"))})));
  };
  EXPECT_EQ(read_names("D1"), (Texts{"a", "b", "column 3", "note"}));
  EXPECT_EQ(read_names("XFD1"), (Texts{"a", "b", "note"}));
}

TEST(Workbook, EscapesAreDecodedOnce) {
  EXPECT_EQ(unescape_workbook_text("a_x0020_b_x00e9__x20AC_"), "a b\u00E9\u20AC");
  EXPECT_EQ(unescape_workbook_text("_xD83D__xDE00_ _xD83D__x0041_"), "\U0001F600 \uFFFDA");
  EXPECT_EQ(unescape_workbook_text("_x005F_x0041_"), "_x0041_");
  EXPECT_EQ(unescape_workbook_text("max_x_ _x00G1_ _x-041_ _x004"), "max_x_ _x00G1_ _x-041_ _x004");
  const std::string sheet = make_row(make_text_cell("a_x0020_b") + make_text_cell("c")) +
                            make_row(make_text_cell("p_x000D__x000A_q") + make_value_cell("1")) +
                            make_row(make_value_cell("r_x002C_s", "t='str'") + make_value_cell("2"));
  EXPECT_EQ(dump_table(parse_test_table(make_workbook({sheet}))), "a b:text[p q|r,s] c:number[1|2]");
}

TEST(Workbook, PartsAreFoundThroughTheirRelationships) {
  std::map<std::string, std::string> parts = {
      {"_rels/.rels", "<R><Relationship Id='a' Type='x/officeDocument' Target='/book/main.xml'/></R>"},
      {"book/main.xml", "<workbook><sheet name='S' r:id='s'/></workbook>"},
      {"book/_rels/main.xml.rels",
       "<R><Relationship Id='s' Type='x/worksheet' Target='./../data/s.xml'/></R>"},
      {"data/s.xml",
       "<worksheet>" + make_column({make_value_cell("5"), make_value_cell("7")}) + "</worksheet>"}};
  EXPECT_EQ(dump_table(parse_test_table(make_zip(parts))), "x:number[5|7]");
  parts["book/main.xml"] = "<document/>";
  EXPECT_THAT(get_read_error(make_zip(parts)), has_substrings("not an .xlsx"));
}

TEST(Workbook, ANumberIsFormattedAsItsFormatShowsItButNotRounded) {
  struct Case {
    const char* code;
    double value;
    const char* expected;
  };
  constexpr double millisecond = 1.0 / 86'400'000;
  for (const auto& [code, number, expected] : std::initializer_list<Case>{
           {"0%", 0.07, "7%"},
           {"0.0%;[Red]-0.0%", -0.12345, "-12.345%"},
           {"0%", 1e-7, "1e-05%"},
           {"0\"%\"", 50, "50%"},
           {"0.0\\%", 2.5, "2.5%"},
           {"00000", 42, "00042"},
           {"00000", 4.5, "4.5"},
           {"General", 0.5, "0.5"},
           {"0.00E+00", 1500, "1500"},
           {"#,##0.00 [$USD]", 1500, "1500"},
           {"yyyy-mm-dd hh:mm:ss", 40909.5 + 250 * millisecond, "2012-01-01 12:00:00.250"},
           {"yyyy-mm-dd hh:mm:ss.000", 40910 - millisecond / 4, "2012-01-02"},
           {"[$-F400]h:mm:ss\\ AM/PM", 0.75, "18:00:00"},
           {"mm:ss.0", 90'500 * millisecond, "00:01:30.500"},
           {"h:mm", 1.25, "06:00:00"},
           {"[h]:mm", 1.5, "36:00:00"},
           {"[mm]:ss", -0.0625, "-01:30:00"}}) {
    EXPECT_EQ(format_cell_number(number, parse_number_format(code), {}), expected) << code;
  }
  EXPECT_EQ(format_cell_number(0.125, get_built_in_number_format(10), {.decimal_mark = ','}), "12,5%");
  EXPECT_EQ(format_cell_number(0.5, get_built_in_number_format(20), {}), "12:00:00");
  EXPECT_EQ(format_cell_number(2, get_built_in_number_format(46), {}), "48:00:00");
}

TEST(Workbook, AFormulaThatWasNeverCalculatedIsRejected) {
  EXPECT_THAT(get_read_error(make_workbook({make_column({"<c><f>1+1</f><v/></c>"})})),
              has_substrings("line 2", "formula"));
}

TEST(Workbook, ADamagedFileIsRejected) {
  EXPECT_THAT(get_read_error(make_zip({{"t.csv", "a,b"}})), has_substrings("zip archive", "not an .xlsx"));
  for (const std::string& file :
       {make_workbook({make_column({make_value_cell("1")})}).substr(0, 200), make_workbook({"<row>"}),
        make_workbook({}), make_workbook({make_column({make_value_cell("7", "t='s'")})}),
        make_workbook({make_row(make_text_cell("a", "B1") + make_text_cell("b", "A1"))}),
        make_workbook({"<row r='2000000'/>"})}) {
    EXPECT_THAT(get_read_error(file), has_substrings("t.csv", "damaged"));
  }
}

}  // namespace
}  // namespace foldwise::testing
