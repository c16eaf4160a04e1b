// What `weft run` and libweft-malloc.so say to each other.
//
// The variable WEFT_MALLOC holds words with one space between them:
//   VERSION MIN_BYTES LIMIT_BYTES CHECKED host PLAN
//   VERSION MIN_BYTES LIMIT_BYTES CHECKED pool USER_ID SOCKET SECRET
// With `pool`, each request is one connection to that abstract SOCK_SEQPACKET socket, so that the program
// has no descriptor of ours to close or to stumble over.
#pragma once

#include <array>
#include <cstdint>

namespace weft::allocator::run {

inline constexpr std::uint32_t version = 1;
inline constexpr const char* variable = "WEFT_MALLOC";

using Secret = std::array<char, 32>;

struct Request {
  /// As the calls of Source. Only `take` and `settle` are answered.
  enum class Kind : std::uint32_t { take, expect, give, settle };

  std::uint32_t version = run::version;
  Kind kind = Kind::take;
  Secret secret{};
  /// Changes with every fork and exec. When a process shows a new one, its old leases are out of use.
  std::uint64_t image = 0;
  std::uint64_t needed_bytes = 0;
  std::uint64_t wanted_bytes = 0;
  std::uint64_t lease = 0;
};
static_assert(sizeof(Request) == 72);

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
