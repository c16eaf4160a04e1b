// Why a connection has ended.
#pragma once

#include <string>

#include "base/error.hpp"

namespace weft::nvme {

struct Fault {
  enum class Kind {
    none,
    closed,     ///< by the peer, which therefore runs no more of its commands
    broken,     ///< on the way
    corrupted,  ///< a digest was wrong
    malformed,  ///< one side has broken the protocol
  };

  Kind kind = Kind::none;
  const char* what = "";  ///< static, since the data path allocates nothing
  int number = 0;         ///< an errno, if one says more

  explicit operator bool() const noexcept { return kind != Kind::none; }
  Errc code() const noexcept { return kind >= Kind::corrupted ? Errc::malformed : Errc::peer_lost; }
  std::string text() const { return number == 0 ? what : base::system_reason(number); }
};

}  // namespace weft::nvme
