// Scores by segment as text, and the parts of that which the HTML report shares.
#pragma once

#include <string>
#include <vector>

#include "api/explanation/segment_scores.h"
#include "api/study_result.h"
#include "report/result_format.h"
#include "report/text_writer.h"

namespace foldwise {

// The segments of one column that a report has space for.
class SegmentListing {
 public:
  // Lists all in their own order, or else the `max_count` worst, weak ones first.
  SegmentListing(const StudyResult& result, const SegmentedColumn& column, std::size_t max_count);

  [[nodiscard]] const std::vector<const SegmentScore*>& get_segments() const { return segments_; }
  [[nodiscard]] const ScoreFormat& get_score_format() const { return format_; }
  // The names of the figures that accompany the score: recall and precision, or the mean and bias.
  [[nodiscard]] std::vector<std::string> get_figure_names() const;
  [[nodiscard]] std::vector<std::string> format_figures(const SegmentScore& segment) const;
  // "the worst 8 of 45 values", or empty if all are listed.
  [[nodiscard]] std::string describe_omissions() const;

 private:
  const StudyResult& result_;
  const SegmentedColumn& column_;
  std::vector<const SegmentScore*> segments_;
  ScoreFormat format_;
};

// A table for each column of --by and for the series, and a sentence on the steps ahead.
void add_segment_scores(TextWriter& writer, const StudyResult& result);

}  // namespace foldwise
