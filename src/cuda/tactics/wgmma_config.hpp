#pragma once

#include <algorithm>

#include "cuda/tactics/tactic.hpp"
#include "cuda/tactics/tma_product.hpp"
#include "graph/integer.hpp"

namespace ingot::cuda {

/// What goes through shared memory on its way to or from the epilogue.
struct Passing {
  Value input;
  bool output = false;
  /// Of the output, or else of the input. Only bytes and 16-bit floats can, and the two share their place.
  DType dtype = DType::f16;
};

/// gemm_wgmma.cuh explains these.
struct WgmmaConfig {
  int teams = 1;
  int groups = 1;
  int slabs = 1;
  int columns = 0;
  int depth = 64;
  int operand_bytes = 2;
  int pair = 1;
  int split = 1;
  int stages = 0;
  int per_multiprocessor = 1;
  int strip_width = 0;
  int shared_taps = 1;
  int rows_between_taps = 0;
  int next_columns = 0;
  int span = 0;
  Passing passing;

  int rows() const { return 64 * slabs * groups; }
  int consumers() const { return teams * groups; }
  int cluster() const { return pair * split; }
  int sums_per_thread() const { return slabs * columns / 2; }
  int next_run() const { return next_columns % 32 == 0 ? 8 : 4; }
  int sum_registers() const { return std::max((span > 0 ? 2 : 1) * sums_per_thread(), next_columns); }
  int chunk_columns() const { return common_width({columns}, 128 / bytes_of(passing.dtype)); }
  /// Two consumers with this many sums need the producer's registers, so it takes a whole warp group.
  int threads() const { return 128 * consumers() + (consumers() == 2 && sum_registers() > 96 ? 128 : 32); }

  int row_bytes() const { return depth * operand_bytes; }
  int loaded_rows() const { return rows() + (shared_taps - 1) * rows_between_taps; }
  int stage_bytes() const {
    const auto aligned = [&](int tile_rows) { return (row_bytes() * tile_rows + 1023) / 1024 * 1024; };
    return aligned(loaded_rows()) + aligned(shared_taps * columns);
  }
  int shared_bytes() const {
    const int passing_bytes = passing.input || passing.output ? teams * rows() * columns * bytes_of(passing.dtype) : 0;
    const int barriers = 8 * (2 * stages + consumers() + 2);
    return stages * stage_bytes() + passing_bytes + next_columns * columns * operand_bytes +
           (split - 1) * rows() * columns * 4 + consumers() * columns * (operand_bytes == 1 ? 8 : 4) + barriers;
  }

  bool has_registers() const {
    if (threads() % 128 == 0) return per_multiprocessor == 1;
    const auto warps_per_scheduler = static_cast<int>(divide_up(int64_t{threads()} / 32 * per_multiprocessor, 4));
    return sum_registers() + 44 <= std::min(512 / warps_per_scheduler / 8 * 8, 248);
  }

  /// Counting those of strips that lie past the edges.
  Dim total_rows(const TmaProduct& problem) const {
    if (strip_width == 0) return problem.product.rows;
    const Shape& output = problem.window.output;
    return round_up(output[0], strip_width) * round_up(output[1], rows() / strip_width) * problem.planes();
  }
  /// Of a cluster.
  Dim tiles(const TmaProduct& problem) const {
    return ceil_div(total_rows(problem), int64_t{rows()} * pair) * ceil_div(problem.columns, columns);
  }
};

/// With a `next` job, a plain product of this one's results, it lists only the configurations that do both.
void propose_wgmma(const Job& job, const Job* next, Candidates& candidates);

std::string to_string(const WgmmaConfig& config);

/// Sizes are passed, not built in, so most layers of a network share a few kernels.
Program write_wgmma(const Job& job, const TmaProduct& problem, const WgmmaConfig& config, const Job* next);

}  // namespace ingot::cuda
