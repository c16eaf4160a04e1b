// The bytes behind one block region, and one lease's way in to them.
#pragma once

#include <functional>
#include <memory>

#include "base/descriptor.hpp"
#include "transports/mapped/segment.hpp"
#include "transports/mapped/store.hpp"
#include "transports/nvme/spec.hpp"

namespace weft::nvme {

/// It lasts while its server, a connection or a disk's job has it.
struct Volume {
  Volume() = default;
  Volume(const Volume&) = delete;
  Volume& operator=(const Volume&) = delete;
  ~Volume() {
    file.reset();
    segment.reset();
    plot.reset();
    if (when_freed) when_freed();
  }

  std::unique_ptr<mapped::Segment> segment;  ///< one of these two
  std::unique_ptr<mapped::Plot> plot;
  base::Fd file;
  std::uint64_t offset = 0;  ///< in the file
  std::uint64_t size_bytes = 0;
  std::uint32_t block_bytes = 0;
  std::string pool;
  Uuid uuid{};
  /// Changes when this host boots, which is how a holder learns that the page cache is gone.
  std::string serial;
  /// Linux reports a failed write once and then takes the page for clean, so no later flush means anything.
  bool has_lost_writes = false;
  std::function<void()> when_freed;
};

/// A subsystem with one namespace, which admits one host. Each lease has its own, so ending one disturbs no
/// other.
struct Subsystem {
  std::shared_ptr<Volume> volume;
  base::Namespace names;
  bool writable = false;
};

/// What serves subsystems. Thread-safe. Its calls throw weft::Error.
class Target {
 public:
  Target() = default;
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  virtual ~Target() = default;

  virtual const std::vector<base::Rail>& rails() const noexcept = 0;
  virtual void add(const Subsystem& subsystem) = 0;
  /// From its return the subsystem's hosts are cut off.
  virtual void remove(const Subsystem& subsystem) = 0;
};

// Both listen on every address of `config.fabric`, and throw weft::Error.
std::unique_ptr<Target> open_embedded_target(const base::Config& config);
std::unique_ptr<Target> open_nvmet(const base::Config& config);

}  // namespace weft::nvme
