// libfabric's types and operations as weft's, which have the same numbers.
#pragma once

#include <rdma/fi_domain.h>

#include "transports/program/elements.hpp"

namespace weft::provider {

constexpr program::Element element_of(fi_datatype datatype) noexcept {
  return static_cast<program::Element>(datatype);
}
constexpr program::Combine combine_of(fi_op op) noexcept { return static_cast<program::Combine>(op); }

static_assert(element_of(FI_INT8) == program::Element::i8 && element_of(FI_DOUBLE) == program::Element::f64 &&
              combine_of(FI_MIN) == program::Combine::min &&
              combine_of(FI_BXOR) == program::Combine::bit_xor &&
              combine_of(FI_MSWAP) == program::Combine::swap_masked);

constexpr bool is_defined(fi_datatype datatype, fi_op op) noexcept {
  return datatype <= FI_DOUBLE && op <= FI_MSWAP && program::is_defined(element_of(datatype), combine_of(op));
}

}  // namespace weft::provider
