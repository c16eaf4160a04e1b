#include "allocator/shared/heap.hpp"

#include <unistd.h>

#include <bit>
#include <cstring>

#include "allocator/shared/lock.hpp"
#include "allocator/shared/roots.hpp"
#include "allocator/shared/signature.hpp"

namespace weft::allocator::shared {
namespace {

constexpr std::uint64_t size_at = offsetof(Header, size_bytes);

std::uint64_t checked_alignment(std::size_t alignment) {
  if (alignment != 0 && !std::has_single_bit(alignment)) {
    base::fail(Errc::invalid_argument, "the alignment is {}; make it a power of two", alignment);
  }
  if (alignment > WEFT_SHARED_MAX_ALIGNMENT) {
    base::fail(Errc::limit_exceeded, "an alignment of {} would not hold in every process; ask for {} or less",
               alignment, WEFT_SHARED_MAX_ALIGNMENT);
  }
  return std::max<std::uint64_t>(alignment, granule);
}

std::uint64_t capacity_of(const Memory& memory) noexcept {
  const Geometry geometry(memory.size());
  return geometry.end - geometry.first;
}

Block new_block(Transaction& transaction, std::size_t size_bytes, std::size_t alignment) {
  if (const auto block = Blocks(transaction).allocate(size_bytes, checked_alignment(alignment)))
    return *block;
  base::fail(Errc::out_of_memory,
             "the shared heap has no free range for {}: {} of its {} are in use; free blocks, or make the "
             "heap in a larger region",
             base::format_size(size_bytes), base::format_size(transaction.get(offsetof(Header, used_bytes))),
             base::format_size(capacity_of(transaction.memory())));
}

/// The block at a caller's pointer, which must be theirs to free or to name.
Block callers_block(Transaction& transaction, std::uint64_t payload) {
  if (payload >= transaction.memory().size()) {
    base::fail(Errc::invalid_argument,
               "the pointer is outside the shared heap; it is another allocator's, or another mapping's");
  }
  const std::optional<Block> block = Blocks(transaction).handed_out(payload);
  if (!block || block->start == Pending::read(transaction).start) {
    base::fail(Errc::invalid_argument,
               "no live block starts at offset {} of the shared heap; it is freed already, or the pointer is "
               "not one that the heap returned",
               payload);
  }
  if (block->state == State::named) {
    base::fail(Errc::invalid_argument, "the block at offset {} is a root; remove its name first", payload);
  }
  return *block;
}

std::uint64_t callers_slot(Transaction& transaction, const weft_offset_ptr& slot) {
  const std::uint64_t offset = transaction.memory().offset_of(&slot);
  if (offset % sizeof(Word) != 0 || !Blocks(transaction).may_be_callers(offset)) {
    base::fail(Errc::invalid_argument,
               "a slot must be an aligned pointer inside a live block of the same heap");
  }
  return offset;
}

void require_fit(const Block& root, std::string_view name, std::size_t size_bytes, std::size_t alignment) {
  if (root.size - overhead >= size_bytes && root.payload() % alignment == 0) return;
  base::fail(
      Errc::name_taken,
      "the root `{}` is a block of {} bytes at offset {}, which cannot hold {} bytes aligned to {}; use "
      "the type that it was made with, or another name",
      name, root.size - overhead, root.payload(), size_bytes, alignment);
}

}  // namespace

/// The lock, and a transaction on a heap in which no dead process has left anything unfinished.
class Heap::Writer : public Transaction {
 public:
  enum Nesting { may_nest, alone };

  Writer(const Heap& heap, Nesting nesting) : Transaction(heap.memory_) {
    if (!heap.writable_) {
      base::fail(Errc::read_only,
                 "the shared heap's region is read-only; attach it for writing to change it");
    }
    if (const pid_t thread = heap.initialising_; thread != 0 && thread == ::gettid()) {
      if (nesting == may_nest) return;
      base::fail(
          Errc::invalid_argument,
          "a block's initialiser may allocate and free, but not change roots or slots; do that after it");
    }
    const bool inherited = lock_.emplace(heap.memory_, heap.timeout_).inherited();
    recover();
    settle_pending(*this);
    if (inherited && get(size_at) != 0) {
      add(offsetof(Header, recoveries), 1);
      commit();
    }
  }

