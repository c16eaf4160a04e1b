#include <algorithm>

#include "adapters/libfabric/addresses.hpp"

namespace weft::provider {

template <class Change>
int AddressSet::combine(fid_av_set* set, const fid_av_set* other, Change change) noexcept {
  return enter(set, [&](AddressSet& self) {
    const AddressSet& given = of(const_cast<fid_av_set*>(other));
    if (&given.vector() != &self.vector()) return -FI_EINVAL;
    change(self.members_, std::set(given.members_));
    return 0;
  });
}

constinit fi_ops_av_set AddressSet::calls{
    .size = sizeof(fi_ops_av_set),
    .set_union =
        [](fid_av_set* set, const fid_av_set* other) {
          return combine(set, other, [](auto& own, auto given) { own.merge(given); });
        },
    .intersect =
        [](fid_av_set* set, const fid_av_set* other) {
          return combine(set, other, [](auto& own, const auto& given) {
            std::erase_if(own, [&](fi_addr_t address) { return !given.contains(address); });
          });
        },
    .diff =
        [](fid_av_set* set, const fid_av_set* other) {
          return combine(set, other, [](auto& own, const auto& given) {
            std::erase_if(own, [&](fi_addr_t address) { return given.contains(address); });
          });
        },
    .insert =
        [](fid_av_set* set, fi_addr_t address) {
          return enter(set, [&](AddressSet& self) {
            return self.vector().name_at(address) != nullptr && self.members_.insert(address).second
                       ? 0
                       : -FI_EINVAL;
          });
        },
    .remove =
        [](fid_av_set* set, fi_addr_t address) {
          return enter(set,
                       [&](AddressSet& self) { return self.members_.erase(address) != 0 ? 0 : -FI_EINVAL; });
        },
    // Only its members take part in forming a group, so a join needs no address of a wider one.
    .addr =
        [](fid_av_set*, fi_addr_t* address) {
          *address = FI_ADDR_NOTAVAIL;
          return 0;
        }};

AddressSet::AddressSet(AddressVector& vector, const fi_av_set_attr& attributes, void* context)
    : Member(vector.domain(), FI_CLASS_AV_SET, context), vector_(vector) {
  ops = &calls;
  if ((attributes.flags & FI_UNIVERSE) != 0) {
    for (fi_addr_t address = 0; address < vector.size(); ++address) {
      if (vector.name_at(address) != nullptr) members_.insert(address);
    }
  } else if (attributes.start_addr != FI_ADDR_NOTAVAIL) {
    const std::uint64_t stride = std::clamp<std::uint64_t>(attributes.stride, 1, UINT32_MAX);
    for (fi_addr_t address = attributes.start_addr; address <= attributes.end_addr && address < vector.size();
         address += stride) {
      if (vector.name_at(address) != nullptr) members_.insert(address);
    }
  }
}

}  // namespace weft::provider
