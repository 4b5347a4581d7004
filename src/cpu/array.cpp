#include "cpu/array.hpp"

#include <algorithm>

namespace ingot::cpu {

Layout Layout::dense(Ints sizes) {
  Ints strides(sizes.size(), 1);
  for (int64_t axis = std::ssize(sizes) - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * sizes[axis];
  return {0, std::move(sizes), std::move(strides)};
}

bool Layout::is_dense() const { return count() <= 1 || collapsed().strides == Ints{1}; }

bool Layout::is_uniform() const { return collapsed().strides == Ints{0}; }

int64_t Layout::at(int64_t index) const {
  int64_t result = offset;
  for (int64_t axis = rank() - 1; axis > 0; --axis) {
    result += index % sizes[axis] * strides[axis];
    index /= sizes[axis];
  }
  return sizes.empty() ? result : result + index * strides[0];
}

void Layout::list_offsets(int64_t first, std::span<int64_t> offsets) const {
  for (int64_t done = 0; done < std::ssize(offsets);) {
    const int64_t start = at(first + done);
    const int64_t run = std::min(std::ssize(offsets) - done, sizes.back() - (first + done) % sizes.back());
    for (int64_t i = 0; i < run; ++i) offsets[done++] = start + i * strides.back();
  }
}

Layout Layout::collapsed() const {
  Layout result{offset};
  for (int64_t axis = 0; axis < rank(); ++axis) {
    if (sizes[axis] == 1) continue;
    if (!result.sizes.empty() && result.strides.back() == sizes[axis] * strides[axis]) {
      result.sizes.back() *= sizes[axis];
      result.strides.back() = strides[axis];
    } else {
      result.sizes.push_back(sizes[axis]);
      result.strides.push_back(strides[axis]);
    }
  }
  return result.sizes.empty() ? Layout{offset, {1}, {0}} : result;
}

std::optional<Layout> Layout::reshaped(const Ints& new_sizes) const {
  Layout result{offset, new_sizes, Ints(new_sizes.size(), 0)};
  if (count() == 0) return result;
  // Each new axis, from the last, is cut off the end of the last run that is left.
  Layout runs = collapsed();
  int64_t run = runs.rank() - 1;
  for (int64_t axis = result.rank() - 1; axis >= 0; --axis) {
    if (new_sizes[axis] == 1) continue;
    if (runs.sizes[run] == 1) --run;
    if (runs.sizes[run] % new_sizes[axis] != 0) return std::nullopt;
    result.strides[axis] = runs.strides[run];
    runs.sizes[run] /= new_sizes[axis];
    runs.strides[run] *= new_sizes[axis];
  }
  return result;
}

Layout Layout::transposed(const Ints& order) const {
  Layout result{offset};
  for (const int64_t axis : order) {
    result.sizes.push_back(sizes[axis]);
    result.strides.push_back(strides[axis]);
  }
  return result;
}

Layout Layout::sliced(int64_t axis, int64_t start, int64_t size, int64_t step) const {
  Layout result = *this;
  result.sizes[axis] = size;
  if (size > 0) result.offset += start * strides[axis];
  if (size > 1) result.strides[axis] *= step;
  return result;
}

Layout Layout::broadcast(const Ints& new_sizes) const {
  Layout result{offset, new_sizes, Ints(new_sizes.size(), 0)};
  for (int64_t axis = 0; axis < rank(); ++axis) {
    if (sizes[axis] != 1) result.strides[axis + result.rank() - rank()] = strides[axis];
  }
  return result;
}

Layout Layout::axes(int64_t begin, int64_t end) const {
  return {0, {sizes.begin() + begin, sizes.begin() + end}, {strides.begin() + begin, strides.begin() + end}};
}

}  // namespace ingot::cpu
