// What the tests of the shared heap have in common.
#pragma once

#include "tests/base/refusal.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/fabric.hpp"

namespace weft::test {

/// A block that shows whether it is whole: `size` bytes that follow from the seed come after these fields.
struct Record {
  std::uint64_t size;
  std::uint64_t seed;

  std::span<std::byte> bytes() { return {reinterpret_cast<std::byte*>(this + 1), size}; }
  bool whole() {
    return size < 1_MiB && std::ranges::all_of(bytes(), [&, at = seed](std::byte byte) mutable {
             return byte == static_cast<std::byte>(at++ % 251);
           });
  }
  Record* write_to(void* block) const {
    auto* const copy = new (block) Record(*this);
    std::ranges::generate(copy->bytes(),
                          [at = seed]() mutable { return static_cast<std::byte>(at++ % 251); });
    return copy;
  }
};

/// `record` must outlive the recipe.
inline weft_shared_recipe recipe_for(Record& record, std::size_t alignment = 0) {
  const auto write = [](void* block, void* context) {
    static_cast<Record*>(context)->write_to(block);
    return WEFT_OK;
  };
  return {sizeof(weft_shared_recipe), sizeof(Record) + record.size, alignment, write, &record};
}

inline void put_record(SharedHeap& heap, weft_offset_ptr& slot, Record record, std::size_t alignment = 0) {
  const weft_shared_recipe recipe = recipe_for(record, alignment);
  detail::check(weft_shared_allocate_into(heap.handle(), &slot, &recipe, nullptr));
}

inline Record* record_in(const weft_offset_ptr& slot) {
  return static_cast<Record*>(weft_offset_load(&slot));
}

inline Record* root_record(SharedHeap& heap, const std::string& name, Record record) {
  const weft_shared_recipe recipe = recipe_for(record);
  void* block = nullptr;
  detail::check(weft_shared_find_or_create(heap.handle(), name.c_str(), &recipe, &block));
  return static_cast<Record*>(block);
}

inline Bytes image_of(const Region& region) { return {region.data(), region.data() + region.size()}; }

/// A service with one memory server.
class SharedUnderService : public testing::Test {
 protected:
  SharedUnderService() { fabric.add_agent(); }

  Runtime connect(std::chrono::nanoseconds timeout = patience) const {
    return Runtime::open(
        {.service = fabric.url(), .ca_file = fabric.ca_file(), .token = fabric.token(), .timeout = timeout});
  }
  static Region create(const Runtime& runtime, std::uint64_t size) {
    return runtime.acquire({.size = size, .mappable = true, .name = "heap"});
  }
  static Region attach(const Runtime& runtime, bool read_only = false) {
    return runtime.attach("heap", {.mappable = true, .read_only = read_only});
  }

  Fabric fabric;
};

}  // namespace weft::test
