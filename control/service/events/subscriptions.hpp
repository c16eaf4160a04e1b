// The EventService: subscribers that are sent events, and streams that are kept open for them.
#pragma once

#include <set>

#include "control/service/access/accounts.hpp"
#include "control/service/events/filter.hpp"

namespace weft::control {

class Subscriptions {
 public:
  static constexpr std::size_t max_pushed_for_tenant = 256;
  static constexpr std::size_t max_streams = Loop::max_connections / 2;
  static constexpr std::size_t max_streams_for_tenant = max_streams / 2;

  Subscriptions(Loop& loop, Store& store, Journal& journal, Chronicle& chronicle, Accounts& accounts,
                Router& router, const base::Config& config);

  std::size_t streams() const noexcept { return streams_; }
  /// Sends each stream a comment, so that a dead reader is found out.
  void probe();

 private:
  struct Subscriber {
    std::string id;
    std::string account;
    std::string context;
    Filter filter;
    std::uint64_t next;  ///< the first event that it has not had

    // Of one that is sent events.
    std::string destination{};
    std::string policy{};
    bool verify = false;
    std::vector<std::string> headers{};
    bool sending = false;
    bool suspended = false;
    unsigned failures = 0;

    // Of a stream.
    std::shared_ptr<Stream> stream{};
    std::string holder{};  ///< if set, it gets only what concerns that client's leases
  };
  /// Events that go together, and the first after them.
  struct Batch {
    std::vector<Json> records;
    std::uint64_t next;
  };

  // subscriptions.cpp: the resources.
  void add_routes(Router& router);
  Subscriber read(const std::string& id, const std::string& account, const Fields& body) const;
  void subscribe(const Visit& visit);
  void change(const Visit& visit);
  void change_service(const Visit& visit);
  void open_stream(const Visit& visit);
  std::size_t count_of(const std::string& tenant, bool streams) const;
  bool is_allowed(const Url& url) const;
  bool is_for(const Subscriber& subscriber, const Principal& who) const;
  Subscriber* find(const std::string& id);
  static Json show(const Subscriber& subscriber);
  Json show_service() const;
  static Json settings_of(const Subscriber& subscriber);
  void save(const Subscriber& subscriber);
  void enter(Subscriber subscriber);
  void end(const std::string& id);

  // delivery.cpp
  void announce(const Record& record);
  Batch batch_for(const Subscriber& subscriber, std::size_t most) const;
  /// All that is still known, as a stream that ends.
  std::string history_for(Subscriber subscriber) const;
  void deliver(const std::string& id);
  void write(Subscriber& subscriber);
  void push(Subscriber& subscriber);
  void retry(Subscriber& subscriber, const Answer& answer);

  Loop& loop_;
  Journal& journal_;
  Chronicle& chronicle_;
  Accounts& accounts_;
  std::vector<std::string> allowed_;
  std::chrono::nanoseconds timeout_;
  std::uint64_t retry_attempts_ = 3;
  std::uint64_t retry_seconds_ = 5;
  std::map<std::string, Subscriber> subscribers_;
  /// Their ids by holder, so that one client's event costs the others nothing. Most have none.
  std::set<std::pair<std::string, std::string>> by_holder_;
  std::size_t streams_ = 0;
};

}  // namespace weft::control
