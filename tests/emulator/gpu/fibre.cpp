// `swapcontext` makes a system call each time, so it only starts a fibre. After that, `_longjmp` does the switching.
#include "emulator/gpu/fibre.hpp"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <new>

namespace ingot::emulator {
namespace {

Fibre* newest_fibre = nullptr;
ucontext_t creator;

}  // namespace

Fibre::Fibre(void (*body)()) : body_(body) {
  const size_t page = getpagesize();
  // Stacks that all began at the same place in a page would fight over a few sets of the processor's cache.
  static size_t made = 0;
  const size_t size = stack_bytes + ++made * 320 % page;
  void* memory = mmap(nullptr, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  mprotect(memory, page, PROT_NONE);
  top_ = reinterpret_cast<uintptr_t>(memory) + page + size;

  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = static_cast<std::byte*>(memory) + page, .ss_size = size};
  makecontext(&context, enter, 0);
  newest_fibre = this;
  swapcontext(&creator, &context);
}

void Fibre::enter() {
  Fibre* const volatile self = newest_fibre;
  if (_setjmp(self->start_) == 0) setcontext(&creator);
  self->body_();
}

void Fibre::switch_to(Fibre& other) {
  next_ = &paused_;
  if (_setjmp(paused_) == 0) _longjmp(*other.next_, 1);
}

}  // namespace ingot::emulator
