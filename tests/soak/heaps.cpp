// The jobs of using each kind of heap.
#include <algorithm>
#include <optional>

#include "tests/soak/worker.hpp"

namespace weft::soak {
namespace {

using std::to_string;

constexpr std::size_t slot_count = 32;

/// A block that says what it must hold. Its bytes follow it.
struct Block {
  static std::size_t size_for(std::uint64_t size) { return sizeof(Block) + size; }

  void fill(std::uint64_t new_size, std::uint64_t new_seed) {
    std::ranges::copy(pattern(new_size, new_seed), reinterpret_cast<std::byte*>(this + 1));
    seed = new_seed;
    size = new_size;
  }

  void check(const Worker& worker) const {
    expect_same({reinterpret_cast<const std::byte*>(this + 1), size}, pattern(size, seed),
                "a block of the heap");
    ++worker.board.tally[mapped].checked[heap];
    worker.board.tally[mapped].bytes += size;
  }

  std::uint64_t seed;
  Count size;  ///< zero if its writer was killed before it was full
};

struct Slots {
  std::uint64_t transactions;
  std::array<OffsetPtr<Block>, slot_count> blocks;
};

std::string pool_of(const Worker& worker) { return std::string(hosts[clients[worker.client].host].name); }

/// Its heap grows and shrinks by leases, and keeps its blocks whatever becomes of those.
class HeapUser final : public Job {
 public:
  explicit HeapUser(Worker& worker) : worker_(worker) {}

  bool step() override {
    Held& held = held_[worker_.below(slot_count)];
    free(held);
    return worker_.attempt([&] {
      if (!heap_) heap_.emplace(worker_.runtime, HeapOptions{.pool = pool_of(worker_)});
      if (worker_.one_in(50)) heap_->trim();
      const std::uint64_t size = worker_.size_up_to(2_MiB), seed = worker_.random();
      held = {static_cast<Block*>(heap_->allocate(Block::size_for(size))), size, seed};
      held.block->fill(size, seed);
    });
  }

  bool finish() override {
    for (Held& held : held_) free(held);
    return true;
  }

 private:
  struct Held {
    Block* block = nullptr;
    std::uint64_t size = 0, seed = 0;
  };

  void free(Held& held) {
    if (held.block == nullptr) return;
    if (held.block->size != held.size || held.block->seed != held.seed)
      throw Violation("a block of the heap has changed");
    held.block->check(worker_);
    heap_->free(std::exchange(held.block, nullptr));
  }

  Worker& worker_;
  std::optional<Heap> heap_;
  std::array<Held, slot_count> held_{};
};

/// A heap in a kept region. If the lease on that ends, the heap is opened again and must have lost nothing.
template <class AnyHeap>
class KeptHeapUser : public Job {
 protected:
  explicit KeptHeapUser(Worker& its_worker) : worker(its_worker) {}

  bool attach(const std::function<Region()>& obtain) {
    marks_ = worker.marks();
    if (!worker.attempt([&] { region_ = obtain(); })) return false;
    heap.emplace(*region_);
    return true;
  }

  void close() {
    heap.reset();
    region_.reset();
  }

  bool while_leased(const std::function<bool()>& work) {
    try {
      return work();
    } catch (const Error& error) {
      recover(error.code());
    } catch (const AllocationError& error) {
      recover(error.code());
    }
    return false;
  }

  Worker& worker;

 private:
  void recover(std::error_code error) {
    if (!region_ || error != Errc::lease_ended) throw;
    worker.judge(error, *region_, marks_, true);
    ++worker.tally(*region_).lost;
    close();
  }

  Marks marks_{};
  std::optional<Region> region_;

 protected:
  std::optional<AnyHeap> heap;  // goes before its region
};

/// Each client has slots of its own in one heap. A killed client's successor goes on with them.
class SharedHeapUser final : public KeptHeapUser<SharedHeap> {
 public:
  explicit SharedHeapUser(Worker& its_worker) : KeptHeapUser(its_worker) {}

