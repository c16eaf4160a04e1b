// The AggregationService: agents register or are added, upload their trees, report changes, and leave.
#pragma once

#include "control/service/agents/crawl.hpp"
#include "control/service/foreign/catalogue.hpp"
#include "control/service/web/tasks.hpp"

namespace weft::control {

class Aggregation {
 public:
  struct Staff {
    Loop& loop;
    Journal& journal;
    Chronicle& chronicle;
    Atlas& atlas;
    Estate& estate;
    Works& works;
    Catalogue& catalogue;
    Tasks& tasks;
    const StockList& list;
  };
  using Done = std::function<void(const std::exception_ptr&)>;

  static constexpr std::size_t max_sources = 16384;

  /// `timeout` is how long an agent may stay silent.
  Aggregation(const Staff& staff, Store& store, Router& router, std::chrono::nanoseconds timeout);

  /// Checks on every agent, and drops those that registered long ago and uploaded nothing. `done` runs when
  /// each has answered or failed to.
  void check_all(const Loop::Task& done);

  // In uploads.cpp. Each takes a source's id and one of its own URIs, and throws if the source is gone.
  void put(const std::string& id, const std::string& theirs, Json body);
  void drop(const std::string& id, const std::string& theirs);
  /// Reads that resource, and whatever new it links to.
  void reread(const std::string& id, const std::string& theirs, const Done& done);

 private:
  // aggregation.cpp: the sources.
  void load(Store& store);
  Source& make(Dialect dialect, const std::string& account, const Origin& origin, const std::string& method,
               std::string id = {});
  Source& source_at(const std::string& id);
  void save(const Source& source);
  void remove(const std::string& id);
  Json show(const Source& source, const Principal& who) const;
  Origin origin_in(const Fields& body, Origin known) const;
  void add(const Visit& visit);
  void introduce(const std::string& id, const Reply& reply);
  void change(const Visit& visit);
  void dismiss(const Visit& visit);

  // listener.cpp: what agents send.
  void receive(const Visit& visit, const std::shared_ptr<const Json>& event, std::size_t index);
  bool speaks_for(const Visit& visit, const Source& source) const;
  void discover(const Visit& visit, const Fields& record, const Done& done);
  void enrol(const Visit& visit, const std::shared_ptr<AgentLink>& probe, const Json& method,
             const Done& done);
  static void send_context(const Source& source, const Done& done);
  void relay(const Source& source, const Json& record);

  // uploads.cpp: their trees.
  void upload(const std::string& id, const std::string& root, bool may_replace_any, const Done& done);
  void recrawl(const std::string& id, const std::set<std::string>& roots, unsigned tries_left,
               const Done& done);
  CrawlOrder order_for(const Source& source, std::set<std::string> roots, bool only_new) const;
  void admit(const std::string& id, const std::string& root, const Resources& resources, bool may_replace_any,
             const Done& done);
  /// Another source that has one of these URIs or pool names, and what it has.
  std::pair<const Source*, std::string> rival_of(const Source& source, const Resources& resources,
                                                 const AgentLink* ignored = nullptr) const;
  void install(Source& source, Resources resources);
  void offer_own_pools(const Source& source);
  void await_link(const std::string& id, const Done& done);

  Staff staff_;
  std::chrono::nanoseconds timeout_;
  std::uint64_t last_rank_ = 0;
};

/// Gives `done` whatever `work` throws.
template <class Work>
void or_report(const Aggregation::Done& done, const Work& work) {
  try {
    work();
  } catch (...) {
    done(std::current_exception());
  }
}

}  // namespace weft::control
