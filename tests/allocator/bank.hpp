// Work for a persistent heap whose invariants break if any transaction happens in part.
#pragma once

#include <csignal>
#include <numeric>
#include <sstream>

#include "tests/support/checks.hpp"

namespace weft::test {

/// Money moves between accounts, and each move replaces one receipt. One thread owns a bank.
struct Bank {
  /// `size` bytes of noise follow it.
  struct Receipt {
    std::uint64_t move;
    std::size_t size;

    std::span<std::byte> bytes() noexcept { return {reinterpret_cast<std::byte*>(this + 1), size}; }
  };

  /// Returns the count of moves so far.
  std::uint64_t move(Transaction& transaction, std::mt19937_64& random) {
    const auto amount = static_cast<std::int64_t>(random() % 100);
    transaction.edit(balances[random() % balances.size()]) -= amount;
    OffsetPtr<Receipt>& slot = receipts[moves % receipts.size()];
    transaction.free(slot.get());
    const std::size_t size = random() % (std::size_t{2} << random() % 14);
    transaction.edit(slot) = ::new (transaction.allocate(sizeof(Receipt) + size)) Receipt{moves, size};
    fill(slot->bytes(), moves);
    transaction.edit(balances[random() % balances.size()]) += amount;
    return ++transaction.edit(moves);
  }

  /// Returns how many blocks it owns, itself included.
  std::uint64_t audit() {
    EXPECT_EQ(std::accumulate(balances.begin(), balances.end(), std::int64_t{0}), 0);
    const std::uint64_t kept = std::min<std::uint64_t>(moves, receipts.size());
    for (std::uint64_t move = moves - kept; move < moves; ++move) {
      Receipt& receipt = *receipts[move % receipts.size()];
      EXPECT_EQ(receipt.move, move);
      EXPECT_TRUE(same_bytes(receipt.bytes(), noise(receipt.size, move)));
    }
    return kept + 1;
  }

  std::uint64_t moves;
  std::array<std::int64_t, 64> balances;
  std::array<OffsetPtr<Receipt>, 16> receipts;
};

/// Kills workers of two threads each at random. Every one starts by recovering from the last, and only some
/// deaths are followed by an audit. `attach` gives the region, in whichever process calls it.
inline void expect_banks_survive_kills(int kills, const std::function<Region()>& attach) {
  const auto work = [&](std::uint64_t seed) {
    const Region region = attach();
    PersistentHeap heap(region);
    const auto run = [&](const std::string& name, bool report) {
      std::mt19937_64 random(seed + name.size());
      for (Bank& bank = *heap.find_or_create<Bank>(name);;) {
        const std::uint64_t moves = heap.transact([&](Transaction& open) { return bank.move(open, random); });
        if (report) say(std::to_string(moves));
      }
    };
    const std::jthread other(run, "silent", false);
    run("reporting", true);
  };
  const auto audit = [&](std::uint64_t acknowledged) {
    const Region region = attach();
    PersistentHeap heap(region);
    Bank& reporting = *heap.find<Bank>("reporting");
    EXPECT_LE(reporting.moves - acknowledged, 1U) << "a committed transaction is lost";
    const std::uint64_t owned = reporting.audit() + heap.find_or_create<Bank>("silent")->audit();
    EXPECT_EQ(heap.stats().blocks, owned);
  };

  std::mt19937_64 random(1);
  for (int kill = 1; kill <= kills; ++kill) {
    Process worker = child([&, seed = random()] { work(seed); });
    std::string lines = worker.read_line() + '\n';
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 5000));
    ASSERT_EQ(worker.kill(), 128 + SIGKILL) << worker.errors();
    if (kill % 2 != 0 && kill != kills) continue;
    std::istringstream reports(lines + worker.finish().out);
    std::uint64_t acknowledged = 0;
    for (std::uint64_t moves = 0; reports >> moves;) acknowledged = moves;
    ASSERT_TRUE(passes(child([&] { audit(acknowledged); }))) << "after kill " << kill;
  }
}

}  // namespace weft::test
