#include "reports/tables/svg.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "reports/text.h"

namespace fusebench::tables {
namespace {

constexpr std::string_view kGrid = "#dde1e6";
constexpr std::array<std::string_view, 6> kColours{"#0072b2", "#e69f00", "#009e73",
                                                   "#cc79a7", "#56b4e9", "#d55e00"};
constexpr double kMaxTicks = 7;
constexpr double kLetterWidth = 6.6;

std::vector<double> even_ticks(double low, double high) {
  const double least = (high - low) / kMaxTicks;
  double step = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {2.0, 2.5, 2.0}) step *= step < least ? factor : 1;
  std::vector<double> ticks;
  for (int i = 0; i <= kMaxTicks; ++i) {
    const double tick = (std::ceil(low / step) + i) * step;
    if (tick <= high) ticks.push_back(tick);
  }
  return ticks;
}

}  // namespace

double Axis::pixel(double value) const {
  const double share =
      logarithmic ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low);
  return std::lerp(start, end, share > 0 ? std::min(share, 1.0) : 0.0);
}

std::vector<double> Axis::ticks() const {
  if (!logarithmic || high < 5 * low) return even_ticks(low, high);
  std::vector<double> ticks;
  const bool sparse = high > 300 * low;
  for (const double exponent :
       even_ticks(std::floor(std::log10(low)), std::max(std::log10(high), std::log10(low) + 5))) {
    for (const double digit : {1.0, 2.0, 5.0}) {
      const double tick = digit * std::pow(10, exponent);
      if (tick >= low && tick <= high && (digit == 1 || !sparse)) ticks.push_back(tick);
    }
  }
  return ticks;
}

Axis log_axis(const std::vector<double>& values, double start, double end) {
  const auto [least, most] = std::ranges::minmax(values);
  return {.low = least / 1.25, .high = most * 1.25, .start = start, .end = end, .logarithmic = true};
}

std::string_view Palette::colour(const std::string& name) {
  const size_t index = std::ranges::find(names_, name) - names_.begin();
  if (index == kColours.size()) return kMuted;
  if (index == names_.size()) names_.push_back(name);
  return kColours.at(index);
}

Svg::Svg(double width, double height, std::string_view title)
    : width_(width),
      out_(
          fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0:.0f}" height="{1:.0f}" )"
                      R"(viewBox="0 0 {0:.0f} {1:.0f}" role="img" aria-label="{2}" font-family="sans-serif" )"
                      R"(font-size="12"><rect width="100%" height="100%" fill="#fff"/>)"
                      "\n",
                      width, height, escape_markup(title))) {}

void Svg::line(Point from, Point to, std::string_view colour, double width) {
  out_ += fmt::format("<path d=\"M{:.1f} {:.1f}L{:.1f} {:.1f}\" stroke=\"{}\" stroke-width=\"{:g}\"/>\n",
                      from.x, from.y, to.x, to.y, colour, width);
}

void Svg::polyline(const std::vector<Point>& points, std::string_view colour) {
  out_ += "<polyline points=\"";
  for (const Point& point : points) out_ += fmt::format("{:.1f},{:.1f} ", point.x, point.y);
  out_ += fmt::format("\" fill=\"none\" stroke=\"{}\" stroke-width=\"1.5\"/>\n", colour);
}

void Svg::box(Point corner, Point opposite, std::string_view colour, double opacity) {
  out_ +=
      fmt::format("<path d=\"M{0:.1f} {1:.1f}H{2:.1f}V{3:.1f}H{0:.1f}Z\" fill=\"{4}\" opacity=\"{5:g}\"/>\n",
                  corner.x, corner.y, opposite.x, opposite.y, colour, opacity);
}

void Svg::dot(Point centre, std::string_view colour, std::string_view tooltip) {
  out_ +=
      fmt::format("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"3.5\" fill=\"{}\"><title>{}</title></circle>\n",
                  centre.x, centre.y, colour, escape_markup(tooltip));
}

void Svg::text(Point at, std::string_view words, std::string_view anchor, std::string_view colour) {
  out_ += fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\" fill=\"{}\">{}</text>\n", at.x,
                      at.y + 4, anchor, colour, escape_markup(words));
}

void Svg::x_grid(const Axis& x, double top, double bottom, std::string_view title, std::string_view unit) {
  for (const double tick : x.ticks()) {
    line({x.pixel(tick), top}, {x.pixel(tick), bottom}, kGrid);
    text({x.pixel(tick), bottom + 11}, fmt::format("{:g}{}", tick, unit), "middle", kMuted);
  }
  text({(x.start + x.end) / 2, bottom + 29}, title, "middle", kMuted);
}

void Svg::y_grid(const Axis& y, double left, double right, std::string_view title) {
  for (const double tick : y.ticks()) {
    line({left, y.pixel(tick)}, {right, y.pixel(tick)}, kGrid);
    text({left - 6, y.pixel(tick)}, fmt::format("{:g}", tick), "end", kMuted);
  }
  text({left - 6, y.end - 14}, title, "end", kMuted);
}

void Svg::legend(Point at, Palette palette) {
  for (const std::string& name : palette.names()) {
    const double end = at.x + 32 + kLetterWidth * static_cast<double>(name.size());
    if (end > width_) return text(at, "…");
    box({at.x, at.y - 5}, {at.x + 10, at.y + 5}, palette.colour(name));
    text({at.x + 15, at.y}, name);
    at.x = end;
  }
}

}  // namespace fusebench::tables
