// One host's use of memory that several hosts map. They share nothing else, so all that they agree on and
// tell each other lies in the window's header.
#pragma once

#include <sys/types.h>
#include <weft/c/region.h>

#include <array>

#include "transports/background.hpp"
#include "transports/clock.hpp"
#include "transports/mapped/cache.hpp"
#include "transports/program/executor.hpp"

namespace weft::mapped {

/// A processor's atomics exclude only those of its own host. So rank 0 runs them all, and each other rank has
/// mailboxes through which it asks. Every line of a mailbox has one writer.
class Window final : public program::Coherence {
 public:
  struct Options {
    unsigned rank = 0;
    bool coherent = false;
    Clock::duration timeout{};
    std::function<void(program::Range)> evict = mapped::evict;
  };

  /// `bytes` starts a page, and is longer than the header. Throws weft::Error.
  Window(std::span<std::byte> bytes, Options options);

  /// All that follows the header.
  program::Memory memory() noexcept;

  void publish(program::Range range) const noexcept override { options_.evict(range); }
  void refresh(program::Range range) const noexcept override { options_.evict(range); }
  base::Status atomic(const program::AtomicCall& call, std::uint64_t& previous) noexcept override;

 private:
  /// The atomics that one rank can have under way.
  static constexpr std::size_t lanes = 4;

  struct Header;
  struct Mailbox;

  template <class T>
  void evict(const T& object) const noexcept {
    options_.evict(std::as_bytes(std::span(&object, 1)));
  }
  Header& header() const noexcept;
  void format();
  void await_format() const;

  std::uint64_t apply(const program::AtomicCall& call) const noexcept;
  base::Status ask(Mailbox& mailbox, const program::AtomicCall& call, Clock::time_point deadline,
                   std::uint64_t& previous) const noexcept;
  std::uint64_t post(Mailbox& mailbox, const program::AtomicCall& call) const noexcept;
  void serve() noexcept;
  bool answer(Mailbox& mailbox) noexcept;

  const std::span<std::byte> bytes_;
  const Options options_;
  const pid_t process_ = getpid();
  std::array<std::atomic<bool>, lanes> busy_{};
  std::atomic<bool> in_doubt_ = false;  ///< an atomic was given up, and rank 0 may be about to apply it
  Background arbiter_;
};

}  // namespace weft::mapped
