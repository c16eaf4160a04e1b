// A pool on a DAX or block device. The first granule holds the catalogue, and each lease is a run of the
// others.
#include <fcntl.h>
#include <sys/stat.h>

#include <cstring>
#include <map>
#include <mutex>
#include <optional>

#include "base/memory_source.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "transports/mapped/catalogue.hpp"
#include "transports/mapped/store.hpp"

namespace weft::mapped {
namespace {

using base::format_size;

struct flock lock_on(short type, std::uint64_t offset, std::uint64_t length) noexcept {
  return {.l_type = type,
          .l_whence = SEEK_SET,
          .l_start = static_cast<off_t>(offset),
          .l_len = static_cast<off_t>(length)};
}

class Device final : public Store, public std::enable_shared_from_this<Device> {
 public:
  Device(const base::PoolConfig& pool, base::Fd fd, std::uint64_t granule_bytes, std::uint64_t end)
      : pool_(pool),
        fd_(std::move(fd)),
        granule_bytes_(granule_bytes),
        end_(end),
        catalogue_(pool, fd_.get(), granule_bytes) {}

  std::unique_ptr<Plot> create(std::uint64_t size_bytes) override;
  decltype(OpenStore::kept) recover();

 private:
  class Run;

  std::uint64_t take(std::uint64_t length);
  void give_back(std::uint64_t offset) noexcept {
    const std::scoped_lock lock(mutex_);
    taken_.erase(offset);
  }

  const base::PoolConfig pool_;
  const base::Fd fd_;
  const std::uint64_t granule_bytes_;
  const std::uint64_t end_;
  std::mutex mutex_;
  Catalogue catalogue_;
  std::map<std::uint64_t, std::uint64_t> taken_;  ///< each run's end, by its offset
};

class Device::Run final : public Plot {
 public:
  Run(std::shared_ptr<Device> device, std::uint64_t offset, std::uint64_t length,
      std::optional<std::size_t> slot)
      : Plot(device->fd_.get(), {Terms::stored | Terms::on_device |
                                     (device->pool_.persistent ? Terms::persistent : Terms::Flag{}),
                                 offset, length}),
        device_(std::move(device)),
        slot_(slot) {}
  ~Run() override {
    if (!slot_ && !in_doubt_) device_->give_back(terms().offset);
  }

  // The lock lasts as long as the holder's mapping, so that an agent that knows nothing of it leaves it
  // alone.
  base::Fd share(bool writable) const override {
    base::Fd fd = reopen(device_->fd_.get(), writable);
    struct flock lock = lock_on(F_RDLCK, terms().offset, terms().length);
    if (fcntl(fd.get(), F_OFD_SETLK, &lock) != 0) base::fail_system("mark a range of the device as mapped");
    return fd;
  }

  void keep(const base::Label& label) override {
    const std::scoped_lock lock(device_->mutex_);
    try {
      slot_ = device_->catalogue_.add(terms().offset, label);
    } catch (const Error& error) {
      in_doubt_ = error.code() == Errc::system;
      throw;
    }
  }

  void erase() override {
    const std::scoped_lock lock(device_->mutex_);
    if (slot_) device_->catalogue_.remove(*slot_);
    slot_.reset();
  }

