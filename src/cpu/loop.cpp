#include "cpu/loop.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

namespace ingot::cpu {
namespace {

constexpr int64_t block_size = 1024;
/// A little more than a block of the widest elements, so that registers fall in different sets of the cache.
constexpr int64_t register_bytes = block_size * 8 + 320;
/// A transposed array uses its cache lines in full only if a block has many rows.
constexpr int64_t transposed_block_columns = 32;
constexpr int64_t blocks_per_item = 8;

void list_terms(const Term& term, std::vector<const Term*>& terms) {
  if (std::ranges::find(terms, &term) != terms.end()) return;
  for (const TermPtr& operand : term.operands) list_terms(*operand, terms);
  terms.push_back(&term);
}

std::vector<std::byte> repeated_constant(const Array& array) {
  if (array.buffer.kind != Buffer::Kind::constant || !array.is_uniform()) return {};
  const int64_t size = bytes_of(array.dtype);
  const std::byte* element = static_cast<const std::byte*>(array.buffer.constant) + array.offset * size;
  std::vector<std::byte> repeated;
  for (int64_t lane = 0; lane < most_lanes; ++lane) repeated.insert(repeated.end(), element, element + size);
  return repeated;
}

void apply(MapFunction function, Map map) {
  const auto is_one_run = [&](const Map::Operand& in) {
    return in.data == nullptr || in.pitch == (in.mask == 0 ? 0 : map.columns);
  };
  if (map.out_pitch == map.columns && std::ranges::all_of(map.in, is_one_run)) {
    map.columns *= std::exchange(map.rows, 1);
  }
  function(map);
}

}  // namespace

std::optional<float> number_in(const Term& term) {
  const Array& array = term.array;
  if (!term.is_array() || array.buffer.kind != Buffer::Kind::constant || !array.is_uniform()) return std::nullopt;
  return static_cast<const float*>(array.buffer.constant)[array.offset];
}

TermPtr term_of(const Array& array) { return std::make_shared<Term>(Term{array.dtype, array}); }

TermPtr term_of(MapFunction function, DType dtype, std::vector<TermPtr> operands) {
  return std::make_shared<Term>(Term{dtype, {}, function, std::move(operands)});
}

const Term* take_number(const Term* term, MapFunction function, float& taken) {
  if (term->function != function) return term;
  for (const int side : {0, 1}) {
    if (const std::optional<float> number = number_in(*term->operands[side])) {
      taken = *number;
      return term->operands[1 - side].get();
    }
  }
  return term;
}

std::vector<const Term*> terms_of(const Term& root) {
  std::vector<const Term*> terms;
  list_terms(root, terms);
  return terms;
}

Loop::Matrix::Matrix(const Array& array, int64_t width)
    : rows(array.with(array.collapsed())), column_stride(rows.strides.back()), element_bytes(bytes_of(array.dtype)) {
  rows.sizes.back() /= width;
  rows.strides.back() *= width;
  rows = rows.with(rows.collapsed());
}

std::pair<Grid, int64_t> Loop::Matrix::run_at(const Frame& frame, const Region& block, int64_t row) const {
  const int64_t offset = rows.at(block.row + row) + block.column * column_stride;
  const int64_t run = rows.sizes.back();
  const int64_t left = block.rows - row;
  return {{frame.base<std::byte>(rows) + offset * element_bytes, rows.strides.back(), column_stride},
          rows.rank() == 1 ? left : std::min(left, run - (block.row + row) % run)};
}

std::optional<Grid> Loop::Matrix::in_place(const Frame& frame, const Region& block) const {
  if (column_stride != 1) return std::nullopt;
  // Short rows are worth gathering into one.
  if (block.columns < most_lanes && block.rows > 1 && rows.strides.back() != block.columns) return std::nullopt;
  const auto [grid, count] = run_at(frame, block, 0);
  return count == block.rows ? std::optional(grid) : std::nullopt;
}

Loop::Loop(Program& program, const Term& root, const Array& to, int64_t width)
    : simd_(&program.simd()), to_(to, width), block_columns_(block_size) {
  const std::vector<const Term*> terms = terms_of(root);
  const auto position = [&](const TermPtr& term) { return std::ranges::find(terms, term.get()) - terms.begin(); };
  std::vector<size_t> last_use(terms.size());
  for (size_t i = 0; i < terms.size(); ++i) {
    for (const TermPtr& operand : terms[i]->operands) last_use[position(operand)] = i;
  }

  // By register: the last instruction that reads it. A result never shares one with an operand, whose elements may be
  // narrower.
  std::vector<size_t> busy_until;
  for (size_t i = 0; i < terms.size(); ++i) {
    const auto free = std::ranges::find_if(busy_until, [&](size_t until) { return until < i; }) - busy_until.begin();
    if (free == std::ssize(busy_until)) busy_until.emplace_back();
    busy_until[free] = last_use[i];

    Instruction instruction{static_cast<int>(free), terms[i]->function};
    for (const TermPtr& operand : terms[i]->operands) {
      instruction.operands.push_back(instructions_[position(operand)].result);
    }
    if (terms[i]->is_array()) {
      instruction.source = Matrix(terms[i]->array, width);
      instruction.scalar = repeated_constant(terms[i]->array);
      instruction.is_uniform = terms[i] != &root && terms[i]->array.is_uniform();
      instruction.repeats_along_rows = terms[i] != &root && instruction.source.column_stride == 0;
    }
    instructions_.push_back(std::move(instruction));
  }

  const auto is_transposed = [](const Matrix& matrix) {
    return std::abs(matrix.column_stride) > 1 && matrix.rows.strides.back() == 1;
  };
  if (is_transposed(to_) || std::ranges::any_of(instructions_, is_transposed, &Instruction::source)) {
    block_columns_ = std::max(transposed_block_columns, block_size / to_.rows.count());
  }
  values_ = program.local<Map::Operand>(std::ssize(busy_until));
  registers_ = program.local<std::byte>(std::ssize(busy_until) * register_bytes);
}

void Loop::add_to(Program& program, const Term& root, const Array& to) {
  if (to.count() == 0) return;
  const std::vector<const Term*> terms = terms_of(root);
  int64_t width = to.collapsed().sizes.back();
  for (const Term* term : terms) {
    if (term->is_array()) width = std::gcd(width, term->array.collapsed().sizes.back());
  }

  Loop loop(program, root, to, width);
  const int64_t height = to.count() / width;
  const int64_t columns = std::min(width, loop.block_columns_ * blocks_per_item);
  const int64_t rows = std::min(height, block_size * blocks_per_item / columns);
  const int64_t across = divide_up(width, columns);
  program.add_pass(divide_up(height, rows) * across, rows * columns * std::ssize(terms) / 2,
                   [=, loop = std::move(loop)](const Frame& frame, int64_t item) {
                     const int64_t row = item / across * rows;
                     const int64_t column = item % across * columns;
                     loop.run(frame, {row, std::min(rows, height - row), column, std::min(columns, width - column)});
                   });
}

void Loop::run(const Frame& frame, const Region& region) const {
  const int64_t columns = std::min(region.columns, block_columns_);
  const int64_t rows = block_size / columns;
  for (int64_t row = 0; row < region.rows; row += rows) {
    for (int64_t column = 0; column < region.columns; column += columns) {
      run_block(frame, {region.row + row, std::min(rows, region.rows - row), region.column + column,
                        std::min(columns, region.columns - column)});
    }
  }
}

void Loop::run_block(const Frame& frame, const Region& block) const {
  Map::Operand* values = values_.in(frame);
  const std::optional<Grid> target = to_.in_place(frame, block);
  for (const Instruction& instruction : instructions_) {
    Grid room{registers_.in(frame) + instruction.result * register_bytes, block.columns};
    if (target && &instruction == &instructions_.back()) room = *target;
    if (instruction.function == nullptr) {
      values[instruction.result] = load(instruction, frame, block, room);
      continue;
    }
    Map map{.out = room.data, .out_pitch = room.row_stride, .rows = block.rows, .columns = block.columns};
    for (size_t i = 0; i < instruction.operands.size(); ++i) map.in[i] = values[instruction.operands[i]];
    apply(instruction.function, map);
    values[instruction.result] = {room.data, room.row_stride};
  }
  const Map::Operand& result = values[instructions_.back().result];
  if (!target || result.data != target->data) store(result, frame, block);
}

Map::Operand Loop::load(const Instruction& instruction, const Frame& frame, const Region& block, Grid room) const {
  if (!instruction.scalar.empty()) return {instruction.scalar.data(), 0, 0};
  const Matrix& source = instruction.source;
  if (instruction.is_uniform) {
    const Grid from = {source.run_at(frame, block, 0).first.data, 0, 0};
    copy_grid(*simd_, from, {room.data, most_lanes}, 1, most_lanes, source.element_bytes);
    return {room.data, 0, 0};
  }
  if (const std::optional<Grid> grid = source.in_place(frame, block)) return {grid->data, grid->row_stride};
  // Short rows are written out, so that a function can take them all as one.
  const bool has_one_vector_a_row = instruction.repeats_along_rows && block.columns >= 2 * most_lanes;
  const int64_t columns = has_one_vector_a_row ? most_lanes : block.columns;
  if (has_one_vector_a_row) room.row_stride = most_lanes;
  for (int64_t row = 0; row < block.rows;) {
    const auto [from, rows] = source.run_at(frame, block, row);
    const Grid to{room.data + row * room.row_stride * source.element_bytes, room.row_stride};
    copy_grid(*simd_, from, to, rows, columns, source.element_bytes);
    row += rows;
  }
  return {room.data, room.row_stride, has_one_vector_a_row ? 0 : -1};
}

void Loop::store(const Map::Operand& value, const Frame& frame, const Region& block) const {
  auto* data = static_cast<std::byte*>(const_cast<void*>(value.data));
  for (int64_t row = 0; row < block.rows;) {
    const auto [to, rows] = to_.run_at(frame, block, row);
    const Grid from{data + row * value.pitch * to_.element_bytes, value.pitch, value.mask & 1};
    copy_grid(*simd_, from, to, rows, block.columns, to_.element_bytes);
    row += rows;
  }
}

}  // namespace ingot::cpu
