// A process is traced through one call on a shared heap, and then killed at each instruction in turn.
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <csignal>
#include <unordered_set>

#include "allocator/shared/format.hpp"
#include "tests/allocator/shared_rig.hpp"

namespace weft::test {
namespace {

using Call = std::function<void()>;

/// A child that is stopped just before a call.
class Traced {
 public:
  explicit Traced(const Call& call)
      : process_(Process::fork([&] {
          if (::ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) return 1;
          std::raise(SIGSTOP);
          call();
          return std::raise(SIGSTOP);
        })) {
    if (next_stop() != SIGSTOP) throw std::runtime_error("this test needs ptrace");
  }

  /// False once the call has returned.
  bool step() { return resume(PTRACE_SINGLESTEP) == SIGTRAP; }
  void kill() { process_.kill(); }

#if defined(__x86_64__)
  std::uint64_t position() const { return ::ptrace(PTRACE_PEEKUSER, process_.pid(), position_at, nullptr); }

  /// By a breakpoint, which saves stepping there.
  void run_to(std::uint64_t address) {
    constexpr long trap = 0xcc;
    const long code = ::ptrace(PTRACE_PEEKTEXT, process_.pid(), address, nullptr);
    ::ptrace(PTRACE_POKETEXT, process_.pid(), address, (code & ~0xffL) | trap);
    if (resume(PTRACE_CONT) != SIGTRAP) throw std::runtime_error("the call took another path");
    ::ptrace(PTRACE_POKETEXT, process_.pid(), address, code);
    ::ptrace(PTRACE_POKEUSER, process_.pid(), position_at, address);
  }

 private:
  static constexpr std::size_t position_at = offsetof(user, regs.rip);
#else
  // With every position alike, each instruction is reached by stepping.
  std::uint64_t position() const { return 0; }
  void run_to(std::uint64_t /*address*/) {}

 private:
#endif

  int resume(__ptrace_request how) {
    ::ptrace(how, process_.pid(), nullptr, nullptr);
    return next_stop();
  }
  int next_stop() {
    siginfo_t info{};
    ::waitid(P_PID, process_.pid(), &info, WSTOPPED | WEXITED | WNOWAIT);
    if (info.si_code != CLD_TRAPPED) throw std::runtime_error("the traced child ended: " + process_.errors());
    return info.si_status;
  }

  Process process_;
};

struct Instruction {
  std::uint64_t position;
  std::size_t landmark;  ///< the latest one, up to this, whose position is reached for the first time
  bool writes;           ///< to the region
};

class SharedSteps : public SharedUnderService {
 protected:
  enum Where { at_every_instruction, around_every_write };

  void SetUp() override {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "under a sanitizer a call does not run the same instructions twice";
#endif
    // Free blocks on both sides of `middle`, on lists with other members, so that freeing it changes most.
    std::array<void*, 7> blocks{};
    for (void*& block : blocks) block = Record{480, 1}.write_to(heap.allocate(496));
    for (const int index : {0, 2, 4}) heap.free(blocks.at(index));
    middle = blocks[3];
    bystanders = {static_cast<Record*>(blocks[1]), static_cast<Record*>(blocks[5])};
  }

  /// Everything that a user can see once the heap has recovered.
  std::string outcome() {
    // Before anyone has repaired anything.
    if (peek(memory_of(view), offsetof(allocator::shared::Header, size_bytes)) != 0) SharedHeap(view).check();
    SharedHeap heir(region);
    heir.check();
    const auto describe = [](Record* record) {
      return !record ? "none" : record->whole() ? "whole" : "torn";
    };
    std::string text =
        std::to_string(heir.stats().blocks) + " blocks of " + std::to_string(heir.stats().used);
    (text += ", root ") += describe(heir.find<Record>("root"));
    if (auto* found = heir.find<weft_offset_ptr>("slot")) (text += ", slot ") += describe(record_in(*found));
    for (Record* bystander : bystanders) (text += ", ") += describe(bystander);
    heir.free(heir.allocate(100));
    return text;
  }

  std::vector<Instruction> trace(const Call& call) {
    std::vector<Instruction> path;
    std::unordered_set<std::uint64_t> seen;
    Bytes image = image_of(region);
    Traced child(call);
    for (bool more = true; more;) {
      const std::uint64_t position = child.position();
      more = child.step();
      const bool writes = std::memcmp(image.data(), region.data(), image.size()) != 0;
      if (writes) image = image_of(region);
      path.push_back({position, seen.insert(position).second ? path.size() : path.back().landmark, writes});
    }
    return path;
  }

