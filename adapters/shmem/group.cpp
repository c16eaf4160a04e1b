#include "adapters/shmem/group.hpp"

#include <numeric>

#include "adapters/shmem/access.hpp"
#include "adapters/shmem/executable.hpp"
#include "adapters/shmem/waiter.hpp"
#include "base/units.hpp"

namespace weft::shmem {
namespace {

using program::Combine;

// A broadcast reaches this many times more members in each stage.
constexpr std::int64_t fan_out = 16;
// A reduction is shared out in multiples of the first, and worked through in pieces that stay in the cache.
constexpr std::size_t share_granule_bytes = 4096;
constexpr std::size_t piece_bytes = 16 << 10;
constexpr int pieces_at_once = 16;

static_assert(sizeof(SyncWords) <= SHMEM_SYNC_SIZE * sizeof(long) && SHMEM_SYNC_VALUE == 0);

// Before the first barrier, so that the PE whose fault it is says so.
void check_ends(const void* dest, std::size_t dest_bytes, const void* source, std::size_t source_bytes) {
  if (dest_bytes != 0) Space::locate(dest, dest_bytes);
  if (source_bytes != 0 && !is_in_executable(source, source_bytes)) Space::locate(source, source_bytes);
}

}  // namespace

Group Group::of_active_set(Context& context, int start, int log_stride, int size, long* sync) {
  if (start < 0 || size < 1 || log_stride < 0 || log_stride > 30 ||
      start + (std::int64_t{size - 1} << log_stride) >= directory.pe_count) {
    base::fail(Errc::invalid_argument,
               "PE_start {}, logPE_stride {} and PE_size {} are no active set; the job has PEs 0 to {}",
               start, log_stride, size, directory.pe_count - 1);
  }
  const int stride = 1 << log_stride;
  const int distance = directory.self - start;
  if (distance < 0 || distance % stride != 0 || distance / stride >= size)
    base::fail(Errc::invalid_argument, "this PE is not in the active set");
  Space::locate(sync, sizeof(SyncWords));
  return {context, start, stride, size, distance / stride, *reinterpret_cast<SyncWords*>(sync)};
}

bool Group::has_left(int pe) const {
  Board& board = job().space().board();
  return &words_ != &board.parting &&
         shmem::fetch<WEFT_ATOMIC_LOAD>(on(context_, pe), &board.finalizing) != 0;
}

// By dissemination: in each round a member tells the one that is twice as far ahead as in the last.
void Group::barrier() const {
  const std::uint64_t due = barriers_ != nullptr ? ++*barriers_ : 1;
  std::uint64_t* arrivals = words_.arrivals.data();
  for (std::int64_t distance = 1; distance < size_; distance *= 2, ++arrivals) {
    update<WEFT_ATOMIC_ADD>(on(context_, pe_of(in_turn(distance))), arrivals, std::uint64_t{1});
    const std::atomic_ref own(*arrivals);
    for (Waiter waiter; own < due;) {
      waiter.pause();
      if (!waiter.is_long()) continue;
      // What it had sent before it said so has arrived.
      const int awaited = pe_of(in_turn(size_ - distance));
      if (has_left(awaited) && own < due)
        base::fail(Errc::peer_lost, "PE {} has exited or called shmem_finalize, and will not take part",
                   awaited);
    }
    if (barriers_ == nullptr) --own;
  }
  context_.drain();
}

void Group::fetch(void* dest, const void* source, std::size_t size, int member) const {
  get(on(context_, pe_of(member)), dest, source, size, Until::started);
}

void Group::finish() const {
  context_.drain();
  barrier();
}

void Group::broadcast(void* dest, const void* source, std::size_t size, int root, bool to_root_too) const {
  if (root < 0 || root >= size_)
    base::fail(Errc::invalid_argument, "there is no PE {} to be the root; there are PEs 0 to {}", root,
               size_ - 1);
  check_ends(dest, size, source, size);
  barrier();
  const int distance = in_turn(size_ - root);
  if (distance == 0 && to_root_too && dest != source) fetch(dest, source, size, root);
  for (std::int64_t served = 1; served < size_; served *= fan_out) {
    if (distance >= served && distance < served * fan_out) {
      const std::int64_t holder = distance % served;
      fetch(dest, holder == 0 ? source : dest, size, static_cast<int>((root + holder) % size_));
    }
    finish();
  }
  context_.drain();
}

void Group::collect(void* dest, const void* source, std::size_t size, bool sizes_differ) const {
  check_ends(dest, bytes_of(sizes_differ ? 1 : size_, size), source, size);
  words_.offer = size;
  barrier();
  // From the sizes to where each member's bytes start, and the last one's end.
  std::vector<std::uint64_t> starts(size_ + 1, size);
  starts[0] = 0;
  for (int member = 0; sizes_differ && member < size_; ++member)
    fetch(&starts[member + 1], &words_.offer, sizeof words_.offer, member);
  context_.drain();
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  check_ends(dest, starts.back(), source, size);

  for (int step = 0; step < size_; ++step) {
    const int member = in_turn(step);
    fetch(static_cast<std::byte*>(dest) + starts[member], source, starts[member + 1] - starts[member],
          member);
  }
  finish();
  words_.offer = 0;
}

void Group::exchange(void* dest, const void* source, std::ptrdiff_t dest_stride, std::ptrdiff_t source_stride,
                     std::size_t count, std::size_t element_bytes) const {
  if (count == 0) return;
  const Rows all{dest_stride, source_stride, 1, bytes_of(count, size_), element_bytes};
  check_ends(dest, all.at_dest().shape.extent, source, all.at_source().shape.extent);
  barrier();
  const std::size_t size = count * element_bytes;
  const std::byte* const from = static_cast<const std::byte*>(source) + self_ * size * source_stride;
  for (int step = 0; step < size_; ++step) {
    const int member = in_turn(step);
    std::byte* const to = static_cast<std::byte*>(dest) + member * size * dest_stride;
    if (dest_stride == 1 && source_stride == 1) {
      fetch(to, from, size, member);
    } else {
      get_rows(on(context_, pe_of(member)), to, from, {dest_stride, source_stride, 1, count, element_bytes});
    }
  }
  finish();
}

// Nobody else reads this share of the source, so `dest` may overwrite it.
void Group::reduce_share(std::byte* dest, const std::byte* source, std::size_t size,
                         const Reduction& reduction) const {
  const std::size_t piece = std::min(size, piece_bytes);
  const auto room = std::make_unique_for_overwrite<std::byte[]>((1 + pieces_at_once) * piece);
  std::byte* const result = room.get();
  for (std::size_t at = 0; at < size; at += piece) {
    const std::size_t length = std::min(piece, size - at);
    fetch(result, source + at, length, 0);
    for (int first = 1; first < size_; first += pieces_at_once) {
      const int count = std::min(pieces_at_once, size_ - first);
      for (int i = 0; i < count; ++i) fetch(result + (1 + i) * piece, source + at, length, first + i);
      context_.drain();
      for (int i = 0; i < count; ++i)
        reduction.combine(result, result + (1 + i) * piece, length / reduction.element_bytes);
    }
    context_.drain();
    std::memcpy(dest + at, result, length);
  }
}

// Each member reduces one share, and then reads the other shares from their owners.
void Group::reduce(void* dest, const void* source, std::size_t count, const Reduction& reduction) const {
  const std::size_t size = bytes_of(count, reduction.element_bytes);
  if (size == 0) return;
  check_ends(dest, size, source, size);
  const std::size_t share = base::round_up((size + size_ - 1) / size_, share_granule_bytes);
  const auto owners = static_cast<int>((size + share - 1) / share);
  const auto length_of = [&](int owner) { return std::min(share, size - owner * share); };
  auto* const results = static_cast<std::byte*>(dest);

  barrier();
  if (self_ < owners) {
    reduce_share(results + self_ * share, static_cast<const std::byte*>(source) + self_ * share,
                 length_of(self_), reduction);
  }
  barrier();
  for (int step = 0; step < owners; ++step) {
    const int owner = (self_ + step) % owners;
    if (owner != self_) fetch(results + owner * share, results + owner * share, length_of(owner), owner);
  }
  finish();
}

Group::Ballot Group::vote(Combine combine, const Ballot& own) const {
  words_.ballot = own;
  reduce(words_.ballot.data(), words_.ballot.data(), own.size(),
         combine == Combine::max ? reduction_of<std::uint64_t, Combine::max>
                                 : reduction_of<std::uint64_t, Combine::bit_or>);
  return std::exchange(words_.ballot, {});
}

}  // namespace weft::shmem
