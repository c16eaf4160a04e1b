// Memory that peers may reach. Local buffers need no registration, and theirs is only a handle.
#include "adapters/libfabric/domain.hpp"
#include "transports/clock.hpp"

namespace weft::provider {
namespace {

constexpr std::uint64_t remote_access = FI_REMOTE_READ | FI_REMOTE_WRITE;

class Registration final : public Member<Registration, fid_mr> {
 public:
  Registration(Domain& domain, const iovec& memory, std::uint64_t access, std::uint64_t its_key,
               void* context)
      : Member(domain, FI_CLASS_MR, context),
        target_{static_cast<std::byte*>(memory.iov_base), memory.iov_len, (access & FI_REMOTE_READ) != 0,
                (access & FI_REMOTE_WRITE) != 0} {
    key = its_key;
    mem_desc = this;
    if (is_remote()) domain.targets.emplace(key, &target_);
  }

  // A peer that has all of a large read says so only after its own completion.
  int prepare_to_close() {
    const Clock::time_point deadline = Clock::now() + domain().config().timeout;
    for (;;) {
      const Domain::Lock lock(domain());
      if (target_.users == 0) {
        if (is_remote()) domain().targets.erase(key);
        return 0;
      }
      if (Clock::now() > deadline) return -FI_EBUSY;
      domain().progress();
    }
  }

  int control(int command, void* /*argument*/) { return command == FI_ENABLE ? 0 : -FI_ENOSYS; }

 private:
  bool is_remote() const noexcept { return target_.readable || target_.writable; }

  courier::Target target_;
};

int register_vector(fid* handle, const iovec* memory, std::size_t count, std::uint64_t access,
                    std::uint64_t offset, std::uint64_t key, std::uint64_t flags, fid_mr** registration,
                    void* context) noexcept {
  if (count != 1 || offset != 0) return -FI_EINVAL;
  if ((flags & ~FI_RMA_EVENT) != 0) return -FI_EBADFLAGS;
  Domain& domain = Domain::of(handle);
  const Domain::Lock lock(domain);
  if ((access & remote_access) != 0 && domain.targets.contains(key)) return -FI_ENOKEY;
  return open_object<Registration>(registration, domain, *memory, access, key, context);
}

}  // namespace

constinit fi_ops_mr registration_calls{
    .size = sizeof(fi_ops_mr),
    .reg =
        [](fid* domain, const void* bytes, std::size_t size, std::uint64_t access, std::uint64_t offset,
           std::uint64_t key, std::uint64_t flags, fid_mr** registration, void* context) {
          const iovec memory{const_cast<void*>(bytes), size};
          return register_vector(domain, &memory, 1, access, offset, key, flags, registration, context);
        },
    .regv = register_vector,
    .regattr =
        [](fid* domain, const fi_mr_attr* given, std::uint64_t flags, fid_mr** registration) {
          return register_vector(domain, given->mr_iov, given->iov_count, given->access, given->offset,
                                 given->requested_key, flags, registration, given->context);
        }};

}  // namespace weft::provider
