// Whatever started the job: it numbers the PEs, and lets them find each other.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace weft::shmem {

/// An MPI library in the same process may use the same launcher, though not at the same moment.
class Launcher {
 public:
  /// The one that the environment shows, else a job of one PE. This and `gather` throw weft::Error.
  static std::unique_ptr<Launcher> find();

  Launcher() = default;
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  virtual ~Launcher() = default;

  int rank() const noexcept { return rank_; }
  int size() const noexcept { return size_; }

  /// Every PE's text, which has no NUL, by rank. All call it, once.
  virtual std::vector<std::string> gather(const std::string& own) = 0;

  /// Says that this process is about to end in good order.
  virtual void leave() noexcept = 0;
  /// The same when `exit` is yet to run handlers, which may be an MPI library's.
  virtual void leave_at_exit() noexcept { leave(); }
  /// Asks for every PE to be killed.
  virtual void abort(int status) noexcept = 0;

 protected:
  int rank_ = 0;
  int size_ = 1;
};

std::unique_ptr<Launcher> open_pmix();
std::unique_ptr<Launcher> open_pmi();

}  // namespace weft::shmem
