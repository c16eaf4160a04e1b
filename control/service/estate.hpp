// The service's chunks and leases, kept in step with its store and its agents.
#pragma once

#include "control/redfish/json.hpp"
#include "control/redfish/routes.hpp"
#include "control/service/agents/agent_link.hpp"
#include "control/service/events/chronicle.hpp"
#include "control/service/lease_table.hpp"
#include "control/service/ledger.hpp"
#include "control/service/store.hpp"

namespace weft::control {

/// Who serves a pool, and where it stands in the tree.
struct Home {
  std::shared_ptr<AgentLink> agent;
  std::string domain;
  std::string endpoint;
  std::string chunks;
  bool block = false;  ///< `domain` is then a StoragePool, or another vendor's Storage
  bool listed = true;  ///< whether its agent's tree still has it

  std::string connections() const { return uri::parent(uri::parent(endpoint)) + "/Connections"; }
};

/// Why a lease has ended, as its holder is told.
namespace ending {
inline constexpr char deleted[] = "its Connection was deleted";
inline constexpr char expired[] = "it was not renewed in time";
inline constexpr char released[] = "its region was released";
inline constexpr char revoked[] = "its region's owner took back the grant";
inline constexpr char lost[] = "its agent restarted, failed or left";
}  // namespace ending

/// What a tenant does, since the service started.
struct Activity {
  std::uint64_t leases = 0;
  std::uint64_t leases_granted = 0;
  std::uint64_t traffic_bytes = 0;
};

Json json_of(const Grants& grants);
/// From the properties Grants and ReadOnly. Both throw.
Grants grants_in(const Fields& body);
base::Rights rights_in(const Fields& body);
/// A demand for nothing yet, from the properties Host, HostNodes and Initiators. Throws.
Demand whereabouts_in(const Fields& body);

/// Changes go to the journal; whoever answers a request commits it first. An agent is told at once if its
/// link is up, and otherwise when it is next reconciled. Ids are never used twice, so a late DELETE is
/// harmless.
class Estate {
 public:
  Estate(Journal& journal, Chronicle& chronicle, const base::DaemonConfig& config);

  /// Once the stored pools are added. Every lease starts a full term.
  void load(Store& store);

  Ledger& ledger() noexcept { return ledger_; }
  LeaseTable& leases() noexcept { return leases_; }
  const std::map<std::string, Home>& homes() const noexcept { return homes_; }
  const Home& home_of(const Chunk& chunk) const { return homes_.at(chunk.pool); }
  const Pool& pool_of(const Chunk& chunk) const { return ledger_.pools().at(chunk.pool); }
  Activity& activity_of(const std::string& tenant) { return activity_[tenant]; }
  Chunk& chunk_of(const Holding& lease) { return *ledger_.find(lease.chunk); }
  std::string path_of(const Chunk& chunk) const { return home_of(chunk).chunks + "/" + chunk.id; }
  std::string path_of(const Holding& lease) {
    return home_of(chunk_of(lease)).connections() + "/" + lease.id;
  }

  /// A new pool, or a known one as it is now.
  void offer(Pool pool, const Home& home);
  /// False, and it stays, if it has a region.
  bool withdraw_pool(const std::string& name);
  /// If the pool keeps volumes and was a dead agent's, it passes to its new home with its leases.
  void bequeath(const AgentLink& dead, const Pool& pool, const Home& home);
  /// Its pools go, with all their chunks and leases. Those that their pools keep become absentees.
  void remove_agent(AgentLink& agent);

  /// Drops the grants to a tenant that holds nothing.
  void forget_tenant(const std::string& tenant);

  /// A lease that holds its chunk but is not yet granted.
  Holding& add_lease(Chunk& chunk, Holding wanted);
  /// What makes each at the agent, whose link is up.
  Call chunk_call(const Chunk& chunk, const std::string& request, bool unmapped = false) const;
  Call connection_call(const Holding& lease, const std::vector<std::string>& initiators = {});
  /// Gives an order about a chunk to its agent, once the chunk's pool is on. `done` is as for
  /// AgentLink::order.
  void order(const Chunk& chunk, const Call& call, const AgentLink::Done& done);
  /// Powers a pool up. `done` runs later, with the reason if that has failed.
  std::function<void(const std::string& pool, const std::function<void(const std::string& failure)>& done)>
      wake;
  /// Makes a reserved chunk tentative. The journal is committed before its agent hears of it.
  void venture(Chunk& chunk);
  /// Makes a chunk live that its agent has made.
  void establish(Chunk& chunk);
  void mark_cleared(Chunk& chunk);
  /// Makes the lease and its chunk live.
  void grant(Holding& lease);
  /// Replaces a chunk's grants. `done` runs once the leases that they no longer cover are disconnected.
  void share(Chunk& chunk, const Grants& grants, const Loop::Task& done);
  void renew(Holding& lease) { leases_.extend(lease, clock_.now() + term_); }
  /// The lease, if it is granted and has not ended.
  Holding* granted(const std::string& id);
  std::chrono::milliseconds time_left(const Holding& lease) const;
  std::chrono::milliseconds term() const noexcept { return term_; }
  /// What terms are counted by.
  AwakeClock::Duration now() const noexcept { return clock_.now(); }

