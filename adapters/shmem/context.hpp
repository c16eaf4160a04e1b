// A communication context: a queue, and what its operations need until they end.
#pragma once

#include "adapters/shmem/space.hpp"
#include "runtime/queue.hpp"

namespace weft::shmem {

/// When a call returns.
enum class Until {
  started,
  buffer_free,  ///< of a put; an atomic that yields nothing has no buffer
  done,
};

struct Atomic {
  weft_atomic op;
  weft_type type;
  std::uint64_t operand = 0;
  std::uint64_t expected = 0;
};

struct Signal {
  std::uint64_t* address;
  Atomic update;
};

/// Thread-safe. It takes symmetric addresses and PEs of the world, whether they are mapped or not. A call
/// throws weft::Error if its arguments are wrong, and if it finds that any operation has failed.
class Context {
 public:
  explicit Context(Space& space);

  void put(void* dest, const void* source, std::size_t size, int pe, Until until);
  void get(void* dest, const void* source, std::size_t size, int pe, Until until);
  void put_with_signal(void* dest, const void* source, std::size_t size, const Signal& signal, int pe,
                       Until until);
  /// `result` may be null.
  void atomic(const void* word, const Atomic& atomic, void* result, int pe, Until until);

  /// Returns when it is done.
  void transfer(weft_op_kind kind, const void* symmetric, const weft_layout& there, const void* buffer,
                const weft_layout& here, int pe);

  /// Null if the PE's object cannot be mapped.
  std::byte* map(const void* address, int pe);

  /// Waits for every operation that has been started.
  void drain() {
    if (busy_) [[unlikely]]
      drain_queue();
  }
  /// Does what needs no waiting, unless another thread is at it. False if nothing is outstanding.
  bool advance();

  /// From now on a failure may only mean that the PE has left, and is ignored.
  void forgive() noexcept { forgiving_ = true; }

 private:
  static constexpr std::uint32_t depth = 512;

  struct Target {
    const runtime::Region* region;
    std::uint64_t offset;
  };

  struct Slot {
    std::array<std::byte, 240> copy;  // of a small put's source
    std::unique_ptr<program::Chain> chain;
    int pe;
  };

  Target reach(const void* address, std::size_t size, int pe);
  Target reach_word(const void* word, const Atomic& atomic, int pe);
  Slot& take_slot(int pe);
  void* stage(Slot& slot, const void* source, std::size_t size, Until& until) noexcept;
  void start(weft_op op, Slot& slot);
  void reap(std::size_t at_least);
  void drain_queue();
  void check(base::Status status, int pe) const;

  Space& space_;
  std::atomic<bool> busy_ = false;
  std::atomic<bool> forgiving_ = false;

  std::mutex mutex_;
  std::vector<Slot> slots_;
  std::vector<Slot*> unused_;
  runtime::Queue queue_;
};

}  // namespace weft::shmem
