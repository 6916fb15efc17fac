#include "io/arrow_stream.h"

#include <cerrno>
#include <cstring>
#include <limits>
#include <memory>

#include "io/table_test_helpers.h"

namespace foldwise::testing {
namespace {

template <class T>
std::string to_bytes(std::initializer_list<T> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(T)};
}

// An array, buffer by buffer as the specification lays it out. The first, of valid values, may be empty.
struct Array {
  const char* format = "";
  std::int64_t length = 0;
  Texts buffers;
  std::int64_t offset = 0;
  std::vector<Array> dictionary;
};

// A stream of a table with one column, "x", that gives one batch for each array.
class Producer {
 public:
  explicit Producer(std::vector<Array> batches) : batches_(std::move(batches)) {}

  Table read_as_table(const ReadOptions& options = {}) {
    ArrowArrayStream stream{
        .get_schema = [](ArrowArrayStream* self,
                         ArrowSchema* out) { return get_producer(self).get_schema(*out); },
        .get_next = [](ArrowArrayStream* self,
                       ArrowArray* out) { return get_producer(self).get_next_batch(*out); },
        .get_last_error = [](ArrowArrayStream* /*self*/) { return "the disk went away"; },
        .release = release_structure<ArrowArrayStream>,
        .private_data = this};
    ++unreleased_count;
    return read_arrow_stream(stream, "the table", options);
  }
  [[nodiscard]] const void* get_buffer(std::size_t index) const {
    return batches_.front().buffers[index].data();
  }

  int unreleased_count = 0;
  std::int64_t skipped_row_count = 0;
  bool fails_at_end = false;

 private:
  template <class Structure>
  static Producer& get_producer(Structure* structure) {
    return *static_cast<Producer*>(structure->private_data);
  }
  template <class Structure>
  static void release_structure(Structure* structure) {
    --get_producer(structure).unreleased_count;
    structure->release = nullptr;
  }
  template <class T>
  T* retain_value(T value) {
    return static_cast<T*>(retained_.emplace_back(std::make_shared<T>(std::move(value))).get());
  }

  ArrowSchema* export_schema(const Array& array) {
    return retain_value(ArrowSchema{
        .format = array.format,
        .name = "x",
        .dictionary = array.dictionary.empty() ? nullptr : export_schema(array.dictionary.front())});
  }
  ArrowArray* export_array(const Array& array) {
    auto* const buffers = retain_value(std::vector<const void*>());
    for (const std::string& buffer : array.buffers)
      buffers->push_back(buffer.empty() ? nullptr : buffer.data());
    return retain_value(ArrowArray{
        .length = array.length,
        .null_count = -1,
        .offset = array.offset,
        .n_buffers = std::ssize(*buffers),
        .buffers = buffers->data(),
        .dictionary = array.dictionary.empty() ? nullptr : export_array(array.dictionary.front())});
  }
  int get_schema(ArrowSchema& out) {
    ++unreleased_count;
    out = {.format = "+s",
           .n_children = 1,
           .children = retain_value(export_schema(batches_.front())),
           .release = release_structure<ArrowSchema>,
           .private_data = this};
    return 0;
  }
  int get_next_batch(ArrowArray& out) {
    out = {};
    if (next_batch_index_ == batches_.size()) return fails_at_end ? EIO : 0;
    ++unreleased_count;
    const Array& array = batches_[next_batch_index_++];
    out = {.length = array.length - skipped_row_count,
           .offset = skipped_row_count,
           .n_children = 1,
           .children = retain_value(export_array(array)),
           .release = release_structure<ArrowArray>,
           .private_data = this};
    return 0;
  }

