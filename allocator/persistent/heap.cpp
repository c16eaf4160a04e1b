#include "allocator/persistent/heap.hpp"

#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::allocator::persistent {
namespace {

void check_name(std::string_view name) {
  if (name.empty()) base::fail(Errc::invalid_argument, "a root's name is empty; give it one");
  if (name.size() > WEFT_PERSISTENT_MAX_NAME) {
    base::fail(Errc::limit_exceeded, "a root's name has {} bytes; give it at most {}", name.size(),
               WEFT_PERSISTENT_MAX_NAME);
  }
}

std::string_view name_of(const RootEntry& entry) noexcept {
  return {entry.name.data(), ::strnlen(entry.name.data(), entry.name.size())};
}

}  // namespace

/// A thread's transaction and those inside it. The locks outlast it, so nobody sees what is then undone.
struct Heap::Nest {
  explicit Nest(Heap& on) : heap(on), activity(on.activity_), transaction(on.pool_) {}

  void keep(std::unique_lock<std::mutex>& lock) noexcept {
    if (lock) roots = std::move(lock);
  }

  const Heap& heap;
  std::shared_lock<std::shared_mutex> activity;
  std::unique_lock<std::mutex> roots;
  Transaction transaction;
  std::size_t depth = 1;
};

thread_local Heap::Nest* Heap::current = nullptr;

Heap::~Heap() {
  while (nest() != nullptr) abort();
}

Heap::Nest* Heap::nest() const noexcept {
  return current != nullptr && &current->heap == this ? current : nullptr;
}

Heap::Nest& Heap::open_nest() const {
  if (Nest* const open = nest()) return *open;
  base::fail(Errc::invalid_argument,
             "this thread has no transaction on the persistent heap; begin one first");
}

Heap::Nest& Heap::live_nest() const {
  Nest& open = open_nest();
  open.transaction.check_alive();
  return open;
}

void Heap::begin() {
  if (nest() != nullptr) {
    ++live_nest().depth;
  } else {
    current = new Nest(*this);
  }
}

void Heap::commit() {
  Nest& open = open_nest();
  if (--open.depth != 0) return open.transaction.check_alive();
  const std::unique_ptr<Nest> ending(std::exchange(current, nullptr));
  ending->transaction.commit();
}

void Heap::abort() noexcept {
  Nest* const open = nest();
  if (open == nullptr) return;
  open->transaction.cancel();
  if (--open->depth == 0) delete std::exchange(current, nullptr);
}

void Heap::snapshot(void* bytes, std::size_t size_bytes) {
  live_nest().transaction.snapshot(bytes, size_bytes);
}

void* Heap::allocate(std::size_t size_bytes) {
  return &live_nest().transaction.allocate(Kind::block, size_bytes) + 1;
}

void Heap::free(void* block) {
  Transaction& transaction = live_nest().transaction;
  if (block != nullptr) transaction.free(Kind::block, block);
}

std::unique_lock<std::mutex> Heap::lock_roots() {
  const Nest* const open = nest();
  return open != nullptr && open->roots ? std::unique_lock<std::mutex>() : std::unique_lock(roots_);
}

std::uint64_t& Heap::link_to(std::string_view name) const {
  check_name(name);
  std::uint64_t* link = &pool_.anchor().first_root;
  while (*link != 0) {
    auto* const entry = pool_.at<RootEntry>(*link);
    if (*link % alignof(RootEntry) != 0 || !pool_.contains(entry, sizeof(RootEntry)) ||
        entry->header.seal != seal_of(*link + sizeof(RootEntry), Kind::root)) {
      base::fail(Errc::malformed,
                 "the persistent heap's list of roots has been overwritten; restore the region from a copy");
    }
    if (name_of(*entry) == name) break;
    link = &entry->next;
  }
  return *link;
}

void* Heap::block_of(std::uint64_t link, std::string_view name, std::size_t size_bytes) const {
  if (link == 0) return nullptr;
  auto* const entry = pool_.at<RootEntry>(link);
  if (entry->header.size_bytes < size_bytes) {
    base::fail(Errc::name_taken,
               "the root {} has {} bytes, not {}; ask for its own type, or for another name",
               base::cited(name), entry->header.size_bytes, size_bytes);
  }
  return entry + 1;
}

void* Heap::find(std::string_view name, std::size_t size_bytes) {
  const std::unique_lock lock = lock_roots();
  return block_of(link_to(name), name, size_bytes);
}

void* Heap::find_or_create(std::string_view name, std::size_t size_bytes, bool& created) {
  Nest& open = live_nest();
  std::unique_lock lock = lock_roots();
  std::uint64_t& link = link_to(name);
  created = link == 0;
  if (created) {
    open.keep(lock);
    open.transaction.snapshot(&link, sizeof link);
    link = pool_.offset_of(&open.transaction.allocate(Kind::root, size_bytes)) - offsetof(RootEntry, header);
    name.copy(pool_.at<RootEntry>(link)->name.data(), name.size());
  }
  return block_of(link, name, size_bytes);
}

void Heap::remove_root(std::string_view name) {
  Nest& open = live_nest();
  std::unique_lock lock = lock_roots();
  std::uint64_t& link = link_to(name);
  if (link == 0) base::fail(Errc::not_found, "the persistent heap has no root {}", base::cited(name));
  open.keep(lock);
  auto* const entry = pool_.at<RootEntry>(link);
  open.transaction.snapshot(&link, sizeof link);
  link = entry->next;
  open.transaction.free(Kind::root, entry + 1);
}

weft_persistent_heap_stats Heap::stats() {
  if (nest() != nullptr)
    base::fail(Errc::invalid_argument, "the heap cannot be measured inside a transaction; end it first");
  const Pmdk& pmdk = Pmdk::get();
  const std::scoped_lock lock(activity_);
  weft_persistent_heap_stats stats{};
  for (PMEMoid object = pmdk.pmemobj_first(pool_.handle()); object.off != 0;
       object = pmdk.pmemobj_next(object)) {
    stats.used += pmdk.pmemobj_alloc_usable_size(object);
    ++stats.blocks;
    if (static_cast<Kind>(pmdk.pmemobj_type_num(object)) == Kind::root) ++stats.roots;
  }
  return stats;
}

}  // namespace weft::allocator::persistent
