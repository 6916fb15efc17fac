// A line plot in plain characters, 80 columns wide at most, that needs no colour.
#pragma once

#include <string>
#include <vector>

namespace foldwise {

struct PlotLine {
  std::string label;
  char marker = '*';
  // One for each of the plot's x values. NaN leaves a gap.
  std::vector<double> values;
};

struct TerminalPlot {
  std::string x_label;
  // The x coordinate of each point, in any units, ascending or descending.
  std::vector<double> x;
  // The tick label of each point. Labels that do not fit are omitted.
  std::vector<std::string> x_ticks;
  // Later lines are drawn over earlier ones.
  std::vector<PlotLine> lines;
};

[[nodiscard]] std::vector<std::string> render_plot(const TerminalPlot& plot);

}  // namespace foldwise