 private:
  std::shared_ptr<Device> device_;
  std::optional<std::size_t> slot_;
  bool in_doubt_ = false;  ///< whether a failed write may have left a slot that names the run
};

/// The first gap that is long enough, and that no process maps.
std::uint64_t Device::take(std::uint64_t length) {
  const std::scoped_lock lock(mutex_);
  for (std::uint64_t at = granule_bytes_; at <= end_ && length <= end_ - at;) {
    const auto after = taken_.lower_bound(at + length);
    if (after != taken_.begin() && std::prev(after)->second > at) {
      at = std::prev(after)->second;
      continue;
    }
    struct flock mapped = lock_on(F_WRLCK, at, length);
    if (fcntl(fd_.get(), F_OFD_GETLK, &mapped) != 0) base::fail_system("learn who maps " + pool_.device);
    if (mapped.l_type == F_UNLCK) return taken_.emplace(at, at + length).first->first;
    at = mapped.l_len == 0 ? end_ : base::round_up(mapped.l_start + mapped.l_len, granule_bytes_);
  }
  base::fail(Errc::out_of_memory,
             "pool {} cannot give {} in one piece: what is free on {} is scattered, or still mapped by "
             "holders of ended "
             "leases; ask for less, or release a region",
             pool_.name, format_size(length), pool_.device);
}

std::unique_ptr<Plot> Device::create(std::uint64_t size_bytes) {
  const std::uint64_t length = base::MemorySource::footprint(size_bytes, granule_bytes_);
  const std::uint64_t offset = take(length);
  std::unique_ptr<Plot> run;
  try {
    run = std::make_unique<Run>(shared_from_this(), offset, length, std::nullopt);
  } catch (...) {
    give_back(offset);
    throw;
  }
  // The zeros are flushed, or a crash could bring the last holder's data back.
  if (pool_.block) {
    errno = write_zeros(fd_.get(), offset, length);
    if (errno != 0 || fdatasync(fd_.get()) != 0) base::fail_system("zero a volume on " + pool_.device);
  } else {
    const PmemMapping mapping = run->map();
    std::memset(mapping.bytes().data(), 0, length);
    mapping.commit(mapping.bytes());
  }
  return run;
}

decltype(OpenStore::kept) Device::recover() {
  decltype(OpenStore::kept) kept;
  std::vector<Catalogue::Entry> entries = catalogue_.entries();
  std::sort(entries.begin(), entries.end(), [](const auto& a, const auto& b) { return a.offset < b.offset; });
  std::uint64_t free_from = granule_bytes_;
  for (const auto& [slot, offset, label] : entries) {
    if (!pool_.persistent) {
      base::fail(Errc::bad_configuration,
                 "{} holds the persistent region {}; set `persistent = true` for pool {}", pool_.device,
                 base::cited(label.name), pool_.name);
    }
    const std::uint64_t length = base::MemorySource::footprint(label.size_bytes, granule_bytes_);
    if (offset < free_from || offset % granule_bytes_ != 0 || offset > end_ || length > end_ - offset) {
      base::fail(Errc::malformed,
                 "the region {} does not fit on {}, which has shrunk or is damaged; restore it",
                 base::cited(label.name), pool_.device);
    }
    free_from = taken_[offset] = offset + length;
    kept.emplace_back(std::make_unique<Run>(shared_from_this(), offset, length, slot), label);
  }
  return kept;
}

}  // namespace

OpenStore open_device(const base::PoolConfig& pool) {
  // A block device that is mounted, or part of another, refuses to be opened exclusively.
  base::Fd fd(open(pool.device.c_str(), O_RDWR | O_CLOEXEC | (pool.block ? O_EXCL : 0)));
  struct stat status {};
  if (!fd || fstat(fd.get(), &status) != 0)
    base::fail_system(fmt::format("open {} for pool {}", pool.device, pool.name));
  if (pool.block ? S_ISCHR(status.st_mode) : S_ISBLK(status.st_mode)) {
    base::fail(Errc::bad_configuration, "{} is {} block device; give pool {} kind = \"{}\"", pool.device,
               pool.block ? "no" : "a", pool.name, pool.block ? "memory" : "block");
  }
  lock_store(fd.get(), pool.device);
  const Geometry geometry = measure(fd.get(), pool.device);
  const std::uint64_t granule = std::max(geometry.alignment, Catalogue::size_bytes);
  const std::uint64_t end = geometry.size_bytes / granule * granule;
  const std::uint64_t room = end - std::min(end, granule);
  if (std::max(pool.size_bytes, granule) > room) {
    base::fail(Errc::bad_configuration,
               "pool {} needs {}, and {} has room for {}; lower its `size`, or use a larger device",
               pool.name, format_size(std::max(pool.size_bytes, granule)), pool.device, format_size(room));
  }
  // To fill a file's hole on a full disk raises SIGBUS.
  if (S_ISREG(status.st_mode)) {
    if (const int number = posix_fallocate(fd.get(), 0, static_cast<off_t>(end)))
      base::fail_system("reserve the blocks of " + pool.device, number);
  }
  const auto device = std::make_shared<Device>(pool, std::move(fd), granule, end);
  return {device, pool.size_bytes == 0 ? room : pool.size_bytes, granule, device->recover()};
}

}  // namespace weft::mapped
