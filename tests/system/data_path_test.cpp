// What the data path does not do: allocate, call the kernel for mapped memory, or lose to packing by hand.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <csignal>

#include "tests/system/clients.hpp"

namespace weft::test {
namespace {

// Every kind of call on a queue, failures among them. It allocates nothing itself once it is built.
class Workload {
 public:
  explicit Workload(const Runtime& runtime)
      : region_(runtime.acquire({.size = 4_MiB})), queue_(runtime.queue()) {
    chain_.repeat(4, [&] { chain_.get(chain_.load(0), small()); });
    large_chain_.put(0, bytes_);
    large_chain_.get(0, bytes_);
  }

  // Whether each call answered as it should.
  bool run() {
    std::uint64_t word = 0;
    bool right = !queue_.put(region_, 0, small()) && !queue_.get(region_, 0, small()) &&
                 !queue_.fetch_add(region_, 64, 1, word) &&
                 !queue_.wait_until(region_, 64, Compare::greater, word) &&
                 queue_.put(region_, 4_MiB, small()) == Errc::out_of_range;
    Counter counter{};
    const std::array operations{
        Operation::put(region_, 0, bytes_),
        Operation::get(region_, 0, bytes_),
        Operation::put(region_, 0, bytes_).region_layout(column_),
        Operation::get(region_, 0, bytes_).region_layout(column_).buffer_layout(pieces_),
        Operation::atomic(region_, 128, Atomic::max, 1.5),
        Operation::run(region_, chain_),
        Operation::run(region_, large_chain_)};
    for (Operation operation : operations) right = !queue_.execute(operation) && right;
    for (Operation operation : operations) right = !queue_.prepare(operation.fenced()) && right;
    for (int count = 0; count < 500; ++count) {
      right = !queue_.prepare(Operation::put(region_, 2_MiB, small_).count(counter)) && right;
    }
    queue_.drain();
    std::array<Completion, 16> completions;
    return right && counter.succeeded == 500 && queue_.reap(completions) == operations.size();
  }

 private:
  std::span<std::byte> small() { return std::span(bytes_).first(8); }

  Region region_;
  Bytes bytes_ = Bytes(1_MiB), small_ = Bytes(8);
  Layout column_ = Layout::strided(8, {{128, 64}, {40, 16_KiB}});
  Layout pieces_ = Layout::pieces({{100_KiB, 30_KiB - 1}, {0, 10_KiB + 1}});
  Chain chain_, large_chain_;
  Queue queue_;
};

// From here on any system call of this thread but exit_group kills the process.
bool forbid_system_calls() {
  std::array<sock_filter, 4> filter{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                     BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
                                     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                                     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)}};
  const sock_fprog program{filter.size(), filter.data()};
  const rlimit no_core{};
  return ::setrlimit(RLIMIT_CORE, &no_core) == 0 && ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

ON_EACH_PATH(DataPath);

TEST_P(DataPath, AllocatesNothingOnceConnected) {
  Fabric fabric;
  fabric.add_agent();
  const Runtime runtime = open_client(fabric, GetParam());
  std::optional<Workload> workload;
  ASSERT_GT(allocations_in([&] { workload.emplace(runtime); }), 0U) << "the count works";
  // The provider grows its own pools on first use.
  for (int turn = 0; turn < (GetParam() == Path::mapped ? 0 : 3); ++turn) ASSERT_TRUE(workload->run());

  bool right = true;
  EXPECT_EQ(allocations_in([&] {
              for (int turn = 0; turn < 5; ++turn) right = workload->run() && right;
            }),
            0U);
  EXPECT_TRUE(right);
}

TEST_P(DataPath, CallsTheKernelOnlyToCrossTheFabric) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer makes system calls of its own";
#endif
  constexpr int unavailable = 77;
  Fabric fabric;
  fabric.add_agent();
  const Result result = Process::fork([&] {
                          Workload workload(open_client(fabric, GetParam()));
                          if (!forbid_system_calls()) return unavailable;
                          // Not a return: the destructors have every right to make system calls.
                          return static_cast<int>(::syscall(SYS_exit_group, workload.run() ? 0 : 1));
                        }).finish();
  if (result.status == unavailable) GTEST_SKIP() << "this kernel offers no seccomp filters";
  EXPECT_EQ(result.status, GetParam() == Path::mapped ? 0 : 128 + SIGSYS) << result.err;
}

