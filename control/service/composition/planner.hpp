// From a manifest's stanzas to what would have to change. It calls no agent and stores nothing.
#pragma once

#include "control/service/composition/blocks.hpp"

namespace weft::control {

struct Plan {
  struct Zone {
    std::string device;
    Json body;
  };
  /// What a stanza is about: a block's Id or a system's.
  struct Step {
    std::string subject{};
    const char* change = "None";  ///< or Create, Update or Remove
    Json gone{};                  ///< as it was, if it is removed or was not there
    std::exception_ptr error{};
  };

  std::string tenant{};
  std::vector<Step> steps{};
  std::vector<std::string> made{};  ///< chunks, which are reserved in the ledger
  std::set<std::string> released{};
  std::map<std::string, Grants> grants{};  ///< by chunk
  std::map<std::string, std::optional<Assembly>> systems{};
  std::map<std::string, Zone> zones{};  ///< to be made, by path
  std::set<std::string> claimed{};      ///< devices and hosts
};

class Planner {
 public:
  static constexpr std::size_t max_stanzas = 256;
  static constexpr std::size_t max_parts = 1024;  ///< new regions and devices, in all

  /// `pools` says where new regions of these names go.
  Planner(const Workshop& shop, const Blocks& blocks, std::string tenant,
          std::map<std::string, std::string> pools = {})
      : shop_(shop), blocks_(blocks), pools_(std::move(pools)), plan_{std::move(tenant)} {}

  /// A stanza that cannot be done has its step's error set. The caller gives the plan's chunks back, or makes
  /// them. Any jobs become those of `account`.
  Plan read(const Fields& manifest, std::string account = {});
  Plan resize(const std::string& system, const std::string& block_path, bool add);

 private:
  template <class Work>
  void take_step(const Work& work);
  Plan::Step read_stanza(const Fields& stanza);

  // Regions.
  Plan::Step compose_region(const Fields& request, const std::string& stanza);
  Plan::Step decompose_region(const Fields& request);
  Chunk& provide(Demand demand);
  Chunk& own_region(const std::string& name) const;
  bool is_new(const Chunk& chunk) const;
  void mention(const char* kind, const std::string& name);
  /// As the plan leaves them so far.
  const Assembly* system_with(const std::string& chunk) const;

  // Systems, in planner_systems.cpp.
  Plan::Step compose_system(const Fields& request, const std::string& stanza);
  Plan::Step decompose_system(const Fields& request);
  void release_own_regions();
  void add_block(Assembly& system, const std::string& path) const;
  void match_processors(Assembly& system, const Assembly& before, const Fields& request) const;
  void provide_memory(Assembly& system, const Fields& request);
  /// Empty if the host has none on the device's fabric.
  const std::string& initiator_of(const std::string& host, const Device& device) const;
  bool is_free(const std::string& block, const Assembly& before) const;
  Plan::Step settle(const std::string& id, Assembly system);
  Assembly present(const std::string& id) const;

  // Jobs, in planner_jobs.cpp.
  Plan::Step compose_job(const std::string& id, Assembly system, const Fields& request);
  /// The pool of each stripe. None if it is for the composer to find one, or to say why it cannot.
  std::vector<std::string> stripe_pools(Demand demand) const;

  Workshop shop_;
  const Blocks& blocks_;
  std::map<std::string, std::string> pools_;
  std::string account_;
  Plan plan_;
  mutable std::map<std::string, std::map<std::string, std::string>> initiators_;  // by fabric and host
  std::set<std::pair<std::string, std::string>> mentioned_;
};

template <class Work>
void Planner::take_step(const Work& work) {
  try {
    plan_.steps.push_back(work());
  } catch (const Error&) {
    plan_.steps.push_back({.error = std::current_exception()});
  }
}

/// In bytes. Throws.
std::uint64_t capacity_in(const Fields& memory);

/// Throws a message of the Composition registry, which has one argument.
[[noreturn]] void refuse_composition(Errc code, const char* key, const std::string& argument,
                                     const std::string& sentence);

}  // namespace weft::control
