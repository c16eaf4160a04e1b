// The native verbs path through the public interface, on the guest's Soft-RoCE device.
#include <gmock/gmock.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "tests/system/clients.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;

class Verbs : public testing::Test {
 protected:
  // Processes start slowly in the guest, so the tests share these.
  static void SetUpTestSuite() { fabric.emplace().add_agent(); }
  static void TearDownTestSuite() { fabric.reset(); }
  void SetUp() override { ASSERT_OK(queue.store(region, 0, 0UL)); }

  QueueStats cost(const Operation& operation) {
    return cost_of(queue, [&] { EXPECT_OK(queue.execute(operation)); });
  }

  static inline std::optional<Fabric> fabric;
  const Runtime runtime = open_client(*fabric, Path::verbs);
  const Region region = runtime.acquire({.size = 4_MiB});
  Queue queue = runtime.queue();
  Bytes bytes = noise(2_MiB, 1);
};

TEST_F(Verbs, ThirtyTwoIndependentPutsRingOneDoorbell) {
  EXPECT_THAT(std::string(region.path_reason()), HasSubstr("port 1 of rxe0"));
  const QueueStats queued = cost_of(queue, [&] {
    for (std::uint64_t at = 0; at < 32 * 8; at += 8)
      EXPECT_OK(queue.prepare(Operation::put(region, at, std::span(bytes).subspan(at, 8))));
    for (const Completion& completion : finish_all(queue)) EXPECT_OK(completion.error());
  });
  EXPECT_EQ(std::tie(queued.doorbells, queued.one_sided, queued.messages), std::tuple(1U, 32U, 0U));

  Chain chain;
  for (std::uint64_t at = 256; at < 256 + 32 * 2_KiB; at += 2_KiB)
    chain.put(at, std::span(bytes).subspan(at, 2_KiB));
  const QueueStats chained = cost(Operation::run(region, chain));
  EXPECT_EQ(std::tie(chained.doorbells, chained.one_sided, chained.messages), std::tuple(1U, 32U, 0U));
  const Bytes back = contents(queue, region);
  EXPECT_TRUE(same_bytes(std::span(back).first(64_KiB), std::span(bytes).first(64_KiB)));
}

TEST_F(Verbs, ALayoutIsOneRoundTripAsAProgramOrAsAList) {
  const Layout column = Layout::strided(8, {{1024, 64}});
  const Layout rows = Layout::strided(4_KiB, {{32, 8_KiB}});
  const QueueStats small = cost(Operation::put(region, 0, bytes).region_layout(column));
  EXPECT_EQ(std::tie(small.round_trips, small.doorbells, small.messages, small.one_sided),
            std::tuple(1U, 1U, 1U, 0U));
  const QueueStats large = cost(Operation::put(region, 0, bytes).region_layout(rows));
  EXPECT_EQ(std::tie(large.round_trips, large.doorbells, large.messages, large.one_sided),
            std::tuple(1U, 1U, 0U, 32U));
}

TEST_F(Verbs, EightDependentReadsAreOneRoundTrip) {
  for (std::uint64_t hop = 0; hop < 8; ++hop) ASSERT_OK(queue.store(region, hop * 4_KiB, (hop + 1) * 4_KiB));
  Chain chain;
  Value at = chain.load(0);
  for (int hop = 1; hop < 8; ++hop) at = chain.load(at);
  const QueueStats walk = cost(Operation::run(region, chain));
  EXPECT_EQ(std::tie(walk.round_trips, walk.doorbells, walk.messages), std::tuple(1U, 1U, 1U));
  EXPECT_EQ(chain.result(at), 32_KiB);
}

TEST_F(Verbs, AListKeepsTheOrderOfItsSteps) {
  Bytes before(64_KiB), after(64_KiB);
  Chain chain;
  chain.get(0, before);
  chain.put(0, std::span(bytes).first(64_KiB));
  chain.get(0, after);
  EXPECT_EQ(cost(Operation::run(region, chain)).one_sided, 3U);
  EXPECT_TRUE(all_zero(before));
  EXPECT_TRUE(same_bytes(after, std::span(bytes).first(64_KiB)));
}

