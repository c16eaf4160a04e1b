// The CompositionService: its blocks, its systems and the Compose action.
#pragma once

#include <deque>

#include "control/service/access/accounts.hpp"
#include "control/service/composition/reservations.hpp"

namespace weft::control {

class Composition {
 public:
  static constexpr std::size_t max_waiting = 16;
  static constexpr std::size_t max_systems_of_tenant = 4096;

  Composition(const Workshop& shop, Router& router);

  /// Once the estate is loaded.
  void load(Store& store);
  void expire() {
    reservations_.expire();
    expire_jobs();
  }
  bool serves(const std::string& tenant) const;
  const Workshop& shop() const noexcept { return shop_; }
  Blocks& blocks() noexcept { return blocks_; }

  /// Nobody, unless it is a running job's token and the job's account may still lease.
  Principal job_with(const std::string& token, const Accounts& accounts) const;

 private:
  using Change = std::function<void(const Reply&)>;

  void add_system_routes(Router& router);
  /// Whether it is a composed one that the caller may know of.
  bool is_system(const Look& look) const;
  void compose(const Visit& visit);
  Json preview(const Principal& who, const Json& request, bool reserve);
  void apply(const Principal& who, Json request, const Reply& reply);
  void change_system(const std::string& id, const Reply& reply, const std::function<Plan(Planner&)>& plan_it);
  void decompose(const std::string& id, const Reply& reply);
  /// A tenant's changes are made one at a time, so that each is planned against what the last has left.
  void in_turn(const std::string& tenant, const Reply& reply, const Change& change);
  void start_next(const std::string& tenant);
  /// If a step has failed, gives the plan's chunks back and throws.
  void check(const Plan& plan, const Json& request);
  void discard(const Plan& plan);
  Json with_responses(Json request, const Plan& plan) const;

  // jobs.cpp
  static bool is_only_a_job(const Json& request);
  void add_job_routes(Router& router);
  void renew_job(const Visit& visit);
  void expire_jobs();

  Workshop shop_;
  Blocks blocks_;
  Reservations reservations_;
  std::map<std::string, std::deque<Loop::Task>> turns_;        // the first of each is under way
  std::map<std::string, AwakeClock::Duration> job_deadlines_;  // by token, since a name can come back
};

}  // namespace weft::control
