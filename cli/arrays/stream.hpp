#pragma once

#include <functional>
#include <ingot/ingot.hpp>
#include <string>

// Files and arrays that are read a piece at a time, so that their size costs no memory.
namespace ingot::cli {

/// Gives the next `size` bytes, or fewer if no more are left.
using ReadBytes = std::function<std::string(uint64_t size)>;

/// The contents of a file, on the disk or in memory. Copies share them.
class Contents {
 public:
  /// The bytes must outlive this and its readers.
  static Contents in_memory(std::string_view bytes);
  static Contents of_file(const std::string& path);

  uint64_t size() const { return size_; }
  /// Both throw if that is not all there.
  std::string part(uint64_t offset, uint64_t size) const { return reader(offset, size)(size); }
  ReadBytes reader(uint64_t offset, uint64_t size) const;
  /// Enough to tell what kind of file it is.
  std::string start() const { return part(0, std::min<uint64_t>(size_, 8)); }

 private:
  uint64_t size_ = 0;
  std::function<std::string(uint64_t offset, uint64_t size)> read_;
};

struct ArrayStream {
  Shape shape;
  /// Gives the next elements, in row-major order, as a tensor of this shape.
  std::function<Tensor(const Shape&)> read;
};

/// For an array that is in memory already.
ArrayStream stream_of(const Tensor& whole);

}  // namespace ingot::cli