TEST_F(Verbs, AChainOfGetsIsReadInOrderByTheServer) {
  Bytes flag(8), data(2_KiB);
  Chain chain;
  chain.get(0, flag);
  chain.get(4_KiB, data);
  const QueueStats chained = cost(Operation::run(region, chain));
  EXPECT_EQ(std::tie(chained.doorbells, chained.one_sided, chained.messages), std::tuple(1U, 0U, 1U));
}

TEST_F(Verbs, GetAndPutNeedNoProcessorAtTheServer) {
  fabric->agent().freeze();
  Bytes back(bytes.size());
  EXPECT_OK(queue.put(region, 0, bytes));
  EXPECT_OK(queue.put(region, 0, std::span(bytes).first(8)));
  EXPECT_OK(queue.get(region, 0, back));
  fabric->agent().thaw();
  EXPECT_TRUE(same_bytes(back, bytes));
}

TEST_F(Verbs, TheDataPathAllocatesNothing) {
  Bytes copied(100_KiB);
  const Pin pin = runtime.pin(bytes);
  const Layout column = Layout::strided(8, {{1024, 64}});
  const Layout rows = Layout::strided(4_KiB, {{16, 8_KiB}});
  Chain walk, list;
  walk.get(walk.load(3_MiB), copied);
  list.put(0, bytes);
  list.get(0, copied);
  const std::array operations{Operation::put(region, 0, bytes),
                              Operation::get(region, 0, bytes),
                              Operation::put(region, 0, copied),
                              Operation::get(region, 0, copied),
                              Operation::put(region, 0, bytes).region_layout(column),
                              Operation::get(region, 0, copied).region_layout(rows),
                              Operation::atomic(region, 8, Atomic::add, 1.0),
                              Operation::run(region, walk),
                              Operation::run(region, list)};
  bool right = true;
  const auto work = [&] {
    right &=
        !queue.put(region, 0, std::span(bytes).first(8)) && !queue.get(region, 0, std::span(bytes).first(8));
    Counter counter{};
    for (Operation operation : operations)
      right &= !queue.execute(operation) && !queue.prepare(operation.count(counter));
    queue.drain();
    right &= counter.succeeded == operations.size();
  };
  ASSERT_GT(allocations_in(work), 0U) << "the pin is registered";
  EXPECT_EQ(allocations_in(work), 0U);
  EXPECT_TRUE(right);
}

TEST_F(Verbs, OnlyAPinStaysRegistered) {
  const auto registered = [] { return proc_bytes(read_file("/proc/self/status"), "VmPin:"); };
  const std::uint64_t idle = registered();
  EXPECT_OK(queue.prepare(Operation::put(region, 0, bytes)));
  queue.submit();
  EXPECT_GE(registered(), idle + 2_MiB);
  finish_all(queue);
  EXPECT_EQ(registered(), idle);

  Pin pin = runtime.pin(bytes);
  Queue other = runtime.queue();
  EXPECT_OK(queue.put(region, 0, bytes));
  EXPECT_OK(other.store(region, 0, 0UL));
  const std::uint64_t pinned = registered();
  EXPECT_OK(other.get(region, 0, bytes));
  EXPECT_EQ(registered(), pinned) << "queues share it";
  pin.reset();
  EXPECT_LE(registered(), pinned - 2_MiB);
}

TEST_F(Verbs, MemoryThatCanOnlyBeReadIsPutFromWithOrWithoutAPin) {
  void* constant = ::mmap(nullptr, 1_MiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const std::span source(static_cast<std::byte*>(constant), 1_MiB);
  fill(source, 4);
  ASSERT_EQ(::mprotect(constant, 1_MiB, PROT_READ), 0);
  EXPECT_OK(queue.put(region, 0, source));
  const Pin pin = runtime.pin(source);
  EXPECT_OK(queue.put(region, 1_MiB, source));
  const Bytes back = contents(queue, region);
  for (const std::uint64_t at : {0_MiB, 1_MiB})
    EXPECT_TRUE(same_bytes(std::span(back).subspan(at, 1_MiB), source));
}

TEST_F(Verbs, QueuesOfOneRuntimeShareTheServersReceiveQueue) {
  std::array<std::jthread, 6> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      Queue own = runtime.queue();
      for (int count = 0; count < 100; ++count, own.submit())
        EXPECT_OK(own.prepare(Operation::atomic(region, 0, Atomic::add, 1UL)));
      for (const Completion& completion : finish_all(own)) EXPECT_OK(completion.error());
    });
  }
  for (std::jthread& thread : threads) thread.join();
  EXPECT_EQ(peek(contents(queue, region), 0), 600U);
}

