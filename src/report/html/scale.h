// A chart axis: its value range and ticks.
#pragma once

#include <string>
#include <vector>

#include "inference/distributions.h"

namespace foldwise::html {

struct Scale {
  struct Tick {
    double value = 0;
    std::string label;
  };

  // The values at the left or bottom, and at the other end.
  double start = 0;
  double end = 1;
  // Evenly spaced.
  std::vector<Tick> ticks;

  // Covers `extent` plus padding, with ticks at round numbers.
  [[nodiscard]] static Scale make_linear(Interval extent);
  // The same for days since 1970-01-01, with ticks at the starts of years, months, days or hours.
  [[nodiscard]] static Scale make_dates(Interval extent);
  // Equal slots, centred on 0, 1, 2, ...
  [[nodiscard]] static Scale make_categorical(const std::vector<std::string>& labels);

  // Maps `start` to 0 and `end` to 1.
  [[nodiscard]] double normalize_value(double value) const { return (value - start) / (end - start); }
  // In characters.
  [[nodiscard]] std::size_t get_max_label_width() const;
  // The evenly spaced subset of ticks that fits in `length` when each label occupies `label_size`.
  [[nodiscard]] std::vector<Tick> select_ticks(double length, double label_size) const;
};

// Formats `position`, clamped to [0, 1], as an SVG length: "12.5%".
[[nodiscard]] std::string format_svg_percent(double position);

}  // namespace foldwise::html
