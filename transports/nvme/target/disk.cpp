#include "transports/nvme/target/disk.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/log.hpp"

namespace weft::nvme {
namespace {

using Job = Disk::Job;

constexpr unsigned ring_entries = 256;
constexpr std::size_t max_workers = 4;

int write_flags(const Job& job) noexcept { return job.durable ? RWF_DSYNC : 0; }

int move_bytes(const Job& job) noexcept {
  const Volume& volume = *job.volume;
  for (std::uint64_t done = 0; done < job.size;) {
    const iovec rest{job.data + done, job.size - done};
    const auto offset = static_cast<off_t>(volume.offset + job.offset + done);
    const ssize_t count = job.kind == Job::Kind::read
                              ? preadv2(volume.file.get(), &rest, 1, offset, 0)
                              : pwritev2(volume.file.get(), &rest, 1, offset, write_flags(job));
    if (count <= 0) return count == 0 ? EIO : errno;
    done += count;
  }
  return 0;
}

// It is only advice, so it cannot fail. A file keeps its blocks, since the lease's capacity must stay there.
void discard(const Job& job) noexcept {
  const Volume& volume = *job.volume;
  struct stat status {};
  fstat(volume.file.get(), &status);
  const int mode =
      FALLOC_FL_KEEP_SIZE | (S_ISBLK(status.st_mode) ? FALLOC_FL_PUNCH_HOLE : FALLOC_FL_ZERO_RANGE);
  for (std::uint64_t at = 0; at < job.size; at += sizeof(BlockRange)) {
    const auto range = read_as<BlockRange>({job.data + at, sizeof(BlockRange)});
    fallocate(volume.file.get(), mode, static_cast<off_t>(volume.offset + range.first * volume.block_bytes),
              off_t{range.blocks} * volume.block_bytes);
  }
}

int perform(const Job& job) noexcept {
  const int file = job.volume->file.get();
  switch (job.kind) {
    case Job::Kind::read:
    case Job::Kind::write: return move_bytes(job);
    case Job::Kind::discard: return discard(job), 0;
    case Job::Kind::zero:
      if (const int number = mapped::write_zeros(file, job.volume->offset + job.offset, job.size))
        return number;
      if (!job.durable) return 0;
      [[fallthrough]];
    case Job::Kind::flush: return fdatasync(file) == 0 ? 0 : errno;
  }
  return EINVAL;
}

}  // namespace

Disk::Disk() {
  const int result = io_uring_queue_init(ring_entries, &ring_, 0);
  // A kernel without the first of these may lose completions, and one without the second lacks plain reads.
  constexpr unsigned needed = IORING_FEAT_NODROP | IORING_FEAT_RW_CUR_POS;
  has_ring_ = result == 0 && (ring_.features & needed) == needed &&
              io_uring_register_eventfd(&ring_, bell_.fd()) == 0;
  if (has_ring_) return;
  if (result == 0) io_uring_queue_exit(&ring_);
  base::log(base::LogLevel::info, "threads do the target's file I/O, because io_uring cannot be used: {}",
            base::system_reason(result == 0 ? ENOTSUP : -result));
}

Disk::~Disk() {
  if (has_ring_) io_uring_queue_exit(&ring_);
}

void Disk::start(Job& job) {
  ++jobs_;
  if (job.flushes()) {
    std::deque<Job*>& line = flushing_[job.volume];
    line.push_back(&job);
    if (line.size() > 1) return;
  }
  launch(job);
}

void Disk::launch(Job& job) {
  if (!start_on_ring(job)) give_to_workers(job);
}

Job* Disk::end(Job& job) {
  --jobs_;
  if (!job.flushes()) return &job;
  const auto line = flushing_.find(job.volume);
  line->second.pop_front();
  if (line->second.empty()) {
    flushing_.erase(line);
  } else {
    launch(*line->second.front());
    submit();
  }
  return &job;
}

bool Disk::start_on_ring(Job& job) noexcept {
  if (!has_ring_ || job.kind > Job::Kind::flush) return false;
  if (io_uring_sq_space_left(&ring_) == 0) submit();
  io_uring_sqe* const entry = io_uring_get_sqe(&ring_);
  if (entry == nullptr) return false;
  const int file = job.volume->file.get();
  const auto size = static_cast<unsigned>(job.size);
  if (job.kind == Job::Kind::read) {
    io_uring_prep_read(entry, file, job.data, size, job.volume->offset + job.offset);
  } else if (job.kind == Job::Kind::write) {
    io_uring_prep_write(entry, file, job.data, size, job.volume->offset + job.offset);
    entry->rw_flags = write_flags(job);
  } else {
    io_uring_prep_fsync(entry, file, IORING_FSYNC_DATASYNC);
  }
  io_uring_sqe_set_data(entry, &job);
  return true;
}

void Disk::submit() noexcept {
  if (has_ring_ && io_uring_sq_ready(&ring_) != 0) io_uring_submit(&ring_);
}

Job* Disk::take() {
  for (io_uring_cqe* entry = nullptr; has_ring_ && io_uring_peek_cqe(&ring_, &entry) == 0;) {
    Job& job = *static_cast<Job*>(io_uring_cqe_get_data(entry));
    const int result = entry->res;
    io_uring_cqe_seen(&ring_, entry);
    // One that was cut short is done again, by calls that go on to the end.
    if (result == -EAGAIN || result == -EINTR ||
        (result >= 0 && static_cast<std::uint64_t>(result) != job.size)) {
      give_to_workers(job);
      continue;
    }
    job.failure = std::max(-result, 0);
    return end(job);
  }
  std::unique_lock lock(mutex_);
  if (ended_.empty()) return nullptr;
  Job* const job = ended_.front();
  ended_.pop_front();
  lock.unlock();
  return end(*job);
}

void Disk::give_to_workers(Job& job) {
  if (workers_.size() < max_workers)
    workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  const std::scoped_lock lock(mutex_);
  waiting_.push_back(&job);
  woken_.notify_one();
}

void Disk::work(const std::stop_token& stop) {
  for (std::unique_lock lock(mutex_); woken_.wait(lock, stop, [this] { return !waiting_.empty(); });) {
    Job& job = *waiting_.front();
    waiting_.pop_front();
    lock.unlock();
    job.failure = perform(job);
    lock.lock();
    ended_.push_back(&job);
    bell_.ring();
  }
}

}  // namespace weft::nvme
