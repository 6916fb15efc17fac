#include "serialization/record_encoding.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "foldwise/error.h"

namespace foldwise {
namespace {

static_assert(std::endian::native == std::endian::little, "numbers are stored as they lie in memory");

using Json = nlohmann::json;
using Numbers = std::vector<double>;
using Texts = std::vector<std::string>;
using Children = std::vector<Record>;

// The extension type of a list of numbers.
enum NumberType : std::uint8_t { uint8 = 1, uint16, int32, float32, float64 };

template <class T>
bool is_representable(double value) {
  const bool is_in_range =
      value >= std::numeric_limits<T>::lowest() && value <= std::numeric_limits<T>::max();
  if (!is_in_range) return !std::is_integral_v<T> && !std::isfinite(value);
  const double narrowed = static_cast<T>(value);
  return narrowed == value && std::signbit(narrowed) == std::signbit(value);
}

template <class T>
Json pack_numbers_as(const Numbers& numbers, NumberType type) {
  std::vector<std::uint8_t> bytes(numbers.size() * sizeof(T));
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const auto narrowed = static_cast<T>(numbers[i]);
    std::memcpy(&bytes[i * sizeof(T)], &narrowed, sizeof(T));
  }
  return Json::binary(std::move(bytes), type);
}

Json pack_numbers(const Numbers& numbers) {
  using std::ranges::all_of;
  if (all_of(numbers, is_representable<std::uint8_t>)) return pack_numbers_as<std::uint8_t>(numbers, uint8);
  if (all_of(numbers, is_representable<std::uint16_t>))
    return pack_numbers_as<std::uint16_t>(numbers, uint16);
  if (all_of(numbers, is_representable<std::int32_t>)) return pack_numbers_as<std::int32_t>(numbers, int32);
  if (all_of(numbers, is_representable<float>)) return pack_numbers_as<float>(numbers, float32);
  return pack_numbers_as<double>(numbers, float64);
}

template <class T>
std::optional<Numbers> unpack_numbers_as(const Json::binary_t& bytes) {
  if (bytes.size() % sizeof(T) != 0) return std::nullopt;
  Numbers numbers(bytes.size() / sizeof(T));
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    T stored = 0;
    std::memcpy(&stored, &bytes[i * sizeof(T)], sizeof(T));
    numbers[i] = stored;
  }
  return numbers;
}

std::optional<Numbers> unpack_numbers(const Json::binary_t& bytes) {
  switch (bytes.subtype()) {
    case uint8:
      return unpack_numbers_as<std::uint8_t>(bytes);
    case uint16:
      return unpack_numbers_as<std::uint16_t>(bytes);
    case int32:
      return unpack_numbers_as<std::int32_t>(bytes);
    case float32:
      return unpack_numbers_as<float>(bytes);
    case float64:
      return unpack_numbers_as<double>(bytes);
    default:
      return std::nullopt;
  }
}

Json to_document(const Record& record);

Json convert_field(const Record::Field& field) {
  if (const auto* numbers = std::get_if<Numbers>(&field)) return pack_numbers(*numbers);
  if (const auto* texts = std::get_if<Texts>(&field)) return *texts;
  Json children;
  for (const Record& child : std::get<Children>(field)) children.push_back(to_document(child));
  return children;
}

Json to_document(const Record& record) {
  Json document = Json::object();
  for (const auto& [name, field] : record.get_fields()) document[name] = convert_field(field);
  return document;
}

std::string encode_document(const Json& document) {
  std::string bytes;
  Json::to_msgpack(document, bytes);
  return bytes;
}

// MessagePack's first byte for a container of fewer than 2^4, 2^16 and 2^32 elements.
using ContainerMarkers = std::array<std::uint8_t, 3>;
constexpr ContainerMarkers map_markers = {0x80, 0xDE, 0xDF};
constexpr ContainerMarkers array_markers = {0x90, 0xDC, 0xDD};

std::string encode_container_header(const ContainerMarkers& markers, std::size_t size) {
  if (size < 16) return {static_cast<char>(markers[0] + size)};
  const bool is_short = size <= std::numeric_limits<std::uint16_t>::max();
  std::string header = {static_cast<char>(markers[is_short ? 1 : 2])};
  for (int shift = is_short ? 8 : 24; shift >= 0; shift -= 8) header += static_cast<char>(size >> shift);
  return header;
}

// Builds a record from the parser's events, and stops the parser at the first that does not belong in one.
// The parser recurses, so the limit on depth has to act while it runs.
class RecordBuilder final : public nlohmann::json_sax<Json> {
 public:
  [[nodiscard]] Record release_record() && { return std::move(root_); }

  bool start_object(std::size_t /*size*/) override {
    constexpr std::size_t max_depth = 32;
    if (!open_records_.empty() && !(is_in_list() && open_records_.back().texts.empty())) return false;
    open_records_.emplace_back();
    return open_records_.size() <= max_depth;
  }
  bool end_object() override {
    Record record = std::move(open_records_.back().record);
    open_records_.pop_back();
    (open_records_.empty() ? root_ : open_records_.back().children.emplace_back()) = std::move(record);
    return true;
  }
  bool key(std::string& name) override {
    open_records_.back().name = std::move(name);
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    return !open_records_.empty() && !std::exchange(open_records_.back().in_list, true);
  }
  bool string(std::string& text) override {
    if (!is_in_list() || !open_records_.back().children.empty()) return false;
    open_records_.back().texts.push_back(std::move(text));
    return true;
  }
  bool end_array() override {
    OpenRecord& open = open_records_.back();
    open.in_list = false;
    return open.children.empty() ? set_field(std::exchange(open.texts, {}))
                                 : set_field(std::exchange(open.children, {}));
  }

  bool null() override { return set_field(Children()); }
  bool binary(Json::binary_t& bytes) override {
    std::optional<Numbers> numbers = unpack_numbers(bytes);
    return numbers && set_field(std::move(*numbers));
  }

  bool boolean(bool /*value*/) override { return false; }
  bool number_integer(std::int64_t /*value*/) override { return false; }
  bool number_unsigned(std::uint64_t /*value*/) override { return false; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return false; }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  // A partly parsed record, and the field that is being parsed.
  struct OpenRecord {
    Record record;
    std::string name;
    bool in_list = false;
    Texts texts;
    Children children;
  };

  [[nodiscard]] bool is_in_list() const { return !open_records_.empty() && open_records_.back().in_list; }

  bool set_field(Record::Field field) {
    if (open_records_.empty() || is_in_list()) return false;
    open_records_.back().record.set(open_records_.back().name, std::move(field));
    return true;
  }

  std::vector<OpenRecord> open_records_;
  Record root_;
};

}  // namespace

std::string encode_record(const Record& record) { return encode_document(to_document(record)); }

void write_record(const LazyRecord& lazy, ByteSink sink) {
  if (lazy.child_count == 0) return sink(encode_record(lazy.record));
  sink(encode_container_header(map_markers, lazy.record.get_fields().size()));
  for (const auto& [name, field] : lazy.record.get_fields()) {
    sink(encode_document(name));
    if (name != lazy.list_name) {
      sink(encode_document(convert_field(field)));
      continue;
    }
    sink(encode_container_header(array_markers, lazy.child_count));
    for (std::size_t index = 0; index < lazy.child_count; ++index) write_record(lazy.make_child(index), sink);
  }
}

Record decode_record(std::string_view bytes) {
  RecordBuilder builder;
  if (!Json::sax_parse(bytes.begin(), bytes.end(), &builder, Json::input_format_t::msgpack))
    throw InputError("its contents are not a record");
  return std::move(builder).release_record();
}

}  // namespace foldwise
