// What `weft run` and libweft-malloc.so say to each other.
//
// The variable WEFT_MALLOC holds words with one space between them:
//   VERSION MIN_BYTES LIMIT_BYTES CHECKED host PLAN
//   VERSION MIN_BYTES LIMIT_BYTES CHECKED pool USER_ID SOCKET SECRET
//   VERSION MIN_BYTES LIMIT_BYTES CHECKED far USER_ID SOCKET SECRET
// With the last two, each request is one connection to that abstract SOCK_SEQPACKET socket, so that the
// program has no descriptor of ours to close or to stumble over.
#pragma once

#include <array>
#include <cstdint>

namespace weft::allocator::run {

inline constexpr std::uint32_t version = 1;
inline constexpr const char* variable = "WEFT_MALLOC";

using Secret = std::array<char, 32>;

struct Request {
  /// All but `expect` and `give` are answered.
  enum class Kind : std::uint32_t {
    // As the calls of Source.
    take,
    expect,
    give,
    settle,

    // For far memory, where a lease's file is only its cache, and the broker serves the faults on that.
    join,     ///< with a new userfaultfd. The reply has a pipe, which ends when the broker does
    serve,    ///< `lease` is mapped at `address`
    fork,     ///< copy every lease. The copies last as long as the connection, under the reply's `lease`
    inherit,  ///< as `take`, for the copy of the parent's `lease` among the `copies`
  };

  std::uint32_t version = run::version;
  Kind kind = Kind::take;
  Secret secret{};
  /// Changes with every fork and exec. When a process shows a new one, its old leases are out of use.
  std::uint64_t image = 0;
  std::uint64_t needed_bytes = 0;
  std::uint64_t wanted_bytes = 0;
  std::uint64_t lease = 0;
  std::uint64_t address = 0;
  std::uint64_t copies = 0;
};
static_assert(sizeof(Request) == 88);

/// A successful `take` has the lease's file attached.
struct Reply {
  std::uint32_t version = run::version;
  std::uint32_t status = 0;
  std::uint64_t lease = 0;
  std::uint64_t size_bytes = 0;
  std::uint64_t page_bytes = 0;
  std::array<char, 608> sentence{};
};
static_assert(sizeof(Reply) == 640);

}  // namespace weft::allocator::run
