#pragma once

#include <functional>

#include "base/threads.hpp"
#include "cpu/array.hpp"
#include "cpu/simd.hpp"
#include "graph/tensor.hpp"

namespace ingot::cpu {

/// The addresses of one run of a Program, as one thread sees them.
struct Frame {
  std::span<void* const> operands;
  std::byte* scratch = nullptr;
  std::byte* thread_memory = nullptr;
  /// How many times the pass has run before, in a loop.
  int64_t round = 0;

  /// The start of the array's buffer, which its offsets count from.
  template <typename T = float>
  T* base(const Array& array) const {
    const Buffer& buffer = array.buffer;
    if (buffer.kind == Buffer::Kind::scratch) return reinterpret_cast<T*>(scratch + buffer.position);
    return static_cast<T*>(buffer.kind == Buffer::Kind::operand ? operands[buffer.position] : buffer.constant);
  }

  template <typename T = float>
  T* first(const Array& array) const {
    return base<T>(array) + array.offset;
  }
};

/// Memory of which each thread has its own. It holds nothing from one item of work to the next.
template <typename T>
struct Local {
  int64_t position = 0;

  T* in(const Frame& frame) const { return reinterpret_cast<T*>(frame.thread_memory + position); }
};

/// One task at known sizes: passes that run one after another, each shared out among the threads. Making it decides
/// everything, so running it allocates nothing.
class Program {
 public:
  using Work = std::function<void(const Frame&, int64_t item)>;

  Program(const Simd& simd, int threads) : simd_(&simd), threads_(threads) {}

  const Simd& simd() const { return *simd_; }
  int threads() const { return threads_; }

  Array scratch(DType dtype, Ints sizes);
  Array constant(Tensor tensor);
  template <typename T>
  Local<T> local(int64_t count) {
    return {reserve(thread_bytes_, count * static_cast<int64_t>(sizeof(T)))};
  }

  /// `cost` is about how many elements one item reads, where sixteen multiply-adds count as one.
  void add_pass(int64_t items, int64_t cost, Work work);
  /// The passes that `add_passes` adds run in order, `rounds` times over. Loops do not nest.
  void add_loop(int64_t rounds, const std::function<void()>& add_passes);

  int64_t memory_bytes() const { return scratch_bytes_ + threads_ * thread_bytes_; }
  void run(std::span<void* const> operands, std::byte* memory, ThreadPool& pool) const;

 private:
  struct Pass {
    int64_t items = 0;
    /// How many runs of neighbouring items the threads take.
    int64_t shares = 0;
    Work work;
  };

  struct Loop {
    int64_t rounds = 1;
    std::vector<Pass> passes;
  };

  static int64_t reserve(int64_t& used, int64_t bytes);
  void run_pass(const Pass& pass, const Frame& frame, ThreadPool& pool) const;

  const Simd* simd_;
  int threads_;
  std::vector<Loop> loops_ = {Loop()};
  std::vector<Tensor> constants_;
  int64_t scratch_bytes_ = 0;
  int64_t thread_bytes_ = 0;
};

}  // namespace ingot::cpu
