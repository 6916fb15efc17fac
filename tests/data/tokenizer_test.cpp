#include "data/tokenizer.h"

#include <gtest/gtest.h>

#include <set>
#include <string>

#include "data/sparse_encoder.h"
#include "data/term_counts.h"

namespace foldwise {
namespace {

using Terms = std::multiset<std::string>;

Terms list_terms(std::string_view text) {
  Terms terms;
  visit_terms(text, [&](std::string_view term) { terms.emplace(term); });
  return terms;
}

TEST(Tokenizer, GivesWordsAndThePairsThatNoPunctuationSeparates) {
  EXPECT_EQ(list_terms("Not GOOD. Don’t buy"),
            Terms({"not", "good", "not good", "don't", "buy", "don't buy"}));
}

TEST(Tokenizer, GivesSymbolsAndTheLengthsOfNumbers) {
  EXPECT_EQ(list_terms("£1500! 😀 a12"), Terms({"£", "1500", "[4 digits]", "!", "😀", "a12"}));
}

TEST(Tokenizer, FoldsCaseAndEquivalentSpellings) {
  EXPECT_EQ(list_terms("STRASSE CAFE\u0301 ＡＢ ΟΔΟΣ"), list_terms("straße café ab οδος"));
}

TEST(Tokenizer, KeepsTheVowelSignsOfAnIndicWord) { EXPECT_EQ(list_terms("हिन्दी"), Terms({"हिन्दी"})); }

TEST(Tokenizer, GivesCharacterGramsInScriptsWithoutSpaces) {
  EXPECT_EQ(list_terms("很好吃。好"), Terms({"很", "好", "吃", "很好", "好吃", "好"}));
  EXPECT_EQ(list_terms("ดีมา"), Terms({"ดี", "ม", "า", "ดีม", "มา", "ดีมา"}));
}

TEST(Tokenizer, ReadsAnInvalidByteAsPunctuation) {
  EXPECT_EQ(list_terms("Ab\xff"
                       "cd\xe4"),
            Terms({"ab", "cd"}));
}

TEST(SparseEncoder, KeepsTheMostFrequentTermsOfTheTrainingRowsUpToTheLimit) {
  std::string words;
  for (std::size_t word = 0; word <= max_vocabulary_size; ++word) {
    for (std::size_t rest = word + 26; rest > 0; rest /= 26) words += static_cast<char>('a' + rest % 26);
    words += ',';
  }
  const std::vector<std::string> texts = {words + "frequent", words + "frequent", "frequent, solitary",
                                          "solitary"};
  const SparseBlock block = count_terms(Column::from_texts("text", texts), make_indices(4));
  const SparseEncoder encoder = SparseEncoder::fit(block, make_indices(3), Scaling::standard);
  EXPECT_EQ(encoder.get_width(), max_vocabulary_size);
  const SparseMatrix encoded = encoder.encode(block, std::vector<Row>{2, 3});
  ASSERT_EQ(encoded.row_starts, std::vector<std::size_t>({0, 1, 1}));
  EXPECT_EQ(encoder.get_label(encoded.column_indices[0]), "frequent");
}

}  // namespace
}  // namespace foldwise
