// A temporary directory that goes even if its process is killed.
#pragma once

#include <sys/types.h>

#include <string>

#include "base/fd.hpp"

namespace weft::cli {

/// A janitor process removes the directory once every holder of the lifeline is gone. Should the janitor be
/// killed as well, the user's next Scratch removes it. This process must have only one thread.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::string& path() const noexcept { return path_; }
  /// To be kept open by each process that writes to the directory.
  int lifeline() const noexcept { return lifeline_.get(); }

 private:
  std::string path_;
  pid_t janitor_ = -1;
  base::Fd lifeline_;
  base::Fd lock_;
};

}  // namespace weft::cli
