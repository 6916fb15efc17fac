// Splits a text into terms, in any script. The text is case-folded and normalized (NFKC) first.
//
// A token is a run of letters and digits. In a script that is written without spaces, and in Hangul, which
// attaches particles to its words, each character is a token. The terms are
//   - each token, and each pair of tokens that no punctuation separates;
//   - in an alphabet without spaces, such as Thai, also each three letters;
//   - each symbol: a currency sign, an emoji, or one of ! ? % @ #;
//   - the length of each run of three or more digits ("[5 digits]"), since the digits themselves seldom
//   recur.
//
// Saved models hold terms, so a change to these rules needs a new model format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/function_ref.h"

namespace foldwise {

// Calls `visit` for each occurrence of a term. Its argument is valid during that call only.
void visit_terms(std::string_view text, FunctionRef<void(std::string_view)> visit);

// A 64-bit hash, by which terms are compared.
[[nodiscard]] std::uint64_t compute_term_key(std::string_view term);

// What distinguishes sentences from names and codes.
struct WordCounts {
  // Space-separated parts that consist mostly of letters. Without spaces, a typical word length is assumed.
  double word_count = 0;
  // The words that start with an upper-case letter, and those that start with a lower-case one.
  double capitalized_count = 0;
  double lower_case_count = 0;
};

[[nodiscard]] WordCounts count_text_words(std::string_view text);

}  // namespace foldwise