TEST(VerbsServer, ThatIsKilledEndsEachOperationOnce) {
  Fabric fabric;
  fabric.add_agent();
  Process client = child([&] {
    const Runtime runtime = open_client(fabric, Path::verbs);
    EXPECT_ERROR(flood(runtime, runtime.acquire({.size = 2_MiB})), peer_lost);
    EXPECT_TRUE(await_event(runtime, Event::Kind::peer_gone));
  });
  ASSERT_EQ(client.read_line(), "flooding");
  fabric.agent().kill();
  EXPECT_TRUE(passes(client));
}

TEST(VerbsServer, ThatIsFrozenMissesAnAtomicsDeadlineWhileItsAdapterAnswersGets) {
  Fabric fabric;
  fabric.add_agent();
  const Runtime runtime = Runtime::open({.service = fabric.url(),
                                         .ca_file = fabric.ca_file(),
                                         .token = fabric.token(),
                                         .transport = Path::verbs,
                                         .timeout = 5s});
  const Region region = runtime.acquire({.size = 2_MiB});
  Queue queue = runtime.queue();
  Bytes word(8);
  ASSERT_OK(queue.get(region, 0, word));

  fabric.agent().freeze();
  ASSERT_OK(queue.prepare(Operation::atomic(region, 0, Atomic::add, 1UL)));
  queue.submit();
  std::array<Completion, 1> ended;
  std::size_t gets = 0;
  for (const auto deadline = Clock::now() + 2 * patience; queue.reap(ended) == 0;) {
    ASSERT_LT(Clock::now(), deadline);
    gets += !queue.get(region, 0, word);
  }
  fabric.agent().thaw();
  EXPECT_ERROR(ended[0].error(), timed_out);
  EXPECT_GT(gets, 0U);
}

TEST(VerbsRails, TwoAddressesCarryStripesAndEachWriteIsReadBack) {
  ASSERT_EQ(run({{"ip", "address", "replace", "192.0.2.2/24", "dev", "lab0"}}).status, 0);
  Fabric fabric;
  fabric.add_agent({.environment = {{"WEFT_FABRIC_RAILS", "192.0.2.2"}}});
  const Runtime runtime = open_client(fabric, Path::verbs);
  const Region region = runtime.acquire({.size = 512_KiB});
  Queue queue = runtime.queue();
  const Bytes bytes = noise(512_KiB, 1);
  const Pin pin = runtime.pin(bytes);
  EXPECT_TRUE(eventually([&] {
    const QueueStats cost = cost_of(queue, [&] { EXPECT_OK(queue.put(region, 0, bytes)); });
    return cost.doorbells == 2 && cost.one_sided == 4;
  }));
  EXPECT_TRUE(same_bytes(contents(queue, region), bytes));
}

// Root is bound by the limit only without this capability, here and after an exec.
void limit_locked_memory(rlim_t bytes) {
  const rlimit limit{bytes, bytes};
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{};
  ::setrlimit(RLIMIT_MEMLOCK, &limit);
  ::prctl(PR_CAPBSET_DROP, CAP_IPC_LOCK);
  ::syscall(SYS_capget, &header, sets.data());
  sets[0].effective &= ~(1U << CAP_IPC_LOCK);
  ::syscall(SYS_capset, &header, sets.data());
}

/// Another process's own memory, which cannot be mapped.
class Unusable : public testing::Test {
 protected:
  Process expose(std::uint64_t size, rlim_t locked_bytes = RLIM_INFINITY) {
    Process owner = child([=] {
      limit_locked_memory(locked_bytes);
      Bytes memory(size);
      const Region region = Runtime::open().expose(memory);
      say(region.ticket());
      hear();
    });
    ticket = owner.read_line();
    return owner;
  }

