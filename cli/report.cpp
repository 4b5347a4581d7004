#include "report.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "text.hpp"

namespace ingot::cli {
namespace {

constexpr std::string_view style = R"(
:root { color-scheme: light dark; --faint: #8884; --muted: #7b8089; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1080px; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 1.5em; margin: 0; overflow-wrap: anywhere; }
h2 { font-size: 1.15em; margin: 2em 0 0; }
p, small, th { color: var(--muted); }
p { margin: .3em 0 .9em; }
.figures { display: flex; flex-wrap: wrap; gap: 1em 3em; margin-top: 1.4em; }
.figures b { display: block; font-size: 1.7em; }
.strip { display: flex; height: 2.6em; margin-bottom: .8em; }
.strip a { box-shadow: inset -1px 0 #fff8; }
.bar { display: block; height: .8em; min-width: 1px; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
td, th { padding: .3em .6em; border-bottom: 1px solid var(--faint); text-align: left; vertical-align: baseline; }
.number { text-align: right; white-space: nowrap; }
small { display: block; overflow-wrap: anywhere; }
tr:target { background: var(--faint); }
svg { width: 100%; font-size: 13px; }
svg text { fill: var(--muted); }
svg line { stroke: var(--faint); }
svg polyline { fill: none; stroke: var(--muted); stroke-width: 2; stroke-dasharray: 6 4; }
)";

struct Family {
  /// A kernel belongs to the first family whose word its operation holds.
  std::string_view word;
  std::string_view title;
  std::string_view colour;
};

constexpr std::array<Family, 9> families = {{
    {"conv", "Convolution", "#4269d0"},
    {"matmul", "Matrix product", "#efb118"},
    {"attention", "Attention", "#ff725c"},
    {"recurrent", "Recurrent", "#a463f2"},
    {"pool", "Pooling", "#6cc5b0"},
    {"normalize", "Normalisation", "#3ca951"},
    {"softmax", "Softmax", "#ff8ab7"},
    {"reduce", "Reduction", "#9c6b4e"},
    {"", "Pointwise, copies and others", "#9498a0"},
}};

const Family& family_of(const Kernel& kernel) {
  return *std::ranges::find_if(
      families, [&](const Family& family) { return kernel.operation.find(family.word) != std::string::npos; });
}

std::string escaped(std::string_view source) {
  std::string result;
  for (const char letter : printable(source)) {
    const bool special = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    result += special ? text("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return result;
}

std::string tooltip(const Kernel& kernel) {
  return escaped(text("{}: {:.1f} µs ({})", kernel.operation, kernel.milliseconds * 1e3, kernel.layers_text()));
}

std::string bar(double fraction, const Family& family) {
  return text(R"(<span class="bar" style="width:{:.1f}%;background:{}"></span>)", 100 * fraction, family.colour);
}

std::string page_heading(const Benchmark& benchmark) {
  const auto figure = [](const std::string& value, std::string_view label) {
    return text("<div><b>{}</b>{}</div>", value, label);
  };
  return text("<h1>{}</h1><p>{} · {} · precision: {}</p>\n<div class=\"figures\">{}{}{}{}</div>\n",
              escaped(benchmark.model), escaped(benchmark.device_name), escaped(shapes_text(benchmark.plan.shapes)),
              escaped(benchmark.precision),
              figure(text("{:.4g} ms", benchmark.median()), "median of " + counted(benchmark.times.size(), "run")),
              figure(text("{:.4g} ms", benchmark.percentile(99)), "99th percentile"),
              figure(std::to_string(benchmark.plan.launches()), "kernels"),
              figure(size_text(benchmark.plan.arena_bytes), "working memory"));
}

std::string time_section(const Benchmark& benchmark) {
  const std::vector<Kernel>& kernels = benchmark.plan.kernels;
  std::string html = text(
      "<h2>Where the time goes</h2><p>The kernels in the order they run. Timed one by one they take {:.4g} ms; in a "
      "whole run they may overlap.</p>\n<div class=\"strip\">",
      benchmark.kernel_milliseconds);
  for (size_t index = 0; index < kernels.size(); ++index) {
    const Kernel& kernel = kernels[index];
    html += text(R"(<a href="#k{}" title="{}" style="width:{:.3f}%;background:{}"></a>)", index, tooltip(kernel),
                 100 * benchmark.share(kernel.milliseconds), family_of(kernel).colour);
  }
  html += "</div>\n<table>";
  for (const Family& family : families) {
    size_t count = 0;
    double milliseconds = 0;
    for (const Kernel& kernel : kernels) {
      if (&family_of(kernel) != &family) continue;
      ++count;
      milliseconds += kernel.milliseconds;
    }
    if (count == 0) continue;
    html += text(R"(<tr><td>{}<td class="number">{}<td class="number">{:.1f} µs<td class="number">{:.1f}%)"
                 R"(<td style="width:45%">{})",
                 family.title, counted(count, "kernel"), milliseconds * 1e3, 100 * benchmark.share(milliseconds),
                 bar(benchmark.share(milliseconds), family));
  }
  return html + "</table>\n";
}

/// Spreads whole powers of ten between two pixels.
struct LogAxis {
  double from_pixel;
  double to_pixel;
  int lowest = std::numeric_limits<int>::max();
  int highest = std::numeric_limits<int>::min();

  void include(double value) {
    lowest = std::min(lowest, static_cast<int>(std::floor(std::log10(value))));
    highest = std::max(highest, static_cast<int>(std::floor(std::log10(value))) + 1);
  }
  double pixel(double value) const {
    return from_pixel + (to_pixel - from_pixel) * (std::log10(value) - lowest) / (highest - lowest);
  }
};

std::string grid(const LogAxis& x, const LogAxis& y) {
  std::string svg;
  for (int power = x.lowest; power <= x.highest; ++power) {
    const double value = std::pow(10, power);
    svg += text(R"(<line x1="{0}" x2="{0}" y1="{1}" y2="{2}"/><text x="{0}" y="{1}" dy="18" text-anchor="middle">)"
                "{3:g}</text>",
                x.pixel(value), y.from_pixel, y.to_pixel, value);
  }
  for (int power = y.lowest; power <= y.highest; ++power) {
    const double value = std::pow(10, power);
    svg += text(R"(<line y1="{0}" y2="{0}" x1="{1}" x2="{2}"/><text y="{0}" x="{1}" dx="-8" dy="4" text-anchor="end">)"
                "{3:g}</text>",
                y.pixel(value), x.from_pixel, x.to_pixel, value);
  }
  return svg + R"(<text x="560" y="432" text-anchor="middle">FLOP per byte moved</text>)"
               R"svg(<text transform="translate(14 200) rotate(-90)" text-anchor="middle">TFLOP/s</text>)svg";
}

bool is_plotted(const Kernel& kernel) { return kernel.teraflops() > 0 && kernel.bytes > 0; }

std::string roofline_section(const Benchmark& benchmark) {
  const std::vector<Kernel>& kernels = benchmark.plan.kernels;
  if (std::ranges::none_of(kernels, is_plotted)) return "";
  LogAxis x = {80, 1040};
  LogAxis y = {390, 12};
  double best_teraflops = 0;
  double best_terabytes = 0;
  for (const Kernel& kernel : kernels) {
    best_teraflops = std::max(best_teraflops, kernel.teraflops());
    best_terabytes = std::max(best_terabytes, kernel.gigabytes_per_second() / 1e3);
    if (!is_plotted(kernel)) continue;
    x.include(kernel.flops / kernel.bytes);
    y.include(kernel.teraflops());
  }

  const double left = std::max(std::pow(10, x.lowest), std::pow(10, y.lowest) / best_terabytes);
  const double ridge = std::max(left, best_teraflops / best_terabytes);
  std::string html = text(
      "<h2>Roofline</h2><p>A circle's area is its kernel's time. The roof is the best that any kernel here reached, "
      "{:.3g} TFLOP/s and {:.0f} GB/s, not the device's limit.</p>\n"
      R"(<svg viewBox="0 0 1080 440" role="img">{}<polyline points="{},{} {},{} {},{}"/>)",
      best_teraflops, best_terabytes * 1e3, grid(x, y), x.pixel(left),
      y.pixel(std::min(left * best_terabytes, best_teraflops)), x.pixel(ridge), y.pixel(best_teraflops), x.to_pixel,
      y.pixel(best_teraflops));
  for (size_t index = 0; index < kernels.size(); ++index) {
    const Kernel& kernel = kernels[index];
    if (!is_plotted(kernel)) continue;
    html += text(R"(<a href="#k{}"><circle cx="{:.1f}" cy="{:.1f}" r="{:.1f}" fill="{}" opacity=".65">)"
                 "<title>{}</title></circle></a>",
                 index, x.pixel(kernel.flops / kernel.bytes), y.pixel(kernel.teraflops()),
                 std::max(2.5, 36 * std::sqrt(benchmark.share(kernel.milliseconds))), family_of(kernel).colour,
                 tooltip(kernel));
  }
  return html + "</svg>\n";
}

std::string kernel_section(const Benchmark& benchmark) {
  const std::vector<Kernel>& kernels = benchmark.plan.kernels;
  double slowest = std::numeric_limits<double>::min();
  for (const Kernel& kernel : kernels) slowest = std::max(slowest, kernel.milliseconds);
  std::string html =
      "<h2>What was fused</h2><p>Each kernel, with the model's layers whose work it does.</p>\n"
      R"(<table><tr><th>operation<th>result<th class="number">TFLOP/s<th class="number">GB/s<th class="number">µs)"
      R"(<th style="width:12%">)";
  for (size_t index = 0; index < kernels.size(); ++index) {
    const Kernel& kernel = kernels[index];
    html += text(R"(<tr id="k{}"><td>{}<small>{}</small><td style="width:24%">{}<small>{}</small>)"
                 R"(<td class="number">{:.3g}<td class="number">{:.0f}<td class="number">{:.1f}<td>{})"
                 "\n",
                 index, escaped(kernel.operation), escaped(join(kernel.layers)), escaped(kernel.result),
                 escaped(kernel.how()), kernel.teraflops(), kernel.gigabytes_per_second(), kernel.milliseconds * 1e3,
                 bar(kernel.milliseconds / slowest, family_of(kernel)));
  }
  return html + "</table>\n";
}

}  // namespace

std::string html_report(const Benchmark& benchmark) {
  return text(
      "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\">"
      "<meta name=\"viewport\" content=\"width=device-width\"><title>Ingot: {}</title>\n<style>{}</style>\n"
      "{}{}{}{}</html>\n",
      escaped(benchmark.model), style, page_heading(benchmark), time_section(benchmark), roofline_section(benchmark),
      kernel_section(benchmark));
}

}  // namespace ingot::cli
