// A persistent pool in a directory. A region is a whole file: a draft at first, and ID.data once it is kept,
// with ID.label beside it. Renaming the draft commits it, and unlinking ID.data erases it.
#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/log.hpp"
#include "base/memory_source.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "transports/mapped/store.hpp"

namespace weft::mapped {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_label_bytes = 4096;
constexpr const char* draft_ending = ".weft-draft";

/// Only names that weft makes are touched, since the directory may hold others.
bool is_chunk_id(const std::string& stem) {
  return stem.size() == 32 && stem.find_first_not_of("0123456789abcdef") == std::string::npos;
}

void sync_directory(const fs::path& path) {
  const base::Fd directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory || fsync(directory.get()) != 0) base::fail_system("write to " + path.string());
}

void make_directory(const fs::path& path) {
  if (access(path.c_str(), F_OK) == 0) return;
  if (path.has_relative_path()) make_directory(path.parent_path());
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST)
    base::fail_system("make the directory " + path.string());
  sync_directory(path.parent_path());
}

class Directory final : public Store, public std::enable_shared_from_this<Directory> {
 public:
  explicit Directory(const base::PoolConfig& pool) : pool_(pool.name), path_(fs::absolute(pool.directory)) {
    make_directory(path_);
    fd_ = base::Fd(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!fd_) base::fail_system("open the directory " + path_.string());
    lock_store(fd_.get(), path_);
    // A killed agent may have renamed more than it synced, and whoever made the folders may have synced none.
    for (fs::path folder = path_; access(folder.c_str(), W_OK) == 0; folder = folder.parent_path()) {
      const base::Fd each(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
      if (fsync(each.get()) != 0 && folder == path_) base::fail_system("write to " + path_.string());
      if (!folder.has_relative_path()) break;
    }
  }

  std::unique_ptr<Plot> create(std::uint64_t size_bytes) override;
  std::pair<std::unique_ptr<Plot>, base::Label> recover(const std::string& id);

  const fs::path& path() const noexcept { return path_; }
  int fd() const noexcept { return fd_.get(); }

  /// After a call on the directory or one of its files.
  void check(bool succeeded) const {
    if (succeeded) return;
    const int number = errno;
    if (number != ENOSPC && number != EDQUOT && number != EFBIG)
      base::fail_system("write to " + path_.string(), number);
    base::fail(Errc::out_of_memory, "pool {} has no room in {}: {}; free some, or make the pool smaller",
               pool_, path_.string(), base::system_reason(number));
  }

  base::Fd make_file(const std::string& name) const {
    base::Fd file(openat(fd(), name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
    check(static_cast<bool>(file));
    return file;
  }

 private:
  std::string pool_;
  fs::path path_;
  base::Fd fd_;
};

class File final : public Plot {
 public:
  File(std::shared_ptr<Directory> directory, base::Fd fd, std::uint64_t length, std::string stem, bool kept)
      : Plot(fd.get(), {.flags = Terms::stored | Terms::persistent, .length = length}),
        directory_(std::move(directory)),
        fd_(std::move(fd)),
        stem_(std::move(stem)),
        kept_(kept) {}
  ~File() override { remove(draft_ending); }

  base::Fd share(bool writable) const override { return reopen(fd_.get(), writable); }

  void keep(const base::Label& label) override {
    if (!is_chunk_id(label.id))
      base::fail(Errc::invalid_argument, "a kept chunk's Id is 32 hexadecimal digits");
    const Directory& in = *directory_;
    const std::string text = base::to_text(label) + '\n';
    const base::Fd file = in.make_file(label.id + ".label");
    errno = ENOSPC;  // A short write sets none.
    in.check(write(file.get(), text.data(), text.size()) == std::ssize(text));
    in.check(fsync(file.get()) == 0 && fsync(fd_.get()) == 0 && fsync(in.fd()) == 0);
    in.check(renameat(in.fd(), (stem_ + draft_ending).c_str(), in.fd(), (label.id + ".data").c_str()) == 0);
    stem_ = label.id;
    kept_ = true;
    in.check(fsync(in.fd()) == 0);
  }

  void erase() override {
    if (!kept_) return;
    directory_->check((remove(".data") || errno == ENOENT) && fsync(directory_->fd()) == 0);
    kept_ = false;
    remove(".label");
  }

 private:
  bool remove(const char* ending) const {
    return unlinkat(directory_->fd(), (stem_ + ending).c_str(), 0) == 0;
  }

  std::shared_ptr<Directory> directory_;
  base::Fd fd_;
  std::string stem_;
  bool kept_;
};

std::unique_ptr<Plot> Directory::create(std::uint64_t size_bytes) {
  const std::uint64_t length = base::MemorySource::footprint(size_bytes);
  const std::string stem = base::random_hex(16);
  base::Fd file = make_file(stem + draft_ending);
  try {
    do {
      errno = length > INT64_MAX ? EFBIG : posix_fallocate(file.get(), 0, static_cast<off_t>(length));
    } while (errno == EINTR);
    check(errno == 0);
    return std::make_unique<File>(shared_from_this(), std::move(file), length, stem, false);
  } catch (...) {
    unlinkat(fd(), (stem + draft_ending).c_str(), 0);
    throw;
  }
}

std::pair<std::unique_ptr<Plot>, base::Label> Directory::recover(const std::string& id) {
  const std::string data = path_ / (id + ".data");
  base::Fd file(open(data.c_str(), O_RDWR | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) base::fail_system("open " + data);

  base::Label label{.name = base::stand_in_name(id),
                    .size_bytes = static_cast<std::uint64_t>(status.st_size)};
  try {
    const std::string place = path_ / (id + ".label");
    label = base::parse_label(base::read_text_file(place, max_label_bytes), place);
  } catch (const Error& error) {
    if (base::code_of(error) == Errc::unsupported) throw;
    base::log(base::LogLevel::warning, "{}; its region is served as {}, unless the service has its name",
              error.what(), label.name);
  }
  label.id = id;
  const std::uint64_t length = base::MemorySource::footprint(label.size_bytes);
  if (length == 0 || length > static_cast<std::uint64_t>(status.st_size)) {
    base::fail(Errc::malformed, "{} has been cut short, and holds the region {}; restore it, or move it away",
               data, base::cited(label.name));
  }
  // A copy from a backup may have holes, and to fill one on a full disk raises SIGBUS.
  if (static_cast<std::uint64_t>(status.st_blocks) * 512 < length) {
    errno = posix_fallocate(file.get(), 0, static_cast<off_t>(length));
    check(errno == 0);
  }
  return {std::make_unique<File>(shared_from_this(), std::move(file), length, id, true), label};
}

}  // namespace

OpenStore open_directory(const base::PoolConfig& pool) {
  const auto directory = std::make_shared<Directory>(pool);
  OpenStore opened{directory, pool.size_bytes};
  std::error_code error;
  const std::vector<fs::path> files(fs::directory_iterator(directory->path(), error), {});
  if (error) base::fail_system("read the directory " + pool.directory, error.value());
  for (const fs::path& file : files) {
    if (!is_chunk_id(file.stem())) continue;
    if (file.extension() == ".data") {
      opened.kept.push_back(directory->recover(file.stem()));
    } else if (file.extension() == draft_ending ||
               (file.extension() == ".label" && !fs::exists(fs::path(file).replace_extension(".data")))) {
      unlink(file.c_str());
    }
  }
  return opened;
}

}  // namespace weft::mapped
