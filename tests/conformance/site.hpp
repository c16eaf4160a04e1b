// The way to memory that this run of the suite tests, and the fixture that every test starts from.
#pragma once

#include "tests/conformance/backing.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/fabric.hpp"

namespace weft::test {

struct Way {
  enum class Owner { this_process, weftd, another_process };

  std::string name;
  Owner owner;
  Path path;
  Environment environment{};
  bool pins = false;
  bool all_one_sided = false;
  std::string pool{};  ///< the keys of the agent's pool, unless it is of plain memory
  unsigned copies = 1;

  bool is_block() const { return path == Path::nvme; }
  bool is_persistent() const {
    return is_block() ? pool.find("directory") != std::string::npos : !pool.empty();
  }
};

const std::vector<Way>& ways();

/// A region under test, and its memory as another holder sees it, without going through any queue.
struct Subject {
  Region region;
  std::span<std::byte> memory;
  std::string handle;  ///< its name or its ticket
  std::optional<Region> witness{};
  std::shared_ptr<const Backing> backing{};  ///< of a block region, or of a mirror's primary
};

/// The processes and the runtime behind one way.
class Site {
 public:
  explicit Site(const Way& way);
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;
  ~Site();

  static Site& current() noexcept { return *instance; }

  const Way& way() const noexcept { return way_; }
  const Runtime& runtime() const noexcept { return *runtime_; }

  Subject subject(std::uint64_t size);
  Region read_only(const Subject& subject) const;
  /// Subjects in a persistent pool outlive their holders, until this.
  void release_kept();

 private:
  static inline Site* instance = nullptr;

  Way way_;
  ScopedEnvironment environment_;
  std::optional<Fabric> fabric_;
  std::optional<Process> exposer_;
  std::span<std::byte> shared_;  ///< with the exposer
  std::uint64_t shared_used_ = 0;
  std::optional<Runtime> runtime_;
  unsigned names_ = 0;
  std::vector<std::string> kept_;
};

/// A caller's buffer: full of noise, oddly aligned, between guard bytes, and pinned if the way says so.
class Buffer {
 public:
  Buffer(std::size_t size, std::uint64_t seed);

  std::span<std::byte> bytes() noexcept { return std::span(storage_).subspan(start_, size_); }
  Bytes copy() { return {bytes().begin(), bytes().end()}; }
  /// Whether it holds `expected`, and the guards are as they were.
  Verdict holds(std::span<const std::byte> expected) const;
  Verdict untouched() const { return same_bytes(storage_, noise(storage_.size(), seed_)); }

 private:
  std::uint64_t seed_;
  std::size_t start_, size_;
  Bytes storage_;
  Pin pin_;
};

/// Counts in a subject of several MiB that operations in flight raise exactly: by atomics at its start, or on
/// a block region by a mark for each at its end.
class Counts {
 public:
  explicit Counts(const Subject& subject) noexcept : subject_(subject) {}

  Operation increment(std::size_t which = 0);
  std::uint64_t total(std::size_t which = 0) const;

 private:
  std::uint64_t marks_of(std::size_t which) const { return subject_.memory.size() - (which + 1) * 64_KiB; }

  const Subject& subject_;
  std::uint64_t marks_ = 0;
};

class Conformance : public testing::Test {
 protected:
  void TearDown() override { site.release_kept(); }

  Site& site = Site::current();
  const Runtime& runtime = site.runtime();
  Queue queue = runtime.queue();
};

}  // namespace weft::test
