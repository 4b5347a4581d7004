// Operators that importers lower to several core ops, and sizes that depend on data.
#include "devices/cases.hpp"

namespace ingot::cases {
namespace {

void add_sampling(Cases& cases) {
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    cases.push_back({text("resize_{}", mode),
                     [=](Model& m) {
                       const Value x = m.input({2, 8, size("h"), size("w")});
                       m.output("Resize", {x, {}, m.numbers({1, 1, 2, 2})}, {{"mode", mode}});
                       m.output("Resize", {x, {}, {}, m.integers({2, 8, 11, 6})}, {{"mode", mode}});
                     },
                     {{{"h", 7}, {"w", 9}}, {{"h", 1}, {"w", 1300}}}});
  }
  cases.push_back({"grid_sample", [](Model& m) {
                     m.output("GridSample", {m.input({2, 5, 6, 7}), m.input({2, 4, 9, 2}, f32, -1.2, 1.2)});
                   }});
  cases.push_back({"roi_align",
                   [](Model& m) {
                     m.output(
                         "RoiAlign",
                         {m.input({2, 6, 9, 9}), m.input({size("n"), 4}, f32, 0, 9), m.input({size("n")}, i64, 0, 1)},
                         {{"output_height", int64_t{3}}, {"output_width", int64_t{2}}, {"sampling_ratio", int64_t{2}}});
                   },
                   {{{"n", 5}}, {{"n", 0}}}});
  cases.push_back({"max_pool_indices", [](Model& m) {
                     m.output("MaxPool", {m.input({2, 3, 7, 6})},
                              {{"kernel_shape", Ints{3, 2}}, {"pads", Ints{1, 0, 1, 1}}}, 2);
                   }});
}

void add_ordering(Cases& cases) {
  const std::vector<Bindings> lengths = {{{"n", 40}}, {{"n", 5}}, {{"n", 3001}}};
  const auto add = [&](const std::string& name, const std::function<void(Model&, Value)>& write) {
    cases.push_back({name, [=](Model& m) { write(m, m.input({3, size("n")})); }, lengths});
  };
  add("cumulative_sum", [](Model& m, Value x) {
    m.output("CumSum", {x, m.integer(1)});
    m.output("CumSum", {x, m.integer(0)}, {{"reverse", yes}, {"exclusive", yes}});
  });
  add("top_k", [](Model& m, Value x) { m.output("TopK", {x, m.integers({5})}, {}, 2); });
  add("sort_rising", [](Model& m, Value x) {
    m.output("TopK", {x, m.op("Shape", {x}, {{"start", yes}})}, {{"largest", int64_t{0}}}, 2);
  });
  add("masked_rows", [](Model& m, Value x) {
    const Value places = m.op("Transpose", {m.op("NonZero", {m.op("Greater", {x, m.number(0.875)})})});
    m.output(places);
    m.output("Exp", {m.op("GatherND", {x, places})});
  });
  add("unique", [](Model& m, Value x) { m.output("Unique", {m.op("Round", {m.op("Mul", {x, m.number(8)})})}, {}, 4); });
  for (const char* reduction : {"none", "add", "max"}) {
    add(text("scatter_{}", reduction), [=](Model& m, Value x) {
      m.output("ScatterElements", {x, m.input({3, 9}, i64, -5, 4), m.input({3, 9})},
               {{"axis", yes}, {"reduction", reduction}});
    });
  }
  add("scatter_rows",
      [](Model& m, Value x) { m.output("ScatterND", {x, m.input({2, 1}, i64, 0, 2), m.input({2, size("n")})}); });
  cases.push_back({"non_max_suppression",
                   [](Model& m) {
                     m.output("NonMaxSuppression", {m.input({2, size("n"), 4}), m.input({2, 3, size("n")}),
                                                    m.integer(30), m.number(0.25), m.number(0)});
                   },
                   {{{"n", 50}}, {{"n", 700}}, {{"n", 0}}},
                   true});
}

void add_others(Cases& cases) {
  cases.push_back({"shape_as_input", [](Model& m) { m.output("Expand", {m.input({1, 1}), m.input({2}, i64, 3, 9)}); }});
  cases.push_back({"einsum", [](Model& m) {
                     m.output("Einsum", {m.input({2, 9, 4, 16}), m.input({2, 7, 4, 16})},
                              {{"equation", "bqhd,bkhd->bhqk"}});
                   }});
  cases.push_back({"determinant", [](Model& m) { m.output("Det", {m.input({3, 4, 4})}); }, {{}}, true});
  cases.push_back({"quantize_and_back", [](Model& m) {
                     const Value scale = m.number(1.0 / 64);
                     const Value zero = m.op("Cast", {m.integer(113)}, {{"to", static_cast<int64_t>(u8)}});
                     const Value quantized = m.op("QuantizeLinear", {m.input({5, 33}, f32, -3, 3), scale, zero});
                     m.output(quantized);
                     m.output("DequantizeLinear", {quantized, scale, zero});
                   }});
  cases.push_back({"narrowest_types", [](Model& m) {
                     const Value x = m.input({33}, f32, 0, 7);
                     for (const DType dtype : {f8e4m3, f8e5m2, i4, f4e2m1}) {
                       const Value narrow = m.op("Cast", {x}, {{"to", static_cast<int64_t>(dtype)}});
                       m.output(narrow);
                       m.output("CastLike", {narrow, x});
                     }
                   }});
}

}  // namespace

Cases rare_cases() {
  Cases cases;
  add_sampling(cases);
  add_ordering(cases);
  add_others(cases);
  return cases;
}

}  // namespace ingot::cases
