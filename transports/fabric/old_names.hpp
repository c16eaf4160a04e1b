// Values that libfabric 2 still honours, but whose names its headers lack or warn of.
#pragma once

#include <rdma/fabric.h>

#include <cstdint>

namespace weft::fabric {

inline constexpr int mr_basic = 1;
inline constexpr int mr_scalable = 2;
inline constexpr std::uint64_t local_mr = 1ULL << 55;
inline constexpr std::uint32_t provider_specific = 1U << 31;

#if FI_MAJOR_VERSION == 1 && FI_MINOR_VERSION < 22
static_assert(mr_basic == FI_MR_BASIC && mr_scalable == FI_MR_SCALABLE && local_mr == FI_LOCAL_MR);
#endif
#ifdef FI_PROV_SPECIFIC
static_assert(provider_specific == FI_PROV_SPECIFIC);
#endif

}  // namespace weft::fabric
