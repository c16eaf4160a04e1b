// Memory of weft's own that an adapter may read and write.
#pragma once

#include "transports/mapped/mapping.hpp"
#include "transports/program/wire.hpp"
#include "transports/verbs/library.hpp"

namespace weft::verbs {

class Buffers {
 public:
  /// Throws weft::Error.
  Buffers(ibv_pd* domain, std::size_t size_bytes)
      : memory_(mapped::Mapping::anonymous(size_bytes)),
        registration_(register_memory(domain, memory_.bytes(), IBV_ACCESS_LOCAL_WRITE)) {}

  std::span<std::byte> bytes() const noexcept { return memory_.bytes(); }
  std::span<std::byte> frame(std::size_t index) const noexcept {
    return bytes().subspan(index * program::wire::frame_bytes, program::wire::frame_bytes);
  }
  std::uint32_t key() const noexcept { return registration_->lkey; }

 private:
  mapped::Mapping memory_;
  Registration registration_;
};

inline ibv_sge element_of(std::span<const std::byte> bytes, std::uint32_t key) noexcept {
  return {reinterpret_cast<std::uintptr_t>(bytes.data()), static_cast<std::uint32_t>(bytes.size()), key};
}

}  // namespace weft::verbs
