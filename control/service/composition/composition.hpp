// The CompositionService: its blocks, its systems and the Compose action.
#pragma once

#include <deque>

#include "control/service/composition/reservations.hpp"

namespace weft::control {

class Composition {
 public:
  static constexpr std::size_t max_waiting = 16;
  static constexpr std::size_t max_systems_of_tenant = 4096;

  Composition(const Workshop& shop, Router& router);

  /// Once the estate is loaded.
  void load(Store& store);
  void expire() { reservations_.expire(); }
  bool serves(const std::string& tenant) const;

 private:
  using Job = std::function<void(const Reply&)>;

  void add_system_routes(Router& router);
  void compose(const Visit& visit);
  Json preview(const std::string& tenant, const Json& request, bool reserve);
  void apply(const std::string& tenant, Json request, const Reply& reply);
  void change_system(const Visit& visit, const std::function<Plan(Planner&)>& plan_it);
  /// A tenant's changes are made one at a time, so that each is planned against what the last has left.
  void in_turn(const std::string& tenant, const Reply& reply, const Job& job);
  void start_next(const std::string& tenant);
  /// If a step has failed, gives the plan's chunks back and throws.
  void check(const Plan& plan, const Json& request);
  void discard(const Plan& plan);
  Json with_responses(Json request, const Plan& plan) const;

  Workshop shop_;
  Blocks blocks_;
  Reservations reservations_;
  std::map<std::string, std::deque<Loop::Task>> turns_;  // the first of each is under way
};

}  // namespace weft::control
