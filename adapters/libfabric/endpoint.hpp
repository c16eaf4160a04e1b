// A reliable datagram endpoint: a courier, with groups and regions beside it, and one way of reporting for
// all.
#pragma once

#include <rdma/fi_endpoint.h>

#include "adapters/libfabric/addresses.hpp"
#include "adapters/libfabric/completions.hpp"
#include "adapters/libfabric/counter.hpp"
#include "adapters/libfabric/events.hpp"
#include "transports/courier/courier.hpp"

namespace weft::provider {

class Groups;
class Regions;

using courier::Space;
using courier::Verb;

/// A send, a write, a read or an atomic, from whichever of libfabric's calls.
struct Request {
  Verb verb;
  std::uint64_t kind;  ///< what its completion says, such as FI_TAGGED | FI_SEND
  std::uint64_t flags;
  fi_addr_t to;
  void* context;
  std::uint64_t tag = 0;
  std::uint64_t data = 0;
  courier::Buffer buffer{};
  courier::Access access{};

  struct Atomic {
    fi_datatype datatype;
    fi_op op;
    courier::Buffer operands;
    courier::Buffer comparands;
  };
  const Atomic* atomic = nullptr;
};

/// A receive, likewise.
struct Receive {
  Space space;
  std::uint64_t flags;
  fi_addr_t from;
  void* context;
  std::uint64_t tag = 0;
  std::uint64_t ignore = 0;
};

class Endpoint final : public Member<Endpoint, fid_ep>, courier::Courier::Host, public courier::Owner {
 public:
  /// In the flags of a request: it is one of the `inject` calls, which never report success.
  static constexpr std::uint64_t silent = std::uint64_t{1} << 60;

  /// Throws weft::Error.
  Endpoint(Domain& domain, const fi_info& info, void* context);
  ~Endpoint();

  // These take the domain's lock themselves.
  int bind(::fid& other, std::uint64_t flags);
  int control(int command, void* argument);

  /// Runs a call that may start something.
  template <class Call>
  [[gnu::always_inline]] static auto start(fid_ep* handle, Call call) noexcept {
    return enter(
        handle, [&](Endpoint & self) __attribute__((always_inline)) {
          const auto result = call(self);
          self.domain().stir();
          return result;
        });
  }

  courier::Courier& courier() noexcept { return *courier_; }
  /// Null until they are bound.
  AddressVector* addresses() const noexcept { return addresses_ ? &*addresses_ : nullptr; }
  EventQueue* events() const noexcept { return events_ ? &*events_ : nullptr; }
  bool is_enabled() const noexcept { return enabled_; }
  Groups& groups();

  std::uint64_t transmit_flags() const noexcept { return transmit_.flags; }
  std::uint64_t receive_flags() const noexcept { return receive_.flags; }

  /// Null unless the endpoint is enabled, and the address is another's.
  courier::Peer* peer_at(fi_addr_t address) {
    return address < peers_.size() && peers_[address] != nullptr ? peers_[address] : look_up(address);
  }

  // transmit.cpp
  ssize_t transmit(const Request& request);
  /// The same for a message in one piece.
  ssize_t send(Space space, const void* bytes, std::size_t size, fi_addr_t to, std::uint64_t tag,
               std::uint64_t data, std::uint64_t flags, void* context);
  int start_chain();
  int end_chain(void* context);

  // receive.cpp
  ssize_t receive(const Receive& request, const courier::Buffer& buffer);
  ssize_t receive(const Receive& request, void* bytes, std::size_t size);

  /// What a completion is to say, with FI_COMPLETION if success is to be reported too.
  std::uint64_t label_for_transmit(std::uint64_t kind, std::uint64_t flags) const noexcept {
    return kind | ((flags & silent) != 0 ? 0 : (flags | transmit_.always) & FI_COMPLETION);
  }
  void count_transmit(std::uint64_t label, bool succeeded) noexcept;
  void report_transmit(void* context, std::uint64_t label, base::Status status, std::uint64_t data = 0);
  void on_end(const courier::Operation& operation) override;

  bool progress() {
    const bool worked = courier_->progress();
    return has_more_ ? progress_the_rest() || worked : worked;
  }
  bool may_sleep();

 private:
  class Bundle;

  struct Side {
    Use<CompletionQueue> queue;
    std::uint64_t always = 0;  ///< FI_COMPLETION, unless completions are selective
    std::uint64_t flags = 0;
  };
  enum Counted { sends, receives, reads, writes, remote_reads, remote_writes };

  // endpoint.cpp
  int enable();
  courier::Peer* look_up(fi_addr_t address);
  bool progress_the_rest();
  void count(Counted what, bool succeeded) noexcept {
    if (counters_[what]) counters_[what]->count(succeeded);
  }
  courier::RingMemory lease(std::uint64_t size_bytes) override;
  courier::RingMemory attach(const std::string& name) override;
  courier::Target* find_target(std::uint64_t key) override;
  void on_lost(const courier::Peer& peer, bool said_goodbye) override;

  // transmit.cpp
  courier::Operation& operation_for(const Request& request, courier::Peer* peer);
  ssize_t multicast(const Request& request);
  Regions& regions();
  void report_request(const courier::Operation& operation);

  // receive.cpp
  ssize_t admit(const Receive& request, courier::Peer*& source);
  courier::Operation& operation_for(const Receive& request, courier::Peer* source);
  ssize_t peek(const Receive& request, courier::Peer* source);
  void discard(courier::Arrival::Owned arrival);
  void report_receive(const courier::Operation& receive);
  void report_arrival(Completion completion, const courier::Peer& sender, std::size_t lost_bytes,
                      bool wanted);
  void on_access(const courier::Peer& peer, const courier::Record& request,
                 std::uint64_t size_bytes) override;

  const std::uint64_t caps_;
  bool enabled_ = false;
  bool has_more_ = false;  // than the courier
  AddressVector::Cache peers_;
  Side transmit_;
  Side receive_;
  std::array<Use<Counter>, 6> counters_;
  Use<AddressVector> addresses_;
  Use<EventQueue> events_;

  std::unique_ptr<Bundle> chain_;  // while one is open
  std::unordered_map<const Bundle*, std::unique_ptr<Bundle>> bundles_;
  std::unordered_map<void*, courier::Arrival::Owned> claimed_;
  std::unique_ptr<Groups> groups_;
  std::unique_ptr<Regions> regions_;
  std::unique_ptr<courier::Courier> courier_;
};

/// Operations that have one completion between them.
class Endpoint::Bundle final : public courier::Owner {
 public:
  explicit Bundle(Endpoint& endpoint) noexcept : endpoint_(endpoint) {}

  /// Until `launch`. It is the operation's owner, and its context is its number.
  void add(courier::Operation& operation);
  /// Posts them all, and keeps the bundle until the last has ended.
  static void launch(std::unique_ptr<Bundle> bundle);

  std::vector<courier::Operation*> operations;
  fi_addr_t destination = FI_ADDR_NOTAVAIL;
  std::shared_ptr<runtime::Region> region;
  void* context = nullptr;
  std::uint64_t label = 0;
  bool is_chain = false;

 private:
  void on_end(const courier::Operation& operation) override;
  void end_one();

  Endpoint& endpoint_;
  std::size_t pending_ = 0;
  base::Status status_ = WEFT_OK;
  std::uintptr_t failed_ = UINTPTR_MAX;
};

}  // namespace weft::provider
