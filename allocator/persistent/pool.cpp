#include "allocator/persistent/pool.hpp"

#include <fcntl.h>

#include <cstring>
#include <span>

#include "allocator/persistent/size_classes.hpp"
#include "base/error.hpp"
#include "base/units.hpp"

namespace weft::allocator::persistent {
namespace {

static_assert(WEFT_PERSISTENT_MIN_SIZE == PMEMOBJ_MIN_POOL);

/// libpmemobj's own header is 4 KiB, or on POWER this size. It is unreadable while the pool is open.
constexpr std::size_t pool_header_bytes = 65536;

/// libpmemobj takes only paths.
std::string path_of(int file) { return fmt::format("/proc/self/fd/{}", file); }

[[noreturn]] void fail_busy() {
  base::fail(
      Errc::busy,
      "the persistent heap is open already, in this process, another, or a child forked by one; it has "
      "one holder at a time, so close it there first");
}

/// libpmemobj has a lock too, but drops it between the steps of making a pool. The file is opened anew
/// because the holders of a region may share one description of it, and with that its locks.
base::Fd lock(int file) {
  base::Fd own(::open(path_of(file).c_str(), O_RDWR | O_CLOEXEC));
  if (!own && errno == EACCES) {
    base::fail(
        Errc::denied,
        "a persistent heap opens its region's file anew, and this user may not write to that file; run "
        "as the memory server's user");
  }
  if (!own) base::fail_system("open the file of the persistent heap");
  struct flock whole {};
  whole.l_type = F_WRLCK;
  if (::fcntl(own.get(), F_OFD_SETLK, &whole) == 0) return own;
  if (errno == EAGAIN || errno == EACCES) fail_busy();
  base::fail_system("lock the file of the persistent heap");
}

/// The file's bytes, apart from any pool in them.
class Contents {
 public:
  explicit Contents(const std::string& path) {
    std::size_t size_bytes = 0;
    void* const data = pmdk_.pmem_map_file(path.c_str(), 0, 0, 0, &size_bytes, &is_pmem_);
    if (data == nullptr) base::fail_system("map the file of the persistent heap");
    bytes_ = {static_cast<std::byte*>(data), size_bytes};
  }
  Contents(const Contents&) = delete;
  Contents& operator=(const Contents&) = delete;
  ~Contents() { pmdk_.pmem_unmap(bytes_.data(), bytes_.size()); }

  std::size_t size() const noexcept { return bytes_.size(); }
  bool is_blank() const noexcept {
    return bytes_[0] == std::byte{0} && std::memcmp(bytes_.data(), &bytes_[1], size() - 1) == 0;
  }
  /// Nothing else may reach libpmemobj. It takes some texts for lists of other files to open, and writes to a
  /// pool before it compares the layout's name, which follows its header.
  bool is_heap() const noexcept {
    return has(0, "PMEMOBJ") && (has(4096, layout_name) || has(pool_header_bytes, layout_name));
  }
  bool is_unfinished() const noexcept { return last_word() == unfinished_mark; }

  void mark_unfinished(bool unfinished) {
    last_word() = unfinished ? unfinished_mark : 0;
    persist(&last_word(), sizeof unfinished_mark);
  }
  void erase_pool_header() {
    std::memset(bytes_.data(), 0, pool_header_bytes);
    persist(bytes_.data(), pool_header_bytes);
  }

 private:
  bool has(std::size_t offset, const char* text) const noexcept {
    return std::memcmp(&bytes_[offset], text, std::strlen(text) + 1) == 0;
  }
  std::uint64_t& last_word() const noexcept {
    return reinterpret_cast<std::uint64_t*>(bytes_.data())[size() / sizeof(std::uint64_t) - 1];
  }
  void persist(const void* bytes, std::size_t size_bytes) const {
    if (is_pmem_ != 0) return pmdk_.pmem_persist(bytes, size_bytes);
    if (pmdk_.pmem_msync(bytes, size_bytes) != 0) base::fail_system("write the file of the persistent heap");
  }

  const Pmdk& pmdk_ = Pmdk::get();
  std::span<std::byte> bytes_;
  int is_pmem_ = 0;
};

[[noreturn]] void fail_other_data(std::string_view detail) {
  base::fail(
      Errc::invalid_argument,
      "the region holds other data than a persistent heap, or a damaged one{}; it is left as it is, so "
      "make the heap in a new region",
      detail);
}

[[noreturn]] void fail_pool(std::string_view action) {
  if (errno == EAGAIN) fail_busy();
  base::fail(errno == ENOMEM ? Errc::out_of_memory : Errc::system, "cannot {} the persistent heap: {}",
             action, Pmdk::get().pmemobj_errormsg());
}

}  // namespace

Pool::Pool(int file) : lock_(lock(file)) {
  open_or_make();
  if (!define_size_classes(handle(), size_bytes_)) fail_pool("set up");
  check_version();
}

void Pool::open_or_make() {
  const Pmdk& pmdk = Pmdk::get();
  const std::string path = path_of(lock_.get());
  Contents contents(path);
  size_bytes_ = contents.size();
  if (size_bytes_ < WEFT_PERSISTENT_MIN_SIZE) {
    base::fail(Errc::invalid_argument, "a persistent heap needs a region of at least {}, and this one has {}",
               base::format_size(WEFT_PERSISTENT_MIN_SIZE), base::format_size(size_bytes_));
  }

  if (contents.is_unfinished()) {
    contents.erase_pool_header();
  } else if (contents.is_heap()) {
    handle_.reset(pmdk.pmemobj_open(path.c_str(), layout_name));
    if (handle_) return;
    if (errno == EINVAL) fail_other_data(fmt::format(" (libpmemobj: {})", pmdk.pmemobj_errormsg()));
    fail_pool("open");
  } else if (contents.is_blank()) {
    contents.mark_unfinished(true);
  } else {
    fail_other_data("");
  }
  handle_.reset(pmdk.pmemobj_create(path.c_str(), layout_name, 0, 0));
  if (!handle_) fail_pool("make");
  contents.mark_unfinished(false);
}

void Pool::check_version() {
  const Pmdk& pmdk = Pmdk::get();
  anchor_ = pmdk.pmemobj_root(handle(), sizeof(Anchor));
  if (anchor_.off == 0) fail_pool("make");
  std::uint64_t& version = anchor().version;
  if (version == 0) {
    version = format_version;
    pmdk.pmemobj_persist(handle(), &version, sizeof version);
  }
  if (version != format_version) {
    base::fail(Errc::unsupported,
               "the persistent heap has format {}, and this libweft knows {}; use a newer one", version,
               format_version);
  }
}

bool Pool::contains(const void* address, std::size_t size_bytes) const noexcept {
  const std::uint64_t offset = offset_of(address);
  return offset >= pool_header_bytes && offset <= size_bytes_ && size_bytes <= size_bytes_ - offset;
}

}  // namespace weft::allocator::persistent