  /// Calls `inspect` after each kill, with the region as the victim left it.
  void kill_throughout(Where where, const Call& call, const Call& inspect) {
    const Bytes start = image_of(region);
    call();  // binds its symbols, once for all the children
    copy(memory_of(region), start);
    const std::vector<Instruction> path = trace(call);
    std::size_t kills = 0;
    for (std::size_t at = 1; at < path.size() && !HasFailure(); ++at) {
      if (where == around_every_write && !path[at].writes && !path[at - 1].writes) continue;
      SCOPED_TRACE(testing::Message() << "instruction " << at << " of " << path.size());
      copy(memory_of(region), start);
      Traced victim(call);
      victim.run_to(path[path[at].landmark].position);
      for (std::size_t done = path[at].landmark; done < at; ++done) victim.step();
      ASSERT_EQ(victim.position(), path[at].position);
      victim.kill();
      ASSERT_NO_THROW(inspect());
      ++kills;
    }
    std::cout << kills << " kills in " << path.size() << " instructions\n";
  }

  /// Early kills must leave things as they were, and from some instruction on as the whole call does.
  void expect_all_or_nothing(Where where, const Call& call) {
    const Bytes start = image_of(region);
    std::vector<std::string> expected{outcome()}, outcomes;
    copy(memory_of(region), start);
    call();
    if (const std::string after = outcome(); after != expected[0]) expected.push_back(after);
    copy(memory_of(region), start);
    kill_throughout(where, call, [&] {
      if (const std::string now = outcome(); outcomes.empty() || now != outcomes.back())
        outcomes.push_back(now);
    });
    EXPECT_EQ(outcomes, expected);
  }

  void fill_slot() { put_record(victims_heap, *victims_heap.find<weft_offset_ptr>("slot"), {20, 3}, 128); }
  void empty_slot() {
    detail::check(weft_shared_free_from(victims_heap.handle(), victims_heap.find<weft_offset_ptr>("slot")));
  }
  void* in_victim(void* block) const {
    return victims_region.data() + (static_cast<std::byte*>(block) - region.data());
  }

  const Runtime runtime = connect();
  const Region region = create(runtime, 64_KiB), view = attach(runtime, true),
               victims_region = attach(runtime);
  SharedHeap heap{region}, victims_heap{victims_region};
  weft_offset_ptr& slot = *heap.find_or_create<weft_offset_ptr>("slot");
  void* middle = nullptr;
  std::vector<Record*> bystanders;
};

TEST_F(SharedSteps, AllocateIsAllOrNothing) {
  expect_all_or_nothing(at_every_instruction, [&] { std::ignore = victims_heap.allocate(40, 256); });
}

TEST_F(SharedSteps, FreeIsAllOrNothing) {
  expect_all_or_nothing(at_every_instruction, [&] { victims_heap.free(in_victim(middle)); });
}

TEST_F(SharedSteps, FillingASlotIsAllOrNothing) {
  expect_all_or_nothing(around_every_write, [&] { fill_slot(); });
}

TEST_F(SharedSteps, EmptyingASlotIsAllOrNothing) {
  weft_offset_store(&slot, middle);
  expect_all_or_nothing(around_every_write, [&] { empty_slot(); });
}

TEST_F(SharedSteps, CreatingARootIsAllOrNothing) {
  expect_all_or_nothing(around_every_write, [&] { root_record(victims_heap, "root", {20, 3}); });
}

TEST_F(SharedSteps, SettingARootIsAllOrNothing) {
  expect_all_or_nothing(around_every_write, [&] { victims_heap.set_root("root", in_victim(middle)); });
}

TEST_F(SharedSteps, RemovingARootIsAllOrNothing) {
  heap.set_root("root", middle);
  expect_all_or_nothing(around_every_write, [&] { victims_heap.remove_root("root"); });
}

TEST_F(SharedSteps, AHalfMadeHeapIsFinishedByTheNextOpener) {
  std::ranges::fill(memory_of(region), std::byte{0});
  bystanders.clear();
  expect_all_or_nothing(around_every_write, [&] { SharedHeap{victims_region}; });
}

TEST_F(SharedSteps, RecoveryItselfCanBeKilled) {
  Traced first([&] { fill_slot(); });
  while (peek(memory_of(region), offsetof(allocator::shared::Header, log.sequence)) % 2 == 0) {
    ASSERT_TRUE(first.step());
  }
  first.kill();
  expect_all_or_nothing(around_every_write, [&] { std::ignore = victims_heap.allocate(1); });
}

TEST_F(SharedSteps, ABlockTakenFromASlotBeforeRecoveryStaysTheTakers) {
  const std::uint64_t blocks = heap.stats().blocks;
  int taken = 0;
  kill_throughout(
      around_every_write, [&] { fill_slot(); },
      [&] {
        Record* const record = record_in(slot);
        if (record != nullptr) {
          ++taken;
          weft_offset_store(&slot, nullptr);
          Record{20, 9}.write_to(record);
        }
        heap.check();
        EXPECT_EQ(record_in(slot), nullptr);
        EXPECT_TRUE(record == nullptr || (record->seed == 9 && record->whole()));
        heap.free(record);
        EXPECT_EQ(heap.stats().blocks, blocks);
      });
  EXPECT_GT(taken, 0);
}

}  // namespace
}  // namespace weft::test
