#include "allocator/roster.hpp"

#include <pthread.h>

#include <bit>

#include "allocator/list.hpp"
#include "allocator/lock.hpp"

namespace weft::allocator {
namespace {

/// Heaps beyond so many at once work without caches.
constexpr std::uint32_t max_numbers = 1 << 20;
constexpr std::uint32_t no_number = UINT32_MAX;

/// For all that follows, every roster's list, and every table's growth.
constinit Lock lock;
constinit std::array<std::uint64_t, max_numbers / 64> numbers_taken{};
constinit pthread_key_t exit_key{};
constinit bool has_exit_key = false;

/// The lowest, so that tables stay short.
std::uint32_t take_number() noexcept {
  const auto word =
      std::find_if(numbers_taken.begin(), numbers_taken.end(), [](auto bits) { return ~bits != 0; });
  if (word == numbers_taken.end()) return no_number;
  const int bit = std::countr_one(*word);
  *word |= std::uint64_t{1} << bit;
  return static_cast<std::uint32_t>((word - numbers_taken.begin()) * 64 + bit);
}

}  // namespace

constinit Roster::Seat Roster::nobody;
constinit unsigned Roster::generation = 0;
__thread Roster::Table Roster::own_table{&nobody, nullptr, 0, false};

Roster::Roster() noexcept {
  const Held held(lock);
  has_exit_key = has_exit_key || ::pthread_key_create(&exit_key, close_table) == 0;
  number_ = has_exit_key ? take_number() : no_number;
}

void Roster::dissolve() noexcept {
  const Held held(lock);
  while (seats_ != nullptr) remove(seats_);
  if (number_ != no_number) numbers_taken[number_ / 64] &= ~(std::uint64_t{1} << number_ % 64);
}

std::size_t Roster::cached_bytes() const noexcept {
  const Held held(lock);
  std::size_t bytes = 0;
  for (const Seat* seat = seats_; seat != nullptr; seat = seat->next) bytes += seat->cached_bytes();
  return bytes;
}

void Roster::freeze() noexcept { lock.lock(); }

void Roster::thaw() noexcept { lock.unlock(); }

void Roster::disown_all() noexcept {
  ++generation;
  own_table = {&nobody, nullptr, 0, own_table.closed};
}

Roster::Seat* Roster::take_seat() noexcept {
  if (own_table.closed || number_ == no_number || !lock.try_lock()) return nullptr;
  Seat* seat = number_ < own_table.size || widen_table(number_ + 1) ? make_record<Seat>() : nullptr;
  if (seat != nullptr) {
    seat->ordinal = seats_made_++;
    seat->roster = this;
    seat->entry = &own_table.seats[number_];
    own_table.newest = *seat->entry = seat;
    push_front(seats_, seat);
  }
  lock.unlock();
  return seat;
}

bool Roster::widen_table(std::uint32_t size) noexcept {
  Table& table = own_table;
  if (table.size == 0 && ::pthread_setspecific(exit_key, &table) != 0) return false;
  size = std::max(std::bit_ceil(size), 8U);
  auto** seats = static_cast<Seat**>(take_bookkeeping(size * sizeof(void*)));
  if (seats == nullptr) return false;
  for (std::uint32_t number = 0; number < size; ++number) {
    seats[number] = number < table.size ? table.seats[number] : &nobody;
    if (seats[number] != &nobody) seats[number]->entry = &seats[number];
  }
  give_bookkeeping(table.seats);
  table.seats = seats;
  table.size = size;
  return true;
}

void Roster::close_table(void* /*unused*/) noexcept {
  const Table table = std::exchange(own_table, {&nobody, nullptr, 0, true});
  const Held held(lock);
  for (std::uint32_t number = 0; number < table.size; ++number) {
    Seat* seat = table.seats[number];
    if (seat == &nobody) continue;
    seat->flush();
    seat->roster->remove(seat);
  }
  give_bookkeeping(table.seats);
}

void Roster::remove(Seat* seat) noexcept {
  *seat->entry = &nobody;
  erase(seats_, seat);
  seat->discard();
  destroy_record(seat);
}

}  // namespace weft::allocator
