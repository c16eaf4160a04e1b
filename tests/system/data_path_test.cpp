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
  if (thread_sanitizer) GTEST_SKIP() << "ThreadSanitizer makes system calls of its own";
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

void expect_no_dearer(const QueueStats& layout, const QueueStats& by_hand) {
  EXPECT_LE(layout.round_trips, by_hand.round_trips);
  EXPECT_LE(layout.messages + layout.one_sided, (by_hand.messages + by_hand.one_sided) * 11 / 10 + 1);
  EXPECT_LE(layout.wire_bytes, by_hand.wire_bytes * 21 / 20);
}

TEST_P(DataPath, LayoutCostsNoMoreThanTheBestByHandAtAnyBlockSize) {
  Fabric fabric;
  fabric.add_agent();
  const Runtime runtime = open_client(fabric, GetParam());
  const Region region = runtime.acquire({.size = 8_MiB, .name = "blocks"});
  const Region witness = runtime.attach("blocks", {.mappable = true});
  Queue queue = runtime.queue();
  ASSERT_OK(queue.store(region, 0, 0UL));

  for (std::uint64_t block = 4; block <= 1_MiB; block *= 2) {
    const std::uint64_t count = std::min<std::uint64_t>(1024, 4_MiB / block);
    const Layout layout = Layout::strided(block, {{count, 2 * block}});
    for (const bool put : {true, false}) {
      SCOPED_TRACE((put ? "put, blocks of " : "get, blocks of ") + std::to_string(block));
      Bytes packed = noise(count * block, block + (put ? 0 : 1));
      const auto transfer = [&](std::uint64_t offset, std::span<std::byte> bytes) {
        return put ? Operation::put(region, offset, bytes) : Operation::get(region, offset, bytes);
      };
      const auto cost = [&](const Operation& operation) {
        return cost_of(queue, [&] { EXPECT_OK(queue.execute(operation)); });
      };

      QueueStats strided{};
      const std::uint64_t allocations =
          allocations_in([&] { strided = cost(transfer(0, packed).region_layout(layout)); });
      EXPECT_TRUE(GetParam() != Path::mapped || allocations == 0) << allocations << " allocations";
      for (std::uint64_t index = 0; index < count; ++index) {
        ASSERT_TRUE(same_bytes(memory_of(witness).subspan(2 * index * block, block),
                               std::span(packed).subspan(index * block, block)));
      }

      // By hand, blocks reach their places in the region only as an operation each.
      expect_no_dearer(strided, cost_of(queue, [&] {
                         for (std::uint64_t at = 0; at < packed.size(); at += block) {
                           EXPECT_OK(queue.prepare(transfer(2 * at, std::span(packed).subspan(at, block))));
                         }
                         for (const Completion& completion : finish_all(queue)) EXPECT_OK(completion.error());
                       }));

      // Packing by hand leaves them packed, and is the floor for round trips and bytes on either side.
      const QueueStats floor = cost(transfer(0, packed));
      Bytes spread(layout.extent());
      for (const QueueStats& each : {strided, cost(transfer(0, spread).buffer_layout(layout))}) {
        EXPECT_LE(each.round_trips, floor.round_trips);
        EXPECT_LE(each.wire_bytes, floor.wire_bytes * 21 / 20);
      }
    }
  }
}

}  // namespace
}  // namespace weft::test
