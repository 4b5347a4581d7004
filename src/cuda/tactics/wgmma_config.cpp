#include "cuda/tactics/wgmma_config.hpp"

#include "cuda/codegen/accessors.hpp"
#include "graph/quantized.hpp"

namespace ingot::cuda {
namespace {

void write_tensor_maps(KernelSource& source, const TmaProduct& problem, const WgmmaConfig& config) {
  const Job& job = source.job();
  const int width = config.strip_width;
  std::vector<TensorMapRecipe> parts;
  for (TensorMapRecipe part : problem.a) {
    if (width > 0) part.lower_corner = part.upper_corner = {};
    parts.push_back(with_box(
        part, width > 0 ? Ints{config.depth, width, config.loaded_rows() / width} : Ints{config.depth, config.rows()}));
  }
  source.tensor_maps("a", std::move(parts));
  source.tensor_map("b", width > 0
                             ? with_box(problem.b_by_rows_of_taps(), {config.depth, config.columns, config.shared_taps})
                             : with_box(problem.b, {config.depth, config.columns / config.pair}));

  const auto like_result = [&](int operand) {
    const int rows = 64 * config.slabs;
    if (width == 0)
      return with_box(dense_recipe(config.passing.dtype, {operand}, {problem.columns, problem.product.rows}),
                      {config.chunk_columns(), rows});
    const Shape& output = problem.window.output;
    return with_box(
        dense_recipe(config.passing.dtype, {operand}, {problem.columns, output[0], output[1], problem.planes()}),
        {config.chunk_columns(), width, rows / width});
  };
  if (config.passing.input) source.tensor_map("passed_input", like_result(job.operand_of(config.passing.input)));
  if (config.passing.output) source.tensor_map("passed_output", like_result(job.output_operand()));
}

/// Row 8j + 2t + e of each block of rows comes from row `run` * t + 2j + e, so that thread t sums neighbouring columns.
TensorMapRecipe with_rows_in_runs(TensorMapRecipe matrix, int run) {
  const Dim pitch = matrix.strides[0];
  matrix.sizes = {matrix.sizes[0], 2, 4, run / 2, floor_div(matrix.sizes[1], int64_t{4} * run)};
  matrix.strides = {pitch, pitch * run, pitch * 2, pitch * 4 * run};
  return matrix;
}

void write_next_product(KernelSource& source, const Job& next, const WgmmaConfig& config) {
  source.switch_to(next);
  const int run = config.next_run();
  source.tensor_map("next_b", with_box(with_rows_in_runs(TmaProduct::of(next).value().b, run),
                                       {config.chunk_columns(), 2, 4, run / 2, config.next_columns / 4 / run}));
  source.writes("next_output", next.output_operand(), next.output().dtype());
  write_scale(source, "next_scale", *next.anchor, run);
  write_bias(source, "next_bias", *next.anchor, run);
  write_epilogue(source, "next_finish", next.anchor->result(), next.output(), run);
}

}  // namespace

std::string to_string(const WgmmaConfig& config) {
  std::string name = text("wgmma {}x{}x{}, {} stages", config.rows(), config.columns, config.depth, config.stages);
  if (config.strip_width > 0) name += text(", strips of {}", config.strip_width);
  if (config.next_columns > 0) name += text(", then {} columns", config.next_columns);
  if (config.groups > 1) name += text(", {} groups", config.groups);
  if (config.teams > 1) name += ", 2 teams";
  if (config.per_multiprocessor > 1) name += text(", {} resident", config.per_multiprocessor);
  if (config.pair > 1) name += ", paired";
  if (config.split > 1) name += text(", split {}", config.split);
  return config.passing.output ? name : name + ", direct";
}

Program write_wgmma(const Job& job, const TmaProduct& problem, const WgmmaConfig& config, const Job* next) {
  const Product& product = problem.product;
  const Passing& passing = config.passing;
  const int write_width = common_width({product.columns}, 2);
  KernelSource source(job, "gemm_wgmma", Indices::narrow);
  for (const auto& [name, value] : {std::pair("teams", config.teams),
                                    {"groups", config.groups},
                                    {"slabs", config.slabs},
                                    {"tile_columns", config.columns},
                                    {"tile_depth", config.depth},
                                    {"pair", config.pair},
                                    {"split", config.split},
                                    {"stages", config.stages},
                                    {"chunk_columns", config.chunk_columns()},
                                    {"strip_width", config.strip_width},
                                    {"shared_taps", config.shared_taps},
                                    {"rows_between_taps", config.rows_between_taps},
                                    {"next_columns", config.next_columns},
                                    {"next_run", config.next_run()},
                                    {"span", config.span},
                                    {"write_width", write_width},
                                    {"parts", static_cast<int>(problem.a.size())},
                                    {"axes", problem.axes()}}) {
    source.constant(name, value);
  }
  source.operand_type(product.dtype);
  source.type("PassedInput", passing.input ? passing.input.dtype() : passing.dtype);
  source.type("PassedOutput", passing.dtype);
  source.flag("scaled", is_quantized_gemm(*job.anchor));
  source.flag("b_fixed", job.is_fixed(product.b.base));
  source.flag("bias_fixed", std::all_of(job.anchor->inputs.begin() + 2, job.anchor->inputs.end(),
                                        [&](Value input) { return job.is_fixed(input); }));
  source.flag("grouped", problem.is_grouped());
  source.flag("passes_input", static_cast<bool>(passing.input));
  source.flag("passes_output", passing.output);

  write_tensor_maps(source, problem, config);
  if (!passing.output) write_output(source);

  source.passed_size("rows", product.rows);
  source.passed_size("columns", problem.columns);
  source.passed_size("steps", floor_div(problem.steps(config.depth), config.shared_taps));
  source.passed_size("tiles", config.tiles(problem));
  source.passed_size("tiles_across", ceil_div(problem.columns, config.columns));
  source.passed_sizes("channels", problem.channels);
  if (problem.is_grouped()) source.passed_size("group_columns", product.columns);
  if (problem.axes() > 0) {
    source.passed_sizes("output_size", problem.window.output);
    Shape walked_taps = to_shape(problem.window.taps);
    if (config.strip_width > 0) {
      walked_taps[1] = 1;
      source.passed_size("row_depth", problem.row_depth());
    }
    source.passed_sizes("taps", walked_taps);
    source.passed_sizes("stride", to_shape(problem.window.strides));
    source.passed_sizes("dilation", to_shape(problem.window.dilations));
    source.passed_sizes("pad", problem.window.pads);
  }
  write_scale(source, "scale", *job.anchor, 1);
  write_bias(source, 1);
  write_epilogue(source, write_width, passing.input);
  source.flag("next_b_fixed", next != nullptr && next->is_fixed(next->anchor->inputs[1]));
  if (next != nullptr) write_next_product(source, *next, config);

  const int resident_clusters = std::max(job.architecture.multiprocessors * config.per_multiprocessor / config.pair, 1);
  const Dim clusters = config.split > 1 ? config.tiles(problem) : min(config.tiles(problem), resident_clusters);
  return source.finish(clusters * config.cluster(),
                       {config.threads(), config.shared_bytes(), config.per_multiprocessor, config.cluster()});
}

}  // namespace ingot::cuda
