#pragma once

#include <csetjmp>
#include <cstddef>
#include <cstdint>

namespace ingot::emulator {

/// A stack, and a place to go on from. Fibres are never destroyed, as making one takes several system calls.
class Fibre {
 public:
  /// This one stands for the caller's own stack.
  Fibre() = default;
  /// `body` runs from its start after each `restart`, and must not return.
  explicit Fibre(void (*body)());
  Fibre(const Fibre&) = delete;

  /// Abandons whatever was running on it, without calling destructors.
  void restart() { next_ = &start_; }
  /// Must be called on this fibre, and returns when another one switches back.
  void switch_to(Fibre& other);

  /// How far below the top of the stack an address lies.
  uintptr_t depth_of(const void* address) const { return top_ - reinterpret_cast<uintptr_t>(address); }
  bool holds(const void* address) const { return depth_of(address) < stack_bytes; }

 private:
  static constexpr size_t stack_bytes = size_t{256} << 10;

  static void enter();

  void (*body_)() = nullptr;
  uintptr_t top_ = 0;
  std::jmp_buf start_;
  std::jmp_buf paused_;
  std::jmp_buf* next_ = &start_;
};

}  // namespace ingot::emulator