// How often a longer transfer finds its window empty is up to the scheduler, so beyond this size the bound
// on round trips is the window's and not the rival's.
constexpr std::uint64_t one_window = 128_KiB;

class Rivals {
 public:
  explicit Rivals(const Runtime& runtime)
      : region_(runtime.acquire({.size = 8_MiB, .name = "blocks"})),
        witness_(runtime.attach("blocks", {.mappable = true})),
        queue_(runtime.queue()) {
    EXPECT_OK(queue_.store(region_, 0, 0UL));
  }

  void expect_layout_no_dearer(bool put, std::uint64_t block, std::uint64_t count) {
    SCOPED_TRACE(testing::Message() << (put ? "put of " : "get of ") << count << " blocks of " << block);
    const Layout layout = Layout::strided(block, {{count, 2 * block}});
    Bytes packed = noise(layout.size(), ++seed_), spread(layout.extent());
    const auto transfer = [&](std::uint64_t offset, std::span<std::byte> bytes) {
      return put ? Operation::put(region_, offset, bytes) : Operation::get(region_, offset, bytes);
    };
    const std::uint64_t windows = count > 2 ? layout.size() / one_window : 0;
    const auto expect_no_dearer = [&](const QueueStats& ours, const QueueStats& rival,
                                      std::uint64_t gap_bytes = 0) {
      EXPECT_LE(ours.round_trips, std::max(rival.round_trips, windows));
      EXPECT_LE(ours.wire_bytes, rival.wire_bytes * 21 / 20 + gap_bytes);
    };

    QueueStats strided{};
    const std::uint64_t allocations =
        allocations_in([&] { strided = cost(transfer(0, packed).region_layout(layout)); });
    EXPECT_TRUE(region_.path() != Path::mapped || allocations == 0) << allocations << " allocations";
    for (std::uint64_t at = 0; at < packed.size(); at += block) {
      ASSERT_TRUE(
          same_bytes(memory_of(witness_).subspan(2 * at, block), std::span(packed).subspan(at, block)));
    }

    // By hand, blocks reach their places in the region only as an operation each.
    const QueueStats by_hand = cost_of(queue_, [&] {
      for (std::uint64_t at = 0; at < packed.size(); at += block) {
        EXPECT_OK(queue_.prepare(transfer(2 * at, std::span(packed).subspan(at, block))));
      }
      for (const Completion& completion : finish_all(queue_)) EXPECT_OK(completion.error());
    });
    // On loopback the fastest get by hand is one read of blocks and gaps alike, so a layout may do the same.
    const bool may_read_gaps = !put && block < 16_KiB && strided.messages == 0;
    const std::uint64_t gap_bytes = may_read_gaps ? layout.extent() - layout.size() : 0;
    expect_no_dearer(strided, by_hand, gap_bytes);
    EXPECT_LE(strided.messages + strided.one_sided, (by_hand.messages + by_hand.one_sided) * 11 / 10 + 1);

    // Packing by hand leaves them packed, and is the floor for a layout on either side.
    const QueueStats floor = cost(transfer(0, packed));
    expect_no_dearer(strided, floor, gap_bytes);
    expect_no_dearer(cost(transfer(0, spread).buffer_layout(layout)), floor);
  }

 private:
  QueueStats cost(const Operation& operation) {
    return cost_of(queue_, [&] { EXPECT_OK(queue_.execute(operation)); });
  }

  Region region_, witness_;
  Queue queue_;
  std::uint64_t seed_ = 0;
};

TEST_P(DataPath, LayoutCostsNoMoreThanTheBestByHandAtAnyBlockSize) {
  Fabric fabric;
  fabric.add_agent();
  Rivals rivals(open_client(fabric, GetParam()));
  for (std::uint64_t block = 4; block <= 1_MiB; block *= 2) {
    for (const std::uint64_t total : {one_window, 4_MiB}) {
      const std::uint64_t count = std::clamp<std::uint64_t>(total / block, 2, 1024);
      for (const bool put : {true, false}) rivals.expect_layout_no_dearer(put, block, count);
    }
  }
}

}  // namespace
}  // namespace weft::test
