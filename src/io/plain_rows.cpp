#include "io/plain_rows.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "io/limits.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "io/plain_rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::HWY_NAMESPACE::inline plain_rows_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr std::size_t block_bytes = 64;

// A bit for each byte of `block` that equals `byte`.
HWY_INLINE std::uint64_t find_byte(const char* block, char byte) {
  const hn::CappedTag<std::uint8_t, block_bytes> tag;
  constexpr std::size_t lanes = hn::MaxLanes(tag);
  std::uint64_t matches = 0;
  for (std::size_t offset = 0; offset < block_bytes; offset += lanes) {
    const auto bytes = hn::LoadU(tag, reinterpret_cast<const std::uint8_t*>(block + offset));
    std::uint8_t mask_bytes[8];
    hn::StoreMaskBits(tag, hn::Eq(bytes, hn::Set(tag, static_cast<std::uint8_t>(byte))), mask_bytes);
    hwy::UnsignedFromSize<lanes / 8> bits = 0;
    std::memcpy(&bits, mask_bytes, sizeof bits);
    matches |= std::uint64_t{bits} << offset;
  }
  return matches;
}

// Each has a bit for each byte of a block.
struct BlockMasks {
  // Separators outside quotes, and `row_ends`.
  std::uint64_t field_ends = 0;
  // The first byte of each line end, up to the first byte that a plain row cannot have.
  std::uint64_t row_ends = 0;
  bool is_plain = true;
};

// Classifies consecutive blocks, the first of which starts a row.
class BlockClassifier {
 public:
  explicit BlockClassifier(char separator) : separator_(separator) {}

  HWY_INLINE BlockMasks classify_block(const char* block) {
    constexpr std::size_t prefetch_bytes = 2048;
    __builtin_prefetch(block + prefetch_bytes);
    const std::uint64_t returns = find_byte(block, '\r');
    const std::uint64_t line_feeds = find_byte(block, '\n');
    const std::uint64_t quotes = find_byte(block, '"');
    const std::uint64_t row_ends = returns | (line_feeds & ~shift_with_carry(returns, return_carry_));
    std::uint64_t separators = find_byte(block, separator_);
    std::uint64_t opening_quotes = 0;
    std::uint64_t violations = 0;
    if ((quotes | quoted_carry_ | closing_carry_) != 0) {
      // From each opening quote to the byte before its closing quote.
      std::uint64_t quoted = quotes ^ quoted_carry_;
      for (std::size_t shift = 1; shift < block_bytes; shift *= 2) quoted ^= quoted << shift;
      quoted_carry_ = quoted >> 63;
      separators &= ~quoted;
      opening_quotes = quotes & quoted;
      violations = (row_ends & quoted) |
                   (shift_with_carry(quotes & ~quoted, closing_carry_) & ~(separators | row_ends));
    }
    const std::uint64_t field_ends = separators | row_ends;
    const std::uint64_t field_starts = shift_with_carry(field_ends | line_feeds, start_carry_);
    violations |= opening_quotes & ~field_starts;
    if (separator_ == ' ') violations |= (field_starts & field_ends) | find_byte(block, '\t');
    return {field_ends, row_ends & ~violations & (violations - 1), violations == 0};
  }

 private:
  // Moves each bit to the next byte's position. `carry` passes from block to block.
  static HWY_INLINE std::uint64_t shift_with_carry(std::uint64_t bits, std::uint64_t& carry) {
    return bits << 1 | std::exchange(carry, bits >> 63);
  }

  char separator_;
  std::uint64_t return_carry_ = 0;
  std::uint64_t quoted_carry_ = 0;
  std::uint64_t closing_carry_ = 0;
  std::uint64_t start_carry_ = 1;
};

// Adds the row that ends at `line_end` to `run`, unless it may be blank.
HWY_INLINE bool append_row(std::string_view text, char separator, std::size_t line_end, RowRun& run) {
  const auto may_be_blank = [&](char byte) {
    return byte == separator || byte == '"' || byte == ' ' || byte == '\t';
  };
  std::size_t offset = run.end;
  while (offset < line_end && may_be_blank(text[offset])) ++offset;
  if (offset >= line_end) return false;
  run.end = line_end + (text[line_end] == '\r' && text[line_end + 1] == '\n' ? 2 : 1);
  ++run.row_count;
  return true;
}

HWY_INLINE bool has_whole_block(std::string_view text, std::size_t offset) {
  return offset + block_bytes + FieldRanges::margin_bytes <= text.size();
}

