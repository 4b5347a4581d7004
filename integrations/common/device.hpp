#pragma once

#include <cstddef>
#include <memory>
#include <string>

namespace ingot::integrations {

using Stream = void*;

/// CUDA's stream of the calling thread. It follows earlier work on the default stream, but not other threads' own.
inline const Stream thread_stream = reinterpret_cast<Stream>(2);

/// The CPU, or a GPU in its primary context, with the little of CUDA that moves a host program's tensors.
class Device {
 public:
  static Device cpu() { return Device(-1); }
  /// Throws if Ingot cannot use a GPU of that number.
  static Device gpu(int ordinal);
  static int gpu_count();

  bool is_gpu() const { return ordinal_ >= 0; }
  int ordinal() const { return ordinal_; }
  /// As Ingot's options name it.
  std::string name() const;

  std::shared_ptr<std::byte> allocate(size_t bytes) const;
  /// Host memory that this device copies to and from at full speed.
  std::shared_ptr<std::byte> allocate_pinned(size_t bytes) const;
  /// In the stream's order. With a GPU, either side may be in any memory.
  void copy(void* to, const void* from, size_t bytes, Stream stream = thread_stream) const;
  void wait(Stream stream = thread_stream) const;

 private:
  explicit Device(int ordinal) : ordinal_(ordinal) {}

  int ordinal_;
};

/// Memory that grows to the most that was asked of it.
class Buffer {
 public:
  enum class Place : bool { device, pinned };

  explicit Buffer(Device device, Place place = Place::device) : device_(device), place_(place) {}

  /// Loses the contents.
  std::byte* resize(size_t bytes);
  std::byte* data() const { return memory_.get(); }
  size_t size() const { return size_; }

 private:
  Device device_;
  Place place_;
  std::shared_ptr<std::byte> memory_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

/// The size of block that serves a request, so that few sizes occur. It wastes less than a quarter.
size_t size_class(size_t bytes);

}  // namespace ingot::integrations
