// Arithmetic, movement and reductions.
#include "devices/cases.hpp"

namespace ingot::cases {
namespace {

Attributes to(DType dtype) { return {{"to", static_cast<int64_t>(dtype)}}; }
Attributes axis(int64_t number) { return {{"axis", number}}; }

/// Several operators on the same inputs. Their results are joined, so that one kernel can compute them all.
Case side_by_side(const std::string& name, const std::vector<std::string>& types, int operands, DType dtype, double low,
                  double high) {
  return {name, [=](Model& m) {
            Values inputs;
            for (int i = 0; i < operands; ++i) inputs.push_back(m.input({3, 37}, dtype, low, high));
            Values results;
            for (const std::string& type : types) results.push_back(m.op(type, inputs));
            m.output("Concat", results, axis(0));
          }};
}

void add_functions(Cases& cases) {
  const std::vector<std::string> comparisons = {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"};
  const std::vector<std::string> arithmetic = {"Add", "Sub", "Mul", "Div", "Mod", "Min", "Max"};
  cases.push_back(side_by_side("rounding", {"Neg", "Abs", "Sign", "Floor", "Ceil", "Round"}, 1, f32, -4, 4));
  cases.push_back(side_by_side("curves", {"Exp", "Erf", "Tanh", "Sigmoid", "Sinh", "Cosh", "Asinh"}, 1, f32, -2, 2));
  cases.push_back(side_by_side("angles", {"Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Atanh"}, 1, f32, -0.9, 0.9));
  cases.push_back(side_by_side("positive", {"Sqrt", "Log", "Reciprocal", "Acosh"}, 1, f32, 1, 9));
  cases.push_back(side_by_side("rectifiers", {"Relu", "LeakyRelu", "Elu", "Selu", "Celu", "Gelu"}, 1, f32, -5, 5));
  cases.push_back(side_by_side("gates", {"HardSigmoid", "HardSwish", "Softplus", "Softsign", "Mish"}, 1, f32, -9, 9));
  cases.push_back(side_by_side("saturated", {"Tanh", "Sigmoid", "Erf", "Softplus", "Gelu"}, 1, f32, -200, 200));
  cases.push_back(side_by_side("float_pairs", {"Add", "Sub", "Mul", "Div", "Pow", "Min", "Max"}, 2, f32, 0.5, 2));
  cases.push_back(side_by_side("double_pairs", {"Add", "Mul", "Div", "Pow", "Max"}, 2, f64, 0.5, 2));
  cases.push_back(side_by_side("half_pairs", {"Add", "Mul", "Div", "Max"}, 2, f16, 0.5, 2));
  cases.push_back(side_by_side("i64_pairs", arithmetic, 2, i64, -4e18, 4e18));
  cases.push_back(side_by_side("i32_pairs", arithmetic, 2, i32, -9, 9));
  cases.push_back(side_by_side("i8_pairs", arithmetic, 2, i8, -128, 127));
  cases.push_back(side_by_side("u8_pairs", arithmetic, 2, u8, 0, 255));
  cases.push_back(side_by_side("u64_pairs", arithmetic, 2, u64, 0, 1.8e19));
  cases.push_back(side_by_side("bits", {"BitwiseAnd", "BitwiseOr", "BitwiseXor"}, 2, i16, -30000, 30000));
  cases.push_back(side_by_side("logic", {"And", "Or", "Xor", "Equal"}, 2, boolean, 0, 1));
  cases.push_back(side_by_side("float_comparisons", comparisons, 2, f32, -1, 1));
  cases.push_back(side_by_side("integer_comparisons", comparisons, 2, i64, -2, 2));
}

void add_arithmetic(Cases& cases) {
  cases.push_back({"broadcast",
                   [](Model& m) {
                     const Value sum = m.op("Add", {m.input({size("n"), 1, 7}), m.input({size("m"), 1})});
                     m.output("Mul", {sum, m.weights({7})});
                   },
                   {{{"n", 3}, {"m", 5}}, {{"n", 1}, {"m", 1}}, {{"n", 0}, {"m", 4}}, {{"n", 130}, {"m", 33}}}});
  cases.push_back({"broadcast_decided_late",
                   [](Model& m) { m.output("Sub", {m.input({size("n"), 8}), m.input({size("m"), 8})}); },
                   {{{"n", 5}, {"m", 5}}, {{"n", 1}, {"m", 6}}, {{"n", 7}, {"m", 1}}}});
  cases.push_back({"long_vector",
                   [](Model& m) { m.output("Relu", {m.input({size("n")})}); },
                   {{{"n", 65536}}, {{"n", 100003}}, {{"n", 1}}, {{"n", 0}}}});
  cases.push_back({"scalars", [](Model& m) { m.output("Div", {m.input({}), m.input({}, f32, 1, 2)}); }});
  cases.push_back({"where_and_clip", [](Model& m) {
                     const Value clipped = m.op("Clip", {m.input({5, 9}), m.number(-0.25), m.number(0.5)});
                     m.output("Where", {m.input({5, 1}, boolean, 0, 1), clipped, m.input({9})});
                   }});
  cases.push_back({"not_numbers", [](Model& m) {
                     const Value x = m.op("Log", {m.op("Round", {m.input({41}, f32, -2, 2)})});
                     m.output("IsNaN", {x});
                     m.output("IsInf", {x});
                     m.output("Max", {x, m.number(0)});
                   }});
  cases.push_back({"casts", [](Model& m) {
                     const Value x = m.input({67}, f32, 0, 100);
                     for (const DType dtype : {f16, bf16, f64, u8, i32, i64, boolean}) m.output("Cast", {x}, to(dtype));
                   }});
  cases.push_back({"shifts", [](Model& m) {
                     const Values inputs = {m.input({50}, u32, 0, 4e9), m.input({50}, u32, 0, 40)};
                     m.output("BitShift", inputs, {{"direction", "LEFT"}});
                     m.output("BitShift", inputs, {{"direction", "RIGHT"}});
                   }});
  cases.push_back({"input_and_constant_as_outputs", [](Model& m) {
                     const Value x = m.input({3, 5});
                     m.output("Identity", {x});
                     m.output("Flatten", {x}, axis(0));
                     m.output(m.weights({7}));
                   }});
}

void add_movement(Cases& cases) {
  const std::vector<Bindings> rectangles = {{{"h", 33}, {"w", 65}}, {{"h", 1}, {"w", 3}}, {{"h", 64}, {"w", 32}}};
  const Shape image = {2, size("h"), size("w")};
  const auto add = [&](const std::string& name, const std::function<void(Model&, Value)>& write) {
    cases.push_back({name, [=](Model& m) { write(m, m.input(image)); }, rectangles});
  };
  add("transpose", [](Model& m, Value x) { m.output("Transpose", {x}, {{"perm", Ints{0, 2, 1}}}); });
  add("transpose_and_reshape",
      [](Model& m, Value x) { m.output("Reshape", {m.op("Transpose", {x}), m.integers({-1, 2})}); });
  add("slice_backwards", [](Model& m, Value x) {
    m.output("Slice",
             {x, m.integers({-1, 1}), m.integers({INT64_MIN, INT64_MAX}), m.integers({1, 2}), m.integers({-2, 3})});
  });
  add("concat", [](Model& m, Value x) { m.output("Concat", {x, m.op("Neg", {x}), x}, axis(2)); });
  add("pad", [](Model& m, Value x) { m.output("Pad", {x, m.integers({1, 0, -1, 0, 2, 3}), m.number(7)}); });
  add("pad_reflect",
      [](Model& m, Value x) { m.output("Pad", {x, m.integers({1, 0, 2, 0, 0, 1})}, {{"mode", "reflect"}}); });
  add("tile", [](Model& m, Value x) { m.output("Tile", {x, m.integers({2, 1, 3})}); });
  add("triangle", [](Model& m, Value x) { m.output("Trilu", {x, m.integer(1)}); });
  add("sizes_as_data", [](Model& m, Value x) {
    const Value shape = m.op("Shape", {x});
    m.output(shape);
    m.output("Add",
             {x, m.op("Cast", {m.op("Range", {m.integer(0), m.op("Gather", {shape, m.integer(2)}), m.integer(1)})},
                      to(f32))});
  });
  cases.push_back(
      {"split", [](Model& m) { m.output("Split", {m.input({3, 10, 5}), m.integers({1, 6, 3})}, axis(1), 3); }});
  cases.push_back({"depth_to_space",
                   [](Model& m) { m.output("DepthToSpace", {m.input({2, 12, 3, 5})}, {{"blocksize", int64_t{2}}}); }});
  cases.push_back({"embedding",
                   [](Model& m) { m.output("Gather", {m.weights({50, 72}), m.input({size("n"), 3}, i64, -50, 49)}); },
                   {{{"n", 4}}, {{"n", 19}}, {{"n", 0}}}});
  cases.push_back(
      {"gather_inner", [](Model& m) { m.output("Gather", {m.input({3, 9, 5}), m.input({4}, i32, 0, 8)}, axis(1)); }});
  cases.push_back({"gather_elements", [](Model& m) {
                     m.output("GatherElements", {m.input({4, 9, 5}), m.input({3, 11, 5}, i64, -9, 8)}, axis(1));
                   }});
  cases.push_back(
      {"gather_nd", [](Model& m) { m.output("GatherND", {m.input({6, 6, 5}), m.input({7, 2}, i64, -6, 5)}); }});
  cases.push_back({"uint8_image", [](Model& m) {
                     const Value image =
                         m.op("Transpose", {m.input({2, 9, 11, 3}, u8, 0, 255)}, {{"perm", Ints{0, 3, 1, 2}}});
                     m.output("Mul", {m.op("Cast", {image}, to(f32)), m.number(1.0 / 255)});
                   }});
}

void add_reductions(Cases& cases) {
  const std::vector<Bindings> lengths = {{{"n", 128}}, {{"n", 1}}, {{"n", 37}}, {{"n", 5001}}};
  for (const char* type : {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceL2"}) {
    for (const Ints& axes : {Ints{2}, Ints{0}, Ints{0, 2}}) {
      cases.push_back({text("{}_{}", type, join(axes, "_")),
                       [=](Model& m) { m.output(type, {m.input({3, 5, size("n")}, f32, 0, 1), m.integers(axes)}); },
                       lengths});
    }
  }
  cases.push_back({"reduce_everything", [](Model& m) { m.output("ReduceMean", {m.input({301, 299}, f32, 0, 4)}); }});
  cases.push_back({"reduce_nothing",
                   [](Model& m) { m.output("ReduceSum", {m.input({4, size("n")}), m.integers({1})}); },
                   {{{"n", 3}}, {{"n", 0}}}});
  cases.push_back({"reduce_integers", [](Model& m) {
                     const Values inputs = {m.input({7, 9}, i64, -1e6, 1e6), m.integers({1})};
                     for (const char* type : {"ReduceSum", "ReduceProd", "ReduceMin"}) {
                       m.output(type, inputs, {{"keepdims", no}});
                     }
                   }});
  cases.push_back({"arg_max_and_min",
                   [](Model& m) {
                     const Value x = m.op("Round", {m.input({5, size("n")}, f32, -9, 9)});
                     m.output("ArgMax", {x}, axis(1));
                     m.output("ArgMin", {x}, {{"axis", no}, {"select_last_index", yes}});
                   },
                   lengths});
  for (const char* type : {"Softmax", "LogSoftmax"}) {
    for (const int64_t number : {0, 1}) {
      cases.push_back({text("{}_{}", type, number),
                       [=](Model& m) { m.output(type, {m.input({6, size("n")}, f32, -8, 8)}, axis(number)); },
                       lengths});
    }
  }
}

void add_normalizations(Cases& cases) {
  const std::vector<Bindings> rows = {{{"n", 9}}, {{"n", 1}}, {{"n", 70}}};
  for (const int64_t width : {7, 64, 768, 4100}) {
    cases.push_back({text("layer_norm_{}", width),
                     [=](Model& m) {
                       const Value x =
                           m.op("Add", {m.input({size("n"), width}), m.input({size("n"), width}, f32, 2, 3)});
                       m.output("LayerNormalization", {x, m.weights({width}), m.weights({width})});
                     },
                     rows});
  }
  cases.push_back({"rms_norm", [](Model& m) {
                     m.output("RMSNormalization", {m.input({2, 5, 96}, f32, -400, 400), m.weights({96})});
                   }});
  const auto add = [&](const std::string& type, const Attributes& attributes) {
    cases.push_back({type,
                     [=](Model& m) {
                       m.output(type, {m.input({2, 12, size("n"), 5}), m.weights({12}), m.weights({12})}, attributes);
                     },
                     rows});
  };
  add("InstanceNormalization", {});
  add("GroupNormalization", {{"num_groups", int64_t{3}}});
  cases.push_back({"local_response_norm",
                   [](Model& m) { m.output("LRN", {m.input({2, 9, 4, 5})}, {{"size", int64_t{5}}, {"alpha", 0.5}}); }});
}

}  // namespace

Cases light_cases() {
  Cases cases;
  add_functions(cases);
  add_arithmetic(cases);
  add_movement(cases);
  add_reductions(cases);
  add_normalizations(cases);
  return cases;
}

}  // namespace ingot::cases