RowRun count_rows_simd(std::string_view text, char separator, std::size_t begin, std::size_t limit) {
  RowRun run{.end = begin};
  BlockClassifier classifier(separator);
  for (std::size_t offset = begin; has_whole_block(text, offset); offset += block_bytes) {
    const BlockMasks masks = classifier.classify_block(&text[offset]);
    for (std::uint64_t bits = masks.row_ends; bits != 0; bits &= bits - 1) {
      if (run.end >= limit || !append_row(text, separator, offset + std::countr_zero(bits), run)) return run;
    }
    if (!masks.is_plain) break;
  }
  return run;
}

// Writes `base` plus the index of each set bit. Surplus elements, up to a multiple of 8, avoid a branch on
// each.
HWY_INLINE void write_bit_indices(std::uint64_t bits, std::int32_t base, std::int32_t* indices) {
  do {
    for (std::size_t i = 0; i < 8; ++i, bits &= bits - 1) {
      std::int32_t index = base + std::countr_zero(bits | std::uint64_t{1} << 63);
      // Keeps GCC from assembling a vector lane by lane, which is slower than the scalar stores.
      asm("" : "+r"(index));
      *indices++ = index;
    }
  } while (bits != 0);
}

// Writes `ends`, which has capacity for `max_rows` rows and a block.
HWY_INLINE RowRun find_field_ends(std::string_view text, char separator, std::size_t begin,
                                  std::size_t column_count, std::size_t max_rows, std::int32_t* ends) {
  RowRun run{.end = begin};
  BlockClassifier classifier(separator);
  std::size_t field_count = 0;
  std::size_t count_at_row_end = column_count;
  // Blocks without a field end. Their count bounds the length of a field.
  std::size_t inner_block_count = 0;
  for (std::size_t offset = begin; has_whole_block(text, offset); offset += block_bytes) {
    const BlockMasks masks = classifier.classify_block(&text[offset]);
    if (masks.field_ends == 0 && (++inner_block_count + 2) * block_bytes > max_field_bytes) break;
    write_bit_indices(masks.field_ends, static_cast<std::int32_t>(offset - begin), ends + field_count);
    for (std::uint64_t bits = masks.row_ends; bits != 0; bits &= bits - 1) {
      if (field_count + std::popcount(masks.field_ends & (bits ^ (bits - 1))) != count_at_row_end ||
          !append_row(text, separator, offset + std::countr_zero(bits), run) || run.row_count == max_rows)
        return run;
      count_at_row_end += column_count;
    }
    field_count += std::popcount(masks.field_ends);
    if (!masks.is_plain || field_count >= count_at_row_end) break;
  }
  return run;
}

RowRun split_rows_simd(std::string_view text, char separator, std::size_t begin, std::size_t column_count,
                       std::size_t max_rows, FieldRanges& fields) {
  std::int32_t* HWY_RESTRICT const begins = fields.begins.data();
  std::int32_t* HWY_RESTRICT const ends = fields.ends.data();
  const RowRun run = find_field_ends(text, separator, begin, column_count, max_rows, ends);
  const std::size_t field_count = run.row_count * column_count;
  begins[0] = 0;
  for (std::size_t field = 1; field < field_count; ++field) begins[field] = ends[field - 1] + 1;
  // After CR LF, a row begins one byte later.
  for (std::size_t field = column_count; field < field_count; field += column_count)
    begins[field] += fields.text[begins[field]] == '\n' ? 1 : 0;
  return run;
}

}  // namespace
}  // namespace foldwise::HWY_NAMESPACE::inline plain_rows_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise {

HWY_EXPORT(count_rows_simd);
HWY_EXPORT(split_rows_simd);

RowRun count_plain_rows(std::string_view text, char separator, std::size_t begin, std::size_t limit) {
  return HWY_DYNAMIC_DISPATCH(count_rows_simd)(text, separator, begin, limit);
}

RowRun split_plain_rows(std::string_view text, char separator, std::size_t begin, std::size_t column_count,
                        std::size_t max_rows, FieldRanges& fields) {
  if (begin < FieldRanges::margin_bytes || max_rows == 0) return {.end = begin};
  const std::size_t capacity = std::max(fields.ends.size(), max_rows * column_count + 64);
  fields.text = text.data() + begin;
  fields.begins.resize(capacity);
  fields.ends.resize(capacity);
  return HWY_DYNAMIC_DISPATCH(split_rows_simd)(text, separator, begin, column_count, max_rows, fields);
}

}  // namespace foldwise
#endif
