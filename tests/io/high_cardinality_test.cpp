// Columns with too many different texts for a dictionary, and the searches and sorts that serve them.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/random.h"
#include "core/rows.h"
#include "io/byte_finder.h"
#include "io/dictionary.h"
#include "io/table_test_helpers.h"
#include "io/text_sort.h"
#include "support/threads.h"
#include "support/vector_targets.h"

namespace foldwise::testing {
namespace {

// Few letters and long shared starts, so that texts repeat, and differ late or only in length.
Texts make_similar_texts(std::size_t count) {
  constexpr std::string_view letters("a\0\xFF", 3);
  Random random(1, "texts");
  Texts texts(count);
  for (std::string& text : texts) {
    text.assign(std::array{0, 3, 7, 10, 15, 21, 1100}[random.draw_below(7)], 'a');
    for (std::size_t remaining = random.draw_below(5); remaining > 0; --remaining)
      text.insert(random.draw_below(text.size() + 1), 1, letters[random.draw_below(letters.size())]);
  }
  return texts;
}

Table make_text_column_table(const Texts& fields) {
  std::string text = "x,y\n";
  for (const std::string& field : fields) text += field + ",1\n";
  return parse_test_table(text);
}

Texts make_numbered_texts(std::string_view prefix, std::size_t count) {
  Texts fields;
  for (std::size_t row = 0; row < count; ++row)
    fields.push_back(fmt::format("{}{}", prefix, row * 7919 % count));
  return fields;
}

TEST(ByteFinder, FindsWhatAPlainSearchFindsFromAnyOffset) {
  Random random(1, "bytes");
  std::string text(9001, 'x');
  // The gap in the middle is longer than a window.
  for (int mark = 0; mark < 100; ++mark)
    text[random.draw_below(3000) + (mark % 2 * 6000)] = ",\n\xA7"[mark % 3];
  for_each_vector_target([&] {
    ByteFinder finder(text, {',', ',', '\n', '\xA7'});
    for (std::size_t step = 0; step < 2 * text.size(); ++step) {
      const std::size_t position = step <= text.size() ? step : random.draw_below(text.size());
      ASSERT_EQ(finder.find_next(&text[position]) - text.data(),
                std::min(text.find_first_of(",\n\xA7", position), text.size()));
    }
  });
}

TEST(HighCardinalityText, AreSortedAsStringsAre) {
  Texts texts = make_similar_texts(3000);
  const std::vector<std::string_view> views(texts.begin(), texts.end());
  std::vector<TextSortEntry> entries;
  for (const Row code : make_indices(texts.size())) entries.push_back({.code = code, .is_duplicate = false});
  sort_by_text(entries, views);
  Texts sorted = texts;
  std::ranges::sort(sorted);
  for (std::size_t index = 0; index < entries.size(); ++index) {
    ASSERT_EQ(texts[entries[index].code], sorted[index]);
    ASSERT_EQ(entries[index].is_duplicate, index > 0 && sorted[index] == sorted[index - 1]);
  }
}

TEST(HighCardinalityText, ShareACodeOnlyIfTheyAreEqual) {
  const Texts texts = make_similar_texts(3000);
  StringDictionary dictionary(1'000'000);
  std::vector<std::int32_t> codes;
  for (const std::string& text : texts) codes.push_back(dictionary.intern_text(text));
  const Buffer<std::string_view> coded = std::move(dictionary).take_texts();
  EXPECT_EQ(coded.size(), std::set(texts.begin(), texts.end()).size());
  for (std::size_t index = 0; index < texts.size(); ++index) ASSERT_EQ(coded[codes[index]], texts[index]);
}

TEST(HighCardinalityText, LateRepeatsGapsAndAccentsStillMakeOneLevelEach) {
  Texts expected = make_numbered_texts("customer number ", 50'000);
  expected.insert(expected.end(), {expected[0], "", expected[49'999], "caf\u00E9", "caf\u00E9", ""});
  Texts fields = expected;
  fields[fields.size() - 2] = "cafe\u0301";
  fields.back() = "NA";
  std::set levels(expected.begin(), expected.end());
  levels.erase("");
  for (const std::size_t thread_count : {1, 2}) {
    Column column;
    run_with_exact_threads(thread_count, [&] { column = make_text_column_table(fields).columns[0]; });
    EXPECT_TRUE(std::ranges::equal(column.levels, levels));
    EXPECT_TRUE(format_fields(column) == expected);
  }
}

TEST(HighCardinalityText, AmountsAreNumbersAndOneWordAmongThemIsATypeError) {
  Texts fields = make_numbered_texts("$", 5000);
  EXPECT_EQ(make_text_column_table(fields).columns[0].numbers[1], 2919);
  // However often it recurs after the dictionary has stopped searching, it is one word.
  fields.resize(9000, "unknown");
  EXPECT_THAT(make_text_column_table(fields).columns[0].type_error,
              has_substrings("line 5002", "\"unknown\"", "5,000 other cells"));
}

TEST(HighCardinalityText, TotalIsKeptWhereItIsAValueOfItsColumn) {
  Texts fields = make_numbered_texts("item", 5000);
  fields.emplace_back("Total");
  EXPECT_EQ(make_text_column_table(fields).get_row_count(), 5000);
  fields.emplace_back("Total");
  EXPECT_EQ(make_text_column_table(fields).get_row_count(), 5002);
}

}  // namespace
}  // namespace foldwise::testing
