// A hash table in leased memory, which several threads fill at once. A lookup walks its bucket in one
// round trip, and so does an insert, with its lock.
#include <future>
#include <iostream>
#include <optional>
#include <thread>
#include <weft/weft.hpp>

using namespace weft::literals;

namespace {

// The region holds a header and then the nodes. Links are offsets, and zeros are an empty table.
struct Bucket {
  std::uint64_t lock;
  std::uint64_t head;
};
struct Header {
  std::uint64_t node_bytes;
  Bucket buckets[64];
};
struct Node {
  std::uint64_t next;
  std::uint64_t key;
  std::uint64_t value;
};

/// One thread's way into the table. Its chains are built once, and run with new arguments.
class Table {
 public:
  Table(const weft::Runtime& runtime, const weft::Region& region) : region_(region), queue_(runtime.queue()) {
    build_lookup();
    build_insert();
  }

  std::optional<std::uint64_t> lookup(std::uint64_t key) {
    if (const auto error = run(lookup_, key)) throw std::system_error(error);
    if (lookup_.chain.result(lookup_.node) == 0) return std::nullopt;
    return lookup_.chain.result(lookup_.value);
  }

  /// The new value hides any older one.
  void insert(std::uint64_t key, std::uint64_t value) {
    insert_.chain.set(insert_.value, value);
    std::error_code error;
    while ((error = run(insert_, key)) == weft::Errc::condition_failed) std::this_thread::yield();
    if (error) throw std::system_error(error);
    if (insert_.chain.result(insert_.node) > last_node()) throw std::length_error("the table is full");
  }

  std::uint64_t round_trips() const { return queue_.stats().round_trips; }

 private:
  static constexpr std::uint64_t longest_bucket = 256;

  struct Program {
    weft::Chain chain;
    weft::Value bucket = chain.argument();
    weft::Value key = chain.argument();
    weft::Value value;
    weft::Value node;
  };

  void build_lookup() {
    weft::Chain& chain = lookup_.chain;
    const auto node = lookup_.node = chain.load(lookup_.bucket + offsetof(Bucket, head));
    chain.repeat(longest_bucket, [&] {
      chain.stop_if(node == 0);
      chain.break_if(chain.load(node + offsetof(Node, key)) == lookup_.key);
      chain.assign(node, chain.load(node + offsetof(Node, next)));
    });
    lookup_.value = chain.load(node + offsetof(Node, value));
  }

  void build_insert() {
    weft::Chain& chain = insert_.chain;
    insert_.value = chain.argument();
    const auto lock = insert_.bucket + offsetof(Bucket, lock);
    const auto head = insert_.bucket + offsetof(Bucket, head);

    chain.require(chain.compare_swap(lock, 0, 1) == 0);
    const auto used = chain.fetch_add(offsetof(Header, node_bytes), sizeof(Node));
    const auto node = insert_.node = chain.compute(used, weft::Arithmetic::add, sizeof(Header));
    // A failed step would cancel the release, so a full table skips the writes instead.
    chain.when(node <= last_node(), [&] {
      chain.store(node + offsetof(Node, key), insert_.key);
      chain.store(node + offsetof(Node, value), insert_.value);
      chain.store(node + offsetof(Node, next), chain.load(head));
      chain.store(head, node);  // Last, so that lookups need no lock.
    });
    chain.store(lock, 0);
  }

  std::error_code run(Program& program, std::uint64_t key) {
    const std::uint64_t bucket = (key * 0x9e3779b97f4a7c15 >> 32) % std::size(Header{}.buckets);
    program.chain.set(program.bucket, offsetof(Header, buckets) + bucket * sizeof(Bucket));
    program.chain.set(program.key, key);
    return queue_.run(region_, program.chain);
  }

  std::uint64_t last_node() const { return region_.size() - sizeof(Node); }

  const weft::Region& region_;
  weft::Queue queue_;
  Program lookup_;
  Program insert_;
};

}  // namespace

int main() try {
  constexpr std::uint64_t writers = 3;
  constexpr std::uint64_t keys = 600;
  const auto runtime = weft::Runtime::open();
  const auto region = runtime.acquire({.size = 1_MiB});

  std::future<void> threads[writers];
  for (std::uint64_t first = 0; first < writers; ++first) {
    threads[first] = std::async(std::launch::async, [&, first] {
      Table table(runtime, region);
      for (std::uint64_t key = first; key < keys; key += writers) table.insert(key, key * key);
    });
  }
  for (auto& thread : threads) thread.get();

  // The second half of these keys is absent.
  Table table(runtime, region);
  std::uint64_t wrong = 0;
  for (std::uint64_t key = 0; key < 2 * keys; ++key) {
    wrong += table.lookup(key) != (key < keys ? std::optional(key * key) : std::nullopt);
  }
  std::cout << 2 * keys << " lookups, " << wrong << " wrong, " << table.round_trips() << " round trips ("
            << region.path_reason() << ")\n";
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