 private:
  std::optional<Lock> lock_;
};

// Runs `read` without the lock, again and again until nothing in its scope has changed under it. Only then
// does its result, or its complaint, mean anything.
template <class Read>
auto Heap::read(Scope scope, Read&& read) const {
  constexpr std::uint64_t root_changes_at = offsetof(Header, root_changes);
  Backoff backoff(timeout_);
  do {
    Transaction view(memory_);
    std::optional<Word> root_changes;
    const auto valid = [&] {
      return view.undisturbed() || (root_changes && memory_.load(root_changes_at) <= *root_changes);
    };
    try {
      view.observe();
      const Word changes = view.get(root_changes_at);
      if (!view.undisturbed()) continue;
      if (scope == Scope::roots) root_changes = changes;
      const auto result = read(view);
      if (valid()) return result;
    } catch (const Error&) {
      if (valid()) throw;
    }
  } while (backoff.pause());
  base::fail(Errc::timed_out,
             "the shared heap changed under every attempt to read it for {}; try when it is quieter",
             base::format_duration(timeout_));
}

Heap::Heap(std::span<std::byte> bytes, bool writable, std::chrono::nanoseconds timeout)
    : memory_(bytes), writable_(writable), timeout_(timeout) {
  const auto stored_size = [this] {
    return read(Scope::everything, [](const Transaction& view) { return view.get(size_at); });
  };
  if (!claim_region(memory_, writable) || stored_size() == 0) {
    if (!writable)
      base::fail(Errc::not_found, "the region has no shared heap yet; open it for writing first");
    make();
  }
  require(stored_size() == memory_.size(), "its size is not the region's", size_at);
}

void Heap::make() {
  Lock::prepare(memory_);
  Writer writer(*this, Writer::alone);
  if (writer.get(size_at) != 0) return;
  // A heap that has merely lost its size must not be taken for a new one.
  const std::uint64_t tables_end = Geometry(memory_.size()).first;
  require(first_data(memory_, size_at, tables_end) == tables_end, "its size is erased", size_at);
  writer.set(size_at, memory_.size());
  Blocks(writer).format();
  writer.commit();
}

void* Heap::allocate(std::size_t size_bytes, std::size_t alignment) {
  Writer writer(*this, Writer::may_nest);
  const Block block = new_block(writer, size_bytes, alignment);
  writer.commit();
  return payload_of(block);
}

void Heap::free(void* block) {
  if (block == nullptr) return;
  Writer writer(*this, Writer::may_nest);
  Blocks(writer).free(callers_block(writer, memory_.offset_of(block)));
  writer.commit();
}

// Returns with the block initialised, and still pending.
Block Heap::create(Transaction& transaction, const weft_shared_recipe& recipe, Pending pending) {
  const Block block = new_block(transaction, recipe.size, recipe.alignment);
  pending.start = block.start;
  pending.write(transaction);
  if (pending.slot != 0) memory_.store(pending.slot, WEFT_OFFSET_RESERVED);
  transaction.commit();

  std::memset(payload_of(block), 0, block.size - overhead);
  if (recipe.initialise != nullptr) {
    initialising_ = ::gettid();
    const weft_status status = [&]() noexcept {
      return recipe.initialise(payload_of(block), recipe.context);
    }();
    initialising_ = 0;
    if (status != WEFT_OK) {
      settle_pending(transaction);
      base::fail(static_cast<Errc>(status), "the block's initialiser failed, so the block is freed again");
    }
  }
  Memory::barrier();
  return block;
}

void* Heap::allocate_into(weft_offset_ptr& slot, const weft_shared_recipe& recipe) {
  Writer writer(*this, Writer::alone);
  const std::uint64_t offset = callers_slot(writer, slot);
  if (void* target = weft_offset_load(&slot)) return target;
  const Block block = create(writer, recipe, {.intent = Intent::filling_slot, .slot = offset});
  memory_.store(offset, pointer_bits(offset, block.payload()));
  settle_pending(writer);
  return payload_of(block);
}

void Heap::free_from(weft_offset_ptr& slot) {
  Writer writer(*this, Writer::alone);
  const std::uint64_t offset = callers_slot(writer, slot);
  const void* target = weft_offset_load(&slot);
  if (target == nullptr) return;
  const Block block = callers_block(writer, memory_.offset_of(target));
  // A rehearsal, so that damage is found while the slot still has its pointer.
  Transaction rehearsal(memory_);
  Blocks(rehearsal).free(block);
  Pending{Intent::emptying_slot, block.start, offset}.write(writer);
  writer.commit();
  memory_.store(offset, 0);
  settle_pending(writer);
}

void* Heap::find(std::string_view name, std::size_t size_bytes) const {
  const auto root = read(Scope::roots, [&](Transaction& view) { return RootEntry(view, name).block(); });
  if (root) require_fit(*root, name, size_bytes, granule);
  return payload_of(root);
}

void* Heap::find_or_create(std::string_view name, const weft_shared_recipe& recipe) {
  const std::uint64_t alignment = checked_alignment(recipe.alignment);
  Writer writer(*this, Writer::alone);
  RootEntry entry(writer, name);
  if (const std::optional<Block>& root = entry.block()) {
    require_fit(*root, name, recipe.size, alignment);
    return payload_of(root);
  }
  entry.require_room();
  entry.assign(create(writer, recipe, {.intent = Intent::naming}));
  Pending().write(writer);
  writer.commit();
  return payload_of(entry.block());
}

void* Heap::set_root(std::string_view name, void* block) {
  Writer writer(*this, Writer::alone);
  RootEntry entry(writer, name);
  void* const previous = payload_of(entry.block());
  if (block == previous) return previous;
  entry.assign(block == nullptr ? std::nullopt
                                : std::optional(callers_block(writer, memory_.offset_of(block))));
  writer.commit();
  return previous;
}

void Heap::remove_root(std::string_view name) {
  Writer writer(*this, Writer::alone);
  RootEntry entry(writer, name);
  const std::optional<Block> root = entry.block();
  if (!root) base::fail(Errc::not_found, "the shared heap has no root named `{}`", name);
  entry.assign(std::nullopt);
  Blocks(writer).free(*root);
  writer.commit();
}

weft_shared_heap_stats Heap::stats() const {
  return read(Scope::everything, [this](const Transaction& view) {
    return weft_shared_heap_stats{.capacity = capacity_of(memory_),
                                  .used = view.get(offsetof(Header, used_bytes)),
                                  .blocks = view.get(offsetof(Header, live_blocks)),
                                  .roots = view.get(offsetof(Header, root_count)),
                                  .recoveries = view.get(offsetof(Header, recoveries))};
  });
}

void Heap::check() {
  std::optional<Writer> writer;
  if (writable_) writer.emplace(*this, Writer::may_nest);
  read(Scope::everything, [this](Transaction& view) {
    require(view.get(offsetof(Header, signature)) == signature, "its signature is overwritten", 0);
    require(view.get(size_at) == memory_.size(), "its size is not the region's", size_at);
    const Blocks blocks(view);
    check_roots(view, blocks.check());
    if (const Pending pending = Pending::read(view); pending.start != 0)
      blocks.at(pending.start, State::live);
    return true;
  });
}

void* Heap::payload_of(const std::optional<Block>& block) const noexcept {
  return block ? memory_.at(block->payload()) : nullptr;
}

}  // namespace weft::allocator::shared
