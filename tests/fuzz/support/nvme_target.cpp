#include "tests/fuzz/support/nvme_target.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "tests/fuzz/support/target.hpp"

namespace weft::fuzz {
namespace {

using nvme::target::Connection;

/// A volume ends this far before its memory or its file does, and in a file it starts as far in.
constexpr std::size_t margin_bytes = 4096;
constexpr char untouched = 'u';

/// Made once, since that takes longer than an input does.
struct Storage {
  Storage() {
    for (std::size_t index = 0; index < volumes.size(); ++index) {
      nvme::Volume& volume = *(volumes[index] = std::make_shared<nvme::Volume>());
      volume.size_bytes = NvmeTarget::volume_bytes;
      volume.block_bytes = index == NvmeTarget::read_only ? 4096 : 512;
      if (index == NvmeTarget::on_disk) {
        volume.file = base::Fd(memfd_create("volume", MFD_CLOEXEC));
        volume.offset = margin_bytes;
        require(ftruncate(volume.file.get(), file_bytes) == 0, "a file in memory can be made");
        file = mapped::Mapping::of_file(volume.file.get(), true);
      } else {
        volume.segment = std::make_unique<mapped::Segment>(
            base::PoolConfig{.huge_pages = base::HugePages::never, .mappable = false},
            volume.size_bytes + margin_bytes);
      }
      std::memset(bytes(index).data(), untouched, bytes(index).size());
    }
  }

  static Storage& get() {
    static Storage storage;
    return storage;
  }

  std::span<std::byte> bytes(std::size_t index) const {
    return index == NvmeTarget::on_disk
               ? file.bytes().first(file_bytes)
               : std::span(volumes[index]->segment->data(), NvmeTarget::volume_bytes + margin_bytes);
  }

  static constexpr std::size_t file_bytes = NvmeTarget::volume_bytes + 2 * margin_bytes;
  std::array<std::shared_ptr<nvme::Volume>, NvmeTarget::subsystem_count> volumes;
  mapped::Mapping file;
  nvme::Disk disk;
};

bool is_untouched(std::span<const std::byte> bytes) {
  static const std::string all(Storage::file_bytes, untouched);
  return std::memcmp(bytes.data(), all.data(), bytes.size()) == 0;
}

void finish_jobs(nvme::Disk& disk) {
  for (pollfd ended{disk.fd(), POLLIN}; disk.busy();) {
    disk.submit();
    disk.clear();
    while (nvme::Disk::Job* const job = disk.take()) Connection::finish(*job);
    if (disk.busy()) poll(&ended, 1, 1);
  }
}

}  // namespace

base::Namespace NvmeTarget::names_of(Subsystem subsystem) {
  static const std::string key = nvme::chap::Key::derived_from("key");
  return {.subsystem = fmt::format("nqn.{}", static_cast<int>(subsystem)),
          .host = "nqn.host",
          .key = subsystem == locked ? key : ""};
}

NvmeTarget::NvmeTarget() : directory_{{{base::Rail::Kind::nvme_tcp, "127.0.0.1:4420"}}} {
  for (const Subsystem subsystem : {writable, read_only, on_disk, locked}) {
    const base::Namespace names = names_of(subsystem);
    directory_.subsystems[names.subsystem] = std::make_shared<nvme::target::Served>(
        nvme::target::Served{{Storage::get().volumes[subsystem], names, subsystem != read_only}});
  }
}

NvmeTarget::~NvmeTarget() {
  ends_ = {};
  require(directory_.controllers.empty(), "a controller ends with its connections");
  const Storage& storage = Storage::get();
  require(is_untouched(storage.bytes(read_only)), "a read-only volume stays as it is");
  require(is_untouched(storage.bytes(locked)), "a volume with a key stays as it is");
  struct stat status {};
  fstat(storage.volumes[on_disk]->file.get(), &status);
  require(is_untouched(storage.bytes(writable).last(margin_bytes)) &&
              is_untouched(storage.bytes(on_disk).first(margin_bytes)) &&
              is_untouched(storage.bytes(on_disk).last(margin_bytes)) &&
              status.st_size == Storage::file_bytes,
          "nothing beside a volume changes");
  for (const Subsystem subsystem : {writable, on_disk})
    std::memset(storage.bytes(subsystem).data(), untouched, storage.bytes(subsystem).size());
}

std::string NvmeTarget::exchange(std::size_t connection, std::string_view bytes) {
  nvme::Disk& disk = Storage::get().disk;
  End& end = ends_.at(connection);
  if (!end.target) {
    auto [host, target] = socket_pair();
    end = {std::move(host), std::make_unique<Connection>(std::move(target), directory_, disk)};
  }
  send_bytes(end.host, bytes);
  std::string answer;
  for (bool busy = true; busy;) {
    if (end.target->session().is_over() || end.target->fault()) {
      closed_any_ = true;
      end = {};
      break;
    }
    busy = end.target->receive();
    finish_jobs(disk);
    end.target->send();
    answer += receive_bytes(end.host);
    busy |= end.target->has_unsent();
  }
  return answer;
}

bool NvmeTarget::has_unlocked() const noexcept {
  return std::ranges::any_of(ends_, [](const End& end) {
    const nvme::target::Served* const served = end.target ? end.target->session().io_subsystem() : nullptr;
    return served != nullptr && !served->names.key.empty();
  });
}

}  // namespace weft::fuzz