  /// What a client says on stderr as it puts and gets the whole region, which must come by that path.
  std::string use(rlim_t locked_bytes, Path path, std::string_view reason = "") const {
    const Result result = child([&] {
                            limit_locked_memory(locked_bytes);
                            const Runtime runtime = Runtime::open({.timeout = patience});
                            const Region region = runtime.redeem(ticket);
                            EXPECT_EQ(region.path(), path);
                            EXPECT_THAT(std::string(region.path_reason()), HasSubstr(reason));
                            Queue queue = runtime.queue();
                            const Bytes bytes = noise(region.size(), locked_bytes);
                            EXPECT_OK(queue.put(region, 0, bytes));
                            EXPECT_TRUE(same_bytes(contents(queue, region), bytes));
                          }).finish({}, 4 * patience);
    EXPECT_EQ(result.status, 0) << result.out << result.err;
    return result.err;
  }

  std::string refusal_of_forced_verbs(rlim_t locked_bytes) const {
    return child([&] {
             limit_locked_memory(locked_bytes);
             std::string sentence;
             const Runtime runtime = Runtime::open({.transport = Path::verbs});
             if (error_of([&] { runtime.redeem(ticket); }, &sentence) == Errc::no_path) say(sentence);
           })
        .finish()
        .out;
  }

  const ScopedEnvironment any_path{{{"WEFT_FABRIC_PROVIDER", ""}}};
  std::string ticket;
};

TEST_F(Unusable, UnderEightMebibytesTransfersOfAnySizeAreOneSided) {
  const Process owner = expose(12_MiB);
  EXPECT_EQ(use(8_MiB, Path::verbs), "");
  EXPECT_THAT(use(1_MiB, Path::verbs),
              HasSubstr("copied: cannot register a large buffer for RDMA: the locked-memory limit is 1 MiB"));
}

TEST_F(Unusable, AServerUnderEightMebibytesServesALargerRegionByRequestsAndSaysSo) {
  const Process owner = expose(9_MiB, 8_MiB);
  const char* const reason = "cannot register 9 MiB for RDMA: the locked-memory limit is 8 MiB";
  EXPECT_THAT(use(8_MiB, Path::verbs, reason), HasSubstr(reason));
}

TEST_F(Unusable, ALimitThatIsTooLowIsNamedAndTheFallBackIsNotSilent) {
  const char* const reason = "the locked-memory limit is 64 KiB";
  {
    const Process owner = expose(1_MiB);
    EXPECT_THAT(refusal_of_forced_verbs(64_KiB), HasSubstr(reason));
    EXPECT_THAT(use(64_KiB, Path::fabric, reason), AllOf(HasSubstr("RDMA is not used"), HasSubstr(reason)));
  }
  const Process owner = expose(1_MiB, 64_KiB);
  EXPECT_THAT(refusal_of_forced_verbs(8_MiB), AllOf(HasSubstr("server"), HasSubstr(reason)));
}

TEST_F(Unusable, APortThatIsDownIsNamedAndItsChangesArriveAsEvents) {
  // Soft-RoCE never carries traffic again once its interface has been switched off, but it survives this.
  const auto set_port = [](const char* state) {
    ASSERT_EQ(run({{"ip", "link", "set", "lab0", "carrier", state}}).status, 0);
  };
  const Process owner = expose(1_MiB);
  Process holder = child([&] {
    const Runtime runtime = Runtime::open({.timeout = 10s});
    const Region region = runtime.redeem(ticket);
    Queue queue = runtime.queue();
    EXPECT_OK(queue.store(region, 0, 1UL));
    say("connected");
    for (int change = 0; change < 2; ++change)
      say(await_event(runtime, Event::Kind::path_changed).value().text);
    EXPECT_TRUE(eventually([&] { return !queue.store(region, 0, 2UL); }));
  });
  holder.read_line();
  set_port("off");
  EXPECT_THAT(holder.read_line(), AllOf(HasSubstr("lab0"), HasSubstr("is down")));
  const char* const reason = "port 1 of rxe0 is down";
  EXPECT_THAT(refusal_of_forced_verbs(8_MiB), HasSubstr(reason));
  EXPECT_THAT(use(8_MiB, Path::fabric, reason), AllOf(HasSubstr("RDMA is not used"), HasSubstr(reason)));
  set_port("on");
  EXPECT_THAT(holder.read_line(), HasSubstr("up again"));
  EXPECT_TRUE(passes(holder));
}

}  // namespace
}  // namespace weft::test
