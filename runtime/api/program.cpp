// <weft/c/layout.h> and <weft/c/chain.h>
#include "runtime/api/boundary.hpp"
#include "transports/program/chain.hpp"
#include "transports/program/layout.hpp"

using namespace weft::runtime::api;
using weft::program::Chain;
using weft::program::Layout;

namespace {

template <class T>
std::span<const T> list_of(const T* items, std::size_t count, const char* name) {
  return count == 0 ? std::span<const T>() : std::span(&required(items, name), count);
}

Chain& chain_of(weft_chain* chain) { return static_cast<Chain&>(required(chain, "chain")); }

}  // namespace

weft_status weft_layout_strided(uint64_t block_size, const weft_dimension* dimensions, size_t count,
                                weft_layout** layout) {
  return guard([&] {
    weft_layout*& result = required(layout, "layout");
    result = new Layout(block_size, list_of(dimensions, count, "dimensions"));
  });
}

weft_status weft_layout_pieces(const weft_piece* pieces, size_t count, weft_layout** layout) {
  return guard([&] {
    weft_layout*& result = required(layout, "layout");
    result = new Layout(list_of(pieces, count, "pieces"));
  });
}

void weft_layout_destroy(weft_layout* layout) { delete static_cast<Layout*>(layout); }

uint64_t weft_layout_size(const weft_layout* layout) { return layout->shape.size; }

uint64_t weft_layout_extent(const weft_layout* layout) { return layout->shape.extent; }

weft_status weft_chain_create(weft_chain** chain) {
  return guard([&] {
    weft_chain*& result = required(chain, "chain");
    result = new Chain;
  });
}

void weft_chain_destroy(weft_chain* chain) { delete static_cast<Chain*>(chain); }

weft_status weft_chain_add(weft_chain* chain, const weft_step* step, weft_value* result) {
  return guard([&] {
    const weft_value value = chain_of(chain).add(read_struct(&required(step, "step")));
    if (result != nullptr) *result = value;
  });
}

uint32_t weft_chain_size(const weft_chain* chain) {
  return static_cast<uint32_t>(static_cast<const Chain*>(chain)->steps().size());
}

weft_status weft_chain_argument(weft_chain* chain, uint64_t initial, weft_value* argument) {
  return guard([&] {
    weft_value& result = required(argument, "argument");
    result = chain_of(chain).argument(initial);
  });
}

weft_status weft_chain_set(weft_chain* chain, weft_value argument, uint64_t value) {
  return guard([&] { chain_of(chain).set(argument, value); });
}

weft_status weft_chain_rebind(weft_chain* chain, uint32_t step, void* buffer, size_t size) {
  return guard([&] { chain_of(chain).rebind(step, buffer, size); });
}

uint64_t weft_chain_result(const weft_chain* chain, weft_value value) {
  return static_cast<const Chain*>(chain)->result(value);
}
