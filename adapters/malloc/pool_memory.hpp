// Leases, taken through the `weft run` that started the program.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <string_view>

#include "allocator/lock.hpp"
#include "allocator/ranges.hpp"
#include "allocator/run_protocol.hpp"
#include "allocator/source.hpp"
#include "base/fd.hpp"

namespace weft::adapter {

/// `weft run` holds and renews the leases, so the program gets no thread, no lasting descriptor and no TLS
/// library. If it cannot be reached, the heap goes on in ordinary memory, and says so once.
class PoolMemory final : public allocator::Source {
 public:
  static constexpr std::size_t max_name_bytes = sizeof(sockaddr_un::sun_path) - 1;

  /// Trusts the socket only if `user` listens on it.
  PoolMemory(uid_t user, std::string_view socket, std::string_view secret) noexcept;

  bool on_demand() const noexcept override { return false; }
  allocator::Extent take(const allocator::Growth& growth, allocator::Failure& failure) noexcept override;
  void expect(const allocator::Growth& growth) noexcept override;
  void give(const allocator::Extent& extent) noexcept override;
  void settle() noexcept override;

  bool is_leased(const void* pointer) noexcept;

  // A lease is a shared mapping, so a forked child needs a private copy in its place. The parent makes the
  // copies while it is frozen, and the child inherits them.
  void freeze() noexcept { lock_.lock(); }
  void thaw() noexcept { lock_.unlock(); }
  void begin_copies() noexcept;
  static void copy(const allocator::Extent& extent, allocator::Range range) noexcept;
  void drop_copies() noexcept;
  /// False if a copy is missing. The heap is then unusable.
  [[nodiscard]] bool adopt_copies() noexcept;

 private:
  struct Lease {
    std::byte* data = nullptr;
    std::size_t mapped_bytes = 0;
    std::uint64_t number = 0;  ///< 0 for private memory, which is in no list
    std::byte* copy = nullptr;
    Lease* previous = nullptr;
    Lease* next = nullptr;
  };

  /// The connection on which the answer comes. Sets errno if there is none.
  base::Fd send(allocator::run::Request request) const noexcept;
  bool fetch(const allocator::Growth& growth, Lease& lease, std::size_t& size_bytes,
             allocator::Failure& failure) noexcept;

  sockaddr_un address_{.sun_family = AF_UNIX};
  socklen_t address_bytes_;
  uid_t user_;
  allocator::run::Secret secret_{};
  std::uint64_t image_;
  bool fallen_back_ = false;

  allocator::Lock lock_;
  Lease* leases_ = nullptr;
};

}  // namespace weft::adapter
