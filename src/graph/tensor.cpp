#include "graph/tensor.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "base/pages.hpp"
#include "graph/half.hpp"
#include "graph/integer.hpp"

namespace ingot {
namespace {

int64_t checked_count(const Ints& shape) {
  require(std::all_of(shape.begin(), shape.end(), [](int64_t size) { return size >= 0; }),
          "the shape {} has a negative size", shape);
  return product(shape);
}

/// Large blocks are left untouched until they are used.
std::shared_ptr<std::byte> allocate_zeroed(size_t bytes) {
  if (bytes >= huge_page_bytes) return std::static_pointer_cast<std::byte>(allocate_huge_pages(bytes));
  constexpr size_t alignment = 64;
  size_t room = bytes + alignment;
  void* start = std::calloc(room, 1);
  if (start == nullptr) fail(Fault::memory, "out of host memory for a tensor of {} bytes", bytes);
  const std::shared_ptr<void> owner(start, std::free);
  return {owner, static_cast<std::byte*>(std::align(alignment, bytes, start, room))};
}

uint64_t read_bits(const std::byte* data, int64_t index, int width) {
  uint64_t bits = 0;
  std::memcpy(&bits, data + index * width / 8, std::max(width / 8, 1));
  return width < 8 ? bits >> (index * width % 8) & ((1U << width) - 1) : bits;
}

void write_bits(std::byte* data, int64_t index, int width, uint64_t bits) {
  if (width < 8) {
    const int64_t shift = index * width % 8;
    const uint64_t mask = ((1U << width) - 1) << shift;
    bits = (std::to_integer<uint64_t>(data[index * width / 8]) & ~mask) | (bits << shift & mask);
  }
  std::memcpy(data + index * width / 8, &bits, std::max(width / 8, 1));
}

/// Rounds towards zero, saturates, and takes NaN to 0.
int64_t truncated(double value) {
  if (std::isnan(value)) return 0;
  return value >= 0x1p63 ? std::numeric_limits<int64_t>::max() : static_cast<int64_t>(std::max(value, -0x1p63));
}

}  // namespace

class Tensor::Recipe {
 public:
  explicit Recipe(std::function<Tensor()> make) : make_(std::move(make)) {}

  Tensor transient() const { return is_kept_ ? kept_ : make_().transient(); }

  const Tensor& kept() {
    if (is_kept_) return kept_;
    const std::lock_guard lock(mutex_);
    if (!is_kept_) {
      kept_ = transient();
      is_kept_ = true;
    }
    return kept_;
  }

 private:
  std::function<Tensor()> make_;
  std::mutex mutex_;
  std::atomic<bool> is_kept_ = false;
  Tensor kept_;
};

Tensor::Tensor(DType dtype, Ints shape)
    : dtype_(dtype),
      shape_(std::move(shape)),
      count_(checked_count(shape_)),
      data_(allocate_zeroed(divide_up(checked_multiply(count_, bits_of(dtype)), 8))) {}

Tensor::Tensor(DType dtype, Ints shape, const void* data, const std::shared_ptr<const void>& owner)
    : dtype_(dtype),
      shape_(std::move(shape)),
      count_(checked_count(shape_)),
      data_(owner, static_cast<std::byte*>(const_cast<void*>(data))) {}

Tensor Tensor::deferred(DType dtype, Ints shape, std::function<Tensor()> make) {
  Tensor tensor(dtype, std::move(shape), nullptr, nullptr);
  tensor.recipe_ = std::make_shared<Recipe>(std::move(make));
  return tensor;
}

Tensor Tensor::from_numbers(DType dtype, Ints shape, std::span<const double> values) {
  Tensor tensor(dtype, std::move(shape));
  require(tensor.count() == std::ssize(values), "{} needs {} values, not {}", tensor.type(), tensor.count(),
          values.size());
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set_number(i, values[i]);
  return tensor;
}

Tensor Tensor::from_integers(DType dtype, Ints shape, std::span<const int64_t> values) {
  Tensor tensor(dtype, std::move(shape));
  require(tensor.count() == std::ssize(values), "{} needs {} values, not {}", tensor.type(), tensor.count(),
          values.size());
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set_integer(i, values[i]);
  return tensor;
}

int64_t Tensor::byte_count() const { return divide_up(checked_multiply(count_, bits_of(dtype_)), 8); }

Tensor Tensor::transient() const { return recipe_ ? recipe_->transient().reshaped(shape_) : *this; }

std::byte* Tensor::kept_data() const { return recipe_->kept().data_.get(); }

double Tensor::number(int64_t index) const {
  switch (dtype_) {
    case DType::f32: return elements<float>()[index];
    case DType::f64: return elements<double>()[index];
    case DType::f16: return from_f16(elements<uint16_t>()[index]);
    case DType::bf16: return from_bf16(elements<uint16_t>()[index]);
    case DType::u64: return static_cast<double>(elements<uint64_t>()[index]);
    default:
      if (!is_float(dtype_)) return static_cast<double>(integer(index));
      return from_small_float(dtype_, read_bits(data(), index, bits_of(dtype_)));
  }
}

int64_t Tensor::integer(int64_t index) const {
  if (is_float(dtype_)) return truncated(number(index));
  const int width = bits_of(dtype_);
  const uint64_t bits = read_bits(data(), index, width);
  if (dtype_ == DType::boolean) return bits != 0 ? 1 : 0;
  return is_unsigned(dtype_) ? static_cast<int64_t>(bits) : static_cast<int64_t>(bits << (64 - width)) >> (64 - width);
}

void Tensor::set_number(int64_t index, double value) const {
  switch (dtype_) {
    case DType::f32: elements<float>()[index] = static_cast<float>(value); return;
    case DType::f64: elements<double>()[index] = value; return;
    case DType::f16: elements<uint16_t>()[index] = to_f16(static_cast<float>(value)); return;
    case DType::bf16: elements<uint16_t>()[index] = to_bf16(static_cast<float>(value)); return;
    case DType::boolean: set_integer(index, value != 0 ? 1 : 0); return;
    default: break;
  }
  if (is_float(dtype_)) {
    write_bits(data(), index, bits_of(dtype_), to_small_float(dtype_, value));
  } else if (dtype_ == DType::u64 && value >= 0x1p63) {
    elements<uint64_t>()[index] = (uint64_t{1} << 63) + truncated(value - 0x1p63);
  } else {
    set_integer(index, truncated(value));
  }
}

void Tensor::set_integer(int64_t index, int64_t value) const {
  if (is_float(dtype_)) {
    set_number(index, static_cast<double>(value));
  } else {
    write_bits(data(), index, bits_of(dtype_), dtype_ == DType::boolean && value != 0 ? 1 : value);
  }
}

Tensor Tensor::reshaped(Ints shape) const {
  require(checked_count(shape) == count_, "cannot reshape {} to {}", type(), shape);
  Tensor result = *this;
  result.shape_ = std::move(shape);
  return result;
}

}  // namespace ingot
