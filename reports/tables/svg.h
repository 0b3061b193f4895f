// Just enough SVG for the charts. The pictures carry their own styles, so they stand alone or go in a page.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fusebench::tables {

struct Point {
  double x = 0;
  double y = 0;
};

// Maps the values from `low` to `high` onto the pixels from `start` to `end`.
struct Axis {
  double low = 0;
  double high = 1;
  double start = 0;
  double end = 1;
  bool logarithmic = false;

  [[nodiscard]] double pixel(double value) const;  // values outside the range stop at its ends
  [[nodiscard]] std::vector<double> ticks() const;
};

// A logarithmic axis that holds all of `values`, which are positive, with a little room.
Axis log_axis(const std::vector<double>& values, double start, double end);

inline constexpr std::string_view kInk = "#1f2328";
inline constexpr std::string_view kMuted = "#6e7781";
inline constexpr std::string_view kFailed = "#c62828";

// Gives each name a colour that colour-blind readers can tell from the others, in order of first use.
class Palette {
 public:
  std::string_view colour(const std::string& name);
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

 private:
  std::vector<std::string> names_;
};

class Svg {
 public:
  Svg(double width, double height, std::string_view title);

  void line(Point from, Point to, std::string_view colour, double width = 1);
  void polyline(const std::vector<Point>& points, std::string_view colour);
  void box(Point corner, Point opposite, std::string_view colour, double opacity = 1);
  void dot(Point centre, std::string_view colour, std::string_view tooltip);
  // `anchor` is "start", "middle" or "end"; `at.y` is the middle of the letters.
  void text(Point at, std::string_view words, std::string_view anchor = "start",
            std::string_view colour = kInk);

  // Grid lines across the other axis, with their values and a title.
  void x_grid(const Axis& x, double top, double bottom, std::string_view title, std::string_view unit = "");
  void y_grid(const Axis& y, double left, double right, std::string_view title);
  void legend(Point at, Palette palette);  // as many names as fit

  [[nodiscard]] std::string finish() const { return out_ + "</svg>\n"; }

 private:
  double width_;
  std::string out_;
};

}  // namespace fusebench::tables
