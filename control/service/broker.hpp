// Takes a request for a lease through its steps: choose, create, connect, commit.
#pragma once

#include "control/service/warden.hpp"

namespace weft::control {

/// Nothing is stored until the last step. What an earlier one leaves at an agent, reconciliation removes.
class Broker {
 public:
  struct Outcome {
    std::exception_ptr error{};
    Holding* lease = nullptr;
    std::string descriptor{};
  };
  using Done = std::function<void(const Outcome&)>;

  Broker(Loop& loop, Estate& estate, Warden& warden, Journal& journal) noexcept
      : loop_(loop), estate_(estate), warden_(warden), journal_(journal) {}

  /// In both, a request that is under way, or whose lease is still held, gets that same lease.
  void acquire(const Holding& wanted, const Demand& demand, const Done& done);
  void attach(const Holding& wanted, const std::string& name, const std::vector<std::string>& initiators,
              const Done& done);

  /// Descriptors are secrets, so only agents keep them.
  void describe(const std::string& lease, const Done& done);

 private:
  struct Order;
  using Step = void (Broker::*)(const std::shared_ptr<Order>&);

  bool is_new(const std::string& request, const Done& done);
  Done tell_all(const std::string& request);
  void start(const std::shared_ptr<Order>& order);
  void place(const std::shared_ptr<Order>& order);
  void created(const std::shared_ptr<Order>& order, const std::string& chunk_id, const Answer& answer);
  void check_second_pool(const Chunk& chunk);
  void mirrored(const std::shared_ptr<Order>& order, const std::string& chunk_id,
                const std::exception_ptr& error);
  void join(const std::shared_ptr<Order>& order);
  void check_room(const Order& order, const Chunk& chunk);
  void recall(const std::shared_ptr<Order>& order);
  void connect(const std::shared_ptr<Order>& order, Holding& lease);
  void connected(const std::shared_ptr<Order>& order, const std::string& lease_id, std::uint64_t epoch,
                 const Answer& answer);
  /// The chunk that an earlier try of this request made, if a restart came before its lease.
  Chunk* made_by(const Order& order);
  bool postpone(const std::shared_ptr<Order>& order);
  bool await_agent(const std::shared_ptr<Order>& order, const Chunk& chunk);
  bool await_clearing(const std::shared_ptr<Order>& order, const Chunk& chunk);
  void start_again(const std::shared_ptr<Order>& order);

  Loop& loop_;
  Estate& estate_;
  Warden& warden_;
  Journal& journal_;
  std::unordered_map<std::string, std::vector<Done>> under_way_;
};

}  // namespace weft::control
