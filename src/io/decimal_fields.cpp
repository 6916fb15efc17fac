#include "io/decimal_fields.h"

#include <algorithm>
#include <bit>

#include "core/rows.h"
#include "io/field_text.h"
#include "io/numbers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "io/decimal_fields.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::HWY_NAMESPACE::inline decimal_fields_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Words = hn::CappedTag<std::int64_t, 8>;
using Doubles = hn::Rebind<double, Words>;
using Bytes = hn::Repartition<std::int8_t, Words>;
using UnsignedBytes = hn::Repartition<std::uint8_t, Words>;
using WordVector = hn::Vec<Words>;
using WordMask = hn::Mask<Words>;
using DoubleVector = hn::Vec<Doubles>;
using ByteVector = hn::Vec<Bytes>;
constexpr std::size_t lanes = hn::MaxLanes(Words());
constexpr std::int64_t each_byte = 0x0101010101010101;
constexpr std::int64_t max_exact_scale = 22;

HWY_INLINE WordVector set_words(std::int64_t word) { return hn::Set(Words(), word); }

// The 16 bytes at every second of `offsets`.
template <class Tag, class Offset>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, const char* text, const Offset* offsets) {
  if constexpr (hn::MaxLanes(tag) == 16) {
    return hn::LoadU(tag, reinterpret_cast<const std::int8_t*>(text + *offsets));
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_blocks(half, text, offsets + hn::MaxLanes(half) / 8),
                       load_blocks(half, text, offsets));
  }
}

// The two words at each of `offsets`. Many processors take several times as long for gather instructions.
template <class Offset>
HWY_INLINE void load_word_pairs(const char* text, const Offset* offsets, WordVector& first,
                                WordVector& second) {
  const WordVector even = hn::BitCast(Words(), load_blocks(Bytes(), text, offsets));
  const WordVector odd = hn::BitCast(Words(), load_blocks(Bytes(), text, offsets + 1));
  first = hn::InterleaveLower(Words(), even, odd);
  second = hn::InterleaveUpper(Words(), even, odd);
}

template <int Count>
HWY_INLINE WordVector drop_low_bytes(WordVector words) {
  return hn::BitCast(Words(), hn::ShiftRight<8 * Count>(hn::BitCast(hn::RebindToUnsigned<Words>(), words)));
}

// Whether the bits under `mask` equal `expected`.
HWY_INLINE WordMask match_bits(WordVector words, std::int64_t mask, std::int64_t expected) {
  return hn::Eq(hn::And(words, set_words(mask)), set_words(expected));
}

// Fills each word with its lowest byte.
HWY_INLINE ByteVector broadcast_low_byte(WordVector words) {
  const WordVector indices = hn::OddEven(set_words(8 * each_byte), set_words(0));
  return hn::TableLookupBytes(hn::BitCast(Bytes(), words), hn::BitCast(Bytes(), indices));
}

HWY_INLINE WordMask has_only_digits(ByteVector digits) {
  const auto excess = hn::SaturatedSub(hn::BitCast(UnsignedBytes(), digits), hn::Set(UnsignedBytes(), 9));
  return hn::Eq(hn::BitCast(Words(), excess), set_words(0));
}

