// The symmetric segments of this PE, and the regions through which it reaches the others'.
#pragma once

#include <span>

#include "adapters/shmem/directory.hpp"

namespace weft::shmem {

/// Keeps the directory. Thread-safe, except that nobody uses a segment while it is added or removed. Its
/// calls throw weft::Error.
class Space {
 public:
  static constexpr std::size_t default_heap = 0;
  static constexpr std::size_t board_segment = max_segments - 1;

  struct Location {
    std::size_t segment;
    std::uint64_t offset;
  };

  /// Makes the board, and the global variables symmetric.
  Space(std::shared_ptr<runtime::Runtime> runtime, int self, int pe_count);
  Space(const Space&) = delete;
  Space& operator=(const Space&) = delete;
  ~Space();

  const std::shared_ptr<runtime::Runtime>& runtime() const noexcept { return runtime_; }
  Board& board() const noexcept { return *board_; }
  /// Equal at PEs that run the same program.
  const std::string& shape() const noexcept { return shape_; }

  /// The tickets of every PE's board. All other tickets are read from there.
  void meet(std::vector<std::string> board_tickets) { board_tickets_ = std::move(board_tickets); }

  /// The first segment that a further heap can have. Throws Errc::limit_exceeded.
  std::size_t unused_segment() const;
  void add(std::size_t segment, std::span<std::byte> addresses, std::unique_ptr<runtime::Region> own);
  void remove(std::size_t segment) noexcept;

  /// Refuses a range that is not all in one segment.
  static Location locate(const void* address, std::size_t size);
  /// Null until it is opened.
  static const runtime::Region* region(std::size_t segment, int pe) noexcept;

  const runtime::Region& open_board(int pe) { return open(board_segment, pe, board_tickets_[pe]); }
  const runtime::Region& open(std::size_t segment, int pe, std::string_view ticket);

  /// Whether an operation may ever have gone over a network.
  bool has_remote() const noexcept { return has_remote_; }

 private:
  struct Holdings {
    std::vector<std::atomic<const weft_region*>> by_pe;
    std::vector<std::unique_ptr<runtime::Region>> regions;
  };

  const std::shared_ptr<runtime::Runtime> runtime_;
  Board* board_;
  std::string shape_;
  std::vector<std::string> board_tickets_;
  std::atomic<bool> has_remote_ = false;

  std::mutex mutex_;
  std::array<Holdings, max_segments> holdings_;
};

/// Refuses a product that overflows.
std::size_t bytes_of(std::size_t count, std::size_t size);

}  // namespace weft::shmem
