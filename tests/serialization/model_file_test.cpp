#include "serialization/model_file.h"
#include "learners/registry.h"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>

#include "foldwise/options.h"
#include "serialization/framing.h"
#include "serialization/record_encoding.h"
#include "support/datasets.h"

namespace foldwise::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using namespace std::string_literals;

Record make_record(std::vector<double> numbers) { return std::move(Record().set("x", std::move(numbers))); }

TEST(RecordEncoding, IsMessagePack) {
  Record record = make_record({1, 258});
  record.set("t", std::string_view("hi")).set("u", std::vector<Record>()).set("v", Record());
  // By the specification: a map of four; an array of one text; nil; an array of one empty map; four bytes of
  // extension type 2.
  EXPECT_EQ(encode_record(record), "\x84\xA1t\x91\xA2hi\xA1u\xC0\xA1v\x91\x80\xA1x\xD6\x02\x01\x00\x02\x01"s);
}

TEST(RecordEncoding, KeepsEveryBitOfEveryNumber) {
  for (const double number : {0.0, -0.0, 255.0, 256.0, 65536.0, -1.0, 0x1p31 - 1, 0x1p31 + 1, -0x1p31, 0.5,
                              0.1, 1e300, 5e-324, HUGE_VAL, -HUGE_VAL}) {
    const double decoded = decode_record(encode_record(make_record({1, number}))).get_numbers("x")[1];
    EXPECT_EQ(std::bit_cast<std::uint64_t>(decoded), std::bit_cast<std::uint64_t>(number)) << number;
  }
  EXPECT_TRUE(std::isnan(decode_record(encode_record(make_record({missing}))).get_number("x")));
}

TEST(RecordEncoding, SmallIntegersTakeOneByteEach) {
  EXPECT_LT(encode_record(make_record(std::vector(1000, 7.0))).size(), 1010);
}

TEST(RecordEncoding, EmptyListsKeepTheirKind) {
  Record record = make_record({});
  record.set("texts", std::vector<std::string>()).set("children", std::vector<Record>());
  const Record decoded = decode_record(encode_record(record));
  EXPECT_TRUE(decoded.get_numbers("x").empty() && decoded.get_texts("texts").empty() &&
              decoded.get_children("children").empty());
}

TEST(RecordEncoding, RejectsOtherMessagePack) {
  std::string deep;
  for (int level = 0; level < 100'000; ++level) deep += "\x81\xA1k\x91";
  const std::string claims_four_gigabytes = "\x81\xA1k\xC9\xFF\xFF\xFF\xFF\x05";
  for (const std::string& bytes :
       {""s, "\x01"s, "\x90"s, "\x80\x80"s, "\x81\xA1k\x01"s, "\x81\xA1k\x80"s, "\x81\xA1k\x92\x80\xA0"s,
        "\x81\xA1k\x92\xA0\x80"s, "\x81\xA1k\xD4\x05\x00"s, "\x81\xA1k\xD4\x09\x00"s, deep,
        claims_four_gigabytes})
    EXPECT_THROW(std::ignore = decode_record(bytes), InputError);
}

std::string make_model_file(const ModelSpec& spec,
                            const DatasetShape& shape = {.row_count = 20, .numeric_count = 2}) {
  Dataset data = make_random_dataset(shape);
  data.schema.target = "y";
  for (NumericFeature& number : data.schema.numeric_features) number.column = number.name;
  const Params params = expand_candidates(spec).front();
  return encode_model(
      {.fitted =
           {.schema = data.schema,
            .learner = spec.learner,
            .params = params,
            .model = spec.learner->fit(data, make_indices(data.get_row_count()), params, {}),
            .configured_metric = {&find_metric(shape.class_count > 0 ? "cost" : "mae"),
                                  {.class_count = shape.class_count, .threshold = 0.2, .costs = {4, 1}}},
            .cv_estimate = {.optimism = 0.5, .value = 3, .interval = Interval{2, 4}}},
       .profile = profile_features(data),
       .read_options = {.decimal = ',', .date_order = "dmy", .missing = {"-999"}},
       .weight_column = "w"});
}

// The file with a changed record, and a checksum to match.
std::string modify_model_file(const std::string& file, FunctionRef<void(Record&)> change) {
  std::string changed = "foldwise model 1\n";
  std::string_view body = std::string_view(file).substr(changed.size());
  Record record = decode_record(consume_frame(body).value());
  change(record);
  append_frame(changed, encode_record(record));
  return changed;
}

auto make_loader(std::string file) {
  return [file = std::move(file)] { std::ignore = decode_model(file, "m"); };
}

TEST(ModelFile, PreservesCvEstimateAndMetricSettings) {
  const SavedModel saved = decode_model(make_model_file("logistic:C=3", {.class_count = 2}), "m");
  const FittedModel& fitted = saved.fitted;
  EXPECT_EQ(fitted.params.get_number("C"), 3);
  EXPECT_EQ(fitted.configured_metric.metric->name, "cost");
  EXPECT_EQ(fitted.configured_metric.context.threshold, 0.2);
  EXPECT_EQ(fitted.configured_metric.context.costs.false_negative, 4);
  EXPECT_EQ(fitted.cv_estimate.value, 3);
  EXPECT_EQ(fitted.cv_estimate.interval->high, 4);
  EXPECT_EQ(saved.read_options.decimal, ',');
  EXPECT_EQ(saved.weight_column, "w");
}

TEST(ModelFile, RejectsAnyTruncationOrChangedByte) {
  const std::string file = make_model_file("ridge:alpha=1");
  EXPECT_NO_THROW(make_loader(file)());
  EXPECT_THROW(make_loader(file + "\n")(), InputError);
  for (std::size_t offset = 0; offset < file.size(); ++offset) {
    std::string changed = file;
    changed[offset] ^= 1 << (offset % 8);
    EXPECT_THROW(make_loader(changed)(), InputError) << offset;
    EXPECT_THROW(make_loader(file.substr(0, offset))(), InputError) << offset;
  }
}

TEST(ModelFile, RejectsInconsistentFields) {
  const std::string file = make_model_file("ridge:alpha=1");
  const auto make_loader_with_text = [&](std::string_view name, std::string_view text) {
    return make_loader(modify_model_file(file, [&](Record& record) { record.set(name, text); }));
  };
  EXPECT_THAT(make_loader_with_text("learner", "logistic"),
              ThrowsMessage<InputError>(HasSubstr("\"learner\"")));
  EXPECT_THAT(make_loader_with_text("learner", "last_value"),
              ThrowsMessage<InputError>(HasSubstr("\"learner\"")));
  EXPECT_THAT(make_loader_with_text("learner", "knn"), ThrowsMessage<InputError>(HasSubstr("\"params\"")));
  EXPECT_THAT(make_loader_with_text("learner", "oracle"),
              ThrowsMessage<InputError>(HasSubstr("no model \"oracle\"")));
  EXPECT_THAT(make_loader_with_text("variant", "calibrated"),
              ThrowsMessage<InputError>(HasSubstr("no variant")));
}

}  // namespace
}  // namespace foldwise::testing
