// The thread that serves the page faults of one or more areas, out of one cache.
#pragma once

#include <deque>
#include <map>

#include "runtime/paging/cache.hpp"
#include "runtime/paging/streams.hpp"
#include "transports/errands.hpp"
#include "transports/patience.hpp"

namespace weft::paging {

/// Thread-safe. Its calls run on its thread, one at a time, and throw weft::Error.
class Pager {
 public:
  struct Range {
    Page first;
    Page end;
  };
  /// A region that is to get all that an area has.
  struct Duplicate {
    Area* area;
    const runtime::Region* region;
    std::vector<bool> stored{};  ///< the result, as for an area's terms
  };

  Pager(std::shared_ptr<runtime::Runtime> runtime, std::uint64_t cache_bytes);

  /// The region must outlast the area.
  Area& add(Area::Terms terms);
  /// What is dirty is not written.
  void remove(Area& area) noexcept;

  // In hints.cpp. Only the first returns before it is done.
  void prefetch(Area& area, Range range);
  void evict(Area& area, Range range);
  void pin(Area& area, Range range);
  void unpin(Area& area, Range range);
  void flush(Area& area, Range range);
  /// As all the areas were at one moment. They are exclusive, and the regions new. Faults wait meanwhile.
  void duplicate(std::span<Duplicate> duplicates);

  weft_paged_stats stats();

 private:
  struct Waiting {
    Area* area;
    Page page;
    bool write;
  };

  void run() noexcept;
  /// Does what there is to do, or waits a little for it.
  void step();
  bool take_faults(int timeout_ms);
  void take(Area& area, Page page, const Fault& fault);
  bool serve(const Waiting& fault);
  void fetch_ahead(Area& area, Stream& stream, bool to_write);
  void soil_ahead(Area& area, Stream& stream);

  // hints.cpp
  template <class Done>
  void step_until(const Area& area, Done done);
  template <class Chosen, class Start>
  void in_batches(Area& area, Range range, Chosen chosen, Start start);
  void write_back(Area& area, Range range);
  void copy_stored(Duplicate& duplicate);
  static void report_failure(Area& area, std::string_view action);

  Cache cache_;
  Streams fetches_;
  Streams writes_;
  base::Fd epoll_;
  std::map<std::pair<std::uintptr_t, std::uintptr_t>, Area>
      areas_;  // by the address of its Faults, and its end
  std::deque<Waiting> waiting_;
  std::vector<Page> pages_;
  std::uint64_t faults_ = 0;
  bool takes_faults_ = true;
  bool rung_ = false;
  bool in_errand_ = false;
  Patience patience_;

  Errands errands_{thread_};
  Background thread_;
};

}  // namespace weft::paging