// The integer that each word's 8 digits spell, the lowest byte being the most significant.
HWY_INLINE DoubleVector combine_digits(ByteVector digits) {
  const hn::Repartition<std::uint16_t, Words> unsigned_shorts;
  const hn::Repartition<std::int16_t, Words> shorts;
  const hn::Repartition<std::int32_t, Words> integers;
  const auto pairs =
      hn::ShiftRight<8>(hn::Mul(hn::BitCast(unsigned_shorts, digits), hn::Set(unsigned_shorts, 10 << 8 | 1)));
  auto odd_sums = hn::Zero(integers);
  const auto sums = hn::ReorderWidenMulAccumulate(integers, hn::BitCast(shorts, pairs),
                                                  hn::BitCast(shorts, hn::Set(integers, 1 << 16 | 100)),
                                                  hn::Zero(integers), odd_sums);
  const auto quads = hn::RearrangeToOddPlusEven(sums, odd_sums);
  const WordVector integer =
      hn::Add(hn::MulEven(quads, hn::Set(integers, 10'000)), drop_low_bytes<4>(hn::BitCast(Words(), quads)));
  const DoubleVector shift = hn::Set(Doubles(), 0x1p52);
  return hn::Sub(hn::Or(hn::BitCast(Doubles(), integer), shift), shift);
}

// The digits and decimal mark of each field.
struct Significands {
  std::int64_t ends[lanes];
  WordVector lengths;
  // The first bytes and the length of the whole number, without quotes or padding.
  WordVector heads;
  WordVector number_lengths;
};

// Removes exponents of a sign and two digits from `significands`, and returns them. `words` are the last two
// words of each significand, last first, before and after.
HWY_INLINE WordVector remove_exponents(const char* text, Significands& significands, WordVector* words) {
  const WordVector suffix = drop_low_bytes<4>(words[0]);
  const WordMask has_letter = match_bits(suffix, 0xDF, 'E');
  if (hn::AllFalse(Words(), has_letter)) return set_words(0);
  const WordMask is_negative = match_bits(suffix, 0xFF00, '-' << 8);
  const WordVector digits = hn::Xor(drop_low_bytes<2>(suffix), set_words('0' << 8 | '0'));
  const WordMask has_exponent = hn::And(hn::And(has_letter, has_only_digits(hn::BitCast(Bytes(), digits))),
                                        hn::Or(is_negative, match_bits(suffix, 0xFF00, '+' << 8)));
  const WordVector tens = hn::And(digits, set_words(0xFF));
  const WordVector magnitude =
      hn::Add(hn::Add(hn::ShiftLeft<3>(tens), hn::ShiftLeft<1>(tens)), drop_low_bytes<1>(digits));
  const WordVector suffix_length = hn::IfThenElseZero(has_exponent, set_words(4));
  hn::StoreU(hn::Sub(hn::LoadU(Words(), significands.ends), suffix_length), Words(), significands.ends);
  significands.lengths = hn::Sub(significands.lengths, suffix_length);
  load_word_pairs(text - 16, significands.ends, words[1], words[0]);
  return hn::IfThenElseZero(has_exponent, hn::IfThenElse(is_negative, hn::Neg(magnitude), magnitude));
}

HWY_INLINE void locate_significands(const char* text, const std::int32_t* field_begins,
                                    const std::int32_t* field_ends, Significands& significands) {
  const Words tag;
  const hn::Rebind<std::int32_t, Words> integers;
  WordVector begins = hn::PromoteTo(tag, hn::LoadU(integers, field_begins));
  WordVector ends = hn::PromoteTo(tag, hn::LoadU(integers, field_ends));
  WordVector heads;
  WordVector unused;
  load_word_pairs(text, field_begins, heads, unused);
  const WordMask is_quoted = match_bits(heads, 0xFF, '"');
  const WordMask has_prefix = hn::Or(is_quoted, match_bits(heads, 0xFF, ' '));
  if (!hn::AllFalse(tag, has_prefix)) {
    heads = hn::IfThenElse(has_prefix, drop_low_bytes<1>(heads), heads);
    // A true lane is -1.
    begins = hn::Sub(begins, hn::VecFromMask(tag, has_prefix));
    ends = hn::Add(ends, hn::VecFromMask(tag, is_quoted));
  }
  significands.heads = heads;
  hn::StoreU(ends, tag, significands.ends);
  significands.number_lengths = hn::Sub(ends, begins);
  significands.lengths =
      hn::Add(significands.number_lengths, hn::VecFromMask(tag, match_bits(heads, 0xFF, '-')));
}

// Each field's magnitude, as an integer divided by 10^scale.
struct Magnitudes {
  // The integer's groups of 8 digits, least significant first.
  DoubleVector groups[3];
  WordVector scales;
  WordMask is_valid;
  WordMask has_mark;
};

// Divides 10^16 groups[2] + 10^8 groups[1] + groups[0] by `divisor`. Returns 2^53 where that is not certain.
HWY_INLINE DoubleVector divide_long_integer(const DoubleVector* groups, DoubleVector divisor) {
  const Doubles tag;
  // Both products are exact, and `low` has the rounding errors of both sums.
  const DoubleVector first = hn::Mul(groups[2], hn::Set(tag, 1e16));
  const DoubleVector second = hn::Mul(groups[1], hn::Set(tag, 1e8));
  const DoubleVector partial = hn::Add(first, second);
  const DoubleVector high = hn::Add(partial, groups[0]);
  const DoubleVector low =
      hn::Add(hn::Sub(second, hn::Sub(partial, first)), hn::Sub(groups[0], hn::Sub(high, partial)));
  const DoubleVector quotient = hn::Div(high, divisor);
  const DoubleVector rejected = hn::Set(tag, max_exact_integer);
  if (!HWY_NATIVE_FMA) return hn::IfThenElse(hn::Lt(high, rejected), quotient, rejected);
  const DoubleVector correction = hn::Div(hn::Add(hn::NegMulAdd(quotient, divisor, high), low), divisor);
  // These enclose the exact value before they are rounded, and rounding is monotonic.
  const DoubleVector inner = hn::MulAdd(correction, hn::Set(tag, 1 - 0x1p-40), quotient);
  const DoubleVector outer = hn::MulAdd(correction, hn::Set(tag, 1 + 0x1p-40), quotient);
  return hn::IfThenElse(hn::And(hn::Eq(inner, outer), hn::Lt(groups[2], hn::Set(tag, 1e4))), inner, rejected);
}

// Parses the significands of at most `WordCount` words.
template <int WordCount>
HWY_INLINE void parse_magnitudes(const char* text, Significands& significands, char decimal_mark,
                                 Magnitudes& magnitudes) {
  WordVector words[4];
  load_word_pairs(text - 16, significands.ends, words[1], words[0]);
  const WordVector exponents = remove_exponents(text, significands, words);
  if constexpr (WordCount > 2) load_word_pairs(text - 32, significands.ends, words[3], words[2]);

  // A byte's rank is 32 less its distance from the last byte. digits[0] is the last word.
  constexpr std::int64_t last_rank = 32;
  const auto get_ranks = [](int word) HWY_ATTR {
    return hn::BitCast(Bytes(), set_words(0x201F1E1D1C1B1A19 - 8 * word * each_byte));
  };
  const ByteVector rank_before = broadcast_low_byte(hn::Sub(set_words(last_rank), significands.lengths));
  ByteVector digits[WordCount + 1];
  digits[WordCount] = hn::Zero(Bytes());
  ByteVector mark_ranks = hn::Zero(Bytes());
  for (int word = 0; word < WordCount; ++word) {
    digits[word] = hn::IfThenElseZero(hn::Gt(get_ranks(word), rank_before),
                                      hn::Xor(hn::BitCast(Bytes(), words[word]), hn::Set(Bytes(), '0')));
    const auto is_mark = hn::Eq(digits[word], hn::Set(Bytes(), static_cast<std::int8_t>(decimal_mark ^ '0')));
    mark_ranks = hn::IfThenElse(is_mark, get_ranks(word), mark_ranks);
  }
  const WordVector mark_rank = hn::BitCast(Words(), hn::SumsOf8(hn::BitCast(UnsignedBytes(), mark_ranks)));
  const WordMask has_mark = hn::Gt(mark_rank, set_words(0));

  // The bytes before the mark move up to overwrite it. Of several marks, at least one remains.
  auto max_digits = hn::Zero(UnsignedBytes());
  for (int word = 0; word < WordCount; ++word) {
    const WordVector moved = hn::Or(hn::ShiftLeft<8>(hn::BitCast(Words(), digits[word])),
                                    drop_low_bytes<7>(hn::BitCast(Words(), digits[word + 1])));
    const ByteVector joined = hn::IfThenElse(hn::Gt(get_ranks(word), broadcast_low_byte(mark_rank)),
                                             digits[word], hn::BitCast(Bytes(), moved));
    max_digits = hn::Max(max_digits, hn::BitCast(UnsignedBytes(), joined));
    magnitudes.groups[word] = combine_digits(joined);
  }
  const WordVector scale =
      hn::Sub(hn::IfThenElseZero(has_mark, hn::Sub(set_words(last_rank), mark_rank)), exponents);
  const WordMask has_exact_divisor =
      hn::And(hn::Gt(scale, set_words(-1)), hn::Lt(scale, set_words(max_exact_scale + 1)));
  const WordMask has_valid_length =
      hn::And(hn::Gt(significands.lengths, hn::IfThenElseZero(has_mark, set_words(1))),
              hn::Lt(significands.lengths, set_words(8 * WordCount + 1)));
  magnitudes.scales = scale;
  magnitudes.is_valid = hn::And(has_only_digits(hn::BitCast(Bytes(), max_digits)),
                                hn::And(has_valid_length, has_exact_divisor));
  magnitudes.has_mark = has_mark;
}

// Returns which fields have none of their `excluded_forms`.
HWY_INLINE WordMask check_forms(const Significands& significands, WordMask has_mark,
                                const std::uint8_t* excluded_forms) {
  const WordVector excluded =
      hn::PromoteTo(Words(), hn::PromoteTo(hn::Rebind<std::int32_t, Words>(),
                                           hn::LoadU(hn::Rebind<std::uint8_t, Words>(), excluded_forms)));
  const WordMask excludes_none = hn::Eq(excluded, set_words(0));
  if (hn::AllTrue(Words(), excludes_none)) return excludes_none;
  WordVector forms = set_words(DecimalForms::any);
  const auto add_form = [&](std::uint8_t form, WordMask has_form) HWY_ATTR {
    forms = hn::Or(forms, hn::IfThenElseZero(has_form, set_words(form)));
  };
  const WordVector lengths = significands.number_lengths;
  add_form(DecimalForms::zero_padded,
           hn::And(match_bits(significands.heads, 0xF0FF, '0' << 8 | '0'), hn::Gt(lengths, set_words(1))));
  add_form(DecimalForms::with_decimal_mark, has_mark);
  add_form(DecimalForms::signed_or_long,
           hn::Or(hn::Gt(lengths, significands.lengths), hn::Gt(lengths, set_words(max_exact_digits))));
  return hn::Eq(hn::And(forms, excluded), set_words(0));
}

// Exact up to max_exact_scale, as every partial product is.
HWY_INLINE DoubleVector compute_powers_of_ten(WordVector scales) {
  constexpr double factors[] = {1e1, 1e2, 1e4, 1e8, 1e16};
  DoubleVector powers = hn::Set(Doubles(), 1);
  for (int bit = 0; bit < 5; ++bit) {
    powers = hn::IfThenElse(hn::RebindMask(Doubles(), hn::TestBit(scales, set_words(1 << bit))),
                            hn::Mul(powers, hn::Set(Doubles(), factors[bit])), powers);
  }
  return powers;
}

// Writes `lanes` values. Returns a bit for each that is rejected.
template <int WordCount>
HWY_INLINE std::uint64_t write_values(const Significands& significands, const Magnitudes& magnitudes,
                                      const std::uint8_t* excluded_forms, double* output) {
  const Doubles tag;
  const DoubleVector divisor = compute_powers_of_ten(magnitudes.scales);
  DoubleVector values = magnitudes.groups[0];
  if constexpr (WordCount == 2) values = hn::MulAdd(magnitudes.groups[1], hn::Set(tag, 1e8), values);
  if constexpr (WordCount == 3) values = divide_long_integer(magnitudes.groups, divisor);
  const WordMask is_exact = hn::RebindMask(Words(), hn::Lt(values, hn::Set(tag, max_exact_integer)));
  if constexpr (WordCount < 3) values = hn::Div(values, divisor);

  const WordMask is_negative = match_bits(significands.heads, 0xFF, '-');
  const WordMask is_empty = hn::Eq(significands.number_lengths, set_words(0));
  values = hn::IfThenElse(hn::RebindMask(tag, is_negative), hn::Neg(values), values);
  hn::StoreU(hn::IfThenElse(hn::RebindMask(tag, is_empty), hn::Set(tag, missing), values), tag, output);
  const WordMask is_valid = hn::And(hn::And(magnitudes.is_valid, is_exact),
                                    check_forms(significands, magnitudes.has_mark, excluded_forms));
  std::uint8_t bits[8];
  hn::StoreMaskBits(Words(), hn::Not(hn::Or(is_valid, is_empty)), bits);
  return bits[0];
}

// Each stage has a long latency, so it runs on a group of independent vectors before the next stage starts.
constexpr std::size_t group_size = 64;

// Returns a bit for each field that is rejected.
template <int WordCount>
HWY_NOINLINE std::uint64_t parse_group(const char* text, std::span<Significands> significands,
                                       const std::uint8_t* excluded_forms, char decimal_mark,
                                       double* values) {
  Magnitudes magnitudes[group_size / lanes];
  for (std::size_t i = 0; i < significands.size(); ++i)
    parse_magnitudes<WordCount>(text, significands[i], decimal_mark, magnitudes[i]);
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < significands.size(); ++i) {
    bits |= write_values<WordCount>(significands[i], magnitudes[i], excluded_forms + i * lanes,
                                    values + i * lanes)
            << (i * lanes);
  }
  return bits;
}

// Parses `count` fields, a multiple of `lanes`, whose indices start at `first_index`.
HWY_NOINLINE void parse_vectors(const char* text, const std::int32_t* begins, const std::int32_t* ends,
                                const std::uint8_t* excluded_forms, char decimal_mark, double* values,
                                std::size_t count, std::size_t first_index,
                                std::vector<std::uint32_t>& rejected) {
  // The next batch of rows and its output arrive from memory while this one is parsed.
  constexpr std::size_t text_prefetch_bytes = 16'384;
  constexpr std::size_t output_prefetch_count = 128;
  for (std::size_t group = 0; group < count; group += group_size) {
    Significands significands[group_size / lanes];
    const std::size_t vector_count = std::min(group_size, count - group) / lanes;
    WordVector max_lengths = set_words(0);
    for (std::size_t i = 0, first = group; i < vector_count; ++i, first += lanes) {
      __builtin_prefetch(text + begins[first] + text_prefetch_bytes, 0, 2);
      __builtin_prefetch(text + begins[first + lanes / 2] + text_prefetch_bytes, 0, 2);
      __builtin_prefetch(values + first + output_prefetch_count, 1);
      locate_significands(text, begins + first, ends + first, significands[i]);
      max_lengths = hn::Max(max_lengths, significands[i].lengths);
    }
    const auto parse = hn::AllFalse(Words(), hn::Gt(max_lengths, set_words(8)))    ? parse_group<1>
                       : hn::AllFalse(Words(), hn::Gt(max_lengths, set_words(16))) ? parse_group<2>
                                                                                   : parse_group<3>;
    std::uint64_t bits =
        parse(text, {significands, vector_count}, excluded_forms + group, decimal_mark, values + group);
    for (; bits != 0; bits &= bits - 1) rejected.push_back(first_index + group + std::countr_zero(bits));
  }
}

void parse_fields_simd(const FieldRanges& fields, std::span<const std::uint8_t> excluded_forms,
                       char decimal_mark, std::span<double> values, std::vector<std::uint32_t>& rejected) {
  const std::size_t whole_count = values.size() / lanes * lanes;
  parse_vectors(fields.text, fields.begins.data(), fields.ends.data(), excluded_forms.data(), decimal_mark,
                values.data(), whole_count, 0, rejected);
  if (whole_count == values.size()) return;
  // The last vector is padded with copies of the last field.
  std::int32_t begins[lanes];
  std::int32_t ends[lanes];
  std::uint8_t last_forms[lanes];
  double last_values[lanes];
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    const std::size_t index = std::min(whole_count + lane, values.size() - 1);
    begins[lane] = fields.begins[index];
    ends[lane] = fields.ends[index];
    last_forms[lane] = excluded_forms[index];
  }
  parse_vectors(fields.text, begins, ends, last_forms, decimal_mark, last_values, lanes, whole_count,
                rejected);
  std::copy_n(last_values, values.size() - whole_count, &values[whole_count]);
  while (!rejected.empty() && rejected.back() >= values.size()) rejected.pop_back();
}

}  // namespace
}  // namespace foldwise::HWY_NAMESPACE::inline decimal_fields_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise {

HWY_EXPORT(parse_fields_simd);

void parse_decimal_fields(const FieldRanges& fields, std::span<const std::uint8_t> excluded_forms,
                          char decimal_mark, std::span<double> values, std::vector<std::uint32_t>& rejected) {
  rejected.clear();
  HWY_DYNAMIC_DISPATCH(parse_fields_simd)(fields, excluded_forms, decimal_mark, values, rejected);
}

}  // namespace foldwise
#endif