  std::vector<Array> batches_;
  std::size_t next_batch_index_ = 0;
  std::vector<std::shared_ptr<void>> retained_;
};

std::string format_arrow_column(std::vector<Array> batches) {
  return dump_table(Producer(std::move(batches)).read_as_table()).substr(2);
}

template <class T>
Array make_value_array(const char* format, std::initializer_list<T> fields) {
  return {.format = format, .length = std::ssize(fields), .buffers = {"", to_bytes(fields)}};
}

Array make_string_array(std::initializer_list<std::int32_t> offsets, const char* characters) {
  return {.format = "u", .length = std::ssize(offsets) - 1, .buffers = {"", to_bytes(offsets), characters}};
}

TEST(ArrowStream, EveryNumericTypeBecomesANumber) {
  EXPECT_EQ(format_arrow_column({make_value_array<std::int8_t>("c", {-128})}), "number[-128]");
  EXPECT_EQ(format_arrow_column({make_value_array<std::uint8_t>("C", {255})}), "number[255]");
  EXPECT_EQ(format_arrow_column({make_value_array<std::int16_t>("s", {-300})}), "number[-300]");
  EXPECT_EQ(format_arrow_column({make_value_array<std::uint16_t>("S", {65535})}), "number[65535]");
  EXPECT_EQ(format_arrow_column({make_value_array<std::int32_t>("i", {-70001})}), "number[-70001]");
  EXPECT_EQ(format_arrow_column({make_value_array<std::uint32_t>("I", {4294967295})}), "number[4294967295]");
  EXPECT_EQ(format_arrow_column({make_value_array<std::int64_t>("l", {-5000000001})}), "number[-5000000001]");
  EXPECT_EQ(format_arrow_column({make_value_array<std::uint64_t>("L", {5000000001})}), "number[5000000001]");
  EXPECT_EQ(format_arrow_column({make_value_array<std::uint16_t>("e", {0x3C00, 0xC100, 0x7BFF, 0x7E00})}),
            "number[1|-2.5|65504|]");
  EXPECT_EQ(format_arrow_column({make_value_array<float>("f", {0.25F})}), "number[0.25]");
  EXPECT_EQ(format_arrow_column({{"d:10,2", 2, {"", to_bytes<std::int64_t>({1234, 0, -5, -1})}}}),
            "number[12.34|-0.05]");
  EXPECT_EQ(format_arrow_column({{"n", 2}}), "number[|]");
}

TEST(ArrowStream, DatesAndTimestampsBecomeDates) {
  EXPECT_EQ(format_arrow_column({make_value_array<std::int32_t>("tdD", {-1, 365})}),
            "date[1969-12-31|1971-01-01]");
  EXPECT_EQ(format_arrow_column({make_value_array<std::int64_t>("tdm", {86'400'000})}), "date[1970-01-02]");
  EXPECT_EQ(format_arrow_column({make_value_array<std::int64_t>("tss:", {-3600})}),
            "date[1969-12-31 23:00:00]");
  EXPECT_EQ(format_arrow_column({make_value_array<std::int64_t>("tsn:Europe/Oslo", {61'000'000'000})}),
            "date[1970-01-01 00:01:01]");
  EXPECT_EQ(format_arrow_column({make_value_array<std::int64_t>("tDu", {1'500'000})}), "number[1.5]");
  EXPECT_EQ(format_arrow_column({make_value_array<std::int32_t>("ttm", {2'500})}), "number[2.5]");
}

TEST(ArrowStream, NullsAndOffsetsHoldAcrossBatches) {
  const Array first{"i", 3, {"\x0B", to_bytes<std::int32_t>({1, 2, 3, 4})}, 1};
  EXPECT_EQ(format_arrow_column(
                {first, make_value_array<std::int32_t>("i", {}), make_value_array<std::int32_t>("i", {5})}),
            "number[2||4|5]");
  EXPECT_EQ(format_arrow_column({{"b", 3, {"\x06", "\x02"}, 1}}), "text[True|False|]");
  Producer sliced({first});
  sliced.skipped_row_count = 1;
  EXPECT_EQ(dump_table(sliced.read_as_table()), "x:number[|4]");
}

TEST(ArrowStream, EveryLayoutOfTextBecomesACategory) {
  EXPECT_EQ(format_arrow_column({make_string_array({0, 1, 3, 3}, "bNA"), make_string_array({1, 2}, "_a")}),
            "text[b|NA||a]");
  EXPECT_EQ(format_arrow_column({{"U", 2, {"\x02", to_bytes<std::int64_t>({0, 0, 2}), "ab"}}}), "text[|ab]");
  const std::string views = to_bytes<std::int32_t>({12}) + "twelve bytes" + to_bytes<std::int32_t>({14}) +
                            "four" + to_bytes<std::int32_t>({1, 2});
  EXPECT_EQ(format_arrow_column(
                {{"vu", 2, {"", views, "unused", "__fourteen bytes", to_bytes<std::int64_t>({6, 16})}}}),
            "text[twelve bytes|fourteen bytes]");
}

TEST(ArrowStream, TextThatParsesAsNumbersOrDatesIsTypedAsInAFile) {
  EXPECT_EQ(format_arrow_column({make_string_array({0, 3, 4}, "130?")}), "number[130|]");
  EXPECT_EQ(format_arrow_column({make_string_array({0, 10}, "2012-03-30")}), "date[2012-03-30]");
  EXPECT_THAT(Producer({make_string_array({0, 1, 2, 3}, "12x")}).read_as_table().columns[0].type_error,
              has_substrings("the table, row 3", "\"x\""));
}

TEST(ArrowStream, DictionariesOfAllBatchesAreMergedAndUnusedEntriesDropped) {
  const Table table =
      Producer(
          {{"c", 3, {"\x05", to_bytes<std::int8_t>({2, 9, 0})}, 0, {make_string_array({0, 1, 2, 3}, "zq7")}},
           {"c", 2, {"", to_bytes<std::int8_t>({1, 0})}, 0, {make_string_array({0, 1, 2}, "az")}}})
          .read_as_table();
  EXPECT_EQ(dump_table(table), "x:text[7||z|z|a]");
  EXPECT_EQ(table.columns[0].levels, (Texts{"7", "a", "z"}));
  const Array numbered{
      "c", 2, {"", to_bytes<std::int8_t>({0, 1})}, 0, {make_value_array<std::int32_t>("i", {10, 9})}};
  EXPECT_EQ(Producer({numbered}).read_as_table().columns[0].levels, (Texts{"9", "10"}));
}

TEST(ArrowStream, IdentifiersThatADoubleWouldMergeStayDistinct) {
  EXPECT_EQ(format_arrow_column({make_value_array<std::int64_t>("l", {9007199254740992, 9007199254740993})}),
            "text[9007199254740992|9007199254740993]");
}

TEST(ArrowStream, TheUserCanNameMissingValues) {
  const ReadOptions options{.missing = {"-999", "x"}};
  EXPECT_EQ(dump_table(Producer({make_value_array("g", {1.0, -999.0})}).read_as_table(options)),
            "x:number[1|]");
  EXPECT_EQ(dump_table(Producer({make_string_array({0, 1, 2}, "ax")}).read_as_table(options)), "x:text[a|]");
}

TEST(ArrowStream, UnsupportedValuesAreATypeError) {
  const Array infinite = make_value_array("g", {1.0, std::numeric_limits<double>::infinity()});
  EXPECT_THAT(Producer({infinite}).read_as_table().columns[0].type_error,
              has_substrings("row 2", "not a finite number"));
  EXPECT_THAT(Producer({{"+l", 1}}).read_as_table().columns[0].type_error,
              has_substrings("\"+l\"", "--drop \"x\""));
}

TEST(ArrowStream, DoublesAreSharedAndReleasedWithTheTable) {
  Producer producer({make_value_array("g", {1.0, 2.0, 3.0})});
  Table table = producer.read_as_table();
  EXPECT_EQ(table.columns[0].numbers.data, producer.get_buffer(1));
  EXPECT_EQ(producer.unreleased_count, 1);
  table = {};
  EXPECT_EQ(producer.unreleased_count, 0);
}

TEST(ArrowStream, AFailingStreamIsReportedAndReleased) {
  Producer producer({make_value_array("g", {1.0})});
  producer.fails_at_end = true;
  EXPECT_THAT([&] { producer.read_as_table(); },
              ::testing::ThrowsMessage<InputError>(has_substrings("the table", "disk went away")));
  EXPECT_EQ(producer.unreleased_count, 0);
}

}  // namespace
}  // namespace foldwise::testing
