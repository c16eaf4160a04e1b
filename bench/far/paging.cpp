// A paged view beside what it is made of.
#include <sys/mman.h>

#include <numeric>
#include <random>
#include <weft/weft.hpp>

#include "bench/far/bare_pager.hpp"
#include "bench/far/cases.hpp"
#include "bench/harness/testbed.hpp"

namespace weft::bench::far {
namespace {

constexpr std::size_t page_bytes = 4_KiB;
constexpr std::size_t batch_bytes = 256_KiB;
constexpr const char* in_this_process = "a thread of this process";

[[gnu::noinline]] std::uint64_t sum_of(std::span<const std::byte> bytes) {
  const auto* const words = reinterpret_cast<const std::uint64_t*>(bytes.data());
  clobber();
  return std::accumulate(words, words + bytes.size() / 8, std::uint64_t{0});
}

std::uint64_t word_at(const std::byte* place) {
  return *reinterpret_cast<const volatile std::uint64_t*>(place);
}

/// A region that is one batch of bytes over and over.
struct Subject {
  Subject(const Site& site, std::uint64_t size_bytes)
      : region(site.runtime.acquire({.size = size_bytes})), queue(site.runtime.queue()) {
    fill_randomly(batch, 1);
    for (std::uint64_t offset = 0; offset < size_bytes; offset += batch_bytes)
      require(queue.put(region, offset, batch));
    sum = sum_of(batch) * (size_bytes / batch_bytes);
  }

  double time_scan(std::span<const std::byte> bytes) const {
    return time_of(bytes.size() / 1_MiB, [&] { expect_right(sum_of(bytes) == sum); });
  }

  Region region;
  Queue queue;
  std::vector<std::byte> batch = std::vector<std::byte>(batch_bytes);
  std::uint64_t sum = 0;
};

double time_gets(Subject& subject, std::span<std::byte> buffers) {
  const std::uint64_t batches = subject.region.size() / batch_bytes, depth = buffers.size() / batch_bytes;
  std::uint64_t started = 0, sum = 0;
  const auto start = [&](std::uint64_t slot) {
    if (started == batches) return;
    require(subject.queue.prepare(Operation::get(subject.region, started++ * batch_bytes,
                                                 buffers.subspan(slot * batch_bytes, batch_bytes))
                                      .tag(slot)));
    subject.queue.submit();
  };
  return time_of(subject.region.size() / 1_MiB, [&] {
    for (std::uint64_t slot = 0; slot < depth; ++slot) start(slot);
    for (Completion done; subject.queue.reap({&done, 1}, 1) != 0; start(done.tag())) {
      require(done.error());
      sum += sum_of(buffers.subspan(done.tag() * batch_bytes, batch_bytes));
    }
    expect_right(sum == subject.sum);
  });
}

}  // namespace

void scan(const std::string& name, const Site& site, Comparison& found) {
  Subject subject(site, site.region_bytes);
  const PagedView view(subject.region, {.cache_size = site.region_bytes / 8});
  const BarePager bare(site.region_bytes, subject.batch, site.region_bytes / 8);
  std::vector<std::byte> buffers(4 * batch_bytes);
  const std::string path = subject.region.path_reason();
  const std::vector timings = race(
      site, {{path, "a paged view",
              [&] {
                return subject.time_scan({view.data(), view.size()});
              }},
             {path, "gets of 256 KiB at depth 4", [&] { return time_gets(subject, buffers); }},
             {in_this_process, "UFFDIO_COPY of 256 KiB", [&] { return subject.time_scan(bare.bytes()); }}});
  const bool path_is_slower = timings[1].median_ns > timings[2].median_ns;
  const auto target_if = [](bool slower) { return slower ? std::optional(ratio(0.7)) : std::nullopt; };
  found.cases.push_back({name,
                         {},
                         timings[0],
                         {judge("weft, gets", target_if(path_is_slower), timings[0], timings[1]),
                          judge("bare userfaultfd", target_if(!path_is_slower), timings[0], timings[2])}});
}

// Pages come in a shuffled order, so none is still in the cache when its turn comes again.
void random_faults(const std::string& name, const Site& site, Comparison& found) {
  constexpr std::size_t faults_in_a_sample = 64;
  Subject subject(site, site.region_bytes);
  const PagedView view(subject.region, {.cache_size = site.region_bytes / 8});
  const BarePager bare(site.region_bytes, std::span(subject.batch).first(page_bytes));
  std::vector<std::uint64_t> order(site.region_bytes / page_bytes);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937_64(1));

  const auto each_page = [&](auto visit) {
    return [&, visit, next = std::size_t{0}]() mutable {
      return time_of(faults_in_a_sample, [&] {
        for (std::size_t i = 0; i < faults_in_a_sample; ++i) visit(order[next++ % order.size()] * page_bytes);
      });
    };
  };
  const auto is_right = [&](const std::byte* place, std::uint64_t offset) {
    return word_at(place) == word_at(&subject.batch[offset % batch_bytes]);
  };
  auto paged = each_page([&](std::uint64_t offset) { expect_right(is_right(view.data() + offset, offset)); });
  auto faults = each_page([&](std::uint64_t offset) { expect_right(is_right(&bare.bytes()[offset], 0)); });
  alignas(8) std::array<std::byte, page_bytes> page{};
  auto gets = each_page([&](std::uint64_t offset) {
    require(subject.queue.get(subject.region, offset, page));
    expect_right(is_right(page.data(), offset));
  });
  // With the cache full, each fault also costs an eviction.
  for (std::size_t filled = 0; filled < order.size() / 8; filled += faults_in_a_sample) paged();

  const std::string path = subject.region.path_reason();
  const auto both = [&, samples = std::size_t{0}]() mutable {
    if (++samples % (order.size() / faults_in_a_sample / 8) == 0) bare.drop_all();
    return faults() + gets();
  };
  const std::vector timings =
      race(site, {{path, "a paged view", paged}, {path, "a bare fault, plus a 4 KiB get", both}});
  found.cases.push_back(
      {name, {}, timings[0], {judge("its parts", within_times(1.3), timings[0], timings[1])}});
}

void cached_pages(const std::string& name, const Site& site, Comparison& found) {
  const std::uint64_t size_bytes = site.region_bytes / 2;
  const Subject subject(site, size_bytes);
  const PagedView view(subject.region, {.cache_size = site.region_bytes});
  const mapped::Mapping plain = mapped::Mapping::anonymous(size_bytes);
  madvise(plain.data(), size_bytes, MADV_NOHUGEPAGE);
  std::memcpy(plain.data(), view.data(), size_bytes);
  const std::vector timings = race(
      site, {{subject.region.path_reason(), "a paged view",
              [&] {
                return subject.time_scan({view.data(), view.size()});
              }},
             {"this process's memory", "4 KiB pages", [&] { return subject.time_scan(plain.bytes()); }}});
  found.cases.push_back({name, {}, timings[0], {judge("plain loads", ratio(0.95), timings[0], timings[1])}});
}

}  // namespace weft::bench::far