  /// In both, `done` runs later: when the agent has obeyed, or has failed to answer.
  void end(
      Holding& lease, const char* reason, const Loop::Task& done = [] {});
  void end(
      Chunk& chunk, const char* reason, const Loop::Task& done = [] {});
  /// Ends it in the books alone. `end` must follow.
  void retire(Chunk& chunk, const char* reason);

  /// It is erased when its agent is back. An unknown one is ignored.
  void release_absentee(const std::string& id);

  // In followers.cpp.

  /// The regions that are mirrored, or have followers, or whose servers have yet to hear that they have none.
  const std::set<std::string>& tended() const noexcept { return tended_; }
  /// What a further copy of the region asks of a pool.
  Demand demand_for_copy(const Chunk& region) const;
  /// Pending and tentative. Throws if no pool will do.
  Chunk& add_follower(Chunk& region, const std::set<std::string>& tried);
  /// One that has every completed write, or null. `fit` may rule it out.
  Chunk* whole_follower(const Chunk& region, const std::function<bool(const Chunk&)>& fit = {});
  /// The follower has every completed write from now on.
  void accept(Chunk& follower);
  /// Starts a new epoch, whose terms its server has yet to hear.
  void unsettle(Chunk& region);
  void settle(Chunk& region);
  /// The follower takes over, and the region becomes its only follower.
  void promote(Chunk& region, Chunk& follower);
  /// If the region's agent has been silent while a whole follower's was not, that takes over and the region
  /// ends.
  void fail_over(Chunk& region);
  /// The follower cannot be kept up to date.
  void give_up(Chunk& follower);
  void mark_staying(Holding& lease);
  void set_draining(const std::string& pool, bool draining);
  /// Runs when a region's id changes, in time for the same commit.
  std::function<void(const std::string& before, const std::string& now)> on_promotion = [](auto&, auto&) {};

  /// How often `expire` wants to be called.
  std::chrono::nanoseconds tick_period() const noexcept;
  void expire();

  /// Reconciles with an agent whose link is down, or else asks whether it lives and what it has freed.
  void check(
      const std::shared_ptr<AgentLink>& agent, const Loop::Task& done = [] {});

 private:
  void save(const Chunk& chunk);
  void save(const Holding& lease);
  void set_health(Pool& pool, bool degraded, bool draining);
  Record::Subject subject_of(const Chunk& chunk) const;
  void tell_both(const Chunk& chunk, const std::string& grantee, const Message& message,
                 const std::vector<std::string>& arguments);
  void forget(const std::string& chunk);
  void drop(const std::string& id, const char* reason);
  void disconnect(const std::shared_ptr<AgentLink>& agent, const std::string& path, const Loop::Task& done);
  std::vector<std::string> chunks_of(const AgentLink& agent) const;

  // followers.cpp
  void link_followers();
  /// Before a chunk is forgotten, or ends.
  void hand_on(Chunk& chunk);
  void unlink(Chunk& chunk);
  void replace_lost(Chunk& region, Chunk& heir);
  void count_loss(Chunk& region, const std::string& pool);
  void tell_holders(const Chunk& region, const Message& message, const std::vector<std::string>& arguments);
  void take_reports(const AgentLink& agent, const std::vector<Fields>& feeds);

  // reconciliation.cpp
  /// Forgets a chunk whose agent has left, but not its name if it will come back.
  void abandon(const std::string& id);
  /// Makes the ledger's chunks of an agent those of its inventory, and returns their ids.
  std::set<std::string> take_stock(const AgentLink& agent, const std::vector<Fields>& chunks);
  /// Whether the pool has only a copy of that chunk, or may have. Such a chunk is neither served nor erased.
  bool is_copy(const std::string& id, const std::string& pool);
  /// Enters a chunk that an agent has and the ledger lacks.
  void admit(const std::string& id, const Fields& chunk);
  void save(const std::string& id, const Absentee& absentee);
  void drop_absentee(const std::string& id);
  void restore(Holding& lease);
  void reconcile(const std::shared_ptr<AgentLink>& agent, const std::string& inventory);
  void take_back(AgentLink& agent, std::set<std::string> asked, const std::string& answer);

  Journal& journal_;
  Chronicle& chronicle_;
  std::chrono::milliseconds term_;
  AwakeClock clock_;
  Ledger ledger_;
  LeaseTable leases_;
  std::map<std::string, Home> homes_;
  std::map<std::string, Activity> activity_;
  std::set<std::string> tended_;
  /// Pools that have a copy of another's region, by that other. It may have died unnoticed, and left them the
  /// original.
  std::multimap<std::string, std::string> copies_;
  /// "CHUNK/POOL", where the original's agent has answered since. Those never stand in for the original.
  std::set<std::string> proven_copies_;
};

}  // namespace weft::control
