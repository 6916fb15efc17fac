#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <string>

#include "report/csv.h"
#include "report/html/markup.h"
#include "report/text_writer.h"
#include "support/line_table.h"

namespace foldwise::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

// Markup, a terminal escape sequence and a right-to-left override.
constexpr std::string_view markup_name = "<b>&'\x1b[2J\xe2\x80\xae";

// Has every section that shows the names of the file, a feature and the target.
Result tune_with_markup_names() {
  const std::string name(markup_name);
  Options options = make_line_options();
  options.models = {"ridge:alpha=0.1,1,10"};
  options.splits = {.folds = 4};
  options.extras = {.fitted_model = true, .out_of_fold = true, .importance = true};
  return tune(make_line_table("x" + name + ",y" + name, name + ".csv"), options);
}

TEST(TextReport, NamesTheWinnerAndRanksItAboveTheBaseline) {
  const std::string text = to_text(compare(make_line_table(), make_line_options()));
  EXPECT_THAT(text, ::testing::StartsWith("Use linear. Expect mse 1.1"));
  // The baseline's leave-one-out mse is (n / (n - 1))^2 times the variance of y, which is 134.25.
  EXPECT_THAT(text, ContainsRegex("linear +1 +1\\.1[0-9]* +winner\n +baseline +1 +141\\.2[0-9]* +worse by"));
}

TEST(TextReport, EscapesControlCharactersInNames) {
  const std::string text = to_text(tune_with_markup_names());
  EXPECT_THAT(text, HasSubstr(R"(x<b>&'\x1b[2J\u202e)"));
  EXPECT_THAT(text, Not(HasSubstr("\x1b")));
}

TEST(TextWriter, AlignsColumnsByDisplayWidth) {
  TextWriter writer;
  writer.add_table({{Align::left, Align::right}, {{"日本", "1"}, {"é", "200"}}});
  EXPECT_EQ(writer.get_text(), "  日本     1\n  é      200\n");
}

TEST(JsonReport, HasTheDocumentedFieldsAtFullPrecision) {
  const auto json = nlohmann::json::parse(to_json(compare(make_line_table(), make_line_options())));
  EXPECT_EQ(json.at("schema"), 1);
  EXPECT_EQ(json.at("command"), "compare");
  EXPECT_EQ(json.at("task"), "regression");
  EXPECT_EQ(json.at("target"), "y");
  EXPECT_EQ(json.at("features"), nlohmann::json::array({"x"}));
  EXPECT_EQ(json.at("rows"), line_row_count);
  EXPECT_EQ(json.at("plan").at("kind"), "loo");
  EXPECT_EQ(json.at("winner").at("model"), "linear");
  EXPECT_NEAR(json.at("winner").at("score").get<double>(), compute_line_loo_mse(), 1e-10);
  EXPECT_NEAR(json.at("baselines").at(0).at("candidates").at(0).at("score").get<double>(),
              134.25 * (40.0 / 39) * (40.0 / 39), 1e-10);
}

TEST(JsonReport, IsAsciiAndKeepsNamesExactly) {
  const std::string text = to_json(tune_with_markup_names());
  EXPECT_TRUE(std::ranges::all_of(
      text, [](unsigned char byte) { return byte == '\n' || (byte >= ' ' && byte < 0x7F); }));
  EXPECT_EQ(nlohmann::json::parse(text).at("target"), "y" + std::string(markup_name));
}

TEST(HtmlReport, EscapesEveryNameAndTheCommandLine) {
  const std::string page = to_html(tune_with_markup_names(), "foldwise tune <script>");
  const std::string escaped_name = R"(&#60;b&#62;&#38;&#39;\x1b[2J\u202e)";
  for (const std::string& expected : {"x" + escaped_name, "y" + escaped_name, escaped_name + ".csv"})
    EXPECT_THAT(page, HasSubstr(expected));
  EXPECT_THAT(page, HasSubstr("foldwise tune &#60;script&#62;"));
  for (const char* raw : {"<b>&'", "<script", "\x1b"}) EXPECT_THAT(page, Not(HasSubstr(raw)));
}

TEST(HtmlMarkup, EscapesTextAndAttributesOnceAndOmitsEmptyAttributes) {
  const html::Markup cell = html::make_element("td.a.b", "1 < 2", {{"title", "\"&"}, {"id", ""}});
  EXPECT_EQ(html::make_element("tr", cell).get_source(),
            R"(<tr><td class="a b" title="&#34;&#38;">1 &#60; 2</td></tr>)");
}

TEST(CsvReport, QuotesSeparatorsAndDisablesFormulasButNotNegativeNumbers) {
  const std::vector<std::string> texts = {"a,\"b\"", "=1+1", "-2.5", ""};
  const std::vector<double> numbers = {0.1, 2, -3, 1e-7};
  EXPECT_EQ(to_csv({.columns = {Column::from_texts("@text", texts), Column::from_numbers("n", numbers)}}),
            "'@text,n\n\"a,\"\"b\"\"\",0.1\n'=1+1,2\n-2.5,-3\n,1e-07\n");
}

}  // namespace
}  // namespace foldwise::testing