  bool step() override {
    return with_slots([&](Slots& slots) {
      OffsetPtr<Block>& slot = slots.blocks[worker.below(slot_count)];
      if (slot) slot->check(worker);
      heap->free_from(slot);
      const std::uint64_t size = worker.size_up_to(32_KiB);
      heap->allocate_into(slot, Block::size_for(size))->fill(size, worker.random());
      if (worker.one_in(100)) heap->check();
    });
  }

  bool finish() override {
    return with_slots([&](Slots& slots) {
      for (OffsetPtr<Block>& slot : slots.blocks) {
        if (slot) slot->check(worker);
        heap->free_from(slot);
      }
      heap->check();
    });
  }

 private:
  bool with_slots(const std::function<void(Slots&)>& work) {
    const auto obtain = [&] {
      return worker.runtime.attach(std::string(shared_heap_name), {.mappable = true});
    };
    return while_leased([&] {
      if (!heap && !attach(obtain)) return false;
      work(*heap->find_or_create<Slots>(to_string(worker.client)));
      return true;
    });
  }
};

/// Transaction N replaces the block in slot N, so the count of transactions says what every slot must hold.
class PersistentHeapUser final : public KeptHeapUser<PersistentHeap> {
 public:
  explicit PersistentHeapUser(Worker& its_worker)
      : KeptHeapUser(its_worker), committed_(worker.board.shared.transactions[worker.client]) {}

  bool step() override {
    return while_leased([&] {
      if (!heap && !open()) return false;
      commit();
      return true;
    });
  }

  bool finish() override {
    return while_leased([&] {
      close();
      return open();
    });
  }

 private:
  static std::uint64_t size_in(std::uint64_t transaction) { return 1 + transaction * 7919 % 16_KiB; }

  void commit() {
    heap->transact([&](Transaction& transaction) {
      const std::uint64_t number = ++transaction.edit(slots_->transactions);
      OffsetPtr<Block>& slot = transaction.edit(slots_->blocks[number % slot_count]);
      if (slot) transaction.free(slot.get());
      slot = static_cast<Block*>(transaction.allocate(Block::size_for(size_in(number))));
      slot->fill(size_in(number), number);
    });
    ++committed_;
    if (worker.one_in(32)) close();
  }

  bool open() {
    if (!attach([&] { return obtain(); })) return false;
    slots_ = heap->find_or_create<Slots>("slots");
    // A kill may fall between a commit and its count.
    const std::uint64_t found = slots_->transactions;
    if (found != committed_ && found != committed_ + 1)
      throw Violation("the heap has " + to_string(found) + " transactions, and " + to_string(committed_) +
                      " were committed");
    committed_ = found;
    for (std::uint64_t number = found; number != 0 && number + slot_count > found; --number) {
      const OffsetPtr<Block>& slot = slots_->blocks[number % slot_count];
      if (!slot || slot->seed != number || slot->size != size_in(number))
        throw Violation("the block of transaction " + to_string(number) + " is missing");
      slot->check(worker);
    }
    return true;
  }

  Region obtain() const {
    const std::string name = "heap-" + to_string(worker.client) + '-' + to_string(worker.shift());
    if (committed_ == 0)
      return worker.acquire_or_attach({.size = 16_MiB, .mappable = true, .persistent = true, .name = name});
    return worker.runtime.attach(name, {.mappable = true});
  }

  Count& committed_;
  Slots* slots_ = nullptr;
};

}  // namespace

std::unique_ptr<Job> make_heap_user(Worker& worker) { return std::make_unique<HeapUser>(worker); }
std::unique_ptr<Job> make_shared_heap_user(Worker& worker) {
  return std::make_unique<SharedHeapUser>(worker);
}
std::unique_ptr<Job> make_persistent_heap_user(Worker& worker) {
  return std::make_unique<PersistentHeapUser>(worker);
}

}  // namespace weft::soak
